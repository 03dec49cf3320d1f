//! The allocation path's way in: a master's releases, asks and changes, from its frame to the engine.

use super::books::{Books, FAR, NEAR, Outstanding};
use super::calls::attempt_is_over;
use super::session::notify_stranger;
use super::{Desk, Ports};
use crate::bounds::{Bounds, Need};
use crate::clock::Now;
use crate::limits::{MAX_APP_CONTAINERS, MAX_EARLY_BYTES, within};
use crate::message::{Link, Signal};
use creel_engine::{Locality, NodeId, RackId, Resources, Role, Selector, Shard, Table};
use creel_wire::allocate::{Allocate, Ask, Change, Place};
use creel_wire::channel::Stamp;
use creel_wire::frame::Frame;
use creel_wire::master::MasterNotice;
use creel_wire::{Cause, Code, ContainerNumber, Error, Size};
use std::time::Duration;

impl Desk {
    /// Takes allocate frames whose sessions have their homes here, and fetches ahead of each.
    pub fn on_allocates(&mut self, frames: &[(Link, Frame)], now: Now, ports: &mut impl Ports) {
        for ahead in 0..frames.len() + FAR {
            let [far, near, here] =
                [0, FAR - NEAR, FAR].map(|by| frames.get(ahead.wrapping_sub(by)));
            if let Some((slot, _)) = far.and_then(|(_, frame)| self.peek(&frame.body)) {
                self.shelf.prefetch(slot);
            }
            near.and_then(|(_, frame)| self.prefetch_records(&frame.body));
            if let Some((link, frame)) = here {
                self.on_allocate(*link, &frame.body, now, ports);
            }
        }
    }

    /// The slot of a frame's books, and its records.
    #[inline]
    fn peek<'a>(&self, body: &'a [u8]) -> Option<(usize, &'a [u8])> {
        let (stamp, records) = Stamp::split(body).ok()?;
        Some((self.shelf.slot(stamp.session.get())?, records))
    }

    #[inline]
    fn prefetch_records(&self, body: &[u8]) -> Option<()> {
        let (slot, records) = self.peek(body)?;
        let (books, allocate) = (self.shelf.at(slot)?, Allocate::read(records).ok()?);
        let attempt = books.attempt.as_ref()?;
        attempt.session.prefetch_input(allocate.releases.len());
        allocate.releases.iter().for_each(|number| books.containers.prefetch(number.get().into()));
        allocate.asks.iter().for_each(|ask| attempt.asks.prefetch(ask.id.get()));
        Some(())
    }

    /// Takes the body of an allocate frame whose session has its home here.
    pub fn on_allocate(&mut self, link: Link, body: &[u8], now: Now, ports: &mut impl Ports) {
        if let Err(breach) = self.allocate(link, body, now, ports) {
            ports.reject(link, breach);
        }
    }

    fn allocate(
        &mut self,
        link: Link,
        body: &[u8],
        now: Now,
        ports: &mut impl Ports,
    ) -> Result<(), Error> {
        let (stamp, records) = Stamp::split(body)?;
        let (app, allocate) = (stamp.session.get(), Allocate::read(records)?);
        let books = self.shelf.touch(app).ok_or_else(attempt_is_over);
        let books =
            match books.and_then(|books| books.attempt_on(link, now).map(drop).map(|()| books)) {
                Ok(books) => books,
                Err(Error { code, message }) => {
                    let notice = if code == Code::Resync {
                        MasterNotice::Resync
                    } else {
                        MasterNotice::Shutdown(message)
                    };
                    notify_stranger(app, link, &notice, ports);
                    return Ok(());
                }
            };
        let attempt = books.attempt.as_mut().expect("it is registered");
        let is_new = attempt.session.channel.receive(stamp)?;
        let is_beat = stamp.sequence == 0;
        attempt.session.owes_beat |= is_beat;
        // As in YARN, progress is clamped and NaN counts as 0.
        let progress = if allocate.progress > 0.0 { allocate.progress.min(1.0) } else { 0.0 };
        if (is_new || is_beat) && std::mem::replace(&mut attempt.progress, progress) != progress {
            ports.signal(app, Signal::Progress(progress));
        }
        if is_new {
            let counts = allocate.asks.iter().map(|ask| u64::from(ask.count.get()));
            let growth = allocate.changes.iter().map(|change| change.by.get().max(0) as u64);
            self.counts.asks +=
                counts.chain(growth).map(|n| n.min(MAX_APP_CONTAINERS)).sum::<u64>();
        }
        match &mut attempt.early {
            _ if !is_new => {}
            None => books.apply(&allocate, &self.bounds, &mut self.shard, now, ports),
            Some(early) => {
                early.bytes += records.len();
                match within("the bytes sent before the start", early.bytes, MAX_EARLY_BYTES) {
                    Ok(()) => early.frames.push(records.to_vec()),
                    Err(excess) => attempt.session.failure = Some(excess),
                }
            }
        }
        Ok(())
    }

    /// Acts on all that a master sent while its application waited at the gate.
    pub(super) fn proceed(&mut self, app: u32, now: Now, ports: &mut impl Ports) {
        let Some(books) = self.shelf.touch(app) else { return };
        let early = books.attempt.as_mut().and_then(|attempt| attempt.early.take());
        for records in early.unwrap_or_default().frames {
            let allocate = Allocate::read(&records).expect("it was read when it came");
            books.apply(&allocate, &self.bounds, &mut self.shard, now, ports);
        }
    }
}

