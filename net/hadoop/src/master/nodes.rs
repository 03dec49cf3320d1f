//! The nodes that a master knows of: their names, its tokens for them, and news of them.

use super::messages;
use crate::records::{self, NodeReport, NodeUpdate};
use creel_wire::NodeId;
use creel_wire::client::{NodeContact, NodeState};
use creel_wire::token::NodeToken;
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet};

/// A node, with its names in Hadoop's spelling.
#[derive(Debug)]
pub struct Node {
    pub contact: NodeContact,
    pub id: records::NodeId,
    pub address: String,
    pub rack: String,
}

#[derive(Debug)]
pub struct Nodes {
    known: HashMap<NodeId, Node>,
    token: NodeToken,
    /// Those for which the master has had a token, or is about to.
    opened: BTreeSet<NodeId>,
    owed: BTreeSet<NodeId>,
    /// By node, and whether it is running. A master must hear of a loss even if the node is back.
    news: BTreeMap<(NodeId, bool), NodeContact>,
}

impl Nodes {
    pub fn new(token: NodeToken) -> Self {
        let (known, opened, owed, news) = Default::default();
        Self { known, token, opened, owed, news }
    }

    pub fn get(&self, node: NodeId) -> Option<&Node> {
        self.known.get(&node)
    }

    pub fn learn(&mut self, contact: NodeContact) {
        let (node, id) = (contact.id, records::NodeId::from(&contact));
        // A token is kept under its node's address.
        if self.opened.contains(&node) && self.get(node).is_some_and(|old| old.id != id) {
            self.owed.insert(node);
        }
        let (address, rack) = (id.to_string(), records::rack(&contact));
        self.known.insert(node, Node { contact, id, address, rack });
    }

    /// Notes that a node has left, closed or come back.
    pub fn announce(&mut self, contact: NodeContact) {
        self.news.remove(&(contact.id, true));
        self.news.insert((contact.id, contact.state == NodeState::Running), contact.clone());
        if self.known.contains_key(&contact.id) {
            self.learn(contact);
        }
    }

    /// Notes that the master may call a known node.
    pub fn open(&mut self, node: NodeId) {
        if self.opened.insert(node) {
            self.owed.insert(node);
        }
    }

    pub fn renew(&mut self, token: NodeToken) {
        self.token = token;
        self.owed.clone_from(&self.opened);
    }

    pub fn owed_tokens(&self) -> Vec<messages::NodeToken> {
        let token = |Node { id, address, .. }: &Node| messages::NodeToken {
            node: id.clone(),
            token: crate::token::node(&self.token, address),
        };
        self.owed.iter().map(|node| token(&self.known[node])).collect()
    }

    pub fn take_tokens(&mut self) -> Vec<messages::NodeToken> {
        let tokens = self.owed_tokens();
        self.owed.clear();
        tokens
    }

    pub fn take_news(&mut self, unix_ms: u64) -> Vec<NodeReport> {
        let report = |contact: NodeContact| {
            let update = match contact.state {
                NodeState::Running => NodeUpdate::Usable,
                NodeState::Draining => NodeUpdate::Decommissioning,
                _ => NodeUpdate::Unusable,
            };
            NodeReport { update: Some(update.into()), ..NodeReport::of_contact(&contact, unix_ms) }
        };
        std::mem::take(&mut self.news).into_values().map(report).collect()
    }
}
