//! The tree of queues, and every rule about who and what may be in one. It does no I/O, so the
//! manager and the simulator share it.
//!
//! An application goes through [`Queues::place`], which changes nothing, then [`Queues::enter`]. It
//! waits while [`Queues::hold`] gives a reason, and then there is [`Queues::start`] and at last
//! [`Queues::leave`]. The caller adds it to the engine after `enter` and removes it before `leave`.
//!
//! ```
//! use creel_engine::{Cluster, Standard};
//! use creel_manager::queues::{Person, Queues, Request};
//! use creel_manager::{Config, QueueConfig};
//!
//! let batch = QueueConfig { max_running: Some(1), ..QueueConfig::new("root.batch") };
//! let config = Config { queues: vec![batch], ..Config::new("unused".into()) };
//! config.check()?;
//! let (mut engine, _shards) = Cluster::new(config.engine(), Standard)?;
//! let mut queues = Queues::new(&config, &mut engine);
//!
//! let placed = queues.place(&Person::new("alice"), &Request::default())?;
//! let mut first = queues.enter(&placed, "alice", &mut engine);
//! let second = queues.enter(&placed, "alice", &mut engine);
//! queues.start(&mut first);
//! assert_eq!(queues.hold(second).map(|hold| hold.limit), Some(1));
//! queues.leave(first);
//! assert_eq!(queues.hold(second), None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod lookup;
mod pattern;
mod placement;
mod refresh;
mod restore;
mod rules;
mod seats;
mod terms;
#[cfg(test)]
mod tests;

pub use access::Person;
pub use placement::{MAX_MADE, Placed, Request};
pub(crate) use restore::Override;
pub use seats::{Hold, Scope, Seat};
pub use terms::{Cap, Inherited, Terms};

use crate::{Config, QueueConfig};
use creel_engine::{Cluster, QueueId, QueueSpec, UserId, UserSpec};
use hashbrown::HashMap;
use std::sync::Arc;

/// The number of `root`.
pub const ROOT: usize = 0;

/// One queue.
#[derive(Debug)]
pub struct Queue {
    /// Its own settings.
    pub config: QueueConfig,
    /// What holds for an application in it, from its own settings and its ancestors'.
    pub terms: Arc<Terms>,
    /// Its id in the engine.
    pub engine: QueueId,
    /// The number of its parent.
    pub parent: Option<usize>,
    /// Whether it holds applications rather than queues.
    pub is_leaf: bool,
    /// Whether a placement rule made it.
    pub is_made: bool,
    /// The unfinished applications in it or beneath it.
    pub apps: u32,
    /// Those of them that have started.
    pub running: u32,
    /// Only users who have any are listed.
    running_by_user: HashMap<UserId, u32>,
    children: Vec<usize>,
    /// How many queues rules have made from its template.
    made: usize,
    /// `config.stopped`, until an admin says otherwise.
    stopped: bool,
    removed: bool,
}

impl Queue {
    fn new(
        config: QueueConfig,
        terms: Arc<Terms>,
        engine: QueueId,
        parent: Option<usize>,
        is_leaf: bool,
    ) -> Self {
        Self {
            terms,
            engine,
            parent,
            is_leaf,
            is_made: false,
            apps: 0,
            running: 0,
            running_by_user: HashMap::new(),
            children: Vec::new(),
            made: 0,
            stopped: config.stopped,
            removed: false,
            config,
        }
    }
}

/// The tree, indexed by queue number.
///
/// A path keeps its number for ever, so a finished application can still name a queue that a
/// refresh has removed. A parent's number is below its children's.
#[derive(Debug)]
pub struct Queues {
    config: Config,
    table: Vec<Queue>,
    /// Removed queues too.
    by_path: HashMap<String, usize>,
    /// By the last name in the path. Removed queues too.
    by_name: HashMap<String, Vec<usize>>,
    /// Removed queues too.
    by_engine: HashMap<QueueId, usize>,
    rules: rules::Index,
    users: Users,
}

#[derive(Debug, Default)]
struct Users {
    ids: HashMap<String, UserId>,
    names: Vec<String>,
}

