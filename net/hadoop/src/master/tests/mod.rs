//! An attempt's logic, with no thread or socket.

mod model;
mod world;

use super::messages::*;
use super::request::{BAD_ASK, BAD_BLACKLIST, BAD_CALL, BAD_LABEL, BAD_RELEASE};
use crate::exception::NOT_SUPPORTED;
use crate::records::{ContainerId, Empty, NodeUpdate, Priority, Resource, ResourceRequest};
use creel_wire::client::{NodeContact, NodeState};
use creel_wire::master::MasterNotice;
use creel_wire::token::{Key, Secret};
use creel_wire::{AppId, Cause, ContainerNumber, User};
use std::time::Duration;
use world::{APP, KEY, NODES, World, contact};

const SECOND: Duration = Duration::from_secs(1);

fn size(memory: i64, virtual_cores: i32) -> Resource {
    Resource { memory, virtual_cores, named: Vec::new() }
}

fn row(priority: i32, place: &str, memory: i64, count: i32) -> ResourceRequest {
    let (priority, place, capability) = (Priority { priority }, place.into(), size(memory, 1));
    ResourceRequest { priority, place, capability, count, ..ResourceRequest::default() }
}

fn asking(asks: impl Into<Vec<ResourceRequest>>) -> AllocateRequest {
    AllocateRequest { asks: asks.into(), ..AllocateRequest::default() }
}

fn number(id: ContainerId) -> u64 {
    id.native().unwrap().number.0
}

impl World {
    fn ask(&mut self, asks: impl Into<Vec<ResourceRequest>>) -> AllocateResponse {
        self.allocate(asking(asks)).unwrap()
    }

    fn poll_after(&mut self, time: Duration) -> AllocateResponse {
        self.now += time;
        self.ask([])
    }
}

#[test]
fn a_call_brings_what_any_shard_can_grant_at_once() {
    for shards in [1, 3] {
        let response = World::new(shards).ask([row(7, "*", 1024, 48)]);
        assert_eq!((response.granted.len(), response.node_tokens.len()), (48, NODES as usize));
        let container = &response.granted[0];
        assert_eq!((container.priority.priority, container.allocation_request_id), (7, -1));
    }
}

#[test]
fn a_count_sent_in_ignorance_of_a_grant_does_not_add_to_it() {
    let mut world = World::new(1);
    let all = world.ask([row(0, "*", 1024, 48), row(1, "*", 1024, 3)]).granted;
    all[..20].iter().for_each(|container| world.end(number(container.id), Cause::Exited, 0));
    world.turn();
    let response = world.ask([row(1, "*", 1024, 4)]);
    assert_eq!((response.granted.len(), response.ended.len()), (4, 20));
    assert_eq!((world.poll_after(SECOND).granted.len(), world.booked.len()), (0, 32));
}

#[test]
fn only_a_host_with_an_agent_is_waited_for_and_edits_do_not_prolong_the_wait() {
    let mut world = World::new(1);
    let rows = |host, count| [row(0, host, 4096, count), row(0, "*", 4096, count)];
    assert_eq!(world.ask(rows("elsewhere", 1)).granted.len(), 1);
    let hosts = Vec::from_iter(world.ask(rows("h3", 3)).granted.into_iter().map(|c| c.node.host));
    assert_eq!(hosts, ["h3", "h3"]);
    world.now += SECOND * 6 / 10;
    assert_eq!(world.ask(rows("h3", 2)).granted.len(), 0);
    assert_eq!(world.poll_after(SECOND * 6 / 10).granted.len(), 2);
}

#[test]
fn tiny_sizes_are_raised_and_others_kept() {
    let mut world = World::new(1);
    for (asked, given) in [((0, 0), (1024, 1)), ((10, 1), (128, 1)), ((1408, 2), (1408, 2))] {
        let ask = ResourceRequest { capability: size(asked.0, asked.1), ..row(0, "*", 0, 1) };
        assert_eq!(world.ask([ask]).granted[0].resource, size(given.0, given.1));
    }
}

