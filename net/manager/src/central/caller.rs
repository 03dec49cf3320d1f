//! Who is on a connection, as far as it has been proven.

use creel_wire::{Code, Error, User};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// A client or admin, by whichever door it came.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    /// Whose rights it has.
    pub user: User,
    /// The proxy user who is acting for them.
    pub real: Option<User>,
    pub proof: Proof,
    /// None on the manager's own socket.
    pub address: Option<SocketAddr>,
}

/// How a caller was named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Proof {
    Kernel,
    /// A Kerberos ticket.
    Ticket,
    /// Its own word, from a trusted network.
    Network,
    /// An agent's word.
    Relayed,
    Link(u64),
    Login(u64),
    Delegation(u64),
}

impl Caller {
    pub fn local(user: User) -> Self {
        Self { user, real: None, proof: Proof::Kernel, address: None }
    }

    /// Where it is. The manager's own socket counts as loopback.
    pub fn machine(&self) -> IpAddr {
        self.address.map_or(Ipv4Addr::LOCALHOST.into(), |at| at.ip().to_canonical())
    }

    /// The id of the token that it has shown.
    pub fn token(&self) -> Option<u64> {
        match self.proof {
            Proof::Kernel | Proof::Ticket | Proof::Network | Proof::Relayed => None,
            Proof::Link(id) | Proof::Login(id) | Proof::Delegation(id) => Some(id),
        }
    }

    /// The same caller, claiming to act for someone. Each of its calls checks that claim, so that a
    /// refresh holds for open connections too.
    pub fn acting_for(&self, name: &str) -> Result<Self, Error> {
        let user = User::checked(name)?;
        if user == self.user {
            return Ok(self.clone());
        } else if self.real.is_some() || matches!(self.proof, Proof::Delegation(_)) {
            return Err(Error::new(Code::Denied, "a delegation token acts only for its owner"));
        }
        Ok(Self { user, real: Some(self.user.clone()), ..self.clone() })
    }
}

/// An agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Agent {
    /// On the manager's socket, as its user or root.
    Local,
    /// With this join token.
    Enrolling(u64),
    /// With this node's token.
    Enrolled(u64),
}

impl Agent {
    pub fn token(self) -> Option<u64> {
        match self {
            Self::Local => None,
            Self::Enrolling(id) | Self::Enrolled(id) => Some(id),
        }
    }
}
