//! `creel queues`.

use super::{amounts, print_json, print_list, word};
use crate::cluster::connect_running;
use anyhow::Result;
use creel_wire::client::{ListQueues, Total};
use creel_wire::units::describe;
use serde_json::json;
use std::path::Path;

pub fn queues(dir: &Path, json: bool) -> Result<()> {
    let mut client = connect_running(dir)?;
    let queues = client.call(ListQueues {})?;
    let cluster = client.welcome();
    if json {
        let objects = queues.iter().map(|queue| {
            json!({
                "path": queue.path,
                "state": queue.state,
                "order": queue.order,
                "weight": queue.weight,
                "apps": queue.apps,
                "running": queue.running,
                "pending": queue.pending,
                "used": amounts(&queue.used, cluster),
                "guarantee": amounts(&queue.guarantee, cluster),
                "maximum": queue.maximum.map(|maximum| amounts(&maximum, cluster)),
            })
        });
        return Ok(print_json(&objects.collect())?);
    }
    let shown =
        |total: Option<Total>| total.map_or("-".into(), |t| describe(&t, &cluster.resources));
    let rows = queues.into_iter().map(|queue| {
        [
            queue.path,
            word(queue.state),
            word(queue.order),
            queue.weight.to_string(),
            queue.apps.to_string(),
            queue.running.to_string(),
            queue.pending.to_string(),
            shown(Some(queue.used)),
            shown(Some(queue.guarantee).filter(|total| *total != Total::default())),
            shown(queue.maximum),
        ]
    });
    let header = [
        "QUEUE",
        "STATE",
        "ORDER",
        "WEIGHT",
        "APPS",
        "RUNNING",
        "PENDING",
        "USED",
        "GUARANTEE",
        "MAXIMUM",
    ];
    Ok(print_list(header, rows)?)
}
