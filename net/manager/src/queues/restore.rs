//! Finding the queues of stored applications in a tree whose settings may have changed.

use super::{Queue, Queues, Seat};
use crate::QueueConfig;
use creel_engine::Cluster;
use serde::{Deserialize, Serialize};

/// A queue's state, where an admin has made it another than its settings give.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Override {
    path: String,
    stopped: bool,
    /// Whether it is a leaf that a rule made.
    is_made: bool,
}

impl Queues {
    pub(crate) fn overrides(&self) -> Vec<Override> {
        let changed = self.iter().map(|(_, queue)| queue).filter(|q| q.stopped != q.config.stopped);
        let of = |queue: &Queue| Override {
            path: queue.config.path.clone(),
            stopped: queue.stopped,
            is_made: queue.is_made && queue.is_leaf,
        };
        changed.map(of).collect()
    }

    pub(crate) fn restore_overrides(&mut self, overrides: &[Override], engine: &mut Cluster) {
        for Override { path, stopped, is_made } in overrides {
            let queue = if *is_made { self.make_again(path, engine).ok() } else { self.at(path) };
            queue.into_iter().for_each(|queue| self.table[queue].stopped = *stopped);
        }
    }

    /// Counts a stored application as unfinished in its leaf, or says why there can be no such leaf.
    ///
    /// One that has left the settings is made again, stopped, so that a slip there kills nothing.
    pub(crate) fn enter_again(
        &mut self,
        path: &str,
        was_made: bool,
        user: &str,
        engine: &mut Cluster,
    ) -> Result<Seat, String> {
        let has_left = self.at(path).is_none() && !was_made;
        let queue = self.make_again(path, engine)?;
        if has_left {
            tracing::warn!(
                "queue {path} has left the configuration; it stays, stopped, for its applications"
            );
            let queue = &mut self.table[queue];
            (queue.stopped, queue.config.stopped) = (true, true);
        }
        let seat = Seat { queue, user: self.users.id(user), running: false };
        self.count(seat, 1);
        Ok(seat)
    }

    fn make_again(&mut self, path: &str, engine: &mut Cluster) -> Result<usize, String> {
        let nearest = self.nearest(path);
        let Queue { config: QueueConfig { path: found, .. }, is_leaf, .. } = &self[nearest];
        match (found == path, is_leaf) {
            (true, false) => Err(format!("its queue {path} has become a parent")),
            (false, true) => {
                Err(format!("its queue {path} is gone, and {found} has become a leaf"))
            }
            _ => Ok(self.make(path, engine)),
        }
    }

    /// The seat of an application that is over, which counts nowhere. Its queue may be gone.
    pub(crate) fn former_seat(&mut self, path: &str, user: &str) -> Seat {
        let queue = self.by_path.get(path).copied().unwrap_or_else(|| self.remember(path));
        Seat { queue, user: self.users.id(user), running: false }
    }

    /// Gives a number to a path, as if a refresh had removed its queue.
    fn remember(&mut self, path: &str) -> usize {
        let config = QueueConfig::new(path);
        let parent = match self.by_path.get(config.parent()) {
            Some(&parent) => parent,
            None if config.parent().is_empty() => super::ROOT,
            None => self.remember(config.parent()),
        };
        let Queue { terms, engine, .. } = &self[parent];
        let queue = Queue::new(config, terms.clone(), *engine, Some(parent), true);
        self.list(Queue { removed: true, ..queue })
    }

    fn nearest(&self, path: &str) -> usize {
        let mut above = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        above.find_map(|path| self.at(path)).unwrap_or(super::ROOT)
    }
}
