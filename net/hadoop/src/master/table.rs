//! YARN's table of asks, as its master believes it to be.
//!
//! A row's count replaces the last one. It is counted down when a container is handed over, and not
//! when that is granted. So a count that was sent in ignorance of a grant does not add to it, as it
//! does in YARN, and a container that ends before it is handed over is simply still wanted.

use super::places::{Places, Whereabouts, is_rack};
use creel_client::{Label, Place, Row};
use creel_wire::Size;
use std::collections::BTreeMap;

/// What a master's rows are grouped by, and what each container repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub priority: i32,
    pub id: i64,
}

/// What each container of a key is to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub size: Size,
    pub label: Label,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub left: u32,
    /// YARN's `relaxLocality`: whether a node will do for being at this level alone.
    pub is_open: bool,
}

/// The rows of one key.
#[derive(Clone, Debug)]
pub struct Rows {
    /// As the `*` row has it.
    pub kind: Kind,
    pub total: Count,
    /// By host or rack. A rack that has been used up stays, since that bars its hosts.
    pub places: BTreeMap<String, Count>,
}

impl Default for Rows {
    fn default() -> Self {
        let kind = Kind { size: Size::default(), label: Label::DEFAULT };
        Self { kind, total: Count::default(), places: BTreeMap::new() }
    }
}

impl Rows {
    pub fn set_place(&mut self, name: String, count: Count) {
        match count.left {
            0 => self.places.remove(&name),
            _ => self.places.insert(name, count),
        };
    }

    /// Counts a container against the rows, if they want one of this kind there.
    pub fn take(&mut self, kind: Kind, node: Whereabouts<'_>) -> bool {
        if self.total.left == 0 || kind != self.kind {
            return false;
        }
        let rack = self.places.get(node.rack).copied();
        let host = node.hosts.iter().find(|host| self.places.contains_key(*host));
        let host = host.filter(|_| rack.is_none_or(|rack| rack.left > 0));
        if host.is_some() || rack.is_some_and(|rack| rack.is_open && rack.left > 0) {
            self.places.get_mut(node.rack).into_iter().for_each(|rack| rack.left -= 1);
        } else if !self.total.is_open || rack.is_some_and(|rack| !rack.is_open) {
            return false;
        }
        if let Some(host) = host {
            let count = self.places[host];
            self.set_place(host.clone(), Count { left: count.left - 1, ..count });
        }
        self.total.left -= 1;
        if self.total.left == 0 && self.places.values().all(|count| count.left == 0) {
            self.places.clear();
        }
        true
    }

    /// The rows that name a place which the cluster has, or none if they would change nothing.
    /// Waiting for a host that runs no agent would only lose time.
    pub fn native(&self, places: &Places) -> Vec<Row> {
        let (mut racks, mut nodes) = (Vec::new(), BTreeMap::<Place, u32>::new());
        for (name, count) in &self.places {
            for &place in places.meaning(name) {
                if is_rack(name) {
                    racks.push(Row { place, count: count.left, is_closed: !count.is_open });
                } else {
                    let left = nodes.entry(place).or_default();
                    *left = left.saturating_add(count.left);
                }
            }
        }
        let matters = |rack: &Row| match self.total.is_open {
            true => rack.is_closed || rack.count > 0,
            false => !rack.is_closed && rack.count > 0,
        };
        if nodes.is_empty() && !racks.iter().any(matters) {
            return Vec::new();
        }
        let nodes = nodes.into_iter().map(|(place, count)| Row { place, count, is_closed: false });
        // What is past the limit has its turn when these are used up.
        racks.into_iter().chain(nodes).take(Row::MAX).collect()
    }
}
