//! Random masters, checked against YARN's table written down plainly.
//!
//! A master keeps its requests as Hadoop's client library does. Between its calls containers are
//! granted, end and are lost, and it may or may not have reached the gateway when the next call does.

use super::world::{NODE_SIZE, NODES, World};
use super::{number, row};
use crate::master::messages::{AllocateRequest, AllocateResponse};
use crate::records::{Container, ContainerId, NodeId, ResourceRequest};
use creel_wire::Cause;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A priority and a request id. The priority decides the size, and the id whether it is strict.
type Key = (i32, i64);

fn memory(key: Key) -> i64 {
    512 << key.0
}

fn is_relaxed(key: Key) -> bool {
    key.1 == 0
}

fn host_and_rack(node: u32) -> [String; 2] {
    [format!("h{}", node / 2), format!("/r{}", node / 4)]
}

/// By key and name: a count above 0, and `relaxLocality`.
#[derive(Clone, Debug, Default)]
struct YarnTable(BTreeMap<(Key, String), (i32, bool)>);

impl YarnTable {
    fn set(&mut self, row: &ResourceRequest) {
        let name = ((row.priority.priority, row.allocation_request_id), row.place.clone());
        self.0.insert(name, (row.count, row.relax_locality));
        self.0.retain(|_, (count, _)| *count > 0);
    }

    /// Counts a container down, if YARN could grant it.
    fn take(&mut self, key: Key, node: u32) -> bool {
        let [host, rack] = host_and_rack(node);
        let relaxes = |name: &str| self.0.get(&(key, name.into())).map(|&(_, relaxes)| relaxes);
        let counted = match (relaxes(&host), relaxes(&rack), relaxes("*")) {
            (Some(_), Some(_), Some(_)) => vec![host, rack, "*".into()],
            (_, Some(true), Some(_)) => vec![rack, "*".into()],
            (_, None, Some(true)) => vec!["*".into()],
            _ => return false,
        };
        counted.into_iter().for_each(|name| self.0.get_mut(&(key, name)).unwrap().0 -= 1);
        self.0.retain(|_, (count, _)| *count > 0);
        true
    }
}

#[derive(Default)]
struct Master {
    /// The rows that each request adds one to.
    requests: Vec<(Key, BTreeSet<String>)>,
    touched: BTreeSet<(Key, String)>,
    next: AllocateRequest,
    blacklist: BTreeSet<String>,
    table: YarnTable,
    held: BTreeMap<u64, ContainerId>,
    tokens: Vec<NodeId>,
    received: usize,
}

impl Master {
    fn add_request(&mut self, rng: &mut Rng) {
        let key = (rng.i32(0..2), rng.i64(0..3));
        let mut names = BTreeSet::from(["*".into()]);
        // Some of these hosts have no agent.
        for _ in 0..rng.u32(u32::from(!is_relaxed(key))..3) {
            let [host, rack] = host_and_rack(rng.u32(0..NODES + 2));
            names.extend([rack].into_iter().chain((key.1 < 2).then_some(host)));
        }
        self.touched.extend(names.iter().map(|name| (key, name.clone())));
        self.requests.push((key, names));
    }

    fn remove_request(&mut self, at: usize) {
        let (key, names) = self.requests.swap_remove(at);
        self.touched.extend(names.into_iter().map(|name| (key, name)));
    }

    fn flip_blacklist(&mut self, name: String) {
        let list = &mut self.next.blacklist;
        [&mut list.additions, &mut list.removals].iter_mut().for_each(|l| l.retain(|n| *n != name));
        match self.blacklist.insert(name.clone()) {
            true => list.additions.push(name),
            false => list.removals.extend(self.blacklist.take(&name)),
        }
    }

    fn bars(&self, node: u32) -> bool {
        host_and_rack(node).iter().any(|name| self.blacklist.contains(name))
    }

