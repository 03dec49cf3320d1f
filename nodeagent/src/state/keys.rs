//! New keys, and the connections that old ones have opened.

use super::{Command, Node, Now};
use creel_wire::agent::{HoldKeys, NodeKeys};
use creel_wire::token::Keyring;
use creel_wire::{Code, Error};

impl Node {
    pub(super) fn node_keys(&self) -> Result<&Keyring, Error> {
        let absent = || Error::new(Code::Unavailable, "this node has yet to join a cluster");
        Ok(&self.uplink.member.as_ref().ok_or_else(absent)?.keys.node)
    }

    pub(super) fn take_keys(&mut self, keys: NodeKeys, now: Now) {
        let held = &mut self.uplink.member.as_mut().expect("a joined node is a member").keys;
        let serial = keys.serial.max(held.serial);
        // An order that is sent again after a join is older than that join's answer.
        if keys.serial > held.serial {
            self.commands.push_back(Command::DepotKey(keys.node.newest));
            let purges = std::mem::replace(held, keys).purges;
            self.dismiss_stale_peers(Some(purges), now);
        }
        self.commands.extend(self.uplink.tell(0, |node| HoldKeys { node, serial }));
    }

    /// Closes the connections whose tokens would no longer open one. Their holders call again with
    /// new tokens. A reader may be paused, and lose its place, so it is spared unless keys have been
    /// purged since the count was `purges`.
    pub(super) fn dismiss_stale_peers(&mut self, purges: Option<u64>, now: Now) {
        let keys = &self.uplink.member.as_ref().expect("it has just been given keys").keys;
        let spares_readers = purges == Some(keys.purges);
        let peers = self.peers.iter().filter(|(_, peer)| peer.token.attempt > 0 || !spares_readers);
        let stale = peers.filter(|(_, peer)| keys.node.check_node(&peer.token, now.unix).is_err());
        let mut stale = Vec::from_iter(stale.map(|(&conn, _)| conn));
        // The order of a hash table would keep a simulation from repeating.
        stale.sort_unstable_by_key(|conn| conn.0);
        let why =
            Error::new(Code::Unavailable, "the node token is out of date; call with a new one");
        self.commands.extend(stale.into_iter().map(|conn| Command::Reject(conn, why.clone())));
    }
}
