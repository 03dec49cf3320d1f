//! Places that parties share, so that one who takes many keeps nobody else out.

use hashbrown::HashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;

/// A limited number of items, such as connections. There is always room for another, since past
/// the limit the party that has the most loses its oldest.
#[derive(Debug)]
pub struct Crowd<Party, Item> {
    /// Each one's items, by when they came.
    parties: HashMap<Party, BTreeMap<u64, Item>>,
    room: usize,
    entered: u64,
}

/// Where one item is in a [`Crowd`].
#[derive(Debug)]
pub struct Place<Party>(Party, u64);

impl<Party: Clone + Eq + Hash, Item> Crowd<Party, Item> {
    /// With room for this many.
    pub fn new(room: usize) -> Self {
        Self { parties: HashMap::new(), room, entered: 0 }
    }

    /// Adds an item. Gives its place, and any item that has made way for it.
    pub fn enter(&mut self, party: Party, item: Item) -> (Place<Party>, Option<Item>) {
        let ousted = if self.room == 0 { self.oust() } else { None };
        (self.room, self.entered) = (self.room - 1, self.entered + 1);
        self.parties.entry(party.clone()).or_default().insert(self.entered, item);
        (Place(party, self.entered), ousted)
    }

    /// Takes an item out, unless it has made way for another.
    pub fn leave(&mut self, Place(party, number): &Place<Party>) -> Option<Item> {
        let items = self.parties.get_mut(party)?;
        let item = items.remove(number)?;
        if items.is_empty() {
            self.parties.remove(party);
        }
        self.room += 1;
        Some(item)
    }

    /// How many a party has.
    pub fn count(&self, party: &Party) -> usize {
        self.parties.get(party).map_or(0, BTreeMap::len)
    }

    /// Each party's items.
    pub fn parties(&self) -> impl Iterator<Item = impl Iterator<Item = &Item> + Clone> {
        self.parties.values().map(BTreeMap::values)
    }

    fn oust(&mut self) -> Option<Item> {
        let oldest = self
            .parties
            .iter()
            .filter_map(|(party, items)| Some((party, items.len(), *items.first_key_value()?.0)));
        let (party, _, number) =
            oldest.max_by_key(|&(_, count, number)| (count, Reverse(number)))?;
        self.leave(&Place(party.clone(), number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whoever_has_most_makes_way() {
        let mut crowd = Crowd::new(3);
        let (anns, _) = crowd.enter("ann", 0);
        let (eves, ousted): (Vec<_>, Vec<_>) = (1..=4).map(|item| crowd.enter("eve", item)).unzip();
        assert_eq!(ousted, [None, None, Some(1), Some(2)]);
        assert_eq!(crowd.enter("bob", 5).1, Some(3));
        assert_eq!((crowd.leave(&eves[0]), crowd.leave(&anns)), (None, Some(0)));
        assert_eq!((crowd.enter("eve", 6).1, crowd.count(&"eve")), (None, 2));
    }
}
