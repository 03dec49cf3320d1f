//! Counting applications against the limits on how many may be unfinished, and how many may run.

use super::{Queues, ROOT};
use crate::QueueConfig;
use creel_engine::UserId;
use creel_wire::{Code, Error};

/// An unfinished application's place in the counts. Its holder keeps it, and hands it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Seat {
    /// The number of its leaf.
    pub queue: usize,
    /// Its user, as the engine knows them.
    pub user: UserId,
    /// Whether it has started.
    pub running: bool,
}

/// A limit on running applications that has been reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    /// What it counts, and so which setting it is.
    pub scope: Scope,
    /// The setting's value.
    pub limit: u32,
    /// How many run. A refresh can leave this above the limit.
    pub running: u32,
}

/// What a limit on running applications counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// All beneath this queue: its `max_running`.
    Queue(usize),
    /// The user's beneath this queue: its `user_max_running`.
    UserInQueue(usize),
    /// The user's in the cluster: the manager's `user_max_running`.
    EachUser,
    /// Likewise, but the setting is `max_running` under the user's own heading.
    NamedUser,
}

impl Queues {
    /// Why an application that has not started must wait, if it must. Those of one user in one leaf
    /// all get the same answer.
    pub fn hold(&self, seat: Seat) -> Option<Hold> {
        let own = self.config.max_running_by_user.get(self.user_name(seat.user));
        let (scope, limit) = match own {
            Some(&limit) => (Scope::NamedUser, Some(limit)),
            None => (Scope::EachUser, self.config.user_max_running),
        };
        let in_queues =
            self.lineage(seat.queue).find_map(|(queue, _)| self.hold_at(queue, seat.user));
        in_queues.or_else(|| reached(scope, limit, self.running_of(ROOT, seat.user)))
    }

    /// Counts an application as running.
    pub fn start(&mut self, seat: &mut Seat) {
        self.reseat(seat, Seat { running: true, ..*seat });
    }

    /// Counts an application in the leaf that [`Queues::place_again`] gave.
    pub fn move_to(&mut self, seat: &mut Seat, queue: usize) {
        self.reseat(seat, Seat { queue, ..*seat });
    }

    /// Stops counting an application that has ended and left the engine.
    pub fn leave(&mut self, seat: Seat) {
        self.count(seat, -1);
    }

    fn reseat(&mut self, seat: &mut Seat, new: Seat) {
        self.count(std::mem::replace(seat, new), -1);
        self.count(new, 1);
    }

    pub(super) fn count(&mut self, seat: Seat, by: i32) {
        let mut next = Some(seat.queue);
        while let Some(queue) = next.map(|queue| &mut self.table[queue]) {
            queue.apps = queue.apps.strict_add_signed(by);
            if seat.running {
                queue.running = queue.running.strict_add_signed(by);
                let own = queue.running_by_user.entry(seat.user).or_default();
                *own = own.strict_add_signed(by);
                if *own == 0 {
                    queue.running_by_user.remove(&seat.user);
                }
            }
            next = queue.parent;
        }
    }

    /// Checks that a queue can take one more application: a new one, or the one that has `seat`.
    pub(super) fn check_room(&self, queue: usize, seat: Option<Seat>) -> Result<(), Error> {
        let has_it =
            |at| seat.is_some_and(|seat| self.lineage(seat.queue).any(|(old, _)| old == at));
        for (at, queue) in self.lineage(queue).take_while(|&(at, _)| !has_it(at)) {
            check_max_apps(&queue.config, queue.apps)?;
            let running = seat.filter(|seat| seat.running);
            if let Some(Hold { scope, limit, .. }) =
                running.and_then(|seat| self.hold_at(at, seat.user))
            {
                let key =
                    if scope == Scope::Queue(at) { "max_running" } else { "user_max_running" };
                let path = &queue.config.path;
                let message = format!("queue {path} can run no more: its {key} is {limit}");
                return Err(Error::new(Code::Limit, message));
            }
        }
        Ok(())
    }

    fn hold_at(&self, at: usize, user: UserId) -> Option<Hold> {
        let queue = &self[at];
        reached(Scope::Queue(at), queue.config.max_running, queue.running).or_else(|| {
            reached(
                Scope::UserInQueue(at),
                queue.config.user_max_running,
                self.running_of(at, user),
            )
        })
    }

    fn running_of(&self, queue: usize, user: UserId) -> u32 {
        self[queue].running_by_user.get(&user).copied().unwrap_or(0)
    }
}

fn reached(scope: Scope, limit: Option<u32>, running: u32) -> Option<Hold> {
    limit.filter(|&limit| running >= limit).map(|limit| Hold { scope, limit, running })
}

pub(super) fn check_max_apps(config: &QueueConfig, apps: u32) -> Result<(), Error> {
    let Some(limit) = config.max_apps.filter(|&limit| apps >= limit) else { return Ok(()) };
    let state = format!("its max_apps is {limit}, and it has {apps} unfinished");
    Err(Error::new(
        Code::Limit,
        format!("queue {} takes no more applications: {state}", config.path),
    ))
}
