//! Waiting asks, in *lines*: first come, first served among those that any one node would serve alike.
//!
//! A line is what an application's bracket ranks and what is parked, so a million identical asks
//! cost as much as one until they are granted. A line that this shard cannot serve at all is kept
//! out of the bracket, on its application's *shelf*, where it slows nothing.

use super::Shard;
use super::kind::{Duty, Kind, Reach};
use super::line_index::LineIndex;
use super::shapes::{AT_LIMIT, FOR_ROOM, GANG};
use crate::ids::{Handle, NONE, Stamp};
use crate::slab::Slab;
use crate::{AskId, Locality, Policy};
use std::hint::select_unpredictable;
use std::time::Duration;

/// An application keeps up to this many lines even when they are empty, for its next asks.
const KEPT_LINES: usize = 16;
/// But not while more applications than this are active, since a line that has left the cache
/// costs more than a new one.
const KEEPERS: usize = 1 << 12;
const ARRIVAL_BITS: u32 = 27;

/// What a line is out of play for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Parked {
    #[default]
    No,
    ForRoom,
    AtLimit,
    /// For something that no reservation or preemption could bring.
    Otherwise,
}

#[derive(Debug, Default)]
#[repr(align(64))]
pub(super) struct Line {
    pub kind: Kind,
    pub head: u32,
    tail: u32,
    /// The first ask that has not been dealt to other shards.
    pub undealt: u32,
    /// Its place in its application's bracket, or on its shelf.
    pub seat: u32,
    /// The next line in its chain of the index.
    pub chained: u32,
    pub hash: u32,
    /// Counts its waits, to tell lots' current entries from old ones.
    pub wait: u32,
    pub parked: Parked,
    pub is_shelved: bool,
    /// Whether it is in `Outreach::uncovered`.
    pub uncovered: bool,
}

impl Line {
    pub fn end_wait(&mut self) {
        (self.parked, self.wait) = (Parked::No, self.wait.wrapping_add(1));
    }
}

/// One shard's copy of an ask.
#[derive(Debug, Default)]
#[repr(align(64))]
pub(super) struct Waiting {
    pub id: AskId,
    pub tag: u64,
    pub locality: Locality,
    /// The shards known to hold it or to have been sent it. Others may have added more.
    pub holders: u64,
    /// Its count or, once it is shared and its ticket has that, what is left of this shard's ration.
    pub remaining: u32,
    /// `NONE` in a vacant slot.
    pub line: u32,
    pub next: u32,
    previous: u32,
    pub arrival: u32,
    stamp: Stamp,
}

impl Waiting {
    /// Whether its count is in its ticket.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.holders != 1 << self.id.0.shard()
    }
}

#[derive(Debug, Default)]
pub(super) struct Lines {
    pub table: Slab<Line>,
    pub asks: Slab<Waiting>,
    /// By slot, when an ask's locality delay began, if it has one.
    pub since: Vec<Duration>,
    pub index: LineIndex,
    /// How many lines are on shelves.
    pub shelved: usize,
}

impl Lines {
    /// That of a line's first ask.
    #[inline(always)]
    pub fn locality(&self, line: u32) -> &Locality {
        &self.asks[self.table[line].head].locality
    }

    /// A line's asks, oldest first.
    pub fn members(&self, line: u32) -> impl Iterator<Item = u32> {
        let present = |slot| (slot != NONE).then_some(slot);
        std::iter::successors(present(self.table[line].head), move |&slot| {
            present(self.asks[slot].next)
        })
    }
}

impl<P: Policy> Shard<P> {
    /// Stores an ask, in no line yet. One with no `id` has its home here, and gets one.
    #[inline(always)]
    pub(super) fn store(&mut self, id: Option<AskId>, tag: u64, locality: Locality) -> u32 {
        let slot = self.lines.asks.claim(Waiting::default);
        let waiting = &mut self.lines.asks[slot];
        waiting.stamp = waiting.stamp.next().with_shard(self.id);
        waiting.id = id.unwrap_or(AskId(Handle::new(waiting.stamp, slot)));
        (waiting.tag, waiting.locality) = (tag, locality);
        slot
    }

