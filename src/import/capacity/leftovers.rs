//! Keys of queues that the conversion did not use: unsupported, misspelt, or of no queue.

use super::PREFIX;
use crate::import::catalogue;
use crate::import::properties::Properties;
use crate::import::rules::{Tree, parent_of};
use crate::import::setting::{Setting, Verdict};

pub fn judge(properties: &Properties, tree: &Tree) {
    for setting in properties.rest() {
        let Some(key) = setting.key.strip_prefix(PREFIX) else { continue };
        let rooted = format!("root.{key}");
        match split(key, tree) {
            Some((queue, suffix)) => of_queue(setting, queue, suffix, tree),
            None if split(&rooted, tree).is_some_and(|(queue, _)| queue != "root") => {
                setting.judge(Verdict::Unknown, format_args!("did you mean {PREFIX}{rooted}?"));
            }
            None => {}
        }
    }
}

/// The deepest queue that a key starts with, and the rest of the key.
fn split<'a>(key: &'a str, tree: &Tree) -> Option<(&'a str, &'a str)> {
    let dots = key.match_indices('.').map(|(at, _)| at);
    let at = dots.take_while(|&at| tree.has(&key[..at])).last()?;
    Some((&key[..at], &key[at + 1..]))
}

fn of_queue(setting: &Setting, queue: &str, suffix: &str, tree: &Tree) {
    let suffix = suffix.trim_start_matches("*.");
    let tails = suffix.match_indices('.').map(|(at, _)| &suffix[at + 1..]);
    let is_a_childs =
        !catalogue::is_of_queue(suffix) && tails.into_iter().any(catalogue::is_of_queue);
    let Some((name, _)) = suffix.split_once('.').filter(|_| is_a_childs) else {
        return catalogue::judge_for_queue(setting, suffix);
    };
    let children = tree.leaves.iter().chain(&tree.parents).filter(|path| parent_of(path) == queue);
    let hint = catalogue::nearest(name, children.map(|path| &path[queue.len() + 1..]));
    let hint = hint.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
    setting.judge(Verdict::Unknown, format_args!("{queue}.queues does not list {name}{hint}"));
}
