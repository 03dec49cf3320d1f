//! Plays a script on the engine and the reference together, and checks every grant.

use crate::reference::{self, Account, Amounts, Container, Node, Reference, Row, Tier, fits};
use crate::script::{Event, Script};
use creel_engine::*;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub struct Run {
    /// Whether the reference can say what must be granted, and not only what may be.
    is_exact: bool,
    queues: Vec<(QueueId, usize)>,
    noticed: BTreeSet<ContainerId>,
    cluster: Cluster,
    shards: Vec<Shard>,
    model: Reference,
    leaves: Vec<(QueueId, usize)>,
    users: BTreeMap<(usize, u32), usize>,
    apps: Vec<(AppId, usize)>,
    asks: Vec<AskId>,
    /// Grants since the last settling, as an ask and a node.
    fresh: Vec<(usize, u32)>,
    pub grants: usize,
}

fn resources([memory, cpu, gpu]: Amounts) -> Resources {
    Resources([memory as u32, cpu as u32, gpu as u32, 0, 0, 0, 0, 0])
}

fn pick<T: Copy>(all: impl ExactSizeIterator<Item = T>, number: usize) -> Option<T> {
    let index = number.checked_rem(all.len())?;
    { all }.nth(index)
}

fn locality(nodes: &[Row], racks: &[Row]) -> Locality {
    match (nodes, racks) {
        ([], []) => Locality::Anywhere,
        ([Row { place, left: u32::MAX, .. }], []) => Locality::Node(NodeId(*place)),
        ([], [Row { place, left: u32::MAX, open: true }]) => Locality::Rack(RackId(*place)),
        _ => {
            let table = nodes
                .iter()
                .fold(Table::default(), |table, row| table.node(NodeId(row.place), row.left));
            let add = |table: Table, row: &Row| match row.open {
                true => table.rack(RackId(row.place), row.left),
                false => table.closed_rack(RackId(row.place), row.left),
            };
            racks.iter().fold(table, add).into()
        }
    }
}

impl Run {
    pub fn play(script: &Script) -> Self {
        let &Script { shards, placement, promises, .. } = script;
        let delay = Duration::from_millis(script.delay_ms);
        let preemption = promises.then_some(Duration::from_millis(200));
        let config = Config {
            shards,
            resources: 3,
            locality_delay: delay,
            gpu: Some(2),
            placement,
            reservations: promises,
            preemption,
        };
        let (cluster, shards) = Cluster::new(config, Standard).unwrap();
        let model = Reference { delay, ..Reference::default() };
        let (queues, noticed, leaves, users, apps, asks, fresh) = Default::default();
        let mut run = Self {
            is_exact: !promises,
            queues,
            noticed,
            cluster,
            shards,
            model,
            leaves,
            users,
            apps,
            asks,
            fresh,
            grants: 0,
        };
        run.queues =
            vec![(QueueId::ROOT, run.account(None, Level::Queue, QueueSpec::default(), 0))];
        run.leaves = run.queues.clone();
        for (parent, spec) in &script.queues {
            let parent = run.queues[parent % run.queues.len()];
            let queue = (
                run.cluster.add_queue(parent.0, spec.clone()).unwrap(),
                run.account(Some(parent.1), Level::Queue, spec.clone(), 0),
            );
            run.queues.push(queue);
            run.leaves.retain(|&leaf| leaf != parent);
            run.leaves.push(queue);
        }
        for event in &script.events {
            run.apply(event.clone());
            run.audit();
        }
        run.settle();
        run
    }

    /// Checks that its script gives the same grants again.
    pub fn check_replay(&self, script: &Script) {
        let again = Self::play(script);
        assert_eq!(again.grants, self.grants);
        for (shard, replay) in self.shards.iter().zip(&again.shards) {
            assert_eq!(shard.audit().compare_replay(&replay.audit()), None);
        }
    }

    fn audit(&self) {
        assert_eq!(audit(self.shards.iter().map(Shard::audit)), []);
    }

    fn account(
        &mut self,
        parent: Option<usize>,
        level: Level,
        spec: QueueSpec,
        user: u32,
    ) -> usize {
        self.model.accounts.push(Account {
            parent,
            level,
            spec,
            user: UserId(user),
            priority: 0,
            barred_nodes: vec![],
            barred_racks: vec![],
        });
        self.model.accounts.len() - 1
    }

