//! The settings of one queue.

use super::{Acl, Guarantee, Order};
use creel_engine::Quota;
use hashbrown::HashSet;
use std::collections::BTreeMap;
use std::time::Duration;

/// One queue. A setting called *inherited* comes from the nearest queue up the tree that has it.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueConfig {
    /// Its path, such as `root.research.vision`.
    pub path: String,
    /// Its share among its siblings once guarantees are met, from 0.001 to 1,000,000.
    pub weight: f64,
    /// Below this it is served before any sibling that has its own guarantee.
    pub guarantee: Guarantee,
    /// What it may never pass.
    pub maximum: Option<Quota>,
    /// What one user may never pass in it. For a leaf only.
    pub user_maximum: Option<Quota>,
    /// The largest container. Inherited.
    pub max_container: Option<Quota>,
    /// How it ranks what is directly beneath it. Only a leaf can be FIFO.
    pub order: Order,
    /// Whether users share a leaf before their applications do. By default, unless it is FIFO.
    pub by_user: Option<bool>,
    /// False protects all beneath it from preemption.
    pub preemptable: bool,
    /// How many applications beneath it may be unfinished. More are refused.
    pub max_apps: Option<u32>,
    /// How many applications beneath it may run. More wait.
    pub max_running: Option<u32>,
    /// How many of one user's may.
    pub user_max_running: Option<u32>,
    /// The fraction of a leaf's maximum, or else of the cluster, that its masters may book. Inherited.
    pub masters_share: Option<f64>,
    /// The priority of an application that gives none. Smaller is first. Inherited.
    pub default_priority: Option<i16>,
    /// The smallest priority that an application may ask for. Inherited.
    pub best_priority: Option<i16>,
    /// The time limit of an application that gives none. Inherited.
    pub default_time: Option<Duration>,
    /// The longest time limit, which also holds an application that has no other. Inherited.
    pub max_time: Option<Duration>,
    /// The labels that its applications may use; `*` is all, as is the default. Inherited.
    pub labels: Option<Vec<String>>,
    /// The label of an application that gives none; an empty one is no label. Inherited.
    pub default_label: Option<String>,
    /// Who may submit to it; by default, everyone. Inherited.
    pub submit: Option<Acl>,
    /// Who may submit beneath it and change any application there, beside its ancestors' admins.
    pub admin: Acl,
    /// Whether it and all beneath it refuse new applications.
    pub stopped: bool,
    /// The users who have a weight or maximum of their own in this leaf.
    pub users: BTreeMap<String, UserConfig>,
    /// The settings of leaves that rules make beneath it, whose `path` is ignored. It makes this a parent.
    pub template: Option<Box<QueueConfig>>,
}

impl QueueConfig {
    /// A queue of weight 1, with no guarantee and no limit.
    pub fn new(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            weight: 1.0,
            guarantee: Guarantee::None,
            maximum: None,
            user_maximum: None,
            max_container: None,
            order: Order::Drf,
            by_user: None,
            preemptable: true,
            max_apps: None,
            max_running: None,
            user_max_running: None,
            masters_share: None,
            default_priority: None,
            best_priority: None,
            default_time: None,
            max_time: None,
            labels: None,
            default_label: None,
            submit: None,
            admin: Acl::default(),
            stopped: false,
            users: BTreeMap::new(),
            template: None,
        }
    }

    /// Its parent's path.
    pub fn parent(&self) -> &str {
        self.path.rsplit_once('.').map_or("", |(parent, _)| parent)
    }

    /// The paths of those of `queues` that hold queues rather than applications.
    pub(crate) fn parents(queues: &[Self]) -> HashSet<&str> {
        let with_template = queues.iter().filter(|queue| queue.template.is_some());
        queues.iter().map(Self::parent).chain(with_template.map(|queue| &*queue.path)).collect()
    }

    /// The settings of a leaf that a rule makes beneath it.
    pub(crate) fn made_leaf(&self, path: &str) -> Self {
        let template = self.template.as_deref().cloned();
        template.map_or_else(|| Self::new(path), |template| Self { path: path.into(), ..template })
    }

    /// Whether users share it before their applications do.
    pub fn is_by_user(&self) -> bool {
        self.by_user.unwrap_or(self.order != Order::Fifo)
    }
}

/// One user's own terms in a leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UserConfig {
    /// Their share among the leaf's users.
    pub weight: f64,
    /// What they may never pass there, in place of the leaf's `user_maximum`.
    pub maximum: Option<Quota>,
}

impl Default for UserConfig {
    fn default() -> Self {
        Self { weight: 1.0, maximum: None }
    }
}
