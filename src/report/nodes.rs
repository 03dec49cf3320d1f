//! `creel nodes`.

use super::{amounts, print_json, print_list, word};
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
        let objects = nodes.iter().map(|NodeReport { contact, capacity, used, .. }| {
            json!({
                "name": contact.name,
                "state": contact.state,
                "rack": contact.rack,
                "address": contact.address.to_string(),
                "used": amounts(&used.0, cluster),
                "capacity": amounts(&capacity.0, cluster),
            })
        });
        return Ok(print_json(&objects.collect())?);
    }
    let rows = nodes.into_iter().map(|NodeReport { contact, capacity, used, .. }| {
        let [used, capacity] = [used, capacity].map(|size| describe(&size.0, &cluster.resources));
        [contact.name, word(contact.state), contact.rack, used, capacity]
    });
    Ok(print_list(["NAME", "STATE", "RACK", "USED", "CAPACITY"], rows)?)
}
