//! The checks on the tree of queues.

use super::{Findings, Section};
use crate::config::{ANY, Guarantee, Order, QueueConfig, is_word, lists};
use creel_engine::{MAX_DEPTH, QueueSpec, Quota};
use hashbrown::{HashMap, HashSet};
use std::time::Duration;

/// Fractions that were typed as percentages may add up to a hair over their true sum.
const ROUNDING: f64 = 1e-9;
/// Far from where a count of milliseconds would overflow.
const MAX_TIME_LIMIT: Duration = Duration::from_secs(3650 * 24 * 3600);

/// `queues` starts with the root.
pub(super) fn check(queues: &[QueueConfig], found: &mut Findings) {
    let parents = QueueConfig::parents(queues);
    let mut known = HashSet::<&str>::from(["root"]);
    for (place, queue) in queues.iter().enumerate() {
        found.section = Section::Queue(queue.path.clone());
        match place {
            0 => check_root(queue, found),
            _ => check_path(queue, &mut known, found),
        }
        if parents.contains(queue.path.as_str()) {
            check_parent(queue, found);
        }
        check_terms(queue, found);
        if let Some(template) = &queue.template {
            found.section = Section::Template(queue.path.clone());
            let flat = template.template.is_none();
            found.require(flat, "template", "a template is for leaves, which have none; remove it");
            check_terms(template, found);
        }
    }
    check_promises(&queues[1..], found);
}

fn check_root(root: &QueueConfig, found: &mut Findings) {
    found.require(root.path == "root", "path", "the root's path is root");
    for (key, is_set) in [
        ("weight", root.weight != 1.0),
        ("guarantee", root.guarantee != Guarantee::None),
        ("maximum", root.maximum.is_some()),
    ] {
        let remedy = "root has the whole cluster; set it on a queue, such as [queues.research]";
        found.require(!is_set, key, remedy);
    }
}

fn check_path<'a>(queue: &'a QueueConfig, known: &mut HashSet<&'a str>, found: &mut Findings) {
    let (path, parent) = (&queue.path, queue.parent());
    let is_new = known.insert(path);
    // Only its own name and depth are its fault, or one slip would be told for all beneath it.
    let spelled =
        path.starts_with("root.") && !path.contains("..") && is_word(&path[parent.len() + 1..]);
    let shallow = path.matches('.').count() != MAX_DEPTH + 1;
    let _ =
        found.require(
            spelled,
            "path",
            "write root.NAME, with letters, digits, - and _ in each name",
        ) && found.require(shallow, "path", format_args!("nest queues at most {MAX_DEPTH} deep"))
            && found.require(
                known.contains(parent),
                "path",
                format_args!("define {parent} before it"),
            )
            && found.require(is_new, "path", "it is defined twice; remove one");
}

fn check_parent(queue: &QueueConfig, found: &mut Findings) {
    for (key, is_set) in [
        ("user_maximum", queue.user_maximum.is_some()),
        ("users", !queue.users.is_empty()),
        ("by_user", queue.by_user.is_some()),
    ] {
        found.require(!is_set, key, "this queue has queues beneath it; set it on those");
    }
    let remedy =
        r#"only a leaf can be "fifo", and this queue has queues beneath it; set it on those"#;
    found.require(queue.order != Order::Fifo, "order", remedy);
}

fn check_terms(queue: &QueueConfig, found: &mut Findings) {
    check_shares(queue, found);
    check_users(queue, found);
    check_defaults(queue, found);
    if let Some(submit) = &queue.submit {
        found.acl("submit", submit);
    }
    found.acl("admin", &queue.admin);
}

fn weight_error(weight: f64) -> Option<creel_engine::Error> {
    QueueSpec { weight, ..QueueSpec::default() }.check().err()
}

fn in_range(quota: Option<Quota>) -> bool {
    quota.is_none_or(|quota| quota.check().is_ok())
}

