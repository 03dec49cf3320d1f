//! Looking at queues, which are described as the capacity scheduler's are.

use super::apps;
use super::messages::{
    ApplicationReport, OneQueue, Partition, QueueInfo, QueueRequest, QueueState,
};
use super::messages::{QueueRights, QueueStatistics, Right, RightsInQueue, Shares};
use super::report::share;
use crate::Exception;
use crate::gateway::Call;
use crate::records::{Empty, Resource};
use creel_wire::client::{self, AppState, GetCluster, ListApps, ListQueueTerms, ListQueues};
use creel_wire::client::{QueueReport, QueueTerms, Total};
use hashbrown::HashMap;

pub(super) async fn get(call: &Call, request: QueueRequest) -> Result<OneQueue, Exception> {
    let (queues, terms) =
        (call.native(ListQueues {}).await?, call.native(ListQueueTerms {}).await?);
    let capacity = call.native(GetCluster {}).await?.capacity;
    let Some(queue) = find(&queues, &request.name) else { return Ok(OneQueue { info: None }) };
    let tree = Tree::new(&queues, &terms, capacity, &call.link()?.welcome().resources);
    let depth = match request {
        QueueRequest { with_children: false, .. } => 0,
        QueueRequest { is_recursive: false, .. } => 1,
        _ => usize::MAX,
    };
    let apps = if request.with_apps { unfinished(call, queue).await? } else { Vec::new() };
    Ok(OneQueue { info: Some(QueueInfo { apps, ..tree.info(queue, depth) }) })
}

pub(super) async fn rights(call: &Call, _: Empty) -> Result<QueueRights, Exception> {
    let rights = |terms: &QueueTerms| {
        let all = [(terms.may_submit, Right::Submit), (terms.may_administer, Right::Administer)];
        let rights = all.into_iter().filter_map(|(has, right)| has.then_some(right.into()));
        RightsInQueue { name: terms.path.clone(), rights: rights.collect() }
    };
    Ok(QueueRights { queues: call.native(ListQueueTerms {}).await?.iter().map(rights).collect() })
}

/// The root, with all beneath it.
pub fn queue_tree(
    queues: &[QueueReport],
    terms: &[QueueTerms],
    capacity: Total,
    names: &[String],
) -> QueueInfo {
    Tree::new(queues, terms, capacity, names).info(&queues[0], usize::MAX)
}

/// As in YARN, only those that the caller may view.
async fn unfinished(call: &Call, queue: &QueueReport) -> Result<Vec<ApplicationReport>, Exception> {
    let (states, queues) = (vec![AppState::Accepted, AppState::Running], vec![queue.path.clone()]);
    let list = ListApps { states, queues, ..ListApps::default() };
    Ok(apps::find(call, list, |app| !app.is_censored, usize::MAX).await?)
}

/// By its path, or by a last part that no other has.
fn find<'a>(queues: &'a [QueueReport], name: &str) -> Option<&'a QueueReport> {
    let tail = format!(".{name}");
    let mut named = queues.iter().filter(|queue| queue.path.ends_with(&tail));
    let only = named.next().filter(|_| named.next().is_none());
    queues.iter().find(|queue| queue.path == name).or(only)
}

fn parent(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(parent, _)| parent)
}

struct Tree<'a> {
    children: HashMap<&'a str, Vec<&'a QueueReport>>,
    terms: HashMap<&'a str, &'a QueueTerms>,
    /// Each queue's due and maximum, as fractions of the cluster.
    fractions: HashMap<&'a str, [f32; 2]>,
    capacity: Total,
    names: &'a [String],
}

impl<'a> Tree<'a> {
    /// A queue's due is its guarantee. Siblings with none split the rest of their parent's by weight.
    fn new(
        queues: &'a [QueueReport],
        terms: &'a [QueueTerms],
        capacity: Total,
        names: &'a [String],
    ) -> Self {
        let mut children = HashMap::<_, Vec<_>>::new();
        queues
            .iter()
            .for_each(|queue| children.entry(parent(&queue.path)).or_default().push(queue));
        let mut fractions = HashMap::from([("", [1.0, 1.0])]);
        for above in [""].into_iter().chain(queues.iter().map(|queue| queue.path.as_str())) {
            let Some(siblings) = children.get(above) else { continue };
            let [due, most]: [f32; 2] = fractions[above];
            let guarantee = |queue: &QueueReport| share(&queue.guarantee, &capacity);
            let rest = (due - siblings.iter().map(|queue| guarantee(queue)).sum::<f32>()).max(0.0);
            let weighted = siblings.iter().filter(|queue| guarantee(queue) == 0.0);
            let weights: f64 = weighted.map(|queue| queue.weight).sum();
            for queue in siblings {
                let by_weight = || rest * (queue.weight / weights) as f32;
                let own = Some(guarantee(queue)).filter(|own| *own > 0.0).unwrap_or_else(by_weight);
                let most = most.min(queue.maximum.map_or(1.0, |it| least_share(&it, &capacity)));
                fractions.insert(&queue.path, [own, most]);
            }
        }
        let terms = terms.iter().map(|terms| (terms.path.as_str(), terms)).collect();
        Self { children, terms, fractions, capacity, names }
    }

