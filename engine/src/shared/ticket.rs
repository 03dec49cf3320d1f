//! An ask that several shards can hold at once.
//!
//! Every holder keeps a copy in its own lines and grants from the one shared count, so no race can
//! grant too many. Once the count is zero the home withdraws the copies.

use super::Countdown;
use super::atomic::{AtomicU64, Ordering::*};
use crate::{AppId, Ask, AskId};
use std::time::Duration;

#[derive(Debug)]
pub(crate) struct Ticket {
    pub remaining: Countdown,
    holders: AtomicU64,
    pub id: AskId,
    pub app: AppId,
    pub ask: Ask,
    /// When its locality delay began.
    pub since: Duration,
}

impl Ticket {
    pub fn new(id: AskId, app: AppId, ask: Ask, since: Duration, holders: u64) -> Self {
        let (remaining, holders) = (Countdown::new(ask.count), AtomicU64::new(holders));
        Self { remaining, holders, id, app, ask, since }
    }

    /// The shards that hold it or have been sent it. Others may be adding more.
    pub fn holders(&self) -> u64 {
        self.holders.load(Relaxed)
    }

    /// Adds holders, and returns those that are new, to whom the caller must send it.
    ///
    /// This and `close` modify one word, so one of them is first. Either `close` sees the new
    /// holder, or this sees all that came before `close`, and the receiver finds the count at zero.
    pub fn enlist(&self, shards: u64) -> u64 {
        shards & !self.holders.fetch_or(shards, AcqRel)
    }

    /// The holders to withdraw it from, for a home that knows that the count is zero.
    pub fn close(&self) -> u64 {
        self.holders.fetch_or(0, AcqRel)
    }
}
