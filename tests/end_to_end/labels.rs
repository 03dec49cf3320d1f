//! Nodes that are kept for those who ask for them.

use crate::cluster::Cluster;
use crate::master::{CORE, granted};
use creel_client::{Label, Master, Place};
use creel_wire::client::Submit;

on_one_shard_and_four! {
    a_label_keeps_a_node_for_those_who_ask,
    a_shared_label_lends_its_node,
    queues_have_labels_of_their_own,
    each_ask_may_name_its_own_label,
}

fn with_ssd(shards: u16, config: &str) -> Cluster {
    let mut cluster = Cluster::with_config(shards, 1, config);
    cluster.add_node("quick", "--label ssd");
    cluster
}

fn a_label_keeps_a_node_for_those_who_ask(shards: u16) {
    let cluster = with_ssd(shards, "");
    assert_eq!(cluster.creel("nodes --json").json()[1]["label"], "ssd");
    for (options, node) in [("", "n\n"), ("--label ssd", "quick\n")] {
        assert_eq!(cluster.run(&format!("-n 8 {options}"), "echo $NM_HOST").ok(), node.repeat(8));
    }
    cluster.run("--label sdd", "true").fails(125, &["sdd"]);
    let id = cluster.hold("a", "--label ssd", 1);
    cluster.stop_node("quick");
    cluster.await_reason(&id, "label", &["ssd"]);
}

fn a_shared_label_lends_its_node(shards: u16) {
    let cluster = with_ssd(shards, "[manager]\nshared_labels = [\"ssd\"]");
    cluster.hold("a", "-n 4", 4);
    assert_eq!(cluster.read("a").matches("quick").count(), 2);
}

fn queues_have_labels_of_their_own(shards: u16) {
    let cluster =
        with_ssd(shards, "[queues.plain]\nlabels = []\n[queues.fast]\ndefault_label = \"ssd\"");
    assert_eq!(cluster.run("-q fast", "echo $NM_HOST").ok(), "quick\n");
    cluster.run("-q plain --label ssd", "true").fails(125, &["root.plain", "ssd"]);
}

fn each_ask_may_name_its_own_label(shards: u16) {
    let cluster = with_ssd(shards, "");
    let submitted =
        cluster.client().call(Submit { label: Some("ssd".into()), ..Submit::default() });
    let mut master = Master::connect(submitted.unwrap().credentials.unwrap()).unwrap();
    let (nodes, ssd) = (master.places(&["n", "quick"], &[]).unwrap(), master.label("ssd").unwrap());
    for (label, node) in [(Label::DEFAULT, nodes[1]), (Label::NONE, nodes[0]), (ssd, nodes[1])] {
        master.ask(CORE.label(label));
        assert_eq!(Place::Node(granted(&mut master).node_id()), node, "{label:?}");
    }
}