fn check_shares(queue: &QueueConfig, found: &mut Findings) {
    if let Some(error) = weight_error(queue.weight) {
        found.require(false, "weight", error);
    }
    for (key, quota) in [
        ("guarantee", queue.guarantee.fixed()),
        ("maximum", queue.maximum),
        ("user_maximum", queue.user_maximum),
        ("max_container", queue.max_container),
        ("masters_share", queue.masters_share.map(Quota::Fraction)),
    ] {
        found.require(in_range(quota), key, "use from 0% to 100%");
    }
    let over = match (queue.guarantee.fixed(), queue.maximum) {
        (floor, ceiling) if !in_range(floor) || !in_range(ceiling) => false,
        (Some(Quota::Fraction(floor)), Some(Quota::Fraction(ceiling))) => floor > ceiling,
        (Some(Quota::Amounts(floor)), Some(Quota::Amounts(ceiling))) => {
            floor.iter().zip(ceiling).any(|(&floor, ceiling)| ceiling.is_some() && floor > ceiling)
        }
        _ => false,
    };
    found.require(!over, "guarantee", "it is above the queue's maximum; lower it, or raise that");
}

fn check_users(queue: &QueueConfig, found: &mut Findings) {
    found.people("users", queue.users.keys());
    for (name, user) in &queue.users {
        if let Some(error) = weight_error(user.weight) {
            found.require(false, "users", format_args!("{name}: {error}"));
        }
        found.require(in_range(user.maximum), "users", format_args!("{name}: use from 0% to 100%"));
    }
}

/// A default is held to a limit on the same queue. One that is inherited gives way to the limit.
fn check_defaults(queue: &QueueConfig, found: &mut Findings) {
    if let (Some(default), Some(best)) = (queue.default_priority, queue.best_priority) {
        let remedy = format_args!("smaller is first, so use best_priority's {best} or more");
        found.require(default >= best, "default_priority", remedy);
    }
    for (key, time) in [("default_time", queue.default_time), ("max_time", queue.max_time)] {
        let range = Duration::from_millis(1)..=MAX_TIME_LIMIT;
        let remedy = "use from 1ms to 3650 days; for no limit, remove it";
        found.require(time.is_none_or(|time| range.contains(&time)), key, remedy);
    }
    let over =
        queue.max_time.is_some_and(|most| !most.is_zero() && queue.default_time > Some(most));
    found.require(!over, "default_time", "it is above max_time; lower it, or raise that");
    for label in queue.labels.iter().flatten().filter(|&label| label != ANY) {
        found.word("labels", label);
    }
    if let Some(label) = queue.default_label.as_ref().filter(|label| !label.is_empty())
        && found.word("default_label", label)
    {
        let allowed = queue.labels.as_ref().is_none_or(|labels| lists(labels, label));
        found.require(allowed, "default_label", format_args!("add {label} to the queue's labels"));
    }
}

fn check_promises(queues: &[QueueConfig], found: &mut Findings) {
    // Children come after their parent, so going backwards finishes each sum before its use.
    let mut promised = HashMap::<&str, f64>::new();
    let mut first_promised = HashMap::<&str, &str>::new();
    for queue in queues.iter().rev() {
        let below = promised.get(queue.path.as_str()).copied().filter(|&sum| sum <= 1.0 + ROUNDING);
        let own = match queue.guarantee.fixed() {
            Some(Quota::Fraction(own @ 0.0..=1.0)) => own,
            _ => 0.0,
        };
        let share = own.max(below.unwrap_or(0.0));
        if share > 0.0 {
            *promised.entry(queue.parent()).or_default() += share;
            first_promised.insert(queue.parent(), &queue.path);
        }
    }
    for queue in queues {
        let parent = queue.parent();
        if first_promised.get(parent) == Some(&queue.path.as_str()) {
            found.section = Section::Queue(queue.path.clone());
            let percent = (promised[parent] * 1e9).round() / 1e7;
            let message = format_args!(
                "the queues under {parent} are guaranteed {percent:?}% of the whole cluster; lower them to 100%"
            );
            found.require(promised[parent] <= 1.0 + ROUNDING, "guarantee", message);
        }
    }
}
