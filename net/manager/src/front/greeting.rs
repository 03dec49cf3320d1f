//! Learning who is on a new connection.

use super::{Asker, Front, Peer};
use crate::audit::Entry;
use crate::central::{Agent, Caller, Proof};
use crate::clock::Now;
use crate::limits::MAX_USER_CONNECTIONS;
use crate::mail::ShardMail;
use creel_wire::call::encode_reply;
use creel_wire::depot::{Pass, Scope};
use creel_wire::guest::Shown;
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::{ConnId, Connection, Holder};
use creel_wire::login::Bearer;
use creel_wire::{Code, Error, User};
use std::net::SocketAddr;
use std::sync::Arc;

/// Whose work a pass is for, unless it is an agent's own.
fn user_of(pass: &Pass) -> Option<&str> {
    match pass {
        Pass::ReadLogs(token) => Some(&token.user.name),
        Pass::Token(token) => match &token.scope {
            Scope::Uploads(user) | Scope::Fetch { user, .. } => Some(user),
            Scope::WriteLogs(_) => None,
        },
    }
}

impl Front {
    /// Answers a hello from a caller whose user id the kernel may have given.
    pub(super) fn greet(
        &mut self,
        asker: Asker,
        uid: Option<u32>,
        hello: Hello,
        now: Now,
    ) -> Result<(), Error> {
        let conn = asker.conn;
        let from = self.hub.ends(conn).map(|[_, theirs]| theirs);
        let visitor = self.hub.visitor(conn).map(|visitor| visitor.shown.clone());
        let is_guests = visitor.is_some();
        let shown = visitor.unwrap_or(uid.map_or(Shown::Nothing, Shown::Uid));
        let peer = match hello {
            Hello::Client => self.greet_client(conn, shown, None, None, from, now)?,
            Hello::RemoteClient(bearer) => {
                self.greet_client(conn, shown, Some(bearer), None, from, now)?
            }
            Hello::Proxy(user, bearer) => {
                self.greet_client(conn, shown, bearer, Some(user), from, now)?
            }
            Hello::Relayed(relay) => {
                let own = self.user(uid);
                let caller = self.central.greet_relayed(*relay, || own, from, now)?;
                self.admit(conn, caller, None, now)?
            }
            Hello::Guest if is_guests => Peer::Guest,
            Hello::Guest => {
                return Err(Error::new(Code::Denied, "only the manager's own process is a guest"));
            }
            Hello::Kerberos => return self.negotiate(asker),
            Hello::Probe => {
                let Welcome { cluster, epoch, .. } = self.central.welcome();
                if let Some(out) = self.hub.output(asker.conn) {
                    let welcome = Welcome { cluster, epoch, ..Welcome::default() };
                    encode_reply::<Hello>(out, asker.call, &Ok(welcome));
                }
                self.hub.close(asker.conn, Error::new(Code::Shutdown, "the probe is answered"));
                return Ok(());
            }
            Hello::Agent if self.duty.is_some() => {
                return Err(Error::new(Code::Denied, crate::standby::AGENT_NEEDS_TOKEN));
            }
            Hello::Agent => {
                let user = self.user(uid)?;
                self.central.check_agent(&user).map(|()| Peer::Agent(Agent::Local))?
            }
            Hello::RemoteAgent(bearer) => {
                let agent = self.central.greet_agent(&bearer, now)?;
                let entry = Entry { token: Some(bearer.id), from, ..Entry::new("agent_login") };
                self.audit.record(entry, now);
                Peer::Agent(agent)
            }
            Hello::Master(token) => {
                let shard = self.central.greet_master(&token)?;
                let owner = &self.central.owner(token.app.number).name;
                self.hub.admit(conn, Holder::new(owner, "masters"))?;
                if let Some(connection) = self.hand_over(asker) {
                    self.mailboxes.shards[shard].send(ShardMail::Adopt(Box::new(connection)));
                }
                return Ok(());
            }
            Hello::Depot(pass) => {
                self.depot.greet(&pass)?;
                if let Some(user) = user_of(&pass) {
                    self.hub.admit(conn, Holder::new(user, "transfers"))?;
                }
                if let Some(connection) = self.hand_over(asker) {
                    self.depot.adopt(connection, pass);
                }
                return Ok(());
            }
            Hello::Node(_) => {
                return Err(Error::new(
                    Code::Unauthenticated,
                    "a node token opens an agent, and this is the manager",
                ));
            }
        };
        let welcome = match peer {
            Peer::Agent(Agent::Local | Agent::Enrolled(_)) => self.central.welcome_agent(),
            _ => self.central.welcome(),
        };
        self.welcome(asker, welcome);
        self.peers.insert(asker.conn, peer);
        Ok(())
    }

