//! `spark-submit --master yarn`.

use crate::rig::{Hadoop, Hdfs};
use crate::site::Site;

pub const SUBMIT: &str = "spark-submit --master yarn --driver-memory 512m --executor-memory 512m \
    --conf spark.yarn.appMasterEnv.PYSPARK_PYTHON=$PYSPARK_PYTHON";
const TWO: &str = "--num-executors 2";
const DYNAMIC: &str = "--conf spark.dynamicAllocation.enabled=true \
    --conf spark.dynamicAllocation.maxExecutors=2 \
    --conf spark.dynamicAllocation.executorIdleTimeout=5s \
    --conf spark.dynamicAllocation.shuffleTracking.enabled=true \
    --conf spark.dynamicAllocation.shuffleTracking.timeout=10s";

/// Runs `jobs/sums.py` and checks its answer. Gives the log of Spark's master.
fn sums(hadoop: &Hadoop, deploy: &str, options: &str, mode: &str) -> String {
    let script = format!("{SUBMIT} --deploy-mode {deploy} {options} $JOBS/sums.py {mode} $PWD");
    let printed = hadoop.sh(&script).ok();
    hadoop.assert_idle();
    let master = |file| hadoop.creel(&format!("logs last --master --file {file}")).ok();
    let printed = if deploy == "client" { printed } else { master("stdout") };
    let sums = Vec::from_iter((0..10).map(|digit| (digit..100_000).step_by(10).sum::<u64>()));
    assert!(printed.contains(&format!("sums {sums:?}\n")), "{printed}");
    assert_eq!(hadoop.creel("wait last").code, Some(0));
    master("stderr")
}

fn with_an_executor_killed(deploy: &str) {
    let hadoop = Hadoop::new();
    let log = sums(&hadoop, deploy, "--num-executors 1", "kill");
    assert!(log.contains("Exit status: 137"), "{log}");
}

#[test]
#[ignore = "needs Spark; run .ci/interop"]
fn quick_cluster_mode() {
    sums(&Hadoop::new(), "cluster", TWO, "plain");
}

#[test]
#[ignore = "needs Spark; run .ci/interop"]
fn client_mode() {
    sums(&Hadoop::new(), "client", TWO, "plain");
}

#[test]
#[ignore = "needs Spark; run .ci/interop"]
fn cluster_mode_on_hdfs_and_an_encrypted_cluster() {
    let site = Site::new();
    let hdfs = Hdfs::start(&site, &[]);
    sums(&Hadoop::at(site, "[manager]\ntls = true", Some(hdfs)), "cluster", TWO, "plain");
}

#[test]
#[ignore = "needs Spark; run .ci/interop"]
fn client_mode_with_an_executor_killed() {
    with_an_executor_killed("client");
}

#[test]
#[ignore = "needs Spark; run .ci/interop"]
fn cluster_mode_with_an_executor_killed() {
    with_an_executor_killed("cluster");
}

#[test]
#[ignore = "needs Spark; run .ci/interop"]
fn client_mode_with_dynamic_allocation() {
    sums(&Hadoop::new(), "client", DYNAMIC, "grow");
}

#[test]
#[ignore = "needs Spark; run .ci/interop"]
fn cluster_mode_with_dynamic_allocation() {
    sums(&Hadoop::new(), "cluster", DYNAMIC, "grow");
}
