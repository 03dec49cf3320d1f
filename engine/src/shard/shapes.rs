//! Sizes with their selectors, interned as *shapes* and grouped into *classes*.
//!
//! Brackets carry a bit per class. Closing a class, because not even its floor fits any node, takes
//! all its asks out of play at once, and opening it brings them back, at no cost per ask.

use super::lots::Lot;
use crate::ids::bits;
use crate::resources::Width;
use crate::room::Room;
use crate::slab::Slab;
use crate::{Error, RESOURCES, Resources, Selector, Traits};
use hashbrown::{DefaultHashBuilder, HashTable};
use std::hash::BuildHasher;

const RECENT: usize = 1024;
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
const CLASSES: usize = 29;
/// In place of a class, for a gang. It never closes, since other shards may have the room.
pub(super) const GANG: u32 = 1 << CLASSES;
/// In place of a class, for a line that is parked until some node has room. It never opens, but
/// lets reservations and preemption find the line in its turn.
pub(super) const FOR_ROOM: u32 = GANG << 1;
/// The same for a line that is parked at a hard limit.
pub(super) const AT_LIMIT: u32 = GANG << 2;
/// How unlike two shapes are made by their selectors, where a doubling of one resource is 1.
const SELECTOR_DISTANCE: u32 = 8;
/// While fewer classes than this are in use, each new shape gets one to itself.
const PRIVATE_CLASSES: usize = CLASSES / 2;

#[derive(Debug, Default)]
#[repr(C, align(64))]
pub(super) struct Shape {
    pub size: Resources,
    pub selector: Selector,
    /// Its class's bit, or 0 while it is *beyond* every node that this shard has had.
    pub class: u32,
    /// The block that last had room for it, which most often still does.
    pub hint: Option<u32>,
    /// The lines and containers of this shape.
    users: u32,
    /// Whether it is known to fit no node.
    pub fits_nowhere: bool,
    /// Whether it is in `Shapes::watched`.
    pub watched: bool,
    /// The room's count of gains when no block before the hint had room for it.
    pub first_as_of: Option<u64>,
    /// Lines that wait for any node to have room for it.
    pub lot: Lot,
}