    fn greet_client(
        &mut self,
        conn: ConnId,
        shown: Shown,
        bearer: Option<Bearer>,
        acting_for: Option<String>,
        from: Option<SocketAddr>,
        now: Now,
    ) -> Result<Peer, Error> {
        let own = match (&bearer, shown) {
            (Some(bearer), _) => self.central.greet_user(bearer, from, now)?,
            (None, Shown::Principal(name)) => self.central.greet_principal(&name, from)?,
            (None, Shown::Name(name)) => self.central.greet_name(&name, from)?,
            (None, Shown::Uid(uid)) => {
                Caller { address: from, ..Caller::local(self.user(Some(uid))?) }
            }
            (None, Shown::Nothing) => Caller::local(self.user(None)?),
        };
        self.admit(conn, own, acting_for, now)
    }

    fn admit(
        &mut self,
        conn: ConnId,
        own: Caller,
        acting_for: Option<String>,
        now: Now,
    ) -> Result<Peer, Error> {
        // Those whom the kernel has named are not logged: every command is one.
        if own.proof != Proof::Kernel {
            self.audit.record(Entry::new("login").by(&own), now);
        }
        let caller = acting_for.map_or_else(|| Ok(own.clone()), |user| own.acting_for(&user));
        // A proxy user's connections are its own, whomever they act for.
        let user = own.real.as_ref().unwrap_or(&own.user);
        let is_admin = self.central.is_privileged(user);
        let max_connections = if is_admin { usize::MAX } else { MAX_USER_CONNECTIONS };
        let holder = Holder { is_admin, max_connections, ..Holder::new(&user.name, "commands") };
        let caller = caller.and_then(|it| self.hub.admit(conn, holder).map(|()| it));
        let caller = caller.inspect_err(|_| self.central.hang_up(&own, now))?;
        self.clients += 1;
        Ok(Peer::Client(Arc::new(caller)))
    }

    /// Welcomes a caller whom another thread will serve.
    fn hand_over(&mut self, asker: Asker) -> Option<Connection> {
        self.welcome(asker, self.central.welcome());
        self.peers.remove(&asker.conn);
        self.hub.detach(asker.conn)
    }

    fn welcome(&mut self, asker: Asker, welcome: Welcome) {
        self.hub.trust(asker.conn);
        if let Some(out) = self.hub.output(asker.conn) {
            encode_reply::<Hello>(out, asker.call, &Ok(welcome));
        }
    }

    fn user(&mut self, uid: Option<u32>) -> Result<User, Error> {
        let unnamed = "a caller over TCP needs a token; `creel admin token` on the manager's \
                       machine prints a command that logs in with one";
        let uid = uid.ok_or_else(|| Error::new(Code::Unauthenticated, unnamed))?;
        if !self.users.contains_key(&uid) {
            let user = User::of_uid(uid).map_err(|cause| {
                Error::new(Code::Unauthenticated, format!("cannot look up user {uid}: {cause}"))
            })?;
            self.users.insert(uid, user);
        }
        Ok(self.users[&uid].clone())
    }
}