impl Books {
    #[inline]
    fn apply(
        &mut self,
        allocate: &Allocate<'_>,
        bounds: &Bounds,
        shard: &mut Shard,
        now: Now,
        ports: &mut impl Ports,
    ) {
        for number in allocate.releases {
            self.stop(ContainerNumber(number.get()), Cause::Released, shard, ports);
        }
        let mut places = allocate.places;
        for ask in allocate.asks {
            let own = places.split_off(..usize::from(ask.places)).expect("reading counted them");
            if let Err(error) = self.ask(ask, own, bounds, shard, now) {
                self.current()
                    .session
                    .notify(&MasterNotice::Refused { ask: ask.id.get(), error }, ports);
            }
        }
        for change in allocate.changes {
            let by = self.change(change, shard, now);
            self.current().session.changes.push(Change { ask: change.ask, by: by.into() });
        }
    }

    #[inline]
    fn ask(
        &mut self,
        ask: &Ask,
        places: &[Place],
        bounds: &Bounds,
        shard: &mut Shard,
        now: Now,
    ) -> Result<(), Error> {
        let (size, count, tag) = (Size::from(ask.size), ask.count.get(), ask.id.get());
        let label = match ask.label.get() {
            Ask::DEFAULT_LABEL => self.berth.ask_label,
            label => self.other_label(label, bounds)?,
        };
        let selector = Selector { label, models: ask.models.get() };
        if !(ask.flags & !Ask::STRICT == 0
            && size.fits(&self.ceiling)
            && bounds.has_node_for(&size, selector))
        {
            self.check_unusual(ask, selector, bounds)?;
        }
        let wanted = self.containers.len() as u64 + self.pending() + u64::from(count);
        within(
            "the containers that the application holds and asks for",
            wanted as usize,
            MAX_APP_CONTAINERS as usize,
        )?;
        let app = self.engine;
        let attempt = self.current();
        if attempt.asks.get(tag).is_some() {
            return Err(Error::new(Code::Invalid, format!("an ask with id {tag} is outstanding")));
        }
        let (priority, relax) = (ask.priority.get(), ask.flags & Ask::STRICT == 0);
        let role = if ask.flags & Ask::GANG == 0 { Role::Task } else { Role::Gang };
        let (locality, since) = match ask.flags & Ask::TABLE == 0 {
            true => (locality(places), now.uptime),
            false => table(places, now)?,
        };
        let ask = creel_engine::Ask {
            size: Resources(size.0),
            count,
            priority,
            locality,
            relax,
            tag,
            selector,
            role,
        };
        let id = shard
            .ask(app, ask, since)
            .map_err(|error| Error::new(Code::Invalid, error.to_string()))?;
        let (places, since_us) = (places.len() as u16, now.uptime_us());
        attempt.asks.insert(tag, Outstanding { id, undelivered: count, places, since_us });
        attempt.places += usize::from(places);
        attempt.pending += u64::from(count);
        Ok(())
    }

