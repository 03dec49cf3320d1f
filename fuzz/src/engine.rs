//! Any operations on the engine, of one shard or several, against the model of its property tests.
//!
//! Each three bytes seed the tests' own generator of one event. So the fuzzer adds, drops, moves and
//! repeats whole events, and keeps the sequences that reach something new.

use crate::run::Run;
use crate::script::{self, Script};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Good input grants something.
pub fn check(bytes: &[u8]) -> bool {
    let Some((&[kind, first @ ..], events)) = bytes.as_chunks::<3>().0.split_first() else {
        return false;
    };
    let [alone, varied, promises, twice] = [1, 2, 4, 8].map(|bit| kind & bit != 0);
    let mut draws = TestRunner::new(ProptestConfig::default());
    let mut script: Script =
        draw(&mut draws, &script::start(if alone { 1..2 } else { 2..7 }, promises), &first);
    let event = script::event(alone, varied, promises);
    script.events.extend(events.iter().map(|seed| draw(&mut draws, &event, seed)));
    let run = Run::play(&script);
    if twice {
        run.check_replay(&script);
    }
    run.grants > 0
}

fn draw<S: Strategy>(runner: &mut TestRunner, strategy: &S, seed: &[u8]) -> S::Value {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    let spread =
        u128::from(hasher.finish()).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    *runner.rng() = TestRng::from_seed(RngAlgorithm::XorShift, &spread.to_le_bytes());
    strategy.new_tree(runner).unwrap().current()
}