impl Shape {
    #[inline(always)]
    fn is(&self, size: &Resources, selector: Selector) -> bool {
        (self.size == *size) & (self.selector == selector)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Class {
    /// No member is smaller than this in any resource.
    floor: Resources,
    /// Takes every node that some member does.
    selector: Selector,
    /// The magnitude of its first member.
    magnitude: [u32; RESOURCES],
    members: u32,
}

#[derive(Debug)]
pub(super) struct Shapes {
    pub table: Slab<Shape>,
    index: HashTable<u32>,
    /// Guesses by a weak hash, which spare most asks the index.
    recent: [u32; RECENT],
    hasher: DefaultHashBuilder,
    gpu: Option<usize>,
    classes: [Class; CLASSES],
    /// The classes that may fit some node.
    pub open: u32,
    /// The shapes to look at when a node gains room.
    pub watched: Vec<u32>,
    width: Width,
}

impl Shapes {
    pub fn new(width: Width, gpu: Option<usize>) -> Self {
        let (table, index, hasher, watched) = Default::default();
        let classes = [Class::default(); CLASSES];
        let recent = [0; RECENT];
        Self { table, index, recent, hasher, gpu, classes, open: FOR_ROOM - 1, watched, width }
    }

    /// The shape of a size and selector. The caller must `hold` it.
    #[inline(always)]
    pub fn intern(
        &mut self,
        size: &Resources,
        selector: Selector,
        room: &Room,
    ) -> Result<u32, Error> {
        let word = u64::from(size.0[0]) << 32 | u64::from(size.0[1] ^ u32::from(selector.label));
        let place = (word.wrapping_mul(MIXER) >> (u64::BITS - RECENT.ilog2())) as usize;
        let recent = self.recent[place];
        if self.table.get(recent).is_some_and(|it| it.users > 0 && it.is(size, selector)) {
            return Ok(recent);
        }
        self.recent[place] = match self.find(size, selector) {
            Some(shape) => shape,
            None => self.add(*size, selector, room)?,
        };
        Ok(self.recent[place])
    }

    /// It builds no key, since copying a size that was just written stalls the processor.
    #[inline(always)]
    fn find(&self, size: &Resources, selector: Selector) -> Option<u32> {
        let is_it = |&shape: &u32| self.table[shape].is(size, selector);
        self.index.find(self.hasher.hash_one((size, selector)), is_it).copied()
    }

    #[cold]
    fn add(&mut self, size: Resources, selector: Selector, room: &Room) -> Result<u32, Error> {
        self.width.check_container(&size, self.gpu)?;
        let shape = self.table.claim(Shape::default);
        let watched = self.table[shape].watched;
        self.table[shape] = Shape { size, selector, watched, ..Shape::default() };
        let hash = |&shape: &u32| {
            self.hasher.hash_one((&self.table[shape].size, self.table[shape].selector))
        };
        self.index.insert_unique(hash(&shape), shape, hash);
        self.admit(shape, room);
        Ok(shape)
    }

    /// Gives a class to a shape that has none, if some node could hold it. Returns whether it did.
    pub fn admit(&mut self, shape: u32, room: &Room) -> bool {
        let Shape { size, selector, class, .. } = self.table[shape];
        let is_due = class == 0
            && self.find(&size, selector) == Some(shape)
            && room.largest_nodes(selector).any(|node| size.fits(node));
        if is_due {
            self.table[shape].class = self.classify(&size, selector);
        }
        is_due
    }

    /// Puts a shape in an empty class or with those most like it, and returns the class's bit.
    fn classify(&mut self, size: &Resources, selector: Selector) -> u32 {
        let magnitude = size.0.map(|amount| u32::BITS - amount.leading_zeros());
        let plenty =
            self.classes.iter().filter(|class| class.members > 0).count() < PRIVATE_CLASSES;
        let distance = |class: &Class| match class.members {
            0 => u32::from(!plenty),
            _ => {
                let apart = (0..RESOURCES).map(|r| class.magnitude[r].abs_diff(magnitude[r]));
                let elsewhere = SELECTOR_DISTANCE * u32::from(class.selector != selector);
                2 * (apart.sum::<u32>() + elsewhere) + u32::from(plenty)
            }
        };
        let index = (0..CLASSES).min_by_key(|&index| distance(&self.classes[index])).unwrap_or(0);
        let class = &mut self.classes[index];
        if class.members == 0 {
            *class = Class { floor: *size, selector, magnitude, members: 0 };
        }
        class.floor = class.floor.least(size);
        class.selector = if class.selector == selector { selector } else { Selector::ANY };
        class.members += 1;
        self.open |= 1 << index;
        1 << index
    }

    #[inline(always)]
    pub fn hold(&mut self, shape: u32) {
        self.table[shape].users += 1;
    }

    #[inline(always)]
    pub fn let_go(&mut self, shape: u32) {
        self.table[shape].users -= 1;
        if self.table[shape].users == 0 {
            self.remove(shape);
        }
    }

    #[cold]
    fn remove(&mut self, shape: u32) {
        let Shape { size, selector, class, lot, fits_nowhere, .. } = &mut self.table[shape];
        (*lot, *fits_nowhere) = (Lot::default(), false);
        bits((*class).into()).for_each(|class| self.classes[class].members -= 1);
        let hash = self.hasher.hash_one((&*size, *selector));
        self.index
            .find_entry(hash, |&other| other == shape)
            .expect("a shape in use is listed")
            .remove();
        self.table.free(shape);
    }

    /// What must fit some node if any member of a class does.
    pub fn floor(&self, class: u32) -> (Resources, Selector) {
        let Class { floor, selector, .. } = self.classes[class.trailing_zeros() as usize];
        (floor, selector)
    }

    pub fn watch(&mut self, shape: u32) {
        if !std::mem::replace(&mut self.table[shape].watched, true) {
            self.watched.push(shape);
        }
    }

    /// Opens the classes that such a node, with this much free, could serve.
    pub fn reopen(&mut self, traits: &Traits, free: &Resources) {
        for index in bits((!self.open % GANG).into()) {
            let Class { floor, selector, .. } = &self.classes[index];
            self.open |= u32::from(floor.fits(free) && selector.accepts(traits)) << index;
        }
    }
}
