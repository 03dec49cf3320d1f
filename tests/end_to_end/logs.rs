//! `creel logs` and `creel run`'s output: live, from archives, cut by caps, and with parts missing.

use crate::cluster::Cluster;
use crate::site::{Ran, eventually, finish, is_alive};
use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use std::fs;
use std::io::Read;
use std::path::PathBuf;

const MIB: usize = 1 << 20;
const WAIT: &str = "until [ -e go ]; do sleep 0.02; done";

/// A cluster whose only node, `a`, is not `up`'s.
fn with_own_agent(manager: &str, logs: &str) -> Cluster {
    let config = format!("[manager]\n{manager}\n[agent.logs]\n{logs}");
    let mut cluster = Cluster::with_config(1, 1, &config);
    cluster.stop_node("n");
    start_agent(&mut cluster);
    cluster
}

fn start_agent(cluster: &mut Cluster) {
    cluster.add_node("a", "--config creel.toml");
}

fn with_settings(nodes: u16, logs: &str) -> Cluster {
    Cluster::with_config(1, nodes, &format!("[agent.logs]\n{logs}"))
}

fn go(cluster: &Cluster) {
    fs::write(cluster.path("go"), "").unwrap();
}

fn files_under(folder: PathBuf) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_under(path) } else { vec![path] }).collect()
}

fn archives(cluster: &Cluster) -> Vec<PathBuf> {
    let mut files = files_under(cluster.dir());
    files.retain(|file| file.extension().is_some_and(|end| end == "creel-logs"));
    files.sort();
    files
}

fn bytes_on_node(cluster: &Cluster, node: &str) -> usize {
    let files = files_under(cluster.dir().join(format!("nodes/{node}/logs")));
    files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len() as usize).sum()
}

/// Waits until archives alone have the logs.
fn await_archived(cluster: &Cluster) {
    let nodes = || fs::read_dir(cluster.dir().join("nodes")).unwrap().flatten();
    let is_bare = |node: fs::DirEntry| {
        fs::read_dir(node.path().join("logs")).into_iter().flatten().count() == 0
    };
    eventually("the nodes' copies to go", || nodes().all(is_bare).then_some(()));
}

fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

fn both(ran: Ran) -> (String, String) {
    let err = ran.err.clone();
    (ran.ok(), err)
}

/// Checks that `text` is `whole` with a marked cut, and gives how much was kept.
#[track_caller]
fn check_cut(text: &str, whole: &str) -> usize {
    let (head, rest) = text.split_once("\n[creel: ").expect("a mark");
    let (cut, tail) = rest.split_once(" bytes cut here]\n").expect("the mark's end");
    assert!(
        head.len() >= MIB && whole.starts_with(head) && !tail.is_empty() && whole.ends_with(tail)
    );
    assert_eq!(head.len() + cut.parse::<usize>().unwrap() + tail.len(), whole.len());
    head.len() + tail.len()
}

#[test]
fn each_command_gives_the_same_live_at_exit_and_with_the_nodes_gone() {
    let cluster = with_settings(3, "roll = '100ms'");
    let script =
        format!("i=$CREEL_TASK_INDEX; echo a$i; echo b$i; echo e$i >&2; echo f$i >&2; {WAIT}");
    cluster.run("--detach -n 6 --mem 100M", &script).ok();
    let all = |words: &[&str]| -> String {
        (0..6).flat_map(|task| words.iter().map(move |word| format!("{word}{task}\n"))).collect()
    };
    let check = || {
        for (options, out, err) in [
            ("", all(&["a", "b"]), all(&["e", "f"])),
            ("--tail 1", all(&["b"]), all(&["f"])),
            ("--tail 0", String::new(), String::new()),
            ("--stderr", all(&["e", "f"]), String::new()),
            ("--task 4 --tail 9", "a4\nb4\n".into(), "e4\nf4\n".into()),
            ("--task 4 --stderr --tail 1", "f4\n".into(), String::new()),
        ] {
            assert_eq!(both(cluster.creel(&format!("logs 1 {options}"))), (out, err), "{options}");
        }
        cluster.creel("logs 1 --task 6").fails(1, &["no task 6", "0 to 5"]);
    };
    eventually("output", || {
        (cluster.creel("logs 1 --stderr").ok() == all(&["e", "f"])).then_some(())
    });
    eventually("rolling archives", || (archives(&cluster).len() >= 3).then_some(()));
    check();
    go(&cluster);
    cluster.creel("wait 1").ok();
    check();
    await_archived(&cluster);
    check();
    (1..=3).for_each(|node| cluster.stop_node(&format!("n-{node}")));
    check();
    assert_eq!(cluster.creel("logs -f 1").ok(), all(&["a", "b"]));
}

