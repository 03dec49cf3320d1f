//! The one way in for users' calls: learn the caller's groups, check the call, act, and log it.
//!
//! The system may take long to name groups. A caller is not read while its call waits for that, so
//! it can have only one waiting, and its calls keep their order.

use super::errands::Errands;
use super::{Asker, Front};
use crate::Groups;
use crate::audit::Entry;
use crate::central::{Caller, UserCall};
use crate::clock::Now;
use crate::mail::{FrontMail, Mailboxes};
use creel_wire::access::GetGroups;
use creel_wire::admin::{AdminCall, Stop};
use creel_wire::client::ClientCall;
use creel_wire::{Code, Error, User};
use hashbrown::HashMap;
use std::sync::Arc;

#[derive(Debug)]
pub(super) struct Lookups {
    errands: Errands,
    waiting: HashMap<User, Vec<(Asker, Arc<Caller>, UserCall)>>,
}

impl Lookups {
    pub fn new(mailboxes: Arc<Mailboxes>) -> Self {
        Self { errands: Errands::new("creel-groups", mailboxes), waiting: HashMap::new() }
    }
}

fn unknown(user: &User, cause: &std::io::Error) -> Error {
    Error::new(Code::Unavailable, format!("cannot look up the groups of {}: {cause}", user.name))
}

impl Front {
    pub(super) fn on_user_call(&mut self, asker: Asker, by: Arc<Caller>, call: UserCall, now: Now) {
        if !self.central.lacks_groups(&by, &call, now) {
            return self.serve(asker, &by, call, now);
        }
        let user = by.user.clone();
        let look_up = move || {
            let groups = Groups::System.of(&user.name);
            FrontMail::Groups(user, groups)
        };
        if !self.lookups.waiting.contains_key(&by.user)
            && let Err(error) = self.lookups.errands.run(look_up)
        {
            return self.reply::<Stop>(asker, Err(error));
        }
        self.lookups.waiting.entry(by.user.clone()).or_default().push((asker, by, call));
        self.hub.pause(asker.conn, true);
    }

    /// A failure refuses the calls that rest on groups, since a rule may bar one as well as admit one.
    pub(super) fn on_groups(
        &mut self,
        user: &User,
        groups: std::io::Result<Vec<String>>,
        now: Now,
    ) {
        let learnt = groups.map(|groups| self.central.learn_groups(user, groups, now));
        for (asker, caller, call) in self.lookups.waiting.remove(user).unwrap_or_default() {
            self.hub.pause(asker.conn, false);
            match &learnt {
                Err(cause) if !call.is_open_to_all() => {
                    self.reply::<Stop>(asker, Err(unknown(user, cause)));
                }
                _ => self.serve(asker, &caller, call, now),
            }
        }
    }

    pub(super) fn tell_groups(
        &mut self,
        Asker { conn, call }: Asker,
        user: User,
    ) -> Result<(), Error> {
        let groups = self.central.groups().clone();
        self.lookups.errands.run(move || {
            let found = groups.of(&user.name).map_err(|cause| unknown(&user, &cause));
            FrontMail::GroupsToTell(conn, call, found)
        })?;
        self.hub.pause(conn, true);
        Ok(())
    }

    pub(super) fn on_groups_to_tell(&mut self, asker: Asker, groups: Result<Vec<String>, Error>) {
        self.hub.pause(asker.conn, false);
        self.reply::<GetGroups>(asker, groups);
    }

    fn serve(&mut self, asker: Asker, caller: &Caller, call: UserCall, now: Now) {
        use ClientCall::{CancelToken, IssueToken, Kill, Move, RenewToken, SetPriority};
        use ClientCall::{FailAttempt, Reserve, SetDeadline};
        let may_change = match &call {
            UserCall::Client(Kill(_) | Move(_) | SetPriority(_)) => true,
            UserCall::Client(Reserve(_) | FailAttempt(_) | SetDeadline(_)) => true,
            UserCall::Client(call) => {
                matches!(call, IssueToken(_) | RenewToken(_) | CancelToken(_))
            }
            UserCall::Admin(call) => !matches!(call, AdminCall::Audit(_) | AdminCall::Stop(_)),
        };
        let app = |text: &str| match self.central.find_app(&caller.user, text) {
            Ok(number) => self.central.app_id(number).to_string(),
            Err(_) => text.into(),
        };
        let mut entry = Some(Entry::of(&call, app).by(caller));
        let done = self.central.authorize(caller, &call, now).and_then(|()| match call {
            UserCall::Client(call) => self.on_client_call(asker, caller, call, &mut entry, now),
            UserCall::Admin(call) => self.on_admin_call(asker, &caller.user, call, &mut entry, now),
        });
        if let Some(entry) = entry {
            self.audit.record(entry.with(&done), now);
        }
        match done {
            Ok(()) if may_change => self.note_change(asker.conn),
            Ok(()) => {}
            refused => self.reply::<Stop>(asker, refused),
        }
    }
}
