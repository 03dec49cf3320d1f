//! The mailboxes of the manager's threads.

use crate::Config;
use crate::message::{Bulletin, Findings, Inquiry, Instruction, Link, Load, Signal, Survey};
use creel_engine::{Mailbox, ShardAudit};
use creel_wire::agent::Join;
use creel_wire::frame::Frame;
use creel_wire::hub::{ConnId, Connection, Hub};
use creel_wire::{Error, User};
use std::sync::{Arc, Barrier, mpsc};
use std::task::{Wake, Waker};

#[derive(Debug)]
pub(crate) struct Mailboxes {
    pub front: Mailbox<FrontMail>,
    pub shards: Box<[Mailbox<ShardMail>]>,
}

impl Mailboxes {
    pub fn new(shards: usize) -> Arc<Self> {
        let shards = (0..shards).map(|_| Mailbox::default()).collect();
        Arc::new(Self { front: Mailbox::default(), shards })
    }
}

#[derive(Debug)]
pub(crate) enum FrontMail {
    Signals(Vec<(u32, Signal)>),
    /// One desk's answer to the inquiry with this number.
    Findings(u64, Findings),
    Stored(creel_store::Report),
    /// The topology script has spoken about the join with this call number.
    Rack(ConnId, u64, Box<Join>, Result<String, Error>),
    /// The system has spoken about a user's groups.
    Groups(User, std::io::Result<Vec<String>>),
    /// Likewise, for the call with this number, which has asked.
    GroupsToTell(ConnId, u64, Result<Vec<String>, Error>),
    /// A Kerberos ticket has been checked.
    Ticket(Box<crate::front::Verdict>),
    /// The settings have been read again, for the call with this number.
    Reloaded(ConnId, u64, Result<Box<Config>, String>),
    /// ZooKeeper has said who the managers are.
    Managers(Result<Vec<creel_wire::standby::ManagerReport>, creel_store::Error>),
    Stop,
}

#[derive(Debug)]
pub(crate) enum ShardMail {
    Instructions(Vec<(u32, Instruction)>),
    Bulletin(Bulletin),
    Inquiry(u64, Inquiry),
    /// Answer at once, and grant nothing more until the front has come to the barrier.
    Hold(Arc<Survey>, mpsc::Sender<Vec<Load>>, Arc<Barrier>),
    /// Meet the other threads at the barrier, audit, and meet them again.
    Audit(Arc<Barrier>, mpsc::Sender<ShardAudit>),
    /// A master that has said hello.
    Adopt(Box<Connection>),
    /// Frames from another thread's connections, for sessions whose home is here.
    Relayed(Vec<(Link, Frame)>),
    /// What another thread has to say on a connection here.
    Output(ConnId, Relay),
    /// A frame for every master.
    Broadcast(Arc<[u8]>),
    Stop,
}

/// One turn's output for a connection that another thread has.
#[derive(Debug, Default)]
pub(crate) struct Relay {
    pub bytes: Vec<u8>,
    /// The cost of the relayed frames that have been dealt with.
    pub repaid: usize,
    pub rejection: Option<Error>,
}

struct Bell(mio::Waker);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.wake().expect("an open eventfd takes a write");
    }
}

/// What ends a hub's sleep when mail comes.
pub(crate) fn waker(hub: &Hub) -> std::io::Result<Waker> {
    Ok(Arc::new(Bell(hub.waker()?)).into())
}
