//! What a desk records of each application, and the shelf on which it finds those records.

use super::containers::Container;
use super::past::Past;
use super::resize::Wanted;
use super::session::Session;
use crate::bounds::{Bounds, Need};
use crate::message::{Berth, Caller, Opening};
use creel_engine::{AppId, AskId};
use creel_wire::master::{MasterCall, Survivor};
use creel_wire::token::Grantee;
use creel_wire::{ContainerNumber, Size};
use hashbrown::HashMap;
use std::hash::Hash;
use std::time::Duration;

#[derive(Debug)]
pub(super) struct Books {
    pub number: u32,
    pub engine: AppId,
    pub grantee: Grantee,
    pub berth: Berth,
    /// The most that its limits leave one container.
    pub ceiling: Size,
    /// Whether an attempt inherits the containers of those before it.
    pub inherits: bool,
    /// As submitted.
    pub polls: bool,
    pub containers: HashMap<ContainerNumber, Container>,
    /// The sizes that a container's `basics` may not tell whole.
    pub wide_sizes: HashMap<ContainerNumber, Size>,
    /// No container expires before this second of uptime.
    pub next_expiry: u32,
    pub attempt: Option<Attempt>,
    /// Whether the last attempt is over.
    pub closing: bool,
    /// This manager's, as container numbers have it.
    pub epoch: u16,
    /// If an earlier manager had the application too.
    pub past: Option<Box<Past>>,
    touched: bool,
}

#[derive(Debug)]
pub(super) struct Attempt {
    pub number: u16,
    /// The epoch and counter of the last container that it was granted.
    pub granted: u64,
    /// Its master's container, unless its submitter runs that.
    pub master: Option<Need>,
    /// What its master has sent, while the application has yet to be let through the gate.
    pub early: Option<Early>,
    /// The ask for its master's container, until that is granted.
    pub master_ask: Option<AskId>,
    /// When that was made.
    pub began: Duration,
    /// By the master's own id.
    pub asks: HashMap<u64, Outstanding>,
    /// The sum of `undelivered`.
    pub pending: u64,
    pub resizes: HashMap<ContainerNumber, Wanted>,
    pub progress: f32,
    /// When its master last showed life. `None` until it is launched, and once it is given up on.
    pub heard: Option<Duration>,
    pub survivors: Vec<Survivor>,
    /// Whether it is known which of an earlier manager's containers its master holds.
    pub is_synced: bool,
    /// A registration that waits until every known node is accounted for.
    pub parked: Option<Box<(Caller, MasterCall)>>,
    pub session: Session,
}

/// The records of allocate frames, in order.
#[derive(Debug, Default)]
pub(super) struct Early {
    pub frames: Vec<Vec<u8>>,
    pub bytes: usize,
}

/// An ask that its master still waits on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outstanding {
    pub id: AskId,
    /// What the engine has yet to grant, and grants that are on their way from other shards.
    pub undelivered: u32,
    /// The uptime, in microseconds, at which it was made or last grew.
    pub since_us: u64,
}

impl Books {
    pub fn new(number: u32, opening: Opening, bounds: &Bounds, epoch: u16) -> Self {
        let Opening { engine, grantee, berth, keep_containers, polls } = opening;
        Self {
            number,
            engine,
            grantee,
            ceiling: bounds.ceiling(&berth.limits),
            berth,
            inherits: keep_containers,
            polls,
            containers: HashMap::new(),
            wide_sizes: HashMap::new(),
            next_expiry: u32::MAX,
            attempt: None,
            closing: false,
            epoch,
            past: None,
            touched: false,
        }
    }

    #[inline]
    pub fn current(&mut self) -> &mut Attempt {
        self.attempt.as_mut().expect("only the centre ends an attempt")
    }

    /// How many containers it waits for, a master's included.
    pub fn pending(&self) -> u64 {
        self.attempt
            .as_ref()
            .map_or(0, |attempt| attempt.pending + u64::from(attempt.master_ask.is_some()))
    }
}

/// Brings the entries for `keys` into the cache. In a loop this short the processor overlaps the
/// misses, which it cannot do once each lookup has its work between it and the next.
#[inline]
pub(super) fn warm<K: Hash + Eq, V>(map: &HashMap<K, V>, keys: impl Iterator<Item = K>) {
    std::hint::black_box(keys.filter(|key| map.contains_key(key)).count());
}

/// The books, by the engine's index for grants and by number for everything else.
#[derive(Debug, Default)]
pub(super) struct Shelf {
    slots: Vec<Option<Box<Books>>>,
    by_number: HashMap<u32, usize>,
    /// The books that may have something to tell at the end of the turn.
    touched: Vec<usize>,
}

impl Shelf {
    pub fn open(&mut self, books: Books) {
        let slot = books.engine.index();
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.by_number.insert(books.number, slot);
        self.slots[slot] = Some(Box::new(books));
    }

    pub fn close(&mut self, number: u32) {
        if let Some(slot) = self.by_number.remove(&number) {
            self.slots[slot] = None;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_number.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Books> {
        self.slots.iter().flatten().map(Box::as_ref)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Books> {
        self.slots.iter_mut().flatten().map(Box::as_mut)
    }

    pub fn find(&mut self, number: u32) -> Option<&mut Books> {
        self.slots[*self.by_number.get(&number)?].as_deref_mut()
    }

    /// An application's attempt with this number, if that is the current one.
    pub fn attempt(&mut self, app: u32, number: u16) -> Option<&mut Attempt> {
        self.find(app)?.attempt.as_mut().filter(|attempt| attempt.number == number)
    }

    /// As `find`, for a caller that may give the books something to tell.
    #[inline]
    pub fn touch(&mut self, number: u32) -> Option<&mut Books> {
        self.touch_slot(*self.by_number.get(&number)?)
    }

    #[inline]
    pub fn touch_by_engine(&mut self, app: AppId) -> Option<&mut Books> {
        self.touch_slot(app.index()).filter(|books| books.engine == app)
    }

    #[inline]
    pub fn touch_slot(&mut self, slot: usize) -> Option<&mut Books> {
        let books = self.slots.get_mut(slot)?.as_deref_mut()?;
        if !std::mem::replace(&mut books.touched, true) {
            self.touched.push(slot);
        }
        Some(books)
    }

    pub fn next_touched(&mut self) -> Option<&mut Books> {
        let books = self.slots[self.touched.pop()?]
            .as_deref_mut()
            .expect("books close only once taken from here");
        books.touched = false;
        Some(books)
    }
}
