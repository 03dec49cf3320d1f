//! Fairness across shards.
//!
//! Each shard ranks by usage on all shards, which it adds to shared tallies after every step and
//! reads back in a *review*. That is fair wherever the asks are. The review also moves asks to where
//! they are missed: to a shard that shows room for them, and to all shards when their queue, user or
//! application ranks clearly better than a sibling that some shard is serving.
//!
//! A review takes time in proportion to the applications and lines that wait, so it comes only once as much
//! other work has been done.

use super::Shard;
use super::accounts::{Account, ROOT};
use super::shapes::AT_LIMIT;
use crate::ids::{NONE, bits};
use crate::prefetch::{prefetch, prefetch_to_write};
use crate::shared::Tally;
use crate::{Level, Policy, Selector, Totals};

/// How many accounts ahead a tally is fetched.
const LOOKAHEAD: usize = 6;
/// What a step earns toward a review while few applications wait, so that nearly each has one.
const CREDIT_PER_STEP: usize = 256;
/// The events that pay for reviewing one application.
const APP_COST: usize = 12;
/// A queue or user is passed over if it would still rank better with this fraction more usage.
const GROUP_MARGIN: i64 = 64;
/// The same for an application, whose few containers make its share coarse.
const APP_MARGIN: i64 = 6;
/// An application's margin is no more than this fraction of what its user holds.
const USER_MARGIN: i64 = 128;
/// How many asks at the head of a line are dealt a second time, to a shard that has room for them.
const REDEAL_ASKS: usize = 4096;

impl<P: Policy> Shard<P> {
    /// Lists an application as having asks here, and learns what it holds elsewhere.
    pub(super) fn activate(&mut self, app: u32) {
        self.accounts.table[app].app.active = true;
        self.accounts.active.push(app);
        self.refresh_lineage(app);
    }

    pub(super) fn refresh_lineage(&mut self, mut index: u32) {
        while self.peers.count() > 1 && index != NONE {
            index = self.refresh(index);
        }
    }

    /// Reads an account's usage on other shards. Returns its parent.
    pub(super) fn refresh(&mut self, index: u32) -> u32 {
        let width = self.accounts.width;
        let Account { used, sharing, parent, .. } = &mut self.accounts.table[index];
        let (sum, parent, mut changed) = (sharing.common.usage.get(width), *parent, false);
        width.each(|r| {
            let change = sum.0[r] - sharing.published.0[r] - sharing.elsewhere.0[r];
            used.0[r] += change;
            sharing.elsewhere.0[r] += change;
            changed |= change != 0;
        });
        if changed && parent != NONE {
            self.accounts.mark_stale(index);
        }
        parent
    }

    /// Reads the tallies of the queues and users that are busy here and, if a review is due, of all that wait.
    pub(super) fn begin_review(&mut self) -> bool {
        for position in 0..self.outreach.busy_groups.len() {
            self.prefetch_tally(&self.outreach.busy_groups, position, prefetch);
            self.refresh(self.outreach.busy_groups[position]);
        }
        self.outreach.busy_groups.clear();
        let is_small = self.accounts.active.len() <= CREDIT_PER_STEP;
        self.outreach.credit +=
            self.outreach.events + if is_small { CREDIT_PER_STEP } else { APP_COST };
        let cost = APP_COST * self.accounts.active.len()
            + self.shapes.table.len()
            + (self.lines.table.len() - self.lines.shelved);
        if self.peers.count() == 1 || self.outreach.credit < cost {
            return false;
        }
        self.outreach.credit = 0;
        self.outreach.reviews += 1;
        self.review_tilt();
        self.accounts.prune_active();
        for position in 0..self.accounts.active.len() {
            self.prefetch_tally(&self.accounts.active, position, prefetch);
            let mut index = self.accounts.active[position];
            while index != NONE && self.first_visit(index) {
                index = self.refresh(index);
            }
        }
        true
    }

    /// Fetches the tally of an account that comes a little after `position`, and a later one's pointer to its own.
    #[inline(always)]
    fn prefetch_tally(&self, accounts: &[u32], position: usize, fetch: impl Fn(&Tally)) {
        let account = |ahead| accounts.get(position + ahead).map(|&it| &self.accounts.table[it]);
        if let Some(later) = account(2 * LOOKAHEAD) {
            later.prefetch_usage();
            prefetch(&later.sharing);
        }
        account(LOOKAHEAD).inspect(|soon| fetch(&soon.sharing.common.usage));
    }

    fn first_visit(&mut self, index: u32) -> bool {
        let reviewed = &mut self.accounts.table[index].sharing.reviewed;
        std::mem::replace(reviewed, self.outreach.reviews) != self.outreach.reviews
    }

