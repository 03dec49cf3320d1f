//! The fill protocol.

use super::*;

const TEN: &str = "t.csv --nodes 5 --gpus 2 --fill 1.3";

#[test]
fn a_fraction_must_fit_on_one_gpu() {
    // 21 pods ask for 12.6 of the 13 GPUs allowed, and each of the 10 takes one.
    let pods = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,8000,1024,1,600\n";
    let figures =
        [("jobs", 21.0), ("placed", 10.0), ("gpu_allocated", 0.6), ("cpu_allocated", 0.25)];
    for placement in ["first", "spread", "pack"] {
        check(&format!("{TEN} --placement {placement}"), &[("t.csv", pods)], &figures);
    }
}

#[test]
fn a_list_that_asks_for_too_much_is_cut_short() {
    let figures = [("jobs", 13.0), ("placed", 10.0), ("gpu_allocated", 1.0)];
    check(TEN, &[("t.csv", "gpus,count\n1,100\n")], &figures);
}

#[test]
fn a_seed_picks_the_pods_and_the_rate_stays_off_stdout() {
    let files = [("t.csv", "cpus,gpus\n1,0.11\n2,0.37\n8,1\n3,0\n4,0.73\n")];
    let [first, again, other] = [1, 1, 2].map(|seed| sim(&format!("{TEN} --seed {seed}"), &files));
    assert_eq!(first.stdout, again.stdout);
    assert_ne!(first.stdout, other.stdout);
    assert!(String::from_utf8(first.stderr).unwrap().contains("placements a second"));
}

#[test]
fn a_fill_needs_gpus_on_both_sides() {
    let files = [("t.csv", "gpus\n1\n"), ("cpu.csv", "cpus\n1\n")];
    for (args, cause) in [
        ("t.csv --fill 1.3", "needs --node-list or --nodes"),
        ("t.csv --fill 1.3 --nodes 1 --gpus 0", "no node has any"),
        ("cpu.csv --fill 1.3 --nodes 1 --gpus 1", "no pod asks for any"),
        ("t.csv --fill 130 --nodes 1", "such as 1.3"),
    ] {
        assert_refused(args, &files, cause);
    }
}
