//! The master's decisions under seeded faults. A failure names its seed.

mod world;

use super::{FAILURE, Job};
use world::{Faults, World};

const SEEDS: std::ops::Range<u64> = 0..150;
/// Every fault that leaves a task's outcome knowable.
const HARMLESS: [Faults; 2] = [
    Faults { master_death: 0.05, cut_connection: 0.02, refusal: 0.05, ..Faults::NONE },
    Faults { master_death: 0.05, late_expiry: 0.1, ..Faults::NONE },
];

fn job(tasks: u32, retries: u32) -> Job {
    Job { tasks, retries, ..Job::default() }
}

#[test]
fn each_index_runs_once_though_masters_die_and_calls_go_astray() {
    let mut attempts = 0;
    for (seed, faults) in SEEDS.zip(HARMLESS.into_iter().cycle()) {
        let mut world = World::new(seed, job(300, 0), 4, faults, |_| 0);
        assert_eq!(world.run(), (0, String::new()), "seed {seed}");
        assert_eq!(world.runs, [1; 300], "seed {seed}");
        attempts += u64::from(world.attempt);
    }
    assert!(attempts > 4 * SEEDS.end, "only {attempts} attempts: the faults do not strike");
}

#[test]
fn retries_are_counted_across_attempts() {
    for (seed, faults) in SEEDS.zip(HARMLESS.into_iter().cycle()) {
        let mut world = World::new(seed, job(100, 2), 4, faults, |index| index as u32 % 5);
        let (code, words) = world.run();
        assert_eq!(code, 7, "seed {seed}");
        assert!(words.starts_with("task 3 exited with code 7 on the last of 3 tries"), "{words}");
        assert!(words.ends_with("40 of 100 tasks failed"), "seed {seed}: {words}");
        let expected: Vec<_> = (0..100).map(|index| (index % 5 + 1).min(3)).collect();
        assert_eq!(world.runs, expected, "seed {seed}");
    }
}

#[test]
fn a_lost_node_costs_no_retry_and_repeats_only_its_own_tasks() {
    let mut repeats = 0;
    for (seed, faults) in SEEDS.zip(HARMLESS.into_iter().cycle()) {
        let faults = Faults { node_loss: 0.01, ..faults };
        let mut world = World::new(seed, job(300, 0), 4, faults, |_| 0);
        let (code, words) = world.run();
        assert!(
            code == 0 && (words.is_empty() || words.contains("lost its node")),
            "seed {seed}: {words}"
        );
        for (index, (&runs, lost)) in world.runs.iter().zip(&world.lost_runs).enumerate() {
            assert!((1..=1 + lost).contains(&runs), "seed {seed}: task {index} ran {runs} times");
            repeats += runs - 1;
        }
    }
    assert!(repeats > 100, "only {repeats} repeats: the faults do not strike");
}

#[test]
fn a_preempted_task_runs_again_at_no_cost_in_retries() {
    let mut preemptions = 0;
    for (seed, faults) in SEEDS.zip(HARMLESS.into_iter().cycle()) {
        let mut world =
            World::new(seed, job(100, 0), 4, Faults { preemption: 0.05, ..faults }, |_| 0);
        let (code, words) = world.run();
        assert_eq!(code, 0, "seed {seed}: {words}");
        assert_eq!(world.runs.iter().sum::<u32>(), 100 + world.preemptions, "seed {seed}");
        assert!(world.successes.iter().all(Option::is_some), "seed {seed}");
        assert!(world.preemptions == 0 || words.contains("preempted"), "seed {seed}: {words}");
        preemptions += world.preemptions;
    }
    assert!(preemptions > 100, "only {preemptions} preemptions: the faults do not strike");
}

/// The world checks that each round starts whole, and after the last has ended.
#[test]
fn a_gang_restarts_whole_until_one_round_succeeds() {
    let mut restarts = 0;
    for seed in SEEDS {
        let faults = Faults {
            master_death: 0.05,
            node_loss: 0.01,
            refusal: 0.02,
            preemption: 0.02,
            ..Faults::NONE
        };
        let mut world = World::new(seed, Job { gang: true, ..job(6, 0) }, 4, faults, |_| 0);
        let (code, words) = world.run();
        assert_eq!(code, 0, "seed {seed}: {words}");
        let round = world.successes[0].unwrap();
        assert_eq!(world.successes, [Some(round); 6], "seed {seed}");
        assert_eq!(words.contains("restarted"), round > 0, "seed {seed}: {words}");
        restarts += round;
    }
    assert!(restarts > 50, "only {restarts} restarts: the faults do not strike");
}

#[test]
fn a_gang_s_retries_are_counted_across_attempts() {
    for seed in SEEDS {
        let (job, faults) =
            (Job { gang: true, ..job(6, 2) }, Faults { master_death: 0.1, ..Faults::NONE });
        let mut world = World::new(seed, job, 4, faults, |index| if index == 4 { 99 } else { 0 });
        let (code, words) = world.run();
        assert_eq!(code, 7, "seed {seed}");
        assert!(words.starts_with("task 4 exited with code 7"), "seed {seed}: {words}");
        assert!(words.contains("restarted 2 times after a task failed"), "seed {seed}: {words}");
    }
}

#[test]
fn no_more_run_at_once_than_the_cap_whatever_goes_wrong() {
    for (seed, faults) in SEEDS.zip(HARMLESS.into_iter().cycle()) {
        let job = Job { at_once: Some(3), ..job(60, 1) };
        let mut world = World::new(seed, job, 4, faults, |index| index as u32 % 2);
        assert_eq!(world.run().0, 0, "seed {seed}");
        assert!((2..=3).contains(&world.most_at_once), "seed {seed}: {}", world.most_at_once);
    }
}

#[test]
fn failing_fast_leaves_most_tasks_unstarted() {
    for (seed, faults) in SEEDS.zip(HARMLESS.into_iter().cycle()) {
        let job = Job { fail_fast: true, ..job(1000, 1) };
        let mut world = World::new(seed, job, 4, faults, |index| if index == 20 { 9 } else { 0 });
        let (code, words) = world.run();
        assert_eq!((code, world.runs[20], world.runs[999]), (7, 2, 0), "seed {seed}");
        assert!(words.starts_with("task 20 ") && words.ends_with("cancelled"), "{words}");
    }
}

#[test]
fn nodes_that_refuse_everything_fail_the_job_with_their_reason() {
    let mut world = World::new(0, job(5, 0), 4, Faults { refusal: 1.0, ..Faults::NONE }, |_| 0);
    let (code, words) = world.run();
    assert_eq!(code, FAILURE);
    assert!(words.ends_with("is refused by its node: no room"), "{words}");
}

#[test]
fn a_million_tasks_need_little_state() {
    let faults = Faults { master_death: 0.0005, ..Faults::NONE };
    let mut world = World::new(0, job(1_000_000, 1), 100, faults, |i| u32::from(i % 100 == 0));
    assert_eq!(world.run().0, 0);
    assert!((0..).zip(&world.runs).all(|(index, &runs)| runs == 1 + u32::from(index % 100 == 0)));
    assert!(world.attempt > 1);
    assert!(world.longest_checkpoint < 4000, "{}", world.longest_checkpoint);
    assert!(world.most_remembered < 3000, "{}", world.most_remembered);
    assert!(world.asks < 100, "{}", world.asks);
}
