//! What the names in a master's asks and blacklist mean. They are looked up again when nodes change.

use creel_client::{Label, Place};
use creel_wire::client::NodeContact;
use creel_wire::master::{Blacklist, Find, Found};
use creel_wire::{NodeId, RackId};
use hashbrown::{HashMap, HashSet};
use std::collections::BTreeSet;

/// The name of the row that has an ask's total.
pub const ANYWHERE: &str = "*";

/// In Hadoop a rack's name is a path, and a host's is not.
pub fn is_rack(name: &str) -> bool {
    name.starts_with('/')
}

/// The names that mean one node.
#[derive(Clone, Copy, Debug)]
pub struct Whereabouts<'a> {
    pub hosts: &'a [String],
    pub rack: &'a str,
}

#[derive(Debug, Default)]
pub struct Places {
    meanings: HashMap<String, Vec<Place>>,
    hosts: HashMap<NodeId, Vec<String>>,
    labels: HashMap<String, Label>,
    blacklist: BTreeSet<String>,
}

impl Places {
    pub fn len(&self) -> usize {
        self.meanings.len()
    }

    /// Nothing for a name that no joined node answers to.
    pub fn meaning(&self, name: &str) -> &[Place] {
        self.meanings.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn whereabouts<'a>(&'a self, node: &NodeContact, rack: &'a str) -> Whereabouts<'a> {
        Whereabouts { hosts: self.hosts.get(&node.id).map_or(&[], Vec::as_slice), rack }
    }

    /// The call that looks up those of these names that are new, if any is.
    pub fn question<'a>(&self, session: u32, names: impl Iterator<Item = &'a str>) -> Option<Find> {
        let new = names.filter(|name| *name != ANYWHERE && !self.meanings.contains_key(*name));
        let new = BTreeSet::from_iter(new).into_iter().map(String::from);
        let (racks, hosts): (Vec<_>, Vec<_>) = new.partition(|name| is_rack(name));
        (racks.len() + hosts.len() > 0).then_some(Find { session, hosts, racks })
    }

    pub fn learn(&mut self, question: Find, found: Found) {
        for (host, nodes) in question.hosts.into_iter().zip(found.hosts) {
            nodes.iter().for_each(|&node| self.hosts.entry(node).or_default().push(host.clone()));
            self.meanings.insert(host, nodes.into_iter().map(Place::Node).collect());
        }
        for (name, rack) in question.racks.into_iter().zip(found.racks) {
            self.meanings.insert(name, rack.into_iter().map(Place::Rack).collect());
        }
    }

    /// Drops what is known of hosts and racks.
    pub fn forget(&mut self) {
        (self.meanings, self.hosts) = Default::default();
    }

    /// An empty name means no label, and none at all the application's own.
    pub fn label(&self, name: Option<&str>) -> Option<Label> {
        match name.map(str::trim) {
            None => Some(Label::DEFAULT),
            Some("") => Some(Label::NONE),
            Some(name) => self.labels.get(name).copied(),
        }
    }

    pub fn learn_labels(&mut self, names: Vec<String>, numbers: Vec<u16>) {
        self.labels.extend(names.into_iter().zip(numbers.into_iter().map(Label)));
    }

    pub fn blacklisted(&self) -> impl ExactSizeIterator<Item = &str> {
        self.blacklist.iter().map(String::as_str)
    }

    /// Returns whether the list has changed.
    pub fn amend_blacklist(&mut self, additions: Vec<String>, removals: &[String]) -> bool {
        let mut has_changed = false;
        additions.into_iter().for_each(|name| has_changed |= self.blacklist.insert(name));
        removals.iter().for_each(|name| has_changed |= self.blacklist.remove(name));
        has_changed
    }

    pub fn bars(&self, node: Whereabouts<'_>) -> bool {
        self.blacklist.contains(node.rack)
            || node.hosts.iter().any(|host| self.blacklist.contains(host))
    }

    pub fn native_blacklist(&self, session: u32) -> Blacklist {
        let (mut nodes, mut racks) = (HashSet::<NodeId>::new(), HashSet::<RackId>::new());
        for &place in self.blacklisted().flat_map(|name| self.meaning(name)) {
            match place {
                Place::Node(node) => nodes.insert(node),
                Place::Rack(rack) => racks.insert(rack),
            };
        }
        Blacklist { session, nodes: Vec::from_iter(nodes), racks: Vec::from_iter(racks) }
    }
}