#[test]
fn each_bad_call_has_yarns_class_and_the_next_goes_ahead() {
    let mut world = World::new(1);
    let foreign = ContainerId::new(AppId { number: 2, ..APP }, ContainerNumber::new(1, 2));
    let blacklist = BlacklistRequest { additions: vec!["*".into()], removals: Vec::new() };
    for (call, class) in [
        (asking([row(0, "*", -1, 1)]), BAD_ASK),
        (asking([row(0, "*", 5000, 1)]), BAD_ASK),
        (asking([row(0, &"h".repeat(600), 1, 1)]), BAD_ASK),
        (asking([ResourceRequest { label: Some("x".into()), ..row(0, "*", 1, 1) }]), BAD_LABEL),
        (AllocateRequest { blacklist, ..asking([]) }, BAD_BLACKLIST),
        (AllocateRequest { releases: vec![foreign], ..asking([]) }, BAD_RELEASE),
        (AllocateRequest { scheduling_requests: vec![Empty {}], ..asking([]) }, NOT_SUPPORTED),
    ] {
        assert_eq!(world.allocate(call).unwrap_err().class, class);
        assert_eq!(world.ask([row(1, "*", 1024, 1)]).granted.len(), 1);
    }
    assert_eq!((world.response_id, world.booked.len()), (7, 7));
    for response_id in [5, 8, -1] {
        let refusal = world.send(AllocateRequest { response_id, ..asking([]) }).unwrap_err();
        assert_eq!(refusal.class, BAD_CALL);
    }
}

#[test]
fn a_master_that_is_away_shows_no_life_and_misses_nothing_that_it_needs() {
    let mut world = World::new(1);
    let granted = world.ask([row(0, "*", 4096, 13)]).granted;
    let (sent, [first, second]) = (world.frames_sent, [0, 1].map(|at| number(granted[at].id)));
    world.end(first, Cause::OutOfMemory, 137);
    world.turn();
    world.end(*world.booked.last_key_value().unwrap().0, Cause::Expired, -1);
    let token = Key(Secret([2; 16])).master_token(APP, 1);
    for notice in [
        MasterNotice::Nodes(vec![NodeContact { state: NodeState::Lost, ..contact(3) }]),
        MasterNotice::Nodes(vec![contact(3)]),
        MasterNotice::Census(5),
        MasterNotice::Priority(-3),
        MasterNotice::MasterToken(token.clone()),
        MasterNotice::NodeToken(KEY.node_token(APP, 1, User::new("ann"), 2)),
        MasterNotice::Preempting { containers: vec![ContainerNumber(second)], notice_ms: 1 },
    ] {
        world.notify(&notice);
    }
    for _ in 0..2 {
        world.turn();
        world.hear();
    }
    assert_eq!(world.frames_sent, sent);

    let response = world.poll_after(SECOND);
    let ends = Vec::from_iter(response.ended.iter().map(|end| (number(end.id), end.exit_status)));
    assert_eq!((ends, response.granted.len()), (vec![(first, -104)], 1));
    let updates = Vec::from_iter(response.changed_nodes.iter().map(|node| node.update()));
    assert_eq!(updates, [NodeUpdate::Unusable, NodeUpdate::Usable]);
    assert_eq!((response.cluster_nodes, response.priority.priority), (5, 3));
    assert_eq!(response.master_token, Some(crate::token::master(&token)));
    assert_eq!(response.node_tokens.len(), NODES as usize);
    assert_eq!(response.preemption.unwrap().strict.containers, [Victim { id: granted[1].id }]);

    world.notify(&MasterNotice::Spared { containers: vec![ContainerNumber(second)] });
    let next = world.poll_after(SECOND);
    assert_eq!((next.preemption, next.master_token, next.node_tokens), (None, None, Vec::new()));
}

#[test]
fn a_resize_has_a_version_and_a_direction() {
    let mut world = World::new(1);
    let container = world.ask([row(0, "*", 1024, 1)]).granted[0].id;
    let mut update = |version, kind: UpdateKind, memory| {
        let (kind, capability) = (kind.into(), Some(size(memory, 1)));
        let update = UpdateRequest { version, container, kind, capability, execution_type: None };
        let response = world.allocate(AllocateRequest { updates: vec![update], ..asking([]) });
        let AllocateResponse { mut updated, mut update_errors, .. } = response.unwrap();
        let done = updated.pop().map(|done| (done.container.version, done.container.resource));
        done.ok_or_else(|| update_errors.remove(0).reason)
    };
    assert_eq!(update(0, UpdateKind::Increase, 2048), Ok((1, size(2048, 1))));
    assert_eq!(
        update(0, UpdateKind::Decrease, 512).unwrap_err(),
        "INCORRECT_CONTAINER_VERSION_ERROR"
    );
    assert_eq!(update(1, UpdateKind::Increase, 512).unwrap_err(), "RESOURCE_OUTSIDE_ALLOWED_RANGE");
    assert_eq!(update(1, UpdateKind::Decrease, 512), Ok((2, size(512, 1))));
    assert!(update(2, UpdateKind::Demote, 512).unwrap_err().contains("only guaranteed"));
}
