//! How jobs end, as `run` and `status` tell it, and what a scripted agent says of its node.

use crate::cluster::{Cluster, holding};
use crate::guards::{connect, receive};
use crate::site::finish;
use creel_wire::Size;
use creel_wire::agent::{Enforcement, Join, Leave, SetHealth};
use creel_wire::call::{Call, decode_reply, encode_call, split};
use creel_wire::hello::Hello;
use serde_json::json;

on_one_shard_and_four! {
    task_runs_are_counted_by_outcome,
    a_time_limit_is_told_from_a_kill,
    an_agents_health_and_enforcement_are_shown,
}

fn task_runs_are_counted_by_outcome(shards: u16) {
    let cluster = Cluster::new(shards, 2);
    cluster.run("-n 5 --retries 1", "[ $CREEL_TASK_INDEX != 3 ]").fails(1, &["task 3"]);
    let counts = json!({
        "succeeded": 4, "failed": 2, "out_of_memory": 0, "preempted": 0,
        "drained": 0, "node_lost": 0, "timed_out": 0, "cancelled": 0,
    });
    assert_eq!(cluster.creel("status 1 --json").json()["outcomes"], counts);
    assert!(cluster.creel("status 1").ok().contains("4 succeeded, 2 failed"));
}

fn a_time_limit_is_told_from_a_kill(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    cluster.run("--time 300ms", "exec sleep 600").fails(124, &["timed out", "0.3s"]);
    let run = cluster.start("-n 2", &holding("began"));
    cluster.await_lines("began", 2);
    cluster.creel("kill 2").ok();
    finish(run).fails(143, &["was killed by"]);
    let [first, second] = [1, 2].map(|app| cluster.creel(&format!("status {app} --json")).json());
    let seen = [&first, &second].map(|app| [&app["state"], &app["attempts"][0]["cause"]]);
    assert_eq!(json!(seen), json!([["timed_out", "timed_out"], ["killed", "cancelled"]]));
    assert_eq!(
        json!([first["outcomes"]["cancelled"], second["outcomes"]["cancelled"]]),
        json!([0, 2])
    );
}

fn an_agents_health_and_enforcement_are_shown(shards: u16) {
    fn call<C: Call>(stream: &mut dyn crate::guards::Stream, call: C) -> C::Reply {
        let mut bytes = Vec::new();
        encode_call(&mut bytes, 1, call).unwrap();
        stream.write_all(&bytes).unwrap();
        decode_reply::<C>(split(&receive(stream).1).unwrap().1).unwrap()
    }
    let cluster = Cluster::with_config(shards, 1, "[manager]\nnode_expiry = \"1h\"");
    let agent = &mut *connect(&cluster, None);
    call(agent, Hello::Agent);
    let join = Join {
        problem: Some("fan\nstopped".into()),
        enforcement: Enforcement::CgroupV1,
        ..Join::new("sick".into(), 1, ([127, 0, 0, 1], 0).into(), Size::new(65536, 8000))
    };
    let node = call(agent, join).node;
    let job = cluster.hold("began", "--cpus 8 --mem 1G", 0);
    cluster.await_ask(&job);
    cluster.await_reason(&job, "nodes_closed", &["node sick is unhealthy", "fan\\nstopped"]);
    call(agent, SetHealth { node, problem: Some("disk full".into()) });
    let table = cluster.creel("nodes").ok();
    let row = Vec::from_iter(table.lines().last().unwrap().split_whitespace()).join(" ");
    assert!(row.starts_with("sick unhealthy") && row.ends_with("cgroup_v1 disk full"), "{row}");
    cluster.creel(&format!("kill {job}")).ok();
    call(agent, SetHealth { node, problem: None });
    let shown = &cluster.creel("nodes --json").json()[1];
    assert_eq!(json!([shown["state"], shown["reason"]]), json!(["running", null]));
    call(agent, Leave { node });
}
