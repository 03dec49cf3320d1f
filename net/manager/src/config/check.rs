//! The one validator of a manager's settings.

use super::{Config, QueueConfig};
use crate::limits::MAX_ATTEMPTS;
use creel_engine::{MAX_DEPTH, MAX_SHARDS, QueueSpec, Quota, RESOURCES};
use hashbrown::{HashMap, HashSet};
use std::time::Duration;

/// Times travel as 32-bit counts of milliseconds.
const MAX_TIME: Duration = Duration::from_secs(30 * 24 * 3600);
/// Fractions that were typed as percentages may add up to a hair over their true sum.
const ROUNDING: f64 = 1e-9;

/// A setting that cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{key}: {message}", queue.as_ref().map_or(String::new(), |path| format!("queue {path}: ")))]
pub struct ConfigError {
    /// The path of the queue that has it, if one does.
    pub queue: Option<String>,
    /// The name of its field in [`Config`] or [`QueueConfig`].
    pub key: &'static str,
    /// What is wrong, and the remedy.
    pub message: String,
}

type Checked = Result<(), ConfigError>;

fn require(holds: bool, key: &'static str, message: impl ToString) -> Checked {
    holds.then_some(()).ok_or_else(|| ConfigError {
        queue: None,
        key,
        message: message.to_string(),
    })
}

fn is_word(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
}

impl Config {
    /// Finds the first setting that cannot work.
    pub fn check(&self) -> Result<(), ConfigError> {
        let unencrypted = "connections are not encrypted, so use a loopback address";
        require(self.listen.ip().is_loopback(), "listen", unencrypted)?;
        let shards = (1..=MAX_SHARDS).contains(&self.shards);
        require(shards, "shards", format!("use from 1 to {MAX_SHARDS}"))?;
        let attempts = (1..=MAX_ATTEMPTS).contains(&self.max_attempts);
        require(attempts, "max_attempts", format!("use from 1 to {MAX_ATTEMPTS}"))?;
        require(self.max_apps > 0, "max_apps", "use 1 or more")?;
        require(self.max_finished_apps > 0, "max_finished_apps", "use 1 or more")?;
        self.check_resources()?;
        self.check_times()?;
        self.check_queues()
    }

    fn check_resources(&self) -> Checked {
        let most = RESOURCES - 2;
        let few = self.resources.len() <= most;
        require(few, "resources", format!("name at most {most} beside memory and CPU"))?;
        let mut seen = HashSet::<&str>::from(["memory", "cpu"]);
        self.resources.iter().try_for_each(|name| {
            let spelling = format!("spell {name:?} with letters, digits, - and _");
            require(is_word(name), "resources", spelling)?;
            require(seen.insert(name), "resources", format!("{name} already counts; remove it"))
        })
    }

    fn check_times(&self) -> Checked {
        let millisecond = Duration::from_millis(1);
        // One late heartbeat must not pass for a death.
        let two_beats = self.heartbeat.saturating_mul(2);
        let times = [
            ("locality_delay", self.locality_delay, Duration::ZERO, ""),
            ("heartbeat", self.heartbeat, millisecond, ""),
            ("node_expiry", self.node_expiry, two_beats, ", which is two heartbeats"),
            ("master_expiry", self.master_expiry, two_beats, ", which is two heartbeats"),
            ("container_expiry", self.container_expiry, millisecond, ""),
        ];
        times.into_iter().try_for_each(|(key, time, least, why)| {
            require(time >= least, key, format!("use at least {least:?}{why}"))?;
            require(time <= MAX_TIME, key, "use at most 30 days")
        })
    }

    fn check_queues(&self) -> Checked {
        let parents: HashSet<_> = self.queues.iter().map(QueueConfig::parent).collect();
        let mut known = HashSet::<&str>::from(["root"]);
        for queue in &self.queues {
            let is_leaf = !parents.contains(queue.path.as_str());
            queue.blame(queue.check_path(&mut known).and_then(|()| queue.check_terms(is_leaf)))?;
        }
        // Children come after their parent, so going backwards finishes each sum before its use.
        let mut promised = HashMap::<&str, f64>::new();
        for queue in self.queues.iter().rev() {
            let below = promised.get(queue.path.as_str()).copied().unwrap_or(0.0);
            let sum = promised.entry(queue.parent()).or_default();
            *sum += match queue.guarantee {
                Some(Quota::Fraction(own)) => own.max(below),
                _ => below,
            };
            let message = format!(
                "the queues under {} are guaranteed {:.1}% of the whole cluster; lower them to 100%",
                queue.parent(),
                *sum * 100.0
            );
            queue.blame(require(*sum <= 1.0 + ROUNDING, "guarantee", message))?;
        }
        Ok(())
    }
}

impl QueueConfig {
    fn blame(&self, checked: Checked) -> Checked {
        checked.map_err(|error| ConfigError { queue: Some(self.path.clone()), ..error })
    }

    fn check_path<'a>(&'a self, known: &mut HashSet<&'a str>) -> Checked {
        let spelled = self.path.starts_with("root.") && self.path.split('.').all(is_word);
        require(spelled, "path", "write root.NAME, with letters, digits, - and _ in each name")?;
        let shallow = self.path.matches('.').count() <= MAX_DEPTH;
        require(shallow, "path", format!("nest queues at most {MAX_DEPTH} deep"))?;
        let parent = self.parent();
        require(known.contains(parent), "path", format!("define {parent} before it"))?;
        require(known.insert(&self.path), "path", "it is defined twice; remove one")
    }

    fn check_terms(&self, is_leaf: bool) -> Checked {
        let weighted = QueueSpec { weight: self.weight, ..QueueSpec::default() };
        weighted.check().or_else(|error| require(false, "weight", error))?;
        let quotas = [
            ("guarantee", self.guarantee),
            ("maximum", self.maximum),
            ("user_maximum", self.user_maximum),
        ];
        for (key, quota) in quotas {
            require(quota.is_none_or(|quota| quota.check().is_ok()), key, "use from 0% to 100%")?;
        }
        let placed = is_leaf || self.user_maximum.is_none();
        require(placed, "user_maximum", "this queue has queues beneath it; set it on those")?;
        let over = match (self.guarantee, self.maximum) {
            (Some(Quota::Fraction(floor)), Some(Quota::Fraction(ceiling))) => floor > ceiling,
            (Some(Quota::Amounts(floor)), Some(Quota::Amounts(ceiling))) => floor
                .iter()
                .zip(ceiling)
                .any(|(&floor, ceiling)| ceiling.is_some() && floor > ceiling),
            _ => false,
        };
        require(!over, "guarantee", "it is above the queue's maximum; lower it, or raise that")
    }
}
