//! `yarn logs`, which reads a running application's from its nodes and a finished one's from the manager.

use crate::rig::Hadoop;
use crate::site::{Site, eventually};

/// Each task writes a file and 2 MB of output, and then waits for the file `go`.
const TASK: &str = "echo said $CREEL_TASK_INDEX >$LOG_DIRS/né; seq 300000; \
    touch ready-$CREEL_TASK_INDEX; until [ -e go ]; do sleep 0.05; done";

/// Starts a job that needs both nodes.
fn start(hadoop: &Hadoop) -> String {
    let id = hadoop.run("--detach -n 2 --cpus 3", TASK).ok();
    let is_ready = |task| hadoop.path(format!("ready-{task}")).exists();
    eventually("the tasks", || (0..2).all(is_ready).then_some(()));
    id.trim().into()
}

fn finish(hadoop: &Hadoop) {
    std::fs::write(hadoop.path("go"), "").unwrap();
    hadoop.creel("wait last").ok();
}

fn yarn_logs(hadoop: &Hadoop, id: &str, options: &str) -> String {
    let ran = hadoop.sh(&format!("LC_ALL=C.UTF-8 yarn logs -applicationId {id} {options}"));
    assert!(!ran.err.contains("Exception"), "{}", ran.err);
    ran.ok()
}

fn shows_everything(hadoop: &Hadoop, id: &str, kind: &str) {
    let all = yarn_logs(hadoop, id, "");
    let numbers = String::from_iter((1..=300_000).map(|number| format!("{number}\n")));
    let stdout = format!("LogLength:{}\nLogContents:\n{numbers}", numbers.len());
    assert_eq!(all.matches(&stdout).count(), 2);
    for part in ["LogType:né\n", "said 0\n", "said 1\n", &format!("LogAggregationType: {kind}\n")]
    {
        assert!(all.contains(part), "{part} in {}", all.replace(&numbers, "..."));
    }
}

fn shows_parts(hadoop: &Hadoop, id: &str) {
    let container = format!("{}_01_000002", id.replace("application", "container"));
    let tail =
        yarn_logs(hadoop, id, &format!("-containerId {container} -log_files stdout -size -7"));
    assert_eq!(tail.matches("LogContents:").count(), 1, "{tail}");
    assert!(tail.contains("LogContents:\n300000\n"), "{tail}");
    let info = yarn_logs(hadoop, id, "-show_container_log_info");
    assert!(info.contains(&container) && info.matches("1988895").count() == 2, "{info}");
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn of_an_application_that_runs_and_then_has_finished() {
    let hadoop = Hadoop::new();
    let id = start(&hadoop);
    shows_everything(&hadoop, &id, "LOCAL");
    shows_parts(&hadoop, &id);
    finish(&hadoop);
    shows_everything(&hadoop, &id, "AGGREGATED");
    shows_parts(&hadoop, &id);
    assert_eq!(
        yarn_logs(&hadoop, &id, "-list_nodes").lines().filter(|it| it.contains('_')).count(),
        2
    );
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn of_a_finished_application_on_an_encrypted_cluster() {
    let hadoop = Hadoop::at(Site::new(), "[manager]\ntls = true", None);
    let id = start(&hadoop);
    finish(&hadoop);
    shows_everything(&hadoop, &id, "AGGREGATED");
}
