//! The audit must notice each kind of damage, or a clean one would prove nothing.

use crate::*;
use std::time::Duration;

const CORE: Resources = Resources::new(1024, 1000);

/// Fills a node of two cores, with a third ask waiting, and returns what the audit finds after `damage`.
fn faults_after(damage: impl FnOnce(&mut Shard, u32)) -> Vec<Invariant> {
    let (mut cluster, mut shards) = Cluster::new(Config::default(), Standard).unwrap();
    cluster.add_node(NodeId(0), RackId(0), Resources::new(2048, 2000)).unwrap();
    let (app, shard) = (cluster.add_app(QueueId::ROOT, UserId(0)).unwrap(), &mut shards[0]);
    shard.ask(app, Ask::new(CORE, 3), Duration::ZERO).unwrap();
    shard.step(Duration::ZERO, &mut Output::default());
    damage(shard, shard.accounts.find(app).unwrap());
    let mut found: Vec<_> = audit([shard.audit()]).iter().map(|fault| fault.invariant).collect();
    found.dedup();
    found
}

#[test]
fn an_undamaged_shard_is_clean() {
    assert_eq!(faults_after(|_, _| {}), []);
}

#[test]
fn room_that_is_booked_twice_is_found() {
    assert_eq!(faults_after(|shard, _| _ = shard.nodes.take(0, &CORE, 0)), [Invariant::Capacity]);
}

#[test]
fn a_miscounted_ask_is_found() {
    assert_eq!(faults_after(|shard, _| shard.lines.asks[0].remaining += 1), [Invariant::Count]);
}

#[test]
fn an_ask_that_waits_beside_room_is_found() {
    let grow_unnoticed =
        |shard: &mut Shard, _| _ = shard.nodes.resize(0, Resources::new(4096, 4000));
    assert_eq!(faults_after(grow_unnoticed), [Invariant::Conservation]);
}

#[test]
fn a_stale_rank_is_found() {
    let misrank = |shard: &mut Shard, app| shard.accounts.table[app].bracket.set(0, 7, u32::MAX);
    assert_eq!(faults_after(misrank), [Invariant::Order]);
}
