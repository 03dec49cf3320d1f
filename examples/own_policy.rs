//! A policy of your own, outside the engine: `cargo run --example own_policy`.
//!
//! This one serves each user's *newest* application first, so that a quick experiment does not wait
//! behind last night's batch. Queues, limits, locality, reservations and preemption work beneath any
//! policy, on any number of shards.

use creel_engine::{Ask, Cluster, Config, Error, Level, MAX_RANK, NodeId, Output, Policy};
use creel_engine::{QueueId, RackId, Resources, Standard, Standing, UserId};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
struct NewestFirst;

impl Policy for NewestFirst {
    fn rank(&self, standing: &Standing<'_>) -> u64 {
        match standing.level() {
            Level::App => MAX_RANK - standing.sequence(),
            Level::Queue | Level::User => Standard.rank(standing),
        }
    }
}

/// What one user's batch, that user's experiment and another's job get of eight cores, if each wants all.
fn shares(policy: impl Policy) -> Result<[usize; 3], Error> {
    let (mut cluster, mut shards) = Cluster::new(Config::default(), policy)?;
    cluster.add_node(NodeId(0), RackId(0), Resources::new(8192, 8000))?;
    let mut add = |user| cluster.add_app(QueueId::ROOT, UserId(user));
    let apps = [add(1)?, add(1)?, add(2)?];
    for app in apps {
        shards[0].ask(app, Ask::new(Resources::new(1024, 1000), 8), Duration::ZERO)?;
    }
    let mut output = Output::default();
    shards[0].step(Duration::ZERO, &mut output);
    Ok(apps.map(|app| output.grants.iter().filter(|grant| grant.app == app).count()))
}

fn main() -> Result<(), Error> {
    println!("standard:     {:?}", shares(Standard)?);
    println!("newest first: {:?}", shares(NewestFirst)?);
    Ok(())
}

#[test]
fn the_newest_application_takes_its_users_whole_share() {
    assert_eq!((shares(Standard), shares(NewestFirst)), (Ok([2, 2, 4]), Ok([0, 4, 4])));
}