    /// The engine's number for a label that an ask names, if its queue allows that.
    fn other_label(&self, label: u16, bounds: &Bounds) -> Result<u16, Error> {
        match bounds.words.label(label) {
            _ if label == Ask::NO_LABEL => Ok(0),
            Some(name) => self.berth.limits.terms.check_label(name).map(|()| label),
            None => Err(Error::new(Code::Invalid, format!("no label has the number {label}"))),
        }
    }

    /// The whole check, for a gang or for an ask that the quick one did not pass.
    #[cold]
    fn check_unusual(
        &mut self,
        ask: &Ask,
        selector: Selector,
        bounds: &Bounds,
    ) -> Result<(), Error> {
        if ask.flags & !(Ask::STRICT | Ask::GANG | Ask::TABLE) != 0 {
            let message = format!("the ask has unknown flags: {}", ask.flags);
            return Err(Error::new(Code::Invalid, message));
        }
        let is_gang = ask.flags & Ask::GANG != 0;
        let count = if is_gang { ask.count.get() } else { 1 };
        let master = self.current().master.filter(|_| is_gang);
        let need = Need { size: ask.size.into(), selector, count };
        bounds.check(&need, master.as_ref(), &self.berth.limits)
    }

    /// Returns by how much the ask changed. It grows no further than the application's limit.
    fn change(&mut self, change: &Change, shard: &mut Shard, now: Now) -> i64 {
        let room = MAX_APP_CONTAINERS.saturating_sub(self.containers.len() as u64 + self.pending());
        let attempt = self.current();
        let Some(ask) = attempt.asks.get_mut(change.ask.get()) else { return 0 };
        let by = shard.change(ask.id, change.by.get().min(room as i64)).by;
        attempt.pending = attempt.pending.strict_add_signed(by);
        ask.undelivered = ask.undelivered.strict_add_signed(by as i32);
        // Or a master that keeps one ask topped up would seem to have waited since it began.
        if by > 0 {
            ask.since_us = now.uptime_us();
        }
        if ask.undelivered == 0 {
            attempt.retire(change.ask.get());
        }
        by
    }
}

/// Reads the places of an [`Ask::TABLE`], and when its wait began.
#[cold]
fn table(words: &[Place], now: Now) -> Result<(Locality, Duration), Error> {
    let Some((waited, (rows, []))) = words.split_first().map(|(one, rest)| (one, rest.as_chunks()))
    else {
        return Err(Error::new(Code::Invalid, "a table is a time and then pairs of words"));
    };
    let row = |table: Table, &[Place(place), Place(count)]: &[Place; 2]| {
        let (left, is_closed) = (count.get() & !Place::CLOSED, count.get() & Place::CLOSED != 0);
        match place.get().checked_sub(Place::RACK).map(RackId) {
            Some(rack) if is_closed => table.closed_rack(rack, left),
            Some(rack) => table.rack(rack, left),
            None => table.node(NodeId(place.get()), left),
        }
    };
    let since = now.uptime.saturating_sub(Duration::from_millis(waited.0.get().into()));
    Ok((rows.iter().fold(Table::default(), row).into(), since))
}

#[inline]
fn locality(places: &[Place]) -> Locality {
    let rack = |place: &Place| place.0.get().checked_sub(Place::RACK).map(RackId);
    let row = |table: Table, place: &Place| match rack(place) {
        Some(rack) => table.rack(rack, Table::ANY_NUMBER),
        None => table.node(NodeId(place.0.get()), Table::ANY_NUMBER),
    };
    match places {
        [] => Locality::Anywhere,
        [place] => rack(place).map_or(Locality::Node(NodeId(place.0.get())), Locality::Rack),
        _ => places.iter().fold(Table::default(), row).into(),
    }
}
