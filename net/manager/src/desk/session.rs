//! An attempt's channel to its master, and what waits to be sent on it at the end of the turn.

use super::Ports;
use crate::message::Link;
use creel_engine::Totals;
use creel_wire::allocate::{Change, Completion, Grant, Update};
use creel_wire::channel::Channel;
use creel_wire::frame::{Kind, write_cbor};
use creel_wire::master::MasterNotice;
use creel_wire::prefetch::{prefetch, prefetch_after};
use creel_wire::{ContainerNumber, Error, Exit};

/// With the longest notes, this many of every kind of record fit one frame.
const RECORDS_PER_FRAME: usize = 8 << 10;
/// After a burst, a buffer shrinks back to this many records.
const KEPT_RECORDS: usize = 4 << 10;
/// About what an update has besides its records.
const FRAME_BYTES: usize = 64;

#[derive(Debug)]
#[repr(C)]
pub(super) struct Session {
    pub channel: Channel,
    /// Where the master last registered.
    pub link: Option<Link>,
    pub changes: Vec<Change>,
    completions: Vec<Completion>,
    notes: Vec<u8>,
    /// Whether a heartbeat waits for its answer.
    pub owes_beat: bool,
    /// Why nothing more can be sent.
    pub failure: Option<Error>,
}

impl Session {
    pub fn new(app: u32) -> Self {
        let (link, changes, completions, notes, owes_beat, failure) = Default::default();
        Self { channel: Channel::new(app), link, changes, completions, notes, owes_beat, failure }
    }

    /// Ahead of a frame with so many releases.
    #[inline]
    pub fn prefetch_input(&self, releases: usize) {
        self.channel.prefetch(0);
        prefetch_after(&self.completions, releases);
    }

    /// Ahead of a flush with so many grants.
    #[inline]
    pub fn prefetch_output(&self, grants: usize) {
        let completions = &self.completions[..];
        prefetch(completions);
        self.channel.prefetch(FRAME_BYTES + grants * size_of::<Grant>() + size_of_val(completions));
    }

    #[inline]
    pub fn complete(&mut self, container: ContainerNumber, exit: &Exit) {
        self.completions.push(Completion::new(container, exit, &mut self.notes));
    }

    /// Sends a notice. A master that has yet to register will be told how things stand when it does.
    pub fn notify(&mut self, notice: &MasterNotice, ports: &mut impl Ports) {
        let Some(link) = self.link else { return };
        let sent = self
            .channel
            .send(ports.output(link), Kind::MasterNotice, |out| write_cbor(out, notice));
        self.failure = self.failure.take().or(sent.err());
    }

    /// Sends `grants`, which only a master that has registered can have asked for, and what waits, in
    /// as few updates as will hold it.
    #[inline]
    pub fn flush(
        &mut self,
        grants: &[Grant],
        headroom: impl FnOnce() -> Totals,
        resources: usize,
        ports: &mut impl Ports,
    ) {
        let has_news =
            !(grants.is_empty() && self.changes.is_empty() && self.completions.is_empty());
        let Some(link) = self.link.filter(|_| has_news || self.owes_beat) else { return };
        let headroom = headroom().0.map(|amount| (amount as u64).into());
        let Self { changes, completions, notes, .. } = self;
        let rest = Update { headroom: &headroom[..resources], grants, changes, completions, notes };
        let sent = match has_news {
            true => send_all(&mut self.channel, rest, ports.output(link)),
            false => self.channel.beat(ports.output(link), Kind::Update, |out| rest.write(out)),
        };
        if let Err(failure) = sent {
            self.failure.get_or_insert(failure);
        }
        self.owes_beat = false;
        empty(&mut self.changes);
        empty(&mut self.completions);
        empty(&mut self.notes);
    }
}

/// Grants go first, so that none follows its own completion or a change that counts it as made.
#[inline]
fn send_all(channel: &mut Channel, mut rest: Update<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
    while !(rest.grants.is_empty() && rest.changes.is_empty() && rest.completions.is_empty()) {
        let mut update = Update { headroom: rest.headroom, ..Update::default() };
        update.grants = take(&mut rest.grants, RECORDS_PER_FRAME);
        if rest.grants.is_empty() {
            update.changes = take(&mut rest.changes, RECORDS_PER_FRAME);
            update.completions = take(&mut rest.completions, RECORDS_PER_FRAME);
            let note_bytes =
                update.completions.iter().map(|completion| usize::from(completion.note_bytes));
            update.notes = take(&mut rest.notes, note_bytes.sum());
        }
        channel.send(out, Kind::Update, |out| update.write(out))?;
    }
    Ok(())
}

fn take<'a, T>(records: &mut &'a [T], most: usize) -> &'a [T] {
    let taken;
    (taken, *records) = records.split_at(most.min(records.len()));
    taken
}

#[inline]
fn empty<T>(buffer: &mut Vec<T>) {
    buffer.clear();
    buffer.shrink_to(KEPT_RECORDS);
}

/// Sends a notice outside any channel, to a peer that has no session here.
pub(super) fn notify_stranger(app: u32, link: Link, notice: &MasterNotice, ports: &mut impl Ports) {
    let sent = Channel::new(app)
        .beat(ports.output(link), Kind::MasterNotice, |out| write_cbor(out, notice));
    sent.expect("diagnostics are far shorter than a frame");
}
