//! `/jmx`: the beans that monitors of YARN read, with the attributes that Creel has.

use super::amounts::{Amount, rest, total};
use super::cluster::nodes::Node;
use super::cluster::overview::Totals;
use super::cluster::scheduler::Queues;
use super::input::Params;
use super::{HADOOP_VERSION, Reply};
use crate::{Failure, Site, Turn, Viewer};
use axum::Json;
use axum::extract::State;
use creel_client::Client;
use creel_hadoop::client::messages::QueueInfo;
use creel_wire::Code;
use creel_wire::client::{AppState, NodeState};
use creel_wire::guest::GetNode;
use serde_json::{Map, Value, json};

/// The beans that a request asks for: `qry=PATTERN`, or `get=PATTERN::ATTRIBUTE`.
struct Beans {
    service: &'static str,
    pattern: String,
    attribute: Option<String>,
    found: Vec<Value>,
}

impl Beans {
    fn new(service: &'static str, params: &Params) -> Reply<Self> {
        let bad = || {
            Failure::invalid("write qry=DOMAIN:KEY=VALUE,... or get=DOMAIN:KEY=VALUE::ATTRIBUTE")
        };
        let (pattern, attribute) = match params.get("get") {
            Some(both) => {
                both.split_once("::").map(|(it, name)| (it, Some(name.into()))).ok_or_else(bad)?
            }
            None => (params.get("qry").unwrap_or("*:*"), None),
        };
        let pattern = Some(pattern).filter(|pattern| pattern.contains(':')).ok_or_else(bad)?.into();
        Ok(Self { service, pattern, attribute, found: Vec::new() })
    }

    fn name(&self, name: &str) -> String {
        format!("Hadoop:service={},name={name}", self.service)
    }

    fn wants(&self, name: &str) -> bool {
        is_named(&self.pattern, &self.name(name))
    }

    fn add(&mut self, name: &str, attributes: Value) {
        let Value::Object(mut attributes) = attributes else { return };
        attributes.retain(|key, _| self.attribute.as_ref().is_none_or(|only| only == key));
        if self.wants(name) && !attributes.is_empty() {
            let own =
                [("name".into(), self.name(name).into()), ("modelerType".into(), name.into())];
            self.found.push(Map::from_iter(own.into_iter().chain(attributes)).into());
        }
    }

    fn reply(self) -> Reply {
        match self.attribute.filter(|_| self.found.is_empty()) {
            Some(name) => Err(Failure::new(Code::NotFound, format!("no such bean has {name:?}"))),
            None => Ok(Json(json!({ "beans": self.found }))),
        }
    }
}

/// Whether a pattern of JMX's fits a name. Keys are in any order, and a `*` among them allows more.
fn is_named(pattern: &str, name: &str) -> bool {
    let [(domains, wanted), (domain, keys)] =
        [pattern, name].map(|it| it.split_once(':').unwrap_or_default());
    let (open, wanted): (Vec<_>, Vec<_>) = wanted.split(',').partition(|&key| key == "*");
    fits(domains, domain)
        && wanted.iter().all(|wanted| keys.split(',').any(|key| fits(wanted, key)))
        && (!open.is_empty() || wanted.len() == keys.split(',').count())
}

/// With `*` for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, (middle, last))) = pattern
        .split_once('*')
        .map(|(first, rest)| (first, rest.rsplit_once('*').unwrap_or(("", rest))))
    else {
        return pattern == text;
    };
    let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between.is_some_and(|text| {
        middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)).is_some()
    })
}

pub(super) async fn of_standby(params: Params) -> Reply {
    let mut beans = Beans::new("ResourceManager", &params)?;
    beans.add("RMInfo", json!({ "State": "standby", "SecurityEnabled": true }));
    beans.reply()
}

pub(super) async fn of_manager(Turn(viewer): Turn, params: Params) -> Reply {
    let (mut beans, totals) =
        (Beans::new("ResourceManager", &params)?, Totals::get(&viewer).await?);
    let [capacity, ..] = totals.amounts();
    beans.add("RMInfo", json!({ "State": "active", "SecurityEnabled": true }));
    beans.add(
        "ClusterMetrics",
        json!({
            "tag.ClusterMetrics": "ResourceManager",
            "tag.Context": "yarn",
            "CapabilityMB": capacity.mb(),
            "CapabilityVirtualCores": capacity.cores(),
            "ContainerAssignedPerSecond": totals.grants_per_s,
            "NumActiveNMs": totals.nodes(NodeState::Running),
            "NumDecommissionedNMs": 0,
            "NumDecommissioningNMs": totals.nodes(NodeState::Draining),
            "NumLostNMs": totals.nodes(NodeState::Lost),
            "NumRebootedNMs": 0,
            "NumShutdownNMs": totals.nodes(NodeState::Shutdown),
            "NumUnhealthyNMs": totals.nodes(NodeState::Unhealthy),
        }),
    );
    let rest = move |client: &mut Client| {
        let queues = Queues::get(client)?;
        add_queue(&mut beans, &queues, &queues.root, &totals);
        if beans.wants("RMNMInfo") {
            beans.add("RMNMInfo", json!({ "LiveNodeManagers": live_nodes(client)?.to_string() }));
        }
        Ok(beans)
    };
    viewer.with(rest).await?.reply()
}

