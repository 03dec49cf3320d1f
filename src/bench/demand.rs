//! What some of the standard workload's applications wait for and hold, and so what they do next.

use super::Args;
use super::workload::*;

/// Applications whose pending asks are topped up together: all of them or, where leaves are served
/// unequally, one leaf's. Otherwise the asks of the least served would crowd out the rest.
#[derive(Debug)]
struct Pool {
    apps: Vec<u16>,
    missing: usize,
}

#[derive(Clone, Copy, Debug)]
struct Held<C> {
    container: C,
    app: u16,
    millicores: u32,
}

/// Sums over rounds, taken after each one's releases.
#[derive(Clone, Debug)]
pub struct Meter {
    pub grants: u64,
    rounds: u64,
    millicores_by_leaf: [u64; LEAVES],
}

impl Default for Meter {
    fn default() -> Self {
        Self { grants: 0, rounds: 0, millicores_by_leaf: [0; LEAVES] }
    }
}

/// `C` names a container.
#[derive(Debug)]
pub struct Demand<C> {
    rng: fastrand::Rng,
    nodes: u32,
    pools: Vec<Pool>,
    held: Vec<Held<C>>,
    millicores: u64,
    millicores_by_leaf: [u64; LEAVES],
    /// What releases bring `millicores` down to.
    target: u64,
    stuck_releases: usize,
    /// Whether it has ever had to release.
    pub has_filled: bool,
    pub meter: Meter,
}

impl<C: Copy> Demand<C> {
    /// The demand of every `parts`th application, from number `part`.
    pub fn new(args: &Args, part: usize, parts: usize) -> Self {
        let apps: Vec<_> = (0..APPS as u16).skip(part).step_by(parts).collect();
        let fraction = apps.len() as f64 / APPS as f64;
        let same_pool =
            |a: &u16, b: &u16| !(args.weighted || args.constrained) || leaf(*a) == leaf(*b);
        let pending = if args.weighted { PENDING_PER_WEIGHTED_LEAF * LEAVES } else { PENDING };
        let pool = |apps: &[u16]| Pool { apps: apps.into(), missing: pending * apps.len() / APPS };
        Self {
            rng: fastrand::Rng::with_seed(args.seed ^ (part as u64) << 32),
            nodes: args.nodes,
            pools: apps.chunk_by(same_pool).map(pool).collect(),
            held: Vec::new(),
            millicores: 0,
            millicores_by_leaf: [0; LEAVES],
            target: (capacity(args.nodes) * BOOKED * fraction) as u64,
            stuck_releases: STUCK_RELEASES.div_ceil(parts),
            has_filled: false,
            meter: Meter::default(),
        }
    }

    /// Makes the asks that bring the pending ones back to their number.
    #[inline]
    pub fn top_up(&mut self, mut ask: impl FnMut(Draw)) {
        for pool in &mut self.pools {
            for _ in 0..std::mem::take(&mut pool.missing) {
                ask(Draw::new(&mut self.rng, &pool.apps, self.nodes));
            }
        }
    }

    #[inline]
    pub fn grant(&mut self, app: usize, container: C, millicores: u32) {
        let (app, pools) = (app as u16, &mut self.pools);
        // With more parts than a leaf has applications, some leaves have no pool here.
        let pool = if pools.len() == 1 {
            0
        } else {
            pools.partition_point(|pool| pool.apps[0] <= app) - 1
        };
        pools[pool].missing += 1;
        self.held.push(Held { container, app, millicores });
        self.millicores += u64::from(millicores);
        self.millicores_by_leaf[leaf(app)] += u64::from(millicores);
        self.meter.grants += 1;
    }

    /// Ends a round by releasing random containers. It is `stuck` if nothing could be granted.
    #[inline]
    pub fn release(&mut self, stuck: bool, mut release: impl FnMut(usize, C)) {
        let most_kept = self.held.len().saturating_sub(if stuck { self.stuck_releases } else { 0 });
        while self.millicores > self.target || self.held.len() > most_kept {
            let Held { container, app, millicores } =
                self.held.swap_remove(self.rng.usize(..self.held.len()));
            self.millicores -= u64::from(millicores);
            self.millicores_by_leaf[leaf(app)] -= u64::from(millicores);
            self.has_filled = true;
            release(app.into(), container);
        }
        self.meter.rounds += 1;
        let sums = self.meter.millicores_by_leaf.iter_mut().zip(self.millicores_by_leaf);
        sums.for_each(|(sum, now)| *sum += now);
    }

    pub fn live(&self) -> usize {
        self.held.len()
    }
}

#[inline]
fn leaf(app: u16) -> usize {
    usize::from(app) / APPS_PER_LEAF
}

fn capacity(nodes: u32) -> f64 {
    f64::from(nodes) * f64::from(NODE.millicores())
}

/// Each leaf's mean share of the cluster's cores.
#[derive(Debug)]
pub struct Shares([f64; LEAVES]);

impl Shares {
    pub fn new(meters: &[&Meter], nodes: u32) -> Self {
        let mean = |meter: &Meter, leaf: usize| {
            meter.millicores_by_leaf[leaf] as f64 / meter.rounds.max(1) as f64
        };
        Self(std::array::from_fn(|leaf| {
            meters.iter().map(|meter| mean(meter, leaf)).sum::<f64>() / capacity(nodes)
        }))
    }

    pub fn booked(&self) -> f64 {
        self.0.iter().sum()
    }

    /// The largest relative gap between a weighted leaf's share of the booked cores and its due.
    pub fn error(&self) -> f64 {
        let (booked, weights) = (self.booked(), (0..LEAVES).map(weight).sum::<f64>());
        let gap = |leaf| (self.0[leaf] / booked / (weight(leaf) / weights) - 1.0).abs();
        (0..LEAVES).map(gap).fold(0.0, f64::max)
    }
}
