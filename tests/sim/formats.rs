//! Each format from file to report. The readers' own tests have the details.

use super::*;
use flate2::{Compression, write::GzEncoder};
use std::io::Write;

/// On 4 processors, the second job waits until 10 for all that it needs.
const SWF: &str = "; MaxProcs: 4\n\
                   1 0 -1 10 2 -1 -1 -1 -1 -1 1 1 1 -1 1 -1 -1 -1\n\
                   2 4 -1 10 3 -1 -1 -1 -1 -1 1 2 1 -1 2 -1 -1 -1\n\
                   3 5 -1 -1 1 -1 -1 -1 -1 -1 5 2 1 -1 2 -1 -1 -1\n";

#[test]
fn a_log_replays_on_as_many_cores_as_it_names() {
    let figures =
        [("cores", 4.0), ("jobs", 3.0), ("queue2/wait_median_s", 6.0), ("makespan_s", 20.0)];
    for args in ["t.swf", "t.swf --cpus 1", "t.swf --cpus 3", "t.log --format swf"] {
        let report = check(args, &[("t.swf", SWF), ("t.log", SWF)], &figures);
        assert_reasons(&report, &[(1, 4, "the log lacks")]);
    }
}

#[test]
fn a_packed_file_and_one_from_windows_give_the_same_bytes() {
    let dir = tempfile::tempdir().unwrap();
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(format!("\u{feff}{}", SWF.replace('\n', "\r\n\r\n")).as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    std::fs::write(dir.path().join("T.SWF.GZ"), &packed).unwrap();
    let found = String::from_utf8(run_in(dir.path(), "T.SWF.GZ").stdout).unwrap();
    assert_eq!(found, stdout("t.swf", &[("t.swf", &SWF.replace('\n', "\n\n"))]));

    std::fs::write(dir.path().join("cut.swf.gz"), &packed[..packed.len() - 9]).unwrap();
    let Output { status, stderr, .. } = run_in(dir.path(), "cut.swf.gz");
    assert!(!status.success() && stderr.starts_with(b"creel: cannot read cut.swf.gz"));
}

#[test]
fn reduces_follow_maps_on_the_hosts_that_they_name() {
    let trace = r#"{ "job.start.ms": 2000, "job.queue.name": "etl", "job.tasks": [
        { "container.host": "/r/a", "container.duration.ms": 4000, "container.type": "reduce" },
        { "container.host": "/r/a", "container.start.ms": 7000, "container.end.ms": 10000 },
        { "container.host": "/r/b", "container.duration.ms": 5000, "count": 2 } ] }"#;
    let figures = [
        ("nodes", 2.0),
        ("makespan_s", 9.0),
        ("etl/node_local", 1.0),
        ("container_wait_p99_s", 0.0),
        ("cpu_utilisation", 17.0 / 180.0),
    ];
    check("t.json", &[("t.json", trace)], &figures);
}

#[test]
fn columns_that_are_not_used_are_named() {
    let output = sim("t.csv", &[("t.csv", "submit,duration,cpuz\n0,1,4\n")]);
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "creel: t.csv: not used: cpuz\n");
}

#[test]
fn a_bad_file_or_option_is_named() {
    let files = [("t.csv", "submit,duration\n0,1\n\nsoon,1\n"), ("t.swf", "; x\n1 2 3\n")];
    for (args, cause) in [
        ("t.csv", "t.csv:4: submit is \"soon\""),
        ("t.swf", "t.swf:2: a job is 18 numbers"),
        ("t.csv --format sls", "t.csv:1: this is not JSON"),
        ("t.txt", "give --format"),
        ("absent.csv", "cannot read absent.csv"),
        ("t.csv --shards 65", "1..=64"),
        ("t.csv --gpus 33", "--gpus"),
        ("t.csv --placement best", "first, spread, pack"),
        ("t.csv --nodes 2 --node-list n.csv", "cannot be used with"),
    ] {
        assert_refused(args, &files, cause);
    }
}
