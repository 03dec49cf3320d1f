//! Calls to one file system's name nodes. Only the settings say where those are.

use super::ledger::Chore;
use crate::Exception;
use crate::exception::{CONNECTION, MALFORMED, STANDBY};
use crate::ipc::{Auth, Client};
use crate::token::Token;
use creel_trust::kerberos::{Acceptor, Principal};
use creel_wire::guest::{FileSystem, Protection};
use prost::Message;
use std::net::{SocketAddr, ToSocketAddrs};

const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";

#[derive(Message)]
struct Request {
    #[prost(message, required, tag = "1")]
    token: Token,
}

#[derive(Message)]
struct Reply {
    /// Of a renewal.
    #[prost(uint64, tag = "1")]
    expires_ms: u64,
}

pub struct Namenodes {
    pub settings: FileSystem,
    identity: Acceptor,
    /// The one to call first.
    current: usize,
    connection: Option<Client>,
}

impl Namenodes {
    pub fn new(settings: FileSystem, identity: Acceptor) -> Self {
        Self { settings, identity, current: 0, connection: None }
    }

    /// The active one's answer, which for a renewal is the new expiry; or why none has answered.
    pub fn call(&mut self, chore: Chore, token: &Token) -> Result<Result<u64, Exception>, String> {
        let method = match chore {
            Chore::Renew => "renewDelegationToken",
            Chore::Cancel => "cancelDelegationToken",
        };
        let (request, mut failures) = (Request { token: token.clone() }, Vec::new());
        for _ in 0..self.settings.namenodes.len() {
            let connection = self.connection.take().map_or_else(|| self.connect(), Ok);
            let answer =
                connection.and_then(|mut client| match client.call::<_, Reply>(method, &request) {
                    Err(why) if [STANDBY, CONNECTION, MALFORMED].contains(&&*why.class) => Err(why),
                    answer => {
                        self.connection = Some(client);
                        Ok(answer)
                    }
                });
            match answer {
                Ok(answer) => return Ok(answer.map(|reply| reply.expires_ms)),
                Err(why) => failures.push(format!("{}: {}", self.place(), first_line(&why))),
            }
            self.current = (self.current + 1) % self.settings.namenodes.len();
        }
        Err(failures.join("; "))
    }

    /// A name node would close an idle connection anyway.
    pub fn hang_up(&mut self) {
        self.connection = None;
    }

    fn place(&self) -> &str {
        &self.settings.namenodes[self.current]
    }

    fn connect(&self) -> Result<Client, Exception> {
        let (host, _) = self.place().rsplit_once(':').unwrap_or_default();
        let mut service = Principal::on_host(&self.settings.principal, host);
        if !service.contains('@') {
            service = format!("{service}@{}", self.identity.principal().realm());
        }
        let service: Principal = service.parse()?;
        let ticket = || self.identity.initiate(&service);
        let connect = |address: SocketAddr| {
            Client::connect(address, PROTOCOL, Auth::Kerberos(&ticket), Protection::Authentication)
        };
        let mut last = Err(Exception::new(CONNECTION, "the name has no address"));
        for address in self.place().to_socket_addrs()? {
            last = last.or_else(|_| connect(address));
        }
        last
    }
}

/// Every service by which a token may name a file system.
pub struct Services {
    names: Vec<String>,
    /// Whether a name server has failed to say what some of them are.
    pub is_partial: bool,
}

impl Services {
    /// It may wait for a name server.
    pub fn of(FileSystem { name, namenodes, .. }: &FileSystem) -> Self {
        let found = Vec::from_iter(namenodes.iter().filter_map(|node| node.to_socket_addrs().ok()));
        let is_partial = found.len() < namenodes.len();
        let numeric = found.into_iter().flatten().map(|at| format!("{}:{}", at.ip(), at.port()));
        let names = numeric.chain(namenodes.iter().cloned()).chain([format!("ha-hdfs:{name}")]);
        Self { names: names.collect(), is_partial }
    }

    pub fn include(&self, token: &Token) -> bool {
        self.names.iter().any(|name| name.eq_ignore_ascii_case(&token.service))
    }
}

/// A name node's messages end in a stack trace, and may repeat what a user put in a token.
pub fn first_line(why: &Exception) -> String {
    let line = why.message.lines().next().unwrap_or(&why.class);
    format!("{:.300}", line.replace(char::is_control, "\u{fffd}"))
}
