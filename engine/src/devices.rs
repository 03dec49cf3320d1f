//! A node's GPUs. An ask takes whole ones, or a fraction that must fit on one.

use crate::ids::bits;

/// One GPU, in the units of its resource.
pub const DEVICE: u32 = 1000;
/// The most GPUs that a node can have.
pub const MAX_DEVICES: u32 = 32;

/// Which thousandths of each GPU are taken. A *mask* has a bit for each GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Devices {
    /// How many the node offers. Those beyond may still be in use, if it has shrunk.
    pub count: u32,
    /// Those that reservations hold, on which nothing counts as free.
    pub reserved: u32,
    taken: [u16; MAX_DEVICES as usize],
}

impl Devices {
    #[cfg(test)]
    pub fn new(count: u32) -> Self {
        Self { count, ..Self::default() }
    }

    /// What is free on each GPU that the node offers.
    pub fn free(&self) -> impl Iterator<Item = u32> + Clone {
        let free = |(device, &taken): (u32, &u16)| match self.reserved >> device & 1 {
            0 => DEVICE - u32::from(taken),
            _ => 0,
        };
        (0..self.count).zip(&self.taken).map(free)
    }

    pub fn without_reservations(self) -> Self {
        Self { reserved: 0, ..self }
    }

    pub fn used(&self) -> u32 {
        self.taken.iter().copied().map(u32::from).sum()
    }

    /// The largest ask that fits. Every smaller one does too, so one compare tests a node.
    pub fn largest(&self) -> u32 {
        let whole = self.free().filter(|&free| free == DEVICE).count() as u32;
        self.free().fold(whole * DEVICE, u32::max)
    }

    /// The first whole GPUs for an amount that fits, or the fullest that has room for a fraction.
    pub fn tightest(&self, amount: u32) -> u32 {
        let roomy = (0u32..).zip(self.free()).filter(|&(_, free)| free >= amount.min(DEVICE));
        match amount {
            1..DEVICE => roomy.min_by_key(|&(_, free)| free).map_or(0, |(device, _)| 1 << device),
            _ => roomy.take((amount / DEVICE) as usize).map(|(device, _)| 1 << device).sum(),
        }
    }

    /// The GPUs on which an amount will soonest fit, if enough are not reserved.
    pub fn emptiest(&self, amount: u32) -> Option<u32> {
        let mut open: Vec<_> =
            (0..self.count).filter(|device| self.reserved >> device & 1 == 0).collect();
        open.sort_by_key(|&device| self.taken[device as usize]);
        Some(open.get(..amount.div_ceil(DEVICE) as usize)?.iter().map(|device| 1 << device).sum())
    }

    /// What must end on the GPUs of a mask before an amount fits them, reserved or not.
    pub fn shortfall(&self, mask: u32, amount: u32) -> u32 {
        let over = |device: usize| {
            (u32::from(self.taken[device]) + amount.min(DEVICE)).saturating_sub(DEVICE)
        };
        bits(mask.into()).map(over).sum()
    }

    pub fn take(&mut self, mask: u32, amount: u32) {
        bits(mask.into()).for_each(|device| self.taken[device] += amount.min(DEVICE) as u16);
    }

    pub fn give(&mut self, mask: u32, amount: u32) {
        bits(mask.into()).for_each(|device| self.taken[device] -= amount.min(DEVICE) as u16);
    }
}
