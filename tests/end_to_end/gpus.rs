//! GPUs as devices: whole, shared, hidden, and chosen by model.

use crate::cluster::Cluster;
use crate::site::{Site, eventually, finish};
use serde_json::json;

on_one_shard_and_four! {
    each_task_sees_only_its_own_gpus,
    a_fraction_must_fit_on_one_device,
    models_choose_nodes,
}

const SHOW: &str = "echo \"[${CUDA_VISIBLE_DEVICES-unset}] [${CREEL_GPUS-unset}]\"";

/// Starts tasks that record their devices in the file `name`, and stay.
fn occupy(cluster: &Cluster, name: &str, options: &str, running: usize) -> Vec<String> {
    let script = format!("echo $CREEL_GPUS >>{name}; exec sleep 600");
    cluster.run(&format!("--detach --cpus 0.1 {options}"), &script).ok();
    let mut devices = cluster.await_lines(name, running);
    devices.sort();
    devices
}

fn each_task_sees_only_its_own_gpus(shards: u16) {
    let cluster = Cluster::with_flags(Site::new(), shards, "--gpus 2");
    assert_eq!(cluster.run("--gpus 2", SHOW).ok(), "[0,1] [0,1]\n");
    assert_eq!(cluster.run("--env CUDA_VISIBLE_DEVICES=1", SHOW).ok(), "[] []\n");
    cluster.run("--gpus 3", "true").fails(125, &["3 gpu", "2 gpu"]);
    assert_eq!(occupy(&cluster, "a", "-n 3 --gpus 1", 2), ["0", "1"]);
    assert_eq!(cluster.app("last").pending, 1);
}

fn a_fraction_must_fit_on_one_device(shards: u16) {
    let cluster = Cluster::with_flags(Site::new(), shards, "--gpus 2");
    // Three would add up to less than two devices.
    assert_eq!(occupy(&cluster, "a", "-n 3 --gpus 0.6", 2), ["0", "1"]);
    let app = cluster.creel("status 1 --json").json();
    assert_eq!(json!([app["used"]["gpu"], app["pending"]]), json!([1.2, 1]));
    cluster.creel("kill 1").ok();
    assert_eq!(occupy(&cluster, "b", "-n 4 --gpus 0.5", 4), ["0", "0", "1", "1"]);
    assert_eq!(cluster.creel("nodes --json").json()[0]["used"]["gpu"], 2.0);
    cluster.creel("kill 2").ok();
    cluster.assert_idle();
}

fn models_choose_nodes(shards: u16) {
    let mut cluster = Cluster::with_flags(Site::new(), shards, "--gpus 1 --gpu-model T4");
    cluster.add_node("fast", "--gpus 1 --gpu-model A100");
    assert_eq!(cluster.creel("nodes --json").json()[1]["gpu_model"], "A100");
    for (models, node) in [("A100", "fast\n"), ("T4", "n\n")] {
        let ran = cluster.run(&format!("-n 3 --gpus 1 --gpu-model {models}"), "echo $NM_HOST");
        assert_eq!(ran.ok(), node.repeat(3));
    }
    assert_eq!(occupy(&cluster, "both", "-n 2 --gpus 1 --gpu-model T4,A100", 2), ["0", "0"]);
    cluster.creel("kill last").ok();
    cluster.run("--gpus 1 --gpu-model H100", "true").fails(125, &["H100"]);
    let id = cluster.hold("a", "--gpus 1 --gpu-model A100", 1);
    cluster.stop_node("fast");
    cluster.await_reason(&id, "gpu_model", &["A100"]);
}

#[test]
fn an_agent_hands_out_only_the_gpus_that_it_may_see() {
    let cluster = Cluster::with_config(1, 1, "[manager]\nresources = [\"gpu\"]");
    let agent = |visible| {
        let mut command = cluster.command("agent --name g --gpus 2");
        command.env("CUDA_VISIBLE_DEVICES", visible).spawn().unwrap()
    };
    finish(agent("5")).fails(1, &["CUDA_VISIBLE_DEVICES", "1 of the 2"]);
    let agent = agent("5,7");
    eventually("the node", || (cluster.client().nodes().unwrap().len() == 2).then_some(()));
    assert_eq!(cluster.run("--gpus 2 --mem 64M", SHOW).ok(), "[5,7] [5,7]\n");
    cluster.stop_node("g");
    finish(agent).ok();
    // A node that offers no GPU hides none.
    assert_eq!(cluster.run("--env CUDA_VISIBLE_DEVICES=1", SHOW).ok(), "[1] [unset]\n");
}

#[test]
fn gpus_that_cannot_be_had_are_refused() {
    let cluster = Cluster::new(1, 1);
    cluster.run("--gpus 1", "true").fails(125, &["no GPUs", "--gpus"]);
    cluster.run("--gpus 1.5", "true").fails(2, &["fraction of one"]);
    cluster.run("--gpu-model T4", "true").fails(2, &["--gpus"]);
    cluster.creel("agent --gpus 0.5").fails(2, &["whole number"]);
    cluster.creel("agent --gpu-model T4").fails(1, &["T4", "--gpus"]);
}
