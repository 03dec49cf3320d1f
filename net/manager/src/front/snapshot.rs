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

#[cfg(test)]
mod tests {
    use super::*;
    use creel_wire::client::AppState;

    const LARGE: usize = 20_000;

    fn at(ms: u64) -> Now {
        Now { uptime: Duration::from_millis(ms), ..Now::default() }
    }

    fn app(number: u32, state: AppState) -> Listed {
        Listed {
            number,
            standing: Standing::App { state, queue: 0, priority: 0 },
            is_censored: false,
        }
    }

    #[test]
    fn a_finding_serves_later_calls_only_on_a_large_cluster_and_for_a_while() {
        let (changes, taken) =
            (Changes::default(), Taken { number: 5, at: Duration::from_secs(1) });
        let accepts =
            |last, things, ms| changes.freshness("ann", last, things, at(ms)).accepts(taken);
        assert!(accepts(4, SMALL, 900) && !accepts(5, SMALL, 1000));
        assert!(accepts(9, LARGE, 2999) && !accepts(9, LARGE, 3000));
        assert!(accepts(9, 100 * LARGE, 5999) && !accepts(9, 100 * LARGE, 6000));
    }

    #[test]
    fn a_change_makes_findings_stale_for_its_user_alone() {
        let (mut changes, taken) = (Changes::default(), Taken { number: 5, at: Duration::ZERO });
        changes.note("ann", 5);
        let accepts = |it: &Changes, user| it.freshness(user, 5, LARGE, at(1)).accepts(taken);
        assert_eq!([accepts(&changes, "ann"), accepts(&changes, "bob")], [false, true]);
        (0..MANY_USERS).for_each(|user| changes.note(&user.to_string(), 5));
        assert!(!accepts(&changes, "ann") && changes.by_user.len() < MANY_USERS);
    }

    #[test]
    fn a_row_is_stale_if_it_is_absent_or_old_or_its_state_has_changed() {
        use AppState::{Failed, Running};
        let mut sheet = Sheet::default();
        for listed in [app(1, Running), app(2, Running), app(3, Failed)] {
            sheet.put(listed, Taken { number: 1, at: Duration::ZERO }, Load::default());
        }
        let page = [app(1, Running), app(2, Failed), app(3, Failed), app(4, Running)];
        let stale = |ms| {
            let freshness = Changes::default().freshness("ann", 1, LARGE, at(ms));
            Vec::from_iter(sheet.stale(&page, &freshness).iter().map(|listed| listed.number))
        };
        assert_eq!([stale(100), stale(3000)], [vec![2, 4], vec![1, 2, 4]]);
    }

    #[test]
    fn a_censored_report_and_a_whole_one_are_kept_apart() {
        let (mut sheet, whole) = (Sheet::default(), app(1, AppState::Running));
        sheet.put(whole, Taken::default(), Load::default());
        let censored = Listed { is_censored: true, ..whole };
        for (listed, made, sent) in
            [(whole, 1, 1), (censored, 2, 2), (whole, 3, 1), (censored, 4, 2)]
        {
            assert_eq!(sheet.page(&[listed], |_, _, out| out.push(made)), (1, vec![sent]));
        }
    }
}
