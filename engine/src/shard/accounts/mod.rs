//! The tree of queues, users and applications, with each one's usage and rank.
//!
//! Every shard has the whole tree. An account's bracket holds its child accounts or, for an
//! application, its lines. Asks and posted releases only mark accounts stale; `settle` then ranks
//! each stale account once, however many events touched it. An only child is not ranked, nor is
//! one that wants nothing.

mod posting;
mod ranking;

use crate::bracket::Bracket;
use crate::guarantee::{self, Promise};
use crate::ids::{NONE, entry};
use crate::mail::{Charter, Seat};
use crate::policy::{Floor, Scale, Terms, Tilt};
use crate::prefetch::{prefetch_at, prefetch_front};
use crate::resources::Width;
use crate::shared::Common;
use crate::slab::Slab;
use crate::{AppId, AskId, Blacklist, Guarantee, Party, Policy, Standing, Totals};
use smallvec::SmallVec;
use std::sync::Arc;

pub(super) const ROOT: u32 = 0;

/// The fields are in order of how often a grant touches them.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Account {
    pub parent: u32,
    seat: u32,
    /// The bracket's winner, if `chosen_for` is the set of open classes.
    choice: u32,
    chosen_for: u32,
    /// A guess at the line that ranks first beneath it.
    first: u32,
    /// At least the classes that lines beneath it wait for.
    pub wanted: u32,
    is_app: bool,
    stale: bool,
    /// Whether it is in `Accounts::touched_apps` or `touched_groups`.
    pub touched: bool,
    /// Whether it is in `Accounts::unposted`.
    unposted: bool,
    /// Of how many grants one is beneath it, if all were served alike.
    spacing: u8,
    rank: u64,
    /// The worst rank that a child had when served, since the last publication.
    pub served: u64,
    pub terms: Terms,
    /// The hard limits over an application.
    pub limits: SmallVec<[u32; 4]>,
    pub app: App,
    /// On all shards, as far as this one knows. Reservations count, and preemption's victims do not.
    pub used: Totals,
    pub bracket: Bracket,
    pub sharing: Sharing,
    /// An application's lines that are not in its bracket.
    pub shelf: Vec<u32>,
    /// Reservations here, less victims here: by how much `used` differs from the containers.
    pub promised: Totals,
    pub party: Party,
    pub preemptable: bool,
}

/// What only an application's account has.
#[derive(Debug, Default)]
pub(super) struct App {
    pub id: AppId,
    pub blacklist: Option<Arc<Blacklist>>,
    /// How many asks are in its lines.
    pub asks: u32,
    /// Counts asks, to order those of equal priority.
    pub arrivals: u32,
    /// The highest priority number among the asks whose home is here.
    pub last_priority: Option<i32>,
    /// At least the classes of its parked lines.
    pub parked_classes: u32,
    /// Whether it is in `Accounts::active`.
    pub active: bool,
    pub removed: bool,
    /// Its only ask here, if that has had its ration.
    pub paused: Option<AskId>,
}

/// How an account's usage is kept in step with the other shards.
#[derive(Debug)]
pub(super) struct Sharing {
    pub common: Arc<Common>,
    /// The part of `used` that is on other shards.
    pub elsewhere: Totals,
    /// What this shard has added to the tally.
    pub published: Totals,
    /// The last review that looked at it, and whether that found it passed over.
    pub reviewed: u64,
    pub passed_over: bool,
}

impl Account {
    pub fn used_here(&self) -> Totals {
        self.used - self.sharing.elsewhere
    }

    /// What its containers on this shard add up to.
    pub fn held_here(&self) -> Totals {
        self.used_here() - self.promised
    }

    /// Fetches all that a release touches.
    #[inline(always)]
    pub fn prefetch_usage(&self) {
        prefetch_front(self, std::mem::offset_of!(Self, used) + 2 * size_of::<i64>());
    }

    /// Fetches all that a grant touches, but for its bracket's blocks and its guarantee.
    #[inline(always)]
    pub fn prefetch_front(&self) {
        self.prefetch_usage();
        self.bracket.prefetch_front();
    }

    /// Fetches those too, once the front has come.
    #[inline(always)]
    fn prefetch_rest(&self) {
        self.bracket.prefetch_blocks();
        if let Some(floor) = &self.terms.guarantee {
            prefetch_front(&**floor, 1);
        }
    }

    #[inline(always)]
    pub fn lines(&self, on_shelf: bool) -> usize {
        if on_shelf { self.shelf.len() } else { self.bracket.len() }
    }
}

