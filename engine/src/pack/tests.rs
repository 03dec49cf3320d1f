use super::*;
use crate::bracket::tests::instruction_sets;
use std::cell::Cell;

const GPU: usize = 2;

fn size(gib: u32, cores: u32, gpus: u32) -> Resources {
    Resources([gib * 1024, cores * 1000, gpus, 0, 0, 0, 0, 0])
}

fn node(gib: u32, cores: u32, gpus: u32) -> NodeState {
    let free = size(gib, cores, gpus * DEVICE);
    NodeState { free, devices: Devices::new(gpus), traits: Traits::default() }
}

/// A packer, and the caller's own books.
struct World {
    packer: Packer,
    nodes: Vec<NodeState>,
    live: Vec<(u32, u32, Resources)>,
}

impl World {
    fn new(nodes: Vec<NodeState>) -> Self {
        let mut packer = Packer::new(Width::new(3).unwrap(), Some(GPU));
        (0..).zip(&nodes).for_each(|(slot, node)| packer.update(slot, Some(*node)));
        Self { packer, nodes, live: Vec::new() }
    }

    fn expect(&mut self, size: Resources, count: u32) {
        self.packer.observe(&size, Selector::default(), count);
    }

    fn book(&mut self, slot: u32, mask: u32, size: Resources) {
        let node = &mut self.nodes[slot as usize];
        *node = node.with(&size, mask, size.0[GPU]);
        self.packer.update(slot, Some(*node));
        self.live.push((slot, mask, size));
    }

    fn place(&mut self, size: Resources) -> Option<(u32, u32)> {
        self.expect(size, 1);
        let (slot, mask) = self.packer.choose(&size, Selector::default(), |_| true)?;
        self.book(slot, mask, size);
        Some((slot, mask))
    }

    /// The slot that the container was on.
    fn release(&mut self, container: usize) -> u32 {
        let (slot, mask, size) = self.live.swap_remove(container);
        let node = &mut self.nodes[slot as usize];
        node.free = Resources(std::array::from_fn(|r| node.free.0[r] + size.0[r]));
        node.devices.give(mask, size.0[GPU]);
        self.packer.update(slot, Some(*node));
        slot
    }
}

fn random_size(rng: &mut fastrand::Rng) -> Resources {
    let gpus = [0, rng.u32(1..DEVICE), rng.u32(1..DEVICE), rng.u32(1..5) * DEVICE][rng.usize(..4)];
    Resources([rng.u32(..40_000), rng.u32(..12_000), gpus, 0, 0, 0, 0, 0])
}

/// Random asks, releases and departures, each choice checked against a plain scan.
fn churn(simd: Level) -> Vec<Option<(u32, u32)>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let nodes = (0..120).map(|_| NodeState {
        traits: Traits { label: rng.u16(..3), lent: rng.bool(), model: rng.u8(..3) },
        ..node(64 << rng.u32(..2), 16 << rng.u32(..2), [0, 1, 8, 32][rng.usize(..4)])
    });
    let mut world = World::new(nodes.collect());
    world.packer.simd = simd;
    let mut absent = [false; 120];
    let turn = |_| {
        if !world.live.is_empty() && rng.u8(..3) == 0 {
            absent[world.release(rng.usize(..world.live.len())) as usize] = false;
        }
        let slot = rng.usize(..absent.len());
        absent[slot] = rng.u8(..8) == 0;
        world.packer.update(slot as u32, (!absent[slot]).then_some(world.nodes[slot]));

        let size = random_size(&mut rng);
        let selector = Selector { label: rng.u16(..3), models: rng.u32(..8) };
        let every = rng.u32(1..4);
        let serves = |slot: u32| {
            let node = &world.nodes[slot as usize];
            let fits = size.fits(&node.free) && size.0[GPU] <= node.devices.largest();
            let allowed = slot.is_multiple_of(every) && selector.accepts(&node.traits);
            fits && allowed && !absent[slot as usize]
        };
        world.packer.observe(&size, selector, 1);
        let choice = world.packer.choose(&size, selector, |slot| slot.is_multiple_of(every));
        assert_eq!(choice.is_some(), (0..120).any(serves));
        if let Some((slot, mask)) = choice {
            assert!(serves(slot));
            let free = (0..).zip(world.nodes[slot as usize].devices.free());
            let roomy =
                free.filter(|&(at, free)| mask >> at & 1 == 1 && free >= size.0[GPU].min(DEVICE));
            assert_eq!(roomy.count() as u32, mask.count_ones());
            assert_eq!(mask.count_ones(), size.0[GPU].div_ceil(DEVICE));
            world.book(slot, mask, size);
        }
        choice
    };
    (0..3000).map(turn).collect()
}

