//! What a shard sends the others: gathered during a step, and posted as one batch each.

use crate::AskId;
use crate::ids::bits;
use crate::mail::{Batch, Mail, Offer, Post};
use crate::shared::Ticket;
use std::sync::Arc;

#[derive(Debug)]
pub(super) struct Peers {
    pub posts: Arc<[Post]>,
    outboxes: Vec<Batch>,
    /// The shards whose outbox has something in it.
    addressed: u64,
    /// Emptied batches from other shards, whose buffers serve again.
    spare: Vec<Batch>,
}

impl Peers {
    pub fn new(posts: Arc<[Post]>) -> Self {
        let outboxes = posts.iter().map(|_| Batch::default()).collect();
        Self { posts, outboxes, addressed: 0, spare: Vec::new() }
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
    pub fn offer(&mut self, offer: &Offer, shards: u64) {
        bits(shards).for_each(|shard| self.batch(shard).offers.push(offer.clone()));
    }

    #[inline(always)]
    pub fn ticket(&self, ask: AskId) -> Ticket<'_> {
        self.posts[ask.0.shard()].tickets.of(ask)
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
        self.addressed != 0
    }

    pub fn flush(&mut self) {
        for shard in bits(std::mem::take(&mut self.addressed)) {
            let batch =
                std::mem::replace(&mut self.outboxes[shard], self.spare.pop().unwrap_or_default());
            self.posts[shard].inbox.send(Mail::Batch(batch));
        }
    }

    pub fn recycle(&mut self, empty: Batch) {
        if self.spare.len() < 2 * self.count() {
            self.spare.push(empty);
        }
    }
}
