//! The command line. Every default is that of the standard workload.

use super::sweep::Sweep;
use super::workload::MAX_APPS;
use anyhow::{Context, Result, bail, ensure};
use clap::{ArgAction, ArgGroup, value_parser};
use creel_engine::{MAX_PLACES, MAX_SHARDS};
use creel_wire::{Size, units};
use std::path::PathBuf;
use std::time::Duration;

/// Bounds a run, so that a slip of the keyboard does not occupy a machine for days.
const MAX_SECONDS: f64 = 3600.0;
const OTHER_MODES: [&str; 11] = [
    "wire",
    "running",
    "weighted",
    "constrained",
    "unplaceable",
    "latency",
    "trace",
    "rate",
    "curve",
    "sweep",
    "html",
];
/// What the options that only the engine in this process takes do not go with.
const ENGINE_ONLY: [&str; 4] = ["manager", "trace", "submissions", "restart"];
/// Those whose asks are not the standard workload's, or are topped up for each queue.
const OTHER_LOADS: [&str; 4] = ["weighted", "constrained", "latency", "trace"];

#[derive(Clone, Debug, clap::Args)]
#[command(args_override_self = true, group = ArgGroup::new("manager").args(["wire", "running"]))]
#[command(group = ArgGroup::new("encryptable").args(["wire", "agents"]))]
pub struct Args {
    /// Go through a manager, over loopback TCP and with tokens, from another process
    #[arg(long)]
    pub(super) wire: bool,
    /// Go through your own idle manager, on its machine, with pretend nodes that take no other work
    #[arg(long, conflicts_with_all = ["shards", "weighted"])]
    pub(super) running: bool,
    /// The queue for every application of --running
    #[arg(long, short, requires = "running")]
    pub(super) queue: Option<String>,
    /// Encrypt the connections of --wire or --agents, as a cluster across machines does
    #[arg(long, requires = "encryptable")]
    pub(super) tls: bool,
    /// How many shards schedule
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=MAX_SHARDS as i64))]
    pub(super) shards: u16,
    /// How long to measure, after filling and warming up
    #[arg(long, default_value = "5", value_parser = seconds, conflicts_with = "trace")]
    pub(super) seconds: Duration,
    /// Picks the random asks and releases
    #[arg(long, default_value_t = 1, conflicts_with = "trace")]
    pub(super) seed: u64,
    /// Run once for each value of an option, such as shards=1,2,4
    #[arg(long, value_name = "OPTION=VALUES")]
    pub(super) sweep: Option<Sweep>,
    /// Also write a page with charts, which needs no other file. It implies --curve where that applies
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,

    /// How many nodes there are
    #[arg(long, help_heading = "Shape", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..i64::from(MAX_PLACES)))]
    pub(super) nodes: u32,
    /// What each has
    #[arg(long, help_heading = "Shape", value_name = "MEMORY/CORES", default_value = "256G/64", value_parser = size)]
    pub(super) node_size: Size,
    /// What every other one has instead
    #[arg(long, help_heading = "Shape", value_name = "MEMORY/CORES", value_parser = size, conflicts_with_all = ENGINE_ONLY)]
    pub(super) odd_node_size: Option<Size>,
    /// How many resources there are, memory and cores included
    #[arg(long, help_heading = "Shape", value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(2..=Size::RESOURCES as i64), conflicts_with_all = ENGINE_ONLY)]
    pub(super) resources: u8,
    /// Deal the racks out among this many labels, and have each ask want one
    #[arg(long, help_heading = "Shape", value_name = "N", default_value_t = 0, value_parser = value_parser!(u16).range(..=1000), conflicts_with_all = ENGINE_ONLY, conflicts_with = "constrained")]
    pub(super) labels: u16,
    /// How many nodes are in a rack
    #[arg(long, help_heading = "Shape", value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(1..))]
    pub(super) rack_nodes: u32,
    /// How many queues are beneath the root
    #[arg(long, help_heading = "Shape", value_name = "N", default_value_t = 10, value_parser = value_parser!(u16).range(1..=1000), conflicts_with = "trace")]
    pub(super) organisations: u16,
    /// How many queues are beneath each of those
    #[arg(long, help_heading = "Shape", value_name = "N", default_value_t = 10, value_parser = value_parser!(u16).range(1..=1000), conflicts_with = "trace")]
    pub(super) teams: u16,
    /// How many levels of queues there are; each past the second splits a queue in two
    #[arg(long, help_heading = "Shape", value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(2..=16), conflicts_with = "trace")]
    pub(super) depth: u8,
    /// How many applications each leaf has
    #[arg(long, help_heading = "Shape", value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(1..=MAX_APPS as i64), conflicts_with = "trace")]
    pub(super) apps: u32,
    /// The containers' sizes, each as likely as the others
    #[arg(long, help_heading = "Shape", value_name = "MEMORY/CORES,...", default_value = "1G/1,2G/1,4G/1,4G/2,8G/2,8G/4,16G/4,32G/8", value_parser = size, value_delimiter = ',', action = ArgAction::Set, conflicts_with = "trace")]
    pub(super) sizes: Vec<Size>,
    /// Use this many different sizes, each within a half of one of those
    #[arg(long, help_heading = "Shape", value_name = "N", value_parser = value_parser!(u32).range(1..=100_000), conflicts_with = "trace")]
    pub(super) distinct_sizes: Option<u32>,
    /// The fraction of asks that prefer a random node
    #[arg(long, help_heading = "Shape", value_name = "FRACTION", default_value_t = 0.5, value_parser = fraction, conflicts_with = "trace")]
    pub(super) locality: f64,
    /// How many seconds those asks wait for their node, and then for its rack
    #[arg(long, help_heading = "Shape", value_name = "SECONDS", value_parser = seconds, conflicts_with_all = ["running", "trace"])]
    pub(super) locality_delay: Option<Duration>,
    /// Have those asks take no other node
    #[arg(long, help_heading = "Shape", conflicts_with_all = ENGINE_ONLY)]
    pub(super) strict: bool,
    /// Give leaf queues weights from 1 up, and report how far their shares are from that
    #[arg(long, help_heading = "Shape", conflicts_with = "pending")]
    pub(super) weighted: bool,
    /// Label three nodes in eight, and give half the queues a maximum that binds
    #[arg(long, help_heading = "Shape", conflicts_with_all = ["manager", "weighted", "latency", "trace"])]
    pub(super) constrained: bool,

    /// How many asks are kept waiting; with --rate, the most that may be
    #[arg(long, help_heading = "Load", value_name = "N", default_value_t = 20_000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub(super) pending: u32,
    /// The fraction of the cores that releases leave booked
    #[arg(long, help_heading = "Load", value_name = "FRACTION", default_value_t = 0.94, value_parser = fraction)]
    pub(super) booked: f64,
    /// The fraction of the nodes that leaves each second, to join again a second later
    #[arg(long, help_heading = "Load", value_name = "FRACTION", default_value_t = 0.0, value_parser = fraction, conflicts_with_all = ENGINE_ONLY, conflicts_with = "latency")]
    pub(super) churn: f64,
    /// Ask at these rates in turn, whatever is answered, and report the waits
    #[arg(long, help_heading = "Load", value_name = "PER_SECOND,...", value_parser = value_parser!(u32).range(1..), value_delimiter = ',', action = ArgAction::Set, conflicts_with_all = OTHER_LOADS)]
    pub(super) rate: Vec<u32>,
    /// Find the highest rate, and then the waits at six rates below it
    #[arg(long, help_heading = "Load", conflicts_with_all = OTHER_LOADS, conflicts_with = "rate")]
    pub(super) curve: bool,
    /// Send one ask at a time to a cluster with room, and report the wait
    #[arg(long, help_heading = "Load", conflicts_with = "weighted")]
    pub(super) latency: bool,
    /// Keep this many separate asks waiting, of 1,000 sizes that no node can hold
    #[arg(long, help_heading = "Load", value_name = "N", default_value_t = 0, conflicts_with_all = ["manager", "trace"], value_parser = value_parser!(u32).range(..=10_000_000))]
    pub(super) unplaceable: u32,
    /// Take the asks from a trace, as `creel sim` reads one
    #[arg(long, help_heading = "Load", value_name = "FILE", conflicts_with_all = ["manager", "weighted", "latency"])]
    pub(super) trace: Option<PathBuf>,
    /// How many connections the masters share
    #[arg(long, help_heading = "Load", value_name = "N", default_value_t = 8, requires = "manager", value_parser = value_parser!(u16).range(1..))]
    pub(super) connections: u16,
    /// Compare the rate with and without so many people polling pages and lists, and time those
    #[arg(long, help_heading = "Load", value_name = "N", requires = "wire", conflicts_with_all = ["tls", "rate", "curve", "latency"], value_parser = value_parser!(u16).range(1..=200))]
    pub(super) viewers: Option<u16>,
    /// Add applications that ask for nothing, half of them finished
    #[arg(long, help_heading = "Load", value_name = "N", default_value_t = 0, requires = "wire", value_parser = value_parser!(u32).range(..=100_000))]
    pub(super) idle_apps: u32,

    /// Measure submissions that are answered only when they are on the disk of TMPDIR
    #[arg(long, help_heading = "State", conflicts_with_all = OTHER_MODES)]
    pub(super) submissions: bool,
    /// How many clients submit at once
    #[arg(long, help_heading = "State", default_value_t = 32, requires = "submissions", value_parser = value_parser!(u16).range(1..=256))]
    pub(super) clients: u16,
    /// Kill a manager that has 10,000 finished and 1,000 running applications, and time its return
    #[arg(long, help_heading = "State", conflicts_with_all = OTHER_MODES, conflicts_with_all = ["submissions", "seconds", "node_size"])]
    pub(super) restart: bool,
    /// Give each node an agent's own connection, and measure their heartbeats and their return to a manager
    #[arg(long, help_heading = "State", conflicts_with_all = OTHER_MODES, conflicts_with_all = ["submissions", "restart"])]
    pub(super) agents: bool,

    /// Time submits, lists, logs and the like at a usual size and ten times that; all parts by default
    #[arg(long, help_heading = "Growth", value_name = "PART,...", num_args = 0..=1, value_delimiter = ',', action = ArgAction::Set, conflicts_with_all = OTHER_MODES, conflicts_with_all = ["submissions", "restart", "agents", "seconds", "nodes", "node_size", "shards"])]
    pub(super) growth: Option<Vec<super::growth::Part>>,
    /// Measure this build of creel, in place of the one that runs
    #[arg(long, help_heading = "Growth", value_name = "FILE", requires = "growth")]
    pub(super) program: Option<PathBuf>,

    /// Be the other process of --wire, for the manager in this folder
    #[arg(long, hide = true, requires = "wire")]
    pub(super) load: Option<PathBuf>,
    /// Be one run of --sweep or --html, and print a list of reports
    #[arg(long, hide = true)]
    pub(super) point: bool,
}

