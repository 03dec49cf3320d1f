//! What lists have shown lately, ready to be sent again.
//!
//! The larger the cluster, the longer a finding is used, so that all lists together cost the shards
//! about the same at any size. A small cluster's lists always ask afresh.

use crate::central::{Listed, Standing};
use crate::clock::Now;
use crate::message::Load;
use hashbrown::HashMap;
use std::time::Duration;

/// With no more applications, nodes and queues than this, no finding is used for a later call.
const SMALL: usize = 500;
const AGE_PER_THING: Duration = Duration::from_micros(100);
const MAX_AGE: Duration = Duration::from_secs(5);
/// Little about an application changes once it is over.
const LONGER_WHEN_OVER: u32 = 30;
/// With this many users' changes known, all are taken to be everyone's.
const MANY_USERS: usize = 1 << 12;
/// A page ends with the row that passes this.
const PAGE_BYTES: usize = 8 << 20;

/// When the desks were asked.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Taken {
    /// The inquiry's number.
    pub number: u64,
    pub at: Duration,
}

/// How new a finding must be for one call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Freshness {
    /// The last inquiries that were made before the call, and before its user's last change.
    before_call: u64,
    before_change: u64,
    called: Duration,
    age: Duration,
}

impl Freshness {
    pub fn accepts(&self, taken: Taken) -> bool {
        self.accepts_for(taken, self.age)
    }

    fn accepts_for(&self, taken: Taken, age: Duration) -> bool {
        taken.number > self.before_call
            || taken.number > self.before_change && !age.is_zero() && self.called < taken.at + age
    }
}

/// For each user, the last inquiry before their last change.
#[derive(Debug, Default)]
pub(super) struct Changes {
    by_user: HashMap<String, u64>,
    everyone: u64,
}

impl Changes {
    pub fn note(&mut self, user: &str, last_inquiry: u64) {
        if self.by_user.len() >= MANY_USERS {
            *self = Self { by_user: HashMap::new(), everyone: last_inquiry };
        }
        *self.by_user.entry_ref(user).or_default() = last_inquiry;
    }

    /// For a user's call now, on a cluster with so many things.
    pub fn freshness(&self, user: &str, last_inquiry: u64, things: usize, now: Now) -> Freshness {
        let age = if things <= SMALL { Duration::ZERO } else { AGE_PER_THING * things as u32 };
        Freshness {
            before_call: last_inquiry,
            before_change: self.by_user.get(user).copied().unwrap_or(self.everyone),
            called: now.uptime,
            age: age.min(MAX_AGE),
        }
    }
}

#[derive(Debug)]
struct Row {
    taken: Taken,
    standing: Standing,
    load: Load,
    /// Its report whole, and censored, once somebody has needed that.
    encoded: [Option<Box<[u8]>>; 2],
}

/// The rows of applications, or of nodes.
#[derive(Debug, Default)]
pub(super) struct Sheet(HashMap<u32, Row>);

impl Sheet {
    /// Those of a page that the desks must be asked about.
    pub fn stale(&self, page: &[Listed], freshness: &Freshness) -> Vec<Listed> {
        let is_good = |listed: &Listed, row: &Row| {
            let is_over = matches!(row.standing, Standing::App { state, .. } if state.is_over());
            let is_kept =
                is_over && freshness.called < row.taken.at + freshness.age * LONGER_WHEN_OVER;
            row.standing == listed.standing && (is_kept || freshness.accepts(row.taken))
        };
        let is_stale = |one: &Listed| !self.0.get(&one.number).is_some_and(|row| is_good(one, row));
        page.iter().copied().filter(is_stale).collect()
    }

    pub fn put(&mut self, Listed { number, standing, .. }: Listed, taken: Taken, load: Load) {
        self.0.insert(number, Row { taken, standing, load, encoded: [None, None] });
    }

    /// Starts again once most rows must be of what is forgotten.
    pub fn trim(&mut self, things: usize) {
        if self.0.len() > 2 * things {
            self.0 = HashMap::new();
        }
    }

    /// As many of a page's reports as fit it. `encode` writes one, or nothing if it is forgotten.
    pub fn page(
        &mut self,
        page: &[Listed],
        encode: impl Fn(&Listed, &Load, &mut Vec<u8>),
    ) -> (usize, Vec<u8>) {
        let (mut count, mut bytes) = (0, Vec::new());
        for listed in page {
            let row = self.0.get_mut(&listed.number).expect("no row of the page is stale");
            let start = bytes.len();
            match &mut row.encoded[usize::from(listed.is_censored)] {
                Some(encoded) => bytes.extend_from_slice(encoded),
                absent => {
                    encode(listed, &row.load, &mut bytes);
                    *absent = Some(bytes[start..].into());
                }
            }
            count += usize::from(bytes.len() > start);
            if bytes.len() > PAGE_BYTES {
                break;
            }
            if count == 1 {
                bytes.reserve(PAGE_BYTES.min(bytes.len() * page.len() * 5 / 4));
            }
        }
        (count, bytes)
    }
}