#[test]
fn a_node_is_found_whenever_one_fits_and_the_same_on_every_instruction_set() {
    let choices = churn(Level::new());
    let placed = choices.iter().flatten().count();
    assert!((1000..2500).contains(&placed), "both outcomes must be common: {placed}");
    for simd in instruction_sets() {
        assert_eq!(churn(simd), choices);
    }
}

#[test]
fn a_fraction_leaves_a_gap_that_the_usual_ask_can_use() {
    let mut world = World::new(vec![node(256, 64, 2)]);
    world.book(0, 0b01, size(1, 1, 500));
    world.book(0, 0b10, size(1, 1, 300));
    world.expect(size(1, 1, 500), 100);
    // The tightest fit would leave 300, which is no use.
    assert_eq!(world.place(size(1, 1, 200)), Some((0, 0b10)));
}

#[test]
fn the_forecast_follows_a_change_of_workload() {
    let mut world = World::new(vec![node(256, 64, 2)]);
    world.book(0, 0b01, size(1, 1, 500));
    world.book(0, 0b10, size(1, 1, 300));
    for (usual, mask) in [(500, 0b10), (700, 0b01), (500, 0b10)] {
        (0..1000).for_each(|_| world.expect(size(1, 1, usual), 1));
        assert_eq!(world.place(size(1, 1, 200)), Some((0, mask)));
        world.release(2);
    }
}

#[test]
fn work_without_gpus_starves_none() {
    let mut world = World::new(vec![node(256, 32, 4), node(256, 64, 4), node(256, 16, 0)]);
    world.expect(size(8, 8, DEVICE), 100);
    let slots = [(); 3].map(|()| world.place(size(8, 16, 0)).unwrap().0);
    assert_eq!(slots, [2, 1, 1]);
    assert!((0..8).all(|_| world.place(size(8, 8, DEVICE)).is_some()));
}

#[test]
fn a_model_that_others_need_is_spared() {
    let of_model =
        |model| NodeState { traits: Traits { model, ..Traits::default() }, ..node(256, 64, 4) };
    for wanted in 0..2 {
        let mut world = World::new(vec![of_model(0), of_model(1)]);
        world.packer.observe(&size(1, 1, DEVICE), Selector { label: 0, models: 1 << wanted }, 4);
        assert!((0..4).all(|_| world.place(size(1, 1, DEVICE)).unwrap().0 != wanted));
    }
}

#[test]
fn without_gpus_opposite_asks_share_nodes() {
    // Two of each fill a node.
    let mut world = World::new(vec![node(100, 100, 0); 50]);
    let mut asks = [[size(45, 5, 0); 100], [size(5, 45, 0); 100]].concat();
    fastrand::Rng::with_seed(1).shuffle(&mut asks);
    let placed = asks.into_iter().filter_map(|ask| world.place(ask)).count();
    assert!(placed >= 196, "{placed} of 200");
}

#[test]
fn whole_nodes_stay_free_while_work_comes_and_goes() {
    // The work would fill about 50 nodes. With GPUs, some are opened to avoid an awkward gap.
    for (gpus, least) in [(0, 42), (8, 30)] {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut world = World::new(vec![node(256, 64, gpus); 100]);
        for _ in 0..4000 {
            let eighths = rng.u32(1..4);
            world.place(size(32 * eighths, 8 * eighths, gpus * DEVICE / 8 * eighths)).unwrap();
            if world.live.len() > 200 {
                world.release(rng.usize(..200));
            }
        }
        let idle = world.nodes.iter().filter(|node| node.free.0[1] == 64_000).count();
        assert!(idle >= least, "{idle} idle nodes of {gpus} GPUs");
    }
}

#[test]
fn a_large_cluster_is_only_sampled_and_twins_count_once() {
    let weighed = |nodes: Vec<NodeState>| {
        let count = Cell::new(0);
        let accept = |_| count.replace(count.get() + 1) < u32::MAX;
        World::new(nodes).packer.choose(&size(1, 1, 0), Selector::default(), accept).unwrap();
        count.get()
    };
    assert_eq!(weighed(vec![node(256, 64, 0); 10_000]), 1);
    let distinct = weighed((0..10_000).map(|n| node(1 + n / 100, 1 + n % 100, 0)).collect());
    assert!((CANDIDATES / 2..=CANDIDATES).contains(&distinct), "{distinct}");
}
