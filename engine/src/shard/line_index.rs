//! Finding a line by its kind: a chained hash table, whose every step can be fetched ahead.

use super::kind::{Kind, Reach};
use super::lines::Line;
use crate::ids::NONE;
use crate::prefetch::prefetch;
use crate::slab::Slab;
use hashbrown::DefaultHashBuilder;
use std::hash::BuildHasher;

#[derive(Debug)]
pub(super) struct LineIndex {
    /// The first line of each chain. There are at least four times as many as lines, and a power of two.
    chains: Vec<u32>,
    hasher: DefaultHashBuilder,
}

impl Default for LineIndex {
    fn default() -> Self {
        Self { chains: vec![NONE; 16], hasher: DefaultHashBuilder::default() }
    }
}

impl LineIndex {
    #[inline(always)]
    pub fn hash(&self, kind: &Kind) -> u32 {
        let who = u128::from(kind.app) << 64 | u128::from(kind.shape) << 32;
        let word = who | u128::from(kind.priority as u32);
        (match &kind.reach {
            Reach::Anywhere => self.hasher.hash_one(word),
            Reach::Away { .. } => self.hasher.hash_one(!word),
            Reach::Near(near) => self.hasher.hash_one((word, near.places)),
        }) as u32
    }

    #[inline(always)]
    fn chain(&self, hash: u32) -> usize {
        hash as usize & (self.chains.len() - 1)
    }

    #[inline(always)]
    pub fn prefetch_chain(&self, hash: u32) {
        prefetch(&self.chains[self.chain(hash)]);
    }

    #[inline(always)]
    pub fn prefetch_line(&self, hash: u32, lines: &Slab<Line>) {
        lines.prefetch(self.chains[self.chain(hash)]);
    }

    #[inline(always)]
    pub fn find(&self, kind: &Kind, hash: u32, lines: &Slab<Line>) -> Option<u32> {
        let mut number = self.chains[self.chain(hash)];
        while lines.get(number)?.kind != *kind {
            number = lines[number].chained;
        }
        Some(number)
    }

    #[inline]
    pub fn insert(&mut self, number: u32, lines: &mut Slab<Line>) {
        if 4 * lines.len() > self.chains.len() {
            let doubled = vec![NONE; 2 * self.chains.len()];
            for mut old in std::mem::replace(&mut self.chains, doubled) {
                while old != NONE {
                    old = self.push(old, lines);
                }
            }
        }
        self.push(number, lines);
    }

    /// Puts a line at the front of its chain. Returns the line that followed it before.
    #[inline]
    fn push(&mut self, number: u32, lines: &mut Slab<Line>) -> u32 {
        let chain = self.chain(lines[number].hash);
        let first = std::mem::replace(&mut self.chains[chain], number);
        std::mem::replace(&mut lines[number].chained, first)
    }

    #[inline]
    pub fn remove(&mut self, number: u32, lines: &mut Slab<Line>) {
        let (chain, after) = (self.chain(lines[number].hash), lines[number].chained);
        let mut link = &mut self.chains[chain];
        while *link != number {
            let next = *link;
            link = &mut lines[next].chained;
        }
        *link = after;
    }
}