    /// Counts a stored ask as its application's latest.
    #[inline(always)]
    pub(super) fn enrol(&mut self, slot: u32, app: u32) {
        let state = &mut self.accounts.table[app].app;
        self.lines.asks[slot].arrival = state.arrivals;
        state.arrivals = (state.arrivals + 1) % (1 << ARRIVAL_BITS);
        state.asks += 1;
        if !state.active {
            self.activate(app);
        }
    }

    /// Drops an ask from its line and from the shard. Returns as `unlink` does.
    #[inline(always)]
    pub(super) fn discard(&mut self, slot: u32) -> Option<u32> {
        let app = self.lines.table[self.lines.asks[slot].line].kind.app;
        let shifted = self.unlink(slot);
        let waiting = &mut self.lines.asks[slot];
        (waiting.line, waiting.locality) = (NONE, Locality::Anywhere);
        if waiting.is_shared() {
            let Waiting { id, holders, .. } = *waiting;
            self.withdraw_offers(id, holders);
        }
        self.lines.asks.free(slot);
        let state = &mut self.accounts.table[app].app;
        state.asks -= 1;
        if state.asks == 0 {
            (state.arrivals, state.parked_classes, state.last_priority) = (0, 0, None);
        }
        shifted
    }

    /// Puts a stored ask at the end of its line. Returns the line, and whether the ask is its head.
    #[inline(always)]
    pub(super) fn link(&mut self, slot: u32, kind: &Kind, hash: u32) -> (u32, bool) {
        let found = self.lines.index.find(kind, hash, &self.lines.table);
        let number = found.unwrap_or_else(|| self.open_line(*kind, hash));
        let Lines { table, asks, .. } = &mut self.lines;
        let line = &mut table[number];
        let previous = std::mem::replace(&mut line.tail, slot);
        // Whether a line is empty is a toss of a coin, so no branch here or in `unlink` depends on it.
        let is_head = previous == NONE;
        asks[select_unpredictable(is_head, slot, previous)].next = slot;
        (asks[slot].line, asks[slot].previous, asks[slot].next) = (number, previous, NONE);
        line.undealt = select_unpredictable(line.undealt == NONE, slot, line.undealt);
        line.head = select_unpredictable(is_head, slot, line.head);
        (number, is_head)
    }

    /// Takes an ask out of its line, whose application the caller must rank again. Returns the line
    /// if the ask was its head. It then needs a new entry, or to be closed if it `is_spent`.
    #[inline(always)]
    pub(super) fn unlink(&mut self, slot: u32) -> Option<u32> {
        let Lines { table, asks, .. } = &mut self.lines;
        let Waiting { line: number, previous, next, .. } = asks[slot];
        let line = &mut table[number];
        line.undealt = select_unpredictable(line.undealt == slot, next, line.undealt);
        line.tail = select_unpredictable(next == NONE, previous, line.tail);
        asks[select_unpredictable(next == NONE, slot, next)].previous = previous;
        if previous != NONE {
            asks[previous].next = next;
            return None;
        }
        line.head = next;
        self.uncover(number);
        Some(number)
    }

    /// Whether a line is empty, and not worth keeping.
    #[inline(always)]
    pub(super) fn is_spent(&self, line: u32) -> bool {
        let Line { ref kind, head, parked, is_shelved, .. } = self.lines.table[line];
        let is_unwanted = parked != Parked::No
            || matches!(kind.reach, Reach::Near(_))
            || self.accounts.table[kind.app].lines(is_shelved) > KEPT_LINES
            || self.accounts.active.len() > KEEPERS;
        // Asked first, as the compiler would have it, this would be mispredicted half the time.
        is_unwanted && std::hint::black_box(head) == NONE
    }

    /// Brings a line's entry in its application's bracket up to date, outside a grant.
    #[inline(always)]
    pub(super) fn show(&mut self, line: u32) {
        if self.lines.table[line].is_shelved {
            return;
        }
        let (rank, class) = self.entry(line);
        let line = &self.lines.table[line];
        self.accounts.show_line(line.kind.app, line.seat, rank, class);
        self.accounts.mark_stale(line.kind.app);
    }

