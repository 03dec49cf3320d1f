//! The count of an ask that several shards can hold at once.
//!
//! Every holder keeps a copy of the ask and grants from this one word, so no race can grant too many.
//! The word belongs to the ask's slot at its home, and carries that slot's generation. A copy that
//! outlives its ask thus finds nothing to take, and no holder has to count references.

use super::atomic::{AtomicU64, Ordering::Relaxed};
use crate::{AskId, Changed};
use std::sync::OnceLock;

/// The length of the first segment. Each later one is as long as all before it, and this.
const FIRST_SEGMENT: usize = 1024;

pub(crate) type Word = AtomicU64;

/// One home's words, by slot. They never move, so that other shards can use them while it grows.
#[derive(Debug, Default)]
pub(crate) struct Tickets([OnceLock<Box<[Word]>>; 23]);

impl Tickets {
    /// An ask's segment, that segment's length, and its place there.
    #[inline(always)]
    fn locate(&self, ask: AskId) -> (&OnceLock<Box<[Word]>>, usize, usize) {
        let place = ask.0.index() as usize + FIRST_SEGMENT;
        let length = 1 << place.ilog2();
        (&self.0[(length / FIRST_SEGMENT).ilog2() as usize], length, place - length)
    }

    #[inline(always)]
    pub fn of(&self, ask: AskId) -> Ticket<'_> {
        let (segment, length, place) = self.locate(ask);
        // On the allocation path only the home finds one missing, since it opens a ticket before it offers.
        let segment = segment.get_or_init(|| (0..length).map(|_| Word::default()).collect());
        Ticket::new(&segment[place], ask)
    }

    /// Where an ask's ticket is or would be, if that has been made.
    #[inline(always)]
    pub fn word(&self, ask: AskId) -> Option<&Word> {
        let (segment, _, place) = self.locate(ask);
        segment.get()?.get(place)
    }
}

/// The word guards no other memory, and mail orders its opening before any other use: hence `Relaxed`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket<'a> {
    word: &'a AtomicU64,
    /// What the word holds once the ask is over.
    spent: u64,
}

impl<'a> Ticket<'a> {
    #[inline(always)]
    pub(super) fn new(word: &'a AtomicU64, ask: AskId) -> Self {
        Self { word, spent: ask.0.0 & !u64::from(u32::MAX) }
    }

    /// For the home, once the slot's last ask is over.
    #[inline(always)]
    pub fn open(self, count: u32) {
        self.word.store(self.spent + u64::from(count), Relaxed);
    }

    #[inline(always)]
    fn count(self, word: u64) -> u32 {
        u32::try_from(word ^ self.spent).unwrap_or(0)
    }

    pub fn remaining(self) -> u32 {
        self.count(self.word.load(Relaxed))
    }

    /// Takes one, and returns how many that leaves.
    #[inline(always)]
    pub fn take(self) -> Option<u32> {
        let take = |word| (self.count(word) > 0).then(|| word - 1);
        self.word.fetch_update(Relaxed, Relaxed, take).ok().map(|word| self.count(word) - 1)
    }

    /// For the home.
    pub fn change(self, by: i64) -> Changed {
        let change =
            |word| Some(self.spent + u64::from(Changed::of(self.count(word), by).remaining));
        let (Ok(before) | Err(before)) = self.word.fetch_update(Relaxed, Relaxed, change);
        Changed::of(self.count(before), by)
    }

    /// For a word that counts upward from 0: adds one, unless that would make it more than `most`.
    pub fn add_one(self, most: u32) -> bool {
        let add =
            |word| (self.count(word) < most).then(|| self.spent + u64::from(self.count(word)) + 1);
        self.word.fetch_update(Relaxed, Relaxed, add).is_ok()
    }
}
