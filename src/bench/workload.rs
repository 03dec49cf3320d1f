//! The cluster, queues and asks that the options describe.

use super::Args;
use creel_manager::{Config, Guarantee, QueueConfig, Quota};
use creel_wire::Size;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub const MAX_APPS: usize = 1 << 20;
pub const PENDING_PER_WEIGHTED_LEAF: usize = 1000;
/// A cluster that has granted nothing for this long has room for no pending ask.
pub const STUCK_AFTER: Duration = Duration::from_millis(200);
/// The least that a round releases if nothing could be granted.
pub const STUCK_RELEASES: usize = 256;
/// The maximum of every other leaf under `--constrained`, as a part of an equal share.
const LIMITED_SHARE: f64 = 0.75;
pub const UNPLACEABLE_SIZES: u32 = 1000;

impl Args {
    pub(super) fn leaves(&self) -> usize {
        self.queues_at(self.depth)
    }

    /// The organisations are at level 1.
    fn queues_at(&self, level: u8) -> usize {
        let teams = level.checked_sub(2).map_or(1, |splits| usize::from(self.teams) << splits);
        usize::from(self.organisations) * teams
    }

    fn queue_path(&self, level: u8, number: usize) -> String {
        let teams = usize::from(self.teams);
        match level {
            1 => format!("root.org{number}"),
            2 => format!("{}.team{}", self.queue_path(1, number / teams), number % teams),
            _ => format!("{}.half{}", self.queue_path(level - 1, number / 2), number % 2),
        }
    }

    pub(super) fn all_apps(&self) -> usize {
        self.leaves() * self.apps as usize
    }

    /// One leaf's applications are neighbours.
    pub(super) fn leaf_of(&self, app: usize) -> usize {
        app / self.apps as usize
    }

    pub(super) fn leaf_path(&self, leaf: usize) -> String {
        self.queue_path(self.depth, leaf)
    }

    /// Under `--weighted`.
    pub(super) fn weight(&self, leaf: usize) -> f64 {
        let siblings = self.leaves() / self.queues_at(self.depth - 1);
        (leaf % siblings + 1) as f64
    }

    /// A node's label. Under `--constrained`, three racks in eight have 1, 2 and 3.
    #[inline]
    pub(super) fn label(&self, node: u32) -> u16 {
        match self.labels {
            0 if self.constrained => (node / self.rack_nodes % 8).saturating_sub(4) as u16,
            0 => 0,
            labels => (node / self.rack_nodes % u32::from(labels)) as u16 + 1,
        }
    }

    /// It has as much of each further resource as of CPU.
    pub(super) fn capacity(&self, node: u32) -> Size {
        let mut size = self.odd_node_size.filter(|_| node % 2 == 1).unwrap_or(self.node_size);
        let millicores = size.millicores();
        size.0[2..self.resources.into()].fill(millicores);
        size
    }

    /// Those of all the nodes.
    pub(super) fn millicores(&self) -> f64 {
        let [even, odd] = [0, 1].map(|node| f64::from(self.capacity(node).millicores()));
        even * f64::from(self.nodes.div_ceil(2)) + odd * f64::from(self.nodes / 2)
    }

    /// `--sizes`, as `--distinct-sizes` and `--resources` vary them.
    pub(super) fn all_sizes(&self) -> Vec<Size> {
        let (mut rng, mut sizes) = (fastrand::Rng::with_seed(self.seed), self.sizes.clone());
        if let Some(count) = self.distinct_sizes.map(|count| count as usize) {
            let [even, odd] = [0, 1].map(|node| self.capacity(node).0);
            let mut distinct = BTreeSet::new();
            // Very small sizes may not have so many variants.
            for size in self.sizes.iter().cycle().take(100 * count) {
                let [memory, cores] = [0, 1].map(|r| {
                    rng.u32(size.0[r].div_ceil(2)..=size.0[r] / 2 * 3 + 1).min(even[r].min(odd[r]))
                });
                if distinct.insert((memory, cores)) && distinct.len() == count {
                    break;
                }
            }
            sizes = distinct.into_iter().map(|(memory, cores)| Size::new(memory, cores)).collect();
        }
        for Size(size) in &mut sizes {
            let millicores = size[1];
            size[2..self.resources.into()].fill_with(|| rng.u32(millicores / 2..=millicores));
        }
        sizes
    }
}

/// The settings of the manager, or of the engine without one.
pub fn config(args: &Args, dir: PathBuf) -> Config {
    let guaranteed = |path, share| QueueConfig {
        guarantee: Guarantee::Fixed(Quota::Fraction(share)),
        ..QueueConfig::new(path)
    };
    let parents = (1..args.depth).flat_map(|level| {
        let count = args.queues_at(level);
        (0..count).map(move |number| guaranteed(args.queue_path(level, number), 1.0 / count as f64))
    });
    let leaves = (0..args.leaves()).map(|leaf| {
        let (path, share) = (args.leaf_path(leaf), 1.0 / args.leaves() as f64);
        match args.weighted {
            true => QueueConfig { weight: args.weight(leaf), ..QueueConfig::new(path) },
            false if args.constrained && leaf % 2 == 1 => QueueConfig {
                maximum: Some(Quota::Fraction(share * LIMITED_SHARE)),
                ..guaranteed(path, share * LIMITED_SHARE)
            },
            false => guaranteed(path, share),
        }
    });
    let mut config = Config {
        shards: args.shards.into(),
        queues: parents.chain(leaves).collect(),
        resources: (2..args.resources).map(|number| format!("resource{number}")).collect(),
        locality_delay: args.locality_delay.unwrap_or_default(),
        ..Config::new(dir)
    };
    config.network.tls = args.tls;
    config
}

/// Applications whose numbers are evenly spaced.
#[derive(Clone, Copy, Debug)]
pub struct Apps {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

/// One random ask, for one container.
#[derive(Clone, Copy, Debug, Default)]
pub struct Draw {
    pub app: usize,
    pub size: Size,
    /// A random node, and whether the ask prefers it.
    pub node: u32,
    pub prefers_node: bool,
}

impl Draw {
    /// Takes every choice from one random number, which keeps the generator's own cost down.
    #[inline]
    pub fn new(rng: &mut fastrand::Rng, apps: Apps, args: &Args) -> Self {
        // Each choice takes the highest bits of a product, and leaves the rest for the next.
        let mut bits = rng.u64(..);
        let mut below = |range: usize| {
            let product = u128::from(bits) * range as u128;
            bits = product as u64;
            (product >> 64) as usize
        };
        Self {
            prefers_node: (below(1000) as f64) < args.locality * 1000.0,
            app: apps.first + below(apps.count) * apps.step,
            size: args.sizes[below(args.sizes.len())],
            node: below(args.nodes as usize) as u32,
        }
    }
}
