//! What `creel run` promises a task, and what it shows its user.

use crate::cluster::Cluster;
use crate::site::{finish, finish_bytes, sorted_numbers};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

on_one_shard_and_four! {
    output_and_exit_code_are_the_commands,
    two_cores_run_two_tasks_side_by_side_or_one_large_one,
    ten_simultaneous_runs_finish_on_two_cores,
    masters_never_crowd_out_their_tasks,
    a_script_reads_and_writes_the_current_folder,
    arguments_and_output_are_exact_bytes,
    a_task_has_the_submitters_environment_and_no_stdin,
    lines_of_different_tasks_never_mix,
    a_failed_task_is_retried_as_often_as_asked,
    what_could_never_run_is_refused_with_both_numbers,
    a_terminal_gets_a_progress_bar,
}

fn output_and_exit_code_are_the_commands(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let ran = cluster.run("-n 4", "echo $CREEL_TASK_INDEX");
    assert_eq!((ran.err.clone(), sorted_numbers(&ran.ok())), (String::new(), vec![0, 1, 2, 3]));
    let ran = cluster.run("", "echo hi; echo aside >&2; exit 7");
    assert_eq!((ran.code, &*ran.out), (Some(7), "hi\n"));
    assert!(ran.err.starts_with("aside\ncreel: application_"), "{ran:?}");
    cluster.run("", "kill -9 $$").fails(137, &["task 0"]);
    cluster.run("-n 5", "exit $((CREEL_TASK_INDEX * 2))").fails(2, &["task 1", "4 of 5"]);
    cluster.creel("run -- no-such-program").fails(127, &["no-such-program", "not found"]);
    cluster.creel("run -- ./creel.toml").fails(126, &["could not start"]);
    cluster.assert_idle();
}

fn two_cores_run_two_tasks_side_by_side_or_one_large_one(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let meet = "touch $CREEL_TASK_INDEX; until [ -e 0 ] && [ -e 1 ]; do sleep 0.01; done";
    cluster.run("-n 2", meet).ok();
    let alone = "mkdir alone && sleep 0.05 && rmdir alone && echo ran";
    assert_eq!(cluster.run("-n 3 --cpus 2", alone).ok(), "ran\nran\nran\n");
}

fn ten_simultaneous_runs_finish_on_two_cores(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    // No task ends until all ten jobs are there to compete.
    let script = "until ./creel status 10 >/dev/null 2>&1; do sleep 0.05; done; echo ran";
    let runs: Vec<_> =
        (0..10).map(|n| cluster.start(["-n 1", "--cpus 2"][n % 2], script)).collect();
    runs.into_iter().for_each(|run| assert_eq!(finish(run).ok(), "ran\n"));
    cluster.assert_idle();
}

fn masters_never_crowd_out_their_tasks(shards: u16) {
    let config = "[queues.default]\n[queues.small]\nmaximum = { mem = \"256M\" }";
    // In each case the masters alone would leave no room for a task.
    for (options, jobs) in [("", 140), ("--mem 3900M", 12), ("-q small --mem 200M", 12)] {
        let cluster = Cluster::with_config(shards, 1, config);
        let script = "until [ -e go ]; do sleep 0.05; done; echo >>ran";
        (0..jobs).for_each(|_| drop(cluster.run(&format!("--detach {options}"), script).ok()));
        assert_eq!(cluster.creel("status last --json").json()["state"], "accepted");
        cluster.creel("kill last").fails(0, &["was killed"]);
        fs::write(cluster.path("go"), "").unwrap();
        (1..jobs).for_each(|job| drop(cluster.creel(&format!("wait {job}")).ok()));
        assert_eq!(cluster.read("ran").len(), jobs - 1);
        cluster.assert_idle();
    }
}

fn a_script_reads_and_writes_the_current_folder(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    // Written by a child, since a file that this process's other threads held could not be run.
    let write =
        "printf '#!/bin/sh\\ntr a-z A-Z <in >out\\n' >script; chmod +x script; echo abc >in";
    finish(cluster.program("sh").args(["-c", write]).spawn().unwrap()).ok();
    cluster.creel("run -- ./script").ok();
    assert_eq!(cluster.read("out"), "ABC\n");

    fs::create_dir(cluster.path("sub")).unwrap();
    let expected = format!("{}\n", cluster.path("sub").display());
    assert_eq!(cluster.run("--chdir sub", "pwd").ok(), expected);
    cluster.run("--chdir typo", "pwd").fails(125, &["cannot run in typo"]);
    let ran = cluster.run("--chdir sub -n 2 --cpus 2", "rmdir ../sub 2>/dev/null; true");
    assert!(ran.code == Some(0) && ran.err.contains("private"), "{ran:?}");
}

fn arguments_and_output_are_exact_bytes(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let args: [&[u8]; 8] = [b"a b", b"", b"$HOME", b"*", b"--json", b"--", b"\xff\n'\"", b"{{x}}"];
    for before in ["run -- printf [%s]", "run printf [%s]"] {
        let run = cluster.command(before).args(args.map(OsStr::from_bytes)).spawn().unwrap();
        assert_eq!(finish_bytes(run).stdout, b"[a b][][$HOME][*][--json][--][\xff\n'\"][{{x}}]");
    }
    let noise: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(3 << 20).collect();
    fs::write(cluster.path("noise"), &noise).unwrap();
    for command in ["run -- cat noise", "logs last"] {
        assert!(
            finish_bytes(cluster.command(command).spawn().unwrap()).stdout == noise,
            "{command}"
        );
    }
}

