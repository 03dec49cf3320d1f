//! The manager is killed, or stopped, and another starts on its folder.

use crate::cluster::holding;
use crate::separate::Separate;
use crate::site::{Site, eventually, finish, is_alive, signal};
use creel_client::{Client, Error, Master};
use creel_wire::client::{AppState, Submit};
use rustix::process::Signal;
use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

on_one_shard_and_four! {
    a_job_and_its_followers_go_on_when_the_manager_returns_on_another_port,
    ten_kills_under_a_stream_of_jobs,
    a_stop_ends_the_followers_and_not_the_job,
}

fn a_job_and_its_followers_go_on_when_the_manager_returns_on_another_port(shards: u16) {
    let mut cluster = Separate::new(shards);
    let run =
        cluster.start("-n 12", &format!("echo $$ >>pids; {}; echo $CONTAINER_ID", holding("held")));
    let pids = cluster.await_pids("pids", 8);
    let mut waiter = cluster.client();
    waiter.watch("1").unwrap();
    let address = cluster.read("cluster/manager.address");
    cluster.end_manager(Signal::KILL);
    cluster.creel("apps").fails(1, &["no cluster is running", "creel manager"]);
    cluster.run("", "true").fails(125, &["no cluster is running", "creel manager"]);
    cluster.start_manager();
    assert_eq!(cluster.read("cluster/manager.address"), address);

    cluster.end_manager(Signal::KILL);
    let _squatter = std::net::TcpListener::bind(address.trim()).unwrap();
    cluster.start_manager();
    assert_ne!(cluster.read("cluster/manager.address"), address);
    let is_back = |app: &serde_json::Value| app["containers"] == 9 && app["pending"] == 4;
    eventually("the resync", || Some(cluster.creel("status 1 --json").json()).filter(is_back));
    assert!(pids.iter().all(|&pid| is_alive(pid)));

    fs::write(cluster.path("held.go"), "").unwrap();
    let output = finish(run).ok();
    let ids: BTreeSet<_> = output.lines().collect();
    assert_eq!((ids.len(), ids.iter().filter(|id| id.contains("container_e02_")).count()), (12, 4));
    while !waiter.next_change(None).unwrap().unwrap().state.is_over() {}
    assert_eq!(cluster.creel("logs 1").ok().lines().count(), 12);
    cluster.assert_idle();
}

/// Each task writes its name as it starts and as it ends, so a repeat and a kill both show.
fn kills_under_a_stream_of_jobs(shards: u16, kills: u64) {
    const TASKS: usize = 3;
    let mut cluster = Separate::new(shards);
    let (is_over, site) = (AtomicBool::new(false), cluster.path(""));
    let mut submit = cluster.command(&format!("run --detach -n {TASKS} --cpus 0.5 -- sh -c"));
    submit.arg(
        "a=${CONTAINER_ID%_*_*}; t=${a##*_}.$CREEL_TASK_INDEX; \
                echo $t >>began; echo $t $CONTAINER_ID $NM_HOST $(date +%T.%N) >>runs; sleep 0.2; echo $t >>ended",
    );
    let lines = |name: &str| fs::read_to_string(site.join(name)).unwrap_or_default();
    let acknowledged = std::thread::scope(|scope| {
        let stream = scope.spawn(|| {
            let mut ids = Vec::new();
            while !is_over.load(Relaxed) {
                // A bounded backlog, which is waited for as a slow user would.
                if ids.len() * TASKS > lines("ended").lines().count() + 30 {
                    std::thread::sleep(Duration::from_millis(10));
                    continue;
                }
                let ran = finish(submit.spawn().unwrap());
                ids.extend((ran.code == Some(0)).then(|| ran.out.trim().to_owned()));
            }
            ids
        });
        let killing = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut random = fastrand::Rng::with_seed(kills);
            for kill in 0..kills {
                // Most kills follow some progress, and the others come during the restart.
                if kill % 4 != 3 {
                    let before = lines("began").len();
                    eventually("a task", || (lines("began").len() > before).then_some(()));
                }
                std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
                cluster.end_manager(Signal::KILL);
                cluster.spawn_manager();
            }
        }));
        is_over.store(true, Relaxed);
        killing.map(|()| stream.join().unwrap()).unwrap()
    });

    let mut client = eventually("the manager", || Client::connect(cluster.dir()).ok());
    let apps = client.apps().unwrap();
    let known: BTreeSet<_> = apps.iter().map(|app| app.id.to_string()).collect();
    assert_eq!(BTreeSet::from_iter(&acknowledged).len(), acknowledged.len());
    assert!(acknowledged.iter().all(|id| known.contains(id)), "{acknowledged:?} in {known:?}");
    let mut expected = Vec::new();
    for app in &apps {
        let last = client.wait(&app.id.to_string()).unwrap();
        assert_eq!(last.state, AppState::Succeeded, "{last:?}");
        // Only a master whose launch was lost with the manager is replaced.
        let mut replaced = last.attempts.iter().rev().skip(1);
        assert!(
            replaced.all(|attempt| attempt.cause == Some(creel_wire::Cause::Expired)),
            "{last:?}"
        );
        let name = format!("{:04}.", app.id.number);
        let of_app = |file| {
            Vec::from_iter(
                lines(file).lines().filter(|line| line.starts_with(&name)).map(String::from),
            )
        };
        assert_eq!(
            of_app("runs").len(),
            TASKS,
            "{:#?} {:?} {last:?}",
            of_app("runs"),
            of_app("ended")
        );
        expected.extend((0..TASKS).map(|task| format!("{:04}.{task}", app.id.number)));
    }
    for name in ["began", "ended"] {
        let mut found = Vec::from_iter(lines(name).lines().map(String::from));
        found.sort();
        assert_eq!(found, expected, "{name}");
    }
    cluster.assert_idle();
    eprintln!("{kills} kills, {} jobs, {} acknowledged", apps.len(), acknowledged.len());
}

