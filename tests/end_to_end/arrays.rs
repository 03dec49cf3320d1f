//! Jobs of many tasks: lists of lines, a cap, reruns, following other jobs, and places.

use crate::cluster::Cluster;
use crate::site::{Site, finish, sorted_numbers};
use std::fs;

fn sorted(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

#[test]
fn each_line_reaches_its_task_as_text_however_the_file_was_saved() {
    let cluster = Cluster::new(1, 1);
    let clean = "$(touch hacked)\n-n\na b;é\n";
    let utf16 = [0xfeff].into_iter().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes);
    let windows = format!("\u{feff}\r\n{}  \r\n", clean.replace('\n', " \r\n"));
    for saved in [clean.into(), clean.trim_end().into(), windows.into_bytes(), utf16.collect()] {
        fs::write(cluster.path("list"), saved).unwrap();
        let out = cluster.creel(r"run --each-line list -- printf %s\n <{}>").ok();
        assert_eq!(sorted(&out), ["<$(touch hacked)>", "<-n>", "<a b;é>"]);
    }
    let out =
        cluster.run("--each-line list", r#"echo "$CREEL_TASK_INDEX $0 $CREEL_TASK_LINE""#).ok();
    assert_eq!(sorted(&out)[1..], ["1 -n -n", "2 a b;é a b;é"]);
    cluster.run("--each-line list", "echo {}").fails(125, &["could then run as code"]);
    let mut copy = cluster.command("run --each-line list -- cp {}");
    finish(copy.arg("My Copies/{}").spawn().unwrap()).fails(125, &["has spaces"]);
    cluster.run("--each-line -", "true").fails(125, &["standard input: it has no line"]);
    assert!(!cluster.path("hacked").exists());
}

#[test]
fn a_cap_holds_on_a_cluster_with_room() {
    let cluster = Cluster::new(1, 3);
    let script = "mkdir slot || exit 1; echo $CREEL_TASK_INDEX; sleep 0.02; rmdir slot";
    assert_eq!(sorted_numbers(&cluster.run("-n 6 --at-once 1", script).ok()), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_rerun_has_only_what_did_not_succeed_even_on_a_later_cluster() {
    let site = Site::new();
    let failing =
        |tasks| format!("case $CREEL_TASK_INDEX in {tasks}) exit 3;; esac; echo $CREEL_TASK_INDEX");
    assert_eq!(site.run("-n 8", &failing("0|3|4|7")).code, Some(3));
    site.await_no_process();
    let second = site.run("--rerun last", &failing("4"));
    assert_eq!((sorted_numbers(&second.out), second.code), (vec![0, 3, 7], Some(3)));
    site.run("--rerun last -n 9", "true").fails(125, &["it had 8 tasks"]);
    assert_eq!(
        site.run("--rerun last", "echo $CREEL_TASK_INDEX of $CREEL_TASK_COUNT").ok(),
        "4 of 8\n"
    );
    site.run("--rerun last", "true").fails(125, &["all its tasks succeeded"]);

    fs::write(site.path("list"), "a\nb\n").unwrap();
    assert_eq!(site.run("--each-line list", "[ $0 = a ]").code, Some(1));
    assert_eq!(site.run("--each-line list --rerun last", "echo $0; false").out, "b\n");
    fs::write(site.path("list"), "b\na\n").unwrap();
    site.run("--each-line list --rerun last", "true").fails(125, &["other lines"]);
    site.await_no_process();
}

#[test]
fn a_job_starts_after_others_have_succeeded_and_fails_if_one_does_not() {
    let cluster = Cluster::new(1, 2);
    let [a, b] = ["a", "b"].map(|name| cluster.hold(name, "", 1).trim().to_string());
    let both = cluster.run(&format!("--detach --after {a},{b}"), "echo >ran").ok();
    let last = cluster.run("--detach --after last", "echo >ran").ok();
    let one = cluster.start(&format!("--after {a}"), "echo one");
    cluster.await_reason(&both, "after", &[&a]);
    cluster.let_go("a");
    assert_eq!(finish(one).ok(), "one\n");
    cluster.await_reason(&both, "after", &[&b]);
    cluster.creel(&format!("kill {b}")).ok();
    cluster.creel(&format!("wait {last}")).fails(125, &[both.trim(), "did not succeed"]);
    cluster.run(&format!("--after {b}"), "true").fails(125, &["did not succeed"]);
    cluster.run(&format!("--after {a}"), "true").ok();
    assert_eq!(cluster.read("ran"), "");
    cluster.assert_idle();
}

#[test]
fn tasks_go_where_they_are_wanted_and_strict_ones_wait_for_it() {
    let mut cluster = Cluster::new(1, 1);
    cluster.add_node("far", "--rack /r2");
    assert_eq!(cluster.run("--host far", "echo $NM_HOST").ok(), "far\n");
    assert_eq!(cluster.run("-n 5 --rack /r2 --strict", "echo $NM_HOST").ok(), "far\n".repeat(5));
    cluster.run("--host fat", "true").fails(125, &["no node \"fat\""]);
    cluster.hold("a", "-n 2 --host far --strict", 2);
    assert_ne!(cluster.run("--host far", "echo $NM_HOST").ok(), "far\n");
    let strict = cluster.run("--detach --host far --strict", "true").ok();
    cluster.await_reason(&strict, "strict_locality", &[]);
    cluster.let_go("a");
    cluster.creel(&format!("wait {strict}")).ok();
}