    /// Tells the other shards what queues and users hold here. Applications, which are many, take
    /// their turn only when `thorough`.
    pub(super) fn publish(&mut self, thorough: bool) {
        let shards = self.peers.count();
        let mut position = 0;
        while shards > 1
            && let Some(&index) = self.accounts.touched_groups.get(position)
        {
            self.prefetch_tally(&self.accounts.touched_groups, position, prefetch_to_write);
            let parent = self.publish_account(index);
            if parent != NONE {
                self.accounts.touch_group(parent);
            }
            position += 1;
        }
        while let Some(index) = self.accounts.touched_groups.pop() {
            self.outreach.busy_groups.extend((shards > 1).then_some(index));
            self.accounts.table[index].touched = false;
        }
        if thorough || shards == 1 {
            let mut apps = std::mem::take(&mut self.accounts.touched_apps);
            for (position, &index) in apps.iter().enumerate() {
                if shards > 1 {
                    self.prefetch_tally(&apps, position, prefetch_to_write);
                    self.publish_account(index);
                }
                self.accounts.table[index].touched = false;
                self.accounts.retire(index);
            }
            apps.clear();
            self.accounts.touched_apps = apps;
        }
        if self.outreach.removed_apps > self.accounts.active.len() / 2 {
            self.outreach.removed_apps = 0;
            self.accounts.prune_active();
        }
        if shards > 1 {
            for (vacancy, selector) in
                self.peers.posts[self.id].vacancies.iter().zip([Selector::default(), Selector::ANY])
            {
                vacancy.set(&self.nodes.room.largest(selector));
            }
            self.peers.traffic.shared_writes += 1;
            self.refresh(ROOT);
        }
    }

    /// Returns the account's parent.
    fn publish_account(&mut self, index: u32) -> u32 {
        let (width, mut change) = (self.accounts.width, Totals::default());
        let Account { used, sharing, served, parent, .. } = &mut self.accounts.table[index];
        width.each(|r| {
            change.0[r] = used.0[r] - sharing.elsewhere.0[r] - sharing.published.0[r];
            sharing.published.0[r] += change.0[r];
        });
        sharing.common.usage.add(&change, width);
        self.peers.traffic.shared_writes +=
            u64::from(change != Totals::default()) + u64::from(*served > 0);
        if *served > 0 {
            sharing.common.water_line.record(std::mem::take(served), 2 * self.peers.count() as u32);
        }
        *parent
    }

    /// Deals out the asks that still wait and that other shards should have.
    pub(super) fn finish_review(&mut self) {
        self.outreach.reviews += 1;
        let others = self.peers.everyone() & !(1 << self.id);
        let (roomy, roomy_classes) = self.find_room_elsewhere(others);
        let mut shapes = self.shapes.table.slots().iter().zip(&roomy);
        let beyond_fits =
            shapes.any(|(shape, &room)| shape.class == 0 && room != 0 && !shape.lot.is_empty());
        for position in 0..self.accounts.active.len() {
            let app = self.accounts.active[position];
            if self.accounts.table[app].app.asks == 0 {
                continue;
            }
            let passed_over = self.is_passed_over(app);
            let account = &self.accounts.table[app];
            let has_room = (account.wanted | account.app.parked_classes) & roomy_classes != 0;
            // No other shard could help a line that is empty, or at a limit.
            let seated = account.bracket.entries().filter(|&(.., class)| class & !AT_LIMIT != 0);
            let seated = seated.map(|(line, ..)| line);
            let mut lines = Vec::new();
            lines.extend(seated.take_while(|_| passed_over || has_room));
            lines.extend_from_slice(if beyond_fits { &account.shelf[..] } else { &[] });
            for line in lines {
                let entry = &self.lines.table[line];
                let (head, undealt, room) =
                    (entry.head, entry.undealt, roomy[entry.kind.shape as usize]);
                if head == NONE || entry.kind.is_away() {
                    continue;
                }
                if room != 0 && head != undealt && self.lines.asks[head].holders & room == 0 {
                    self.deal(line, head, room, REDEAL_ASKS);
                }
                let shards = if passed_over { others } else { room };
                if shards != 0 {
                    self.lines.table[line].undealt = self.deal(line, undealt, shards, usize::MAX);
                }
            }
        }
    }

    /// For each shape, the shards that show room for it; and the classes of the shapes that have any.
    fn find_room_elsewhere(&self, others: u64) -> (Vec<u64>, u32) {
        let shapes = self.shapes.table.slots();
        let (mut roomy, mut classes) = (vec![0; shapes.len()], 0);
        for shard in bits(others) {
            let largest = self.peers.posts[shard].vacancies.each_ref().map(|vacancy| vacancy.get());
            for (shards, shape) in roomy
                .iter_mut()
                .zip(shapes)
                .filter(|(_, s)| s.size.fits(&largest[usize::from(s.selector.label != 0)]))
            {
                *shards |= 1 << shard;
                classes |= shape.class;
            }
        }
        (roomy, classes)
    }

    /// Whether an account, or one above it, ranks clearly better than a sibling that is being served.
    fn is_passed_over(&mut self, index: u32) -> bool {
        let parent = self.accounts.table[index].parent;
        if parent != NONE && self.first_visit(index) {
            let (account, group) = (&self.accounts.table[index], &self.accounts.table[parent]);
            let mut padded = account.used;
            self.accounts.width.each(|r| {
                padded.0[r] += match account.terms.level {
                    Level::App => (padded.0[r] / APP_MARGIN).min(group.used.0[r] / USER_MARGIN),
                    Level::Queue | Level::User => padded.0[r] / GROUP_MARGIN,
                };
            });
            let behind = group.bracket.len() > 1
                && self.accounts.rank(&padded, &account.terms)
                    < group.sharing.common.water_line.get();
            self.accounts.table[index].sharing.passed_over = behind || self.is_passed_over(parent);
        }
        self.accounts.table[index].sharing.passed_over
    }
}
