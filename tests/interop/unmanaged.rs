//! A master that its submitter runs, on Hadoop's own client library.

use crate::rig::Hadoop;
use crate::site::eventually;
use creel_wire::client::AppState;
use rustix::process::Signal;

fn master(what: &str) -> String {
    format!("java -cp \"$(yarn classpath)\" $JOBS/Unmanaged.java {what}")
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn it_asks_blacklists_resizes_releases_and_finishes() {
    let hadoop = Hadoop::new();
    let expected = "at once 2 of 2 nodes, leaving <memory:15872, vCores:6>
blacklisted 0
version 1 has <memory:512, vCores:1>
exits [-105, -100, 7]
";
    assert_eq!(hadoop.sh(&master("tour")).ok(), expected);
    hadoop.assert_idle();
    let app = hadoop.last();
    assert_eq!((app.state, &*app.diagnostics), (AppState::Succeeded, "done"));
    assert_eq!(app.tracking_url.unwrap(), "http://localhost:1/history");
}

/// Container 1 ends and is collected, 2 ends and is not, 3 ends with no manager, and 4 runs on.
#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn it_keeps_its_containers_through_a_restart_and_hears_of_each_end_once() {
    let mut hadoop = Hadoop::new();
    let make = |hadoop: &Hadoop, file| std::fs::write(hadoop.path(file), "").unwrap();
    let mut job = hadoop.start(&master("restart"));
    job.until("the master to pause", |ran| ran.out.contains("away").then_some(()));
    make(&hadoop, "exit-2");
    eventually("its end", || (hadoop.last().containers == 2).then_some(()));
    hadoop.end_manager(Signal::KILL);
    make(&hadoop, "exit-3");
    hadoop.start_manager();
    make(&hadoop, "back");
    assert_eq!(job.finish().ok(), "away\nexits [1, 2, 3] of 4\nexits [1, 2, 3, 4, 4]\n");
    hadoop.assert_idle();
    assert_eq!(hadoop.last().state, AppState::Succeeded);
}