    /// A line's rank, and its class or what stands in for that.
    #[inline(always)]
    pub(super) fn entry(&self, line: u32) -> (u64, u32) {
        let Line { ref kind, head, parked, .. } = self.lines.table[line];
        let class = match parked {
            Parked::No if kind.duty != Duty::Gang => self.shapes.table[kind.shape].class,
            _ => Self::stand_in(parked),
        };
        let first = &self.lines.asks[select_unpredictable(head == NONE, 0, head)];
        let priority = u64::from(kind.priority.abs_diff(i32::MIN));
        let rank = priority << ARRIVAL_BITS | u64::from(first.arrival);
        (rank, select_unpredictable(head == NONE, 0, class))
    }

    /// The class of a line that is parked, or else of a gang.
    #[inline(always)]
    fn stand_in(parked: Parked) -> u32 {
        match parked {
            Parked::No => GANG,
            Parked::ForRoom => FOR_ROOM,
            Parked::AtLimit => AT_LIMIT,
            Parked::Otherwise => 0,
        }
    }

    fn open_line(&mut self, kind: Kind, hash: u32) -> u32 {
        let Lines { table, index, shelved, .. } = &mut self.lines;
        let number = table.claim(Line::default);
        self.shapes.hold(kind.shape);
        let (account, shape) =
            (&mut self.accounts.table[kind.app], &mut self.shapes.table[kind.shape]);
        let is_beyond = shape.class == 0 && kind.duty != Duty::Gang && !kind.is_away();
        let line = &mut table[number];
        line.is_shelved = is_beyond || kind.is_away();
        (line.kind, line.head, line.tail, line.undealt) = (kind, NONE, NONE, NONE);
        line.hash = hash;
        if line.is_shelved {
            line.seat = account.shelf.len() as u32;
            account.shelf.push(number);
            *shelved += 1;
        } else {
            line.seat = account.bracket.seat(number);
        }
        if is_beyond {
            line.parked = Parked::Otherwise;
            shape.lot.add(number, table);
        }
        index.insert(number, table);
        number
    }

    /// Moves a line from the shelf to the bracket, if this shard could now serve it.
    #[cold]
    pub(super) fn unshelve(&mut self, number: u32) -> bool {
        let kind = &self.lines.table[number].kind;
        let (app, is_servable) =
            (kind.app, !kind.is_away() && self.shapes.table[kind.shape].class != 0);
        if is_servable {
            self.unseat(number);
            let line = &mut self.lines.table[number];
            (line.seat, line.is_shelved) = (self.accounts.table[app].bracket.seat(number), false);
        }
        is_servable
    }

    fn unseat(&mut self, number: u32) {
        let Line { ref kind, seat, is_shelved, .. } = self.lines.table[number];
        let account = &mut self.accounts.table[kind.app];
        if !is_shelved {
            return account.bracket.unseat(seat);
        }
        account.shelf.swap_remove(seat as usize);
        self.lines.shelved -= 1;
        if let Some(&moved) = account.shelf.get(seat as usize) {
            self.lines.table[moved].seat = seat;
        }
    }

    /// Frees an empty line.
    pub(super) fn close_line(&mut self, number: u32) {
        self.unseat(number);
        let Lines { table, index, .. } = &mut self.lines;
        index.remove(number, table);
        let line = &mut table[number];
        line.end_wait();
        self.shapes.let_go(line.kind.shape);
        table.free(number);
    }

    /// How many containers an ask still waits for.
    pub(super) fn remaining(&self, slot: u32) -> u32 {
        let waiting = &self.lines.asks[slot];
        if waiting.is_shared() {
            self.peers.ticket(waiting.id).remaining()
        } else {
            waiting.remaining
        }
    }

    /// An application's lines.
    pub(super) fn lines_of(&self, app: u32) -> Vec<u32> {
        let account = &self.accounts.table[app];
        account
            .bracket
            .entries()
            .map(|(line, ..)| line)
            .chain(account.shelf.iter().copied())
            .collect()
    }
}
