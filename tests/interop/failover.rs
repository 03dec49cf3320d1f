//! Stock clients and masters, which find the active manager through `yarn.resourcemanager.ha.rm-ids`.

use crate::distributed_shell::SHELL;
use crate::rig::Hadoop;
use crate::site::Site;
use crate::standby::Rig;
use creel_wire::client::AppState;
use rustix::process::Signal;

fn with_a_standby() -> Hadoop<Rig> {
    Hadoop::on(Site::new(), None, |site| {
        let mut rig = Rig::lone_at(site);
        rig.add_standby();
        rig
    })
}

/// Each manager's state, as `yarn rmadmin` has it.
fn states(hadoop: &Hadoop<Rig>) -> [String; 2] {
    let said = hadoop.sh("yarn rmadmin -getAllServiceState").ok();
    [0, 1].map(|manager| {
        let port = hadoop.name(manager).replace("127.0.0.1", "") + " ";
        let line = said.lines().find_map(|line| line.split_once(&port));
        line.unwrap_or_else(|| panic!("{said}")).1.trim().into()
    })
}

#[test]
#[ignore = "needs Hadoop and ZooKeeper; run .ci/interop"]
fn a_job_and_its_client_follow_a_crash_and_then_a_handover() {
    let mut hadoop = with_a_standby();
    assert_eq!(states(&hadoop), ["active", "standby"]);
    let early = hadoop.run("--detach", "echo early").ok();
    hadoop.creel("wait last").ok();
    // Only two tasks fit at once, so each manager must grant some.
    let task = format!(
        "cd {}; echo $CONTAINER_ID >>began; turn=$(( ($(wc -l <began) + 1) / 2 ))
        until [ -e go$turn ]; do sleep 0.1; done",
        hadoop.path("").display()
    );
    std::fs::write(hadoop.path("task.sh"), task).unwrap();
    // With -shell_script, its master's threads race to rename a local file.
    let tasks =
        "-num_containers 6 -container_vcores 3 -shell_command bash -shell_args $PWD/task.sh";
    let mut job = hadoop.start(&format!("{SHELL} {tasks}"));
    let mut await_tasks = |hadoop: &Hadoop<Rig>, count| {
        job.until("tasks", |_| (hadoop.read("began").lines().count() == count).then_some(()));
    };
    await_tasks(&hadoop, 2);

    hadoop.end_manager(0, Signal::KILL);
    hadoop.await_log(1, "is ready as active");
    hadoop.start_manager(0, "standby");
    assert_eq!(states(&hadoop), ["standby", "active"]);
    // This client's list starts with the standby.
    assert!(hadoop.sh("yarn application -list").ok().contains("RUNNING"));
    assert!(hadoop.sh(&format!("yarn logs -applicationId {early}")).ok().contains("\nearly\n"));
    std::fs::write(hadoop.path("go1"), "").unwrap();
    await_tasks(&hadoop, 4);

    let id = if hadoop.name(1) < hadoop.name(0) { "rm1" } else { "rm2" };
    assert_eq!(hadoop.sh(&format!("yarn rmadmin -getServiceState {id}")).ok(), "active\n");
    hadoop.sh(&format!("yarn rmadmin -transitionToStandby --forcemanual {id} <<<Y")).ok();
    hadoop.await_roles("cluster", ["active", "standby"]);
    hadoop.sh("yarn rmadmin -refreshQueues; touch go2 go3").ok();

    job.finish().ok();
    let began = hadoop.read("began");
    let epochs = Vec::from_iter(began.lines().map(|id| &id[..13]));
    assert_eq!(epochs[2..], ["container_e01", "container_e01", "container_e02", "container_e02"]);
    let app = hadoop.client().wait("last").unwrap();
    assert_eq!((app.state, app.attempts.len()), (AppState::Succeeded, 1));
    hadoop.assert_idle();
}
