//! Limits on how many are connected, and on what they hold together. Whoever has the most pays.
//!
//! The manager has its own limit on each user's connections.

use super::channel::Channel;
use creel_wire::guest::{Crowd, Place};
use creel_wire::hub::MAX_STRANGERS;
use creel_wire::{AppId, Code, Error};
use std::cell::{Cell, RefCell};
use std::net::IpAddr;
use std::rc::Rc;

const MAX_KNOWN: usize = 1 << 15;
/// The most connections of one application's masters. A stock one has up to 500 threads for nodes.
const MAX_MASTER_CONNECTIONS: usize = 1024;
/// Of calls and answers, on all connections. It is twice the largest answer that Java takes.
pub const MAX_HELD_BYTES: usize = 256 << 20;
/// A connection that holds no more than this, as for a heartbeat, is never cut off to make room.
const SMALL_BYTES: usize = 16 << 10;

/// Whom a connection counts against.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Party {
    Stranger(IpAddr),
    User(String),
    Masters(AppId),
}

type Channels = RefCell<Crowd<Party, Rc<Channel>>>;

pub struct Crowds {
    /// They are apart, since a stranger may have any number of addresses.
    strangers: Channels,
    known: Channels,
    held_bytes: Cell<usize>,
}

/// A connection's place, which it gives up when this is dropped.
pub struct Seat<'a>(&'a Channels, Place<Party>);

impl Default for Crowds {
    fn default() -> Self {
        let [strangers, known] = [MAX_STRANGERS, MAX_KNOWN].map(|room| Crowd::new(room).into());
        Self { strangers, known, held_bytes: Cell::new(0) }
    }
}

impl Crowds {
    /// Fails only for a master.
    pub fn enter(&self, party: Party, channel: &Rc<Channel>) -> Result<Seat<'_>, Error> {
        let crowd = if let Party::Stranger(_) = party { &self.strangers } else { &self.known };
        if let Party::Masters(app) = party
            && let count @ MAX_MASTER_CONNECTIONS.. = crowd.borrow().count(&party)
        {
            let message = format!("{app} has {count} connections here, which is the limit");
            return Err(Error::new(Code::Limit, message));
        }
        let (place, ousted) = crowd.borrow_mut().enter(party, channel.clone());
        ousted.iter().for_each(|channel| channel.cut());
        Ok(Seat(crowd, place))
    }

    /// Notes a change in what one connection holds.
    pub fn recount(&self, before: usize, now: usize) {
        self.held_bytes.update(|all| all - before + now);
        if now > before.max(SMALL_BYTES) && self.held_bytes.get() > MAX_HELD_BYTES {
            self.cut_off_heaviest();
        }
    }

    fn cut_off_heaviest(&self) {
        let (strangers, known) = (self.strangers.borrow(), self.known.borrow());
        let parties = [&strangers, &known].into_iter().flat_map(|crowd| crowd.parties());
        let large = parties.map(|channels| channels.filter(|it| it.held_bytes() > SMALL_BYTES));
        let heaviest = large.max_by_key(|all| all.clone().map(|it| it.held_bytes()).sum::<usize>());
        heaviest.into_iter().flatten().for_each(|channel| channel.cut());
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.borrow_mut().leave(&self.1);
    }
}
