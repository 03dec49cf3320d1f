//! Finding a queue from the name that someone gave.

use super::Queues;
use crate::config::{DEFAULT_QUEUE, full_path};
use creel_wire::{Code, Error};

/// How many queues an error offers to choose from.
const SUGGESTIONS: usize = 20;

pub(super) fn last_name(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(_, name)| name)
}

/// Whether `name` is a path, or an end of it.
pub(super) fn is_called(path: &str, name: &str) -> bool {
    path.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

impl Queues {
    /// The queue with this path, with or without `root.`, or else the only one whose path ends so.
    pub fn find(&self, name: &str) -> Result<usize, Error> {
        self.only(name, false)
    }

    /// Likewise among the leaves. With no name, `root.default` or the only leaf.
    pub fn find_leaf(&self, name: Option<&str>) -> Result<usize, Error> {
        if let Some(name) = name {
            return self.only(name, true);
        }
        if let Some(queue) = self.at(DEFAULT_QUEUE).filter(|&queue| self[queue].is_leaf) {
            return Ok(queue);
        }
        // Or the first user's own queue would take everyone's work.
        let mut leaves = self.iter().filter(|(_, queue)| queue.is_leaf && !queue.is_made);
        match (leaves.next(), leaves.next()) {
            (Some((queue, _)), None) => Ok(queue),
            _ => Err(self.choose(Code::Invalid, "there is no default queue", &self.all(true))),
        }
    }

    /// The queue with this full path.
    pub(super) fn at(&self, path: &str) -> Option<usize> {
        self.by_path.get(path).copied().filter(|&queue| !self[queue].removed)
    }

    /// The queues that a name could mean.
    pub(super) fn called(&self, name: &str, leaves_only: bool) -> Vec<usize> {
        let suits = |&queue: &usize| !self[queue].removed && (self[queue].is_leaf || !leaves_only);
        if let Some(queue) = self.at(&full_path(name)).filter(suits) {
            return vec![queue];
        }
        let ends_so = |&queue: &usize| is_called(&self[queue].config.path, name);
        let namesakes = self.by_name.get(last_name(name)).into_iter().flatten();
        namesakes.copied().filter(suits).filter(ends_so).collect()
    }

    fn only(&self, name: &str, leaves_only: bool) -> Result<usize, Error> {
        let kind = if leaves_only { "leaf queue" } else { "queue" };
        match &self.called(name, leaves_only)[..] {
            &[queue] => Ok(queue),
            [] => {
                let problem = format!("no {kind} is called {name:?}");
                Err(self.choose(Code::NotFound, &problem, &self.all(leaves_only)))
            }
            several => Err(self.choose(
                Code::Invalid,
                &format!("several queues are called {name:?}"),
                several,
            )),
        }
    }

    fn all(&self, leaves_only: bool) -> Vec<usize> {
        self.iter().filter(|(_, queue)| queue.is_leaf || !leaves_only).map(|(at, _)| at).collect()
    }

    fn choose(&self, code: Code, problem: &str, choices: &[usize]) -> Error {
        if choices.is_empty() {
            return Error::new(
                code,
                format!("{problem}, and no placement rule makes one for this"),
            );
        }
        let paths = choices.iter().take(SUGGESTIONS).map(|&queue| self[queue].config.path.as_str());
        let more = if choices.len() > SUGGESTIONS { ", …" } else { "" };
        Error::new(
            code,
            format!("{problem}; name one of {}{more}", Vec::from_iter(paths).join(", ")),
        )
    }
}
