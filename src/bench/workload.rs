//! The cluster, queues and asks that the options describe.

use super::Args;
use creel_manager::{Config, Guarantee, QueueConfig, Quota};
use creel_wire::Size;
use std::path::PathBuf;
use std::time::Duration;

pub const MAX_APPS: usize = u16::MAX as usize;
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
        usize::from(self.organisations) * usize::from(self.teams)
    }

    pub(super) fn all_apps(&self) -> usize {
        self.leaves() * usize::from(self.apps)
    }

    /// One leaf's applications are neighbours.
    pub(super) fn leaf_of(&self, app: usize) -> usize {
        app / usize::from(self.apps)
    }

    pub(super) fn leaf_path(&self, leaf: usize) -> String {
        let teams = usize::from(self.teams);
        format!("root.org{}.team{}", leaf / teams, leaf % teams)
    }

    /// Under `--weighted`.
    pub(super) fn weight(&self, leaf: usize) -> f64 {
        (leaf % usize::from(self.teams) + 1) as f64
    }

    /// A node's label. Under `--constrained`, three racks in eight have 1, 2 and 3.
    #[inline]
    pub(super) fn label(&self, node: u32) -> u16 {
        if self.constrained { (node / self.rack_nodes % 8).saturating_sub(4) as u16 } else { 0 }
    }

    /// Those of all the nodes.
    pub(super) fn millicores(&self) -> f64 {
        f64::from(self.nodes) * f64::from(self.node_size.millicores())
    }
}

/// The settings of the manager, or of the engine without one.
pub fn config(args: &Args, dir: PathBuf) -> Config {
    let guaranteed = |path, share| QueueConfig {
        guarantee: Guarantee::Fixed(Quota::Fraction(share)),
        ..QueueConfig::new(path)
    };
    let organisations = (0..args.organisations)
        .map(|org| guaranteed(format!("root.org{org}"), 1.0 / f64::from(args.organisations)));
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
        queues: organisations.chain(leaves).collect(),
        locality_delay: Duration::ZERO,
        ..Config::new(dir)
    };
    config.network.tls = args.tls;
    config
}

/// One random ask, for one container.
#[derive(Clone, Copy, Debug)]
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
    pub fn new(rng: &mut fastrand::Rng, apps: &[u16], args: &Args) -> Self {
        // Each choice takes the highest bits of a product, and leaves the rest for the next.
        let mut bits = rng.u64(..);
        let mut below = |range: usize| {
            let product = u128::from(bits) * range as u128;
            bits = product as u64;
            (product >> 64) as usize
        };
        Self {
            app: apps[below(apps.len())].into(),
            size: args.sizes[below(args.sizes.len())],
            node: below(args.nodes as usize) as u32,
            prefers_node: (below(1000) as f64) < args.locality * 1000.0,
        }
    }
}
