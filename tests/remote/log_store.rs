//! The depot in front of S3 and HDFS: readers need no keys, and retention applies there.

use crate::contract::{check_ranges, names, put};
use crate::depot_rig::{await_expiry, kill, reader, submit};
use crate::servers::Remote;
use crate::site::eventually;

fn check(remote: Remote) {
    let settings =
        format!("sweep_interval = '100ms'\nkeep_logs = '100ms'\nlog_store = {:?}", remote.url);
    let cluster = remote.cluster(1, &format!("[manager]\n{settings}"));
    let [running, alone, mixed] = [(); 3].map(|()| submit(&cluster));
    let store = remote.store();
    assert_eq!(names(&*reader(&cluster, running), ""), [""; 0]);
    for app in [running, alone, mixed] {
        put(&*store, format!("{app}/node.creel-logs"), b"0123456789").unwrap();
    }
    put(&*store, format!("{mixed}/notes"), b"kept").unwrap();
    for app in [alone, mixed] {
        kill(&cluster, app);
        assert!(await_expiry(&cluster, app).contains("keep_logs"));
    }
    let is_swept = || {
        names(&*store, "") == [running, mixed].map(|app| app.to_string())
            && names(&*store, mixed.to_string()) == ["notes"]
    };
    eventually("the archives to go", || is_swept().then_some(()));
    check_ranges(&*reader(&cluster, running), "node.creel-logs");
}

#[test]
#[ignore = "needs an S3 server; run .ci/remote"]
fn logs_in_s3_are_served_and_expire() {
    check(Remote::s3("private"));
}

#[test]
#[ignore = "needs HDFS; run .ci/remote"]
fn logs_in_hdfs_are_served_and_expire() {
    check(Remote::hdfs());
}
