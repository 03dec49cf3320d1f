//! Finding a few nodes with room that differ from each other, however many nodes there are.
//!
//! The nodes are the leaves of a crit-bit tree. A key is the node's traits, then the bits of its
//! free amounts interleaved (a Z-order, on a logarithmic scale), then its slot. So a subtree holds
//! similar nodes, and the most that it has free is a tight bound for a search. A sample divides
//! its quota evenly at each fork, so a rare kind of node is as likely to be seen as a common one,
//! and ten thousand idle nodes count as one.

use super::NodeState;
use crate::ids::entry;
use crate::slab::Slab;
use crate::{RESOURCES, Resources, Selector, Traits};

/// Where, among a key's bits, the interleaved amounts start.
const AMOUNTS: u32 = u64::BITS;
/// Where the digest of the GPUs starts.
const DIGEST: u32 = AMOUNTS + u64::BITS * RESOURCES as u32;
/// Where the slot starts. Nodes that agree up to here are twins.
const SLOT: u32 = DIGEST + u32::BITS;

#[derive(Clone, Copy, Debug)]
struct Key {
    traits: Traits,
    has_devices: bool,
    /// The largest ask that fits.
    room: Resources,
    /// Tells apart nearly all nodes whose GPUs are differently filled, in whichever order.
    digest: u32,
    slot: u32,
}

impl Key {
    fn head(&self) -> u64 {
        let Traits { label, lent, model } = self.traits;
        let [high, low] = label.to_be_bytes();
        u64::from_be_bytes([0, 0, 0, high, low, lent.into(), self.has_devices.into(), model])
    }

    /// A float's bits are a logarithmic scale. From 2 up, the exponents share their first bits.
    fn amount(&self, resource: usize) -> u64 {
        (f64::from(self.room.0[resource]) + 2.0).to_bits()
    }

    fn tail(&self) -> u64 {
        u64::from(self.digest) << u32::BITS | u64::from(self.slot)
    }

    fn bit(&self, at: u32) -> usize {
        let (word, bit) = match at {
            ..AMOUNTS => (self.head(), at),
            AMOUNTS..DIGEST => (
                self.amount((at - AMOUNTS) as usize % RESOURCES),
                (at - AMOUNTS) / RESOURCES as u32,
            ),
            DIGEST.. => (self.tail(), at - DIGEST),
        };
        (word << bit >> 63) as usize
    }

    /// The first bit in which the keys of two slots differ.
    fn first_difference(&self, other: &Key) -> u32 {
        let differ = |a: u64, b: u64| (a != b).then(|| (a ^ b).leading_zeros());
        let amounts = (0..RESOURCES).filter_map(|r| {
            Some(AMOUNTS + differ(self.amount(r), other.amount(r))? * RESOURCES as u32 + r as u32)
        });
        differ(self.head(), other.head())
            .or(amounts.min())
            .unwrap_or(DIGEST + (self.tail() ^ other.tail()).leading_zeros())
    }
}

#[derive(Clone, Copy, Debug)]
enum Link {
    Leaf(u32),
    Fork(u32),
}

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Fork {
    /// The first bit in which the keys beneath differ.
    at: u32,
    sides: [Link; 2],
    /// The most room beneath, by resource.
    most: Resources,
    /// The traits of every node beneath, if they are the same.
    traits: Option<Traits>,
}

#[derive(Debug, Default)]
pub(super) struct Index {
    root: Option<Link>,
    forks: Slab<Fork>,
    /// By slot.
    keys: Vec<Option<Key>>,
    /// The state of the generator that picks a side. Its seed is fixed, so samples repeat.
    coin: u64,
}

impl Index {
    /// Files a node that is not in the index. `room` is the largest ask that fits it.
    pub fn insert(&mut self, slot: u32, node: &NodeState, room: Resources) {
        let digest = node.devices.free().map(|free| free * free).sum();
        let key =
            Key { traits: node.traits, has_devices: node.devices.count > 0, room, digest, slot };
        *entry(&mut self.keys, slot) = Some(key);
        self.root = Some(match self.root {
            Some(root) => self.attach(root, &key, key.first_difference(self.nearest(root, &key))),
            None => Link::Leaf(slot),
        });
    }

