//! Which queue an application goes to, and on what terms.

use super::access::{check_submit, stopped};
use super::lookup::is_called;
use super::pattern::{expansions, makes_group_queue};
use super::{Person, Queues, ROOT, Seat, Terms};
use crate::config::{Variable, full_path, is_word};
use crate::{QueueConfig, Rule};
use creel_engine::{Cluster, MAX_DEPTH};
use creel_wire::{Code, Error};
use std::sync::Arc;
use std::time::Duration;

/// How many queues rules may make beneath one configured queue.
pub const MAX_MADE: usize = 1000;

/// What an application asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// A queue's name.
    pub queue: Option<&'a str>,
    /// The application's name.
    pub name: &'a str,
    /// Smaller is first.
    pub priority: Option<i16>,
    /// How long it may run.
    pub time_limit: Option<Duration>,
    /// The label of its asks. An empty one is no label, whatever the queue's default.
    pub label: Option<&'a str>,
}

/// Where an application may go, and what it has there. It is good until the tree's next refresh.
#[derive(Clone, Debug)]
pub struct Placed {
    /// The leaf's path.
    pub path: String,
    /// The leaf's terms. If it is yet to be made, [`Cap::queue`](super::Cap::queue) means nothing
    /// until it is read again from the leaf.
    pub terms: Arc<Terms>,
    /// The application's priority.
    pub priority: i16,
    /// Its time limit.
    pub time_limit: Option<Duration>,
    /// The label of its asks.
    pub label: Option<String>,
}

/// A leaf, as the nearest queue that exists and those to be made beneath that.
struct Target {
    nearest: usize,
    missing: Vec<QueueConfig>,
}

impl Queues {
    /// Decides where a new application goes, or why it is refused. It changes nothing.
    pub fn place(&self, person: &Person, request: &Request) -> Result<Placed, Error> {
        let target = self.target(person, request)?;
        let placed = self.admit(person, request, &target)?;
        self.check_room(target.nearest, None)?;
        Ok(placed)
    }

    /// Decides whether an application may move to the leaf that `request` names, which must exist.
    /// The rest of `request` is what the application asked for. It changes nothing.
    ///
    /// The caller checks that `person` may change the application, and that its usage fits there.
    pub fn place_again(
        &self,
        person: &Person,
        seat: Seat,
        request: &Request,
    ) -> Result<(usize, Placed), Error> {
        let queue = self.find_leaf(request.queue)?;
        let placed =
            self.admit(person, request, &Target { nearest: queue, missing: Vec::new() })?;
        self.check_room(queue, Some(seat))?;
        Ok((queue, placed))
    }

    /// Counts a user's new application as unfinished, and makes its queue if need be.
    pub fn enter(&mut self, placed: &Placed, user: &str, engine: &mut Cluster) -> Seat {
        let seat = Seat {
            queue: self.make(&placed.path, engine),
            user: self.users.id(user),
            running: false,
        };
        self.count(seat, 1);
        seat
    }

    /// The leaf with this path, which is made if need be.
    pub(super) fn make(&mut self, path: &str, engine: &mut Cluster) -> usize {
        let Target { nearest: mut queue, missing } = self.way_to(path);
        let anchor = self.anchor(queue);
        self.table[anchor].made += missing.len();
        for config in missing {
            let is_leaf = config.path == path;
            queue = self.add(config, is_leaf, engine);
            self.table[queue].is_made = true;
        }
        queue
    }

    fn admit(&self, person: &Person, request: &Request, target: &Target) -> Result<Placed, Error> {
        let (nearest, leaf) = (&self[target.nearest], target.missing.last());
        let path = &leaf.unwrap_or(&nearest.config).path;
        let terms = target.missing.iter().fold(nearest.terms.clone(), |above, config| {
            Arc::new(above.beneath(config, target.nearest))
        });
        let is_its_admin =
            leaf.is_some_and(|leaf| leaf.admin.includes(&person.name, &person.groups));
        if !is_its_admin && !self.administers(person, target.nearest) {
            check_submit(person, path, &terms)?;
        }
        self.check_open(target.nearest)?;
        if let Some(leaf) = leaf {
            self.check_makeable(leaf, target)?;
        }
        Ok(Placed {
            path: path.clone(),
            priority: terms.priority(request.priority)?,
            time_limit: terms.time_limit(request.time_limit)?,
            label: terms.label(request.label)?,
            terms,
        })
    }

