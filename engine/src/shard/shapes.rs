//! Sizes, interned as *shapes* and grouped into 32 *classes*.
//!
//! Brackets carry a bit per class. Closing a class, because not even its floor fits any node, takes
//! all its asks out of play at once, and opening it brings them back, at no cost per ask.

use super::lots::Lot;
use crate::ids::bits;
use crate::resources::Width;
use crate::slab::Slab;
use crate::{Error, RESOURCES, Resources};
use hashbrown::HashMap;

const CLASSES: usize = u32::BITS as usize;
/// While fewer classes than this are in use, each new shape gets one to itself.
const PRIVATE_CLASSES: usize = CLASSES / 2;

#[derive(Debug, Default)]
pub(super) struct Shape {
    pub size: Resources,
    /// Its class's bit.
    pub class: u32,
    /// The block that last had room for it, which most often still does.
    pub hint: Option<u32>,
    /// The lines and containers of this shape.
    users: u32,
    /// Whether it is known to fit no node.
    pub fits_nowhere: bool,
    /// Whether it is in `Shapes::watched`.
    pub watched: bool,
    /// Lines that wait for any node to have room for it.
    pub lot: Lot,
}

#[derive(Clone, Copy, Debug, Default)]
struct Class {
    /// No member is smaller than this in any resource.
    floor: Resources,
    /// The magnitude of its first member.
    magnitude: [u32; RESOURCES],
    members: u32,
}

#[derive(Debug)]
pub(super) struct Shapes {
    pub table: Slab<Shape>,
    index: HashMap<Resources, u32>,
    classes: [Class; CLASSES],
    /// The classes that may fit some node.
    pub open: u32,
    /// The shapes to look at when a node gains room.
    pub watched: Vec<u32>,
    width: Width,
}

impl Shapes {
    pub fn new(width: Width) -> Self {
        let (table, index, watched) = Default::default();
        Self { table, index, classes: [Class::default(); CLASSES], open: u32::MAX, watched, width }
    }

    /// The shape of a size. The caller must `hold` it.
    #[inline(always)]
    pub fn intern(&mut self, size: &Resources) -> Result<u32, Error> {
        self.index.get(size).copied().map_or_else(|| self.add(size), Ok)
    }

    #[cold]
    fn add(&mut self, size: &Resources) -> Result<u32, Error> {
        self.width.check(size)?;
        if *size == Resources::default() {
            return Err(Error::EmptyAsk);
        }
        let class = self.classify(size);
        let shape = self.table.claim(Shape::default);
        let watched = self.table[shape].watched;
        self.table[shape] = Shape { size: *size, class, watched, ..Shape::default() };
        self.index.insert(*size, shape);
        Ok(shape)
    }

    /// Puts a size in an empty class or with those most like it, and returns the class's bit.
    fn classify(&mut self, size: &Resources) -> u32 {
        let magnitude = size.0.map(|amount| u32::BITS - amount.leading_zeros());
        let plenty =
            self.classes.iter().filter(|class| class.members > 0).count() < PRIVATE_CLASSES;
        let distance = |class: &Class| match class.members {
            0 => u32::from(!plenty),
            _ => {
                let apart = (0..RESOURCES).map(|r| class.magnitude[r].abs_diff(magnitude[r]));
                2 * apart.sum::<u32>() + u32::from(plenty)
            }
        };
        let index = (0..CLASSES).min_by_key(|&index| distance(&self.classes[index])).unwrap_or(0);
        let class = &mut self.classes[index];
        if class.members == 0 {
            *class = Class { floor: *size, magnitude, members: 0 };
        }
        class.floor = class.floor.least(size);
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
        let Shape { size, class, lot, fits_nowhere, .. } = &mut self.table[shape];
        (*lot, *fits_nowhere) = (Lot::default(), false);
        self.classes[class.trailing_zeros() as usize].members -= 1;
        self.index.remove(size);
        self.table.free(shape);
    }

    pub fn floor(&self, class: u32) -> Resources {
        self.classes[class.trailing_zeros() as usize].floor
    }

    pub fn watch(&mut self, shape: u32) {
        if !std::mem::replace(&mut self.table[shape].watched, true) {
            self.watched.push(shape);
        }
    }

    /// Opens the classes that a node with this much free could serve.
    pub fn reopen(&mut self, free: &Resources) {
        for index in bits((!self.open).into()) {
            self.open |= u32::from(self.classes[index].floor.fits(free)) << index;
        }
    }
}