    fn info(&self, queue: &QueueReport, depth: usize) -> QueueInfo {
        let path = queue.path.as_str();
        let (terms, shares) = (self.terms.get(path), self.shares(queue));
        let children = self.children.get(path).into_iter().flatten().filter(|_| depth > 0);
        let state = match queue.state {
            client::QueueState::Running => QueueState::Running,
            client::QueueState::Draining => QueueState::Draining,
            client::QueueState::Stopped => QueueState::Stopped,
        };
        let max_running = terms.and_then(|terms| terms.max_running?.try_into().ok());
        QueueInfo {
            name: path.rsplit('.').next().unwrap_or(path).into(),
            capacity: shares.capacity,
            maximum_capacity: shares.maximum_capacity,
            current_capacity: ratio(share(&queue.used, &self.capacity), shares.absolute_capacity),
            state: state.into(),
            children: children.map(|child| self.info(child, depth - 1)).collect(),
            apps: Vec::new(),
            labels: terms.map(|terms| terms.labels.clone()).unwrap_or_default(),
            default_label: terms.and_then(|terms| terms.default_label.clone()),
            statistics: self.statistics(queue),
            is_safe_from_preemption: terms.is_some_and(|terms| !terms.preemptable),
            partitions: vec![Partition { label: String::new(), shares }],
            is_safe_from_own_preemption: true,
            // YARN's word for one that is not set.
            weight: if queue.weight == 1.0 { -1.0 } else { queue.weight as f32 },
            path: path.into(),
            max_running: max_running.unwrap_or(i32::MAX),
            scheduler: "CapacityScheduler".into(),
        }
    }

    fn shares(&self, queue: &QueueReport) -> Shares {
        let ([due, most], above) =
            (self.fractions[&*queue.path], self.fractions[parent(&queue.path)]);
        let resource = |total| Resource::total_room(total, self.names);
        let part = |fraction| resource(self.capacity.map(|all| (all as f32 * fraction) as u64));
        let masters_share = self.terms.get(&*queue.path).and_then(|terms| terms.masters_share);
        Shares {
            capacity: ratio(due, above[0]),
            absolute_capacity: due,
            maximum_capacity: ratio(most, above[1]),
            absolute_maximum_capacity: most,
            masters_share: masters_share.unwrap_or(1.0) as f32,
            effective_minimum: part(due),
            effective_maximum: part(most),
            configured_minimum: resource(queue.guarantee),
            configured_maximum: resource(queue.maximum.unwrap_or_default()),
        }
    }

    fn statistics(&self, queue: &QueueReport) -> QueueStatistics {
        let most = queue.maximum.unwrap_or(self.capacity);
        let free = std::array::from_fn(|r| most[r].saturating_sub(queue.used[r]));
        let (free, used) = (Resource::total_room(free, &[]), Resource::used(queue.used, &[]));
        QueueStatistics {
            apps_submitted: queue.apps as i64,
            apps_running: queue.running as i64,
            apps_pending: queue.apps.saturating_sub(queue.running) as i64,
            available_memory: free.memory,
            allocated_memory: used.memory,
            available_vcores: free.virtual_cores.into(),
            allocated_vcores: used.virtual_cores.into(),
            pending_containers: queue.pending as i64,
            ..QueueStatistics::default()
        }
    }
}

/// The smallest fraction of memory or CPU, which is what a maximum is met at.
fn least_share(part: &Total, whole: &Total) -> f32 {
    let fractions = part.iter().zip(whole).take(2).filter(|&(_, &whole)| whole > 0);
    fractions.map(|(&part, &whole)| part as f32 / whole as f32).fold(1.0, f32::min)
}

fn ratio(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