fn ten_kills_under_a_stream_of_jobs(shards: u16) {
    kills_under_a_stream_of_jobs(shards, 10);
}

#[test]
#[ignore = "takes a minute or more; run it with --ignored"]
fn a_hundred_kills_under_a_stream_of_jobs() {
    [1, 4].into_iter().for_each(|shards| kills_under_a_stream_of_jobs(shards, 100));
}

fn a_stop_ends_the_followers_and_not_the_job(shards: u16) {
    let mut cluster = Separate::new(shards);
    let run = cluster.start("", &holding("held"));
    cluster.await_lines("held", 1);
    cluster.end_manager(Signal::TERM);
    finish(run).fails(125, &["stopped before"]);
    fs::write(cluster.path("held.go"), "").unwrap();
    cluster.start_manager();
    cluster.creel("wait last").ok();
    assert_eq!(cluster.await_lines("held", 1).len(), 1);
    cluster.end_manager(Signal::TERM);
    assert!(!cluster.dir().join("manager.address").exists());
}

#[test]
fn a_client_repeats_only_what_is_safe_and_waits_only_so_long() {
    let mut cluster = Separate::new(1);
    let mut client = cluster.client();
    let first = client.call(Submit { nonce: 7, ..Submit::default() }).unwrap();
    cluster.end_manager(Signal::KILL);
    let [again, bare] =
        [7, 0].map(|nonce| client.send(Submit { nonce, ..Submit::default() }).unwrap());
    cluster.start_manager();
    assert!(matches!(client.receive(bare), Err(Error::Disconnected(_))));
    assert_eq!(client.receive(again).unwrap().app, first.app);

    Master::connect(first.credentials.unwrap())
        .unwrap()
        .unregister(3, "é".repeat(10 << 20))
        .unwrap();
    assert!(
        client.wait("1").unwrap().diagnostics.len() <= creel_manager::limits::MAX_DIAGNOSTICS_BYTES
    );
    client.set_patience(Duration::from_millis(50));
    cluster.end_manager(Signal::KILL);
    assert!(client.apps().unwrap_err().to_string().contains("not back within"));
}

#[test]
fn a_local_cluster_remembers_its_jobs_and_does_not_repeat_one_that_it_died_with() {
    let site = Site::new();
    site.run("", "echo first").ok();
    site.await_no_process();
    assert_eq!(site.creel("logs last").ok(), "first\n");
    let run = site.start("", &holding("held"));
    site.await_lines("held", 1);
    let up = site.processes().into_iter().find(|(_, args)| args.contains(" up ")).unwrap();
    signal(up.0, Signal::KILL);
    finish(run).fails(125, &["stopped before", "_0002"]);
    site.await_no_process();
    site.creel("wait last").fails(125, &["the cluster stopped before it ended"]);
    assert_eq!(site.creel("apps --json").json().as_array().unwrap().len(), 2);
    site.await_no_process();
    assert_eq!(site.await_lines("held", 1).len(), 1);
}

#[test]
fn a_damaged_state_file_is_named_and_left_alone() {
    let site = Site::new();
    site.run("", "true").ok();
    site.await_no_process();
    let path = site.dir().join(creel_manager::STATE_FILE);
    let mut bytes = fs::read(&path).unwrap();
    bytes[4200] ^= 1;
    fs::write(&path, &bytes).unwrap();
    site.creel("manager").fails(1, &["manager.state"]);
    site.creel("apps").fails(1, &["manager.state"]);
    assert!(fs::read(&path).unwrap() == bytes);
}
