//! Everything that more than one thread touches. Nothing here takes a lock.
//!
//! Each protocol has a loom test, which runs this same code on loom's atomics:
//! `RUSTFLAGS="--cfg loom" cargo test -p creel-engine --lib shared`.

mod allowance;
mod countdown;
mod hints;
mod mailbox;
mod tally;
mod ticket;
mod turn;

pub(crate) use allowance::Allowance;
pub(crate) use countdown::Countdown;
pub(crate) use hints::{Lifetime, Vacancy, WaterLine};
pub use mailbox::Mailbox;
pub(crate) use tally::Tally;
pub(crate) use ticket::{Ticket, Tickets, Word};
pub(crate) use turn::Turns;

#[cfg(loom)]
use loom::sync::atomic;
#[cfg(not(loom))]
use std::sync::atomic;

/// What all shards know about one queue, user or application.
#[derive(Debug, Default)]
pub(crate) struct Common {
    pub usage: Tally,
    pub water_line: WaterLine,
}

#[cfg(all(test, loom))]
mod models;
