//! One attempt at a gang: asking for its members, holding their grants back, and giving out all or none.

use super::Shard;
use super::gangs::{MAX_DOUBLINGS, PROBE_TIME};
use super::intake::Origin;
use super::kind::Kind;
use super::pass::Right;
use crate::{AppId, AskId, ContainerId, Grant, Output, Policy, Totals};
use std::time::Duration;

#[derive(Debug)]
pub(super) struct Attempt {
    pub gang: AskId,
    members: AskId,
    app: AppId,
    count: u32,
    pub held: Vec<Grant>,
    is_probe: bool,
    pub deadline: Duration,
    /// What the cluster had free when it began.
    free: Totals,
}

impl<P: Policy> Shard<P> {
    pub(super) fn attempt(&mut self, line: u32, is_probe: bool, output: &mut Output) {
        let (head, Kind { app, shape, .. }) =
            (self.lines.table[line].head, self.lines.table[line].kind);
        let (gang, count) = (self.gang_of(line), self.remaining(head));
        self.counts.unanswered += i64::from(count);
        let slot = self.take_in(
            app,
            shape,
            Origin::Gang,
            self.copy_of(head, count),
            self.now,
            1 << self.id,
        );
        self.link_arrivals();
        let (members, app) = (self.lines.asks[slot].id, self.accounts.table[app].app.id);
        let (deadline, free) = (self.attempt_deadline(is_probe), self.accounts.free());
        self.gangs.attempts.push(Attempt {
            gang,
            members,
            app,
            count,
            held: Vec::new(),
            is_probe,
            deadline,
            free,
        });
        self.reservations.for_members |= !is_probe;
        self.serve_members(members, output);
        self.slot_of(members).into_iter().for_each(|slot| self.offer(slot, self.takers_of(slot)));
        self.collect_members(output);
    }

    fn attempt_deadline(&self, is_probe: bool) -> Duration {
        match is_probe {
            true if self.peers.count() == 1 => self.now,
            true => self.now + PROBE_TIME,
            // Preemption may be about to bring its room.
            false if self.accounts.guaranteed.is_empty() => self.stall_time(None),
            false => self.stall_time(None) + self.config.preemption.unwrap_or_default() * 2,
        }
    }

    pub(super) fn serve_members(&mut self, ask: AskId, output: &mut Output) {
        while let Some(slot) = self.slot_of(ask)
            && let line = self.lines.asks[slot].line
            && !self.lines.table[line].is_shelved
            && self.entry(line).1 & self.shapes.open != 0
        {
            if let Err(miss) = self.serve_now(slot, Right::Promise, output) {
                self.set_aside(line, miss, output);
            }
        }
    }

    /// Takes members out of the output, and ends the attempts that are complete or have failed.
    pub(super) fn collect_members(&mut self, output: &mut Output) {
        if !(self.gangs.attempts.is_empty() && self.gangs.strays.is_empty()) {
            let [grants, lost, evictions] = self.gangs.seen;
            for grant in output.grants.split_off(grants) {
                output.grants.extend(self.hold_back(grant));
            }
            self.gangs
                .strays
                .retain(|_, (app, left)| *left > 0 && self.accounts.find(*app).is_some());
            for attempt in std::mem::take(&mut self.gangs.attempts) {
                let holds = |container: ContainerId| {
                    attempt.held.iter().any(|grant| grant.container == container)
                };
                let broken = output.lost.extract_if(lost.., |one| holds(one.container)).count()
                    + output.evictions.extract_if(evictions.., |one| holds(one.container)).count();
                match self.slot_of(attempt.gang).filter(|_| broken == 0) {
                    Some(_) if attempt.held.len() == attempt.count as usize => {
                        self.deliver(attempt, output)
                    }
                    Some(_) if attempt.deadline > self.now => self.gangs.attempts.push(attempt),
                    waiting => self.give_up(attempt, waiting.is_some()),
                }
            }
        }
        self.gangs.pass_over(output);
    }

    /// Returns a grant that is no member's.
    fn hold_back(&mut self, grant: Grant) -> Option<Grant> {
        if let Some(index) =
            self.gangs.attempts.iter().position(|attempt| attempt.members == grant.ask)
        {
            self.gangs.attempts[index].deadline =
                self.attempt_deadline(self.gangs.attempts[index].is_probe);
            self.gangs.attempts[index].held.push(grant);
        } else if let Some((_, left)) = self.gangs.strays.get_mut(&grant.ask) {
            *left -= 1;
            self.revoke(grant.container);
        } else {
            return Some(grant);
        }
        None
    }

    fn deliver(&mut self, attempt: Attempt, output: &mut Output) {
        self.end_turn(&attempt);
        let numbered = (1..).zip(attempt.held);
        output.grants.extend(numbered.map(|(number, grant): (u32, _)| Grant {
            ask: attempt.gang,
            last: number == attempt.count,
            ..grant
        }));
        self.cancel(attempt.gang);
    }

    fn give_up(&mut self, attempt: Attempt, has_failed: bool) {
        self.end_turn(&attempt);
        let on_the_way = attempt.count - self.cancel(attempt.members) - attempt.held.len() as u32;
        self.gangs
            .strays
            .extend((on_the_way > 0).then_some((attempt.members, (attempt.app, on_the_way))));
        attempt.held.iter().for_each(|grant| self.revoke(grant.container));
        self.apply_releases();
        self.settle_limits();
        self.wake_sizes();
        if !has_failed {
            return;
        }
        let patience = self.stall_time(None) - self.now;
        let past = self.gangs.setbacks.entry(attempt.gang).or_default();
        if attempt.is_probe {
            // A shard that was not running has not said no. If it stopped after taking its mail, only
            // the next probe shows that.
            let is_repeat = std::mem::replace(&mut past.last_free, attempt.free) == attempt.free;
            if self.peers.count() == 1
                || is_repeat && on_the_way == 0 && self.peers.are_up_to_date()
            {
                past.free = attempt.free;
            }
            past.note_probe(self.now);
        } else {
            self.gangs.pauses.retain(|pause| pause.2 > self.now);
            self.gangs.pauses.push((
                attempt.gang,
                self.mark,
                self.now + patience * (1 << past.stalls),
            ));
            past.stalls = MAX_DOUBLINGS.min(past.stalls + 1);
        }
    }

    fn end_turn(&mut self, attempt: &Attempt) {
        if attempt.is_probe { &self.turns.probe } else { &self.turns.gathering }.give_back();
        self.gangs.note_news(0);
        self.must_step = true;
    }
}