    fn call(&mut self, world: &mut World) -> (AllocateRequest, AllocateResponse) {
        let mut call = std::mem::take(&mut self.next);
        for (key, name) in std::mem::take(&mut self.touched) {
            let count = self.requests.iter().filter(|r| r.0 == key && r.1.contains(&name)).count();
            let relax_locality =
                is_relaxed(key) || name.starts_with('h') || name != "*" && key.1 == 2;
            let mut row = row(key.0, &name, memory(key), count as i32);
            (row.allocation_request_id, row.relax_locality) = (key.1, relax_locality);
            self.table.set(&row);
            call.asks.push(row);
        }
        call.response_id = world.response_id;
        let response = world.allocate(call.clone()).unwrap();
        self.tokens.extend(response.node_tokens.iter().map(|token| token.node.clone()));
        response.granted.iter().for_each(|container| self.receive(container));
        for status in &response.ended {
            assert!(self.held.remove(&number(status.id)).is_some(), "an end of what it never had");
        }
        (call, response)
    }

    fn receive(&mut self, container: &Container) {
        let key = (container.priority.priority, container.allocation_request_id);
        let node = container.node.port as u32;
        assert!(self.table.take(key, node), "{key:?} on {node} is not in {:?}", self.table);
        assert!(!self.bars(node) && self.tokens.contains(&container.node));
        assert_eq!(container.resource.memory, memory(key));
        assert!(self.held.insert(number(container.id), container.id).is_none());
        self.received += 1;
        let [host, rack] = host_and_rack(node);
        let names = [host, rack, "*".into()].into_iter();
        let matching = |name| self.requests.iter().position(|r| r.0 == key && r.1.contains(&name));
        let at = names.filter_map(matching).next().expect("it has asked for no more");
        self.remove_request(at);
    }
}

/// Returns how many containers the master got.
fn run(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let (mut world, mut master) = (World::new([1, 3][rng.usize(..2)]), Master::default());
    for _ in 0..150 {
        match rng.u32(0..12) {
            0 | 1 => (0..rng.u32(1..12)).for_each(|_| master.add_request(&mut rng)),
            2 if !master.requests.is_empty() => {
                master.remove_request(rng.usize(..master.requests.len()));
            }
            3 => master.next.releases.extend(rng.choice(master.held.values())),
            4 => rng.choice(world.booked.keys().copied()).into_iter().for_each(|container| {
                world.end(container, Cause::NodeLost, -1);
            }),
            5 if rng.bool() => {
                master.flip_blacklist(host_and_rack(rng.u32(..NODES))[rng.usize(..2)].clone());
            }
            6 | 7 => {
                world.now += Duration::from_millis(rng.u64(..1500));
                world.turn();
            }
            8 => world.hear(),
            _ => {
                let (call, response) = master.call(&mut world);
                if rng.u32(..5) == 0 {
                    assert_eq!(world.send(call), Ok(response));
                }
            }
        }
    }
    // Until it has nothing more to say, and has waited out every delay.
    let mut quiet_calls = 0;
    while quiet_calls < 5 {
        world.now += Duration::from_secs(1);
        (0..3).for_each(|_| world.turn());
        let (call, response) = master.call(&mut world);
        let is_quiet = call.asks.is_empty() && response.granted.is_empty();
        quiet_calls = if is_quiet { quiet_calls + 1 } else { 0 };
    }
    assert_eq!(Vec::from_iter(world.booked.keys()), Vec::from_iter(master.held.keys()));
    for node in (0..NODES).filter(|&node| !master.bars(node)) {
        let here = world.booked.values().filter(|grant| grant.node.0 == node);
        let is_full = here.count() as u32 * 1000 == NODE_SIZE.millicores();
        for &(key, _) in master.table.0.keys().filter(|_| !is_full) {
            let could_have = master.table.clone().take(key, node);
            assert!(!could_have, "{key:?} could be on {node}: {:?}", master.table);
        }
    }
    master.received
}

#[test]
fn a_master_gets_all_that_yarns_table_allows_and_nothing_else() {
    let received = (0..150).map(|seed| {
        eprintln!("seed {seed}");
        run(seed)
    });
    assert!(received.sum::<usize>() > 5_000);
}
