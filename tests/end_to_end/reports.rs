//! The commands that report, for people and in JSON.

use crate::cluster::Cluster;
use crate::site::{eventually, finish};
use serde_json::json;
use std::fs;

on_one_shard_and_four! {
    a_detached_job_can_be_watched_and_waited_for,
    an_application_answers_to_its_id_a_tail_or_last,
    logs_can_be_narrowed_and_read_as_json,
    names_reach_a_terminal_only_as_text,
    only_so_many_finished_applications_are_kept,
}

fn a_detached_job_can_be_watched_and_waited_for(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let script = "echo one; echo >>began; until [ -e go ]; do sleep 0.01; done; echo two; exit 3";
    let printed = cluster.run("--detach -n 3 --mem 1G --name nightly", script).ok();
    let id = printed.strip_suffix('\n').unwrap();
    assert_eq!(id, cluster.app("1").id.to_string());
    cluster.await_lines("began", 2);

    let used = json!({"memory_mib": 2048 + 32, "cores": 2.0});
    let app = cluster.creel(&format!("status {id} --json")).json();
    let seen = ["id", "name", "state", "containers", "pending", "used"].map(|key| &app[key]);
    assert_eq!(json!(seen), json!([id, "nightly", "running", 3, 1, used]));
    let nodes = cluster.creel("--json nodes").json();
    assert_eq!(json!([nodes[0]["name"], nodes[0]["used"]]), json!(["n", used]));
    assert_eq!(nodes[0]["capacity"], json!({"memory_mib": 4096, "cores": 2.0}));
    let queue = &cluster.creel("queues --json").json()[1];
    let seen = ["path", "apps", "pending", "used"].map(|key| &queue[key]);
    assert_eq!(json!(seen), json!(["root.default", 1, 1, used]));
    for (table, row) in [
        ("apps", &*format!("{id} running 0% 3")),
        ("status 1", "Containers 3 (2080 MiB, 2 cores), 1 more asked for"),
        ("nodes", "n running /default-rack 2080 MiB, 2 cores 4 GiB, 2 cores"),
        ("queues", "root.default running drf 1 1"),
        ("queues", "1 2080 MiB, 2 cores - -"),
    ] {
        let text = cluster.creel(table).ok();
        assert!(Vec::from_iter(text.split_whitespace()).join(" ").contains(row), "{text}");
    }
    eventually("output", || (cluster.creel("logs 1").ok() == "one\none\n").then_some(()));

    let [follow, wait] = ["logs -f 1", "wait 1"].map(|args| cluster.command(args).spawn().unwrap());
    fs::write(cluster.path("go"), "").unwrap();
    finish(wait).fails(3, &["task 0 exited with code 3"]);
    let followed = finish(follow).ok();
    assert_eq!(["one\n", "two\n"].map(|line| followed.matches(line).count()), [3, 3]);
    let waited = cluster.creel("wait 1 --json");
    let app: serde_json::Value = serde_json::from_str(&waited.out).unwrap();
    assert_eq!(json!([waited.code, app["state"], app["exit_code"]]), json!([3, "failed", 3]));
}

fn an_application_answers_to_its_id_a_tail_or_last(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    cluster.creel("status last").fails(1, &["no application"]);
    let ran = cluster.run("--json", "echo aside");
    assert_eq!(ran.err, "aside\n");
    let id = ran.json()["id"].as_str().unwrap().to_owned();
    let last = cluster.run("--json --detach", "true").json()["id"].clone();
    for name in [&id, "1", "0001", &id[id.len() - 7..]] {
        assert_eq!(cluster.creel(&format!("status {name} --json")).json()["id"], id);
    }
    assert_eq!(cluster.creel("wait last --json").json()["id"], last);
    assert_eq!(cluster.creel("kill last --json").json()["state"], "succeeded");
    let apps = cluster.creel("apps --json").json();
    assert_eq!(json!([apps[0]["id"], apps[1]["id"], apps[2]]), json!([id, last, null]));
    for (command, code) in [("status", 1), ("logs", 1), ("kill", 1), ("wait", 125)] {
        cluster
            .creel(&format!("{command} application_1_0001"))
            .fails(code, &["application_1_0001"]);
    }
}

fn logs_can_be_narrowed_and_read_as_json(shards: u16) {
    let cluster = Cluster::new(shards, 3);
    cluster.run("-n 12", "echo out $CREEL_TASK_INDEX; printf err >&2").ok();
    assert_eq!(cluster.creel("logs 1").ok().lines().count(), 12);
    let one = cluster.creel("logs 1 --task 7");
    assert_eq!((&*one.out, &*one.err), ("out 7\n", "err"));
    let lines = cluster.creel("logs 1 --task 7 --json").json();
    let mut lines: Vec<_> = lines.as_array().unwrap().iter().collect();
    lines.sort_by_key(|line| line["text"].as_str());
    let seen: Vec<_> = lines.iter().map(|l| json!([l["task"], l["stream"], l["text"]])).collect();
    assert_eq!(seen, [json!([7, "stderr", "err"]), json!([7, "stdout", "out 7"])]);
    cluster.creel("logs 1 --task 12 --json").fails(1, &["no task 12", "0 to 11"]);
}

fn names_reach_a_terminal_only_as_text(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let run = cluster.command("run --").arg("\x1b[2Jgone\nfake row").spawn().unwrap();
    let said = finish(run).err;
    for text in [said, cluster.creel("apps").ok(), cluster.creel("status 1").ok()] {
        assert!(!text.contains('\x1b') && text.contains("[2Jgone\\nfake row"), "{text:?}");
    }
}

fn only_so_many_finished_applications_are_kept(shards: u16) {
    let cluster = Cluster::with_config(shards, 1, "[manager]\nmax_finished_apps = 2");
    (0..4).for_each(|_| drop(cluster.run("", "true").ok()));
    assert_eq!(cluster.creel("apps --json").json().as_array().unwrap().len(), 2);
    cluster.creel("logs 2").fails(1, &["forgotten", "last 2"]);
}
