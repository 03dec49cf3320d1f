//! Taking room back for a queue that waits below its guarantee.
//!
//! A periodic *patrol* finds such queues. For each container that keeps one within its guarantee, it
//! picks victims beneath that queue's siblings (see `eviction_plan`) and reserves their room.
//!
//! Constant demand settles. A victim's queues are above their guarantees, and one that was granted by
//! preemption is taken only if they stay there. So each preemption adds to what cannot be taken back.

use super::Shard;
use super::accounts::ROOT;
use super::eviction_plan::Candidates;
use super::kind::{Duty, Kind};
use super::overtaking::Hidden;
use super::victims::Victim;
use crate::{Output, Party, Policy, RESOURCES, Resources, Stage, Totals};
use hashbrown::{HashMap, HashSet};
use std::time::Duration;

/// The patrols in a row that must find a queue waiting before tasks are preempted for it, so that
/// ordinary turnover draws no notices.
const PATROLS_FOR_TASKS: u8 = 2;
/// The same for masters and gangs, so that every shard has first looked for tasks.
const PATROLS_FOR_ALL: u8 = 4;
/// Each step that frees room looks at every reservation.
const MAX_RESERVATIONS: usize = 4096;
/// A patrol gives up on a queue after this many of its lines.
const MAX_MISSES: usize = 16;
/// How many asks of a line that finds no victim here are offered to the other shards.
const OFFERED_ASKS: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct Patrol {
    pub due: Option<Duration>,
    /// While containers are still to be adopted, nobody knows who is owed room.
    pub is_suspended: bool,
    /// For each queue that waits below its guarantee, the patrols since anything was done for it.
    waiting: HashMap<u32, u8>,
}

impl<P: Policy> Shard<P> {
    /// Runs a patrol if one is due, and plans the next if anything has happened that may call for it.
    pub(super) fn patrol(&mut self, eventful: bool, output: &mut Output) {
        let Some(notice) = self.config.preemption else { return };
        let mut is_wanted = eventful;
        if self.has_passed() && self.patrol.due.take_if(|due| *due <= self.now).is_some() {
            is_wanted = true;
            if self.patrol.is_suspended {
                is_wanted = false;
            } else if self.turns.eviction.take() {
                is_wanted = self.preempt(self.now + notice, output);
                self.publish(false);
                self.turns.eviction.give_back();
            }
        }
        if is_wanted
            && !self.accounts.guaranteed.is_empty()
            && self.accounts.table[ROOT].wanted != 0
        {
            let interval = (notice / 8).clamp(Duration::from_millis(10), Duration::from_secs(1));
            self.patrol.due.get_or_insert(self.now + interval);
        }
    }

    /// Whether patrols have yet to do what they can for a line. A reservation of its own would hide its need.
    pub(super) fn may_yet_preempt(&self, line: u32) -> bool {
        let mut queues = self.accounts.lineage(self.lines.table[line].kind.app);
        self.config.preemption.is_some()
            && queues.any(|queue| {
                self.patrol.waiting.get(&queue).is_none_or(|&patrols| patrols <= PATROLS_FOR_ALL)
                    && self.is_entitled(queue, line)
            })
    }