#[test]
fn a_follower_starts_at_the_tail_and_goes_on() {
    let cluster = Cluster::new(1, 1);
    cluster.run("--detach", &format!("seq 100000; {WAIT}; echo last")).ok();
    eventually("output", || (cluster.creel("logs 1 --tail 1").ok() == "100000\n").then_some(()));
    let mut follower = cluster.command("logs 1 -f --tail 2").spawn().unwrap();
    let mut tail = [0; 13];
    follower.stdout.as_mut().unwrap().read_exact(&mut tail).unwrap();
    go(&cluster);
    assert_eq!((&tail, &*finish(follower).ok()), (b"99999\n100000\n", "last\n"));
}

#[test]
fn a_cap_keeps_the_head_and_the_tail_and_spares_the_task() {
    let cluster = with_settings(1, "max_per_log = '2M'");
    cluster.run("--detach", &format!("seq 2000000; {WAIT}")).ok();
    eventually("output", || (cluster.creel("logs 1 --tail 1").ok() == "2000000\n").then_some(()));
    let live = cluster.creel("logs 1").ok();
    assert!((2 * MIB..=3 * MIB).contains(&check_cut(&live, &numbers(2_000_000))));
    assert!(bytes_on_node(&cluster, "n") <= 3 * MIB);
    go(&cluster);
    cluster.creel("wait 1").ok();
    await_archived(&cluster);
    assert!(cluster.creel("logs 1").ok() == live);
}

#[test]
fn a_slow_run_gets_every_byte_past_the_caps_from_a_bounded_disk() {
    let cluster = with_settings(1, "max_per_log = '2M'\nmax_per_node = '2M'");
    let mut run = cluster.start("", "seq 4000000");
    // Nothing reads the pipe yet, so the task must come to wait.
    eventually("output", || (bytes_on_node(&cluster, "n") > MIB).then_some(()));
    let (mut stdout, mut out) = (run.stdout.take().unwrap(), Vec::new());
    while (&mut stdout).take(100_000).read_to_end(&mut out).unwrap() > 0 {
        assert!(bytes_on_node(&cluster, "n") <= 6 * MIB);
    }
    assert_eq!(finish(run).err, "");
    assert!(out == numbers(4_000_000).as_bytes());
    check_cut(&cluster.creel("logs 1").ok(), &numbers(4_000_000));
}

#[test]
fn a_killed_run_does_not_hold_its_job_up() {
    let cluster = with_settings(1, "max_per_log = '2M'\nattach_wait = '100ms'");
    let mut run = cluster.start("", &format!("echo >started; {WAIT}; seq 2000000"));
    cluster.await_lines("started", 1);
    run.kill().and_then(|()| run.wait()).unwrap();
    go(&cluster);
    cluster.creel("wait 1").ok();
    check_cut(&cluster.creel("logs 1").ok(), &numbers(2_000_000));
}

