//! Learning who is on a new connection.

use super::{Asker, Front, Peer};
use crate::mail::ShardMail;
use creel_wire::call::encode_reply;
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::Connection;
use creel_wire::{Code, Error, User};

use std::sync::Arc;

impl Front {
    /// Answers a hello from a caller whose user id the kernel may have given.
    pub(super) fn greet(
        &mut self,
        asker: Asker,
        uid: Option<u32>,
        hello: Hello,
    ) -> Result<(), Error> {
        let peer = match hello {
            Hello::Client => Peer::Client(self.user(uid)?),
            Hello::Agent => {
                let user = self.user(uid)?;
                self.central.check_agent(&user).map(|()| Peer::Agent)?
            }
            Hello::RemoteClient(_) | Hello::RemoteAgent(_) => {
                return Err(Error::new(Code::Unauthenticated, "the token is unknown"));
            }
            Hello::Master(token) => {
                let shard = self.central.greet_master(&token)?;
                let connection = self.hand_over(asker);
                self.mailboxes.shards[shard].send(ShardMail::Adopt(Box::new(connection)));
                return Ok(());
            }
            Hello::Depot(pass) => {
                self.depot.greet(&pass)?;
                let connection = self.hand_over(asker);
                self.depot.adopt(connection, pass);
                return Ok(());
            }
            Hello::Node(_) => {
                return Err(Error::new(
                    Code::Unauthenticated,
                    "a node token opens an agent, and this is the manager",
                ));
            }
        };
        let is_agent = matches!(peer, Peer::Agent);
        self.welcome(
            asker,
            if is_agent { self.central.welcome_agent() } else { self.central.welcome() },
        );
        self.clients += usize::from(matches!(peer, Peer::Client(_)));
        self.peers.insert(asker.conn, peer);
        Ok(())
    }

    /// Welcomes a caller whom another thread will serve.
    fn hand_over(&mut self, asker: Asker) -> Connection {
        self.welcome(asker, self.central.welcome());
        self.peers.remove(&asker.conn);
        self.hub.detach(asker.conn).expect("it has just been read")
    }

    fn welcome(&mut self, asker: Asker, welcome: Welcome) {
        self.hub.trust(asker.conn);
        if let Some(out) = self.hub.output(asker.conn) {
            encode_reply::<Hello>(out, asker.call, &Ok(welcome));
        }
    }

    fn user(&mut self, uid: Option<u32>) -> Result<Arc<User>, Error> {
        let unnamed = "only masters may call over TCP; use the socket in the cluster's folder";
        let uid = uid.ok_or_else(|| Error::new(Code::Unauthenticated, unnamed))?;
        Ok(self.users.entry(uid).or_insert_with(|| User::of(uid).into()).clone())
    }
}