    fn user(&mut self, queue: usize, user: u32) -> usize {
        let known = self.users.get(&(queue, user)).copied();
        let account = known
            .unwrap_or_else(|| self.account(Some(queue), Level::User, QueueSpec::default(), user));
        *self.users.entry((queue, user)).or_insert(account)
    }

    fn home(&mut self, app: usize) -> &mut Shard {
        let shards = self.shards.len();
        &mut self.shards[app % shards]
    }

    fn apply(&mut self, event: Event) -> Option<()> {
        // The reference cannot judge a grant that was on its way when the rules changed.
        use Event::{Blacklist as Bar, Leave, Move, Node as Join, SetQueue};
        if matches!(event, Join { .. } | Leave { .. } | Bar { .. } | SetQueue { .. } | Move { .. })
        {
            if self.shards.len() > 1 || matches!(event, Leave { .. }) {
                self.settle();
            }
            self.fresh.clear();
            self.cancel_gangs();
        }
        match event {
            Event::Ask { app, size, count, priority, nodes, racks, relax, selector, role } => {
                let ((id, app), now) = (pick(self.apps.iter().copied(), app)?, self.model.now);
                let relax = relax || nodes.is_empty() && racks.is_empty();
                let (locality, tag) = (locality(&nodes, &racks), self.asks.len() as u64);
                let ask = self.home(app).ask(
                    id,
                    Ask {
                        size: resources(size),
                        count,
                        priority,
                        locality,
                        relax,
                        tag,
                        selector,
                        role,
                    },
                    now,
                );
                self.asks.push(ask.unwrap());
                let remaining = count.into();
                self.model.asks.push(reference::Ask {
                    app,
                    size,
                    remaining,
                    priority,
                    nodes,
                    racks,
                    relax,
                    since: now,
                    selector,
                    is_gang: role == Role::Gang,
                });
            }
            Event::Change { ask, by } => {
                let ask = pick(0..self.asks.len(), ask)?;
                let (id, reference::Ask { app, remaining, is_gang, .. }) =
                    (self.asks[ask], self.model.asks[ask].clone());
                self.apps.iter().find(|known| known.1 == app)?;
                let changed = self.home(app).change(id, by);
                let expected = if remaining == 0 || is_gang && by > -remaining {
                    0
                } else {
                    by.max(-remaining)
                };
                assert!(
                    changed.by == expected || self.shards.len() > 1,
                    "{changed:?} is not {expected}"
                );
                self.model.asks[ask].remaining += changed.by;
            }
            Event::Release { container } => {
                let id = pick(self.model.containers.keys().copied(), container)?;
                self.model.containers.remove(&id);
                // Any shard takes it, and a repeat is harmless.
                self.home(container).release(id);
                self.home(container / 7).release(id);
            }
            Event::Shrink { container, size } => {
                let id = pick(self.model.containers.keys().copied(), container)?;
                let held = &mut self.model.containers.get_mut(&id)?.size;
                *held = [held[0].min(size[0]), held[1].min(size[1]), held[2]];
                let (size, shard) = (resources(*held), container % self.shards.len());
                self.shards[shard].reshape(id, size, None);
                self.settle();
            }
            Event::SetQueue { queue, spec } => {
                let (queue, account) = pick(self.queues[1..].iter().copied(), queue)?;
                self.cluster.set_queue(queue, *spec.clone()).unwrap();
                self.model.accounts[account].spec = *spec;
            }
            Event::Move { app, queue } => {
                let ((id, app), (queue, account)) = (
                    pick(self.apps.iter().copied(), app)?,
                    pick(self.leaves.iter().copied(), queue)?,
                );
                self.cluster.move_app(id, queue).unwrap();
                self.model.accounts[app].parent =
                    Some(self.user(account, self.model.accounts[app].user.0));
            }
            Event::Prioritise { app, priority } => {
                let (id, app) = pick(self.apps.iter().copied(), app)?;
                self.cluster.set_priority(id, priority).unwrap();
                self.model.accounts[app].priority = priority;
            }
            Event::Step { shard } => self.step(shard % self.shards.len()),
            Event::Wait { ms } => self.model.now += Duration::from_millis(ms),
            Event::Settle => self.settle(),
            Event::AddApp { queue, user } => {
                let (queue, account) = pick(self.leaves.iter().copied(), queue)?;
                let id = self.cluster.add_app(queue, UserId(user)).unwrap();
                let parent = self.user(account, user);
                let app = self.account(Some(parent), Level::App, QueueSpec::default(), user);
                self.apps.push((id, app));
            }
            Event::RemoveApp { app } => {
                let (id, app) = self.apps.remove(pick(0..self.apps.len(), app)?);
                self.cluster.remove_app(id).unwrap();
                // As the manager does: a limit that is set later would not know of these.
                let held: Vec<_> =
                    self.model.containers.extract_if(.., |_, held| held.app == app).collect();
                held.into_iter().for_each(|(id, _)| self.home(app).release(id));
                self.model
                    .asks
                    .iter_mut()
                    .filter(|ask| ask.app == app)
                    .for_each(|ask| ask.remaining = 0);
            }
            Event::Blacklist { app, nodes, racks } => {
                let (id, app) = pick(self.apps.iter().copied(), app)?;
                let list = Blacklist::new(
                    nodes.iter().copied().map(NodeId),
                    racks.iter().copied().map(RackId),
                );
                self.home(app).set_blacklist(id, list).unwrap();
                let account = &mut self.model.accounts[app];
                (account.barred_nodes, account.barred_racks) = (nodes, racks);
                self.step(app % self.shards.len());
            }
            Event::Node { node, rack, capacity, traits } => match self.model.nodes.get_mut(&node) {
                Some(known) => {
                    known.capacity = capacity;
                    self.cluster.resize_node(NodeId(node), resources(capacity)).unwrap();
                }
                None => {
                    self.model.last_racks.insert(node, rack);
                    self.model.nodes.insert(node, Node { rack, capacity, traits });
                    self.cluster
                        .add_node_with(NodeId(node), RackId(rack), resources(capacity), traits)
                        .unwrap();
                }
            },
            Event::Leave { node } => {
                self.model.nodes.remove(&node)?;
                self.cluster.remove_node(NodeId(node)).unwrap();
                let lost =
                    self.model.containers.extract_if(.., |_, container| container.node == node);
                let lost: Vec<_> = lost.map(|(id, _)| id).collect();
                assert_eq!(self.step_until_quiet(), lost);
            }
        }
        Some(())
    }

