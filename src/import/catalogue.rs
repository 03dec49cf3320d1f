//! Verdicts on the keys that are not converted, from the table in `keys.txt`.

use super::setting::{Setting, Verdict};
use std::sync::LazyLock;

/// Marks a pattern for what follows a queue's path.
const QUEUE: &str = "queue:";

struct Entry {
    pattern: &'static str,
    verdict: Verdict,
    reason: &'static str,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let (mut entries, mut verdict, mut reason) = (Vec::new(), Verdict::Unknown, "");
    for line in include_str!("keys.txt").lines().filter(|line| !line.starts_with('#')) {
        match line.split_once(": ") {
            Some(("not supported", text)) => (verdict, reason) = (Verdict::NotSupported, text),
            Some((_, text)) => (verdict, reason) = (Verdict::NotNeeded, text),
            None => entries.extend(line.split_whitespace().map(|pattern| Entry {
                pattern,
                verdict,
                reason,
            })),
        }
    }
    entries
});

/// Judges a key that belongs to no queue.
pub fn judge(setting: &Setting) {
    let entries = || ENTRIES.iter().filter(|entry| !entry.pattern.starts_with(QUEUE));
    let other_parts = ["mapreduce.", "mapred.", "dfs.", "fs.", "hadoop.", "io.", "ha.", "spark."];
    match setting.key.strip_prefix("yarn.") {
        Some(key) => settle(setting, key, "yarn.", entries().map(|entry| (entry.pattern, entry))),
        None if other_parts.iter().any(|part| setting.key.starts_with(part)) => {
            setting.not_needed("it is not a setting of YARN");
        }
        None => {
            let spelled = entries().map(|entry| format!("yarn.{}", entry.pattern));
            unknown(setting, &setting.key, spelled);
        }
    }
}

/// Judges a key of the capacity scheduler by `suffix`, which follows its queue's path.
pub fn judge_for_queue(setting: &Setting, suffix: &str) {
    settle(setting, suffix, "", of_queues());
}

/// Whether YARN knows this as what follows a queue's path.
pub fn is_of_queue(suffix: &str) -> bool {
    of_queues().any(|(pattern, _)| matches(pattern, suffix))
}

fn of_queues() -> impl Iterator<Item = (&'static str, &'static Entry)> + Clone {
    ENTRIES.iter().filter_map(|entry| Some((entry.pattern.strip_prefix(QUEUE)?, entry)))
}

fn settle<'a>(
    setting: &Setting,
    key: &str,
    prefix: &str,
    entries: impl Iterator<Item = (&'a str, &'a Entry)> + Clone,
) {
    match entries.clone().find(|(pattern, _)| matches(pattern, key)) {
        Some((_, entry)) if entry.verdict == Verdict::NotSupported && is_off(setting) => {
            setting.not_needed("it turns off what Creel does not have");
        }
        Some((_, entry)) => setting.judge(entry.verdict, entry.reason),
        None => {
            let spelled = entries.map(|(pattern, _)| format!("{prefix}{pattern}"));
            unknown(setting, &format!("{prefix}{key}"), spelled);
        }
    }
}

fn is_off(setting: &Setting) -> bool {
    setting.text().eq_ignore_ascii_case("false")
        && ["enable", "enabled"].iter().any(|switch| setting.key.ends_with(switch))
}

fn matches(pattern: &str, key: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == key };
    key.strip_prefix(start).is_some_and(|key| match pattern.strip_suffix('*') {
        Some(middle) => key.contains(middle),
        None => key.ends_with(pattern),
    })
}

/// Marks a setting as unknown, and suggests the one of `known` that `name` is most like.
pub fn unknown(setting: &Setting, name: &str, known: impl IntoIterator<Item: AsRef<str>>) {
    match nearest(name, known) {
        Some(near) => setting.judge(Verdict::Unknown, format_args!("did you mean {near}?")),
        None => setting.judge(Verdict::Unknown, "it is ignored"),
    }
}

/// One of `known` that ends in `.*` is compared with as many parts of `name` as it has.
pub fn nearest(name: &str, known: impl IntoIterator<Item: AsRef<str>>) -> Option<String> {
    let name = name.to_lowercase();
    let scored = known.into_iter().filter_map(|known| {
        let (known, lower) = (known.as_ref(), known.as_ref().to_lowercase());
        let stem = lower.trim_end_matches('*');
        let (typed, rest) = match stem.ends_with('.') {
            true => {
                name.split_at(name.match_indices('.').nth(stem.matches('.').count() - 1)?.0 + 1)
            }
            false => (&*name, ""),
        };
        let slack = (stem.len() / 4).clamp(1, 5);
        let is_near = !stem.contains('*') && stem.len().abs_diff(typed.len()) <= slack;
        let distance = is_near.then(|| strsim::osa_distance(stem, typed))?;
        (distance <= slack).then(|| (distance, format!("{}{rest}", known.trim_end_matches('*'))))
    });
    scored.min_by_key(|(distance, _)| *distance).map(|(_, known)| known)
}