#[test]
fn the_nodes_bound_cuts_the_largest_logs_and_then_names_those_it_drops() {
    let cluster = with_settings(1, "max_per_node = '6M'\naggregate = false");
    for script in ["echo small", "seq 2000000"] {
        cluster.run("--detach", script).ok();
        cluster.creel("wait last").ok();
    }
    let await_room =
        || eventually("room", || (bytes_on_node(&cluster, "n") <= 6 * MIB).then_some(()));
    await_room();
    assert_eq!(cluster.creel("logs 1").ok(), "small\n");
    check_cut(&cluster.creel("logs 2").ok(), &numbers(2_000_000));

    cluster.run("--detach -n 10", "seq 150000").ok();
    cluster.creel("wait last").ok();
    await_room();
    let dropped = cluster.creel("logs 1");
    assert!(dropped.code == Some(1) && dropped.err.contains("max_per_node"), "{dropped:?}");
    assert_eq!(archives(&cluster), [""; 0].map(PathBuf::from));
}

#[test]
fn a_task_writes_on_without_its_agent_and_readers_resume_at_the_right_byte() {
    let mut cluster = with_own_agent("node_expiry = '1h'", "roll = '100ms'");
    let script = format!("seq 1000; {WAIT}; seq 1001 2000000; printf end; echo $$ >pid");
    let readers = [cluster.start("", &script)];
    eventually("an archive", || archives(&cluster).pop());
    eventually("output", || (cluster.creel("logs 1").ok() == numbers(1000)).then_some(()));
    let [run] = readers;
    let readers = [run, cluster.command("logs 1 -f").spawn().unwrap()].map(|mut reader| {
        reader.stdout.as_mut().unwrap().read_exact(&mut [0; 2]).unwrap();
        reader
    });
    let port = cluster.app("1").nodes[0].address;
    cluster.end_agent("a", Signal::KILL);
    go(&cluster);
    let pid = cluster.await_pids("pid", 1)[0];
    eventually("the task's end", || (!is_alive(pid)).then_some(()));
    // The next agent then has to take another port.
    let taken = std::net::TcpListener::bind(port);
    start_agent(&mut cluster);
    drop(taken);
    let whole = numbers(2_000_000) + "end";
    for reader in readers {
        assert!(finish(reader).ok() == whole[2..]);
    }
    assert!(cluster.creel("logs 1").ok() == whole);
}

#[test]
fn a_lost_node_is_named_and_what_it_had_archived_is_printed() {
    let mut cluster = with_own_agent("node_expiry = '2s'\nheartbeat = '100ms'", "roll = '100ms'");
    cluster.run("--detach", &format!("echo early; {WAIT}")).ok();
    eventually("output", || (cluster.creel("logs 1").ok() == "early\n").then_some(()));
    let has_output =
        |archive: PathBuf| fs::read(archive).unwrap().windows(5).any(|w| w == b"early");
    eventually("its archive", || archives(&cluster).into_iter().any(has_output).then_some(()));
    cluster.end_agent("a", Signal::KILL);
    let ran = cluster.creel("logs 1");
    assert_eq!((ran.code, &*ran.out), (Some(1), "early\n"), "{ran:?}");
    assert!(ran.err.contains("node a") && ran.err.contains("stop short"), "{ran:?}");

    cluster.creel("kill 1").ok();
    start_agent(&mut cluster);
    await_archived(&cluster);
    assert_eq!(cluster.creel("logs 1").ok(), "early\n");
}

#[test]
fn a_stopping_agent_archives_what_its_tasks_last_said() {
    let mut cluster = with_own_agent("", "");
    let script =
        "trap 'echo bye; exit' TERM; echo hello; echo >started; while :; do sleep 0.02; done";
    cluster.run("--detach", script).ok();
    cluster.await_lines("started", 1);
    cluster.end_agent("a", Signal::TERM);
    assert_eq!(cluster.creel("logs 1").ok(), "hello\nbye\n");
}

