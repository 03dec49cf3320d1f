//! Looking at nodes, labels and resources.

use super::messages::{Label, Labels, LabelsByNode, LabelsOfNode, LabelsRequest, NodesByLabel};
use super::messages::{Metrics, NodeCounts, Nodes, NodesOfLabel, NodesRequest, ResourceTypes};
use crate::Exception;
use crate::gateway::Call;
use crate::records::{Empty, NodeId, NodeReport, NodeState, ResourceTypeInfo};
use creel_wire::Error;
use creel_wire::client::{self, GetCluster, ListNodes};
use creel_wire::metrics::GetTotals;
use creel_wire::units::now_ms;
use std::collections::BTreeMap;

/// Every node that has ever joined.
pub(crate) async fn all_nodes(call: &Call) -> Result<Vec<client::NodeReport>, Error> {
    let (mut nodes, mut next) = (Vec::new(), Some(ListNodes::default()));
    while let Some(list) = next {
        let page = call.native(list.clone()).await?;
        next = list.next(&page);
        nodes.extend(page);
    }
    Ok(nodes)
}

pub(super) async fn metrics(call: &Call, _: Empty) -> Result<Metrics, Exception> {
    use client::NodeState::{Draining, Lost, Running, Shutdown, Unhealthy};
    let counts = call.native(GetTotals {}).await?.nodes;
    let count = |state| counts.get(&state).map_or(0, |&count| count as i32);
    let nodes = NodeCounts {
        joined: count(Running) + count(Unhealthy) + count(Draining),
        active: count(Running),
        lost: count(Lost),
        unhealthy: count(Unhealthy),
        decommissioning: count(Draining),
        shut_down: count(Shutdown),
        ..NodeCounts::default()
    };
    Ok(Metrics { nodes })
}

pub(super) async fn nodes(call: &Call, request: NodesRequest) -> Result<Nodes, Exception> {
    let (nodes, states) = (all_nodes(call).await?, request.states);
    let (names, now_ms) = (&call.link()?.welcome().resources, now_ms());
    let is_wanted = |node: &&client::NodeReport| {
        states.is_empty() || states.contains(&NodeState::from(node.contact.state).into())
    };
    let reports = nodes.iter().filter(is_wanted).map(|node| NodeReport::of(node, names, now_ms));
    Ok(Nodes { reports: reports.collect() })
}

pub(super) async fn resource_types(call: &Call, _: Empty) -> Result<ResourceTypes, Exception> {
    Ok(ResourceTypes { types: ResourceTypeInfo::all(&call.link()?.welcome().resources) })
}

pub(super) async fn labels(call: &Call, _: Empty) -> Result<Labels, Exception> {
    let shared = call.native(GetCluster {}).await?.shared_labels;
    let names = Vec::from_iter(labelled(call).await?.into_keys());
    let label = |name: &String| Label { name: name.clone(), is_exclusive: !shared.contains(name) };
    Ok(Labels { labels: names.iter().map(label).collect(), names })
}

pub(super) async fn labels_by_node(call: &Call, _: Empty) -> Result<LabelsByNode, Exception> {
    let each = |(label, nodes): (String, Vec<NodeId>)| {
        nodes.into_iter().map(move |node| LabelsOfNode { node, labels: vec![label.clone()] })
    };
    Ok(LabelsByNode { nodes: labelled(call).await?.into_iter().flat_map(each).collect() })
}

pub(super) async fn nodes_by_label(
    call: &Call,
    LabelsRequest { labels }: LabelsRequest,
) -> Result<NodesByLabel, Exception> {
    let all = labelled(call).await?.into_iter();
    let wanted = all.filter(|(label, _)| labels.is_empty() || labels.contains(label));
    Ok(NodesByLabel {
        labels: wanted.map(|(label, nodes)| NodesOfLabel { label, nodes }).collect(),
    })
}

/// The joined nodes that have each label.
async fn labelled(call: &Call) -> Result<BTreeMap<String, Vec<NodeId>>, Error> {
    let mut labelled = BTreeMap::<_, Vec<_>>::new();
    for client::NodeReport { contact, label, .. } in all_nodes(call).await? {
        if let Some(label) = label.filter(|_| contact.state.is_joined()) {
            labelled.entry(label).or_default().push((&contact).into());
        }
    }
    Ok(labelled)
}
