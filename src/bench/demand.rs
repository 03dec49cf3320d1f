//! What some of the workload's applications wait for and hold, and so what they do next.

use super::Args;
use super::pace::Pace;
use super::workload::{Apps, Draw, PENDING_PER_WEIGHTED_LEAF, STUCK_AFTER, STUCK_RELEASES};
use std::time::Instant;

/// Applications whose pending asks are topped up together: all of them or, where leaves are served
/// unequally, one leaf's. Otherwise the asks of the least served would crowd out the rest.
#[derive(Debug)]
struct Pool {
    apps: Apps,
    missing: usize,
}

#[derive(Clone, Copy, Debug)]
struct Held<C> {
    container: C,
    app: u32,
    millicores: u32,
}

/// When asks are made.
#[derive(Debug)]
pub enum Flow {
    /// As soon as others are granted.
    Closed,
    Stopped,
    Paced(Box<Pace>),
}

/// Sums over rounds, taken after each one's releases.
#[derive(Clone, Debug)]
pub struct Meter {
    pub grants: u64,
    rounds: u64,
    millicores: u64,
    millicores_by_leaf: Vec<u64>,
}

impl Meter {
    fn new(args: &Args) -> Self {
        Self { grants: 0, rounds: 0, millicores: 0, millicores_by_leaf: by_leaf(args) }
    }
}

/// A count for each leaf under `--weighted`. No other run looks at shares.
fn by_leaf(args: &Args) -> Vec<u64> {
    vec![0; if args.weighted { args.leaves() } else { 0 }]
}

/// `C` names a container. Each thread writes its own, so no two share a cache line.
#[derive(Debug)]
#[repr(align(128))]
pub struct Demand<'a, C> {
    args: &'a Args,
    rng: fastrand::Rng,
    /// Its part of all the applications.
    fraction: f64,
    pools: Vec<Pool>,
    /// How many asks wait.
    pub pending: usize,
    held: Vec<Held<C>>,
    millicores: u64,
    millicores_by_leaf: Vec<u64>,
    /// What releases bring `millicores` down to.
    target: u64,
    /// The most millicores that any container has had.
    largest: u64,
    stuck_releases: usize,
    /// When it was first stuck since its last grant, unless its flow is closed.
    stuck_since: Option<Instant>,
    /// Whether it has ever had to release.
    pub has_filled: bool,
    pub flow: Flow,
    pub meter: Meter,
}

impl<'a, C: Copy> Demand<'a, C> {
    /// The demand of every `parts`th application, from number `part`.
    pub fn new(args: &'a Args, part: usize, parts: usize) -> Self {
        let all = args.all_apps();
        let apps: Vec<_> = (0..all).skip(part).step_by(parts).collect();
        let fraction = apps.len() as f64 / all as f64;
        let same_pool = |&a: &usize, &b: &usize| {
            !(args.weighted || args.constrained) || args.leaf_of(a) == args.leaf_of(b)
        };
        let pending = match args.weighted {
            true => PENDING_PER_WEIGHTED_LEAF * args.leaves(),
            false => args.pending as usize,
        };
        let pool = |apps: &[usize]| Pool {
            apps: Apps { first: apps[0], step: parts, count: apps.len() },
            missing: (pending * apps.len() / all).max(1),
        };
        Self {
            args,
            rng: fastrand::Rng::with_seed(args.seed ^ (part as u64) << 32),
            fraction,
            pools: apps.chunk_by(same_pool).map(pool).collect(),
            pending: 0,
            held: Vec::new(),
            millicores: 0,
            millicores_by_leaf: by_leaf(args),
            target: (args.millicores() * args.booked * fraction) as u64,
            largest: 1,
            stuck_releases: STUCK_RELEASES.div_ceil(parts),
            stuck_since: None,
            has_filled: false,
            flow: Flow::Closed,
            meter: Meter::new(args),
        }
    }

    /// From now on it makes its part of so many asks a second. None may be pending.
    pub fn pace_at(&mut self, rate: u32) {
        self.flow = Flow::Paced(Pace::new(f64::from(rate) * self.fraction, self.rng.fork()).into());
    }

    pub fn pace(&mut self) -> Option<&mut Pace> {
        if let Flow::Paced(pace) = &mut self.flow { Some(pace) } else { None }
    }

    pub fn reset_meter(&mut self) {
        self.meter = Meter::new(self.args);
        self.pace().into_iter().for_each(|pace| pace.waits.reset());
    }

