//! A desk's ports: this thread's sockets, and mail to the threads that have the others.
//!
//! Frames that leave for another thread count against their connection's credit until they have been
//! dealt with. A connection that runs out is not read, so no mailbox grows without bound.

use crate::desk::Ports;
use crate::mail::{FrontMail, Mailboxes, Relay, ShardMail};
use crate::message::{Caller, Link, Signal};
use creel_wire::Error;
use creel_wire::frame::{Frame, Kind};
use creel_wire::hub::{ConnId, Hub};
use hashbrown::HashMap;
use std::sync::Arc;

const CREDIT_BYTES: usize = 4 << 20;
/// What a call costs beyond its length, since its answer may be far longer.
const CALL_BYTES: usize = 16 << 10;

#[inline]
pub(super) fn cost(frame: &Frame) -> usize {
    frame.body.len() + if frame.kind == Kind::MasterCall { CALL_BYTES } else { 0 }
}

#[derive(Debug)]
pub(super) struct Switchboard {
    pub hub: Hub,
    index: usize,
    mailboxes: Arc<Mailboxes>,
    owed: HashMap<ConnId, usize>,
    /// By the shard that they are for.
    frames: Vec<Vec<(Link, Frame)>>,
    relays: HashMap<Link, Relay>,
    signals: Vec<(u32, Signal)>,
    /// Takes what is written to closed connections.
    void: Vec<u8>,
}

impl Switchboard {
    pub fn new(index: usize, hub: Hub, mailboxes: Arc<Mailboxes>) -> Self {
        let frames = mailboxes.shards.iter().map(|_| Vec::new()).collect();
        let (owed, relays, signals, void) = Default::default();
        Self { hub, index, mailboxes, owed, frames, relays, signals, void }
    }

    pub fn relay(&mut self, home: usize, link: Link, frame: Frame) {
        self.frames[home].push((link, frame));
    }

    pub fn lend(&mut self, conn: ConnId, cost: usize) {
        let owed = self.owed.entry(conn).or_default();
        *owed += cost;
        if *owed > CREDIT_BYTES {
            self.hub.pause(conn, true);
        }
    }

    pub fn repay(&mut self, link: Link, cost: usize) {
        if link.shard != self.index {
            self.relays.entry(link).or_default().repaid += cost;
        } else if let Some(owed) = self.owed.get_mut(&link.conn) {
            let was_paused = *owed > CREDIT_BYTES;
            *owed -= cost;
            if was_paused && *owed <= CREDIT_BYTES {
                self.hub.pause(link.conn, false);
            }
        }
    }

    pub fn forget(&mut self, conn: ConnId) {
        self.owed.remove(&conn);
    }

    /// Passes on what another thread has to say on a connection here.
    pub fn deliver(&mut self, conn: ConnId, relay: Relay) {
        let link = Link { shard: self.index, conn };
        self.output(link).extend_from_slice(&relay.bytes);
        self.repay(link, relay.repaid);
        if let Some(error) = relay.rejection {
            self.reject(link, error);
        }
    }

    /// Sends the turn's mail.
    pub fn post(&mut self) {
        let Mailboxes { front, shards } = &*self.mailboxes;
        for (frames, mailbox) in
            self.frames.iter_mut().zip(shards).filter(|(frames, _)| !frames.is_empty())
        {
            mailbox.send(ShardMail::Relayed(std::mem::take(frames)));
        }
        if !self.relays.is_empty() {
            for (link, relay) in self.relays.drain() {
                shards[link.shard].send(ShardMail::Output(link.conn, relay));
            }
        }
        if !self.signals.is_empty() {
            front.send(FrontMail::Signals(std::mem::take(&mut self.signals)));
        }
    }
}

impl Ports for Switchboard {
    #[inline]
    fn output(&mut self, link: Link) -> &mut Vec<u8> {
        if link.shard != self.index {
            return &mut self.relays.entry(link).or_default().bytes;
        }
        self.void.clear();
        self.hub.output(link.conn).unwrap_or(&mut self.void)
    }

    fn answer(&mut self, caller: Caller) -> &mut Vec<u8> {
        self.repay(caller.link, caller.cost);
        self.output(caller.link)
    }

    fn reject(&mut self, link: Link, error: Error) {
        if link.shard == self.index {
            self.hub.reject(link.conn, error);
        } else {
            self.relays.entry(link).or_default().rejection.get_or_insert(error);
        }
    }

    fn signal(&mut self, app: u32, signal: Signal) {
        self.signals.push((app, signal));
    }
}
