//! `creel nodes`.

use super::{Amounts, amounts, local_time, or_dash, print_list, print_pretty, time, word};
use crate::cluster::connect_running;
use anyhow::Result;
use creel_wire::agent::Enforcement;
use creel_wire::client::{NodeReport, NodeState};
use creel_wire::hello::Welcome;
use creel_wire::units::describe;
use serde::Serialize;
use std::io;
use std::path::Path;

pub fn nodes(dir: &Path, json: bool) -> Result<()> {
    let mut client = connect_running(dir)?;
    let nodes = client.nodes()?;
    Ok(print_nodes(nodes, client.welcome(), json)?)
}

pub fn print_nodes(mut nodes: Vec<NodeReport>, cluster: &Welcome, json: bool) -> io::Result<()> {
    // By length first, so that node-10 follows node-9.
    nodes.sort_by_cached_key(|node| (node.contact.name.len(), node.contact.name.clone()));
    if json {
        return print_pretty(&Vec::from_iter(nodes.iter().map(|node| summary(node, cluster))));
    }
    let rows = nodes.into_iter().map(|node| {
        let mut reason = node.reason();
        let NodeReport { contact, capacity, used, label, gpu_model, enforcement, .. } = node;
        let deadline = contact.deadline_ms.filter(|_| contact.state == NodeState::Draining);
        reason.extend(deadline.map(|ms| format!(" (deadline {})", local_time(ms))));
        let [used, capacity] = [used, capacity].map(|size| describe(&size.0, &cluster.resources));
        let [label, model] = [label, gpu_model].map(|name| or_dash(name.unwrap_or_default()));
        let (state, enforcement) = (word(contact.state), word(enforcement));
        [
            contact.name,
            state,
            contact.rack,
            used,
            capacity,
            label,
            model,
            enforcement,
            or_dash(reason),
        ]
    });
    print_list(
        ["NAME", "STATE", "RACK", "USED", "CAPACITY", "LABEL", "GPU", "ENFORCEMENT", "REASON"],
        rows,
    )
}

#[derive(Serialize)]
struct Summary<'a> {
    name: &'a str,
    state: NodeState,
    reason: Option<String>,
    deadline: Option<String>,
    rack: &'a str,
    label: Option<&'a str>,
    gpu_model: Option<&'a str>,
    enforcement: Enforcement,
    address: std::net::SocketAddr,
    used: Amounts<'a>,
    capacity: Amounts<'a>,
}

fn summary<'a>(node: &'a NodeReport, cluster: &'a Welcome) -> Summary<'a> {
    Summary {
        name: &node.contact.name,
        state: node.contact.state,
        reason: Some(node.reason()).filter(|reason| !reason.is_empty()),
        deadline: node.contact.deadline_ms.map(|ms| time(ms).to_string()),
        rack: &node.contact.rack,
        label: node.label.as_deref(),
        gpu_model: node.gpu_model.as_deref(),
        enforcement: node.enforcement,
        address: node.contact.address,
        used: amounts(&node.used.0, cluster),
        capacity: amounts(&node.capacity.0, cluster),
    }
}
