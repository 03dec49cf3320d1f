//! Filling in the pattern that names a rule's queue.

use super::{Person, Request};
use crate::Rule;
use crate::config::{Variable, full_path, is_in_word};

/// `{secondary_group}` picks among queues that exist, so only those beneath it are ever made.
pub(super) fn makes_group_queue(rule: &Rule, first_made: &str) -> bool {
    let pattern = full_path(rule.queue.as_deref().unwrap_or_default());
    let depth =
        pattern.split('.').position(|name| name.contains(Variable::SecondaryGroup.spelling()));
    depth.is_some_and(|depth| first_made.matches('.').count() <= depth)
}

/// What a rule's pattern can stand for. It is nothing if a variable has no value.
pub(super) fn expansions(rule: &Rule, person: &Person, request: &Request) -> Vec<String> {
    let mut names = Vec::from_iter(rule.queue.clone());
    // The queue of a user or group called root is root.root.
    let is_rooted = |pattern: &str| {
        pattern.starts_with("root.") || pattern.starts_with(Variable::Requested.spelling())
    };
    let may_be_rooted = rule.queue.as_deref().is_some_and(is_rooted);
    // The requested name goes in last, so that nothing in it is taken for a variable.
    for variable in Variable::ALL.into_iter().rev().filter(|&variable| rule.has(variable)) {
        let values: Vec<_> = match variable {
            Variable::User => vec![as_name(&person.name)],
            Variable::Group => person.groups.iter().take(1).map(|group| as_name(group)).collect(),
            Variable::SecondaryGroup => {
                person.groups.iter().skip(1).map(|group| as_name(group)).collect()
            }
            Variable::Requested => request.queue.map(String::from).into_iter().collect(),
        };
        let filled = |name: &String| {
            Vec::from_iter(values.iter().map(|value| name.replace(variable.spelling(), value)))
        };
        names = names.iter().flat_map(filled).collect();
    }
    for name in names.iter_mut().filter(|name| !may_be_rooted && full_path(name) == **name) {
        name.insert_str(0, "root.");
    }
    names
}

/// A user's or group's name as one name in a path.
fn as_name(text: &str) -> String {
    let spell = |character| match character {
        '.' => "_dot_".into(),
        plain if is_in_word(plain) => plain.to_string(),
        other => format!("_{:x}_", u32::from(other)),
    };
    text.chars().map(spell).collect()
}
