//! The standard workload's cluster, queues and asks.

use super::Args;
use creel_manager::{Config, Guarantee, QueueConfig, Quota};
use creel_wire::Size;
use std::path::PathBuf;
use std::time::Duration;

pub const NODE: Size = Size::new(256 << 10, 64_000);
pub const RACK_NODES: u32 = 16;
pub const ORGANISATIONS: usize = 10;
pub const LEAVES_PER_ORGANISATION: usize = 10;
pub const LEAVES: usize = ORGANISATIONS * LEAVES_PER_ORGANISATION;
pub const APPS_PER_LEAF: usize = 16;
pub const APPS: usize = LEAVES * APPS_PER_LEAF;
pub const PENDING: usize = 20_000;
pub const PENDING_PER_WEIGHTED_LEAF: usize = 1000;
/// Releases bring the booked cores down to this fraction.
pub const BOOKED: f64 = 0.94;
/// The least that a round releases if nothing could be granted.
pub const STUCK_RELEASES: usize = 256;

/// The maximum of every other leaf under `--constrained`, where an equal share is 0.01.
const LIMITED_SHARE: f64 = 0.0075;
pub const UNPLACEABLE_SIZES: u32 = 1000;

/// A node's label under `--constrained`: none on five racks in eight, and 1, 2 and 3 on the others.
pub fn label(node: u32) -> u16 {
    (node / RACK_NODES % 8).saturating_sub(4) as u16
}

const fn size(gib: u32, cores: u32) -> Size {
    Size::new(gib << 10, cores * 1000)
}

pub const SIZES: [Size; 8] = [
    size(1, 1),
    size(2, 1),
    size(4, 1),
    size(4, 2),
    size(8, 2),
    size(8, 4),
    size(16, 4),
    size(32, 8),
];

pub fn leaf_path(leaf: usize) -> String {
    format!("root.org{}.team{}", leaf / LEAVES_PER_ORGANISATION, leaf % LEAVES_PER_ORGANISATION)
}

pub fn weight(leaf: usize) -> f64 {
    (leaf % LEAVES_PER_ORGANISATION + 1) as f64
}

/// The settings of the manager, or of the engine without one.
pub fn config(args: &Args, dir: PathBuf) -> Config {
    let guaranteed = |path, among: usize| QueueConfig {
        guarantee: Guarantee::Fixed(Quota::Fraction(1.0 / among as f64)),
        ..QueueConfig::new(path)
    };
    let organisations =
        (0..ORGANISATIONS).map(|org| guaranteed(format!("root.org{org}"), ORGANISATIONS));
    let leaves = (0..LEAVES).map(|leaf| match args.weighted {
        true => QueueConfig { weight: weight(leaf), ..QueueConfig::new(leaf_path(leaf)) },
        false if args.constrained && leaf % 2 == 1 => QueueConfig {
            guarantee: Guarantee::Fixed(Quota::Fraction(LIMITED_SHARE)),
            maximum: Some(Quota::Fraction(LIMITED_SHARE)),
            ..QueueConfig::new(leaf_path(leaf))
        },
        false => guaranteed(leaf_path(leaf), LEAVES),
    });
    let queues = organisations.chain(leaves).collect();
    let mut config = Config {
        shards: args.shards.into(),
        queues,
        locality_delay: Duration::ZERO,
        ..Config::new(dir)
    };
    config.network.tls = args.tls;
    config
}

/// One random ask, for one container.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    /// From 0 to [`APPS`]. Those of one leaf are neighbours.
    pub app: usize,
    pub size: Size,
    /// A random node, and whether the ask prefers it.
    pub node: u32,
    pub prefers_node: bool,
}

impl Draw {
    /// Takes all three choices from one random number, which keeps the generator's own cost down.
    #[inline]
    pub fn new(rng: &mut fastrand::Rng, apps: &[u16], nodes: u32) -> Self {
        let bits = rng.u64(..);
        let scaled = |shift: u32, range: u64| (((bits >> shift) & 0x3fff_ffff) * range) >> 30;
        Self {
            app: apps[scaled(4, apps.len() as u64) as usize].into(),
            size: SIZES[bits as usize % SIZES.len()],
            node: scaled(34, nodes.into()) as u32,
            prefers_node: bits & 8 == 0,
        }
    }
}
