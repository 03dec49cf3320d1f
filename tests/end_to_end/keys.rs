//! Keys that roll under running work, and tokens that a node must not take twice.

use crate::cluster::{Cluster, holding};
use crate::depot_rig::Agent;
use crate::master::{granted, shell, start};
use crate::separate::Separate;
use crate::site::{eventually, finish, sorted_numbers};
use creel_client::Request;
use creel_storage::depot::{self, Pass};
use creel_wire::client::{GetLogAccess, Submit};
use creel_wire::socket::Address;
use creel_wire::{Code, Size};
use rustix::process::Signal;
use std::fs;

on_one_shard_and_four! {
    a_job_and_its_followers_go_on_through_rolls_and_restarts,
}

/// An old key lasts twelve seconds.
const QUICK: &str =
    "[manager]\nnode_expiry = '10s'\nmaster_expiry = '10s'\ncontainer_expiry = '10s'";

fn a_job_and_its_followers_go_on_through_rolls_and_restarts(shards: u16) {
    const TASKS: u32 = 24;
    let mut cluster = Separate::with_config(shards, &format!("{QUICK}\nkey_lifetime = '1s'"));
    fs::write(cluster.path("sent"), "").unwrap();
    let script = format!(
        "echo $CREEL_TASK_INDEX >>ran; {}; cat $CREEL_FILES/sent; echo $CREEL_TASK_INDEX",
        holding("held")
    );
    let run = cluster.start(&format!("-n {TASKS} --chdir . --file sent"), &script);
    cluster.await_lines("held", 8);
    let follower = cluster.command("logs -f 1").spawn().unwrap();

    // Each wait outlasts every key that the job had when it began.
    let outlast_keys = |cluster: &Separate| {
        let credentials = cluster.client().call(Submit::default()).unwrap().credentials.unwrap();
        let app = credentials.token.app;
        let token = cluster.client().call(GetLogAccess { app }).unwrap();

        cluster.creel("admin roll-keys").ok();
        let reader = depot::open(Address::Manager(cluster.dir()), Pass::ReadLogs(token));
        let refusal = eventually("a key's end", || reader.list("".as_ref()).err());
        assert!(refusal.to_string().contains("no longer good"), "{refusal}");
    };
    outlast_keys(&cluster);
    cluster.end_manager(Signal::KILL);
    cluster.start_manager();
    cluster.restart_agent(0);
    outlast_keys(&cluster);

    fs::write(cluster.path("held.go"), "").unwrap();
    let all = Vec::from_iter(0..TASKS);
    for reader in [run, follower] {
        assert_eq!(sorted_numbers(&finish(reader).ok()), all);
    }
    assert_eq!(sorted_numbers(&cluster.read("ran")), all);
    assert_eq!(cluster.creel("status 1 --json").json()["attempts"].as_array().unwrap().len(), 1);
    fs::write(cluster.path("sent"), "new").unwrap();
    assert_eq!(cluster.run("--file sent", "cat sent").ok().trim(), "new");
    let log = cluster.read("daemons.log");
    assert!(!log.contains("until they can be archived") && !log.contains("roll without"), "{log}");
}

#[test]
fn a_roll_ends_the_keys_of_a_node_that_has_left() {
    let cluster = Cluster::with_config(1, 1, QUICK);
    let app = cluster.credentials().token.app;
    let stolen = Agent::of(&cluster).logs(app);
    stolen.list("".as_ref()).unwrap();
    let rolled = cluster.creel("admin roll-keys --json").json();
    assert_eq!(rolled, serde_json::json!({"generation": 2, "grace_ms": 12_000}));
    let refusal = eventually("the key's end", || stolen.list("".as_ref()).err());
    assert_eq!(refusal.kind(), std::io::ErrorKind::PermissionDenied, "{refusal}");
    assert_eq!(cluster.run("", "echo on").ok(), "on\n");
}

#[test]
fn a_node_that_has_lost_its_journal_takes_no_earlier_token() {
    let mut cluster = Cluster::with_config(1, 1, "[manager]\ncontainer_expiry = '1h'");
    cluster.stop_node("n");
    cluster.add_node("a", "");
    let (mut master, launch) = (cluster.master(), shell(&cluster, "echo >>ran"));
    master.ask(Request::new(Size::new(100, 1000)));
    let grant = granted(&mut master);
    start(&mut master, &launch, grant, None).unwrap();
    cluster.assert_idle();

    cluster.end_agent("a", Signal::KILL);
    fs::remove_file(cluster.dir().join("nodes/a/journal")).unwrap();
    cluster.add_node("a", "");
    let is_answer = |refusal: &creel_wire::Error| refusal.code != Code::Unavailable;
    let refusal = eventually("the new agent's answer", || {
        Some(start(&mut master, &launch, grant, None).unwrap_err()).filter(is_answer)
    });
    assert_eq!((refusal.code, &*cluster.read("ran")), (Code::Unauthenticated, "\n"), "{refusal}");
}
