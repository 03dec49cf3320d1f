//! Preferred places, and YARN's table of host, rack and `*` rows. Nodes 0 to 3 are rack 0.

use crate::world::{CORE, World, cores};
use creel_engine::*;
use std::time::Duration;

fn granted(shards: usize, count: u32, locality: impl Into<Locality>, relax: bool) -> Vec<u32> {
    let mut world = World::with(
        Config { shards, locality_delay: Duration::from_secs(1), ..Config::default() },
        8,
        2,
    );
    let app = world.app(QueueSpec::default());
    world.ask(app, Ask { locality: locality.into(), relax, ..Ask::new(CORE, count) });
    let mut nodes = Vec::new();
    for _ in 0..3 {
        nodes.extend(world.settle());
        world.now += Duration::from_secs(1);
    }
    nodes
}

#[test]
fn an_ask_widens_to_the_rack_and_then_anywhere_as_time_passes() {
    for shards in [1, 2, 8] {
        let nodes = granted(shards, 100, Locality::Node(NodeId(5)), true);
        assert_eq!(nodes, [5, 5, 4, 4, 6, 6, 7, 7, 0, 0, 1, 1, 2, 2, 3, 3], "{shards} shards");
    }
}

#[test]
fn a_strict_ask_never_widens() {
    for shards in [1, 2, 8] {
        assert_eq!(granted(shards, 100, Locality::Node(NodeId(5)), false), [5, 5]);
        assert_eq!(
            granted(shards, 100, Locality::Rack(RackId(1)), false),
            [4, 4, 5, 5, 6, 6, 7, 7]
        );
    }
}

#[test]
fn host_and_rack_rows_are_counted_down_and_the_star_row_caps_them() {
    for shards in [1, 2, 8] {
        let table = || Table::default().node(NodeId(5), 1).node(NodeId(6), 1).rack(RackId(1), 3);
        let nodes = granted(shards, 100, table(), false);
        assert!(nodes.len() == 3 && nodes[..2] == [5, 6] && nodes[2] >= 4, "{nodes:?}");
        assert!(matches!(granted(shards, 1, table(), true)[..], [5 | 6]));
    }
}

#[test]
fn a_closed_rack_offers_only_its_listed_hosts_even_to_a_relaxed_ask() {
    for shards in [1, 2, 8] {
        let table = Table::default().node(NodeId(5), 9).closed_rack(RackId(1), 9);
        assert_eq!(granted(shards, 100, table, true), [5, 5, 0, 0, 1, 1, 2, 2, 3, 3]);
    }
}

#[test]
fn a_blacklist_beats_locality_until_it_is_lifted() {
    for shards in [1, 2, 8] {
        let mut world = World::new(shards, 8, 1);
        let app = world.app(QueueSpec::default());
        world.home(app).set_blacklist(app, Blacklist::new([NodeId(5)], [RackId(0)])).unwrap();
        world.ask(app, Ask { locality: Locality::Node(NodeId(5)), ..Ask::new(CORE, 8) });
        assert_eq!(world.settle(), [4, 6, 7]);
        world.home(app).set_blacklist(app, Blacklist::default()).unwrap();
        assert_eq!(world.settle(), [0, 1, 2, 3, 5]);
    }
}

#[test]
fn a_large_rack_fills_to_its_last_node_and_again_after_a_release() {
    let mut world = World::new(1, 0, 2);
    for node in 0..600 {
        world.cluster.add_node(NodeId(node), RackId(node / 200), cores(2)).unwrap();
    }
    let app = world.app(QueueSpec::default());
    let in_rack =
        |size, count| Ask { locality: Locality::Rack(RackId(1)), ..Ask::new(size, count) };
    let inside = |nodes: Vec<u32>| nodes.iter().filter(|&node| node / 200 == 1).count();
    world.ask(app, in_rack(CORE, 399));
    world.ask(app, in_rack(cores(2), 2));
    world.ask(app, in_rack(CORE, 2));
    assert_eq!(inside(world.settle()), 400);
    world.release(0);
    world.ask(app, in_rack(CORE, 2));
    assert_eq!(inside(world.settle()), 1);
}
