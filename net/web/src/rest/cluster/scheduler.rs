//! The tree of queues, as the capacity scheduler describes its own.

use crate::Viewer;
use crate::rest::amounts::{Amount, Usages};
use crate::rest::{Reply, constant, listing};
use axum::Json;
use creel_client::Client;
use creel_hadoop::client::messages::QueueInfo;
use creel_hadoop::client::queue_tree;
use creel_wire::client::{AppReport, AppState, GetCluster, ListApps, ListQueueTerms, ListQueues};
use creel_wire::client::{QueueOrder, QueueReport, Total};
use hashbrown::HashMap;
use serde_json::{Map, Value, json};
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
    names: Vec<String>,
    largest: Total,
    reports: HashMap<String, QueueReport>,
    /// By the path of each queue at or above an application's.
    loads: HashMap<String, Load>,
    /// By leaf, and then by user.
    users: HashMap<String, BTreeMap<String, Load>>,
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

    fn describe(&self, queue: &QueueInfo) -> Value {
        let (report, load, shares) =
            (&self.reports[&queue.path], self.load(queue), &queue.partitions[0].shares);
        let [least, most] =
            [&shares.effective_minimum, &shares.effective_maximum].map(|it| Amount(it.clone()));
        let used = Amount::used(report.used, &self.names);
        let percents = json!({
            "capacity": 100.0 * shares.capacity,
            "usedCapacity": 100.0 * queue.current_capacity,
            "maxCapacity": 100.0 * shares.maximum_capacity,
            "absoluteCapacity": 100.0 * shares.absolute_capacity,
            "absoluteMaxCapacity": 100.0 * shares.absolute_maximum_capacity,
            "absoluteUsedCapacity": 100.0 * queue.current_capacity * shares.absolute_capacity,
            "weight": queue.weight,
            "normalizedWeight": shares.capacity,
        });
        let partition = json!({
            "partitionName": "",
            "maxAMLimitPercentage": 100.0 * shares.masters_share,
            "configuredMinResource": Amount(shares.configured_minimum.clone()),
            "configuredMaxResource": Amount(shares.configured_maximum.clone()),
            "effectiveMinResource": least,
            "effectiveMaxResource": most,
        });
        let common = json!({
            "queueName": queue.name,
            "queuePath": queue.path,
            "state": constant(queue.state()),
            "numApplications": report.apps,
            "maxParallelApps": queue.max_running,
            "isAbsoluteResource": false,
            "resourcesUsed": used,
            "hideReservationQueues": false,
            "nodeLabels": queue.labels,
            "allocatedContainers": load.containers,
            "reservedContainers": 0,
            "pendingContainers": report.pending,
            "capacities": { "queueCapacitiesByPartition": [join([percents.clone(), partition])] },
            "resources": Usages::from(&used),
            "minEffectiveCapacity": least,
            "maxEffectiveCapacity": most,
            "maximumAllocation": Amount::room(self.largest, &self.names),
            "queuePriority": 0,
            "orderingPolicyInfo": if report.order == QueueOrder::Fifo { "fifo" } else { "fair" },
            "mode": "percentage",
        });
        let children = queue.children.iter().map(|child| self.describe(child));
        let own = match queue.children[..] {
            [] => self.leaf(queue, &most),
            _ => json!({ "queueType": "parent", "queues": listing("queue", children) }),
        };
        join([percents, common, own])
    }

    fn leaf(&self, queue: &QueueInfo, most: &Amount) -> Value {
        let user = |(name, load): (&String, &Load)| {
            let used = Amount::used(load.used, &self.names);
            json!({
                "username": name,
                "resourcesUsed": used,
                "numPendingApplications": load.waiting,
                "numActiveApplications": load.active,
                "AMResourceUsed": Amount::default(),
                "userResourceLimit": most,
                "resources": Usages::from(&used),
                "userWeight": 1.0,
                "isActive": load.active > 0,
            })
        };
        let (load, users) = (self.load(queue), self.users.get(&queue.path).into_iter().flatten());
        json!({
            "type": "capacitySchedulerLeafQueueInfo",
            "queueType": "leaf",
            "numActiveApplications": load.active,
            "numPendingApplications": load.waiting,
            "numContainers": load.containers,
            "maxApplications": i32::MAX,
            "maxApplicationsPerUser": i32::MAX,
            "userLimit": 100.0,
            "userLimitFactor": -1.0,
            "users": listing("user", users.map(user)),
            "configuredMaxAMResourceLimit": queue.partitions[0].shares.masters_share,
            "AMResourceLimit": Amount::default(),
            "usedAMResource": Amount::default(),
            "userAMResourceLimit": Amount::default(),
            "preemptionDisabled": queue.is_safe_from_preemption,
            "intraQueuePreemptionDisabled": queue.is_safe_from_own_preemption,
        })
    }
}

/// One object with the keys of all, in which a later one's win.
fn join<const N: usize>(objects: [Value; N]) -> Value {
    let keys = |object| if let Value::Object(keys) = object { keys } else { Map::new() };
    objects.into_iter().flat_map(keys).collect::<Map<_, _>>().into()
}

pub(super) async fn get(viewer: Viewer) -> Reply {
    let describe = |client: &mut Client| Queues::get(client).map(|all| all.describe(&all.root));
    let root = join([viewer.with(describe).await?, json!({ "type": "capacityScheduler" })]);
    Ok(Json(json!({ "scheduler": { "schedulerInfo": root } })))
}