fn seconds(text: &str) -> Result<Duration> {
    match text.parse() {
        Ok(seconds) if (0.001..=MAX_SECONDS).contains(&seconds) => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => bail!("give a number from 0.001 to {MAX_SECONDS}"),
    }
}

fn fraction(text: &str) -> Result<f64> {
    let fraction = text.parse().ok().filter(|fraction| (0.0..=1.0).contains(fraction));
    fraction.context("give a number from 0 to 1")
}

fn size(text: &str) -> Result<Size> {
    let (memory, cores) = text.split_once('/').context("give memory and cores, such as 4G/2")?;
    let amounts = [units::parse_memory(memory)?, units::parse_cores(cores)?];
    let is_usual = amounts.iter().all(|amount| (1..=1 << 30).contains(amount));
    ensure!(is_usual, "give some of each, and at most 1024T and a million cores");
    Ok(Size::new(amounts[0] as u32, amounts[1] as u32))
}

impl Args {
    /// Long enough for shares and caches to settle, without dwarfing a short run.
    pub(super) fn warm_up(&self) -> Duration {
        self.seconds.min(Duration::from_secs(1))
    }

    pub(super) fn wants_curve(&self) -> bool {
        let has_other_load = self.weighted || self.constrained || self.viewers.is_some();
        self.curve || self.html.is_some() && !has_other_load
    }