fn add_queue(beans: &mut Beans, all: &Queues, queue: &QueueInfo, totals: &Totals) {
    let (load, numbers, shares) = (all.load(queue), &queue.statistics, &queue.partitions[0].shares);
    let mut bean = json!({
        "tag.Queue": queue.path,
        "tag.Context": "yarn",
        "UsedCapacity": queue.current_capacity,
        "AbsoluteUsedCapacity": queue.current_capacity * shares.absolute_capacity,
        "GuaranteedCapacity": shares.capacity,
        "GuaranteedAbsoluteCapacity": shares.absolute_capacity,
        "GuaranteedMB": shares.effective_minimum.memory,
        "GuaranteedVCores": shares.effective_minimum.virtual_cores,
        "MaxCapacity": shares.maximum_capacity,
        "MaxAbsoluteCapacity": shares.absolute_maximum_capacity,
        "MaxCapacityMB": shares.effective_maximum.memory,
        "MaxCapacityVCores": shares.effective_maximum.virtual_cores,
        "ActiveApplications": load.active,
        "AppsRunning": load.active,
        "AppsPending": load.waiting,
        "AllocatedContainers": load.containers,
        "AllocatedMB": numbers.allocated_memory,
        "AllocatedVCores": numbers.allocated_vcores,
        "AvailableMB": numbers.available_memory,
        "AvailableVCores": numbers.available_vcores,
        "PendingContainers": numbers.pending_containers,
    });
    if queue.path == all.root.path {
        bean["AppsSubmitted"] = totals.all.submitted.into();
        bean["AppsCompleted"] = totals.apps(&[AppState::Succeeded]).into();
        bean["AppsFailed"] = totals.apps(&[AppState::Failed]).into();
        bean["AppsKilled"] = totals.apps(&[AppState::Killed, AppState::TimedOut]).into();
        bean["AggregateContainersAllocated"] = totals.all.grants.into();
    }
    let levels = queue.path.split('.').enumerate().map(|(level, name)| format!(",q{level}={name}"));
    beans.add(&format!("QueueMetrics{}", String::from_iter(levels)), bean);
    queue.children.iter().for_each(|child| add_queue(beans, all, child, totals));
}

fn live_nodes(client: &mut Client) -> creel_client::Result<Value> {
    let nodes = client.nodes()?.into_iter().filter(|node| node.contact.state.is_joined());
    let describe = |node: Node| {
        json!({
            "HostName": node.node_host_name,
            "Rack": node.rack,
            "State": node.state,
            "NodeId": node.id,
            "NodeHTTPAddress": node.id,
            "LastHealthUpdate": node.last_health_update,
            "HealthReport": node.health_report,
            "NodeManagerVersion": HADOOP_VERSION,
            "NumContainers": node.num_containers,
            "UsedMemoryMB": node.used_memory_mb,
            "AvailableMemoryMB": node.avail_memory_mb,
        })
    };
    Ok(nodes.map(|node| describe(Node::new(&node, &[]))).collect())
}

pub(super) async fn of_agent(State(site): State<Site>, _: Viewer, params: Params) -> Reply {
    let (mut beans, node) = (Beans::new("NodeManager", &params)?, site.ask(GetNode {}).await?);
    let used = Amount::used(total(node.used), &[]);
    let free = Amount::room(rest(total(node.capacity), total(node.used)), &[]);
    let waiting = node.containers.iter().filter(|container| container.is_waiting).count();
    beans.add(
        "NodeManagerMetrics",
        json!({
            "tag.Context": "yarn",
            "AllocatedContainers": node.containers.len() - waiting,
            "AllocatedGB": (used.mb() + 1023) / 1024,
            "AllocatedVCores": used.cores(),
            "AvailableGB": free.mb() / 1024,
            "AvailableVCores": free.cores(),
            "ApplicationsRunning": node.apps.len(),
            "ContainersRunning": node.containers.len() - waiting,
            "ContainersGuaranteedQueued": waiting,
        }),
    );
    beans.reply()
}

#[cfg(test)]
mod tests {
    use super::is_named;

    #[test]
    fn patterns_fit_as_in_java() {
        let name = "Hadoop:service=ResourceManager,name=QueueMetrics,q0=root";
        let good =
            ["*:*", "Hadoop:*", "H*:name=Q*e*s,*", "*:q0=root,name=*,service=ResourceManager"];
        let bad = [
            "java.lang:*",
            "Hadoop:name=QueueMetrics",
            "*:name=Q*x*s,*",
            "*:q1=*,*",
            "*:q0=ro*oot,*",
        ];
        assert_eq!(
            (good.map(|it| is_named(it, name)), bad.map(|it| is_named(it, name))),
            ([true; 4], [false; 5])
        );
    }
}
