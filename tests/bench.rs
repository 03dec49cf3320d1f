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
fn each_harder_case_keeps_its_cluster_as_full_as_it_says() {
    for (case, booked) in [
        ("--organisations 2 --teams 2 --depth 5 --apps 2", 0.94),
        ("--apps 700", 0.94),
        ("--distinct-sizes 500", 0.94),
        ("--resources 8", 0.94),
        ("--labels 5", 0.94),
        ("--churn 0.05", 0.94),
        ("--locality-delay 0.001", 0.94),
        ("--strict --locality 1", 0.94),
        ("--node-size 384G/32 --odd-node-size 128G/96", 0.52),
    ] {
        let args = format!("--nodes 160 --pending 2000 --seconds 0.05 --booked {booked} {case}");
        let found = number(&report(&args, ""), "cores_booked");
        assert!((booked - 0.04..=booked).contains(&found), "{case}: {found}");
    }
}

#[test]
fn shards_count_what_they_tell_each_other() {
    let fields = "batches_per_grant messages_per_grant shared_writes_per_grant";
    let report = report("--nodes 320 --seconds 0.05 --shards 2 --locality 1", fields);
    // Half of the asks go to the other shard, and their grants and releases cross too.
    assert!(number(&report, "messages_per_grant") > 1.0, "{report}");
    assert!(number(&report, "shared_writes_per_grant") > 0.5, "{report}");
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
fn the_shape_decides_what_is_held() {
    let shape = "--nodes 50 --node-size 16G/8 --rack-nodes 5 --organisations 2 --teams 3 --apps 2 \
                 --sizes 1G/2 --locality 1 --pending 30 --booked 0.5 --seconds 0.05";
    for mode in ["--shards 1", "--wire"] {
        let report = report(&format!("{shape} {mode}"), "");
        assert!(report["live"] == 100 && report["cores_booked"] == 0.5, "{report}");
    }
}

/// The reports of a run that has several.
#[track_caller]
fn reports(args: &str) -> Vec<Value> {
    let output = bench(&format!("--json --nodes 100 --pending 500 --seconds 0.05 {args}"), "");
    assert!(output.status.success(), "{args}: {output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn an_open_loop_reports_the_waits_at_each_rate() {
    for mode in ["--shards 1", "--shards 2", "--wire"] {
        let reports = reports(&format!("--rate 500,2000 {mode}"));
        assert_eq!(Vec::from_iter(reports.iter().map(|it| &it["offered_per_s"])), [500, 2000]);
        for report in reports {
            let waits = ["p50_us", "p99_us", "p999_us"].map(|field| number(&report, field));
            assert!(waits[0] > 0.0 && waits.is_sorted(), "{report}");
            assert_full(&report);
        }
    }
}

#[test]
fn a_sweep_writes_a_page_with_a_curve_for_each_value() {
    let dir = tempfile::tempdir().unwrap();
    let page = dir.path().join("out.html");
    let reports = reports(&format!("--sweep shards=1,2 --html {}", page.display()));
    let shards = Vec::from_iter(reports.iter().map(|report| &report["shards"]));
    assert_eq!(shards, [[1; 7], [2; 7]].concat());
    let html = std::fs::read_to_string(page).unwrap();
    let data = html.split_once("id=\"report\">").unwrap().1.split_once("</script>").unwrap().0;
    let charts = serde_json::from_str::<Value>(data).unwrap()["sections"][0]["charts"].take();
    let (curve, last) = (&charts[0]["series"][1], &reports[13]);
    assert_eq!(curve["name"], "shards=2");
    assert_eq!(curve["points"][5][0], number(last, "asks_per_s"));
    let median = curve["points"][5][1].as_f64().unwrap();
    assert!((median * 1e6 - number(last, "p50_us")).abs() < 1e-3, "{curve}");
    assert_eq!(charts[3]["series"][0]["points"][1][0], 2.0);
}

#[test]
fn viewers_look_at_every_page_and_list() {
    let args =
        "--wire --nodes 100 --apps 1 --pending 500 --seconds 0.02 --viewers 3 --idle-apps 50";
    let report = report(args, "viewed_asks_per_s viewed_loss");
    assert_eq!(report["apps"], 150);
    let answers = report["answers"].as_array().unwrap();
    assert!(answers.len() == 18 && answers.iter().all(|it| number(it, "count") >= 5.0), "{report}");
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
        ("--sizes 4G", "such as 4G/2"),
        ("--sizes 4/2", "with a unit"),
        ("--sizes 1G/0", "some of each"),
        ("--sizes 1G/65", "does not fit a node"),
        ("--sizes 8G/1", "give a lower --booked"),
        ("--locality 1.5", "from 0 to 1"),
        ("--apps 20000", "2000000 applications"),
        ("--odd-node-size 16G/64", "does not fit a node"),
        ("--odd-node-size 64G/64", "give a lower --booked"),
        ("--weighted --shards 17", "as many --apps as --shards"),
        ("--churn 0.1", "give a lower --booked"),
        ("--nodes 32 --labels 3", "more --labels than racks"),
        ("--strict --wire", "cannot be used with"),
        ("--shards 2 --organisations 1 --teams 1 --apps 1", "one for each shard"),
        ("--rate 0", "--rate"),
        ("--rate 5 --latency", "cannot be used with"),
        ("--viewers 2", "--wire"),
        ("--running --wire", "cannot be used with"),
        ("--sweep shards", "such as shards=1,2,4"),
        ("--sweep html=a,b", "only these can be swept"),
        ("--sweep shards=1,2,99", "cannot run with shards=99"),
        ("--sweep connections=1,2", "--wire"),
        ("--html absent/out.html", "cannot write absent/out.html"),
        ("--html .", "it is a folder"),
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
        ("--agents --nodes 50 --seconds 1", "heartbeats_per_s"),
        ("--agents --nodes 50 --seconds 0.01 --tls", "all_joined_ms"),
    ] {
        let output = bench(&format!("--json {args}"), "");
        assert!(output.status.success(), "{args}: {output:?}");
        assert!(number(&serde_json::from_slice(&output.stdout).unwrap(), field) > 0.0);
    }
}

#[test]
fn growth_checks_every_answer_at_both_sizes() {
    let output = bench("--json --growth one-user", "");
    assert!(output.status.success(), "{output:?}");
    let rows: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let ends = [&rows[0], rows.last().unwrap()].map(|row| &row["operation"]);
    assert_eq!(ends, ["submit", "kill"]);
    assert!(rows.iter().all(|row| row["part"] == "one-user" && number(row, "tenfold_ms") > 0.0));
}
