//! Seeded batches, with a store in memory to say what they should leave.

use creel_store::{Batch, Contents, MemoryStore, Store};

pub fn put(key: &str, value: impl Into<Vec<u8>>) -> Batch {
    let mut batch = Batch::new();
    batch.put(key, value);
    batch
}

pub fn new_work(key: &str, value: impl Into<Vec<u8>>) -> Batch {
    let mut batch = Batch::new_work();
    batch.put(key, value);
    batch
}

pub fn contents(pairs: &[(&str, &str)]) -> Contents {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

pub struct Model {
    random: fastrand::Rng,
    expected: MemoryStore,
}

impl Model {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), expected: MemoryStore::new() }
    }

    /// Commits `count` batches over a few dozen keys, with values of up to `largest` bytes.
    pub fn churn(&mut self, store: &mut dyn Store, count: usize, largest: usize) {
        for _ in 0..count {
            let mut batch = Batch::new();
            for _ in 0..self.random.usize(0..4) {
                // Some keys change so seldom that compaction must carry them along.
                let spread = self.random.u8(1..40);
                let key = vec![self.random.u8(..spread); usize::from(spread % 2)];
                match self.random.u8(..5) {
                    0 => batch.delete(key),
                    _ => batch.put(key, vec![self.random.u8(..); self.random.usize(..=largest)]),
                };
            }
            self.commit(store, &batch);
        }
    }

    pub fn commit(&mut self, store: &mut dyn Store, batch: &Batch) {
        store.commit(batch).unwrap();
        self.expected.commit(batch).unwrap();
    }

    #[track_caller]
    pub fn check(&mut self, store: &mut dyn Store) {
        assert!(
            store.load().unwrap() == self.expected.load().unwrap(),
            "the store differs from the model"
        );
    }
}
