//! One shard: some of the nodes, the asks that wait for them, and the step that matches the two.
//!
//! A step reads the mail (`inbox`), applies releases (`ledger`), wakes what they could serve
//! (`lots`, `limits`), keeps its promises (`reservations`, `victims`, `gangs`), grants (`pass`), makes
//! new promises (`overtaking`, `preemption`), and then tells the other shards (`review`, `outreach`).
//!
//! Most things here are named by a `u32`, which is a place in one of the shard's tables.
//!
//! | Name | What it numbers | Module |
//! |---|---|---|
//! | `app`, `queue` | an *account*: the usage and rank of an application, user or queue | `accounts` |
//! | `shape` | a size with its selector; like shapes share a `class`, which is a bit | `shapes` |
//! | `line` | an application's asks that any one node would serve alike | `lines` |
//! | `slot` of an ask, `asker`, `head` | this shard's copy of a waiting ask | `lines` |
//! | `slot` of a node | its place in the room tree; sixteen make a `block` | `layout` |
//! | `seat` | a line's or account's place in its parent's bracket | `accounts` |
//! | `index` of a container | its record | `ledger` |
//! | `limit` | a queue's or user's hard limit | `limits` |

mod accounts;
mod adoption;
mod arrivals;
mod attempts;
mod audit;
mod eligibility;
mod eviction_plan;
mod explain;
mod foresight;
mod gangs;
mod inbox;
mod intake;
mod kind;
mod layout;
mod ledger;
mod limits;
mod line_index;
mod lines;
mod lots;
mod mark;
mod nodes;
mod outreach;
mod overtaking;
mod pass;
mod patience;
mod peers;
mod placement;
mod preemption;
mod reservations;
mod review;
mod shapes;
mod spread;
mod tilt;
mod victims;
mod visitors;

