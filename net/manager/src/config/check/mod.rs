//! The one validator of a manager's settings, which a check, a start and a refresh share.

mod queues;
mod rules;

use super::{Acl, Config, is_word};
use crate::limits::{MAX_ATTEMPTS, MAX_NAME_BYTES};
use creel_engine::{MAX_SHARDS, RESOURCES};
use hashbrown::HashSet;
use std::fmt;
use std::time::Duration;

/// Times travel as 32-bit counts of milliseconds.
const MAX_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// The part of the settings that has an error.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    /// [`Config`] itself.
    Manager,
    /// The queue with this path.
    Queue(String),
    /// The template of the queue with this path.
    Template(String),
    /// The rule at this place in [`Config::rules`].
    Rule(usize),
    /// This user's limit in the whole cluster.
    User(String),
}

/// A setting that cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    /// Where it is.
    pub section: Section,
    /// Its key.
    pub key: &'static str,
    /// What is wrong, and the remedy.
    pub message: String,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.section {
            Section::Manager => Ok(()),
            Section::Queue(path) => write!(f, "queue {path}: "),
            Section::Template(path) => write!(f, "the template of queue {path}: "),
            Section::Rule(place) => write!(f, "placement rule {}: ", place + 1),
            Section::User(name) => write!(f, "user {name}: "),
        }?;
        write!(f, "{}: {}", self.key, self.message)
    }
}

/// Every setting that cannot work, shown a line each. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", Vec::from_iter(.0.iter().map(ToString::to_string)).join("\n"))]
pub struct ConfigErrors(pub Vec<ConfigError>);

/// The errors so far, and the section that is being checked.
struct Findings {
    errors: Vec<ConfigError>,
    section: Section,
}

impl Findings {
    /// Returns `holds`, so that a check which would only repeat this one can be left out.
    fn require(&mut self, holds: bool, key: &'static str, message: impl ToString) -> bool {
        if !holds {
            let (section, message) = (self.section.clone(), message.to_string());
            self.errors.push(ConfigError { section, key, message });
        }
        holds
    }

    fn word(&mut self, key: &'static str, name: &str) -> bool {
        let spelling = format_args!("spell {name:?} with letters, digits, - and _");
        let length = format_args!("a name has at most {MAX_NAME_BYTES} bytes");
        self.require(name.len() <= MAX_NAME_BYTES, key, length)
            && self.require(is_word(name), key, spelling)
    }

    /// A name with a comma, or a space at an end, is a slip that would quietly match nobody.
    fn people<'a>(&mut self, key: &'static str, names: impl IntoIterator<Item = &'a String>) {
        for name in names {
            let odd = name.contains(|c: char| c.is_control() || ",:".contains(c));
            let message = format_args!("{name:?} is not one name; give each its own quotes");
            self.require(!name.is_empty() && name.trim() == name && !odd, key, message);
        }
    }

    fn acl(&mut self, key: &'static str, acl: &Acl) {
        self.people(key, acl.users.iter().chain(&acl.groups));
    }
}

impl Config {
    /// Finds every setting that cannot work.
    pub fn check(&self) -> Result<(), ConfigErrors> {
        let found = &mut Findings { errors: Vec::new(), section: Section::Manager };
        let shards = (1..=MAX_SHARDS).contains(&self.shards);
        found.require(shards, "shards", format!("use from 1 to {MAX_SHARDS}"));
        let attempts = (1..=MAX_ATTEMPTS).contains(&self.max_attempts);
        found.require(attempts, "max_attempts", format!("use from 1 to {MAX_ATTEMPTS}"));
        found.require(self.max_apps > 0, "max_apps", "use 1 or more");
        found.require(self.max_finished_apps > 0, "max_finished_apps", "use 1 or more");
        found.acl("admins", &self.admins);
        for label in &self.shared_labels {
            found.word("shared_labels", label);
        }
        self.check_resources(found);
        self.check_times(found);
        for name in self.max_running_by_user.keys() {
            found.section = Section::User(name.clone());
            found.people("name", [name]);
        }
        let queues = self.all_queues();
        queues::check(&queues, found);
        rules::check(&self.rules, &queues, found);
        let errors = std::mem::take(&mut found.errors);
        if errors.is_empty() { Ok(()) } else { Err(ConfigErrors(errors)) }
    }

    fn check_resources(&self, found: &mut Findings) {
        let most = RESOURCES - 2;
        let few = self.resources.len() <= most;
        found.require(few, "resources", format!("name at most {most} beside memory and CPU"));
        let mut seen = HashSet::<&str>::from(["memory", "mem", "cpu", "cpus"]);
        for name in &self.resources {
            found.word("resources", name);
            found.require(
                seen.insert(name),
                "resources",
                format!("{name} already counts; remove it"),
            );
        }
    }

    fn check_times(&self, found: &mut Findings) {
        let millisecond = Duration::from_millis(1);
        // One late heartbeat must not pass for a death.
        let two_beats =
            if self.heartbeat <= MAX_TIME { self.heartbeat * 2 } else { Duration::ZERO };
        let times = [
            ("locality_delay", self.locality_delay, Duration::ZERO, ""),
            ("preemption_notice", self.preemption_notice, Duration::ZERO, ""),
            ("heartbeat", self.heartbeat, millisecond, ""),
            ("node_expiry", self.node_expiry, two_beats, ", which is two heartbeats"),
            ("master_expiry", self.master_expiry, two_beats, ", which is two heartbeats"),
            ("container_expiry", self.container_expiry, millisecond, ""),
            ("polling_expiry", self.polling_expiry, millisecond, ""),
            ("key_lifetime", self.key_lifetime, self.heartbeat, ", which is one heartbeat"),
        ];
        for (key, time, least, why) in times {
            found.require(time >= least, key, format!("use at least {least:?}{why}"));
            found.require(time <= MAX_TIME, key, "use at most 30 days");
        }
    }
}
