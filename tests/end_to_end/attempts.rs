//! Masters that fall silent, die, or are replaced.

use crate::cluster::Cluster;
use crate::master::{CORE, completed, granted, next, shell, start};
use crate::site::{eventually, is_alive, signal};
use creel_client::{Error, Event, Master};
use creel_wire::client::{AppState, Credentials, MasterSpec, Submit};
use creel_wire::frame::read_cbor;
use creel_wire::node::TaskKey;
use creel_wire::{Cause, Code, Size};
use rustix::process::Signal;
use std::time::Duration;

on_one_shard_and_four! {
    a_master_lives_while_it_polls_and_no_longer,
    a_master_that_never_unregisters_uses_up_its_attempts,
    the_next_attempt_inherits_containers_and_the_checkpoint,
    without_keep_containers_they_end_with_their_attempt,
    a_killed_applications_master_is_told_to_stop,
}

/// Submits a master that hands its credentials to the test, which then acts in its place.
fn submit_stand_in(cluster: &Cluster, keep_containers: bool) {
    let script = "cp $CREEL_CREDENTIALS credentials; echo $$ >>masters; exec sleep 600";
    let (launch, size) = (shell(cluster, script), Size::new(32, 0));
    let master = Some(MasterSpec {
        launch,
        size,
        max_attempts: None,
        keep_containers,
        ..Default::default()
    });
    cluster.client().call(Submit { master, ..Submit::default() }).unwrap();
}

/// The attempt's process and its credentials.
fn stand_in(cluster: &Cluster, attempt: usize) -> (u32, Credentials) {
    let pid = cluster.await_pids("masters", attempt)[attempt - 1];
    (pid, read_cbor(&std::fs::read(cluster.path("credentials")).unwrap()).unwrap())
}

fn a_master_lives_while_it_polls_and_no_longer(shards: u16) {
    let config = "[manager]\nheartbeat = \"100ms\"\nmaster_expiry = \"3s\"";
    let cluster = Cluster::with_config(shards, 1, config);
    let mut lively = cluster.master();
    let mut silent = cluster.master();
    silent.ask(CORE);
    granted(&mut silent);
    let app = eventually("the silent master's end", || {
        lively.poll(Some(Duration::from_millis(20))).unwrap();
        Some(cluster.app("2")).filter(|app| app.state.is_over())
    });
    assert!(app.state == AppState::Failed && app.diagnostics.contains("silent for 3s"), "{app:?}");
    lively.unregister(0, "").unwrap();
    assert_eq!(next!(&mut silent, Event::Shutdown(why) => why.code), Code::Shutdown);
    assert!(matches!(silent.poll(None), Err(Error::Shutdown(_))));
    cluster.assert_idle();
}

fn a_master_that_never_unregisters_uses_up_its_attempts(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    for (max_attempts, runs) in [(None, 2), (Some(3), 3)] {
        let launch = shell(&cluster, &format!("echo attempt; echo >>{runs}"));
        let master =
            MasterSpec { launch, size: Size::new(32, 0), max_attempts, ..Default::default() };
        cluster.client().call(Submit { master: Some(master), ..Submit::default() }).unwrap();
        cluster.creel("wait last").fails(125, &["exited with code 0 before it unregistered"]);
        assert_eq!(
            (cluster.app("last").attempts.len(), cluster.read(&runs.to_string()).len()),
            (runs, runs)
        );
        assert_eq!(cluster.creel("logs last --master").ok(), "attempt\n".repeat(runs));
    }
}

fn the_next_attempt_inherits_containers_and_the_checkpoint(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    submit_stand_in(&cluster, true);
    let (pid, stale) = stand_in(&cluster, 1);
    let mut first = Master::connect(stale.clone()).unwrap();
    first.ask(CORE.count(50));
    let (running, unused) = (granted(&mut first), granted(&mut first));
    let key = TaskKey { index: 8, run: 0 };
    let launch = shell(&cluster, "until [ -e go ]; do sleep 0.01; done; exit 4");
    start(&mut first, &launch, running, Some(key)).unwrap();
    first.checkpoint(b"so far".to_vec()).unwrap();
    signal(pid, Signal::KILL);
    next!(&mut first, Event::Shutdown(_) => ());

    let mut second = Master::connect(stand_in(&cluster, 2).1).unwrap();
    let told = second.registered().clone();
    let survivors: Vec<_> = told.survivors.iter().map(|survivor| survivor.container).collect();
    assert_eq!(survivors, [running.container_number(), unused.container_number()]);
    assert_eq!((&told.checkpoint[..], cluster.app("1").pending), (&b"so far"[..], 0));
    second.watch_tasks(told.nodes[0].id);
    let tasks = next!(&mut second, Event::Tasks(_, tasks) => tasks.unwrap());
    assert_eq!(Vec::from_iter(tasks.iter().map(|task| task.task)), [Some(key)]);
    assert!(
        matches!(Master::connect(stale), Err(Error::Refused(why)) if why.code == Code::Shutdown)
    );

    std::fs::write(cluster.path("go"), "").unwrap();
    let (container, exit) = completed(&mut second);
    assert_eq!((container, exit.cause, exit.code), (survivors[0], Cause::Exited, 4));
}

fn without_keep_containers_they_end_with_their_attempt(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    submit_stand_in(&cluster, false);
    let (pid, credentials) = stand_in(&cluster, 1);
    let mut first = Master::connect(credentials).unwrap();
    first.ask(CORE);
    let grant = granted(&mut first);
    start(&mut first, &shell(&cluster, "echo $$ >task; exec sleep 600"), grant, None).unwrap();
    let task = cluster.await_pids("task", 1)[0];
    signal(pid, Signal::KILL);
    let second = Master::connect(stand_in(&cluster, 2).1).unwrap();
    assert!(second.registered().survivors.is_empty());
    eventually("the task's end", || (!is_alive(task)).then_some(()));
}

fn a_killed_applications_master_is_told_to_stop(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let mut master = cluster.master();
    cluster.creel("kill 1").ok();
    assert!(next!(&mut master, Event::Shutdown(why) => why.message).contains("killed by"));
}
