//! Copies of other shards' asks.
//!
//! Whoever offers a copy also withdraws it, and mail between two shards keeps its order. So when an
//! ask is over, withdrawals follow the paths that its offers took, and no copy is left behind.

use super::Shard;
use super::intake::Origin;
use crate::ids::{NONE, bits, entry};
use crate::mail::{Note, Offer};
use crate::prefetch::prefetch;
use crate::{AskId, Policy};
use hashbrown::HashMap;

#[derive(Debug, Default)]
pub(super) struct Visitors {
    /// By home and slot there, the slot here or `NONE`.
    slots: Vec<Vec<u32>>,
    /// The shards that this one has passed a copy on to.
    pub passed_on: HashMap<AskId, u64>,
}

impl Visitors {
    #[inline(always)]
    fn slot(&self, ask: AskId) -> Option<&u32> {
        self.slots.get(ask.0.shard())?.get(ask.0.index() as usize)
    }

    #[inline(always)]
    fn set_slot(&mut self, ask: AskId, slot: u32) {
        let (slots, index) = (entry(&mut self.slots, ask.0.shard() as u32), ask.0.index() as usize);
        if slots.len() <= index {
            slots.resize(index + 1, NONE);
        }
        slots[index] = slot;
    }

    #[inline(always)]
    pub fn prefetch(&self, ask: AskId) {
        self.slot(ask).map(prefetch);
    }
}

impl<P: Policy> Shard<P> {
    /// Where this shard keeps an ask, its own or another's.
    #[inline(always)]
    pub(super) fn slot_of(&self, ask: AskId) -> Option<u32> {
        self.slot_like(ask).filter(|&slot| self.lines.asks[slot].id == ask)
    }

    /// Where this shard keeps any ask that has, or had, this one's slot at its home.
    #[inline(always)]
    fn slot_like(&self, ask: AskId) -> Option<u32> {
        let slot =
            if ask.0.shard() == self.id { ask.0.index() } else { *self.visitors.slot(ask)? };
        self.lines.asks.get(slot).filter(|waiting| waiting.line != NONE).map(|_| slot)
    }

    /// Takes a copy of an ask that another shard holds.
    #[inline(always)]
    pub(super) fn accept_offer(
        &mut self,
        Offer { id, app, ask, since, holders, for_members }: Offer,
    ) {
        let Some(app) = self.accounts.find(app) else { return };
        // An offer to one shard alone is an ask's first, so it cannot be over unless a withdrawal follows.
        let is_over = |shard: &Self| shard.peers.ticket(id).remaining() == 0;
        if !holders.is_power_of_two() && is_over(self) {
            return;
        }
        let known =
            self.slot_like(id).filter(|&slot| self.lines.asks[slot].id.0.shard() == id.0.shard());
        let known = known.inspect(|_| self.link_arrivals());
        match known {
            Some(slot) if self.lines.asks[slot].id == id => return self.add_holders(slot, holders),
            Some(_) if is_over(self) => return,
            // Its home has used the slot again, so the withdrawal is on its way.
            Some(older) => self.withdraw(older),
            None => {}
        }
        let shape = self
            .shapes
            .intern(&ask.size, ask.selector, &self.nodes.room)
            .expect("its home checked the size");
        let origin = if for_members { Origin::PeersGang(id) } else { Origin::Peer(id) };
        let slot = self.take_in(app, shape, origin, ask, since, holders);
        self.visitors.set_slot(id, slot);
    }

    /// Forgets a shared ask, and tells the shards that this one offered it to that it is over.
    #[inline(always)]
    pub(super) fn withdraw_offers(&mut self, ask: AskId, holders: u64) {
        if ask.0.shard() != self.id {
            self.visitors.set_slot(ask, NONE);
        }
        let offered = match ask.0.shard() == self.id {
            true => holders & !(1 << self.id | self.outreach.finisher),
            false if holders.is_power_of_two() => 0,
            false => self.visitors.passed_on.remove(&ask).unwrap_or(0),
        };
        bits(offered).for_each(|shard| self.peers.batch(shard).notes.push(Note::Withdraw(ask)));
    }
}
