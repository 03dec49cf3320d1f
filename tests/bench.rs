//! `creel bench`, on clusters so small and for times so short that only its bookkeeping shows.

use serde_json::Value;
use std::process::{Command, Output};

const COMMON: &str = "mode shards nodes seconds asks_per_s live cores_booked audit";
const HEADER: &str = "submit_time,job_id,cpu,memory,instances_num\n";
/// 1,003 containers, which are many times what two nodes hold.
const ROWS: &str = "5,a,1,0.01,700\n0,b,0.5,0.125,300\n9,a,64,1,1\n9,c,2.5,0,2\n";

/// Runs in a folder of its own, where `t.csv` holds `trace`.
fn bench(args: &str, trace: &str) -> Output {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("t.csv"), trace).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_creel"));
    command.arg("bench").args(args.split(' ')).current_dir(&dir).env("TMPDIR", dir.path());
    let output = command.output().unwrap();
    assert_eq!(dir.path().read_dir().unwrap().count(), 1, "{args} leaves nothing behind");
    output
}

/// The report of a run that succeeds, with a clean audit and these fields beside the common ones.
#[track_caller]
fn report(args: &str, fields: &str) -> Value {
    let output = bench(&format!("--json {args}"), &format!("{HEADER}{ROWS}"));
    assert!(output.status.success(), "{args}: {output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    for field in COMMON.split(' ').chain(fields.split_whitespace()) {
        assert!(!report[field].is_null(), "{args}: no {field} in {report}");
    }
    assert_eq!(report["audit"], "clean", "{args}");
    assert_eq!(report["mode"], if args.contains("--wire") { "wire" } else { "engine" });
    report
}

fn number(report: &Value, field: &str) -> f64 {
    report[field].as_f64().unwrap()
}

#[track_caller]
fn assert_full(report: &Value) {
    let cores = number(report, "nodes") * 64.0;
    assert!((0.9..=1.0).contains(&number(report, "cores_booked")), "{report}");
    // Containers have from one core to eight.
    assert!((cores / 10.0..=cores).contains(&number(report, "live")), "{report}");
}

#[track_caller]
fn assert_refused(args: &str, trace: &str, cause: &str) {
    let Output { status, stdout, stderr } = bench(args, trace);
    let said = String::from_utf8(stderr).unwrap();
    assert!(!status.success() && stdout.is_empty() && said.contains(cause), "{args}: {said}");
}

#[test]
fn the_engine_keeps_a_cluster_full() {
    for shards in [1, 2] {
        let report = report(&format!("--nodes 200 --seconds 0.05 --shards {shards}"), "");
        assert!(report["shards"] == shards && report["nodes"] == 200, "{report}");
        assert_full(&report);
    }
}

#[test]
fn a_manager_keeps_a_cluster_full_over_the_wire() {
    let args = "--wire --nodes 200 --seconds 0.05 --shards 2 --connections 3";
    let report = report(args, "connections");
    assert!(report["shards"] == 2 && report["connections"] == 3, "{report}");
    assert_eq!(report["tls"], false);
    assert_full(&report);
}

#[test]
fn the_same_load_runs_over_tls() {
    let report = report("--wire --tls --nodes 200 --seconds 0.05", "connections");
    assert_eq!(report["tls"], true);
    assert_full(&report);
}

#[test]
fn a_weighted_run_reports_its_share_error() {
    let report = report("--weighted --nodes 200 --seconds 0.05", "share_error");
    assert!(number(&report, "share_error") >= 0.0);
    assert_full(&report);
}

#[test]
fn a_latency_run_reports_percentiles_and_holds_nothing() {
    for mode in ["--shards 1", "--shards 2", "--wire"] {
        let report =
            report(&format!("--latency --nodes 20 --seconds 0.05 {mode}"), "p50_us p99_us");
        assert!(number(&report, "p50_us") <= number(&report, "p99_us"), "{report}");
        assert_eq!(report["live"], 0);
    }
}

#[test]
fn a_trace_places_each_container_once() {
    for (nodes, shards) in [(2, 1), (2, 2), (1, 4), (100, 2)] {
        let args = format!("--trace t.csv --nodes {nodes} --shards {shards}");
        assert_eq!(report(&args, "containers")["containers"], 1003, "{args}");
    }
}

#[test]
fn without_json_each_figure_has_a_line() {
    let output = bench("--trace t.csv --nodes 2", &format!("{HEADER}{ROWS}"));
    let text = String::from_utf8(output.stdout).unwrap();
    for expected in [["containers", "1003"], ["audit", "clean"]] {
        assert!(text.lines().any(|line| line.split_whitespace().eq(expected)), "{text}");
    }
}

#[test]
fn a_bad_option_is_named() {
    for (args, cause) in [
        ("--shards 0", "1..=64"),
        ("--shards 65", "1..=64"),
        ("--nodes 0", "--nodes"),
        ("--seconds 0", "from 0.001 to 3600"),
        ("--seconds nan", "from 0.001 to 3600"),
        ("--seconds 3601", "from 0.001 to 3600"),
        ("--connections 2", "--wire"),
        ("--tls", "--wire"),
        ("--wire --connections 0", "--connections"),
        ("--latency --weighted", "cannot be used with"),
        ("--trace t.csv --wire", "cannot be used with"),
        ("--trace t.csv --seconds 1", "cannot be used with"),
        ("--trace absent.csv", "cannot read absent.csv"),
    ] {
        assert_refused(args, "", cause);
    }
}

#[test]
fn a_bad_trace_names_its_file_and_line() {
    assert_refused("--trace t.csv", HEADER, "t.csv:1: no row follows the header");
    let too_large = format!("{HEADER}{ROWS}9,d,65,0.5,1\n");
    assert_refused("--trace t.csv", &too_large, "t.csv:6: the task does not fit a node");
}

#[test]
fn submissions_and_a_restart_check_what_the_next_manager_finds() {
    for (args, field) in [
        ("--submissions --clients 4 --seconds 0.05", "submissions"),
        ("--restart --nodes 200 --shards 2", "all_granted_ms"),
    ] {
        let output = bench(&format!("--json {args}"), "");
        assert!(output.status.success(), "{args}: {output:?}");
        assert!(number(&serde_json::from_slice(&output.stdout).unwrap(), field) > 0.0);
    }
}
