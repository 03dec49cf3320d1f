//! An agent that is short of disk or descriptors, or is given too much to list.

use crate::rig::{Home, Output};
use creel_client::LogEvent;
use creel_wire::client::NodeState;
use creel_wire::node::ReadLogs;
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
use std::fs;
use std::time::Duration;

const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.01; done";

/// Lowers one of the running agent's limits, and gives what lifts it again.
fn ration(home: &Home, resource: Resource, most: u64) -> impl FnOnce() + use<> {
    let (agent, low) =
        (Some(home.agent("n")), Rlimit { current: Some(most), ..getrlimit(resource) });
    let usual = prlimit(agent, resource, low).unwrap();
    move || assert_eq!(prlimit(agent, resource, usual), Ok(low))
}

#[test]
fn a_journal_that_cannot_be_written_keeps_new_work_away_until_it_can() {
    let home = Home::new("node_expiry = '1h'", "health.interval = '20ms'");
    let (_manager, agent, mut job) = (home.start("manager"), home.start("agent"), home.job());
    let long = job.start(&home.script(&format!("touch long; {AWAIT_GO}; exit 7")));
    let short = job.start(&home.script("touch short; sleep 300"));
    job.until(|| home.path("long").exists() && home.path("short").exists());

    let lift = ration(&home, Resource::Fsize, 16);
    job.master.release(short);
    job.wait(short);
    job.until(|| home.node_states() == [NodeState::Unhealthy]);
    lift();
    job.until(|| home.node_states() == [NodeState::Running]);

    drop(agent);
    // Nor does any other file that it cannot write cost the next agent its containers.
    let record = home.path("cluster/nodes/n/cgroups");
    fs::remove_file(&record).and_then(|()| fs::create_dir(&record)).unwrap();
    let _agent = home.start("agent");
    fs::write(home.path("go"), "").unwrap();
    assert_eq!(job.wait(long).code, 7);
}

#[test]
fn a_want_of_descriptors_loses_no_output() {
    let home = Home::new("", "");
    let (_manager, agent, mut job) = (home.start("manager"), home.start("agent"), home.job());
    let mut logs = home.logs(job.app, ReadLogs { follow: true, ..ReadLogs::default() });
    job.start(&home.script(&format!("echo a; {AWAIT_GO}; echo b; sleep 300")));
    let mut next = || logs.poll(Some(Duration::from_millis(10))).unwrap();
    job.until(|| matches!(next(), Some(LogEvent::Output(_))));

    let lift = ration(&home, Resource::Nofile, 0);
    fs::write(home.path("go"), "").unwrap();
    job.until(|| {
        let event = next();
        assert!(matches!(event, None | Some(LogEvent::Changed)), "{event:?}");
        agent.log().contains("cannot be read for now")
    });
    lift();
    job.master.unregister(0, "").unwrap();
    assert_eq!(Output::read(logs).stdout[&0], "b\n");
}

#[test]
fn log_files_with_huge_paths_are_reported_and_the_others_listed() {
    let home = Home::new("", "");
    let (_manager, _agent, mut job) = (home.start("manager"), home.start("agent"), home.job());
    // Together their names would pass the size of a frame.
    let script = r#"
        cd $LOG_DIRS; echo kept > plain; name=$(printf %0255d 0); mkdir $name; cd $name
        touch $(seq 150); cd ..
        for i in $(seq 100); do mkdir new; mv $name new; mv new $name; done
    "#;
    for _ in 0..5 {
        assert_eq!(job.run(&home.script(script)).code, 0);
    }
    let request = ReadLogs { files: true, ..ReadLogs::default() };
    let logs = home.logs(job.app, request).list().unwrap().0;
    let seen = Vec::from_iter(logs.iter().map(|log| (log.length, log.loss.as_deref())));
    assert_eq!(seen, [(0, Some("it has a path of over 1024 bytes")), (5, None)].repeat(5));
}
