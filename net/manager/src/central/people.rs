//! Who a caller is beyond a name: their groups, and what they administer.

use super::Central;
use crate::Groups;
use crate::clock::Now;
use crate::queues::Person;
use creel_wire::{Code, Error, User};
use hashbrown::HashMap;
use std::time::Duration;

/// How long the system's word on a user's groups is believed.
const GROUPS_LIFETIME: Duration = Duration::from_secs(30);

/// What the system has said of users' groups.
#[derive(Debug, Default)]
pub(super) struct Memberships {
    /// Whether the settings need any.
    wanted: bool,
    /// By user id, with the time until which they hold.
    known: HashMap<u32, (Vec<String>, Duration)>,
}

impl Memberships {
    pub fn new(config: &crate::Config) -> Self {
        let wanted = config.groups == Groups::System && config.uses_groups();
        Self { wanted, known: HashMap::new() }
    }
}

impl Central {
    /// Whether [`Central::learn_groups`] must come before a call that rests on who this user is.
    pub fn lacks_groups(&self, user: &User, now: Now) -> bool {
        let known = self.memberships.known.get(&user.uid);
        self.memberships.wanted && known.is_none_or(|&(_, until)| until <= now.uptime)
    }

    pub fn learn_groups(&mut self, uid: u32, groups: Vec<String>, now: Now) {
        self.memberships.known.insert(uid, (groups, now.uptime + GROUPS_LIFETIME));
    }

    pub(super) fn person(&self, user: &User) -> Person {
        let groups = match &self.queues.config().groups {
            Groups::System => self.memberships.known.get(&user.uid).map(|(groups, _)| groups),
            Groups::Table(table) => table.get(&user.name),
        };
        Person {
            name: user.name.clone(),
            groups: groups.cloned().unwrap_or_default(),
            privileged: self.is_privileged(user),
        }
    }

    /// Whether a caller is the manager's own user or root.
    pub fn is_privileged(&self, user: &User) -> bool {
        user.uid == 0 || user.uid == self.identity.uid
    }

    /// An agent is given the key to every node, which is more than an admin has.
    pub fn check_agent(&self, user: &User) -> Result<(), Error> {
        let message = || format!("{} is neither the manager's user nor root", user.name);
        self.is_privileged(user).then_some(()).ok_or_else(|| Error::new(Code::Denied, message()))
    }

    /// Checks that a caller administers the whole cluster.
    pub fn check_admin(&self, user: &User) -> Result<(), Error> {
        let message =
            || format!("{} is neither the manager's user nor root, nor in its admins", user.name);
        let is_admin = self.queues.is_admin(&self.person(user));
        is_admin.then_some(()).ok_or_else(|| Error::new(Code::Denied, message()))
    }
}
