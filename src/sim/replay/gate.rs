//! The jobs that limits on running applications hold back.
//!
//! A *line* is one user's in one leaf. As in the manager, the line with the fewest running goes
//! first, and where a leaf is not shared by user, all its lines count what the leaf has running.
//! Each is parked at the limit that holds it, so an end looks only at those that it may free.

use creel_engine::UserId;
use creel_manager::queues::{Hold, Queues, Scope, Seat};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A limit: on a queue, on a user in a queue, or on a user.
type Barrier = (Option<usize>, Option<UserId>);
/// Lines that keep their order: those at one limit and, if it is not shared by user, of one leaf.
type Lot = (Barrier, Option<usize>);
/// A job's priority, how many came to the gate before it, and the job.
type Waiter = (i16, u64, u32);
/// How many a line has running, and its first job.
type Turn = (u32, Waiter);

#[derive(Default)]
struct Line {
    running: u32,
    waiting: BTreeSet<Waiter>,
    lot: Lot,
}

#[derive(Default)]
pub(super) struct Gate {
    lines: HashMap<(usize, UserId), Line>,
    parked: BTreeMap<(Lot, Turn), Seat>,
    arrivals: u64,
}

fn barrier(hold: Hold, seat: Seat) -> Barrier {
    match hold.scope {
        Scope::Queue(queue) => (Some(queue), None),
        Scope::UserInQueue(queue) => (Some(queue), Some(seat.user)),
        Scope::EachUser | Scope::NamedUser => (None, Some(seat.user)),
    }
}

impl Gate {
    pub fn wait(&mut self, seat: Seat, priority: i16, job: u32, hold: Hold, queues: &Queues) {
        self.arrivals += 1;
        let waiter = (priority, self.arrivals, job);
        let leaf = (!queues[seat.queue].config.is_by_user()).then_some(seat.queue);
        self.change(seat, |line| {
            line.waiting.insert(waiter);
            line.lot = (barrier(hold, seat), leaf);
        });
    }

    pub fn withdraw(&mut self, seat: Seat, job: u32) {
        self.change(seat, |line| {
            let waiter = line.waiting.iter().find(|waiter| waiter.2 == job).copied();
            line.waiting.remove(&waiter.expect("the job waits"));
        });
    }

    /// Counts a job that has begun or ended.
    pub fn count(&mut self, seat: Seat, by: i32) {
        self.change(seat, |line| line.running = line.running.strict_add_signed(by));
    }

    /// Takes a job that may begin, now that the one with the seat `freed` has ended.
    pub fn next(&mut self, freed: Seat, queues: &Queues) -> Option<u32> {
        while !self.parked.is_empty() {
            let user = Some(freed.user);
            let in_queues =
                queues.lineage(freed.queue).flat_map(|(q, _)| [(Some(q), None), (Some(q), user)]);
            let firsts = in_queues.chain([(None, user)]).flat_map(|at| self.firsts(at));
            let firsts = firsts.filter_map(|(&((at, leaf), (running, waiter)), &seat)| {
                let turn = (leaf.map_or(running, |leaf| queues[leaf].running), waiter);
                let holder = queues.hold(seat).map(|hold| barrier(hold, seat));
                (holder != Some(at)).then_some((turn, seat, holder))
            });
            let ((_, waiter), seat, holder) = firsts.min_by_key(|&(turn, ..)| turn)?;
            match holder {
                Some(other) => self.change(seat, |line| line.lot.0 = other),
                None => {
                    self.change(seat, |line| _ = line.waiting.remove(&waiter));
                    return Some(waiter.2);
                }
            }
        }
        None
    }

    /// The first line of each lot at a limit.
    fn firsts(&self, at: Barrier) -> impl Iterator<Item = (&(Lot, Turn), &Seat)> {
        let from = move |leaf| {
            let first = self.parked.range(((at, leaf), (0, (i16::MIN, 0, 0)))..).next();
            first.filter(|(((found, _), _), _)| *found == at)
        };
        std::iter::successors(from(None), move |(((_, leaf), _), _)| {
            from(Some(leaf.map_or(0, |leaf| leaf + 1)))
        })
    }

    fn change(&mut self, seat: Seat, change: impl FnOnce(&mut Line)) {
        let line = self.lines.entry((seat.queue, seat.user)).or_default();
        let key = |line: &Line| {
            let running = if line.lot.1.is_some() { 0 } else { line.running };
            Some((line.lot, (running, *line.waiting.first()?)))
        };
        if let Some(key) = key(line) {
            self.parked.remove(&key);
        }
        change(line);
        self.parked.extend(key(line).map(|key| (key, seat)));
    }
}