    /// Forgets a node, if it is in the index.
    pub fn remove(&mut self, slot: u32) {
        if let Some(key) = self.keys.get_mut(slot as usize).and_then(Option::take) {
            self.root = self.root.and_then(|root| self.detach(root, &key));
        }
    }

    /// Offers nodes that have room to `take`, until it has taken `quota` of them or fewer, no two
    /// of them twins. If it takes none, every one was offered.
    pub fn sample(
        &mut self,
        size: &Resources,
        selector: Selector,
        quota: u32,
        take: impl FnMut(u32) -> bool,
    ) {
        let mut search = Search { index: self, size, selector, take, coin: self.coin };
        if let Some(root) = self.root {
            search.visit(root, quota);
        }
        self.coin = search.coin;
    }

    fn key(&self, slot: u32) -> &Key {
        self.keys[slot as usize].as_ref().expect("every leaf has a key")
    }

    fn most(&self, link: Link) -> &Resources {
        match link {
            Link::Leaf(slot) => &self.key(slot).room,
            Link::Fork(fork) => &self.forks[fork].most,
        }
    }

    /// A key that shares as many leading bits with this one as any does.
    fn nearest(&self, mut link: Link, key: &Key) -> &Key {
        loop {
            match link {
                Link::Leaf(slot) => return self.key(slot),
                Link::Fork(fork) => link = self.forks[fork].sides[key.bit(self.forks[fork].at)],
            }
        }
    }

    /// The subtree with a leaf for `key`, which parts from the others at bit `at`.
    fn attach(&mut self, link: Link, key: &Key, at: u32) -> Link {
        let most = self.most(link).most(&key.room);
        if let Link::Fork(fork) = link
            && self.forks[fork].at < at
        {
            let side = key.bit(self.forks[fork].at);
            self.forks[fork].sides[side] = self.attach(self.forks[fork].sides[side], key, at);
            self.forks[fork].most = most;
            return link;
        }
        let mut sides = [link; 2];
        sides[key.bit(at)] = Link::Leaf(key.slot);
        let traits = (at >= AMOUNTS).then_some(key.traits);
        Link::Fork(self.forks.insert(Fork { at, sides, most, traits }))
    }

    /// What is left of the subtree without the leaf for `key`.
    fn detach(&mut self, link: Link, key: &Key) -> Option<Link> {
        let Link::Fork(fork) = link else { return None };
        let Fork { at, sides, .. } = self.forks[fork];
        let (side, other) = (key.bit(at), sides[1 - key.bit(at)]);
        let Some(rest) = self.detach(sides[side], key) else {
            self.forks.free(fork);
            return Some(other);
        };
        self.forks[fork].sides[side] = rest;
        self.forks[fork].most = self.most(rest).most(self.most(other));
        Some(link)
    }
}

struct Search<'a, F> {
    index: &'a Index,
    size: &'a Resources,
    selector: Selector,
    take: F,
    coin: u64,
}

impl<F: FnMut(u32) -> bool> Search<'_, F> {
    /// How many nodes of the subtree were taken.
    fn visit(&mut self, link: Link, quota: u32) -> u32 {
        let fork = match link {
            Link::Fork(fork) => &self.index.forks[fork],
            Link::Leaf(slot) => {
                let key = self.index.key(slot);
                let serves = self.size.fits(&key.room) && self.selector.accepts(&key.traits);
                return u32::from(serves && (self.take)(slot));
            }
        };
        if !self.size.fits(&fork.most) || fork.traits.is_some_and(|t| !self.selector.accepts(&t)) {
            return 0;
        }
        let (quota, first) = if fork.at >= SLOT { (1, 0) } else { (quota, self.toss()) };
        let (first, second) = (fork.sides[first], fork.sides[1 - first]);
        let alone = quota == 1 || !self.size.fits(self.index.most(second));
        let taken = self.visit(first, if alone { quota } else { quota.div_ceil(2) });
        if taken == quota { taken } else { taken + self.visit(second, quota - taken) }
    }

    /// The top bit of Knuth's 64-bit linear congruential generator.
    fn toss(&mut self) -> usize {
        self.coin = self.coin.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.coin >> 63) as usize
    }
}