#[test]
fn a_damaged_or_deleted_archive_is_named_and_the_rest_is_printed() {
    let cluster = with_settings(2, "");
    let script = "echo $NM_HOST; echo >>ran; until [ $(wc -l <ran) = 2 ]; do sleep 0.02; done";
    cluster.run("-n 2 --cpus 2", script).ok();
    await_archived(&cluster);
    let first = archives(&cluster).remove(0);
    let check = |words: &str| {
        let ran = cluster.creel("logs 1");
        assert!(
            ran.code == Some(1) && ran.out.contains("n-2\n") && !ran.out.contains("n-1"),
            "{ran:?}"
        );
        assert!(ran.err.contains("node n-1") && ran.err.contains(words), "{ran:?}");
    };
    let mut bytes = fs::read(&first).unwrap();
    let at = bytes.windows(4).position(|window| window == b"n-1\n").unwrap();
    bytes[at] = b'x';
    fs::write(&first, &bytes).unwrap();
    check("damaged");
    fs::write(&first, &bytes[..at]).unwrap();
    check("damaged");
    fs::remove_file(&first).unwrap();
    check("no archive");
}

#[test]
fn logs_that_retention_took_are_reported() {
    let cluster =
        Cluster::with_config(1, 1, "[manager]\nkeep_logs = '100ms'\nsweep_interval = '100ms'");
    cluster.run("", "echo gone").ok();
    let ran =
        eventually("retention", || Some(cluster.creel("logs 1")).filter(|ran| ran.out.is_empty()));
    ran.fails(1, &["node n", "keep_logs"]);
}

#[test]
fn an_archive_is_tried_again_until_its_store_works() {
    let site = crate::site::Site::new();
    let store = site.path("store");
    let cluster = Cluster::at(site, 1, 1, &format!("[manager]\nlog_store = {store:?}"));
    let _ = fs::remove_dir(&store);
    fs::write(&store, "in the way").unwrap();
    cluster.run("", "echo kept").ok();
    eventually("a failure", || cluster.read("up.log").contains("can be archived").then_some(()));
    assert_eq!(cluster.creel("logs 1").ok(), "kept\n");
    fs::remove_file(&store).unwrap();
    await_archived(&cluster);
    assert_eq!((cluster.creel("logs 1").ok(), files_under(store).len()), ("kept\n".into(), 1));
}

#[test]
fn files_in_log_dirs_are_listed_printed_and_archived_but_no_link_or_fifo() {
    let cluster = Cluster::new(1, 1);
    fs::write(cluster.path("outside"), "not a log").unwrap();
    let script = format!(
        "(cd $LOG_DIRS; mkdir gc; echo young >gc/0; mkfifo fifo; ln -s $OLDPWD/outside link
        ln -s $OLDPWD folder; echo one >syslog); {WAIT}; echo two >>$LOG_DIRS/syslog; echo out"
    );
    cluster.run("--detach", &script).ok();
    eventually("the file", || (cluster.creel("logs 1 --file syslog").out == "one\n").then_some(()));
    let follower = cluster.command("logs 1 -f --file syslog").spawn().unwrap();
    go(&cluster);
    assert_eq!(finish(follower).ok(), "one\ntwo\n");
    await_archived(&cluster);
    let list = cluster.creel("logs 1 --list --json").json();
    let names: Vec<_> = list.as_array().unwrap().iter().map(|log| &log["stream"]).collect();
    assert_eq!(names, ["stdout", "LOG_DIRS/gc/0", "LOG_DIRS/syslog"]);
    let container = list[1]["container"].as_str().unwrap();
    assert_eq!(
        cluster.creel(&format!("logs 1 --container {container} --file gc/0")).ok(),
        "young\n"
    );
    assert_eq!(cluster.creel("logs 1 --file syslog --tail 1").ok(), "two\n");
    for name in ["link", "fifo", "folder/outside"] {
        cluster.creel(&format!("logs 1 --file {name}")).fails(1, &["no container has", name]);
    }
}