#[derive(Debug)]
pub(super) struct Accounts<P> {
    pub table: Slab<Account>,
    /// Each queue's or user's account. Parents come first.
    pub groups: Vec<u32>,
    promises: Vec<Promise>,
    /// The queues that have a guarantee. Parents come first.
    pub guaranteed: Vec<u32>,
    /// By application, its generation and its account.
    apps: Vec<(u32, u32)>,
    /// The applications with asks here, and some that had them lately.
    pub active: Vec<u32>,
    /// The accounts whose usage here has changed since it was last published.
    pub touched_apps: Vec<u32>,
    pub touched_groups: Vec<u32>,
    stale: Vec<u32>,
    /// The accounts whose parents have yet to hear of releases.
    unposted: Vec<u32>,
    /// What each of those used before them, resource by resource.
    posted: Vec<i64>,
    pub capacity: Totals,
    /// What closed nodes offered before they closed.
    pub withheld: Totals,
    /// Whether the capacity, guarantees or tilt have changed since shares were scaled to them.
    pub unscaled: bool,
    pub tilt: Tilt,
    scale: Scale,
    pub width: Width,
    policy: P,
}

impl<P: Policy> Accounts<P> {
    pub fn new(width: Width, policy: P) -> Self {
        let (table, groups, apps, active, touched_apps, touched_groups, stale, capacity, scale) =
            Default::default();
        Self {
            table,
            groups,
            promises: Vec::new(),
            guaranteed: Vec::new(),
            apps,
            active,
            touched_apps,
            touched_groups,
            stale,
            unposted: Vec::new(),
            posted: Vec::new(),
            capacity,
            withheld: Totals::default(),
            unscaled: false,
            tilt: Tilt::default(),
            scale,
            width,
            policy,
        }
    }

    pub fn add_group(
        &mut self,
        parent: Option<u32>,
        party: Party,
        charter: Charter,
        common: Arc<Common>,
    ) {
        let account = self.add(parent.unwrap_or(NONE), party, charter.terms, common);
        self.table[account].preemptable = charter.preemptable;
        self.unscaled |= charter.promise.guarantee != Guarantee::None;
        self.groups.push(account);
        self.promises.push(charter.promise);
    }

    pub fn recharter(&mut self, group: u32, charter: Charter) {
        let index = self.groups[group as usize];
        let account = &mut self.table[index];
        (account.terms, account.preemptable) = (charter.terms, charter.preemptable);
        (self.promises[group as usize], self.unscaled) = (charter.promise, true);
        self.mark_stale(index);
    }

    pub fn add_app(&mut self, id: AppId, seat: Seat, common: Arc<Common>) {
        let index = self.add(seat.group, Party::App(id), seat.terms, common);
        (self.table[index].app.id, self.table[index].limits) = (id, seat.limits);
        *entry(&mut self.apps, id.index) = (id.generation, index);
    }

    /// Gives an application a new place and terms. Nothing may be promised to it or from it.
    pub fn reseat(&mut self, app: u32, seat: Seat) {
        let Account { parent: old, seat: old_seat, .. } = self.table[app];
        let (parent, held) = (self.groups[seat.group as usize], self.table[app].used_here());
        self.shift(app, -held);
        self.table[old].bracket.unseat(old_seat);
        self.mark_stale(old);
        let place = self.seat(parent, app);
        let account = &mut self.table[app];
        (account.parent, account.seat, account.terms, account.limits) =
            (parent, place, seat.terms, seat.limits);
        self.shift(app, held);
    }

    fn add(&mut self, group: u32, party: Party, terms: Terms, common: Arc<Common>) -> u32 {
        let parent = self.group(group).unwrap_or(NONE);
        let (elsewhere, published) = Default::default();
        let account = self.table.insert(Account {
            parent,
            seat: NONE,
            choice: NONE,
            chosen_for: 0,
            first: NONE,
            wanted: 0,
            is_app: terms.level == crate::Level::App,
            stale: false,
            touched: false,
            unposted: false,
            spacing: 1,
            rank: 0,
            served: 0,
            used: Totals::default(),
            terms,
            limits: SmallVec::new(),
            app: App::default(),
            bracket: Bracket::default(),
            sharing: Sharing { common, elsewhere, published, reviewed: 0, passed_over: false },
            shelf: Vec::new(),
            promised: Totals::default(),
            party,
            preemptable: true,
        });
        if parent != NONE {
            self.table[account].seat = self.seat(parent, account);
        }
        account
    }

    fn seat(&mut self, parent: u32, child: u32) -> u32 {
        let bracket = &mut self.table[parent].bracket;
        let unranked = bracket.only_child();
        let seat = bracket.seat(child);
        if let Some(sibling) = unranked.filter(|&sibling| !self.table[sibling].app.removed) {
            self.mark_stale(sibling);
        }
        seat
    }

