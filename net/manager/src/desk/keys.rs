//! A desk's keys: those that check masters, and each node's for its container tokens.

use crate::message::Rekey;
use creel_wire::allocate::Grant;
use creel_wire::prefetch::prefetch_front;
use creel_wire::token::{Grantee, Key, Keyring, MasterToken, Secret, sign_grants};
use creel_wire::{Error, NodeId};
use std::sync::mpsc;

/// Stands in until the first news, which the centre sends before the desk has any event.
const UNSET: Key = Key(Secret([0; 16]));

#[derive(Debug)]
pub(super) struct Keys {
    news: mpsc::Receiver<Rekey>,
    masters: Keyring,
    root: Key,
    /// By node. The keys are apart, so that signing brings nothing else into the cache.
    by_node: Vec<Key>,
    incarnations: Vec<u32>,
}

impl Keys {
    pub fn new(news: mpsc::Receiver<Rekey>) -> Self {
        let (by_node, incarnations) = Default::default();
        Self { news, masters: UNSET.into(), root: UNSET, by_node, incarnations }
    }

    /// Call it after each step of the shard, which may grant room on a node that has just joined.
    pub fn catch_up(&mut self) {
        for news in self.news.try_iter() {
            match news {
                Rekey::Masters(keys) => self.masters = keys,
                Rekey::Grants(root) => {
                    self.root = root;
                    let nodes = (0..).map(NodeId).zip(&self.incarnations);
                    self.by_node = nodes.map(|(node, &nth)| root.of_node(node, nth)).collect();
                }
                Rekey::Node(node, incarnation) => {
                    let at = node.0 as usize;
                    let length = self.by_node.len().max(at + 1);
                    self.by_node.resize(length, UNSET);
                    self.incarnations.resize(length, 0);
                    self.by_node[at] = self.root.of_node(node, incarnation);
                    self.incarnations[at] = incarnation;
                }
            }
        }
    }

    pub fn check_master(&mut self, token: &MasterToken) -> Result<(), Error> {
        self.catch_up();
        self.masters.check_master(token)
    }

    #[inline]
    pub fn prefetch(&self, node: NodeId) {
        prefetch_front(&self.by_node[node.0 as usize], 1);
    }

    pub fn sign(&self, grants: &mut [Grant], grantees: &[Grantee]) {
        sign_grants(grants, grantees, |grant| self.by_node[grant.node.get() as usize]);
    }
}
