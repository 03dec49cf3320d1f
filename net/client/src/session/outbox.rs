//! The asks, changes and releases that wait to be sent, and their cutting into frames.

use creel_wire::Error;
use creel_wire::allocate::{Allocate, Ask, Change, Place};
use zerocopy::little_endian::U64;

/// A frame takes no further record once it is this long, so that the manager can start on a large
/// batch before the end of it arrives, and serve others between its frames.
const FRAME_BYTES: usize = 128 << 10;

/// Its buffers are reused, so a steady stream allocates nothing.
#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Outbox {
    pub releases: Vec<U64>,
    pub asks: Vec<Ask>,
    pub places: Vec<Place>,
    pub changes: Vec<Change>,
    /// How many of each of those, in that order, the ledger has.
    noted: [usize; 4],
}

impl Outbox {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.releases.is_empty() && self.asks.is_empty() && self.changes.is_empty()
    }

    /// The records that have come since the last call.
    #[inline]
    pub fn take_news(&mut self) -> Allocate<'_> {
        let lengths = [self.releases.len(), self.asks.len(), self.places.len(), self.changes.len()];
        let [releases, asks, places, changes] = std::mem::replace(&mut self.noted, lengths);
        Allocate {
            progress: 0.0,
            releases: &self.releases[releases..],
            asks: &self.asks[asks..],
            places: &self.places[places..],
            changes: &self.changes[changes..],
        }
    }

    /// Empties itself into frames. No change leaves before the ask that it names.
    pub fn drain(
        &mut self,
        progress: f32,
        mut send: impl FnMut(&Allocate) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut releases, mut asks) = (&self.releases[..], &self.asks[..]);
        let (mut places, mut changes) = (&self.places[..], &self.changes[..]);
        while !(releases.is_empty() && asks.is_empty() && changes.is_empty()) {
            let mut room = FRAME_BYTES;
            let mut frame = Allocate { progress, ..Allocate::default() };
            frame.releases = fill(&mut releases, &mut room);
            let (mut ask_count, mut place_count) = (0, 0);
            while room > 0 && ask_count < asks.len() {
                let named = usize::from(asks[ask_count].places);
                room = room.saturating_sub(size_of::<Ask>() + named * size_of::<Place>());
                (ask_count, place_count) = (ask_count + 1, place_count + named);
            }
            (frame.asks, asks) = asks.split_at(ask_count);
            (frame.places, places) = places.split_at(place_count);
            frame.changes = fill(&mut changes, &mut room);
            send(&frame)?;
        }
        self.releases.clear();
        self.asks.clear();
        self.places.clear();
        self.changes.clear();
        self.noted = [0; _];
        Ok(())
    }
}

/// Takes records until they or the room run out.
fn fill<'a, T>(records: &mut &'a [T], room: &mut usize) -> &'a [T] {
    let (taken, rest) = records.split_at(records.len().min(room.div_ceil(size_of::<T>())));
    *records = rest;
    *room = room.saturating_sub(size_of_val(taken));
    taken
}
