//! The memory that masters make a desk keep. Each attempt's is bounded, but a user may have any
//! number of attempts. It is added up in the sweep, so the allocation path pays nothing for this.

use super::books::Attempt;
use super::{Desk, Ports};
use crate::limits::MAX_USER_DESK_BYTES;
use crate::message::Signal;
use hashbrown::HashMap;

/// About what the desk and the engine keep for an ask, and for a place that it prefers or avoids.
const ASK_BYTES: usize = 256;
const PLACE_BYTES: usize = 8;

impl Attempt {
    pub(super) fn hoard(&self) -> usize {
        let early = self.early.as_ref().map_or(0, |early| early.bytes);
        let asks = self.asks.len() * ASK_BYTES + (self.places + self.blacklisted) * PLACE_BYTES;
        self.session.channel.unacknowledged().len() + early + asks
    }
}

impl Desk {
    /// Fails the largest attempts of each user who has too much, until the rest fit.
    pub(super) fn fail_hoarders(&self, ports: &mut impl Ports) {
        let attempts = self.shelf.iter().filter_map(|books| Some((books, books.attempt.as_ref()?)));
        let mut attempts = Vec::from_iter(attempts);
        attempts.sort_by_cached_key(|(_, attempt)| attempt.hoard());
        let mut sums = HashMap::<_, usize>::new();
        for (books, attempt) in attempts {
            let sum = sums.entry(books.user).or_default();
            *sum += attempt.hoard();
            if *sum > MAX_USER_DESK_BYTES {
                let why = format!(
                    "its user's masters had over {} MiB of asks and unacknowledged updates",
                    MAX_USER_DESK_BYTES >> 20
                );
                ports.signal(books.number, Signal::Unresponsive { attempt: attempt.number, why });
            }
        }
    }
}
