//! Replies and notices that wait until what they tell of is durable. Each connection's keep their order.

use super::{Asker, Front, Peer};
use creel_wire::call::{encode_refusal, encode_reply};
use creel_wire::client::{Submit, Submitted};
use creel_wire::hub::{ConnId, Hub};
use creel_wire::{Code, Error};
use hashbrown::HashMap;
use std::collections::VecDeque;

/// A connection for which this much waits is closed.
const MAX_HELD_BYTES: usize = 64 << 20;
const TOO_MUCH: &str = "too many replies are waiting; read some before making more calls";

#[derive(Debug)]
struct Parcel {
    round: u64,
    bytes: Vec<u8>,
    /// The sum of the lengths of those before it, since its connection last had none.
    offset: usize,
    /// If it answers a submit, the application and the call.
    submit: Option<(u32, u64)>,
    /// Whether it only reports, and so need not wait for a store that is out of room.
    is_report: bool,
}

/// The offset of the next parcel.
fn end(parcels: &VecDeque<Parcel>) -> usize {
    parcels.back().map_or(0, |last| last.offset + last.bytes.len())
}

fn size(parcels: &VecDeque<Parcel>) -> usize {
    parcels.front().map_or(0, |first| end(parcels) - first.offset)
}

#[derive(Debug, Default)]
pub(super) struct Held {
    parcels: HashMap<ConnId, VecDeque<Parcel>>,
    /// For each connection that has asked for a change, the round that stores its last.
    changes: HashMap<ConnId, u64>,
    /// The last connection whose parcel was given out, and so may have grown uncounted.
    last: Option<ConnId>,
}

impl Held {
    /// The buffer for what need only follow all that an agent has been sent.
    pub fn output<'a>(&'a mut self, hub: &'a mut Hub, conn: ConnId) -> Option<&'a mut Vec<u8>> {
        match self.parcels.get_mut(&conn).and_then(VecDeque::back_mut) {
            Some(last) => Some(&mut last.bytes),
            None => hub.output(conn),
        }
    }

    pub fn has_any(&self, conn: ConnId) -> bool {
        self.parcels.contains_key(&conn)
    }

    pub fn forget(&mut self, conn: ConnId) {
        self.parcels.remove(&conn);
        self.changes.remove(&conn);
    }

    pub fn refuse(&mut self, app: u32, error: &Error) {
        for parcel in self.parcels.values_mut().flatten() {
            if let Some((_, call)) = parcel.submit.take_if(|submit| submit.0 == app) {
                (parcel.round, parcel.bytes) = (0, Vec::new());
                encode_refusal(&mut parcel.bytes, call, error);
            }
        }
    }
}

impl Front {
    /// The buffer for a reply or notice, which may tell of any change so far.
    pub(super) fn output(&mut self, conn: ConnId) -> Option<&mut Vec<u8>> {
        self.hold(conn, self.central.public_round(), true)
    }

    /// The buffer for what must wait for one round, and for what is already waiting.
    pub(super) fn output_after(&mut self, conn: ConnId, round: u64) -> Option<&mut Vec<u8>> {
        self.hold(conn, round, false)
    }

    fn hold(&mut self, conn: ConnId, round: u64, is_report: bool) -> Option<&mut Vec<u8>> {
        // One turn can answer thousands of calls, and the hub sees only what has reached it.
        if let Some(last) = self.held.last.take()
            && !self.hub.keep_back(last, self.held.parcels.get(&last).map_or(0, size))
        {
            self.held.forget(last);
        }
        let waiting = self.held.parcels.get(&conn).map_or(0, size) + self.hub.backlog(conn);
        if waiting > MAX_HELD_BYTES && matches!(self.peers.get(&conn), Some(Peer::Client(_))) {
            self.hub.reject(conn, Error::new(Code::Limit, TOO_MUCH));
            self.held.forget(conn);
        }
        if self.central.is_durable(round) && !self.held.parcels.contains_key(&conn) {
            return self.hub.output(conn);
        }
        self.hub.output(conn)?;
        self.held.last = Some(conn);
        let parcels = self.held.parcels.entry(conn).or_default();
        let suits = |last: &Parcel| {
            last.submit.is_none() && last.is_report == is_report && last.round >= round
        };
        if !parcels.back().is_some_and(suits) {
            let offset = end(parcels);
            parcels.push_back(Parcel { round, bytes: Vec::new(), offset, submit: None, is_report });
        }
        parcels.back_mut().map(|parcel| &mut parcel.bytes)
    }

    /// Notes that a connection may have changed something, so that its reply waits whatever happens.
    pub(super) fn note_change(&mut self, conn: ConnId) {
        self.show_changes_on(conn);
        if self.peers.contains_key(&conn) {
            self.held.changes.insert(conn, self.central.public_round());
        }
    }

    pub(super) fn reply_to_submit(&mut self, asker: Asker, submitted: Submitted) {
        self.show_changes_on(asker.conn);
        let (app, mut bytes) = (submitted.app.number, Vec::new());
        encode_reply::<Submit>(&mut bytes, asker.call, &Ok(submitted));
        let (round, submit) = (self.central.app_round(app), Some((app, asker.call)));
        let parcels = self.held.parcels.entry(asker.conn).or_default();
        parcels.push_back(Parcel { round, bytes, offset: end(parcels), submit, is_report: false });
    }

    /// Sends what need wait no longer.
    pub(super) fn release_replies(&mut self) {
        let Self { held: Held { parcels, changes, .. }, central, hub, .. } = self;
        parcels.retain(|&conn, parcels| {
            let has_changed = changes.get(&conn).is_some_and(|&round| !central.is_durable(round));
            let is_excused = central.is_blocked() && !has_changed;
            let may_go = |parcel: &Parcel| {
                central.is_durable(parcel.round) || parcel.is_report && is_excused
            };
            let Some(out) = hub.output(conn) else { return false };
            let ready = parcels.iter().take_while(|parcel| may_go(parcel)).count();
            parcels.drain(..ready).for_each(|parcel| out.extend_from_slice(&parcel.bytes));
            if size(parcels) > MAX_HELD_BYTES {
                hub.reject(conn, Error::new(Code::Limit, TOO_MUCH));
            }
            hub.keep_back(conn, size(parcels)) && !parcels.is_empty()
        });
    }
}
