mod access;
mod limits;
mod placement;
mod refresh;

use super::*;
use crate::{Acl, Quota, Rule};
use creel_engine::{Shard, Standard};
use creel_wire::client::QueueState;
use creel_wire::{Code, Error};

struct Rig {
    queues: Queues,
    engine: Cluster,
    shard: Shard<Standard>,
}

fn names(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}

/// From a name and then groups.
fn person(text: &str) -> Person {
    let mut groups = names(text);
    Person { name: groups.remove(0), groups, privileged: false }
}

fn users(list: &str) -> Acl {
    Acl { users: names(list), groups: Vec::new() }
}

/// From paths without `root.`. One that ends with `/` has an empty template.
fn tree(list: &str) -> Config {
    let queue = |path: &str| QueueConfig {
        template: path.ends_with('/').then(|| QueueConfig::new("").into()),
        ..QueueConfig::new(format!("root.{}", path.trim_end_matches('/')))
    };
    Config { queues: list.split_whitespace().map(queue).collect(), ..Config::new("".into()) }
}

fn to(pattern: &str) -> Rule {
    Rule { queue: Some(pattern.into()), ..Rule::default() }
}

fn making(pattern: &str) -> Rule {
    Rule { create: true, ..to(pattern) }
}

/// An empty name is none.
fn naming(queue: &str) -> Request<'_> {
    Request { queue: Some(queue).filter(|queue| !queue.is_empty()), ..Request::default() }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, code: Code, words: &str) {
    let error = result.unwrap_err();
    assert!(error.code == code && error.message.contains(words), "{error:?}");
}

impl Rig {
    fn new(config: &Config) -> Self {
        config.check().unwrap();
        let (mut engine, mut shards) = Cluster::new(config.engine(), Standard).unwrap();
        Self { queues: Queues::new(config, &mut engine), engine, shard: shards.remove(0) }
    }

    fn place(&self, who: &str, queue: &str) -> Result<String, Error> {
        self.queues.place(&person(who), &naming(queue)).map(|placed| placed.path)
    }

    #[track_caller]
    fn submit(&mut self, who: &str, queue: &str) -> Seat {
        let placed = self.queues.place(&person(who), &naming(queue)).unwrap();
        self.queues.enter(&placed, &person(who).name, &mut self.engine)
    }

    #[track_caller]
    fn run(&mut self, who: &str, queue: &str) -> Seat {
        let mut seat = self.submit(who, queue);
        assert_eq!(self.queues.hold(seat), None);
        self.queues.start(&mut seat);
        seat
    }

    #[track_caller]
    fn number(&self, name: &str) -> usize {
        self.queues.find(name).unwrap()
    }

    #[track_caller]
    fn queue(&self, name: &str) -> &Queue {
        &self.queues[self.number(name)]
    }

    fn state(&self, name: &str) -> QueueState {
        self.queues.state(self.number(name))
    }

    fn stop(&mut self, name: &str, stopped: bool) -> Result<(), Error> {
        self.queues.set_stopped(self.number(name), stopped)
    }

    /// The paths beneath the root, without `root.`.
    fn paths(&self) -> String {
        Vec::from_iter(self.queues.iter().skip(1).map(|(_, queue)| &queue.config.path[5..]))
            .join(" ")
    }
}
