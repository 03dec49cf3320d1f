//! The text of a refresh, for a screen or a pipe.

use super::look::{List, Look};
use crate::report::{or_dash, word};
use crate::terminal::printable;
use creel_wire::units::{self, describe};
use std::collections::BTreeMap;

fn counts(states: &BTreeMap<impl serde::Serialize, u64>) -> String {
    let counts =
        states.iter().map(|(state, count)| format!("{count} {}", word(state).replace('_', " ")));
    or_dash(Vec::from_iter(counts).join(", "))
}

impl Look {
    pub fn summary(&self) -> [(&'static str, String); 3] {
        let (totals, rate) = (&self.totals, self.history.last().map_or(0.0, |it| it.grants_per_s));
        let containers = format!(
            "{} running, {} asked for, {rate:.0} granted a second",
            totals.containers, totals.pending
        );
        [
            ("Nodes", counts(&totals.nodes)),
            ("Applications", counts(&totals.apps)),
            ("Containers", containers),
        ]
    }

    /// For each resource that the cluster has: its name, the share in use, and that in words.
    pub fn gauges(&self) -> Vec<(String, f64, String)> {
        let (totals, own) = (&self.totals, ["Memory", "CPU"].map(String::from));
        let names = own.into_iter().chain(totals.resources.iter().map(|name| printable(name)));
        let gauge = |(index, name): (usize, String)| {
            let (used, all) = (totals.used[index], totals.capacity[index]);
            let [held, whole] = [used, all].map(|it| units::amount(index, it, &totals.resources));
            (name, (used as f64 / all.max(1) as f64).min(1.0), format!("{held} of {whole}"))
        };
        names
            .enumerate()
            .filter(|&(index, _)| index < 2 || totals.capacity[index] > 0)
            .map(gauge)
            .collect()
    }

    pub fn count(&self) -> usize {
        match &self.list {
            List::Apps(apps) => apps.len(),
            List::Queues(queues) => queues.len(),
            List::Nodes(nodes) => nodes.len(),
        }
    }

    pub fn header(&self) -> Vec<String> {
        let header = match self.list {
            List::Apps(_) => "ID USER QUEUE STATE DONE RUNNING PENDING USED NAME WAITING",
            List::Queues(_) => "QUEUE STATE APPS PENDING USED GUARANTEE MAXIMUM",
            List::Nodes(_) => "NAME RACK STATE USED CAPACITY PROBLEM",
        };
        header.split(' ').map(String::from).collect()
    }

    pub fn row(&self, index: usize) -> Vec<String> {
        let names = &self.totals.resources;
        let cells = match &self.list {
            List::Apps(apps) => {
                let app = &apps[index];
                vec![
                    app.id.number.to_string(),
                    app.user.clone(),
                    app.queue.clone(),
                    word(app.state),
                    crate::report::percent(app),
                    app.containers.to_string(),
                    app.pending.to_string(),
                    describe(&app.used, names),
                    app.name.clone(),
                    app.reason.clone(),
                ]
            }
            List::Queues(queues) => {
                let queue = &queues[index];
                vec![
                    queue.path.clone(),
                    word(queue.state),
                    queue.apps.to_string(),
                    queue.pending.to_string(),
                    describe(&queue.used, names),
                    describe(&queue.guarantee, names),
                    queue.maximum.map(|most| describe(&most, names)).unwrap_or_default(),
                ]
            }
            List::Nodes(nodes) => {
                let node = &nodes[index];
                vec![
                    node.contact.name.clone(),
                    node.contact.rack.clone(),
                    word(node.contact.state),
                    describe(&node.used.0, names),
                    describe(&node.capacity.0, names),
                    node.problem.clone().unwrap_or_default(),
                ]
            }
        };
        cells.into_iter().map(|cell| printable(&or_dash(cell))).collect()
    }
}
