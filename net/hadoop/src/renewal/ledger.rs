//! Which of one file system's tokens are held by whom, and what is due. Times are in milliseconds
//! since 1970.

use crate::token::Token;
use hashbrown::{HashMap, HashSet};

/// The least time between two calls about one token.
const SOONEST_MS: u64 = 500;
const LONGEST_RETRY_MS: u64 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chore {
    Cancel,
    Renew,
}

#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    /// With the new expiry.
    Renewed(u64),
    /// It is cancelled, or no later call could succeed.
    Over,
    /// A later call may succeed.
    Failed,
}

#[derive(Default)]
struct Lease {
    /// Applications, oldest first.
    holders: Vec<u32>,
    /// Whether any holder has said that it must not be cancelled.
    keep: bool,
    /// Known once it has been renewed, which also shows that its holder had its password.
    expires_ms: Option<u64>,
    /// When to renew it, unless that would do nothing.
    renew_ms: Option<u64>,
    /// After failures: how many, and when to try again.
    failures: u32,
    retry_ms: u64,
}

#[derive(Default)]
pub struct Ledger {
    known: HashSet<u32>,
    leases: HashMap<Token, Lease>,
}

impl Ledger {
    pub fn knows(&self, app: u32) -> bool {
        self.known.contains(&app)
    }

    pub fn add(&mut self, app: u32, tokens: impl IntoIterator<Item = Token>, keep: bool) {
        self.known.insert(app);
        for token in tokens {
            // One token may go by several names of its file system.
            let token = Token { service: String::new(), ..token };
            let lease = self.leases.entry(token);
            let lease = lease.or_insert_with(|| Lease { renew_ms: Some(0), ..Lease::default() });
            lease.holders.push(app);
            lease.keep |= keep;
        }
    }

    /// Takes note that only these applications are unfinished, and gives what is due, most urgent
    /// first, each with an application that has the token, if any has.
    pub fn due(&mut self, unfinished: &[u32], now_ms: u64) -> Vec<(Chore, Token, Option<u32>)> {
        self.known = HashSet::from_iter(unfinished.iter().copied().filter(|&app| self.knows(app)));
        let mut due = Vec::new();
        self.leases.retain(|token, lease| {
            lease.holders.retain(|app| self.known.contains(app));
            let holder = lease.holders.first().copied();
            // A name node cancels for a renewer without checking the password. So a token that was
            // never renewed may be somebody else's.
            let is_live = lease.expires_ms.is_some_and(|expires| now_ms < expires);
            let chore = match holder {
                None if lease.keep || !is_live => return false,
                None => Some(Chore::Cancel),
                Some(_) => lease.renew_ms.filter(|&due| due <= now_ms).map(|_| Chore::Renew),
            };
            if let Some(chore) = chore.filter(|_| lease.retry_ms <= now_ms) {
                due.push((lease.expires_ms.unwrap_or(u64::MAX), (chore, token.clone(), holder)));
            }
            true
        });
        due.sort_by_key(|&(expires_ms, (chore, ..))| (chore, expires_ms));
        due.into_iter().map(|(_, chore)| chore).collect()
    }

    pub fn record(&mut self, token: &Token, outcome: Outcome, now_ms: u64) {
        let Some(lease) = self.leases.get_mut(token) else { return };
        match outcome {
            Outcome::Renewed(expires_ms) => {
                // An expiry that has not moved is the end of the token's life.
                let has_moved = lease.expires_ms.replace(expires_ms) != Some(expires_ms);
                let wait_ms = (expires_ms.saturating_sub(now_ms) / 2).max(SOONEST_MS);
                (lease.renew_ms, lease.failures) = (has_moved.then_some(now_ms + wait_ms), 0);
            }
            Outcome::Over => (lease.renew_ms, lease.expires_ms) = (None, None),
            Outcome::Failed => {
                lease.retry_ms = now_ms + pause_ms(lease.failures);
                lease.failures = lease.failures.saturating_add(1);
            }
        }
    }
}

/// How long to wait after a failure that follows so many others.
pub fn pause_ms(failures: u32) -> u64 {
    (SOONEST_MS << failures.min(16)).min(LONGEST_RETRY_MS)
}