    /// Refuses options that are each good, and do not go together.
    pub(super) fn check(&self) -> Result<()> {
        let apps = self.all_apps();
        ensure!(
            (usize::from(self.shards)..=MAX_APPS).contains(&apps),
            "--organisations, --teams, --depth and --apps make {apps} applications, where there \
             must be one for each shard and at most {MAX_APPS}"
        );
        if self.trace.is_some() {
            return Ok(());
        }
        // Each shard's driver holds an equal part, so one that lacked a leaf would fix the shares.
        ensure!(
            !self.weighted || self.apps >= self.shards.into(),
            "--weighted needs as many --apps as --shards"
        );
        ensure!(
            self.booked + self.churn <= 1.0 || self.churn == 0.0,
            "--churn leaves too few nodes to book this much; give a lower --booked"
        );
        ensure!(
            u32::from(self.labels) <= self.nodes.div_ceil(self.rack_nodes),
            "there are more --labels than racks"
        );
        let nodes = [0, 1].map(|node| self.capacity(node));
        for node in nodes {
            if let Some(large) = self.sizes.iter().find(|size| !size.fits(&node)) {
                let [large, node] = [large, &node].map(|size| units::describe(&size.0[..2], &[]));
                bail!(
                    "a container of {large} does not fit a node of {node}; see --sizes and --node-size"
                );
            }
        }
        let [memory, cores] =
            [0, 1].map(|r| self.sizes.iter().map(|size| f64::from(size.0[r])).sum::<f64>());
        let [offered, bookable] = [f64::INFINITY, cores / memory].map(|cores_per_mib| {
            let of = |node: &Size| f64::from(node.0[1]).min(f64::from(node.0[0]) * cores_per_mib);
            nodes.iter().map(of).sum::<f64>()
        });
        ensure!(
            self.booked <= bookable / offered,
            "these --sizes would fill the nodes' memory with {:.0}% of their cores booked; \
             give a lower --booked",
            (bookable / offered * 100.0).floor()
        );
        Ok(())
    }
}
