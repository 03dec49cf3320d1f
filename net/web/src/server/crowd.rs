//! The limits on connections, in all and from one machine.

use hashbrown::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(super) const MAX_CONNECTIONS: usize = 1024;
/// So that one machine cannot keep the others out.
const MAX_FROM_ONE: usize = 256;

#[derive(Clone, Debug, Default)]
pub(super) struct Crowd(Arc<Mutex<Counts>>);

#[derive(Debug, Default)]
struct Counts {
    all: usize,
    by_machine: HashMap<IpAddr, usize>,
}

/// One connection's place, until it is dropped.
#[derive(Debug)]
pub(super) struct Place(Crowd, IpAddr);

impl Crowd {
    pub fn enter(&self, from: IpAddr) -> Option<Place> {
        let mut counts = self.lock();
        if counts.all == MAX_CONNECTIONS || counts.by_machine.get(&from) == Some(&MAX_FROM_ONE) {
            return None;
        }
        counts.all += 1;
        *counts.by_machine.entry(from).or_default() += 1;
        Some(Place(self.clone(), from))
    }

    fn lock(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut counts = self.0.lock();
        counts.all -= 1;
        match counts.by_machine.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(counts.by_machine.remove(&self.1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_machine_cannot_take_every_place() {
        let crowd = Crowd::default();
        let fill =
            |last: u8| Vec::from_iter(std::iter::from_fn(|| crowd.enter([10, 0, 0, last].into())));
        let mut places = Vec::from_iter((1..=5).map(fill));
        assert_eq!(Vec::from_iter(places.iter().map(Vec::len)), [256, 256, 256, 256, 0]);
        places[0].pop();
        assert_eq!(fill(5).len(), 1);
    }
}
