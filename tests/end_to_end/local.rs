//! `creel run` with no cluster: the user's own starts, is shared, and goes. It picks its own shards.

use crate::site::{Site, eventually, finish, sorted_numbers};
use creel_client::Client;
use creel_wire::admin::Stop;
use std::fs::{self, File};

#[test]
fn a_first_run_needs_no_set_up_and_leaves_no_process() {
    let site = Site::new();
    let mut command = site.command("run -n 4 -- sh -c");
    command.arg("echo $CREEL_TASK_INDEX").env_remove("CREEL_DIR");
    assert_eq!(sorted_numbers(&finish(command.spawn().unwrap()).ok()), [0, 1, 2, 3]);
    site.await_no_process();
    for command in ["nodes", "queues"] {
        let ran = site.creel(&format!("{command} --dir .local/state/creel"));
        ran.fails(1, &["no cluster is running", "after its last job", "creel up"]);
    }
    let unset = site.command("nodes").env("CREEL_DIR", "").spawn().unwrap();
    finish(unset).fails(1, &[".local/state/creel"]);
    site.creel("wait last").fails(125, &["no cluster is running", "--dir"]);
}

#[test]
fn ten_simultaneous_runs_share_one_cluster_and_finish() {
    let site = Site::new();
    // Each task waits for all ten jobs, which keeps the cluster up however slowly they are submitted.
    let script = "until ./creel status 10 >/dev/null 2>&1; do sleep 0.05; done; echo $CONTAINER_ID";
    let runs: Vec<_> = (0..10).map(|_| site.start("", script)).collect();
    let ids: Vec<_> = runs.into_iter().map(|run| finish(run).ok()).collect();
    let part = |id: &str, at| id.split('_').nth(at).unwrap().to_owned();
    assert!(ids.iter().all(|id| part(id, 1) == part(&ids[0], 1)), "{ids:?}");
    let numbers: String = ids.iter().map(|id| part(id, 2) + "\n").collect();
    assert_eq!(sorted_numbers(&numbers), Vec::from_iter(1..=10));
    site.await_no_process();
}

#[test]
fn the_cluster_holds_none_of_its_callers_pipes() {
    let site = Site::new();
    let mut shell = site.program("sh");
    shell.args(["-c", "./creel run --detach -- sleep 600 7>&1 9>&2"]);
    // This waits for the pipes' end, while the job keeps the cluster running.
    let id = finish(shell.spawn().unwrap()).ok();
    site.creel(&format!("kill {id}")).ok();
    site.await_no_process();
}

#[test]
fn a_run_waits_for_a_cluster_that_holds_the_folder_and_does_not_answer() {
    let site = Site::new();
    fs::create_dir(site.dir()).unwrap();
    let lock = File::create(site.dir().join("manager.lock")).unwrap();
    lock.lock().unwrap();
    let run = site.start("", "echo ran");
    eventually("a refusal", || site.read("cluster/up.log").contains("already").then_some(()));
    lock.unlock().unwrap();
    assert_eq!(finish(run).ok(), "ran\n");
    site.await_no_process();
}

#[test]
fn a_run_just_after_the_cluster_is_told_to_stop_gets_a_new_one() {
    let site = Site::new();
    for _ in 0..10 {
        assert_eq!(site.run("", "echo ran").ok(), "ran\n");
        // On a very slow machine it has gone by itself.
        let _ = Client::connect(site.dir()).and_then(|mut client| client.call(Stop {}));
    }
    site.await_no_process();
}

#[test]
fn a_lasting_cluster_takes_the_folder_once_the_local_one_is_idle() {
    let site = Site::new();
    site.run("--detach", "until [ -e go ]; do sleep 0.01; done").ok();
    let log = File::create(site.path("log")).unwrap();
    let mut up = site.command("up").stderr(log).spawn().unwrap();
    assert!(site.await_lines("log", 1)[0].contains("waiting for the cluster"));
    fs::write(site.path("go"), "").unwrap();
    eventually("the cluster", || site.read("log").contains("is ready").then_some(()));
    site.creel("wait 1").ok();
    crate::site::signal(up.id(), rustix::process::Signal::TERM);
    assert!(up.wait().unwrap().success());
}

#[test]
fn a_cluster_that_cannot_start_says_why() {
    let site = Site::new();
    fs::create_dir_all(site.dir().join("manager.lock")).unwrap();
    site.run("", "true").fails(125, &["failed to start", "up.log", "manager.lock"]);
}

#[test]
fn a_task_has_its_submitters_umask_whoever_started_the_cluster() {
    let site = Site::new();
    // The outer task keeps its cluster up for the inner job.
    let script = "umask 027; ./creel run --cpus 0.1 --mem 64M -- \\
        sh -c 'umask; umask 077; ./creel run --cpus 0.1 --mem 64M -- sh -c umask'";
    let run = site.program("sh").args(["-c", script]).spawn().unwrap();
    assert_eq!(finish(run).ok(), "0027\n0077\n");
    site.await_no_process();
}

#[test]
fn it_finds_and_keeps_logs_as_the_last_configured_cluster_did() {
    ["log_store", "depot"].into_iter().for_each(finds_logs_kept_in);
}

fn finds_logs_kept_in(setting: &str) {
    let site = Site::new();
    let store = site.path("it's here");
    fs::create_dir(&store).unwrap();
    fs::set_permissions(&store, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let config = format!("[manager]\n{setting} = {store:?}\nkeep_logs = '3650d'");
    fs::write(site.path("c.toml"), config).unwrap();
    let mut up = site.command("up --config c.toml").spawn().unwrap();
    eventually("the node", || site.creel("nodes").out.contains("running").then_some(()));
    site.run("", "echo first").ok();
    crate::site::signal(up.id(), rustix::process::Signal::TERM);
    up.wait().unwrap();

    site.run("", "true").ok();
    assert_eq!(site.creel("logs 1").ok(), "first\n");
    site.await_no_process();
}
