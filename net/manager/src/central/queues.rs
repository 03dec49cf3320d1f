//! The tree of queues, by name.

use crate::QueueConfig;
use crate::bounds::Cap;
use creel_engine::{Cluster, QueueId};
use creel_wire::{Code, Error};
use hashbrown::HashMap;
use std::sync::Arc;

const DEFAULT: &str = "root.default";
/// How many queues an error offers to choose from.
const SUGGESTIONS: usize = 20;

#[derive(Debug)]
pub(super) struct Queue {
    pub config: QueueConfig,
    pub engine: QueueId,
    pub parent: Option<usize>,
    pub is_leaf: bool,
    /// The hard limits over an application in it.
    pub caps: Arc<[Cap]>,
    /// The unfinished applications directly in it.
    pub apps: u64,
}

#[derive(Debug)]
pub(super) struct Queues {
    /// Parents first.
    pub table: Vec<Queue>,
    by_path: HashMap<String, usize>,
}

impl Queues {
    /// Builds the tree from settings that have been checked.
    pub fn new(configs: &[QueueConfig], engine: &mut Cluster) -> Self {
        let mut queues = Self { table: Vec::new(), by_path: HashMap::new() };
        let default = configs.is_empty().then(|| QueueConfig::new(DEFAULT));
        for config in [QueueConfig::new("root")].iter().chain(configs).chain(&default) {
            queues.add(config.clone(), engine);
        }
        queues
    }

    fn add(&mut self, config: QueueConfig, engine: &mut Cluster) {
        let parent = self.by_path.get(config.parent()).copied();
        let (mut id, mut caps) = (QueueId::ROOT, Vec::new());
        if let Some(parent) = parent.map(|parent| &mut self.table[parent]) {
            parent.is_leaf = false;
            id = engine.add_queue(parent.engine, config.spec()).expect("the settings are checked");
            caps.extend_from_slice(&parent.caps);
        }
        caps.extend([(false, config.maximum), (true, config.user_maximum)].into_iter().filter_map(
            |(per_user, quota)| {
                let whose = if per_user { "a user's maximum in" } else { "the maximum of" };
                Some(Cap {
                    name: format!("{whose} queue {}", config.path),
                    quota: quota?,
                    queue: self.table.len(),
                    per_user,
                })
            },
        ));
        self.by_path.insert(config.path.clone(), self.table.len());
        self.table.push(Queue {
            config,
            engine: id,
            parent,
            is_leaf: true,
            caps: caps.into(),
            apps: 0,
        });
    }

    /// The leaf with this path, or whose path alone ends with this name. With no name, the
    /// default queue or the only leaf.
    pub fn find_leaf(&self, name: Option<&str>) -> Result<usize, Error> {
        let exact = self.by_path.get(name.unwrap_or(DEFAULT)).copied();
        if let Some(queue) = exact.filter(|&queue| self.table[queue].is_leaf) {
            return Ok(queue);
        }
        let leaves = || (0..self.table.len()).filter(|&queue| self.table[queue].is_leaf);
        let tail = name.map_or(String::new(), |name| format!(".{name}"));
        let matches: Vec<_> =
            leaves().filter(|&q| self.table[q].config.path.ends_with(&tail)).collect();
        let (code, problem, choices) = match (name, &matches[..]) {
            (_, &[queue]) => return Ok(queue),
            (None, _) => (Code::Invalid, "there is no default queue".into(), matches),
            (Some(name), []) => {
                (Code::NotFound, format!("no leaf queue is called {name:?}"), leaves().collect())
            }
            (Some(name), _) => {
                (Code::Invalid, format!("several queues are called {name:?}"), matches)
            }
        };
        let paths =
            choices.iter().take(SUGGESTIONS).map(|&queue| self.table[queue].config.path.as_str());
        let more = if choices.len() > SUGGESTIONS { ", …" } else { "" };
        Err(Error::new(
            code,
            format!("{problem}; name one of {}{more}", paths.collect::<Vec<_>>().join(", ")),
        ))
    }
}