    /// Returns whether another patrol could do more, even if nothing happens meanwhile.
    fn preempt(&mut self, notice_ends: Duration, output: &mut Output) -> bool {
        if self.peers.count() > 1 {
            self.accounts.groups.clone().into_iter().for_each(|group| _ = self.refresh(group));
        }
        let table = &self.accounts.table;
        let with_excess = self.accounts.groups.iter().filter(|&&queue| self.has_excess(queue));
        let with_excess: HashSet<_> = with_excess.map(|&queue| table[queue].parent).collect();
        let (before, mut candidates) = (std::mem::take(&mut self.patrol.waiting), None);
        for queue in self.accounts.guaranteed.clone() {
            let is_hopeless = !with_excess.contains(&self.accounts.table[queue].parent);
            let patrols = before.get(&queue).map_or(1, |patrols| patrols.saturating_add(1));
            let mut hidden = Hidden::new();
            while hidden.len() < MAX_MISSES
                && !self.has_excess(queue)
                && self.reservations.list.len() < MAX_RESERVATIONS
                && let Some(line) = self.first_waiting(queue, u32::MAX)
            {
                if !self.is_entitled(queue, line) {
                    self.hide(line, &mut hidden);
                    continue;
                }
                self.patrol.waiting.entry(queue).or_insert(if is_hopeless {
                    u8::MAX
                } else {
                    patrols
                });
                if is_hopeless || patrols < PATROLS_FOR_TASKS {
                    break;
                }
                if self.lines.table[line].kind.duty == Duty::Gang {
                    self.hide(line, &mut hidden);
                    self.gather(line, output);
                    continue;
                }
                let candidates = candidates.get_or_insert_with(|| self.candidates());
                let dearest = if patrols < PATROLS_FOR_ALL { Duty::Task } else { Duty::Master };
                if self.preempt_for(line, queue, dearest, candidates, notice_ends, output) {
                    self.patrol.waiting.insert(queue, PATROLS_FOR_TASKS - 1);
                } else {
                    self.hide(line, &mut hidden);
                    for slot in self.lines.members(line).take(OFFERED_ASKS).collect::<Vec<_>>() {
                        self.offer(slot, self.takers_of(slot));
                    }
                }
            }
            self.reveal(hidden);
        }
        self.patrol.waiting.values().any(|&patrols| patrols <= PATROLS_FOR_ALL)
    }

    fn preempt_for(
        &mut self,
        line: u32,
        queue: u32,
        dearest: Duty,
        candidates: &mut Candidates,
        notice_ends: Duration,
        output: &mut Output,
    ) -> bool {
        let Some(asker) = self.unclaimed(line) else { return false };
        let mut cheapest_first =
            [Duty::Task, Duty::Member, Duty::Master].into_iter().filter(|&duty| duty <= dearest);
        let Some(plan) = cheapest_first.find_map(|duty| self.plan(line, queue, duty, candidates))
        else {
            return false;
        };
        if !self.reserve(asker, plan.slot, plan.devices, Some(notice_ends)) {
            return false;
        }
        for index in plan.victims {
            self.add_victim(Victim { index, notice_ends: Some(notice_ends) });
            self.tell(index, Stage::Notice, output);
        }
        true
    }

    /// Whether a line's next container, or its whole gang, keeps a queue within its guarantee, and is
    /// not stopped by a limit that its siblings have no part in.
    fn is_entitled(&self, queue: u32, line: u32) -> bool {
        let (account, head) = (&self.accounts.table[queue], self.lines.table[line].head);
        let Some(floor) = &account.terms.guarantee else { return false };
        let Kind { app, shape, duty, .. } = self.lines.table[line].kind;
        let count = if matches!(duty, Duty::Gang | Duty::Member) {
            self.unreserved(head).max(1)
        } else {
            1
        };
        let need = self.shapes.table[shape].size.times(count as u32);
        let within = |r: usize| account.used.0[r] + i64::from(need.0[r]) <= floor.amounts.0[r];
        let is_surmountable = |limit: &u32| {
            let limit = &self.limits.table[*limit as usize];
            let mut above = self.accounts.lineage(account.parent);
            limit.headroom().covers(&need)
                || limit.allowance.is_known()
                    && above.any(|other| self.accounts.table[other].party == limit.owner)
        };
        is_guaranteed(&need, &floor.amounts)
            && (0..RESOURCES).all(|r| floor.amounts.0[r] == 0 || within(r))
            && self.accounts.table[app].limits.iter().all(is_surmountable)
    }

    /// Whether a queue holds more than its guarantee of something that is guaranteed, or has none
    /// and holds anything.
    pub(super) fn has_excess(&self, queue: u32) -> bool {
        let account = &self.accounts.table[queue];
        matches!(account.party, Party::Queue(_))
            && match &account.terms.guarantee {
                Some(floor) => exceeds(&account.used, &floor.amounts, 1),
                None => account.used != Totals::default(),
            }
    }
}

/// Whether a size has some of a resource that a guarantee covers.
pub(super) fn is_guaranteed(size: &Resources, guarantee: &Totals) -> bool {
    (0..RESOURCES).any(|r| size.0[r] > 0 && guarantee.0[r] > 0)
}

/// Whether usage is at least `by` above a guarantee, in some resource that it covers.
pub(super) fn exceeds(used: &Totals, guarantee: &Totals, by: i64) -> bool {
    (0..RESOURCES).any(|r| guarantee.0[r] > 0 && used.0[r] >= guarantee.0[r] + by)
}
