//! Gangs: all of an ask's containers at once, or none.
//!
//! At a gang's home, an *attempt* makes an ordinary ask for its *members*, which every
//! shard serves before all else, and keeps their grants back until it has them all.
//!
//! - A *probe* is made in the gang's turn if the cluster's free room adds up, and is given up at once
//!   if that room turns out not to fit.
//! - *Gathering* is the gang's kind of reservation, and holds members until it stalls.
//!
//! In the whole cluster there is one of each at a time, so no two gangs can wait for each other.
//! Another shard, on which a gang's turn comes, *yields*: it grants nothing for as long as the home needs
//! to ask for members.

use super::Shard;
use super::accounts::ROOT;
use super::attempts::Attempt;
use super::lines::Parked;
use super::lots::Lot;
use super::mark::Mark;
use super::shapes::FOR_ROOM;
use crate::ids::bits;
use crate::mail::Note;
use crate::{AppId, AskId, Output, Policy, Resources, Totals};
use hashbrown::HashMap;
use std::time::Duration;

/// How long a probe waits for the next member from another shard.
pub(super) const PROBE_TIME: Duration = Duration::from_millis(20);
/// How long a shard yields, unless members are asked for sooner.
const YIELD_TIME: Duration = Duration::from_millis(1);
/// Pauses after failures double at most this often.
pub(super) const MAX_DOUBLINGS: u32 = 6;

/// What a gang's failed attempts have taught.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Setbacks {
    /// What the cluster had free at the last that proved it too little. No probe is made until that
    /// has changed.
    pub free: Totals,
    /// What it had free at the last probe of all.
    pub last_free: Totals,
    probes: u32,
    next_probe: Duration,
    pub stalls: u32,
}

impl Setbacks {
    pub fn note_probe(&mut self, now: Duration) {
        self.next_probe = now + PROBE_TIME * (1 << self.probes);
        self.probes = MAX_DOUBLINGS.min(self.probes + 1);
    }
}

#[derive(Debug, Default)]
pub(super) struct Gangs {
    pub attempts: Vec<Attempt>,
    /// The asks for members that this shard holds, its own or another's, and some that are over.
    pub members: Vec<AskId>,
    /// Parked gangs: a line, its wait, and all that its first gang needs.
    waiting: Vec<(u32, u32, Resources)>,
    /// Other shards' gangs.
    visiting: Lot,
    pub setbacks: HashMap<AskId, Setbacks>,
    /// For attempts that were given up, how many grants are still on their way.
    pub strays: HashMap<AskId, (AppId, u32)>,
    /// How many of the output's grants, losses and evictions have been looked at.
    pub seen: [usize; 3],
    /// If gangs of other shards should look again, the age of the oldest container that has ended.
    news: Option<u32>,
    /// The gangs whose gathering has stalled, with when, and until when they pause.
    pub pauses: Vec<(AskId, Mark, Duration)>,
    next_probe: Option<Duration>,
    pub yields_until: Option<Duration>,
}

impl Gangs {
    /// Whether a gang, or members of one, may be waiting for room here.
    pub fn may_want_room(&self) -> bool {
        !(self.waiting.is_empty() && self.members.is_empty())
    }

    /// Notes that all that is in `output` now is known to be no member's.
    pub fn pass_over(&mut self, output: &Output) {
        self.seen = [output.grants.len(), output.lost.len(), output.evictions.len()];
    }

    pub fn forget(&mut self, gang: AskId) {
        self.setbacks.remove(&gang);
        self.pauses.retain(|pause| pause.0 != gang);
    }

    /// Lets gangs probe the same free room again, since they may now use other parts of it.
    pub fn reconsider(&mut self) {
        for past in self.setbacks.values_mut() {
            (past.free, past.last_free) = Default::default();
        }
    }

    pub fn note_news(&mut self, age: u32) {
        self.news = self.news.max(Some(age));
    }

    /// Ends the pause of each gang that a container of this age was in the way of.
    pub fn end_pauses(&mut self, age: u32, now: Mark) {
        self.pauses.retain(|(_, since, _)| age <= since.age(now));
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.attempts.iter().map(|attempt| attempt.deadline).chain(self.next_probe).min()
    }
}

impl<P: Policy> Shard<P> {
    /// All that the gang at the head of a line needs.
    pub(super) fn gang_size(&self, line: u32) -> Resources {
        let line = &self.lines.table[line];
        self.shapes.table[line.kind.shape].size.times(self.remaining(line.head))
    }

    pub(super) fn gang_of(&self, line: u32) -> AskId {
        self.lines.asks[self.lines.table[line].head].id
    }

    fn is_attempted(&self, gang: AskId) -> bool {
        self.gangs.attempts.iter().any(|attempt| attempt.gang == gang)
    }