    /// Makes the asks that its flow calls for. A paced one comes with the time that it was due.
    #[inline]
    pub fn ask(&mut self, mut ask: impl FnMut(Draw, Option<u64>)) {
        let Self { args, rng, pools, pending, flow, .. } = self;
        for Pool { apps, missing } in pools {
            let (mut made, now) = (0, if let Flow::Paced(pace) = flow { pace.now() } else { 0 });
            while made < *missing {
                let due = match flow {
                    Flow::Closed => None,
                    Flow::Stopped => break,
                    Flow::Paced(pace) => match pace.take_due(now) {
                        None => break,
                        due => due,
                    },
                };
                ask(Draw::new(rng, *apps, args), due);
                made += 1;
            }
            (*missing, *pending) = (*missing - made, *pending + made);
        }
    }

    #[inline]
    pub fn grant(&mut self, app: usize, container: C, millicores: u32) {
        let pools = &mut self.pools;
        // With more parts than a leaf has applications, some leaves have no pool here.
        let pool = if pools.len() == 1 {
            0
        } else {
            pools.partition_point(|pool| pool.apps.first <= app) - 1
        };
        pools[pool].missing += 1;
        (self.pending, self.stuck_since) = (self.pending - 1, None);
        self.held.push(Held { container, app: app as u32, millicores });
        self.millicores += u64::from(millicores);
        self.largest = self.largest.max(millicores.into());
        if self.args.weighted {
            self.millicores_by_leaf[self.args.leaf_of(app)] += u64::from(millicores);
        }
        self.meter.grants += 1;
    }

    /// Ends a round by releasing random containers. It is `stuck` if nothing could be granted.
    #[inline]
    pub fn release(&mut self, stuck: bool, mut release: impl FnMut(usize, C)) {
        let least = if stuck && self.pending > 0 { self.way_out() } else { 0 };
        let most_kept = self.held.len().saturating_sub(least);
        while self.millicores > self.target || self.held.len() > most_kept {
            // So many must go whichever they are. Picking them first lets their loads overlap.
            let surplus = self.millicores.saturating_sub(self.target) / self.largest;
            let kept = (self.held.len() - (surplus as usize).max(1)).min(most_kept);
            for last in (kept..self.held.len()).rev() {
                self.held.swap(self.rng.usize(..=last), last);
            }
            for Held { container, app, millicores } in self.held.drain(kept..) {
                self.millicores -= u64::from(millicores);
                if self.args.weighted {
                    self.millicores_by_leaf[self.args.leaf_of(app as usize)] -=
                        u64::from(millicores);
                }
                release(app as usize, container);
            }
            self.has_filled = true;
        }
        self.meter.rounds += 1;
        self.meter.millicores += self.millicores;
        let sums = self.meter.millicores_by_leaf.iter_mut().zip(&self.millicores_by_leaf);
        sums.for_each(|(sum, now)| *sum += now);
    }

    /// How many to release when stuck. Only a closed flow refills the cluster at once, so another
    /// first makes sure that its asks are not just on their way between shards, and then releases few.
    fn way_out(&mut self) -> usize {
        match self.flow {
            Flow::Closed => self.stuck_releases,
            _ if self.stuck_since.get_or_insert_with(Instant::now).elapsed() < STUCK_AFTER => 0,
            _ => {
                self.stuck_since = None;
                self.stuck_releases.min(self.held.len() / 200 + 1)
            }
        }
    }

    pub fn live(&self) -> usize {
        self.held.len()
    }
}

/// Mean shares of the cluster's cores.
#[derive(Debug)]
pub struct Shares {
    pub booked: f64,
    by_leaf: Vec<f64>,
}

impl Shares {
    pub fn new(meters: &[&Meter], args: &Args) -> Self {
        let share = |sum: &dyn Fn(&Meter) -> u64| {
            let means = meters.iter().map(|meter| sum(meter) as f64 / meter.rounds.max(1) as f64);
            means.sum::<f64>() / args.millicores()
        };
        let of_leaf = |leaf: usize| share(&|meter| meter.millicores_by_leaf[leaf]);
        let by_leaf = (0..by_leaf(args).len()).map(of_leaf).collect();
        Self { booked: share(&|meter| meter.millicores), by_leaf }
    }

    /// The largest relative gap between a weighted leaf's share of the booked cores and its due.
    pub fn error(&self, args: &Args) -> f64 {
        let (booked, weights) =
            (self.booked, (0..args.leaves()).map(|leaf| args.weight(leaf)).sum::<f64>());
        let gap = |leaf| (self.by_leaf[leaf] / booked / (args.weight(leaf) / weights) - 1.0).abs();
        (0..args.leaves()).map(gap).fold(0.0, f64::max)
    }
}
