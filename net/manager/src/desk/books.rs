//! What a desk records of each application, and the shelf on which it finds those records.

use super::containers::Container;
use super::past::Past;
use super::resize::Wanted;
use super::session::Session;
use crate::bounds::{Bounds, Need};
use crate::message::{Berth, Caller, Opening};
use creel_engine::{AppId, AskId, UserId};
use creel_wire::master::{MasterCall, Survivor};
use creel_wire::prefetch::prefetch_front;
use creel_wire::token::Grantee;
use creel_wire::{ContainerNumber, Numbered, Size};
use hashbrown::HashMap;
use std::mem::offset_of;
use std::time::Duration;

/// In a run over many applications, their books are fetched this many ahead.
pub(super) const FAR: usize = 6;
/// What those point to is fetched this many ahead.
pub(super) const NEAR: usize = 3;

/// Here, in [`Attempt`] and in [`Session`], what every frame touches comes first and so lies together.
#[derive(Debug)]
#[repr(C, align(64))]
pub(super) struct Books {
    pub number: u32,
    /// No container expires before this second of uptime.
    pub next_expiry: u32,
    pub engine: AppId,
    /// This manager's, as container numbers have it.
    pub epoch: u16,
    /// Whether an attempt inherits the containers of those before it.
    pub inherits: bool,
    /// As submitted.
    pub polls: bool,
    /// Whether the last attempt is over.
    pub closing: bool,
    pub containers: Numbered<ContainerNumber, Container>,
    pub berth: Berth,
    /// The most that its limits leave one container.
    pub ceiling: Size,
    /// The sizes that a container's `basics` may not tell whole.
    pub wide_sizes: HashMap<ContainerNumber, Size>,
    pub grantee: Grantee,
    pub attempt: Option<Attempt>,
    /// If an earlier manager had the application too.
    pub past: Option<Box<Past>>,
    pub user: UserId,
}

const BUSY_BYTES: usize =
    offset_of!(Books, attempt) + offset_of!(Attempt, session) + offset_of!(Session, failure);

#[derive(Debug)]
#[repr(C)]
pub(super) struct Attempt {
    pub number: u16,
    pub progress: f32,
    /// The epoch and counter of the last container that it was granted.
    pub granted: u64,
    /// What its master has sent, while the application has yet to be let through the gate.
    pub early: Option<Box<Early>>,
    /// The ask for its master's container, until that is granted.
    pub master_ask: Option<AskId>,
    /// By the master's own id.
    pub asks: Numbered<u64, Outstanding>,
    /// The sum of `undelivered`.
    pub pending: u64,
    /// The sum of `places`.
    pub places: usize,
    pub resizes: HashMap<ContainerNumber, Wanted>,
    /// When its master last showed life. `None` until it is launched, and once it is given up on.
    pub heard: Option<Duration>,
    pub session: Session,
    /// Its master's container, unless its submitter runs that.
    pub master: Option<Need>,
    /// When that was asked for.
    pub began: Duration,
    pub survivors: Vec<Survivor>,
    /// Whether it is known which of an earlier manager's containers its master holds.
    pub is_synced: bool,
    /// A registration that waits until every known node is accounted for.
    pub parked: Option<Box<(Caller, MasterCall)>>,
    /// How many registrations the centre has yet to answer.
    pub registering: u8,
    /// The length of its blacklist.
    pub blacklisted: usize,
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
    pub places: u16,
    /// The uptime, in microseconds, at which it was made or last grew.
    pub since_us: u64,
}

impl Attempt {
    /// Forgets an ask that waits for nothing more.
    #[inline]
    pub fn retire(&mut self, tag: u64) {
        self.places -= self.asks.remove(tag).map_or(0, |ask| usize::from(ask.places));
    }
}

impl Books {
    pub fn new(number: u32, opening: Opening, bounds: &Bounds, epoch: u16) -> Self {
        let Opening { engine, user, grantee, berth, keep_containers, polls } = opening;
        Self {
            number,
            engine,
            grantee,
            ceiling: bounds.ceiling(&berth.limits),
            berth,
            inherits: keep_containers,
            polls,
            containers: Numbered::default(),
            wide_sizes: HashMap::new(),
            next_expiry: u32::MAX,
            attempt: None,
            closing: false,
            epoch,
            past: None,
            user,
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

/// The books, by the engine's index for grants and by number for everything else.
#[derive(Debug, Default)]
pub(super) struct Shelf {
    slots: Vec<Option<Box<Books>>>,
    by_number: Numbered<u64, usize>,
    /// By slot, whether the books may have something to tell at the end of the turn.
    is_touched: Vec<bool>,
    /// Has every such slot.
    touched: Vec<usize>,
}

impl Shelf {
    pub fn open(&mut self, books: Books) {
        let slot = books.engine.index();
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.is_touched.resize(self.slots.len(), false);
        self.by_number.insert(books.number.into(), slot);
        self.slots[slot] = Some(Box::new(books));
    }

    pub fn close(&mut self, number: u32) {
        if let Some(slot) = self.by_number.remove(number.into()) {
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
        let slot = self.slot(number)?;
        self.at_mut(slot)
    }

    #[inline]
    pub fn slot(&self, number: u32) -> Option<usize> {
        self.by_number.get(number.into()).copied()
    }

    #[inline]
    pub fn at(&self, slot: usize) -> Option<&Books> {
        self.slots.get(slot)?.as_deref()
    }

    #[inline]
    pub fn at_mut(&mut self, slot: usize) -> Option<&mut Books> {
        self.slots.get_mut(slot)?.as_deref_mut()
    }

    #[inline]
    pub fn prefetch(&self, slot: usize) {
        self.at(slot).into_iter().for_each(|books| prefetch_front(books, BUSY_BYTES));
    }

    /// An application's attempt with this number, if that is the current one.
    pub fn attempt(&mut self, app: u32, number: u16) -> Option<&mut Attempt> {
        self.find(app)?.attempt.as_mut().filter(|attempt| attempt.number == number)
    }

    /// As `find`, for a caller that may give the books something to tell.
    #[inline]
    pub fn touch(&mut self, number: u32) -> Option<&mut Books> {
        self.touch_slot(self.slot(number)?)
    }

    #[inline]
    pub fn touch_by_engine(&mut self, app: AppId) -> Option<&mut Books> {
        self.touch_slot(app.index()).filter(|books| books.engine == app)
    }

    #[inline]
    pub fn touch_slot(&mut self, slot: usize) -> Option<&mut Books> {
        let books = self.slots.get_mut(slot)?.as_deref_mut()?;
        if !std::mem::replace(&mut self.is_touched[slot], true) {
            self.touched.push(slot);
        }
        Some(books)
    }

    /// For a caller that is about to have the books tell all that they have.
    #[inline]
    pub fn untouch(&mut self, slot: usize) {
        self.is_touched[slot] = false;
    }

    pub fn next_touched(&mut self) -> Option<&mut Books> {
        loop {
            let slot = self.touched.pop()?;
            let later = |by| self.touched.get(self.touched.len().wrapping_sub(by)).copied();
            let [far, near] = [FAR, NEAR].map(|by| later(by).filter(|&it| self.is_touched[it]));
            far.into_iter().for_each(|slot| self.prefetch(slot));
            if let Some(attempt) = near.and_then(|slot| self.at(slot)?.attempt.as_ref()) {
                attempt.session.prefetch_output(0);
            }
            if std::mem::take(&mut self.is_touched[slot]) {
                return Some(self.at_mut(slot).expect("books close only once taken from here"));
            }
        }
    }
}
