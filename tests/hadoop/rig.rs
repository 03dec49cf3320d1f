//! A manager and two agents, and ways to call them as Hadoop's clients do.

use crate::separate::Separate;
use creel_hadoop::Exception;
use creel_hadoop::gateway::Protocol;
use creel_hadoop::ipc::{Auth, Client};
use creel_hadoop::token::{self, Token};
use creel_wire::access::{IssueToken, Issued, TokenKind};
use creel_wire::guest::Protection;
use std::net::SocketAddr;

pub const TRUSTING: &str = "[manager]\ntrusted_networks = ['127.0.0.1']\n";

pub struct Rig(pub Separate);

impl std::ops::Deref for Rig {
    type Target = Separate;

    fn deref(&self) -> &Separate {
        &self.0
    }
}

impl Rig {
    /// With this `creel.toml`.
    pub fn new(config: &str) -> Self {
        Self(Separate::with_config(1, config))
    }

    /// The manager's.
    pub fn address(&self) -> SocketAddr {
        self.client().welcome().address.unwrap()
    }

    /// A new delegation token of this user's.
    pub fn token(&self) -> Token {
        let issue = IssueToken { kind: TokenKind::Delegation, ..IssueToken::default() };
        let Issued { login, token } = self.client().call(issue).unwrap();
        token::delegation(&login.token.unwrap(), &token, "")
    }

    /// Calls the manager.
    pub fn connect(&self, protocol: Protocol, auth: Auth<'_>) -> Result<Client, Exception> {
        Client::connect(self.address(), protocol.name(), auth, Protection::Authentication)
    }
}
