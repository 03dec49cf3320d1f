//! Whether an ask could be granted on the empty cluster. One that could not is refused at submit.

use creel_engine::{Ask, DEVICE, RESOURCES, Resources, Role, Totals, Traits};
use creel_manager::Config;
use creel_manager::queues::{Cap, Terms};
use creel_wire::units;
use std::collections::BTreeMap;

/// The kinds of node, with how many there are of each.
#[derive(Debug, Default)]
pub struct Classes(BTreeMap<([u32; RESOURCES], Traits), u64>);

/// How many containers of a size an empty node holds.
pub fn slots(size: &[u32], node: &[u32], gpu: Option<usize>) -> u32 {
    let of = |resource: usize| match (size[resource], node[resource]) {
        (need @ 1..DEVICE, have) if gpu == Some(resource) => Some(DEVICE / need * (have / DEVICE)),
        (need, have) => have.checked_div(need),
    };
    (0..size.len()).filter_map(of).min().unwrap_or(u32::MAX)
}

impl Classes {
    pub fn add(&mut self, size: Resources, traits: Traits) {
        *self.0.entry((size.0, traits)).or_default() += 1;
    }

    pub fn sizes(&self) -> impl Iterator<Item = Resources> {
        self.0.keys().map(|&(size, _)| Resources(size))
    }

    pub fn check(&self, ask: &Ask, config: &Config) -> Result<(), String> {
        let mut able =
            self.0.iter().filter(|((_, traits), _)| ask.selector.accepts(traits)).peekable();
        if able.peek().is_none() {
            return Err(match ask.selector.models {
                0 => "a task has no label, and every node has an exclusive one".into(),
                _ => "no node has both the label and the GPU model of a task".into(),
            });
        }
        let (mut room, needed) = (0, together(ask));
        for ((node, _), count) in able {
            room += count * u64::from(slots(&ask.size.0, node, config.gpu()));
            if room >= needed.into() {
                return Ok(());
            }
        }
        let what = describe(ask, needed, config);
        Err(match room {
            0 => format!("no node is large enough for {what}"),
            _ => format!("the cluster has room for only {room} of {what}"),
        })
    }
}

/// Checks an ask against the hard limits over a user's application.
pub fn check_limits(
    ask: &Ask,
    (terms, user): (&Terms, &str),
    capacity: &Totals,
    config: &Config,
) -> Result<(), String> {
    let check = |cap: &Cap, count: u32| {
        let limit = cap.quota.ceiling(capacity);
        match (0..RESOURCES).find(|&r| i64::from(ask.size.0[r]) * i64::from(count) > limit.0[r]) {
            None => Ok(()),
            Some(r) => Err(format!(
                "{} is {}, too little for {}",
                cap.name,
                units::amount(r, limit.0[r] as u64, &config.resources),
                describe(ask, count, config)
            )),
        }
    };
    terms.max_container.iter().try_for_each(|cap| check(cap, 1))?;
    terms.caps_for(user).iter().try_for_each(|cap| check(cap, together(ask)))
}

/// How many containers must be granted at once.
fn together(ask: &Ask) -> u32 {
    if ask.role == Role::Gang { ask.count } else { 1 }
}

fn describe(ask: &Ask, count: u32, config: &Config) -> String {
    let size = units::describe(&ask.size.0, &config.resources);
    if count > 1 { format!("a gang of {count} × {size}") } else { format!("a task of {size}") }
}
