//! The engine against a reference, on random clusters and events. `PROPTEST_CASES` and
//! `PROPTEST_RNG_SEED` make a longer or different run.

mod reference;
mod run;
mod script;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use run::Run;
use script::{Script, event, start};
use std::ops::Range;

fn script(shards: Range<usize>, promises: bool) -> impl Strategy<Value = Script> {
    let alone = shards.end == 2;
    let events =
        any::<bool>().prop_flat_map(move |varied| vec(event(alone, varied, promises), 0..250));
    (start(shards, promises), events).prop_map(|(mut script, events)| {
        script.events.extend(events);
        script
    })
}

fn config() -> ProptestConfig {
    let config = ProptestConfig {
        failure_persistence: None,
        max_shrink_iters: 20_000,
        ..ProptestConfig::with_cases(60)
    };
    ProptestConfig { rng_seed: RngSeed::Fixed(1), ..config }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn one_shard_grants_in_the_order_of_the_policy(script in script(1..2, false)) {
        Run::play(&script);
    }

    #[test]
    fn many_shards_keep_every_rule_in_any_order_of_steps(script in script(2..7, false)) {
        Run::play(&script);
    }

    /// The reference knows nothing of these, so it checks only that no grant breaks a rule.
    #[test]
    fn reservations_gangs_and_preemption_break_no_rule(script in script(1..5, true)) {
        Run::play(&script);
    }

    #[test] fn the_same_events_give_the_same_grants(script in script(1..5, true)) {
        Run::play(&script).check_replay(&script);
    }
}
