//! Output: all of it, to readers of any speed, for as long as its application is remembered.

use crate::daemon::{PATIENCE, eventually};
use crate::rig::{Home, Output};
use creel_client::LogEvent;
use creel_wire::node::ReadLogs;

fn follow() -> ReadLogs {
    ReadLogs { follow: true, ..ReadLogs::default() }
}

#[test]
fn reopening_an_output_loses_nothing() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    job.run(&home.script("echo a; echo b > /dev/stdout; echo c >&2; printf d > /dev/stderr"));
    let output = home.output(job.app);
    assert_eq!([&output.stdout[&0], &output.stderr[&0]], ["a\nb\n", "c\nd"]);
}

#[test]
fn a_follower_hears_a_task_that_still_runs() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let mut logs = home.logs(job.app, follow());
    job.start(&home.script("printf early; sleep 300"));
    let chunk = eventually(|| match logs.poll(Some(PATIENCE)).unwrap()? {
        LogEvent::Output(chunk) => Some(chunk),
        _ => None,
    });
    assert_eq!((&chunk.bytes[..], chunk.last), (&b"early"[..], false));
}

#[test]
fn a_reader_that_stalls_holds_up_nobody_and_misses_nothing() {
    const BYTES: usize = 96 << 20;
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    job.run(&home.script("echo first"));
    let mut stalled = home.logs(job.app, follow());
    eventually(|| matches!(stalled.poll(None).unwrap()?, LogEvent::Output(_)).then_some(()));

    assert_eq!(job.run(&home.script(&format!("head -c {BYTES} /dev/zero"))).code, 0);
    job.run(&home.script("echo last"));
    let last = Output::read(home.logs(job.app, ReadLogs { task: Some(2), ..ReadLogs::default() }));
    assert_eq!(Vec::from_iter(last.stdout), [(2, "last\n".into())]);
    let status = format!("/proc/{}/status", home.agent("n").as_raw_pid());
    let status = std::fs::read_to_string(status).unwrap();
    let kib = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap();
    assert!(kib.parse::<usize>().unwrap() << 10 < BYTES / 2, "the agent holds {kib} KiB");

    job.master.unregister(0, "").unwrap();
    let stdout = Output::read(stalled).stdout;
    assert_eq!((stdout[&1].len(), &*stdout[&2]), (BYTES, "last\n"));
}

#[test]
fn logs_go_when_their_application_is_forgotten() {
    let home = Home::new("max_finished_apps = 1", "logs.aggregate = false");
    let _up = home.start("up");
    let [first, second] = ["first", "second"].map(|word| {
        let mut job = home.job();
        job.run(&home.launch(&["echo", word]));
        job.master.unregister(0, "").unwrap();
        home.client().wait(&job.app.to_string()).unwrap();
        job.app
    });
    eventually(|| (!home.path(&format!("cluster/nodes/n/logs/{first}")).exists()).then_some(()));
    assert_eq!(home.output(second).stdout[&0], "second\n");
}
