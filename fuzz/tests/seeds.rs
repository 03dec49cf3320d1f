//! A seed that is refused at once teaches the fuzzer nothing, so all are good input but those named
//! `bad-*`, each of which once showed a fault.

use std::fs;
use std::path::Path;

#[test]
fn every_seed_is_taken_or_refused_as_its_name_says() {
    let mut wrong = Vec::new();
    for (target, check) in creel_fuzz::TARGETS {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(target);
        for seed in fs::read_dir(seeds).unwrap().map(Result::unwrap) {
            println!("{:?}", seed.path());
            let is_good = !seed.file_name().to_str().unwrap().starts_with("bad-");
            if check(&fs::read(seed.path()).unwrap()) != is_good {
                wrong.push(seed.path());
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_seeds_hold_a_frame_of_every_kind() {
    use creel_wire::frame::{Kind, MAX_BODY_BYTES, decode};

    let mut kinds = std::collections::BTreeSet::new();
    for seed in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/frames")).unwrap() {
        let mut input = fs::read(seed.unwrap().path()).unwrap()[..].into();
        while let Ok(Some(frame)) = decode(&mut input, MAX_BODY_BYTES) {
            kinds.insert(frame.kind as u8);
        }
    }
    // Those after it never leave a process.
    assert_eq!(kinds, (1..=Kind::Managers as u8).collect());
}
