//! The checks on placement rules. A rule that could never place anything is an error, since it
//! would be passed over unnoticed.

use super::{Findings, Section};
use crate::config::{QueueConfig, Rule, Variable, full_path, is_word};
use creel_engine::MAX_DEPTH;
use hashbrown::HashSet;

struct Tree<'a> {
    parents: HashSet<&'a str>,
    leaves: HashSet<&'a str>,
    /// Each end of a path that starts at a dot, with whether the queue is a parent.
    tails: HashSet<(&'a str, bool)>,
    /// Whether any rule makes queues, which a later one may then find.
    grows: bool,
}

pub(super) fn check(rules: &[Rule], queues: &[QueueConfig], found: &mut Findings) {
    let parents = QueueConfig::parents(queues);
    let paths = queues.iter().map(|queue| queue.path.as_str());
    let leaves: HashSet<_> = paths.filter(|path| !parents.contains(path)).collect();
    let mut tails = HashSet::new();
    for (paths, is_parent) in [(&parents, true), (&leaves, false)] {
        for path in paths.iter().filter(|_| !rules.is_empty()) {
            tails.extend(path.match_indices('.').map(|(at, _)| (&path[at..], is_parent)));
        }
    }
    let tree = Tree { parents, leaves, tails, grows: rules.iter().any(|rule| rule.create) };
    for (place, rule) in rules.iter().enumerate() {
        found.section = Section::Rule(place);
        found.people("users", &rule.users);
        found.people("groups", &rule.groups);
        match (&rule.queue, rule.reject) {
            (Some(pattern), false) => {
                let _ = check_pattern(pattern, found) && check_target(pattern, rule, &tree, found);
            }
            (Some(_), true) => drop(found.require(false, "reject", "queue is set too; keep one")),
            (None, reject) => {
                let _ = found.require(reject, "queue", "give a queue, or reject = true")
                    && found.require(
                        !rule.create,
                        "create",
                        "it names no queue to make; remove this",
                    );
            }
        }
    }
}

fn check_pattern(pattern: &str, found: &mut Findings) -> bool {
    let spellings = Variable::ALL.map(Variable::spelling);
    let sample = spellings.iter().fold(pattern.to_owned(), |text, name| text.replace(name, "x"));
    let remedy = format_args!(
        "{pattern:?} is not a path; write names of letters, digits, - and _, with dots between them and any of {}",
        spellings.join(", ")
    );
    let shallow = full_path(&sample).matches('.').count() <= MAX_DEPTH;
    found.require(sample.split('.').all(is_word), "queue", remedy)
        && found.require(shallow, "queue", format_args!("nest queues at most {MAX_DEPTH} deep"))
}

fn check_target(pattern: &str, rule: &Rule, tree: &Tree, found: &mut Findings) -> bool {
    let path = full_path(pattern);
    let variable = path.find('{');
    // The part that is the same for every application.
    let fixed = variable.map_or(&*path, |at| &path[..path[..at].rfind('.').unwrap_or(0)]);
    let tail = fixed.strip_prefix("root").filter(|_| !pattern.starts_with("root."));
    let above = path.match_indices('.').map(|(at, _)| &path[..at]);
    let leaf_above = above.into_iter().find(|above| tree.leaves.contains(above));
    let is_known = if variable.is_some() { &tree.parents } else { &tree.leaves }.contains(fixed)
        || tail.is_some_and(|tail| tree.tails.contains(&(tail, variable.is_some())));
    let problem = match leaf_above {
        _ if variable.is_none() && tree.parents.contains(fixed) => {
            format!("{fixed} has queues beneath it; name a leaf")
        }
        _ if is_known && !rule.create => return true,
        Some(leaf) => format!("{leaf} is a leaf; to make it a parent, give it template = {{}}"),
        None if tree.grows && (rule.create || variable.is_some()) => return true,
        None => format!("there is no queue {fixed}; define it, or add create = true"),
    };
    found.require(false, "queue", problem)
}
