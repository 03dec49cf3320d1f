//! The way to a cluster's manager: the socket in its folder, or the addresses of a login.

use crate::Error;
use crate::guest::{Door, Visitor};
use crate::hello::{Hello, Welcome};
use crate::hub::{ConnId, Event, Hub};
use crate::login::{Bearer, Login, Role};
use crate::lookout::Lookout;
use crate::socket::Address;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fmt, io};

/// Where a client or an agent calls, and what it says first.
#[derive(Clone, Debug)]
pub struct Route {
    dir: PathBuf,
    role: Role,
    login: Option<Login>,
    acting_for: Option<String>,
    /// A guest's way in, and its visitor's token.
    door: Option<(Address, Option<Bearer>)>,
    /// Said in place of the usual one.
    hello: Option<Hello>,
    /// Counts the calls, so that each tries another manager or address.
    calls: usize,
    /// Where the last one went, and by which name unless the lookout found it.
    called: Option<(Address, Option<String>)>,
    lookout: Lookout,
}

impl Route {
    /// By the login that is saved in `dir`, or else by the socket there.
    pub fn find(dir: &Path, role: Role) -> io::Result<Self> {
        Ok(Self::new(dir, role, Login::load(dir, role)?))
    }

    /// By a login that need not be saved, or else by the socket in `dir`.
    pub fn new(dir: &Path, role: Role, login: Option<Login>) -> Self {
        let lookout = login.as_ref().map(|it| Lookout::new(it.trust.clone(), &it.managers));
        let (dir, lookout) = (dir.into(), lookout.unwrap_or_default());
        let (called, acting_for, door, hello) = Default::default();
        Self { dir, role, login, calls: 0, called, lookout, acting_for, door, hello }
    }

    /// By a guest's door, for a visitor who may have shown a token.
    pub fn through(door: Door, visitor: Visitor, token: Option<Bearer>) -> Self {
        let door = Some((Address::Door(door, visitor), token));
        Self { door, ..Self::new("".as_ref(), Role::User, None) }
    }

    /// The same way, for a caller who is neither a user nor an agent.
    pub fn saying(self, hello: Hello) -> Self {
        Self { hello: Some(hello), ..self }
    }

    /// Whether a manager that has gone is worth waiting for. A guest ends with its own.
    pub fn outlasts_manager(&self) -> bool {
        self.login.is_some()
            || self.door.is_none() && self.dir.join(crate::socket::MANAGER_ADDRESS).exists()
    }

    /// The same way for a proxy user, who acts for the user with this name.
    pub fn acting_for(self, user: Option<String>) -> Self {
        Self { acting_for: user, ..self }
    }

    /// The folder that stands for the cluster on this machine.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The login, if the way is over TCP.
    pub fn login(&self) -> Option<&Login> {
        self.login.as_ref()
    }

    /// Where the last call went.
    pub fn address(&self) -> io::Result<Address> {
        let address = self.called.as_ref().map(|(address, _)| address.clone());
        address.ok_or_else(|| io::ErrorKind::NotConnected.into())
    }

    /// Calls the manager that has taken over, or else the next. It may wait for a name server.
    pub fn dial(&mut self, hub: &mut Hub) -> io::Result<ConnId> {
        let Some(Login { managers, trust, .. }) = &self.login else {
            let door = self.door.as_ref().map(|(door, _)| door.clone());
            let address = door.unwrap_or_else(|| Address::Manager(self.dir.clone()));
            return hub.connect(&self.called.insert((address, None)).0);
        };
        let (name, turn) = (&managers[self.calls % managers.len()], self.calls / managers.len());
        self.calls += 1;
        let (address, name) = match self.lookout.take_found() {
            Some(found) => (found, None),
            None => (resolve(name, turn)?, Some(name.clone())),
        };
        let conn = hub.connect(&self.called.insert((trust.manager(address)?, name)).0)?;
        self.lookout.dialled(conn, address);
        Ok(conn)
    }

    /// As [`Lookout::welcomed`].
    pub fn welcomed(&mut self, welcome: &Welcome) -> Result<(), Error> {
        self.lookout.welcomed(welcome).map(|()| self.learn())
    }

    /// As [`Lookout::filter`].
    pub fn filter(&mut self, hub: &mut Hub, event: Event) -> Option<Event> {
        let event = self.lookout.filter(hub, event);
        self.learn();
        event
    }

    /// Does a [`Lookout::look`], and says when to do the next.
    pub fn look(&mut self, hub: &mut Hub, now: Instant) -> Option<Instant> {
        self.lookout.look(hub, now);
        self.lookout.deadline()
    }

    /// Takes the manager's list, and keeps the name that has led to it, which may be this machine's own.
    fn learn(&mut self) {
        let (Some(mut names), Some(login)) = (self.lookout.take_news(), &mut self.login) else {
            return;
        };
        let known = self.called.as_ref().and_then(|(_, name)| name.clone());
        if let Some(name) = known.filter(|name| !names.contains(name)) {
            names.insert(0, name);
        }
        if names.is_empty() || names == login.managers {
            return;
        }
        login.managers = names;
        // If the folder's login is this one, it is brought up to date, or else at a later call.
        let saved = Login::load(&self.dir, self.role).ok().flatten();
        if saved.is_some_and(|saved| Login { managers: login.managers.clone(), ..saved } == *login)
        {
            let _ = login.save(&self.dir, self.role);
        }
    }

    /// The first call on a connection.
    pub fn hello(&self) -> Hello {
        if let Some(hello) = &self.hello {
            return hello.clone();
        }
        let saved = self.login.as_ref().and_then(|login| login.token.clone());
        match (self.role, saved.or_else(|| self.door.as_ref()?.1.clone())) {
            (Role::User, token) if let Some(user) = &self.acting_for => {
                Hello::Proxy(user.clone(), token)
            }
            (Role::User, None) => Hello::Client,
            (Role::Agent, None) => Hello::Agent,
            (Role::User, Some(token)) => Hello::RemoteClient(token),
            (Role::Agent, Some(token)) => Hello::RemoteAgent(token),
        }
    }
}

/// One of the addresses of `HOST:PORT`, another at each turn.
pub fn resolve(name: &str, turn: usize) -> io::Result<SocketAddr> {
    let unknown = |cause| io::Error::other(format!("cannot find {name:?}: {cause}"));
    let mut found: Vec<SocketAddr> = name.to_socket_addrs().map_err(unknown)?.collect();
    // Managers listen on IPv4 unless told otherwise.
    found.sort_by_key(SocketAddr::is_ipv6);
    Ok(found
        [turn.checked_rem(found.len()).ok_or_else(|| unknown(io::ErrorKind::NotFound.into()))?])
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.login {
            Some(login) => write!(f, "at {}", login.managers.join(" or ").escape_debug()),
            None if self.door.is_some() => f.write_str("in this process"),
            None => write!(f, "in {}", self.dir.display()),
        }
    }
}
