//! A queue's JSON. It is some kilobytes, and there may be thousands, so it is a type and not a tree
//! of values.

use super::scheduler::{Load, Queues};
use crate::rest::amounts::{Amount, Usages};
use crate::rest::constant;
use creel_hadoop::client::messages::QueueInfo;
use creel_wire::client::QueueOrder;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Queue<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'static str>,
    #[serde(flatten)]
    percents: Percents,
    queue_name: &'a str,
    queue_path: &'a str,
    state: String,
    num_applications: u64,
    max_parallel_apps: i32,
    is_absolute_resource: bool,
    resources_used: Amount,
    hide_reservation_queues: bool,
    node_labels: &'a [String],
    allocated_containers: u64,
    reserved_containers: u64,
    pending_containers: u64,
    capacities: Capacities,
    resources: Usages,
    min_effective_capacity: Amount,
    max_effective_capacity: Amount,
    maximum_allocation: Amount,
    queue_priority: i32,
    ordering_policy_info: &'static str,
    mode: &'static str,
    #[serde(flatten)]
    kind: Kind<'a>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
struct Percents {
    capacity: f32,
    used_capacity: f32,
    max_capacity: f32,
    absolute_capacity: f32,
    absolute_max_capacity: f32,
    absolute_used_capacity: f32,
    weight: f32,
    normalized_weight: f32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Capacities {
    queue_capacities_by_partition: [Partition; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Partition {
    #[serde(flatten)]
    percents: Percents,
    partition_name: &'static str,
    #[serde(rename = "maxAMLimitPercentage")]
    masters_percent: f32,
    configured_min_resource: Amount,
    configured_max_resource: Amount,
    effective_min_resource: Amount,
    effective_max_resource: Amount,
}

#[derive(Serialize)]
#[serde(tag = "queueType", rename_all = "camelCase")]
enum Kind<'a> {
    Parent { queues: Children<'a> },
    Leaf(Box<Leaf<'a>>),
}

#[derive(Serialize)]
struct Children<'a> {
    queue: Vec<Queue<'a>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Leaf<'a> {
    num_active_applications: u64,
    num_pending_applications: u64,
    num_containers: u64,
    max_applications: i32,
    max_applications_per_user: i32,
    user_limit: f32,
    user_limit_factor: f32,
    users: Users<'a>,
    #[serde(rename = "configuredMaxAMResourceLimit")]
    masters_share: f32,
    #[serde(rename = "AMResourceLimit")]
    masters_limit: Amount,
    #[serde(rename = "usedAMResource")]
    masters_used: Amount,
    #[serde(rename = "userAMResourceLimit")]
    users_masters_limit: Amount,
    preemption_disabled: bool,
    intra_queue_preemption_disabled: bool,
}

#[derive(Default, Serialize)]
struct Users<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    user: Vec<User<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct User<'a> {
    username: &'a str,
    resources_used: Amount,
    num_pending_applications: u64,
    num_active_applications: u64,
    #[serde(rename = "AMResourceUsed")]
    masters_used: Amount,
    user_resource_limit: Amount,
    resources: Usages,
    user_weight: f32,
    is_active: bool,
}

impl<'a> Queue<'a> {
    pub fn root(all: &'a Queues) -> Self {
        Self { r#type: Some("capacityScheduler"), ..Self::new(all, &all.root) }
    }

    fn new(all: &'a Queues, queue: &'a QueueInfo) -> Self {
        let (report, shares) = (&all.reports[&queue.path], &queue.partitions[0].shares);
        let [least, most] =
            [&shares.effective_minimum, &shares.effective_maximum].map(|it| Amount(it.clone()));
        let (used, is_leaf) = (Amount::used(report.used, &all.names), queue.children.is_empty());
        let children = queue.children.iter().map(|child| Self::new(all, child));
        let percents = Percents {
            capacity: 100.0 * shares.capacity,
            used_capacity: 100.0 * queue.current_capacity,
            max_capacity: 100.0 * shares.maximum_capacity,
            absolute_capacity: 100.0 * shares.absolute_capacity,
            absolute_max_capacity: 100.0 * shares.absolute_maximum_capacity,
            absolute_used_capacity: 100.0 * queue.current_capacity * shares.absolute_capacity,
            weight: queue.weight,
            normalized_weight: shares.capacity,
        };
        let partition = Partition {
            percents,
            partition_name: "",
            masters_percent: 100.0 * shares.masters_share,
            configured_min_resource: Amount(shares.configured_minimum.clone()),
            configured_max_resource: Amount(shares.configured_maximum.clone()),
            effective_min_resource: least.clone(),
            effective_max_resource: most.clone(),
        };
        Self {
            r#type: is_leaf.then_some("capacitySchedulerLeafQueueInfo"),
            kind: match is_leaf {
                true => Kind::Leaf(Box::new(Leaf::new(all, queue, &most))),
                false => Kind::Parent { queues: Children { queue: children.collect() } },
            },
            percents,
            queue_name: &queue.name,
            queue_path: &queue.path,
            state: constant(queue.state()),
            num_applications: report.apps,
            max_parallel_apps: queue.max_running,
            is_absolute_resource: false,
            resources: Usages::from(&used),
            resources_used: used,
            hide_reservation_queues: false,
            node_labels: &queue.labels,
            allocated_containers: all.load(queue).containers,
            reserved_containers: 0,
            pending_containers: report.pending,
            capacities: Capacities { queue_capacities_by_partition: [partition] },
            min_effective_capacity: least,
            max_effective_capacity: most,
            maximum_allocation: Amount::room(all.largest, &all.names),
            queue_priority: 0,
            ordering_policy_info: if report.order == QueueOrder::Fifo { "fifo" } else { "fair" },
            mode: "percentage",
        }
    }
}

impl<'a> Leaf<'a> {
    fn new(all: &'a Queues, queue: &QueueInfo, most: &Amount) -> Self {
        let user = |(username, load): (&'a String, &Load)| {
            let used = Amount::used(load.used, &all.names);
            User {
                username,
                resources: Usages::from(&used),
                resources_used: used,
                num_pending_applications: load.waiting,
                num_active_applications: load.active,
                masters_used: Amount::default(),
                user_resource_limit: most.clone(),
                user_weight: 1.0,
                is_active: load.active > 0,
            }
        };
        let (load, users) = (all.load(queue), all.users.get(&queue.path).into_iter().flatten());
        Self {
            num_active_applications: load.active,
            num_pending_applications: load.waiting,
            num_containers: load.containers,
            max_applications: i32::MAX,
            max_applications_per_user: i32::MAX,
            user_limit: 100.0,
            user_limit_factor: -1.0,
            users: Users { user: users.map(user).collect() },
            masters_share: queue.partitions[0].shares.masters_share,
            preemption_disabled: queue.is_safe_from_preemption,
            intra_queue_preemption_disabled: queue.is_safe_from_own_preemption,
            ..Self::default()
        }
    }
}
