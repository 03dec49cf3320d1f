//! The admin and HA protocols.

use crate::rig::Rig;
use creel_hadoop::admin::messages::*;
use creel_hadoop::client::messages::{Nodes, NodesRequest};
use creel_hadoop::exception::NOT_SUPPORTED;
use creel_hadoop::gateway::Protocol;
use creel_hadoop::ipc::Auth;
use creel_hadoop::records::{Empty, NodeId, NodeReport, NodeState, Resource};

fn nodes(rig: &Rig, states: &[NodeState]) -> Vec<NodeReport> {
    let mut client = rig.connect(Protocol::Client, Auth::Token(&rig.token())).unwrap();
    let request = NodesRequest { states: states.iter().map(|&state| state.into()).collect() };
    client.call::<_, Nodes>("getClusterNodes", &request).unwrap().reports
}

#[test]
fn nodes_are_resized_and_decommissioned_and_settings_read_again() {
    let rig = Rig::new("");
    let mut admin = rig.connect(Protocol::Admin, Auth::Simple("anyone")).unwrap();
    let resource = Resource { memory: 4096, virtual_cores: 3, named: Vec::new() };
    let sized = |node| NodeSize { node, option: ResourceOption { resource: resource.clone() } };
    let mut resize = |nodes| admin.call::<_, Empty>("updateNodeResource", &ResizeRequest { nodes });
    let first = nodes(&rig, &[]).remove(0).id;
    let stranger = NodeId { host: "elsewhere".into(), ..first.clone() };
    assert!(
        resize(vec![sized(first.clone()), sized(stranger)])
            .unwrap_err()
            .message
            .contains("elsewhere")
    );
    assert_eq!(nodes(&rig, &[])[0].capability.memory, 8192);
    resize(vec![sized(first)]).unwrap();
    assert_eq!(nodes(&rig, &[])[0].capability, resource);

    let settings = "[manager]\nexclude_file = 'excluded'\n[queues.default]\n[queues.new]";
    std::fs::write(rig.path("creel.toml"), settings).unwrap();
    std::fs::write(rig.path("excluded"), "n-1\nn-2\n").unwrap();
    let Empty {} = admin.call("refreshQueues", &Empty {}).unwrap();
    assert!(rig.creel("queues").ok().contains("new"));
    let mut job = rig.start("--cpus 1", "echo >>began; sleep 600");
    rig.await_lines("began", 1);
    let patient =
        RefreshNodesRequest { how: Some(Decommission::Graceful.into()), seconds: Some(-1) };
    let Empty {} = admin.call("refreshNodes", &patient).unwrap();
    let busy: NodeIds = admin.call("checkForDecommissioningNodes", &Empty {}).unwrap();
    assert!(!busy.nodes.is_empty() && nodes(&rig, &[NodeState::Running]).is_empty());
    let Empty {} = admin.call("refreshNodes", &RefreshNodesRequest::default()).unwrap();
    crate::site::eventually("both to be decommissioned", || {
        (nodes(&rig, &[NodeState::Decommissioned]).len() == 2).then_some(())
    });
    rig.creel("kill 1").ok();
    job.wait().unwrap();
    let refusal = admin.call::<_, Empty>("replaceLabelsOnNodes", &Empty {}).unwrap_err();
    assert_eq!(refusal.class, NOT_SUPPORTED);
}

#[test]
fn groups_are_the_managers_own() {
    let rig = Rig::new("");
    std::fs::write(rig.path("creel.toml"), "[manager]\ngroups_file = 'groups'").unwrap();
    std::fs::write(rig.path("groups"), "ml:x:7:ann\n").unwrap();
    let mut admin = rig.connect(Protocol::Admin, Auth::Simple("anyone")).unwrap();
    let Empty {} = admin.call("refreshUserToGroupsMappings", &Empty {}).unwrap();
    let groups = ["ann", "bob"].map(|user| {
        admin.call::<_, Groups>("getGroupsForUser", &GroupsRequest { user: user.into() }).unwrap()
    });
    assert_eq!(groups.map(|groups| groups.names), [vec!["ml"], vec![]]);
}

#[test]
fn a_lone_manager_is_active_and_cannot_give_way() {
    let rig = Rig::new("");
    let mut admin = rig.connect(Protocol::Ha, Auth::Simple("anyone")).unwrap();
    let status: ServiceStatus = admin.call("getServiceStatus", &Empty {}).unwrap();
    assert_eq!(status.state(), HaState::Active);
    let refusal = admin.call::<_, Empty>("transitionToStandby", &Empty {}).unwrap_err();
    assert!(refusal.message.contains("no standby"), "{refusal:?}");
}
