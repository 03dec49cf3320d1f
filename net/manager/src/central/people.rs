//! Who a caller is beyond a name: their groups, and whether they are privileged.

use super::{Caller, Central, UserCall};
use crate::clock::Now;
use crate::queues::Person;
use crate::{Config, Groups, Security};
use creel_wire::User;
use creel_wire::client::Acls;
use hashbrown::HashMap;
use std::time::Duration;

/// How long the system's word on a user's groups is believed.
const GROUPS_LIFETIME: Duration = Duration::from_secs(30);
/// With this many users known, those whose groups are stale are forgotten.
const MANY_USERS: usize = 1 << 14;

/// What the system has said of users' groups.
#[derive(Debug, Default)]
pub(super) struct Memberships {
    in_settings: bool,
    /// Whether any application's lists have named a group.
    in_apps: bool,
    /// With the time until which they hold.
    known: HashMap<User, (Vec<String>, Duration)>,
}

impl Memberships {
    pub fn new(config: &Config) -> Self {
        Self { in_settings: config.uses_groups(), ..Self::default() }
    }

    /// Has each user's next call ask the system again.
    pub fn refresh(&mut self, config: &Config) {
        self.in_settings = config.uses_groups();
        self.known.values_mut().for_each(|(_, until)| *until = Duration::ZERO);
    }

    pub fn note(&mut self, acls: &Acls) {
        self.in_apps |= !acls.view.groups.is_empty() || !acls.modify.groups.is_empty();
    }
}

impl Central {
    /// Whether [`Central::learn_groups`] must come before this call.
    pub fn lacks_groups(&self, Caller { user, .. }: &Caller, call: &UserCall, now: Now) -> bool {
        let Memberships { in_settings, in_apps, known } = &self.memberships;
        // Root's and the manager's own user's commands get through even if no lookup does.
        let is_wanted = match call.is_submit() {
            true => *in_settings,
            false => (*in_settings || *in_apps) && !self.is_privileged(user),
        };
        is_wanted
            && *self.groups() == Groups::System
            && known.get(user).is_none_or(|&(_, until)| until <= now.uptime)
    }

    pub fn learn_groups(&mut self, user: &User, groups: Vec<String>, now: Now) {
        let known = &mut self.memberships.known;
        if known.len() >= MANY_USERS && known.len() == known.capacity() {
            known.retain(|_, (_, until)| *until > now.uptime);
        }
        known.insert(user.clone(), (groups, now.uptime + GROUPS_LIFETIME));
    }

    /// Where users' groups come from.
    pub fn groups(&self) -> &Groups {
        &self.queues.config().groups
    }

    pub(super) fn person(&self, user: &User) -> Person {
        let groups = match self.groups() {
            Groups::System => self.memberships.known.get(user).map(|(groups, _)| groups),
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
        user.is_root() || *user == self.identity.user
    }

    /// As the last refresh left it.
    pub fn security(&self) -> &Security {
        &self.queues.config().security
    }
}
