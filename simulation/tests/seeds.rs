//! The seeds that every test run covers.

use creel_simulation::{Counts, Failure, Fault, Run, Simulator};

fn passed(run: Result<Run, Failure>) -> Run {
    run.unwrap_or_else(|failure| panic!("{failure}"))
}

#[test]
fn three_hundred_seeds_pass_and_meet_every_fault() {
    let simulator = Simulator::new().unwrap();
    let met: Counts = (0..300).flat_map(|seed| passed(simulator.run(seed)).counts).collect();
    let faults = Fault::ALL.map(|fault| format!("fault: {fault:?}"));
    let effects = [
        "job: Succeeded",
        "job: Failed",
        "job: Killed",
        "stop: Preempted",
        "stop: Drained",
        "stop: NodeLost",
        "submission refused",
        "task run again",
    ];
    for what in faults.iter().map(String::as_str).chain(effects) {
        assert!(met.contains_key(what), "no seed had {what:?}");
    }
}

#[test]
fn a_seed_repeats_to_the_byte() {
    let simulator = Simulator::new().unwrap();
    (300..350).for_each(|seed| drop(passed(simulator.run_twice(seed))));
}