fn a_task_has_the_submitters_environment_and_no_stdin(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let mut command = cluster.command("run --env B=x=y --env C= -- sh -c");
    command.arg("echo $A $B ${C-unset} $CREEL_TASK_INDEX/$CREEL_TASK_COUNT $NM_HOST; cat");
    command.envs([("A", "hunter2"), ("B", "old"), ("CREEL_TASK_INDEX", "9")]);
    let mut run = command.stdin(Stdio::piped()).spawn().unwrap();
    let _open = run.stdin.take();
    assert_eq!(finish(run).ok(), "hunter2 x=y 0/1 n\n");
    for report in ["status 1", "status 1 --json", "apps --json", "logs 1 --master"] {
        assert!(!cluster.creel(report).ok().contains("hunter2"), "{report}");
    }
}

fn lines_of_different_tasks_never_mix(shards: u16) {
    let cluster = Cluster::new(shards, 3);
    let script = "i=$CREEL_TASK_INDEX
        for line in 1 2 3; do printf $i; sleep 0.02; printf $i >&2; echo $i$i; echo $i >&2; done
        head -c 300000 /dev/zero | tr '\\0' $i; echo; printf $i";
    let run = r#"./creel run -n 6 -- sh -c "$0" 2>&1"#;
    let text = finish(cluster.program("sh").args(["-c", run, script]).spawn().unwrap()).ok();
    for index in '0'..'6' {
        let own = text.lines().filter(|line| line.chars().all(|c| c == index));
        let mut lengths: Vec<_> = own.map(str::len).collect();
        lengths.sort_unstable();
        assert_eq!(lengths, [1, 2, 2, 2, 3, 3, 3, 300_000], "task {index}");
    }
    assert_eq!(text.lines().count(), 6 * 8);
}

fn a_failed_task_is_retried_as_often_as_asked(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let third_time = "echo >>$CREEL_TASK_INDEX; [ $(wc -l <$CREEL_TASK_INDEX) = 3 ] || exit 9";
    cluster.run("-n 4 --retries 5", third_time).ok();
    assert_eq!(["0", "1", "2", "3"].map(|name| cluster.read(name).len()), [3; 4]);
    cluster.run("--retries 2", "echo >>tries; exit 9").fails(9, &["last of 3 tries"]);
    cluster.run("", "echo >>once; exit 9").fails(9, &[]);
    assert_eq!((cluster.read("tries").len(), cluster.read("once").len()), (3, 1));
}

fn what_could_never_run_is_refused_with_both_numbers(shards: u16) {
    let config = "[queues.default]\n[queues.small]\nmaximum = { mem = \"1G\" }";
    let cluster = Cluster::with_config(shards, 1, config);
    for (options, code, words) in [
        ("--cpus 3", 125, &["3 cores", "2 cores"][..]),
        ("--mem 5G", 125, &["5 GiB", "4 GiB"]),
        ("--mem 4G", 125, &["4128 MiB", "4 GiB", "master"]),
        ("-q small --mem 2G", 125, &["2 GiB", "1 GiB", "root.small"]),
        ("-q nowhere", 125, &["nowhere", "root.small"]),
        ("--mem 512", 2, &["512M"]),
        ("--mem 0", 2, &["some memory"]),
        ("--cpus many", 2, &["number of cores"]),
        ("-n 0", 2, &["1..=10000000"]),
        ("--env NAME", 2, &["NAME=VALUE"]),
    ] {
        cluster.run(options, "true").fails(code, words);
    }
    assert_eq!(cluster.creel("apps --json").ok(), "[]\n");
    cluster.run("-q small --mem 512M", "true").ok();
    assert_eq!(cluster.app("1").queue, "root.small");
}

fn a_terminal_gets_a_progress_bar(shards: u16) {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
    use std::io::Read;

    let cluster = Cluster::new(shards, 1);
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut screen = fs::File::from(openpt(flags).unwrap());
    unlockpt(&screen).unwrap();
    let script = "until [ $CREEL_TASK_INDEX != 3 ] || [ -e seen ]; do sleep 0.01; done; echo ran";
    let mut command = cluster.command("run -n 4 -- sh -c");
    command.arg(script).env("TERM", "xterm");
    let run = command.stderr(ioctl_tiocgptpeer(&screen, flags).unwrap()).spawn().unwrap();
    let mut shown = Vec::new();
    crate::site::eventually("the bar", || {
        let mut more = vec![0; rustix::io::ioctl_fionread(&screen).unwrap() as usize];
        screen.read_exact(&mut more).unwrap();
        shown.extend(more);
        String::from_utf8_lossy(&shown).contains("3/4 tasks").then_some(())
    });
    fs::write(cluster.path("seen"), "").unwrap();
    assert_eq!(finish(run).ok(), "ran\n".repeat(4));
}

#[test]
fn output_waits_for_a_pipe_that_does_not_block_and_a_full_one_is_named() {
    let cluster = Cluster::new(1, 1);
    let (mut reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    let run = cluster.command("run -- head -c 8M /dev/zero").stdout(writer).spawn().unwrap();
    assert_eq!(std::io::copy(&mut reader, &mut std::io::sink()).unwrap(), 8 << 20);
    finish(run).ok();

    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let logs = cluster.command("logs last").stdout(full).spawn().unwrap();
    finish(logs).fails(1, &["cannot write to stdout", "No space"]);
}
