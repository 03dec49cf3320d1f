//! Keys of queues that the conversion did not use: unsupported, misspelt, or of no queue.

use super::PREFIX;
use crate::import::catalogue;
use crate::import::properties::Properties;
use crate::import::rules::Tree;
use crate::import::setting::{Setting, Verdict};

/// How many leaves, and how many parents, a misspelt queue is compared with.
const CANDIDATES: usize = 200;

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
    let mut tails = suffix.match_indices('.').map(|(at, _)| &suffix[at + 1..]);
    let is_a_childs = !catalogue::is_of_queue(suffix) && tails.any(catalogue::is_of_queue);
    let Some((name, _)) = suffix.split_once('.').filter(|_| is_a_childs) else {
        return catalogue::judge_for_queue(setting, suffix);
    };
    let start = format!("{queue}.");
    let later =
        [&tree.leaves, &tree.parents].map(|all| all.range(start.clone()..).take(CANDIDATES));
    let beneath = later.into_iter().flatten().filter_map(|path| path.strip_prefix(&start));
    let hint = catalogue::nearest(name, beneath);
    let hint = hint.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
    setting.judge(Verdict::Unknown, format_args!("{queue}.queues does not list {name}{hint}"));
}
