//! `creel nodes`.

use super::{amounts, or_dash, print_json, print_list, word};
use crate::cluster::connect;
use anyhow::Result;
use creel_wire::client::NodeReport;
use creel_wire::units::describe;
use serde_json::json;
use std::path::Path;

pub fn nodes(dir: &Path, json: bool) -> Result<()> {
    let mut client = connect(dir)?;
    let mut nodes = client.nodes()?;
    // By length first, so that node-10 follows node-9.
    nodes.sort_by_cached_key(|node| (node.contact.name.len(), node.contact.name.clone()));
    let cluster = client.welcome();
    if json {
        let objects =
            nodes.iter().map(|NodeReport { contact, capacity, used, label, gpu_model }| {
                json!({
                    "name": contact.name,
                    "state": contact.state,
                    "rack": contact.rack,
                    "label": label,
                    "gpu_model": gpu_model,
                    "address": contact.address.to_string(),
                    "used": amounts(&used.0, cluster),
                    "capacity": amounts(&capacity.0, cluster),
                })
            });
        return Ok(print_json(&objects.collect())?);
    }
    let rows = nodes.into_iter().map(|NodeReport { contact, capacity, used, label, gpu_model }| {
        let [used, capacity] = [used, capacity].map(|size| describe(&size.0, &cluster.resources));
        let [label, model] = [label, gpu_model].map(|name| or_dash(name.unwrap_or_default()));
        [contact.name, word(contact.state), contact.rack, used, capacity, label, model]
    });
    Ok(print_list(["NAME", "STATE", "RACK", "USED", "CAPACITY", "LABEL", "GPU"], rows)?)
}
