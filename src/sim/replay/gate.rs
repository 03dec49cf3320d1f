//! The jobs that limits on running applications hold back.
//!
//! A *line* is one user's in one leaf. As in the manager, the line with the fewest running goes
//! first. Each is parked at the limit that holds it, so an end looks only at those that it may free.

use creel_engine::UserId;
use creel_manager::queues::{Hold, Queues, Scope, Seat};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A limit: on a queue, on a user in a queue, or on a user.
type Barrier = (Option<usize>, Option<UserId>);
/// A job's priority, how many came to the gate before it, and the job.
type Waiter = (i16, u64, u32);
/// How many a line has running, and its first job.
type Turn = (u32, Waiter);

#[derive(Default)]
struct Line {
    running: u32,
    waiting: BTreeSet<Waiter>,
    barrier: Barrier,
}

#[derive(Default)]
pub(super) struct Gate {
    lines: HashMap<(usize, UserId), Line>,
    parked: BTreeMap<(Barrier, Turn), Seat>,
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
    pub fn wait(&mut self, seat: Seat, priority: i16, job: u32, hold: Hold) {
        self.arrivals += 1;
        let waiter = (priority, self.arrivals, job);
        self.change(seat, |line| {
            line.waiting.insert(waiter);
            line.barrier = barrier(hold, seat);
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
            let firsts = in_queues.chain([(None, user)]).filter_map(|at| {
                let (&(found, turn), &seat) =
                    self.parked.range((at, (0, (i16::MIN, 0, 0)))..).next()?;
                let holder =
                    (found == at).then(|| queues.hold(seat).map(|hold| barrier(hold, seat)))?;
                (holder != Some(at)).then_some((turn, seat, holder))
            });
            let ((_, waiter), seat, holder) = firsts.min_by_key(|&(turn, ..)| turn)?;
            match holder {
                Some(other) => self.change(seat, |line| line.barrier = other),
                None => {
                    self.change(seat, |line| _ = line.waiting.remove(&waiter));
                    return Some(waiter.2);
                }
            }
        }
        None
    }

    fn change(&mut self, seat: Seat, change: impl FnOnce(&mut Line)) {
        let line = self.lines.entry((seat.queue, seat.user)).or_default();
        let key = |line: &Line| Some((line.barrier, (line.running, *line.waiting.first()?)));
        if let Some(key) = key(line) {
            self.parked.remove(&key);
        }
        change(line);
        self.parked.extend(key(line).map(|key| (key, seat)));
    }
}
