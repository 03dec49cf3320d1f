//! What holds for an application in a queue, once inheritance is worked out.

use crate::clock::span;
use crate::config::lists;
use crate::{Acl, QueueConfig};
use creel_engine::{Quota, Totals};
use creel_wire::{Code, Error};
use std::sync::Arc;
use std::time::Duration;

/// A hard limit over an application.
#[derive(Clone, Debug, PartialEq)]
pub struct Cap {
    /// Whose it is, in words.
    pub name: String,
    /// How much it allows.
    pub quota: Quota,
    /// The number of the queue that sets it.
    pub queue: usize,
    /// Whether it holds each user apart, or all together.
    pub per_user: bool,
}

/// A setting, and where it comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Inherited<T> {
    /// The setting.
    pub value: T,
    /// The path of the queue that sets it.
    pub from: Arc<str>,
}

/// What holds for an application in one queue.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// The hard limits over it, from the top down. [`Terms::caps_for`] minds a user's own maximum.
    pub caps: Arc<[Cap]>,
    /// The limit on each container apart.
    pub max_container: Option<Cap>,
    /// The fraction that masters may book; see [`Terms::masters_limit`].
    pub masters_share: Option<Inherited<f64>>,
    /// The longest time limit.
    pub max_time: Option<Inherited<Duration>>,
    /// The labels that it may use; see [`Terms::check_label`].
    pub labels: Option<Inherited<Arc<[String]>>>,
    pub(super) submit: Option<Inherited<Arc<Acl>>>,
    best_priority: Option<Inherited<i16>>,
    default_priority: i16,
    default_time: Option<Duration>,
    default_label: Option<String>,
    /// The users who have a maximum of their own, with the caps that they then have.
    own_caps: hashbrown::HashMap<String, Arc<[Cap]>>,
}

impl Terms {
    /// The terms of a child of the queue that has these.
    pub(super) fn beneath(&self, config: &QueueConfig, queue: usize) -> Self {
        fn own<T>(value: Option<T>, from: &str) -> Option<Inherited<T>> {
            value.map(|value| Inherited { value, from: from.into() })
        }
        let path = &config.path;
        let cap = |whose: &str, quota: Option<Quota>, per_user| {
            Some(Cap { name: format!("{whose} queue {path}"), quota: quota?, queue, per_user })
        };
        let shared = self.caps.iter().cloned().chain(cap("the maximum of", config.maximum, false));
        let caps = |whose: &str, quota| shared.clone().chain(cap(whose, quota, true)).collect();
        let limited = config.users.iter().filter(|(_, user)| user.maximum.is_some());
        let above = self.clone();
        Self {
            caps: caps("a user's maximum in", config.user_maximum),
            own_caps: limited
                .map(|(name, user)| {
                    (name.clone(), caps(&format!("{name}'s maximum in"), user.maximum))
                })
                .collect(),
            max_container: cap("the max_container of", config.max_container, false)
                .or(above.max_container),
            masters_share: own(config.masters_share, path).or(above.masters_share),
            max_time: own(config.max_time, path).or(above.max_time),
            labels: own(config.labels.as_deref().map(Arc::from), path).or(above.labels),
            submit: own(config.submit.clone().map(Arc::new), path).or(above.submit),
            best_priority: own(config.best_priority, path).or(above.best_priority),
            default_priority: config.default_priority.unwrap_or(above.default_priority),
            default_time: config.default_time.or(above.default_time),
            default_label: config.default_label.clone().or(above.default_label),
        }
    }

    /// The hard limits over one user's application.
    pub fn caps_for(&self, user: &str) -> &Arc<[Cap]> {
        self.own_caps.get(user).unwrap_or(&self.caps)
    }

    /// What the leaf's masters may book together, if `masters_share` is set: that fraction of the
    /// tightest maximum over the leaf, or of the cluster. The caller lets one start regardless.
    pub fn masters_limit(&self, capacity: &Totals) -> Option<Totals> {
        let ceilings =
            self.caps.iter().filter(|cap| !cap.per_user).map(|cap| cap.quota.ceiling(capacity));
        let least = |a: Totals, b: Totals| Totals(std::array::from_fn(|r| a.0[r].min(b.0[r])));
        let share = Quota::Fraction(self.masters_share.as_ref()?.value);
        Some(share.ceiling(&ceilings.fold(*capacity, least)))
    }

    /// The priority of an application that asks for this one, or for none.
    pub fn priority(&self, asked: Option<i16>) -> Result<i16, Error> {
        match (asked, &self.best_priority) {
            (Some(asked), Some(Inherited { value: best, from })) if asked < *best => {
                Err(Error::new(
                    Code::Denied,
                    format!(
                        "priority {asked} is better than queue {from} allows: its best_priority is {best}, and smaller is first"
                    ),
                ))
            }
            (Some(asked), _) => Ok(asked),
            (None, best) => {
                Ok(self.default_priority.max(best.as_ref().map_or(i16::MIN, |best| best.value)))
            }
        }
    }

    /// The time limit of an application that asks for this one, or for none.
    pub fn time_limit(&self, asked: Option<Duration>) -> Result<Option<Duration>, Error> {
        match (asked, &self.max_time) {
            (Some(Duration::ZERO), _) => {
                Err(Error::new(Code::Invalid, "a time limit must be more than 0"))
            }
            (Some(asked), Some(Inherited { value: most, from })) if asked > *most => {
                Err(Error::new(
                    Code::Limit,
                    format!(
                        "a time limit of {} is longer than queue {from} allows: its max_time is {}",
                        span(asked),
                        span(*most)
                    ),
                ))
            }
            (Some(asked), _) => Ok(Some(asked)),
            (None, most) => Ok(most.iter().map(|most| most.value).chain(self.default_time).min()),
        }
    }

    /// The label of an application that asks for this one, or for none. An empty one is no label,
    /// whatever the queue's default.
    pub fn label(&self, asked: Option<&str>) -> Result<Option<String>, Error> {
        let default = self.default_label.as_deref().filter(|label| self.check_label(label).is_ok());
        let label = asked.or(default).filter(|label| !label.is_empty());
        label.map(|label| self.check_label(label).map(|()| label.into())).transpose()
    }

    /// Checks that an ask may have this label.
    pub fn check_label(&self, label: &str) -> Result<(), Error> {
        if label == creel_wire::agent::BENCH_LABEL {
            return Err(Error::new(
                Code::Denied,
                format!("the label {label} is kept for `creel bench`"),
            ));
        }
        let barring =
            self.labels.as_ref().filter(|labels| !label.is_empty() && !lists(&labels.value, label));
        let Some(Inherited { value: labels, from }) = barring else { return Ok(()) };
        let allowed = if labels.is_empty() { "none".into() } else { labels.join(", ") };
        let message =
            format!("queue {from} may not use the label {label:?}: its labels are {allowed}");
        Err(Error::new(Code::Denied, message))
    }
}
