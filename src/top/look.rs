//! What `top` fetches for each refresh.

use anyhow::Result;
use creel_client::Client;
use creel_wire::client::{AppReport, AppState, ListApps, ListQueues, NodeReport, QueueReport};
use creel_wire::metrics::{GetHistory, GetTotals, Sample, TotalsReport};
use std::cmp::Reverse;

/// The seconds that the chart of grants covers.
const HISTORY_SECONDS: u32 = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Tab {
    Apps,
    Queues,
    Nodes,
}

impl Tab {
    pub const ALL: [Self; 3] = [Self::Apps, Self::Queues, Self::Nodes];

    pub fn step(self, by: usize) -> Self {
        Self::ALL[(self as usize + by) % Self::ALL.len()]
    }
}

/// Applications and nodes are busiest first.
pub enum List {
    Apps(Vec<AppReport>),
    Queues(Vec<QueueReport>),
    Nodes(Vec<NodeReport>),
}

pub struct Look {
    pub totals: TotalsReport,
    pub history: Vec<Sample>,
    pub list: List,
}

impl Look {
    pub fn fetch(client: &mut Client, tab: Tab) -> Result<Self> {
        let totals = client.call(GetTotals {})?;
        let span_ms = Some(u64::from(HISTORY_SECONDS) * 1000);
        let history = client.call(GetHistory { span_ms, points: Some(HISTORY_SECONDS) })?;
        let list = match tab {
            Tab::Apps => {
                let states = vec![AppState::Accepted, AppState::Running, AppState::Finishing];
                let mut apps = client.find_apps(ListApps { states, ..ListApps::default() })?;
                apps.sort_by_key(|app| Reverse((app.used[1], app.used[0])));
                List::Apps(apps)
            }
            Tab::Queues => List::Queues(client.call(ListQueues {})?),
            Tab::Nodes => {
                let mut nodes = client.nodes()?;
                nodes.sort_by_key(|node| Reverse((node.used.0[1], node.used.0[0])));
                List::Nodes(nodes)
            }
        };
        Ok(Self { totals, history, list })
    }
}
