//! `creel sim`, on traces small enough to work out by hand.

mod clusters;
mod fill;
mod formats;
mod queues;
mod replay;

use serde_json::Value;
use std::process::{Command, Output};

/// Files by name.
type Files<'a> = &'a [(&'a str, &'a str)];

fn run_in(dir: &std::path::Path, args: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_creel"));
    command.arg("sim").args(args.split_whitespace()).current_dir(dir).output().unwrap()
}

/// Runs in a folder of its own.
fn sim(args: &str, files: Files) -> Output {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    run_in(dir.path(), args)
}

#[track_caller]
fn stdout(args: &str, files: Files) -> String {
    let output = sim(args, files);
    assert!(output.status.success(), "{args}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn report(args: &str, files: Files) -> Value {
    serde_json::from_str(&stdout(&format!("--json {args}"), files)).unwrap()
}

/// Checks figures, each a field or `QUEUE/field`. Shards answer each other within milliseconds,
/// so times may be that far out.
#[track_caller]
fn assert_figures(report: &Value, figures: &[(&str, f64)]) {
    assert_eq!(report["audit"], "clean");
    for &(name, expected) in figures {
        let found = match name.split_once('/') {
            None => &report[name],
            Some((queue, field)) => {
                let mut queues = report["queues"].as_array().unwrap().iter();
                let found = queues.find(|found| found["queue"] == format!("root.{queue}"));
                &found.unwrap_or_else(|| panic!("no queue {queue} in {report:#}"))[field]
            }
        };
        let margin = match (report["shards"] == 1, name.ends_with("_s")) {
            (true, _) => 0.00006,
            (false, true) => 0.1,
            (false, false) => 0.005,
        };
        let is_near = found.as_f64().is_some_and(|found| (found - expected).abs() <= margin);
        assert!(is_near, "{name} is {found}, not {expected}, in {report:#}");
    }
}

/// Checks figures on 1 and on 4 shards. Returns the second report.
#[track_caller]
fn check(args: &str, files: Files, figures: &[(&str, f64)]) -> Value {
    assert_figures(&report(&format!("--shards 1 {args}"), files), figures);
    let report = report(&format!("--shards 4 {args}"), files);
    assert_figures(&report, figures);
    report
}

/// Checks why jobs never ran: how many, the first one's line, and a part of the reason.
#[track_caller]
fn assert_reasons(report: &Value, expected: &[(u64, u64, &str)]) {
    let reasons = report["never_ran_reasons"].as_array().unwrap();
    assert_eq!(reasons.len(), expected.len(), "{reasons:#?}");
    for (found, &(jobs, line, words)) in reasons.iter().zip(expected) {
        let has_words = found["reason"].as_str().unwrap().contains(words);
        assert!(found["jobs"] == jobs && found["first_line"] == line && has_words, "{found}");
    }
}

#[track_caller]
fn assert_refused(args: &str, files: Files, cause: &str) {
    let Output { status, stdout, stderr } = sim(args, files);
    let said = String::from_utf8(stderr).unwrap();
    assert!(!status.success() && stdout.is_empty() && said.contains(cause), "{args}: {said}");
}