use crate::ids::bits;
use crate::locality::Place;
use crate::mail::{Note, Post};
use crate::resources::Width;
use crate::shared::Turns;
use crate::{AppId, AskId, Blacklist, Config, ContainerId, Error, NodeId, Output, Policy};
use crate::{QueueId, Resources, Standard, Totals, Traffic};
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
#[repr(align(128))]
pub struct Shard<P: Policy = Standard> {
    id: usize,
    simd: Level,
    config: Config,
    now: Duration,
    /// `now`, as containers record it.
    mark: mark::Mark,
    /// Whether the last step left grants unmade.
    cut_short: bool,
    /// Whether it freed room or a turn too late to use them.
    must_step: bool,
    nodes: nodes::Nodes,
    accounts: accounts::Accounts<P>,
    shapes: shapes::Shapes,
    lines: lines::Lines,
    arrivals: Vec<arrivals::Arrival>,
    ledger: ledger::Ledger,
    limits: limits::Limits,
    peers: peers::Peers,
    outreach: outreach::Outreach,
    counts: audit::Counts,
    foresight: foresight::Foresight,
    visitors: visitors::Visitors,
    reservations: reservations::Reservations,
    patience: patience::Patience,
    patrol: preemption::Patrol,
    victims: victims::Victims,
    gangs: gangs::Gangs,
    turns: Arc<Turns>,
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
        turns: Arc<Turns>,
        config: Config,
        width: Width,
        policy: P,
    ) -> Self {
        let simd = Level::new();
        Self {
            id,
            simd,
            config,
            now: Duration::ZERO,
            mark: mark::Mark::default(),
            cut_short: false,
            must_step: false,
            nodes: nodes::Nodes::new(&config, width, simd),
            accounts: accounts::Accounts::new(width, policy),
            shapes: shapes::Shapes::new(width, config.gpu),
            lines: lines::Lines::default(),
            arrivals: Vec::new(),
            ledger: ledger::Ledger::default(),
            limits: limits::Limits::default(),
            peers: peers::Peers::new(id, posts),
            outreach: outreach::Outreach::default(),
            counts: audit::Counts::default(),
            foresight: foresight::Foresight::default(),
            visitors: visitors::Visitors::default(),
            reservations: reservations::Reservations::default(),
            patience: patience::Patience::default(),
            patrol: preemption::Patrol::default(),
            victims: victims::Victims::default(),
            gangs: gangs::Gangs::default(),
            turns,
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
        self.peers.batch(container.0.shard()).releases.push(container);
    }

    /// Changes a container's size, at once or at the next step of the shard that owns its node.
    ///
    /// To grow one, first ask strictly on its node, with [`Selector::ANY`](crate::Selector::ANY), for
    /// the difference. It then absorbs that grant, which needs no release. A size that the two do not
    /// cover, or with other GPUs, changes nothing but to release what was to be absorbed.
    pub fn reshape(
        &mut self,
        container: ContainerId,
        size: Resources,
        absorbing: Option<ContainerId>,
    ) {
        self.outreach.events += 1;
        let owner = container.0.shard();
        absorbing
            .filter(|other| other.0.shard() != owner)
            .into_iter()
            .for_each(|other| self.release(other));
        match owner == self.id {
            true => self.apply_reshape(container, size, absorbing),
            false => {
                self.peers.batch(owner).notes.push(Note::Reshape { container, size, absorbing })
            }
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
        (self.mark, self.must_step) = (mark::Mark::at(self.now), false);
        self.gangs.pass_over(output);
        output.append(&mut self.early_output);
        // What the caller has just asked and released for other shards must not wait for this pass.
        self.peers.flush();
        self.receive(output);
        self.apply_releases();
        self.widen_due();
        let has_grown = self.wake_sizes();
        self.tend_reservations(has_grown, output);
        self.tend_victims(output);
        self.tend_earmarks();
        self.settle_limits();
        self.tend_gangs(has_grown, output);
        let reviewing = self.begin_review();
        self.cut_short = dispatch!(self.simd, simd => self.pass(simd, output));
        let eventful = std::mem::take(&mut self.outreach.events) > 0;
        if self.has_passed() {
            self.look_for_turns(output);
        }
        self.patrol(eventful, output);
        self.collect_members(output);
        self.must_step |= self.may_have_futile_reservations(eventful);
        self.settle_limits();
        let quiet = self.is_quiet(eventful);
        self.publish(reviewing || quiet);
        self.stir_gangs();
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
        let promises = [
            self.reservations.next_stall(),
            self.limits.next_stall(),
            self.victims.next_kill,
            self.gangs.next_deadline(),
        ];
        let looks = [self.next_look_for_turns(), self.patrol.due]
            .map(|due| due.map(|due| due.max(self.gangs.yields_until.unwrap_or(due))));
        let looks =
            [widening, self.quiet_deadline(), self.gangs.yields_until].into_iter().chain(looks);
        looks.chain(promises).flatten().min().map(|due| due.max(self.now))
    }

    /// Says how to wake the thread that steps this shard. Only the first call counts.
    pub fn set_waker(&self, waker: Waker) {
        self.peers.posts[self.id].inbox.set_waker(waker);
    }

    /// How much more an application could hold, by the cluster's free space and its hard limits.
    pub fn headroom(&self, app: AppId) -> Option<Totals> {
        let limits = &self.accounts.table[self.accounts.find(app)?].limits;
        let mut headroom = self.accounts.free();
        for &limit in limits {
            let pool = self.limits.table[limit as usize].allowance.available();
            headroom = headroom.zip(pool, i64::min);
        }
        Some(headroom.at_least_zero())
    }

    /// What the whole cluster's nodes add up to, as of this shard's last step.
    pub fn capacity(&self) -> Totals {
        self.accounts.capacity
    }

    /// How much it has had to do with the other shards.
    pub fn traffic(&self) -> Traffic {
        let shared_writes = self.peers.traffic.shared_writes + self.limits.pool_writes;
        Traffic { shared_writes, ..self.peers.traffic }
    }

    /// How many nodes this shard owns.
    pub fn node_count(&self) -> usize {
        self.nodes.slots().count()
    }

    /// What is booked on a node, if this shard owns it.
    pub fn node_usage(&self, node: NodeId) -> Option<Totals> {
        Some(self.nodes.used(self.nodes.layout.slot(node)?))
    }

    /// What an application holds on this shard's nodes.
    pub fn app_usage(&self, app: AppId) -> Option<Totals> {
        Some(self.accounts.table[self.accounts.find(app)?].held_here())
    }

    /// What a queue holds on this shard's nodes.
    pub fn queue_usage(&self, queue: QueueId) -> Option<Totals> {
        Some(self.accounts.table[self.accounts.group(queue.0)?].held_here())
    }

    fn settle(&mut self) {
        dispatch!(self.simd, simd => self.accounts.settle(simd, self.shapes.open));
    }

    /// Whether the last pass left nothing that it could have granted.
    fn has_passed(&self) -> bool {
        !self.cut_short && !self.is_yielding()
    }

    fn is_idle(&self) -> bool {
        !(self.cut_short || self.must_step)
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
        self.peers.flush();
        self.accounts.find(app).ok_or(Error::UnknownApp)
    }
}
