//! YARN's own example, whose master is sent no configuration.

use crate::rig::Hadoop;
use crate::site::Site;

pub const SHELL: &str =
    "yarn jar $SHELL_JAR -jar $SHELL_JAR -master_memory 512 -container_memory 128";

fn runs_a_command_in_each_container(hadoop: &Hadoop) {
    hadoop
        .sh(&format!("{SHELL} -num_containers 3 -shell_command printenv -shell_args CONTAINER_ID"))
        .ok();
    let mut ids =
        Vec::from_iter(hadoop.creel("logs last --file stdout").ok().lines().map(String::from));
    ids.dedup();
    assert!(ids.len() == 3 && ids.iter().all(|id| id.starts_with("container_")), "{ids:?}");
    hadoop.assert_idle();
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn on_one_machine() {
    let hadoop = Hadoop::new();
    runs_a_command_in_each_container(&hadoop);
    let log = hadoop.sh(&format!("yarn logs -applicationId {} -am 1", hadoop.last().id)).ok();
    assert!(log.contains("LogType:AppMaster.stderr\n") && !log.contains("_000002 on "), "{log}");
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn on_an_encrypted_cluster() {
    runs_a_command_in_each_container(&Hadoop::at(Site::new(), "[manager]\ntls = true", None));
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn a_script_that_fails_fails_the_job() {
    let hadoop = Hadoop::new();
    let ran = hadoop.sh(&format!("echo 'exit 3' >fail.sh; {SHELL} -shell_script fail.sh"));
    assert_eq!(ran.code, Some(2), "{ran:?}");
    assert!(hadoop.creel("status last").out.contains("exited with code 3"));
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn a_caller_with_no_token_is_told_what_to_do() {
    let hadoop = Hadoop::at(Site::new(), "[manager]\ntls = true", None);
    let ran = hadoop.sh("unset HADOOP_TOKEN_FILE_LOCATION; yarn application -list");
    assert!(ran.code != Some(0) && ran.err.contains("creel hadoop-conf"), "{ran:?}");
}
