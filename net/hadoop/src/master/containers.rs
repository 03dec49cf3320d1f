//! A master's containers, from their grant until it has been told of their end.
//!
//! Nothing here is ever more than one record for each container that the application holds or has
//! asked for, however long its master stays away.

use super::asks::{Asks, Origin};
use super::messages::{Contract, Due, Preemption, StrictContract, Victim};
use super::nodes::Nodes;
use super::places::{ANYWHERE, Places};
use super::table::Key;
use crate::records::{self, Container, ContainerStatus, Priority, Resource, ResourceRequest};
use creel_client::Session;
use creel_wire::allocate::Grant;
use creel_wire::master::Survivor;
use creel_wire::{AppId, Cause, ContainerNumber, Exit, NodeId, Size};
use hashbrown::{HashMap, HashSet};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use zerocopy::FromZeros;

/// The grants, and the ends, in one response. With the longest notes they fit Hadoop's frame.
pub const PER_RESPONSE: usize = 1 << 15;

/// A container that the master has, or is about to.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub grant: Grant,
    pub key: Key,
    /// How often it has been resized, unless it was granted before this session.
    pub version: Option<i32>,
}

#[derive(Debug)]
pub struct Containers {
    pub app: AppId,
    /// The cluster's named resources.
    pub resources: Vec<String>,
    /// Granted, and yet to be counted against the table.
    fresh: BTreeMap<ContainerNumber, (Grant, Origin)>,
    /// Released without the master's having seen them.
    hidden: HashSet<ContainerNumber>,
    pub held: HashMap<ContainerNumber, Held>,
    granted: VecDeque<Held>,
    ended: VecDeque<(ContainerNumber, Exit)>,
    pub preempting: BTreeSet<ContainerNumber>,
}

impl Containers {
    pub fn new(app: AppId, resources: Vec<String>) -> Self {
        let (fresh, hidden, held, granted, ended, preempting) = Default::default();
        Self { app, resources, fresh, hidden, held, granted, ended, preempting }
    }

    pub fn inherit(&mut self, Survivor { container, node }: Survivor, size: Size) -> Held {
        let (number, node, size) = (container.0.into(), node.0.into(), size.into());
        let grant = Grant { container: number, node, size, ..Grant::new_zeroed() };
        let held = Held { grant, key: Key { priority: 0, id: -1 }, version: None };
        self.held.insert(container, held);
        held
    }

    pub fn on_grant(&mut self, grant: Grant, origin: Origin) {
        self.fresh.insert(grant.container_number(), (grant, origin));
    }

    pub fn on_end(&mut self, number: ContainerNumber, exit: Exit, asks: &mut Asks) {
        self.preempting.remove(&number);
        if let Some((_, origin)) = self.fresh.remove(&number) {
            asks.settle(origin, None);
        } else if !self.hidden.remove(&number) {
            self.held.remove(&number);
            self.ended.push_back((number, exit));
        }
    }

    /// The nodes of fresh grants that must be located before those can be settled.
    pub fn strange_nodes(&self, nodes: &Nodes) -> Vec<NodeId> {
        let all = self.fresh.values().map(|(grant, _)| grant.node_id());
        BTreeSet::from_iter(all.filter(|&node| nodes.get(node).is_none())).into_iter().collect()
    }

    /// Sets aside for the master each fresh grant that its table wants, and releases the rest.
    pub fn settle(
        &mut self,
        asks: &mut Asks,
        places: &Places,
        nodes: &mut Nodes,
        session: &mut Session,
    ) {
        for (number, (grant, origin)) in std::mem::take(&mut self.fresh) {
            let node = nodes.get(grant.node_id());
            let node = node.map(|node| places.whereabouts(&node.contact, &node.rack));
            if asks.settle(origin, node.filter(|&node| !places.bars(node))) {
                let held = Held { grant, key: origin.key, version: Some(0) };
                nodes.open(grant.node_id());
                self.held.insert(number, held);
                self.granted.push_back(held);
            } else {
                self.hidden.insert(number);
                session.release(number);
            }
        }
    }

    pub fn id(&self, number: ContainerNumber) -> records::ContainerId {
        records::ContainerId::new(self.app, number)
    }

    pub fn record(&self, Held { grant, key, version }: &Held, nodes: &Nodes) -> Container {
        let node = nodes.get(grant.node_id()).expect("a container's node is located first");
        Container {
            id: self.id(grant.container_number()),
            node: node.id.clone(),
            node_http_address: node.address.clone(),
            resource: Resource::of(grant.size.into(), &self.resources),
            priority: Priority { priority: key.priority },
            token: Some(crate::token::container(self.app, grant, &node.address)),
            allocation_request_id: key.id,
            version: version.unwrap_or(0),
            ..Container::default()
        }
    }

    pub fn take_granted(&mut self, nodes: &Nodes) -> Vec<Container> {
        let count = self.granted.len().min(PER_RESPONSE);
        let records = self.granted.range(..count).map(|held| self.record(held, nodes)).collect();
        self.granted.drain(..count);
        records
    }

    /// Also returns those of which the manager must hear that they have been collected.
    pub fn take_ended(&mut self) -> (Vec<ContainerStatus>, Vec<ContainerNumber>) {
        // No end may overtake its grant.
        let count = if self.granted.is_empty() { self.ended.len().min(PER_RESPONSE) } else { 0 };
        let ends = self.ended.range(..count);
        let statuses = ends.map(|(number, exit)| ContainerStatus::ended(self.id(*number), exit));
        let statuses = statuses.collect();
        let unbidden = self.ended.drain(..count).filter(|(_, exit)| exit.cause != Cause::Released);
        (statuses, unbidden.map(|(number, _)| number).collect())
    }

    /// YARN's schedulers each send one kind of contract, and a master may heed only that.
    pub fn preemption(&self) -> Option<Preemption> {
        let victims = self.preempting.iter().filter_map(|number| self.held.get(number));
        let victims = victims.take(PER_RESPONSE);
        let due = |held: &Held| Due {
            request: ResourceRequest {
                priority: Priority { priority: held.key.priority },
                place: ANYWHERE.into(),
                capability: Resource::of(held.grant.size.into(), &self.resources),
                count: 1,
                ..ResourceRequest::default()
            },
        };
        let victim = |held: &Held| Victim { id: self.id(held.grant.container_number()) };
        let containers: Vec<_> = victims.clone().map(victim).collect();
        (!containers.is_empty()).then(|| Preemption {
            strict: StrictContract { containers: containers.clone() },
            negotiable: Contract { resources: victims.map(due).collect(), containers },
        })
    }
}