    /// A gang's members may have been booked long before they come out.
    fn cancel_gangs(&mut self) {
        for ask in 0..self.asks.len() {
            if self.model.asks[ask].is_gang && self.model.asks[ask].remaining > 0 {
                self.apply(Event::Change { ask, by: i64::MIN });
            }
        }
        if !self.is_exact {
            self.settle();
        }
    }

    /// A notice comes first, and is followed by one answer. What is killed is released at once.
    fn take_eviction(&mut self, Eviction { container, stage, .. }: Eviction) {
        assert!(!self.is_exact, "there is no preemption");
        if self.model.containers.contains_key(&container) {
            let is_in_order = if stage == Stage::Notice {
                self.noticed.insert(container)
            } else {
                self.noticed.remove(&container)
            };
            assert!(is_in_order, "{stage:?} is out of order");
        }
        if stage == Stage::Kill {
            self.model.containers.remove(&container);
            self.shards[0].release(container);
        }
    }

    fn step(&mut self, shard: usize) {
        assert_eq!(self.step_with_losses(shard), []);
    }

    fn step_with_losses(&mut self, shard: usize) -> Vec<ContainerId> {
        let mut output = Output::default();
        self.shards[shard].step(self.model.now, &mut output);
        output.grants.iter().for_each(|grant| self.check_grant(grant));
        for ask in output.grants.iter().map(|grant| &self.model.asks[grant.tag as usize]) {
            assert!(!ask.is_gang || ask.remaining == 0, "{ask:?} was granted in part");
        }
        output.evictions.into_iter().for_each(|eviction| self.take_eviction(eviction));
        if self.shards.len() == 1 && self.is_exact {
            self.check_nothing_waits();
        }
        self.audit();
        output.lost.iter().map(|lost| lost.container).collect()
    }

