//! One shard: some of the nodes, the asks that wait for them, and the step that matches the two.
//!
//! A step reads the mail (`inbox`), applies releases (`ledger`), wakes what they could serve
//! (`lots`, `limits`), grants (`pass`), and then tells the other shards (`review`, `outreach`).

mod accounts;
mod arrivals;
mod check;
mod foresight;
mod inbox;
mod intake;
mod ledger;
mod limits;
mod line_index;
mod lines;
mod lots;
mod nodes;
mod outreach;
mod pass;
mod peers;
mod placement;
mod review;
mod shapes;
mod visitors;

use crate::ids::bits;
use crate::locality::Place;
use crate::mail::{Note, Post};
use crate::resources::Width;
use crate::{AppId, AskId, Blacklist, ContainerId, Error, Fair, NodeId, Output, Policy};
use crate::{QueueId, Totals};
use fearless_simd::{Level, dispatch};
use hashbrown::HashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

/// A part of the engine that one thread drives.
///
/// Times are measured from any fixed moment, the same for all shards.
#[derive(Debug)]
pub struct Shard<P: Policy = Fair> {
    id: usize,
    simd: Level,
    now: Duration,
    locality_delay: Duration,
    /// Whether the last step left grants unmade.
    cut_short: bool,
    nodes: nodes::Nodes,
    accounts: accounts::Accounts<P>,
    shapes: shapes::Shapes,
    lines: lines::Lines,
    arrivals: arrivals::Arrivals,
    ledger: ledger::Ledger,
    limits: limits::Limits,
    peers: peers::Peers,
    outreach: outreach::Outreach,
    counts: check::Counts,
    foresight: foresight::Foresight,
    visitors: visitors::Visitors,
    place_lots: HashMap<Place, lots::Lot>,
    /// When asks widen.
    timers: BinaryHeap<Reverse<(Duration, AskId)>>,
    /// What mail that was read between steps produced.
    early_output: Output,
}

impl<P: Policy> Shard<P> {
    pub(crate) fn new(
        id: usize,
        posts: Arc<[Post]>,
        width: Width,
        locality_delay: Duration,
        policy: P,
    ) -> Self {
        let simd = Level::new();
        Self {
            id,
            simd,
            now: Duration::ZERO,
            locality_delay,
            cut_short: false,
            nodes: nodes::Nodes::new(width, simd),
            accounts: accounts::Accounts::new(width, policy),
            shapes: shapes::Shapes::new(width),
            lines: lines::Lines::default(),
            arrivals: arrivals::Arrivals::default(),
            ledger: ledger::Ledger::default(),
            limits: limits::Limits::default(),
            peers: peers::Peers::new(posts),
            outreach: outreach::Outreach::default(),
            counts: check::Counts::default(),
            foresight: foresight::Foresight::default(),
            visitors: visitors::Visitors::default(),
            place_lots: HashMap::new(),
            timers: BinaryHeap::new(),
            early_output: Output::default(),
        }
    }

    /// Frees a container at the next step of the shard that owns its node. Any shard takes any
    /// container, and one that is already free or lost is ignored.
    #[inline]
    pub fn release(&mut self, container: ContainerId) {
        self.outreach.events += 1;
        match container.0.shard() {
            owner if owner == self.id => self.ledger.releases.push(container),
            owner => self.peers.batch(owner).releases.push(container),
        }
    }

    /// Replaces an application's blacklist. It binds every later ask, and earlier ones from each
    /// shard's next step.
    pub fn set_blacklist(&mut self, app: AppId, blacklist: Blacklist) -> Result<(), Error> {
        self.account_of(app)?;
        let list = (!blacklist.is_empty()).then(|| Arc::new(blacklist));
        for shard in bits(self.peers.everyone() & !(1 << self.id)) {
            self.peers.batch(shard).notes.push(Note::Blacklist(app, list.clone()));
        }
        self.apply_blacklist(app, list);
        self.outreach.events += 1;
        Ok(())
    }

    /// Applies all that has happened, grants what can be granted, and appends to `output`.
    ///
    /// A step is bounded, so that its caller stays responsive. Returns whether it left grants unmade.
    pub fn step(&mut self, now: Duration, output: &mut Output) -> bool {
        self.now = self.now.max(now);
        output.grants.append(&mut self.early_output.grants);
        output.lost.append(&mut self.early_output.lost);
        // What the caller has just asked and released for other shards must not wait for this pass.
        self.peers.flush();
        self.receive(output);
        self.apply_releases();
        self.widen_due();
        if let Some(grown) = self.nodes.room.take_grown() {
            self.wake_sizes(&grown);
        }
        self.settle_limits();
        let reviewing = self.begin_review();
        self.cut_short = dispatch!(self.simd, simd => self.pass(simd, output));
        self.settle_limits();
        let eventful = std::mem::take(&mut self.outreach.events) > 0;
        let quiet = self.is_quiet(eventful);
        self.publish(reviewing || quiet);
        if reviewing && !self.cut_short {
            self.finish_review();
        }
        self.cover(quiet);
        self.peers.flush();
        self.cut_short
    }

    /// When to step next, if no mail comes first: a time that has passed if there is work to do,
    /// and `None` if there never will be. From this call on, mail wakes the shard's waker.
    pub fn next_step(&self) -> Option<Duration> {
        if !self.is_idle() || !self.peers.posts[self.id].inbox.may_sleep() {
            return Some(self.now);
        }
        let widening = self.timers.peek().map(|&Reverse((due, _))| due);
        widening.into_iter().chain(self.quiet_deadline()).min()
    }

    /// Says how to wake the thread that steps this shard. Only the first call counts.
    pub fn set_waker(&self, waker: Waker) {
        self.peers.posts[self.id].inbox.set_waker(waker);
    }

    /// How much more an application could hold, by the cluster's free space and its hard limits.
    pub fn headroom(&self, app: AppId) -> Option<Totals> {
        let limits = &self.accounts.table[self.accounts.find(app)?].limits;
        let mut headroom = self.accounts.capacity - self.accounts.table[accounts::ROOT].used;
        for &limit in limits {
            let pool = self.limits.table[limit as usize].allowance.pool();
            headroom = Totals(std::array::from_fn(|r| headroom.0[r].min(pool.0[r])));
        }
        Some(Totals(headroom.0.map(|amount| amount.max(0))))
    }

    /// What is booked on a node, if this shard owns it.
    pub fn node_usage(&self, node: NodeId) -> Option<Totals> {
        Some(self.nodes.used(self.nodes.layout.slot(node)?))
    }

    /// What an application holds on this shard's nodes.
    pub fn app_usage(&self, app: AppId) -> Option<Totals> {
        Some(self.accounts.table[self.accounts.find(app)?].used_here())
    }

    /// What a queue holds on this shard's nodes.
    pub fn queue_usage(&self, queue: QueueId) -> Option<Totals> {
        Some(self.accounts.table[self.accounts.group(queue.0)?].used_here())
    }

    fn is_idle(&self) -> bool {
        !self.cut_short
            && self.outreach.events == 0
            && self.accounts.is_settled()
            && !self.peers.has_unsent()
    }

    #[inline(always)]
    fn account_of(&mut self, app: AppId) -> Result<u32, Error> {
        self.accounts.find(app).map_or_else(|| self.account_in_mail(app), Ok)
    }

    /// Looks for an application that was added since the last step.
    #[cold]
    fn account_in_mail(&mut self, app: AppId) -> Result<u32, Error> {
        let mut output = std::mem::take(&mut self.early_output);
        self.receive(&mut output);
        self.early_output = output;
        self.accounts.find(app).ok_or(Error::UnknownApp)
    }
}
