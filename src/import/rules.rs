//! Placement rules, as both schedulers' rules come to be written.

use super::draft::Section;
use super::setting::Setting;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

pub const REQUESTED: &str = "{requested}";
pub const DEFAULT_QUEUE: &str = "root.default";

/// The full paths of the queues that are declared.
#[derive(Debug, Default)]
pub struct Tree {
    pub leaves: Paths,
    pub parents: Paths,
}

/// A set of paths, which can also be found by their ends.
#[derive(Debug, Default)]
pub struct Paths {
    all: BTreeSet<String>,
    by_last_name: HashMap<String, Vec<String>>,
}

impl std::ops::Deref for Paths {
    type Target = BTreeSet<String>;

    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

impl Paths {
    pub fn insert(&mut self, path: String) {
        if self.all.insert(path.clone()) {
            self.by_last_name.entry(last_name(&path).into()).or_default().push(path);
        }
    }

    /// The path that a name stands for: itself, or the only one that ends with it.
    pub fn find(&self, name: &str) -> Option<String> {
        let (namesakes, tail) = (self.by_last_name.get(last_name(name))?, format!(".{name}"));
        let mut found = namesakes.iter().filter(|path| path.ends_with(&tail));
        self.all
            .get(&rooted(name))
            .or_else(|| found.next().filter(|_| found.next().is_none()))
            .cloned()
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(_, name)| name)
}

impl Tree {
    pub fn has(&self, path: &str) -> bool {
        self.leaves.contains(path) || self.parents.contains(path)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    /// `users`, `groups` or `names`, and the one that it must be.
    pub conditions: Vec<(&'static str, String)>,
    /// With none, it rejects.
    pub queue: Option<String>,
    pub create: bool,
}

impl Rule {
    pub fn to(&self, queue: &str, create: bool) -> Self {
        Self { conditions: self.conditions.clone(), queue: Some(queue.into()), create }
    }

    /// Rules that make a user's queue only beneath one of `parents`, each named after a group.
    /// One rule for `{group}.{user}` would make the group's queue too.
    pub fn for_each_group<'a>(&self, parents: impl Iterator<Item = &'a String>) -> Vec<Self> {
        let rule = |parent: &String| {
            let group = ("groups", parent.rsplit_once('.')?.1.replace("_dot_", "."));
            let mut rule = self.to(&format!("{parent}.{{user}}"), true);
            match rule.conditions.iter().find(|(key, _)| *key == group.0) {
                Some(own) if *own != group => return None,
                Some(_) => {}
                None => rule.conditions.push(group),
            }
            Some(rule)
        };
        parents.filter_map(rule).collect()
    }

    /// Whether it might make a queue that takes its settings from this parent's template.
    pub fn creates_beneath(&self, parent: &str) -> bool {
        let Some(queue) = self.queue.as_ref().filter(|_| self.create) else { return false };
        let fixed = fixed_parent(queue);
        let has_varying_parent = queue.rfind('.').is_some_and(|at| queue[..at].contains('{'));
        queue == REQUESTED || fixed == parent || has_varying_parent && parent_of(parent) == fixed
    }

    /// Adds it to `rules`.
    pub fn write(&self, rules: &mut Vec<Section>, from: Option<&Rc<Setting>>) {
        let mut section = Section::new("placement", from);
        for (key, name) in &self.conditions {
            section.imply(key, vec![name.as_str()]);
        }
        match &self.queue {
            Some(queue) => section.imply("queue", queue.as_str()),
            None => section.imply("reject", true),
        }
        if self.create {
            section.imply("create", true);
        }
        rules.push(section);
        from.inspect(|from| from.carry(format_args!("placement rule {}", rules.len())));
    }
}

/// What `for_each_group` changes.
pub const ANY_GROUP: &str = "any of a user's groups matches, not only the primary one";

pub fn parent_of(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(parent, _)| parent)
}

/// The deepest parent in a pattern that is the same for every application.
pub fn fixed_parent(pattern: &str) -> &str {
    parent_of(pattern.split('{').next().unwrap_or(pattern))
}

pub fn rooted(path: &str) -> String {
    if path == "root" || path.starts_with("root.") { path.into() } else { format!("root.{path}") }
}