    /// Steps until no shard has work that is due within a moment. Returns the lost containers.
    fn step_until_quiet(&mut self) -> Vec<ContainerId> {
        let mut lost = Vec::new();
        for _ in 0..10_000 {
            let due = (0..self.shards.len())
                .filter_map(|shard| Some((self.shards[shard].next_step()?, shard)));
            let soon =
                due.min().filter(|&(time, _)| time <= self.model.now + Duration::from_millis(1));
            let Some((time, shard)) = soon else {
                lost.sort();
                return lost;
            };
            self.model.now = self.model.now.max(time);
            lost.extend(self.step_with_losses(shard));
        }
        panic!("the shards never go quiet");
    }

    fn settle(&mut self) {
        assert_eq!(self.step_until_quiet(), []);
        if !self.is_exact {
            return;
        }
        self.check_nothing_waits();
        let parts: Vec<_> = self.shards.iter().map(Shard::audit).collect();
        let waiting: i64 = self.model.asks.iter().map(|ask| ask.remaining).sum();
        assert_eq!(parts.iter().map(|part| part.waiting).sum::<u64>(), waiting as u64);
        assert_eq!(
            parts.iter().map(|part| part.containers).sum::<u64>(),
            self.model.containers.len() as u64
        );
        self.check_priorities();
        self.fresh.clear();
    }

    fn check_nothing_waits(&self) {
        for ask in &self.model.asks {
            assert_eq!(self.model.best_tier(ask), None, "{ask:?} could be granted");
        }
    }

    fn check_grant(&mut self, grant: &Grant) {
        if self.apps.iter().all(|app| app.0 != grant.app) {
            return self.shards[0].release(grant.container);
        }
        let (index, node, model) = (grant.tag as usize, grant.node.0, &self.model);
        let ask = &model.asks[index];
        assert_eq!((grant.ask, grant.size), (self.asks[index], resources(ask.size)));
        assert!(ask.remaining > 0, "{ask:?} was granted too often");
        assert!(model.has_room(node, ask.size), "{ask:?} overfills node {node}");
        assert!(model.is_within_limits(ask), "{ask:?} passes a limit");
        let tier =
            model.tier(ask, node).unwrap_or_else(|| panic!("{ask:?} may not use node {node}"));
        let is_on_roomy_devices = grant.devices & !model.roomy_devices(node, ask.size[2]) == 0;
        assert!(
            is_on_roomy_devices
                && grant.devices.count_ones() == (ask.size[2] as u32).div_ceil(1000),
            "{ask:?} got {grant:?}"
        );
        if self.shards.len() == 1 && self.is_exact {
            assert_eq!(
                Some(tier),
                model.best_tier(ask),
                "{ask:?} has a better place than node {node}"
            );
            for (other, rival) in
                model.asks.iter().enumerate().filter(|(_, rival)| rival.remaining > 0)
            {
                let passed_over =
                    model.comes_before(other, index) && model.best_tier(rival).is_some();
                assert!(!passed_over, "{ask:?} was served before {rival:?}");
            }
        }
        let rack = model.nodes[&node].rack;
        let ask = &mut self.model.asks[index];
        ask.remaining -= 1;
        let node_rows =
            ask.nodes.iter_mut().filter(|row| row.place == node && tier == Tier::ListedNode);
        let rack_rows =
            ask.racks.iter_mut().filter(|row| row.place == rack && tier <= Tier::ListedRack);
        node_rows.chain(rack_rows).for_each(|row| row.left -= 1);
        let container = Container { app: ask.app, node, size: ask.size, devices: grant.devices };
        assert!(self.model.containers.insert(grant.container, container).is_none());
        self.fresh.push((index, node));
        self.grants += 1;
    }

    /// Checks, once all is quiet, that no ask took room that an older one of higher priority wanted.
    fn check_priorities(&self) {
        for &(index, node) in &self.fresh {
            let granted = &self.model.asks[index];
            for rival in self.model.asks[..index]
                .iter()
                .filter(|rival| rival.app == granted.app && rival.remaining > 0)
            {
                let could_use = self.model.delay.is_zero()
                    && fits(rival.size, granted.size)
                    && self.model.tier(rival, node).is_some();
                assert!(
                    !(could_use && rival.priority < granted.priority),
                    "{granted:?} overtook {rival:?}"
                );
            }
        }
    }
}
