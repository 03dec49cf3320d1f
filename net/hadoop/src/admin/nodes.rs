//! Draining and resizing nodes.

use super::messages::{Decommission, NodeIds, NodeSize, RefreshNodesRequest, ResizeRequest};
use crate::Exception;
use crate::client::all_nodes;
use crate::gateway::Call;
use crate::records::{Empty, NodeId};
use creel_wire::admin::{RefreshNodes, ResizeNode};
use creel_wire::client::{NodeReport, NodeState};

pub(super) async fn refresh(call: &Call, request: RefreshNodesRequest) -> Result<Empty, Exception> {
    let within_ms = match request.how() {
        // A negative time, which is no limit, becomes 68 years or more.
        Decommission::Graceful => request.seconds.map(|seconds| u64::from(seconds as u32) * 1000),
        Decommission::Normal | Decommission::Forceful => Some(0),
    };
    super::warn(call.native(RefreshNodes { within_ms }).await?.warnings);
    Ok(Empty {})
}

pub(super) async fn draining(call: &Call, _: Empty) -> Result<NodeIds, Exception> {
    let contacts = all_nodes(call).await?.into_iter().map(|node| node.contact);
    let draining = contacts.filter(|node| node.state == NodeState::Draining);
    Ok(NodeIds { nodes: draining.map(|node| (&node).into()).collect() })
}

pub(super) async fn resize(call: &Call, request: ResizeRequest) -> Result<Empty, Exception> {
    let (all, names) = (all_nodes(call).await?, &call.link()?.welcome().resources);
    let joined = all.iter().filter(|node| node.contact.state.is_joined());
    let by_id =
        hashbrown::HashMap::<_, _>::from_iter(joined.map(|it| (NodeId::from(&it.contact), it)));
    let native = |NodeSize { node, option }: &NodeSize| -> Result<_, Exception> {
        let unknown =
            || Exception::yarn(format!("no running node is {node}; see `yarn node -list`"));
        let NodeReport { contact, capacity: old, .. } = by_id.get(node).ok_or_else(unknown)?;
        let capacity = option.resource.in_place_of(*old, names)?;
        Ok(ResizeNode { node: contact.name.clone(), capacity })
    };
    for resize in request.nodes.iter().map(native).collect::<Result<Vec<_>, _>>()? {
        call.native(resize).await?;
    }
    Ok(Empty {})
}
