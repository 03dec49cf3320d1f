//! Servers of other protocols, on the same port and in the same process as a manager or an agent.
//!
//! A host's hub hands a [`Guest`] the callers who speak its protocol. The guest translates: it opens
//! native connections through a [`Door`], each for one [`Visitor`], and the host applies its rules.

mod crowd;
mod hadoop;
mod inventory;
pub mod peer;

pub use crowd::{Crowd, Place};
pub use hadoop::{FileSystem, HadoopConfig, Protection};
pub use inventory::{GetNode, Inventory, Resident, Tally};

use crate::call::protocol;
use crate::hub::Guard;
use crate::token::Secret;
use crate::{AppId, User};
use serde::{Deserialize, Serialize};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::{fmt, io};

/// What a caller's first bytes have shown it to speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Hadoop's RPC.
    Hadoop,
    /// HTTP in the clear, which may also come to a port that has TLS.
    Http,
    /// TLS that does not ask for Creel's own protocol.
    Https,
}

/// A caller for a guest.
#[derive(Debug)]
pub struct Arrival {
    /// Its protocol.
    pub protocol: Protocol,
    /// It does not block, and nothing has been read from it.
    pub stream: TcpStream,
    /// The port's certificate, if the cluster is encrypted.
    pub tls: Option<Arc<rustls::ServerConfig>>,
    /// To be asked before each write, if the manager has standbys.
    pub guard: Option<Arc<dyn Guard>>,
}

/// A server of other protocols. It is dropped when its host stops, and then ends its threads.
pub trait Guest: fmt::Debug + Send {
    /// Whether it serves this protocol.
    fn speaks(&self, protocol: Protocol) -> bool;

    /// Takes a caller. This runs on the host's loop, so it must not wait.
    fn adopt(&mut self, arrival: Arrival);
}

/// Makes a host's guests: at its start, and at each term of a manager that has standbys.
#[derive(Clone, Default)]
pub struct Guests(Option<Arc<Invite>>);

type Invite = dyn Fn(&Door) -> Vec<Box<dyn Guest>> + Send + Sync;

impl Guests {
    /// Those that `invite` makes.
    pub fn new(invite: impl Fn(&Door) -> Vec<Box<dyn Guest>> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(invite)))
    }

    pub(crate) fn invite(&self) -> Option<&Invite> {
        self.0.as_deref()
    }
}

impl fmt::Debug for Guests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<guests>")
    }
}

/// What a guest's host is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// The active manager.
    Manager,
    /// A manager that waits its turn.
    Standby,
    /// An agent.
    Agent,
}

/// A guest's way into its host. Only code in the host's own process can have one.
#[derive(Clone, Debug)]
pub struct Door {
    pub(crate) host: Host,
    pub(crate) entrants: mpsc::Sender<(UnixStream, Visitor)>,
    /// A byte here wakes the host.
    pub(crate) bell: Arc<UnixStream>,
}

impl Door {
    /// What is behind it.
    pub fn host(&self) -> Host {
        self.host
    }

    /// Opens a native connection, which does not block and must start with a hello.
    pub fn open(&self, visitor: Visitor) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        theirs.set_nonblocking(true)?;
        self.entrants.send((theirs, visitor)).map_err(|_| io::ErrorKind::ConnectionRefused)?;
        // A full bell is still ringing, and a closed one has dropped `theirs`.
        let _ = rustix::net::send(&*self.bell, &[0], rustix::net::SendFlags::NOSIGNAL);
        Ok(ours)
    }
}

/// The caller for whom a guest opens a connection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Visitor {
    /// The host's and the caller's addresses on the caller's own connection.
    pub ends: Option<[SocketAddr; 2]>,
    /// Whom a hello with no token names.
    pub shown: Shown,
}

/// What a guest has learned of a caller. The host decides what that is worth.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Shown {
    /// Nothing, so the hello must have a token.
    #[default]
    Nothing,
    /// The kernel has named the user with this id.
    Uid(u32),
    /// It has shown a Kerberos ticket of this principal's.
    Principal(String),
    /// It claims this name, which counts only from a trusted network.
    Name(String),
}

protocol! {
    /// A guest's own call, after [`Hello::Guest`](crate::hello::Hello::Guest).
    GuestCall {
        GetSecrets -> Vec<Secret>,
        ListPages -> Vec<crate::client::AppReport>,
        GetProtection -> Protection,
        GetClientKey -> Secret,
        ListUnfinished -> Vec<u32>,
        GetPayload -> serde_bytes::ByteBuf,
        GetNode -> Inventory,
    }
}

/// From a manager, the undecided applications whose tracking URLs may have this port, uncensored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListPages {
    /// The port.
    pub port: u16,
}

/// Gets every secret that would now make a good token of these claims, newest first.
///
/// Hadoop's callers prove that they know a secret without sending it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GetSecrets {
    /// From a manager, of the [`Bearer`](crate::login::Bearer) with this id.
    Bearer(u64),
    /// From a manager, of a [`MasterToken`](crate::token::MasterToken).
    Master {
        /// The application.
        app: AppId,
        /// The attempt.
        attempt: u16,
    },
    /// From an agent, of a [`NodeToken`](crate::token::NodeToken).
    Node {
        /// The application.
        app: AppId,
        /// The attempt.
        attempt: u16,
        /// The submitter.
        user: User,
        /// In seconds since 1970.
        expires: u32,
    },
}

/// Asks for the least protection that Hadoop's callers may choose.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetProtection {}

/// From a manager: the key by which an attempt's master knows its own clients' tokens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetClientKey {
    /// The application.
    pub app: AppId,
    /// The attempt.
    pub attempt: u16,
}

/// From a manager: the numbers of the applications that have not ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListUnfinished {}

/// From a manager: the payload of a submission, which is empty once its outcome is decided.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetPayload {
    /// The application's number.
    pub app: u32,
}
