//! Agents archive logs in S3 and HDFS, and `creel logs` reads them once the nodes have gone.

use crate::servers::Remote;
use crate::site::eventually;

fn check(remote: Remote) {
    let config = format!("[manager]\nlog_store = {:?}\n[agent.logs]\nroll = '200ms'", remote.url);
    let cluster = remote.cluster(2, &config);
    let script = "i=$CREEL_TASK_INDEX; seq 400000; until [ -e go ]; do sleep 0.02; done
        echo last $i; echo file $i >$LOG_DIRS/syslog";
    let id = cluster.run("--detach -n 2 --cpus 2", script).ok();
    let archives = || remote.store().list(id.trim().as_ref()).unwrap_or_default();
    eventually("rolling archives", || (archives().len() >= 2).then_some(()));
    std::fs::write(cluster.path("go"), "").unwrap();
    cluster.creel("wait 1").ok();
    ["n-1", "n-2"].into_iter().for_each(|node| cluster.stop_node(node));
    let has_agent = || cluster.processes().iter().any(|(_, args)| args.contains(" n-"));
    eventually("the agents to exit", || (!has_agent()).then_some(()));

    let numbers: String = (1..=400_000).map(|number| format!("{number}\n")).collect();
    assert!(cluster.creel("logs 1").ok() == format!("{numbers}last 0\n{numbers}last 1\n"));
    assert_eq!(cluster.creel("logs 1 --task 1 --tail 2").ok(), "400000\nlast 1\n");
    assert_eq!(cluster.creel("logs 1 --file syslog").ok(), "file 0\nfile 1\n");
    let stored: u64 = archives().iter().filter_map(|archive| archive.size).sum();
    assert!(stored < numbers.len() as u64, "{stored} bytes");
}

#[test]
#[ignore = "needs an S3 server; run .ci/remote"]
fn logs_in_s3_outlast_their_nodes() {
    check(Remote::s3("private"));
}

#[test]
#[ignore = "needs HDFS; run .ci/remote"]
fn logs_in_hdfs_outlast_their_nodes() {
    check(Remote::hdfs());
}