    fn check_makeable(&self, leaf: &QueueConfig, target: &Target) -> Result<(), Error> {
        if leaf.stopped {
            return Err(stopped(&leaf.path));
        }
        super::seats::check_max_apps(leaf, 0)?;
        let anchor = &self[self.anchor(target.nearest)];
        if anchor.made + target.missing.len() > MAX_MADE {
            let cause = format!("{} has the limit of {MAX_MADE} made queues", anchor.config.path);
            let remedy = "`creel admin refresh-queues` removes the idle ones";
            return Err(Error::new(
                Code::Limit,
                format!("cannot make {}: {cause}; {remedy}", leaf.path),
            ));
        }
        Ok(())
    }

    fn target(&self, person: &Person, request: &Request) -> Result<Target, Error> {
        // A name that a rule has looked for in vain. It may be a typo, which must not lead elsewhere.
        let mut unknown = None;
        for place in self.rules.candidates(person, request.name) {
            let (rule, number) = (&self.config.rules[place], place + 1);
            if !rule.applies(&person.name, &person.groups, request.name) {
                continue;
            }
            if rule.reject && unknown.is_some() {
                break;
            }
            if rule.reject {
                let message = format!(
                    "placement rule {number} rejects this application of {}'s",
                    person.name
                );
                return Err(Error::new(Code::Denied, message));
            }
            let mut names = expansions(rule, person, request);
            let heeds_request = rule.has(Variable::Requested);
            if let Some(unknown) = unknown.filter(|_| !heeds_request) {
                names.retain(|name| is_called(&full_path(name), unknown));
            }
            if let Some(target) = self.follow(rule, &names)? {
                return Ok(target);
            }
            if heeds_request {
                unknown = request.queue.filter(|name| self.called(name, true).is_empty());
            }
        }
        Ok(Target { nearest: self.find_leaf(request.queue)?, missing: Vec::new() })
    }

    /// The first of a rule's `names` that is a leaf, or else that it can make one.
    fn follow(&self, rule: &Rule, names: &[String]) -> Result<Option<Target>, Error> {
        // Someone's own queue must not turn out to be a namesake elsewhere in the tree.
        let exact = rule.create && rule.queue.as_deref() != Some(Variable::Requested.spelling());
        for name in names {
            let name = if exact { &full_path(name) } else { name };
            if !self.called(name, true).is_empty() {
                return Ok(Some(Target {
                    nearest: self.find_leaf(Some(name))?,
                    missing: Vec::new(),
                }));
            }
        }
        for path in names.iter().filter(|_| rule.create).map(|name| full_path(name)) {
            if !path.split('.').all(is_word) || path.matches('.').count() > MAX_DEPTH {
                let remedy = format!(
                    "write at most {MAX_DEPTH} names of letters, digits, - and _, with dots between"
                );
                return Err(Error::new(
                    Code::Invalid,
                    format!("cannot make the queue {path:?}: {remedy}"),
                ));
            }
            let target = self.way_to(&path);
            let Some(first) = target.missing.first() else { continue };
            if !self[target.nearest].is_leaf && !makes_group_queue(rule, &first.path) {
                return Ok(Some(target));
            }
        }
        Ok(None)
    }

    fn way_to(&self, path: &str) -> Target {
        let mut missing = Vec::new();
        let mut above = path;
        let nearest = loop {
            match self.at(above) {
                Some(queue) => break queue,
                None => missing.insert(0, QueueConfig::new(above)),
            }
            above = &above[..missing[0].parent().len()];
        };
        if let Some(leaf) = missing.last_mut() {
            *leaf = self[self.anchor(nearest)].config.made_leaf(path);
        }
        Target { nearest, missing }
    }

    /// The nearest configured queue, whose template serves all that is made beneath it.
    pub(super) fn anchor(&self, queue: usize) -> usize {
        self.lineage(queue).find(|(_, queue)| !queue.is_made).map_or(ROOT, |(at, _)| at)
    }
}