    /// The account of a queue or user, by its number in the cluster.
    pub fn group(&self, group: u32) -> Option<u32> {
        self.groups.get(group as usize).copied()
    }

    /// An account and those above it.
    pub fn lineage(&self, index: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(index), |&index| {
            Some(self.table[index].parent).filter(|&parent| parent != NONE)
        })
    }

    /// What the whole cluster has free, as far as this shard knows.
    pub fn free(&self) -> Totals {
        self.capacity - self.table[ROOT].used
    }

    /// The most that open nodes may have free, since some of what is used may be on closed ones.
    pub fn most_free(&self) -> Totals {
        self.free() + self.withheld
    }

    #[inline(always)]
    pub fn find(&self, app: AppId) -> Option<u32> {
        let &(generation, account) = self.apps.get(app.index as usize)?;
        (generation == app.generation && account != ROOT).then_some(account)
    }

    #[inline(always)]
    pub fn prefetch_listing(&self, app: AppId) {
        prefetch_at(&self.apps, app.index());
    }

    /// Makes an application unknown. Its account stays until `retire`.
    pub fn forget(&mut self, account: u32) {
        let app = &mut self.table[account].app;
        app.removed = true;
        self.apps[app.id.index as usize].1 = ROOT;
        self.touch(account);
    }

    /// Frees a removed application's account if no container or list refers to it.
    #[inline(always)]
    pub fn retire(&mut self, index: u32) {
        if self.table[index].app.removed {
            self.retire_removed(index);
        }
    }

    #[cold]
    fn retire_removed(&mut self, index: u32) {
        let account = &mut self.table[index];
        let listed = account.app.active || account.touched || account.stale;
        if !listed && [account.used_here(), account.promised] == [Totals::default(); 2] {
            let (parent, seat) = (account.parent, std::mem::replace(&mut account.seat, NONE));
            (account.app, account.bracket) = Default::default();
            self.table[parent].bracket.unseat(seat);
            self.table[parent].chosen_for = 0;
            self.table.free(index);
        }
    }

    /// Drops from `active` the applications that have no asks.
    pub fn prune_active(&mut self) {
        let mut active = std::mem::take(&mut self.active);
        active.retain(|&index| {
            let app = &mut self.table[index].app;
            app.active = app.asks > 0;
            let stays = app.active;
            self.retire(index);
            stays
        });
        self.active = active;
    }

    #[inline(always)]
    pub fn mark_stale(&mut self, account: u32) {
        if !std::mem::replace(&mut self.table[account].stale, true) {
            self.stale.push(account);
        }
    }

    #[inline(always)]
    pub fn touch_group(&mut self, group: u32) {
        if !self.table[group].touched {
            self.table[group].touched = true;
            self.touched_groups.push(group);
        }
    }

    #[inline(always)]
    fn touch(&mut self, app: u32) {
        if !self.table[app].touched {
            self.table[app].touched = true;
            self.touched_apps.push(app);
        }
        self.touch_group(self.table[app].parent);
    }

    /// Sets a line's entry in its application's bracket.
    #[inline(always)]
    pub fn show_line(&mut self, app: u32, seat: u32, rank: u64, class: u32) {
        let account = &mut self.table[app];
        account.bracket.set(seat, rank, class);
        account.wanted |= class;
    }

    #[inline(always)]
    pub fn rank(&self, used: &Totals, terms: &Terms) -> u64 {
        self.policy.rank(&Standing { used, terms, cluster: &self.scale, width: self.width })
    }

    pub fn share(&self, index: u32) -> u64 {
        let Account { used, terms, .. } = &self.table[index];
        Standing { used, terms, cluster: &self.scale, width: self.width }.dominant_share()
    }

    pub fn is_settled(&self) -> bool {
        self.stale.is_empty() && !self.unscaled
    }

    fn rescale(&mut self) {
        self.scale = Scale::new(&self.capacity, self.tilt);
        if !self.guaranteed.is_empty()
            || self.promises.iter().any(|promise| promise.guarantee != Guarantee::None)
        {
            self.guaranteed.clear();
            let guarantees = guarantee::resolve(&self.promises, &self.capacity);
            for (&index, amounts) in self.groups.iter().zip(guarantees).skip(1) {
                let floor = &mut self.table[index].terms.guarantee;
                *floor = Floor::new(amounts, self.tilt);
                self.guaranteed.extend(floor.is_some().then_some(index));
            }
        }
        self.prune_active();
        for index in 0..self.active.len() {
            self.mark_stale(self.active[index]);
        }
    }
}
