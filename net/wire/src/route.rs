//! The way to a cluster's manager: the socket in its folder, or the addresses of a login.

use crate::hello::Hello;
use crate::login::{Login, Role};
use crate::socket::Address;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Where a client or an agent calls, and what it says first.
#[derive(Clone, Debug)]
pub struct Route {
    dir: PathBuf,
    role: Role,
    login: Option<Login>,
    /// Counts the calls that have failed, so that the next tries another manager or address.
    failures: usize,
    acting_for: Option<String>,
}

impl Route {
    /// By the login that is saved in `dir`, or else by the socket there.
    pub fn find(dir: &Path, role: Role) -> io::Result<Self> {
        Ok(Self::new(dir, role, Login::load(dir, role)?))
    }

    /// By a login that need not be saved, or else by the socket in `dir`.
    pub fn new(dir: &Path, role: Role, login: Option<Login>) -> Self {
        Self { dir: dir.into(), role, login, failures: 0, acting_for: None }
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

    /// Where to call now. It may wait for a name server.
    pub fn address(&self) -> io::Result<Address> {
        let Some(Login { managers, trust, .. }) = &self.login else {
            return Ok(Address::Manager(self.dir.clone()));
        };
        let name = &managers[self.failures % managers.len()];
        let unknown = |cause| io::Error::other(format!("cannot find {name:?}: {cause}"));
        let mut found: Vec<SocketAddr> = name.to_socket_addrs().map_err(unknown)?.collect();
        // Managers listen on IPv4 unless told otherwise.
        found.sort_by_key(SocketAddr::is_ipv6);
        let turn = (self.failures / managers.len()).checked_rem(found.len());
        trust.manager(found[turn.ok_or_else(|| unknown(io::ErrorKind::NotFound.into()))?])
    }

    /// The last call found no active manager.
    pub fn try_another(&mut self) {
        self.failures += 1;
    }

    /// The first call on a connection.
    pub fn hello(&self) -> Hello {
        match (self.role, self.login.as_ref().and_then(|login| login.token.clone())) {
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

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.login {
            Some(login) => write!(f, "at {}", login.managers.join(" or ").escape_debug()),
            None => write!(f, "in {}", self.dir.display()),
        }
    }
}
