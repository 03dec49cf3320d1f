//! The tree of queues, as the capacity scheduler describes its own.

use super::queue::Queue;
use crate::Turn;
use crate::rest::Reply;
use axum::Json;
use axum::response::{IntoResponse, Response};
use creel_client::Client;
use creel_hadoop::client::messages::QueueInfo;
use creel_hadoop::client::queue_tree;
use creel_wire::client::{AppReport, AppState, GetCluster, ListApps, ListQueueTerms, ListQueues};
use creel_wire::client::{QueueReport, Total};
use hashbrown::HashMap;
use std::collections::BTreeMap;

/// What some applications that are not over add up to.
#[derive(Clone, Copy, Default)]
pub(in crate::rest) struct Load {
    pub used: Total,
    pub containers: u64,
    pub active: u64,
    pub waiting: u64,
}

impl Load {
    fn add(&mut self, app: &AppReport) {
        self.used.iter_mut().zip(app.used).for_each(|(sum, amount)| *sum += amount);
        self.containers += app.containers;
        *if app.state == AppState::Accepted { &mut self.waiting } else { &mut self.active } += 1;
    }
}

/// Every queue, with its load.
pub(in crate::rest) struct Queues {
    pub root: QueueInfo,
    pub(super) names: Vec<String>,
    pub(super) largest: Total,
    pub(super) reports: HashMap<String, QueueReport>,
    /// By the path of each queue at or above an application's.
    loads: HashMap<String, Load>,
    /// By leaf, and then by user.
    pub(super) users: HashMap<String, BTreeMap<String, Load>>,
}

impl Queues {
    pub fn get(client: &mut Client) -> creel_client::Result<Self> {
        let (reports, terms) = (client.call(ListQueues {})?, client.call(ListQueueTerms {})?);
        let (cluster, names) = (client.call(GetCluster {})?, client.welcome().resources.clone());
        let most = |at: usize| cluster.node_sizes.iter().map(|size| size.0[at].into()).max();
        let mut queues = Self {
            root: queue_tree(&reports, &terms, cluster.capacity, &names),
            names,
            largest: std::array::from_fn(|at| most(at).unwrap_or(0)),
            reports: reports.into_iter().map(|queue| (queue.path.clone(), queue)).collect(),
            loads: HashMap::new(),
            users: HashMap::new(),
        };
        let states = vec![AppState::Accepted, AppState::Running, AppState::Finishing];
        for app in client.find_apps(ListApps { states, ..ListApps::default() })? {
            let above = app.queue.match_indices('.').map(|(at, _)| &app.queue[..at]);
            above
                .chain([&*app.queue])
                .for_each(|path| queues.loads.entry_ref(path).or_default().add(&app));
            queues
                .users
                .entry_ref(&app.queue)
                .or_default()
                .entry(app.user.clone())
                .or_default()
                .add(&app);
        }
        Ok(queues)
    }

    pub fn load(&self, queue: &QueueInfo) -> Load {
        self.loads.get(&queue.path).copied().unwrap_or_default()
    }
}

pub(super) async fn get(Turn(viewer): Turn) -> Reply<Response> {
    let write = |client: &mut Client| {
        let all = Queues::get(client)?;
        let info = BTreeMap::from([("schedulerInfo", Queue::root(&all))]);
        Ok(Json(BTreeMap::from([("scheduler", info)])).into_response())
    };
    viewer.with(write).await
}
