//! The tokens that the manager remembers, by id, by expiry and by parent.

use creel_wire::access::{TokenKind, TokenReport};
use creel_wire::token::Secret;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::central) struct Token {
    pub report: TokenReport,
    pub secret: Secret,
    /// Whether it ends with the manager's process.
    pub is_fleeting: bool,
    /// How many connections it has opened that are still open.
    #[serde(skip)]
    pub connections: u32,
}

impl Token {
    pub fn has_expired(&self, now_ms: u64) -> bool {
        self.report.expires_ms.is_some_and(|expires| expires <= now_ms)
    }

    /// The user whom it names, unless it is for agents.
    pub fn user(&self) -> Option<&str> {
        let is_users = !matches!(self.report.kind, TokenKind::Join | TokenKind::Node);
        is_users.then_some(&self.report.owner)
    }
}

#[derive(Debug, Default)]
pub(in crate::central) struct Tokens {
    pub table: BTreeMap<u64, Token>,
    pub last_id: u64,
    /// Those that the store does not have as they now are.
    pub changed: BTreeSet<u64>,
    /// When, on the manager's own clock, to look for expiries again.
    pub next_look: Option<std::time::Duration>,
    due: BTreeSet<(u64, u64)>,
    /// Each parent with each of its children.
    families: BTreeSet<(u64, u64)>,
    /// By user, with agents' under the empty name.
    counts: HashMap<String, usize>,
}

impl Tokens {
    /// Takes in one that the store has, or is about to be given.
    pub fn insert(&mut self, token: Token) {
        let TokenReport { id, parent, expires_ms, .. } = token.report;
        self.due.extend(expires_ms.map(|expires| (expires, id)));
        self.families.extend(parent.map(|parent| (parent, id)));
        *self.counts.entry_ref(token.user().unwrap_or_default()).or_default() += 1;
        self.last_id = self.last_id.max(id);
        self.table.insert(id, token);
    }

    pub fn remove(&mut self, id: u64) {
        let Some(token) = self.table.remove(&id) else { return };
        let holder = token.user().unwrap_or_default();
        match self.counts.get_mut(holder) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(self.counts.remove(holder)),
        }
        self.due.remove(&(token.report.expires_ms.unwrap_or(0), id));
        self.changed.insert(id);
        if let Some(parent) = token.report.parent {
            self.families.remove(&(parent, id));
            // It may have expired, and been kept only for this child.
            let expiry = self.table.get(&parent).and_then(|parent| parent.report.expires_ms);
            self.due.extend(expiry.map(|expires| (expires, parent)));
        }
    }

    pub fn set_expiry(&mut self, id: u64, expires: u64) {
        let Some(token) = self.table.get_mut(&id) else { return };
        self.due.remove(&(token.report.expires_ms.replace(expires).unwrap_or(0), id));
        self.due.insert((expires, id));
        self.changed.insert(id);
    }

    pub fn children(&self, id: u64) -> impl Iterator<Item = u64> {
        self.families.range((id, 0)..=(id, u64::MAX)).map(|&(_, child)| child)
    }

    /// How many name this user, or with none, are for agents.
    pub fn count(&self, user: Option<&str>) -> usize {
        self.counts.get(user.unwrap_or_default()).copied().unwrap_or(0)
    }

    pub fn next_expiry(&self) -> Option<u64> {
        self.due.first().map(|&(expires, _)| expires)
    }

    pub fn pop_expired(&mut self, now_ms: u64) -> Option<u64> {
        self.next_expiry().filter(|&expires| expires <= now_ms)?;
        self.due.pop_first().map(|(_, id)| id)
    }
}
