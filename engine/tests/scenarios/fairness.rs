//! Shares of a full cluster, however unevenly the demand falls on the shards.

use crate::world::{CORE, World};
use creel_engine::*;

const SHARDS: [usize; 4] = [1, 2, 4, 16];
const NODES: u32 = 128;
const SLOTS: usize = NODES as usize * 32;

/// How a full cluster turns over.
#[derive(Clone, Copy, Debug)]
enum Pace {
    /// Many containers end at once, and the shards never go quiet.
    Busy,
    /// A few end, and then all is quiet.
    Calm,
}

/// Keeps each application waiting for single containers, while random ones end. Returns the largest
/// relative gap between an application's mean share of what is booked and its due.
fn share_error(
    world: &mut World,
    apps: &[(AppId, f64)],
    pace: Pace,
    locality: fn(usize) -> Locality,
) -> f64 {
    let (mut rng, mut sums) = (fastrand::Rng::with_seed(1), vec![0.0; apps.len()]);
    let (rounds, releases, backlog) = match pace {
        Pace::Busy => (200, SLOTS / 16, 400),
        Pace::Calm => (600, 24, 50),
    };
    let mut pending = vec![0; apps.len()];
    // The first application has the whole cluster before the others come.
    world.ask(apps[0].0, Ask::new(CORE, SLOTS as u32));
    assert_eq!(world.settle().len(), SLOTS);
    let warm_up = 6 * SLOTS / releases;
    for round in 0..warm_up + rounds {
        for (index, &(app, _)) in apps.iter().enumerate() {
            for _ in std::mem::replace(&mut pending[index], backlog)..backlog {
                world.ask(
                    app,
                    Ask { locality: locality(index), tag: index as u64, ..Ask::new(CORE, 1) },
                );
            }
        }
        while world.held.len() > SLOTS - releases {
            world.release(rng.usize(..world.held.len()));
        }
        match pace {
            Pace::Busy => _ = world.step(),
            Pace::Calm => world.run_until_quiet(),
        }
        world.held[SLOTS - releases..].iter().for_each(|grant| pending[grant.tag as usize] -= 1);
        if round >= warm_up {
            sums.iter_mut().zip(apps).for_each(|(sum, app)| *sum += world.booked(app.0));
        }
    }
    world.settle();
    let (held, due): (f64, f64) = (sums.iter().sum(), apps.iter().map(|app| app.1).sum());
    assert!(held / rounds as f64 > 0.9 * SLOTS as f64, "the cluster was not kept full");
    apps.iter()
        .zip(sums)
        .map(|(app, sum)| (sum / held / (app.1 / due) - 1.0).abs())
        .fold(0.0, f64::max)
}

fn check(make_apps: fn(&mut World) -> Vec<(AppId, f64)>, locality: fn(usize) -> Locality) {
    for (shards, pace) in
        SHARDS.into_iter().flat_map(|shards| [(shards, Pace::Busy), (shards, Pace::Calm)])
    {
        let mut world = World::new(shards, NODES, 32);
        let apps = make_apps(&mut world);
        let error = share_error(&mut world, &apps, pace, locality);
        assert!(error < 0.05, "{shards} shards, {pace:?}: the share error is {error}");
    }
}

fn weighted_queues(world: &mut World) -> Vec<(AppId, f64)> {
    let weights = (1..=10).map(f64::from);
    weights
        .map(|weight| (world.app(QueueSpec { weight, ..QueueSpec::default() }), weight))
        .collect()
}

#[test]
fn weights_hold_when_each_queue_has_one_application() {
    check(weighted_queues, |_| Locality::Anywhere);
}

#[test]
fn weights_hold_when_each_queue_prefers_its_own_rack() {
    check(weighted_queues, |queue| Locality::Rack(RackId(queue as u32)));
}

#[test]
fn weights_hold_when_all_queues_prefer_one_rack() {
    check(weighted_queues, |_| Locality::Rack(RackId(7)));
}

#[test]
fn one_user_gets_the_whole_cluster_and_two_converge_to_halves() {
    // The second has three applications, which must not win it more.
    let users = |world: &mut World| {
        let apps = [(0, 3.0), (1, 1.0), (1, 1.0), (1, 1.0)];
        apps.map(|(user, due)| (world.cluster.add_app(QueueId::ROOT, UserId(user)).unwrap(), due))
            .into()
    };
    check(users, |_| Locality::Anywhere);
}

#[test]
fn a_guarantee_comes_before_weights() {
    let queues = |world: &mut World| {
        let guaranteed =
            QueueSpec { guarantee: Guarantee::Fixed(Quota::Fraction(0.7)), ..QueueSpec::default() };
        let [light, heavy] = [1.0, 2.0].map(|weight| QueueSpec { weight, ..QueueSpec::default() });
        vec![(world.app(heavy), 0.2), (world.app(light), 0.1), (world.app(guaranteed), 0.7)]
    };
    check(queues, |_| Locality::Anywhere);
}

/// The example of Ghodsi and others, "Dominant Resource Fairness" (NSDI 2011), section 4.1.
#[test]
fn users_get_equal_shares_of_their_dominant_resources() {
    let mut world = World::new(1, 0, 0);
    world.cluster.add_node(NodeId(0), RackId(0), Resources::new(18, 9)).unwrap();
    let [a, b] = [0, 1].map(|user| world.cluster.add_app(QueueId::ROOT, UserId(user)).unwrap());
    world.ask(a, Ask::new(Resources::new(4, 1), 100));
    world.ask(b, Ask::new(Resources::new(1, 3), 100));
    world.settle();
    assert_eq!((world.count(a), world.count(b)), (3, 2));
}
