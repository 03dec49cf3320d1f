//! What a shard sends the others: gathered during a step, and posted as one batch each.

use crate::ids::bits;
use crate::mail::{Batch, Mail, Offer, Post};
use crate::prefetch::prefetch_to_write;
use crate::shared::{Ticket, Word};
use crate::{AskId, ContainerId, Traffic};
use std::hint::select_unpredictable;
use std::sync::Arc;

#[derive(Debug)]
pub(super) struct Peers {
    id: usize,
    pub posts: Arc<[Post]>,
    outboxes: Vec<Batch>,
    /// The shards whose outbox has something in it.
    addressed: u64,
    /// Emptied batches from other shards, whose buffers serve again.
    spare: Vec<Batch>,
    pub traffic: Traffic,
    /// What is fetched in place of a ticket that is not wanted.
    idle_word: Word,
}

impl Peers {
    pub fn new(id: usize, posts: Arc<[Post]>) -> Self {
        let outboxes = posts.iter().map(|_| Batch::default()).collect();
        Self {
            id,
            posts,
            outboxes,
            addressed: 0,
            spare: Vec::new(),
            traffic: Traffic::default(),
            idle_word: Word::default(),
        }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.outboxes.len()
    }

    #[inline(always)]
    pub fn everyone(&self) -> u64 {
        u64::MAX >> (u64::BITS as usize - self.count())
    }

    #[inline(always)]
    pub fn batch(&mut self, shard: usize) -> &mut Batch {
        self.addressed |= 1 << shard;
        &mut self.outboxes[shard]
    }

    #[inline(always)]
    pub fn offer(&mut self, offer: Offer, shards: u64) {
        let Some(first) = bits(shards).next() else { return };
        bits(shards & (shards - 1)).for_each(|shard| self.batch(shard).offers.push(offer.clone()));
        self.batch(first).offers.push(offer);
    }

    /// The releases of this shard's own containers, which wait here as those of others' do.
    #[inline(always)]
    pub fn own_releases(&mut self) -> &mut Vec<ContainerId> {
        &mut self.outboxes[self.id].releases
    }

    #[inline(always)]
    pub fn ticket(&self, ask: AskId) -> Ticket<'_> {
        self.posts[ask.0.shard()].tickets.of(ask)
    }

    /// Fetches a ticket if it is wanted, with no branch on that.
    #[inline(always)]
    pub fn prefetch_ticket(&self, ask: AskId, is_wanted: bool) {
        let word = self.posts[ask.0.shard()].tickets.word(ask).unwrap_or(&self.idle_word);
        prefetch_to_write(select_unpredictable(is_wanted, word, &self.idle_word));
    }

    /// As `ticket`, for a caller that will change it.
    #[inline(always)]
    pub fn ticket_to_write(&mut self, ask: AskId) -> Ticket<'_> {
        self.traffic.shared_writes += 1;
        self.ticket(ask)
    }

    /// How many reservations an ask has on all shards.
    pub fn claims(&self, ask: AskId) -> Ticket<'_> {
        self.posts[ask.0.shard()].claims.of(ask)
    }

    /// Whether every shard has taken its mail.
    pub fn are_up_to_date(&self) -> bool {
        self.posts.iter().all(|post| post.inbox.is_empty())
    }

    pub fn has_unsent(&self) -> bool {
        self.addressed & !(1 << self.id) != 0
    }

    pub fn flush(&mut self) {
        for shard in bits(std::mem::take(&mut self.addressed) & !(1 << self.id)) {
            let batch =
                std::mem::replace(&mut self.outboxes[shard], self.spare.pop().unwrap_or_default());
            self.traffic.batches += 1;
            self.traffic.messages += batch.len() as u64;
            self.posts[shard].inbox.send(Mail::Batch(batch));
        }
    }

    pub fn recycle(&mut self, empty: Batch) {
        if self.spare.len() < 2 * self.count() {
            self.spare.push(empty);
        }
    }
}
