//! Nodes that no file lists. What the flags leave open comes from the trace.

use super::{
    DEFAULT_RACK, MAX_NODES, Node, NodeArgs, SLS_NODE, STANDARD, split_host, split_models,
};
use crate::sim::input::size::Amounts;
use crate::sim::trace::{Origin, Task, Trace};
use anyhow::{Result, ensure};
use creel_engine::{DEVICE, MAX_DEVICES};
use creel_manager::bounds::places;
use std::collections::{BTreeMap, HashSet};

const RACK_NODES: usize = 16;
const GPUS: u32 = 8;
/// A cluster sized to a trace is this busy on average: enough for queues to form, and to drain.
const LOAD: f64 = 0.7;

pub fn nodes(args: &NodeArgs, trace: &Trace) -> Result<Vec<Node>> {
    let (size, hosts) = (node_size(args, trace), hosts(trace));
    let plain = Node { size, ..Node::default() };
    let pools = match (args.nodes, trace.origin) {
        (Some(nodes), _) => vec![(plain, nodes.into())],
        (None, Origin::Cores(cores)) => with_cores(plain, cores),
        (None, Origin::Sls { nodes: nodes @ 1.., .. }) if trace.labels.len() == 0 => {
            vec![(plain, u64::from(nodes).max(hosts.len() as u64))]
        }
        _ => for_load(&plain, trace, hosts.len() as u64),
    };
    let total = pools.iter().fold(0u64, |total, (_, count)| total.saturating_add(*count));
    ensure!(total <= MAX_NODES.into(), "the trace needs over {MAX_NODES} nodes; give --nodes");

    let copies = |(node, count)| std::iter::repeat_n(node, count as usize);
    let mut nodes: Vec<Node> = pools.into_iter().flat_map(copies).collect();
    for (number, node) in nodes.iter_mut().enumerate() {
        let rack = match trace.origin {
            Origin::Sls { racks, .. } => number % racks as usize,
            _ => number / RACK_NODES,
        };
        (node.name, node.rack) = match hosts.get(number) {
            Some((rack, name)) => {
                (Some(name.to_string()), rack.as_deref().unwrap_or(DEFAULT_RACK).into())
            }
            None => (None, format!("/rack{rack}")),
        };
    }
    Ok(nodes)
}

fn node_size(args: &NodeArgs, trace: &Trace) -> Amounts {
    let usual = if matches!(trace.origin, Origin::Sls { .. }) { SLS_NODE } else { STANDARD };
    let sizes = || trace.tasks.iter().map(|task| task.size);
    let gpus = match sizes().map(|size| size.milligpus).max() {
        None | Some(0) => 0,
        Some(most) => (most / DEVICE).clamp(GPUS, MAX_DEVICES),
    };
    Amounts {
        memory_mib: args
            .mem
            .or(sizes().map(|size| size.memory_mib).fold(usual.memory_mib, Ord::max)),
        millicores: args
            .cpus
            .unwrap_or(sizes().map(|s| s.millicores).fold(usual.millicores, Ord::max)),
        milligpus: args.gpus.unwrap_or(gpus * DEVICE),
    }
}

/// The nodes that tasks prefer, each once.
fn hosts(trace: &Trace) -> Vec<(Option<String>, &str)> {
    let mut seen = HashSet::new();
    trace.hosts.iter().map(split_host).filter(|(_, name)| seen.insert(*name)).collect()
}

/// Exactly this many cores. The last node has what is left, with memory in proportion.
fn with_cores(node: Node, cores: u32) -> Vec<(Node, u64)> {
    let (total, each) = (u64::from(cores) * 1000, u64::from(node.size.millicores));
    let left = total % each;
    let memory_mib = node.size.memory_mib.map(|mib| (u64::from(mib) * left).div_ceil(each) as u32);
    let size = Amounts { memory_mib, millicores: left as u32, ..node.size };
    vec![(node.clone(), total / each), (Node { size, ..node }, (left > 0).into())]
}

/// A pool for each label and GPU model that tasks ask for. The first also has the `hosts`.
fn for_load(node: &Node, trace: &Trace, hosts: u64) -> Vec<(Node, u64)> {
    let mut pools = BTreeMap::<_, Vec<&Task>>::new();
    for task in &trace.tasks {
        let model = task.models.and_then(|models| split_models(&trace.models[models]).next());
        pools.entry((task.label.map(|label| &trace.labels[label]), model)).or_default().push(task);
    }
    let first = trace.tasks.iter().map(|task| task.submit).min().unwrap_or(0);
    let last = trace.tasks.iter().map(|task| task.submit + task.duration).max().unwrap_or(0);
    let pool = |((label, model), tasks): ((Option<&str>, Option<&str>), Vec<&Task>)| {
        let (label, model) = (label.map(Into::into), model.map(Into::into));
        (Node { label, model, ..node.clone() }, needed(&tasks, node.size, (last - first).max(1)))
    };
    let mut pools: Vec<_> = pools.into_iter().map(pool).collect();
    pools[0].1 = pools[0].1.max(hosts);
    pools
}

/// How many nodes hold the tasks' average over `span`, and their largest gang.
fn needed(tasks: &[&Task], node: Amounts, span: u64) -> u64 {
    let numbers = |size: Amounts| [size.memory_mib.unwrap_or(0), size.millicores, size.milligpus];
    let (mut work, mut least) = ([0.0; 3], 1);
    for task in tasks {
        let (size, node) = (numbers(task.size), numbers(node));
        // One that fits no node will never run, so it needs none.
        let to_a_node @ 1.. = places(&size, &node, Some(2)) else { continue };
        for (work, (need, have)) in work.iter_mut().zip(size.into_iter().zip(node)) {
            let part = f64::from(need) / f64::from(have.max(1));
            *work += part * f64::from(task.count) * task.duration as f64;
        }
        if task.gang {
            least = least.max(task.count.div_ceil(to_a_node));
        }
    }
    let busiest = work.into_iter().fold(0.0, f64::max);
    ((busiest / span as f64 / LOAD).ceil() as u64).max(least.into())
}