impl Users {
    fn id(&mut self, name: &str) -> UserId {
        *self.ids.entry_ref(name).or_insert_with(|| {
            self.names.push(name.into());
            UserId(self.names.len() as u32 - 1)
        })
    }
}

impl std::ops::Index<usize> for Queues {
    type Output = Queue;

    fn index(&self, queue: usize) -> &Queue {
        &self.table[queue]
    }
}

impl Queues {
    /// Builds the tree on a fresh engine, from settings that have passed [`Config::check`].
    pub fn new(config: &Config, engine: &mut Cluster) -> Self {
        let mut queues = Self {
            config: config.clone(),
            table: Vec::new(),
            by_path: HashMap::new(),
            by_name: HashMap::new(),
            by_engine: HashMap::new(),
            rules: rules::Index::new(&config.rules),
            users: Users::default(),
        };
        let configs = config.all_queues();
        let parents = QueueConfig::parents(&configs);
        for queue in &configs {
            queues.add(queue.clone(), !parents.contains(queue.path.as_str()), engine);
        }
        queues
    }

    /// The settings in force: those of the start, with what refreshes have changed.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Every queue with its number, each followed by all that are beneath it.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Queue)> {
        let mut stack = vec![ROOT];
        std::iter::from_fn(move || {
            let number = stack.pop()?;
            stack.extend(self[number].children.iter().rev());
            Some((number, &self[number]))
        })
    }

    /// How many queues there have been.
    pub(crate) fn numbers(&self) -> usize {
        self.table.len()
    }

    /// A queue, then each of its ancestors, with their numbers.
    pub fn lineage(&self, queue: usize) -> impl Iterator<Item = (usize, &Queue)> {
        std::iter::successors(Some(queue), |&queue| self[queue].parent).map(|at| (at, &self[at]))
    }

    /// The queue that has this id in the engine.
    pub fn by_engine(&self, id: QueueId) -> Option<usize> {
        let is_it = |&queue: &usize| !self[queue].removed && self[queue].engine == id;
        self.by_engine.get(&id).copied().filter(is_it)
    }

    /// The name behind an id that this tree gave.
    pub fn user_name(&self, user: UserId) -> &str {
        &self.users.names[user.0 as usize]
    }

    /// Adds a queue whose parent is there.
    fn add(&mut self, config: QueueConfig, is_leaf: bool, engine: &mut Cluster) -> usize {
        let parent = self.at(config.parent());
        let number = self.by_path.get(&config.path).copied().unwrap_or(self.table.len());
        let spec = self.spec(&config);
        let id = match parent {
            Some(parent) => engine.add_queue(self[parent].engine, spec),
            None => engine.set_queue(QueueId::ROOT, spec).map(|()| QueueId::ROOT),
        };
        let (terms, id) =
            (self.terms_beneath(parent, &config, number), id.expect("the settings are checked"));
        self.list(Queue::new(config, terms, id, parent, is_leaf));
        self.by_engine.insert(id, number);
        if let Some(parent) = parent {
            self.table[parent].children.push(number);
        }
        number
    }

    /// Puts a queue in the table, under the number that its path has had if it has had one.
    fn list(&mut self, queue: Queue) -> usize {
        let number = *self.by_path.entry_ref(&queue.config.path).or_insert(self.table.len());
        if number == self.table.len() {
            self.by_name.entry_ref(lookup::last_name(&queue.config.path)).or_default().push(number);
            self.table.push(queue);
        } else {
            self.table[number] = queue;
        }
        number
    }

    fn spec(&mut self, config: &QueueConfig) -> QueueSpec {
        let users = config.users.iter().map(|(name, own)| {
            (self.users.id(name), UserSpec { weight: own.weight, maximum: own.maximum })
        });
        QueueSpec { users: users.collect(), ..config.spec() }
    }

    fn terms_beneath(
        &self,
        parent: Option<usize>,
        config: &QueueConfig,
        number: usize,
    ) -> Arc<Terms> {
        let above = parent.map(|parent| self[parent].terms.clone()).unwrap_or_default();
        Arc::new(above.beneath(config, number))
    }
}
