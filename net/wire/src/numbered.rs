//! A map for keys that count up, as those of asks and containers do.
//!
//! A key's low bits name its slot in a ring. So new entries are written side by side, and any entry
//! is one cache line away, at an address that can be fetched ahead. An entry that outlasts a whole
//! lap moves to a hash map, which also bounds what keys that do not count up can cost.

use crate::prefetch::prefetch_briefly;
use hashbrown::HashMap;
use std::marker::PhantomData;

const FIRST_SLOTS: usize = 4;

/// Values by a key of 64 bits. Its entries come in no particular order.
#[derive(Clone, Debug)]
pub struct Numbered<K, V> {
    /// None, or a power of two. A vacant slot has a key that belongs in another.
    ring: Box<[(u64, V)]>,
    len: usize,
    /// No key in `lapped` is higher.
    highest_lapped: u64,
    lapped: Option<Box<HashMap<u64, V>>>,
    keys: PhantomData<K>,
}

impl<K, V> Default for Numbered<K, V> {
    fn default() -> Self {
        Self { ring: Box::default(), len: 0, highest_lapped: 0, lapped: None, keys: PhantomData }
    }
}

#[inline]
fn vacancy(slot: usize) -> u64 {
    !(slot as u64)
}

impl<K: Copy + From<u64> + Into<u64>, V: Copy> Numbered<K, V> {
    /// How many entries it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Starts to bring a key's slot into the cache.
    #[inline]
    pub fn prefetch(&self, key: K) {
        if let Some(slot) = self.ring.get(self.slot(key.into())) {
            prefetch_briefly(slot);
        }
    }

    /// A key's value.
    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        let key = key.into();
        match self.ring.get(self.slot(key))? {
            (found, value) if *found == key => Some(value),
            _ => self.lapped.as_ref().filter(|_| key <= self.highest_lapped)?.get(&key),
        }
    }

    /// A key's value, to change.
    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let key = key.into();
        match self.ring.get_mut(self.slot(key))? {
            (found, value) if *found == key => Some(value),
            _ => self.lapped.as_mut().filter(|_| key <= self.highest_lapped)?.get_mut(&key),
        }
    }

    /// Adds an entry, or replaces its value.
    #[inline(always)]
    pub fn insert(&mut self, key: K, value: V) {
        let (key, slot) = (key.into(), self.slot(key.into()));
        let is_sparse = self.is_sparse();
        match self.ring.get_mut(slot) {
            Some(entry) if is_sparse && entry.0 == vacancy(slot) && key > self.highest_lapped => {
                *entry = (key, value);
                self.len += 1;
            }
            // Only the copy then needs an address, and the value goes from registers to its slot.
            _ => self.insert_slowly(&(key, value)),
        }
    }

    /// Takes an entry out.
    #[inline]
    pub fn remove(&mut self, key: K) -> Option<V> {
        let (key, slot) = (key.into(), self.slot(key.into()));
        let value = match self.ring.get_mut(slot)? {
            (found, value) if *found == key => {
                *found = vacancy(slot);
                *value
            }
            _ => self.lapped.as_mut().filter(|_| key <= self.highest_lapped)?.remove(&key)?,
        };
        self.len -= 1;
        Some(value)
    }

    /// Every entry.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        let ring = self.ring.iter().enumerate().filter(|(slot, entry)| entry.0 != vacancy(*slot));
        let lapped = self.lapped.iter().flat_map(|lapped| lapped.iter());
        let ring = ring.map(|(_, (key, value))| (key, value));
        ring.chain(lapped).map(|(&key, value)| (key.into(), value))
    }

    /// Every value.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    #[inline]
    fn slot(&self, key: u64) -> usize {
        key as usize & self.ring.len().wrapping_sub(1)
    }

    /// With lifetimes at random, about one entry in seven outlasts a ring that is half full.
    #[inline]
    fn is_sparse(&self) -> bool {
        self.len * 2 < self.ring.len()
    }

    #[inline(never)]
    fn insert_slowly(&mut self, &(key, value): &(u64, V)) {
        if let Some(old) = self.get_mut(key.into()) {
            *old = value;
            return;
        }
        if !self.is_sparse() {
            self.grow(value);
        }
        let slot = self.slot(key);
        let (old_key, old) = std::mem::replace(&mut self.ring[slot], (key, value));
        if old_key != vacancy(slot) {
            self.highest_lapped = self.highest_lapped.max(old_key);
            self.lapped.get_or_insert_default().insert(old_key, old);
        }
        self.len += 1;
    }

    /// Keys that had slots of their own still do in a ring of twice the size.
    #[cold]
    fn grow(&mut self, filler: V) {
        let slots = 0..(self.ring.len() * 2).max(FIRST_SLOTS);
        let old =
            std::mem::replace(&mut self.ring, slots.map(|at| (vacancy(at), filler)).collect());
        for (_, &entry) in old.iter().enumerate().filter(|(at, entry)| entry.0 != vacancy(*at)) {
            self.ring[self.slot(entry.0)] = entry;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn it_agrees_with_a_plain_map_whatever_the_keys() {
        let patterns: [fn(u64) -> u64; 5] =
            [|n| n, |n| !n, |n| n << 20, |n| n % 300, |n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)];
        for key_of in patterns {
            let mut rng = fastrand::Rng::with_seed(1);
            let (mut map, mut plain) = (Numbered::<u64, u64>::default(), BTreeMap::new());
            for turn in 0..5000 {
                map.insert(key_of(turn), turn);
                plain.insert(key_of(turn), turn);
                let [read, changed, gone] = [(); 3].map(|()| key_of(rng.u64(..turn + 9)));
                assert_eq!(map.get(read), plain.get(&read));
                map.get_mut(changed).into_iter().for_each(|value| *value += 1);
                plain.entry(changed).and_modify(|value| *value += 1);
                for gone in [gone, key_of(turn.saturating_sub(rng.u64(..20)))] {
                    assert_eq!(map.remove(gone), plain.remove(&gone));
                }
                assert_eq!(map.len(), plain.len());
            }
            assert!(map.lapped.is_some() && map.ring.len() <= 4 * 5000);
            assert_eq!(BTreeMap::from_iter(map.iter().map(|(key, &value)| (key, value))), plain);
        }
    }
}
