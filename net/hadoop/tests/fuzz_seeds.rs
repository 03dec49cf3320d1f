//! A seed that is refused at once teaches the fuzzer nothing, so the seeds must be good input.

#[path = "../../../fuzz/fuzz_targets/hadoop.rs"]
mod hadoop;

#[test]
fn every_seed_is_good_and_no_cut_of_one_panics() {
    let readers: [fn(&[u8]) -> bool; 3] = [hadoop::ipc, hadoop::sasl, hadoop::credentials];
    for (target, read) in ["ipc", "sasl", "credentials"].into_iter().zip(readers) {
        let seeds = format!("{}/../../fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(seeds).unwrap() {
            let path = seed.unwrap().path();
            let bytes = std::fs::read(&path).unwrap();
            assert!(read(&bytes), "{path:?}");
            (0..bytes.len()).for_each(|cut| _ = read(&bytes[..cut]));
        }
    }
}