#[test]
fn output_that_the_disk_refuses_is_reported_and_the_task_goes_on() {
    let cluster = Cluster::new(1, 1);
    let run = cluster.start("", &format!("echo $PPID >keeper; {WAIT}; seq 100000"));
    let keeper = Pid::from_raw(cluster.await_pids("keeper", 1)[0] as i32);
    prlimit(keeper, Resource::Fsize, Rlimit { current: Some(50_000), maximum: Some(50_000) })
        .unwrap();
    go(&cluster);
    let ran = finish(run);
    cluster.creel("wait 1").ok();
    await_archived(&cluster);
    for (ran, code) in [(ran, 74), (cluster.creel("logs 1"), 1)] {
        assert!(ran.code == Some(code) && ran.out == numbers(100_000)[..50_000], "{}", ran.err);
        assert!(
            ran.err.contains("task 0's stdout") && ran.err.contains("too large"),
            "{}",
            ran.err
        );
    }
}

#[test]
fn silent_tasks_cost_no_file_and_are_not_missing() {
    let cluster = with_settings(1, "aggregate = false");
    cluster.run("-n 20", "true").ok();
    assert_eq!(files_under(cluster.dir().join("nodes/n/logs")), [""; 0].map(PathBuf::from));
    assert_eq!(both(cluster.creel("logs 1 --task 19")), Default::default());
}

#[test]
fn a_long_job_is_archived_and_deleted_as_it_goes() {
    let cluster = with_settings(1, "roll = '100ms'");
    let script =
        format!("[ $CREEL_TASK_INDEX != 0 ] || {WAIT}; echo $CREEL_TASK_INDEX; echo >>ran");
    let run = cluster.start("-n 1200", &script);
    cluster.await_lines("ran", 1199);
    eventually("the node's copies to go", || (bytes_on_node(&cluster, "n") < 100).then_some(()));
    assert_eq!(cluster.creel("logs 1").ok(), numbers(1199));
    go(&cluster);
    assert_eq!(crate::site::sorted_numbers(&finish(run).ok()), Vec::from_iter(0..1200));
    assert_eq!(cluster.creel("logs 1").ok(), format!("0\n{}", numbers(1199)));
}

#[test]
fn a_file_that_is_deleted_from_the_node_is_reported() {
    let cluster = with_settings(1, "aggregate = false");
    cluster.run("-n 2", "echo $CREEL_TASK_INDEX").ok();
    fs::remove_file(files_under(cluster.dir().join("nodes/n/logs")).iter().min().unwrap()).unwrap();
    let ran = cluster.creel("logs 1");
    assert!(
        ran.code == Some(1) && ran.out.ends_with("\n1\n") && ran.err.contains("task 0's stdout"),
        "{ran:?}"
    );
}

#[test]
#[ignore = "needs root; run .ci/root"]
fn floods_neither_fill_a_small_disk_nor_cost_an_attached_run_a_byte() {
    let site = crate::site::Site::new();
    let script = "mkdir small; mount -t tmpfs -o size=64m small small
        export CREEL_DIR=$PWD/small/cluster
        ./creel run -- head -c 200M /dev/zero | wc -c
        ./creel run -n 8 --cpus 0.25 -- sh -c 'yes $(seq 1000) | head -n 10000' | wc -l
        ./creel wait $(./creel run --detach -- head -c 200M /dev/urandom)
        ./creel run -- echo well";
    let ran = finish(site.program("unshare").args(["-m", "sh", "-ec", script]).spawn().unwrap());
    assert_eq!(ran.ok(), format!("{}\n80000\nwell\n", 200 * MIB));
    site.await_no_process();
}

#[test]
fn a_file_is_found_by_a_dotted_path_and_an_unknown_container_draws_a_note() {
    let cluster = Cluster::new(1, 1);
    cluster.run("", "echo hello >$LOG_DIRS/own").ok();
    assert_eq!(cluster.creel("logs 1 --file ./own").ok(), "hello\n");
    assert_eq!(cluster.creel("logs 1 --file own --tail 0").ok(), "");
    cluster.creel("logs 1 --container 01_000009").fails(0, &["01_000009 has no output"]);
}
