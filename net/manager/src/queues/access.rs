//! Who may use a queue, and whether it is open.

use super::{Inherited, Queues, Terms};
use creel_wire::client::QueueState;
use creel_wire::{Code, Error};

/// Someone who submits or administers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Person {
    /// The account's name.
    pub name: String,
    /// From [`Groups::of`](crate::Groups::of): the primary one first.
    pub groups: Vec<String>,
    /// Whether they are root or the manager's own user.
    pub privileged: bool,
}

impl Person {
    /// An ordinary user, in no group.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl Queues {
    /// Whether someone administers the whole cluster.
    pub fn is_admin(&self, person: &Person) -> bool {
        person.privileged || self.config.admins.includes(&person.name, &person.groups)
    }

    /// Whether someone may change any application in a queue.
    pub fn administers(&self, person: &Person, queue: usize) -> bool {
        let Person { name, groups, .. } = person;
        self.is_admin(person)
            || self.lineage(queue).any(|(_, queue)| queue.config.admin.includes(name, groups))
    }

    /// Whether a queue's lists let someone submit to it.
    pub fn admits(&self, person: &Person, queue: usize) -> bool {
        self.administers(person, queue) || check_submit(person, "", &self[queue].terms).is_ok()
    }

    /// Whether a queue takes applications.
    pub fn state(&self, queue: usize) -> QueueState {
        match self.stopper(queue) {
            None => QueueState::Running,
            Some(_) if self[queue].apps > 0 => QueueState::Draining,
            Some(_) => QueueState::Stopped,
        }
    }

    /// Stops a queue and all beneath it, or starts it again. This outlasts a refresh, unless that
    /// changes the queue's own `state`. The caller checks who asks.
    pub fn set_stopped(&mut self, queue: usize, stopped: bool) -> Result<(), Error> {
        if !stopped && let Some(above) = self[queue].parent.and_then(|parent| self.stopper(parent))
        {
            let message = format!(
                "{} is beneath {above}, which is stopped; start that",
                self[queue].config.path
            );
            return Err(Error::new(Code::Invalid, message));
        }
        self.table[queue].stopped = stopped;
        Ok(())
    }

    /// The path of the highest stopped queue among this one and its ancestors.
    fn stopper(&self, queue: usize) -> Option<&str> {
        let stopped = self.lineage(queue).filter(|(_, queue)| queue.stopped);
        stopped.last().map(|(_, queue)| queue.config.path.as_str())
    }

    pub(super) fn check_open(&self, queue: usize) -> Result<(), Error> {
        self.stopper(queue).map_or(Ok(()), |path| Err(stopped(path)))
    }
}

pub(super) fn stopped(path: &str) -> Error {
    let remedy = format!("use another, or have an admin run `creel admin start-queue {path}`");
    Error::new(Code::Denied, format!("queue {path} is stopped; {remedy}"))
}

/// Checks the `submit` list of the queue at `path`, for someone who does not administer it.
pub(super) fn check_submit(person: &Person, path: &str, terms: &Terms) -> Result<(), Error> {
    match &terms.submit {
        Some(Inherited { value: acl, from }) if !acl.includes(&person.name, &person.groups) => {
            let cause = format!("the submit list of {from} has neither them nor a group of theirs");
            Err(Error::new(
                Code::Denied,
                format!("{} may not submit to {path}: {cause}", person.name),
            ))
        }
        _ => Ok(()),
    }
}
