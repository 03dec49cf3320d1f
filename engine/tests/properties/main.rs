//! The engine against a reference, on random clusters and events. `PROPTEST_CASES` and
//! `PROPTEST_RNG_SEED` make a longer or different run.

mod reference;
mod run;
mod script;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use run::Run;
use script::script;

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
        let (first, second) = (Run::play(&script), Run::play(&script));
        prop_assert_eq!(first.grants, second.grants);
        for (shard, replay) in first.shards.iter().zip(&second.shards) {
            prop_assert_eq!(shard.audit().compare_replay(&replay.audit()), None);
        }
    }
}
