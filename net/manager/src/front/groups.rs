//! Calls that wait while the system names their caller's groups, which may take it long.
//!
//! A caller is not read while its call waits, so it can have only one, and its calls keep their order.

use super::errands::Errands;
use super::{Asker, Front};
use crate::Groups;
use crate::clock::Now;
use crate::mail::{FrontMail, Mailboxes};
use creel_wire::admin::{AdminCall, Stop};
use creel_wire::client::ClientCall;
use creel_wire::{Code, Error, User};
use hashbrown::HashMap;
use std::sync::Arc;

#[derive(Debug)]
pub(super) enum UserCall {
    Client(ClientCall),
    Admin(AdminCall),
}

#[derive(Debug)]
pub(super) struct Lookups {
    errands: Errands,
    /// By user id.
    waiting: HashMap<u32, Vec<(Asker, UserCall)>>,
}

impl Lookups {
    pub fn new(mailboxes: Arc<Mailboxes>) -> Self {
        Self { errands: Errands::new("creel-groups", mailboxes), waiting: HashMap::new() }
    }
}

impl Front {
    pub(super) fn on_user_call(&mut self, asker: Asker, user: Arc<User>, call: UserCall, now: Now) {
        use ClientCall::{GetLogAccess, Kill, Move, SetPriority, Submit};
        // Root's and the manager's own user's commands get through even if no lookup does.
        let rests_on_groups = match &call {
            UserCall::Client(Submit(_)) => true,
            UserCall::Client(Kill(_) | Move(_) | SetPriority(_) | GetLogAccess(_))
            | UserCall::Admin(_) => !self.central.is_privileged(&user),
            UserCall::Client(_) => false,
        };
        if !(rests_on_groups && self.central.lacks_groups(&user, now)) {
            return self.serve(asker, &user, call, now);
        }
        let uid = user.uid;
        let look_up = move || {
            let groups = Groups::System.of(&user.name);
            FrontMail::Groups(user, groups)
        };
        if !self.lookups.waiting.contains_key(&uid)
            && let Err(error) = self.lookups.errands.run(look_up)
        {
            return self.reply::<Stop>(asker, Err(error));
        }
        self.lookups.waiting.entry(uid).or_default().push((asker, call));
        self.hub.pause(asker.conn, true);
    }

    /// A failure refuses the calls, since a rule may bar a group as well as admit one.
    pub(super) fn on_groups(
        &mut self,
        user: &User,
        groups: std::io::Result<Vec<String>>,
        now: Now,
    ) {
        let learnt = groups.map(|groups| self.central.learn_groups(user.uid, groups, now));
        for (asker, call) in self.lookups.waiting.remove(&user.uid).unwrap_or_default() {
            self.hub.pause(asker.conn, false);
            match &learnt {
                Ok(()) => self.serve(asker, user, call, now),
                Err(cause) => {
                    let message = format!("cannot look up the groups of {}: {cause}", user.name);
                    self.reply::<Stop>(asker, Err(Error::new(Code::Unavailable, message)));
                }
            }
        }
    }

    fn serve(&mut self, asker: Asker, user: &User, call: UserCall, now: Now) {
        use ClientCall::{Kill, Move, SetPriority};
        let may_change = match &call {
            UserCall::Client(call) => matches!(call, Kill(_) | Move(_) | SetPriority(_)),
            UserCall::Admin(call) => !matches!(call, AdminCall::Audit(_) | AdminCall::Stop(_)),
        };
        match call {
            UserCall::Client(call) => self.on_client_call(asker, user, call, now),
            UserCall::Admin(call) => self.on_admin_call(asker, user, call, now),
        }
        if may_change {
            self.note_change(asker.conn);
        }
    }
}
