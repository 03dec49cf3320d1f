//! Finding the asks whose turn has come while smaller ones overtake them, and a node to reserve for each.
//!
//! An ask's turn has come when it ranks first among all that wait for room. The look for such asks
//! is made only after some grant has passed one that did not fit, so equal asks never reserve.

use super::Shard;
use super::accounts::ROOT;
use super::kind::{Duty, Kind};
use super::lines::Parked;
use super::patience::Hold;
use super::reservations::Reservations;
use super::shapes::AT_LIMIT;
use crate::{Output, Policy, Resources};
use fearless_simd::dispatch;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(100);
/// Each step that frees room looks at every reservation.
const MAX_RESERVATIONS: usize = 1024;
/// A look ends once it has examined about this many nodes.
const EFFORT: i64 = 1 << 16;
/// What trying a line costs, in nodes.
const LINE_EFFORT: i64 = 128;
/// A reservation takes the best of this many nodes, counted from the first that would do.
const CHOICES: usize = 64;

/// Lines that are out of the running for the rest of one search, and what each was parked for.
pub(super) type Hidden = Vec<(u32, u32, Parked)>;

impl<P: Policy> Shard<P> {
    /// The line beneath an account that ranks first among those of some classes, in play or not.
    pub(super) fn first_waiting(&mut self, top: u32, classes: u32) -> Option<u32> {
        self.settle();
        dispatch!(self.simd, simd => self.accounts.first_line(simd, top, classes))
    }

    pub(super) fn hide(&mut self, line: u32, hidden: &mut Hidden) {
        let entry = &mut self.lines.table[line];
        hidden.push((line, entry.wait, std::mem::replace(&mut entry.parked, Parked::Otherwise)));
        self.show(line);
    }

    pub(super) fn reveal(&mut self, hidden: Hidden) {
        for (line, wait, parked) in hidden.into_iter().rev() {
            if self.lines.table[line].wait == wait {
                self.lines.table[line].parked = parked;
                self.show(line);
            }
        }
        self.settle();
    }

    pub(super) fn next_look_for_turns(&self) -> Option<Duration> {
        let Reservations { overtaken, for_members, .. } = self.reservations;
        let is_wanted = self.config.reservations && (for_members || overtaken & !AT_LIMIT != 0);
        is_wanted.then_some(self.reservations.next_look)
    }

    /// Reserves for the asks whose turn it is, if it is time to look.
    pub(super) fn look_for_turns(&mut self, output: &mut Output) {
        if self.next_look_for_turns().is_none_or(|due| due > self.now) {
            return;
        }
        self.reservations.next_look = self.now + INTERVAL;
        let overtaken = std::mem::take(&mut self.reservations.overtaken);
        let (mut effort, mut hidden) = (EFFORT, Hidden::new());
        self.reservations.for_members = false;
        for ask in self.gangs.members.clone() {
            while let Some(line) = self.slot_of(ask).map(|slot| self.lines.asks[slot].line)
                && !self.lines.table[line].is_shelved
                && self.reserve_for(line, &mut effort)
            {}
        }
        while effort > 0
            && (self.may_reserve(Duty::Task) || self.gangs.may_want_room())
            && let Some(line) = self.first_waiting(ROOT, !AT_LIMIT)
            && self.entry(line).1 & overtaken != 0
        {
            if self.lines.table[line].kind.duty == Duty::Gang {
                effort -= LINE_EFFORT;
                self.hide(line, &mut hidden);
                self.gather(line, output);
            } else if !self.reserve_for(line, &mut effort) {
                self.hide(line, &mut hidden);
            }
        }
        self.reveal(hidden);
    }

    /// A gang needs all of its room at once. Others get by with a few reservations at a time.
    fn may_reserve(&self, duty: Duty) -> bool {
        let few = (self.nodes.layout.span() as usize / 4).clamp(8, MAX_RESERVATIONS);
        self.reservations.list.len() < if duty == Duty::Member { MAX_RESERVATIONS } else { few }
    }

    fn reserve_for(&mut self, line: u32, effort: &mut i64) -> bool {
        *effort -= LINE_EFFORT;
        let Kind { app, shape, duty, .. } = self.lines.table[line].kind;
        let size = self.shapes.table[shape].size;
        if *effort <= 0
            || !self.may_reserve(duty)
            || self.limits.lacking(&self.accounts.table[app].limits, &size, true).is_some()
            || self.may_yet_preempt(line)
        {
            return false;
        }
        let Some(asker) = self.unclaimed(line) else { return false };
        let best = self.likeliest_node(line, &size, effort);
        best.is_some_and(|(slot, devices)| self.reserve(asker, slot, devices, None))
    }

    /// Of some nodes that a line could use, the one on which least has to end, with the GPUs there.
    fn likeliest_node(
        &mut self,
        line: u32,
        size: &Resources,
        effort: &mut i64,
    ) -> Option<(u32, u32)> {
        let layout = &self.nodes.layout;
        let (cursor, mut last) = (self.reservations.cursor, 0);
        let slots: &mut dyn Iterator<Item = u32> = match self.confines(line) {
            Some(rack) => &mut layout.slots_of(rack?),
            None => &mut (cursor..layout.span()).chain(0..cursor),
        };
        let per_unit = size.0.map(|need| if need == 0 { 0.0 } else { 1e6 / need as f32 });
        let gpu = self.nodes.gpu.filter(|&gpu| size.0[gpu] > 0);
        let (mut best, mut choices) = (None, 0);
        for slot in slots {
            (*effort, last) = (*effort - 1, slot);
            if !self.could_host(line, slot) {
                continue;
            }
            let (free, mut mask, mut worst) = (self.nodes.room.free(slot), 0, 0);
            let mut lacks = |r: usize, short: f32| worst = worst.max((short * per_unit[r]) as u64);
            if let Some(gpu) = gpu {
                let devices = self.nodes.devices(slot);
                let Some(emptiest) = devices.emptiest(size.0[gpu]) else { continue };
                mask = emptiest;
                lacks(gpu, devices.shortfall(mask, size.0[gpu]) as f32);
            }
            for r in (0..self.accounts.width.get()).filter(|&r| Some(r) != gpu) {
                lacks(r, (i64::from(size.0[r]) - free.0[r]) as f32);
            }
            // These cost the most, so only a node that would be the best is put to them.
            if best.is_none_or(|best| (worst, slot, mask) < best)
                && self.nodes.attainable(slot).covers(size)
                && !self.patience.is_stalled(Hold::Node(slot), size)
            {
                best = Some((worst, slot, mask));
            }
            choices += usize::from(best.is_some());
            if choices == CHOICES {
                break;
            }
        }
        let (_, slot, devices) = best?;
        self.reservations.cursor = last;
        Some((slot, devices))
    }
}
