//! What leaves the cache.
//!
//! It is trimmed when it has grown and when an application ends, never when a container does: files
//! larger than the cache would then be fetched again between one task and the next.

use super::{Cache, Command, Entry};
use crate::localize::entry::{Owner, Place, Record};

impl Cache {
    /// Deletes what nobody can use again, and then the least recently used until the rest fit.
    pub(super) fn evict(&mut self) {
        let idle = self.entries.iter().filter(|(_, entry)| entry.holders == 0);
        let rank = |(&place, entry): (&Place, &Entry)| {
            (self.may_serve(place, &entry.record), entry.used, place)
        };
        let is_over = self.bytes > self.max_bytes;
        let mut idle = Vec::from_iter(idle.map(rank).filter(|&(serves, ..)| is_over || !serves));
        idle.sort_unstable();
        for (serves, _, place) in idle {
            if serves && self.bytes <= self.max_bytes {
                break;
            }
            self.remove(place);
        }
    }

    fn may_serve(&self, place: Place, Record { key, content, apps }: &Record) -> bool {
        let is_shared = || !matches!(key.owner, Owner::App(_)) && content.version.is_some();
        !apps.is_empty() || is_shared() && self.shelves[key].copies.last() == Some(&place)
    }

    fn remove(&mut self, place: Place) {
        let Record { key, content, .. } = self.entries.remove(&place).expect("it is idle").record;
        self.bytes -= content.bytes;
        self.shelf(&key).copies.retain(|&copy| copy != place);
        self.drop_if_bare(&key);
        self.commands.push_back(Command::Delete(place));
    }
}
