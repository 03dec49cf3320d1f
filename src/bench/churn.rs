//! Nodes that join the engine and, under `--churn`, leave and come back.

use super::Args;
use creel_engine::{Cluster, Error, NodeId, RackId, Resources, Traits};
use std::time::{Duration, Instant};

/// It sleeps no longer than this, so as to see the end of a run.
const NAP: Duration = Duration::from_millis(10);

pub fn join(cluster: &mut Cluster, args: &Args, node: u32) -> Result<(), Error> {
    let (rack, capacity) = (RackId(node / args.rack_nodes), Resources(args.capacity(node).0));
    let traits = Traits { label: args.label(node), ..Traits::default() };
    cluster.add_node_with(NodeId(node), rack, capacity, traits).map(drop)
}

#[derive(Debug)]
pub struct Churn {
    args: Args,
    /// The order in which nodes leave, over and over.
    order: Vec<u32>,
    /// How many leave in a second, and so how many are away.
    per_second: usize,
    departures: usize,
}

impl Churn {
    pub fn new(args: &Args) -> Option<Self> {
        let per_second = (args.churn * f64::from(args.nodes)).ceil() as usize;
        (per_second > 0).then(|| {
            let mut order = Vec::from_iter(0..args.nodes);
            fastrand::Rng::with_seed(args.seed).shuffle(&mut order);
            Self { args: args.clone(), order, per_second, departures: 0 }
        })
    }

    pub fn run(&mut self, cluster: &mut Cluster, goes_on: impl Fn() -> bool) {
        let (start, before) = (Instant::now(), self.departures);
        while goes_on() {
            let due = Duration::from_secs_f64(
                (self.departures - before + 1) as f64 / self.per_second as f64,
            );
            if let Some(early) = due.checked_sub(start.elapsed()) {
                std::thread::sleep(early.min(NAP));
                continue;
            }
            let node = |turn: usize| self.order[turn % self.order.len()];
            if let Some(turn) = self.departures.checked_sub(self.per_second) {
                join(cluster, &self.args, node(turn)).expect("it has left");
            }
            cluster.remove_node(NodeId(node(self.departures))).expect("it has joined");
            self.departures += 1;
        }
    }
}