    /// Parks a gang whose turn it is, and probes for it if that could succeed.
    pub(super) fn offer_turn_to_gang(&mut self, line: u32, output: &mut Output) {
        let (app, size) = (self.lines.table[line].kind.app, self.gang_size(line));
        if self.gang_of(line).0.shard() != self.id {
            return self.yield_to(line);
        }
        if let Some(limit) = self.limits.lacking(&self.accounts.table[app].limits, &size, true)
            && !self.is_attempted(self.gang_of(line))
        {
            return self.park_at_limit(line, limit, &size);
        }
        self.park(line, Parked::ForRoom);
        self.gangs.waiting.push((line, self.lines.table[line].wait, size));
        self.listen_for_room();
        if self.accounts.most_free().covers(&size)
            && self.may_probe(line)
            && self.turns.probe.take()
        {
            self.attempt(line, true, output);
        }
    }

    pub(super) fn is_yielding(&self) -> bool {
        self.gangs.yields_until.is_some()
    }

    /// Parks another shard's gang until this one gains room, and yields if a member would fit here.
    fn yield_to(&mut self, line: u32) {
        self.park(line, Parked::ForRoom);
        self.gangs.visiting.add(line, &self.lines.table);
        let (gang, shape) =
            (self.gang_of(line), &self.shapes.table[self.lines.table[line].kind.shape]);
        let past = self.gangs.setbacks.entry(gang).or_default();
        if past.next_probe <= self.now && self.nodes.room.has(&shape.size, shape.selector) {
            past.note_probe(self.now);
            self.gangs.yields_until = Some(self.now + YIELD_TIME);
        }
    }

    /// Starts to gather a gang that is being overtaken, unless it or another is being gathered.
    pub(super) fn gather(&mut self, line: u32, output: &mut Output) {
        let (gang, limits) =
            (self.gang_of(line), &self.accounts.table[self.lines.table[line].kind.app].limits);
        let size = self.gang_size(line);
        if gang.0.shard() == self.id
            && !self.is_attempted(gang)
            && !self.gangs.pauses.iter().any(|&(other, _, until)| other == gang && until > self.now)
            && self.limits.lacking(limits, &size, false).is_none()
            && self.accounts.capacity.covers(&size)
            && self.turns.gathering.take()
        {
            self.attempt(line, false, output);
        }
    }

    /// Learns what is free elsewhere, having first asked to be told when that grows.
    fn listen_for_room(&mut self) {
        if self.peers.count() > 1 {
            self.turns.stir.listen(self.id);
            self.refresh(ROOT);
        }
    }

    fn may_probe(&mut self, line: u32) -> bool {
        let gang = self.gang_of(line);
        match self.gangs.setbacks.get(&gang) {
            _ if self.is_attempted(gang) => false,
            Some(past) if past.next_probe > self.now => {
                self.gangs.next_probe =
                    self.gangs.next_probe.into_iter().chain([past.next_probe]).min();
                false
            }
            past => past.is_none_or(|past| past.free != self.accounts.free()),
        }
    }

    /// Before a pass: serves members, ends attempts, and wakes the gangs that a probe may now serve.
    pub(super) fn tend_gangs(&mut self, has_grown: bool, output: &mut Output) {
        self.gangs.yields_until.take_if(|until| *until <= self.now);
        if has_grown && !self.gangs.visiting.is_empty() {
            let visiting = std::mem::take(&mut self.gangs.visiting);
            self.wake(visiting);
        }
        self.collect_members(output);
        let mut members = std::mem::take(&mut self.gangs.members);
        members.iter().for_each(|&ask| self.serve_members(ask, output));
        members.retain(|&ask| self.slot_of(ask).is_some());
        self.reservations.for_members |= self.outreach.events > 0 && !members.is_empty();
        self.gangs.members = members;
        self.collect_members(output);
        self.gangs.next_probe = None;
        if self.gangs.waiting.is_empty() {
            return;
        }
        self.listen_for_room();
        let (mut waiting, free) =
            (std::mem::take(&mut self.gangs.waiting), self.accounts.most_free());
        waiting.retain(|&(line, wait, size)| {
            if self.lines.table[line].wait == wait && free.covers(&size) && self.may_probe(line) {
                self.unpark(line);
            }
            self.lines.table[line].wait == wait
        });
        self.gangs.waiting = waiting;
    }

    pub(super) fn on_stir(&mut self, age: u32) {
        self.gangs.end_pauses(age, self.mark);
        // This shard does not see who gets that room, and it may be a smaller ask.
        if age > 0 {
            self.reservations.overtaken |= FOR_ROOM;
        }
    }

    /// After this shard's usage is published: wakes the shards whose gangs wait for room or a turn.
    pub(super) fn stir_gangs(&mut self) {
        if let Some(age) = self.gangs.news.take()
            && self.peers.count() > 1
        {
            for shard in bits(self.turns.stir.ring_others(self.id)) {
                self.peers.batch(shard).notes.push(Note::Stir(age));
            }
        }
    }
}
