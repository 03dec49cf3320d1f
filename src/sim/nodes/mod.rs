//! The simulated cluster's nodes: from a list, from flags, or sized to the trace.

mod list;
mod sized;

use super::input::size::Amounts;
use super::trace::Trace;
use crate::config::value;
use anyhow::Result;
use clap::value_parser;
use creel_manager::DEFAULT_RACK;
use creel_wire::units;
use std::path::PathBuf;

pub const MAX_NODES: u32 = 1_000_000;
pub const STANDARD_MIB: u32 = 256 << 10;
const STANDARD: Amounts =
    Amounts { memory_mib: Some(STANDARD_MIB), millicores: 64_000, milligpus: 0 };
/// A node of YARN's simulator.
const SLS_NODE: Amounts = Amounts { memory_mib: Some(10 << 10), millicores: 10_000, milligpus: 0 };

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The cluster")]
pub struct NodeArgs {
    /// How many nodes there are [default: sized to the trace]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_NODES)))]
    nodes: Option<u32>,
    /// The cores of each [default: 64, or what the largest task needs]
    #[arg(long, value_name = "CORES", value_parser = value::node_cores)]
    cpus: Option<u32>,
    /// The memory of each [default: 256G, or what the largest task needs]
    #[arg(long, value_name = "SIZE", value_parser = value::node_memory)]
    mem: Option<u32>,
    /// The GPUs of each [default: 8 if the trace asks for any]
    #[arg(long, value_name = "N", value_parser = units::parse_node_gpus)]
    gpus: Option<u32>,
    /// Take the nodes from a CSV file, or from a JSON topology of YARN's simulator
    #[arg(long, value_name = "FILE", conflicts_with_all = ["nodes", "cpus", "mem", "gpus"])]
    node_list: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: Option<String>,
    pub rack: String,
    pub size: Amounts,
    pub label: Option<String>,
    /// Whether the list says that its label is not exclusive.
    pub lent: bool,
    pub model: Option<String>,
}

impl NodeArgs {
    pub fn is_given(&self) -> bool {
        self.nodes.is_some() || self.node_list.is_some()
    }

    pub fn nodes(&self, trace: &Trace) -> Result<Vec<Node>> {
        match &self.node_list {
            Some(path) => list::read(path),
            None => sized::nodes(self, trace),
        }
    }
}

/// The rack, if there is one, and the node of a host such as `/rack1/node1`.
pub fn split_host(host: &str) -> (Option<String>, &str) {
    match host.trim_start_matches('/').rsplit_once('/') {
        Some((rack, node)) => (Some(rack_path(rack)), node),
        None => (None, host.trim_start_matches('/')),
    }
}

fn rack_path(name: &str) -> String {
    format!("/{}", name.trim_start_matches('/'))
}

/// The GPU models in a task's list.
pub fn split_models(models: &str) -> impl Iterator<Item = &str> {
    models.split('|').map(str::trim)
}
