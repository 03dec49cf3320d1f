//! A seed that is refused at once teaches the fuzzer nothing, so the seeds must follow the protocol.

#[path = "../../../fuzz/fuzz_targets/bodies.rs"]
mod bodies;

use bytes::BytesMut;
use creel_wire::channel::Channel;
use creel_wire::frame::{self, MAX_BODY_BYTES};
use std::collections::BTreeSet;

#[test]
fn the_seeds_hold_a_valid_frame_of_every_kind() {
    let mut kinds = BTreeSet::new();
    let seeds = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fuzz/seeds/frames");
    for seed in std::fs::read_dir(seeds).unwrap() {
        let path = seed.unwrap().path();
        let mut input = BytesMut::from(&std::fs::read(&path).unwrap()[..]);
        while let Some(frame) = frame::decode(&mut input, MAX_BODY_BYTES).unwrap() {
            let read = bodies::read_body(frame.kind, &frame.body, &mut Channel::new(0));
            assert_eq!(read, Ok(()), "{:?} in {path:?}", frame.kind);
            kinds.insert(frame.kind as u8);
        }
        assert!(input.is_empty(), "{path:?} is cut short");
    }
    assert_eq!(kinds, (1..=frame::Kind::Managers as u8).collect());
}
