//! Time, and what is reported of it.

use super::*;

const FOUR: &str = "t.csv --nodes 4 --cpus 1 --mem 4G";

#[test]
fn jobs_wait_for_room() {
    // The first job's ten run from 100, 110 and 120. The second arrives to the two spare cores.
    let trace = "submit,duration,count,mem\n100,10,10,1G\n121,19,2,2G\n125,5,1,1G\n";
    let figures = [
        ("finished", 3.0),
        ("containers", 13.0),
        ("makespan_s", 40.0),
        ("wait_median_s", 0.0),
        ("wait_p99_s", 5.0),
        ("container_wait_median_s", 5.0),
        ("container_wait_p99_s", 20.0),
        ("cpu_utilisation", 143.0 / 160.0),
        ("default/memory_utilisation", 181.0 / 640.0),
        ("fairness", 1.0),
    ];
    check(FOUR, &[("t.csv", trace)], &figures);
}

#[test]
fn fairness_is_the_part_of_their_due_that_users_held() {
    // For 5 of the 20 seconds, b is due half of the cluster and has none.
    let trace = "submit,duration,count,queue\n0,10,4,a\n5,10,4,b\n";
    let figures = [("fairness", 0.875), ("a/fairness", 1.0), ("b/fairness", 0.8)];
    check(FOUR, &[("t.csv", trace)], &figures);
}

#[test]
fn gangs_start_whole_and_never_deadlock() {
    let trace = "submit,duration,count,gang,user\n0,10,6,yes,a\n0,10,6,yes,b\n";
    let figures = [("makespan_s", 20.0), ("wait_p99_s", 10.0), ("cpu_utilisation", 0.6)];
    check("t.csv --nodes 10 --cpus 1", &[("t.csv", trace)], &figures);
}

#[test]
fn a_run_that_outlasts_the_clock_fails() {
    let output = sim(FOUR, &[("t.csv", "submit,duration,count\n0,1e10,8000\n")]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!output.status.success() && text.contains("outlasts the virtual clock"), "{text}");
}

#[test]
fn a_gang_hears_of_room_on_shards_that_step_after_its_own() {
    let trace = "submit,duration,count,gang\n0,10,4,yes\n0,10,3,yes\n";
    check(FOUR, &[("t.csv", trace)], &[("never_ran", 0.0)]);
}

#[test]
fn tasks_of_no_length_finish() {
    let figures = [("finished", 1.0), ("containers", 9.0), ("makespan_s", 0.0)];
    check(FOUR, &[("t.csv", "submit,duration,count\n5,0,9\n")], &figures);
}

#[test]
fn a_task_widens_its_search_after_each_locality_delay() {
    let nodes = "name,rack,cpus,mem\na,r1,1,4G\nb,r1,1,4G\nc,r2,1,4G\nd,r2,1,4G\n";
    let trace = "submit,duration,count,host\n0,10,4,a\n";
    let figures = [
        ("node_local", 0.25),
        ("rack_local", 0.25),
        ("container_wait_median_s", 1.0),
        ("makespan_s", 12.0),
    ];
    check("t.csv --node-list n.csv", &[("t.csv", trace), ("n.csv", nodes)], &figures);
}

#[test]
fn jobs_that_can_never_run_are_counted_with_their_reasons() {
    let trace = "submit,duration,cpus,count,gang,label,gpu_model\n0,1,1,1\n0,1,2,1\n0,1,1,5,yes\n\
                 0,1,1,1,,ssd\n0,1,1,1,,,H100\n3,1,2,1\n";
    let report = check(FOUR, &[("t.csv", trace)], &[("finished", 1.0), ("never_ran", 5.0)]);
    let reasons = [
        (2, 3, "the largest node has 1 core"),
        (1, 4, "the nodes have room for 4"),
        (1, 5, "no node has the label \"ssd\""),
        (1, 6, "no node has the GPU model \"H100\""),
    ];
    assert_reasons(&report, &reasons);
}

#[test]
fn the_same_seed_gives_the_same_bytes() {
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |_| {
        let [submit, duration, count, user] = [20, 50, 5, 4].map(|most| rng.u32(1..=most));
        format!("{submit},{duration},{count},{},u{user},q{}\n", count == 3, user % 2)
    };
    let rows: String = (0..200).map(row).collect();
    let trace = format!("submit,duration,count,gang,user,queue\n{rows}");
    for shards in [1, 4] {
        let args = |seed| format!("{FOUR} --json --shards {shards} --seed {seed}");
        let [first, again, other] = [1, 1, 2].map(|seed| stdout(&args(seed), &[("t.csv", &trace)]));
        assert_eq!(first, again);
        assert_ne!(first, other);
    }
}

#[test]
fn a_table_has_the_figures_and_spells_out_control_characters() {
    let trace = "submit,duration,count,queue,label\n0,90,8,a\n0,1,1,a,\x1b[2J\n";
    let text = stdout(FOUR, &[("t.csv", trace)]);
    for expected in [
        "makespan 3m",
        "container wait, p99 90s",
        "audit clean",
        "root.a 2 0s 0s 8 0s 90s 100.0% 87.5% - - 100.0% 0",
        r#"1 3 no node has the label "\u{1b}[2J""#,
    ] {
        let is_it = |line: &str| line.split_whitespace().eq(expected.split(' '));
        assert!(text.lines().any(is_it), "no {expected:?} in {text}");
    }
}
