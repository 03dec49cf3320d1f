//! Who may make which call. Every door passes each call here before it acts on it.
//!
//! The matches name every call, so a new one does not compile until it has a rule. One check is
//! elsewhere: a queue's `submit` list is met in placement, which alone knows the queue.

use super::apps::App;
use super::tokens::Token;
use super::{Agent, Caller, Central, Proof};
use crate::clock::Now;
use crate::queues::Person;
use creel_wire::access::{IssueToken, TokenKind};
use creel_wire::admin::AdminCall;
use creel_wire::agent::AgentCall;
use creel_wire::client::{AppReport, ClientCall};
use creel_wire::{AppId, Code, Error, User};

/// What a person can ask for.
#[derive(Debug)]
pub(crate) enum UserCall {
    Client(ClientCall),
    Admin(AdminCall),
}

/// What a call needs of its caller.
enum Right<'a> {
    /// Only to have been named.
    Named,
    View(AppId),
    Modify(&'a str),
    Signal(AppId),
    /// To be this user, or an admin.
    Be(&'a str),
    Own(&'a str),
    Queue(&'a str),
    Cluster,
    Issue(&'a IssueToken),
    Renew(u64),
    Cancel(u64),
}

impl UserCall {
    fn right(&self) -> Right<'_> {
        use {AdminCall as A, ClientCall as C};
        match self {
            Self::Client(call) => match call {
                C::Submit(_) | C::ListManagers(_) | C::GetUploadAccess(_) | C::WhoAmI(_) => {
                    Right::Named
                }
                C::ListNodes(_) | C::ListQueues(_) | C::GetCluster(_) | C::Why(_) => Right::Named,
                C::GetTotals(_) | C::GetHistory(_) | C::GetProfile(_) => Right::Named,
                // Their answers leave out what is not the caller's to see.
                C::GetApp(_) | C::ListApps(_) | C::Watch(_) | C::ListTokens(_) => Right::Named,
                C::ListContainers(_) | C::ListNodeContainers(_) => Right::Named,
                C::GetSummary(_) | C::Reserve(_) | C::ListQueueTerms(_) => Right::Named,
                C::GetCredentials(call) => Right::Own(&call.app),
                C::SetDeadline(call) => Right::Modify(&call.app),
                C::FailAttempt(call) => Right::Modify(&call.app),
                C::SignalContainer(call) => Right::Signal(call.container.app),
                C::GetGroups(call) => Right::Be(&call.user),
                C::GetLogAccess(call) => Right::View(call.app),
                C::Kill(call) => Right::Modify(&call.app),
                C::GetCheckpoint(call) => Right::Modify(&call.app),
                C::Move(call) => Right::Modify(&call.app),
                C::SetPriority(call) => Right::Modify(&call.app),
                C::IssueToken(call) => Right::Issue(call),
                C::RenewToken(call) => Right::Renew(call.id),
                C::CancelToken(call) => Right::Cancel(call.id),
            },
            Self::Admin(call) => match call {
                A::SetQueueState(call) => Right::Queue(&call.queue),
                A::ResizeNode(_) | A::DrainNodes(_) | A::ResumeNodes(_) => Right::Cluster,
                A::RefreshNodes(_) | A::RefreshQueues(_) => Right::Cluster,
                A::RollKeys(_) | A::Audit(_) | A::Failover(_) | A::Stop(_) => Right::Cluster,
            },
        }
    }

    /// Whether it can do without its caller's groups, at worst by showing less.
    pub fn is_open_to_all(&self) -> bool {
        matches!(self.right(), Right::Named) && !self.is_submit()
    }

    pub fn is_submit(&self) -> bool {
        matches!(self, Self::Client(ClientCall::Submit(_)))
    }
}

fn allow(is_allowed: bool, why_not: impl FnOnce() -> String) -> Result<(), Error> {
    is_allowed.then_some(()).ok_or_else(|| Error::new(Code::Denied, why_not()))
}

impl Central {
    /// Checks a user's call. [`Central::lacks_groups`] says what must be known first.
    pub fn authorize(&self, caller: &Caller, call: &UserCall, now: Now) -> Result<(), Error> {
        caller.token().map(|id| self.live_token(id, now)).transpose()?;
        self.check_scope(caller, call)?;
        self.check_proxy(caller)?;
        let (user, name) = (&caller.user, &caller.user.name);
        let app = |text: &str| self.find_app(user, text).map(|number| &self.apps.table[&number]);
        let not_theirs = |verb, app: &App| {
            format!("{name} may not {verb} {}, which is {}'s", app.id, app.user.name)
        };
        let token = |id| {
            let missing = || Error::new(Code::NotFound, format!("there is no token {id}"));
            self.tokens.table.get(&id).ok_or_else(missing)
        };
        let is_delegated = matches!(caller.proof, Proof::Delegation(_));
        match call.right() {
            // Or a copy could keep itself alive without its renewer, and shut its owner out.
            Right::Renew(_) if is_delegated => allow(false, || {
                "a delegation token cannot renew any token; its renewer must log in".into()
            }),
            Right::Cancel(id) if is_delegated => allow(caller.token() == Some(id), || {
                "a delegation token can cancel only itself".into()
            }),
            Right::Named => Ok(()),
            Right::View(id) => {
                let app = app(&id.to_string())?;
                allow(self.may_view(&self.person(user), app), || {
                    not_theirs("read the logs of", app)
                })
            }
            Right::Modify(text) => {
                let app = app(text)?;
                allow(self.may_modify(&self.person(user), app), || not_theirs("change", app))
            }
            Right::Signal(id) => {
                let app = app(&id.to_string())?;
                allow(self.may_modify(&self.person(user), app), || not_theirs("signal", app))
            }
            Right::Be(other) if other == name => Ok(()),
            Right::Be(_) => self.check_admin(user),
            Right::Own(text) => {
                let app = app(text)?;
                allow(app.user == *user, || not_theirs("run the master of", app))
            }
            Right::Queue(queue) => {
                let queue = self.queues.find(queue)?;
                allow(self.queues.administers(&self.person(user), queue), || {
                    let path = &self.queues[queue].config.path;
                    format!("{name} is not an admin of queue {path}, nor of the cluster")
                })
            }
            Right::Cluster => self.check_admin(user),
            Right::Issue(call) => self.check_issue(caller, call),
            Right::Renew(id) => {
                let token = token(id)?;
                let is_renewer = token.report.renewer.as_ref() == Some(name);
                allow(is_renewer || self.may_vouch_for(user, token.user()), || {
                    format!("{name} is not the renewer of token {id}")
                })
            }
            Right::Cancel(id) => allow(self.may_cancel(&self.person(user), token(id)?), || {
                format!("{name} is neither the owner nor the renewer of token {id}")
            }),
        }
    }

    /// Checks an agent's call.
    pub fn authorize_agent(&self, agent: Agent, call: &AgentCall, now: Now) -> Result<(), Error> {
        let token = agent.token().map(|id| self.live_token(id, now)).transpose()?;
        let is_enrolling = matches!(agent, Agent::Enrolling(_));
        match (call, token.map(|token| &token.report.owner)) {
            (AgentCall::Enroll(_), _) => allow(is_enrolling, || "that takes a join token".into()),
            _ if is_enrolling => allow(false, || "a join token can only enroll a node".into()),
            (AgentCall::Join(join), Some(node)) => allow(join.name == *node, || {
                format!("this is the token of node {node:?}; under another name, join again")
            }),
            // A node's later calls count only on the connection that it joined by.
            (
                AgentCall::Join(_)
                | AgentCall::SetHealth(_)
                | AgentCall::HoldKeys(_)
                | AgentCall::Leave(_),
                _,
            ) => Ok(()),
        }
    }

    /// An agent is trusted with other people's work, which is more than an admin is.
    pub fn check_agent(&self, user: &User) -> Result<(), Error> {
        allow(self.is_privileged(user), || {
            format!("{} is neither the manager's user nor root", user.name)
        })
    }

    /// A report as this user may see it.
    pub fn censor(&self, user: &User, report: AppReport) -> AppReport {
        let may_view = report.user == user.name || self.is_viewer(user, report.id.number);
        if may_view { report } else { Self::censored(report) }
    }

    /// Leaves out of a report what only those who may read its logs may see: all that its owner
    /// wrote, since a name is by default a command line and diagnostics quote it.
    pub fn censored(mut report: AppReport) -> AppReport {
        (report.is_censored, report.submitted_from) = (true, None);
        (report.name, report.diagnostics, report.tracking_url) = Default::default();
        for attempt in &mut report.attempts {
            (attempt.host, attempt.port, attempt.diagnostics) = Default::default();
        }
        report
    }

    pub(super) fn is_viewer(&self, user: &User, app: u32) -> bool {
        let app = self.apps.table.get(&app);
        self.is_privileged(user) || app.is_some_and(|app| self.may_view(&self.person(user), app))
    }

    pub(super) fn check_admin(&self, user: &User) -> Result<(), Error> {
        allow(self.queues.is_admin(&self.person(user)), || {
            format!("{} is neither the manager's user nor root, nor in its admins", user.name)
        })
    }

    pub(super) fn may_cancel(&self, person: &Person, token: &Token) -> bool {
        let (renewer, real) = (token.report.renewer.as_deref(), token.report.real_user.as_deref());
        [token.user(), renewer, real].contains(&Some(&person.name)) || self.queues.is_admin(person)
    }

    fn may_modify(&self, person: &Person, app: &App) -> bool {
        person.name == app.user.name
            || app.acls.modify.includes(&person.name, &person.groups)
            || self.queues.administers(person, app.seat.queue)
    }

    pub(super) fn may_view(&self, person: &Person, app: &App) -> bool {
        self.may_modify(person, app) || app.acls.view.includes(&person.name, &person.groups)
    }

    /// Whether a user may give out the rights of `owner`, or with none, those of an agent.
    fn may_vouch_for(&self, user: &User, owner: Option<&str>) -> bool {
        let is_ordinary = owner.is_some_and(|owner| self.is_ordinary(&User::new(owner)));
        self.is_privileged(user) || is_ordinary && self.check_admin(user).is_ok()
    }

    /// A number names whoever has no account, and so may stand for someone else on each machine.
    fn is_ordinary(&self, user: &User) -> bool {
        !self.is_privileged(user)
            && !self.security().protected_users.contains(&user.name)
            && !user.name.bytes().all(|byte| byte.is_ascii_digit())
    }

    fn check_issue(&self, caller: &Caller, call: &IssueToken) -> Result<(), Error> {
        let name = &caller.user.name;
        let owner = call.user.as_deref().map(User::checked).transpose()?;
        let owner = owner.as_ref().unwrap_or(&caller.user);
        allow(!matches!(caller.proof, Proof::Delegation(_)), || {
            "a delegation token cannot get another token".into()
        })?;
        let is_own = *owner == caller.user;
        allow(caller.real.is_none() || is_own && call.kind == TokenKind::Delegation, || {
            format!("a proxy user can get only a delegation token, and only {name}'s")
        })?;
        match call.kind {
            TokenKind::Join | TokenKind::Node => self.check_agent(&caller.user),
            _ if is_own => Ok(()),
            _ => allow(self.may_vouch_for(&caller.user, Some(&owner.name)), || {
                let admins = if self.is_ordinary(owner) { "an admin, " } else { "" };
                let owner = &owner.name;
                format!("only {admins}root or the manager's user may issue a token for {owner}")
            }),
        }
    }

    /// As in Hadoop, a delegation token's real user was checked when it was issued.
    fn check_proxy(&self, caller: &Caller) -> Result<(), Error> {
        let Caller { user, real, proof, .. } = caller;
        let real = real.as_ref().filter(|_| !matches!(proof, Proof::Delegation(_)));
        let Some(real) = real.filter(|real| !self.is_privileged(real)) else { return Ok(()) };
        let from = caller.machine();
        let why = match self.security().proxies.get(&real.name) {
            _ if !self.is_ordinary(user) => "no proxy user may".into(),
            None => "the manager's settings name no such proxy user".into(),
            Some(proxy) if !proxy.people.includes(&user.name, &self.person(user).groups) => {
                "its lists have neither them nor a group of theirs".into()
            }
            Some(proxy) if !proxy.hosts.iter().any(|hosts| hosts.contains(&from)) => {
                format!("{from} is not among its hosts")
            }
            Some(_) => return Ok(()),
        };
        allow(false, || format!("{} may not act for {}: {why}", real.name, user.name))
    }
}
