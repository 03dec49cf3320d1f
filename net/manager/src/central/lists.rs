//! Which applications and nodes a list has, and the counts of all of them.

use super::Central;
use super::apps::App;
use super::reports::total;
use crate::clock::Now;
use crate::limits::within;
use crate::message::Survey;
use creel_wire::client::{AppState, ListApps, ListNodes, NodeState};
use creel_wire::metrics::TotalsReport;
use creel_wire::{Error, NodeId, Size, User};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Bound::{Excluded, Unbounded};

/// The most on one page, which may end sooner for its bytes.
const ROWS_PER_PAGE: usize = 1 << 14;
/// Each is tried on each application.
const MAX_CONDITIONS: usize = 256;
const MAX_CONDITION_BYTES: usize = 16 << 10;

/// What a list must never show out of date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    App { state: AppState, queue: usize, priority: i16 },
    Node { state: NodeState, incarnation: u32, capacity: Size, deadline_ms: Option<u64> },
}

/// An application or node on a page.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Listed {
    pub number: u32,
    pub standing: Standing,
    /// Whether the caller sees only what [`Central::censor`] leaves.
    pub is_censored: bool,
}

fn push_lowercase(out: &mut String, text: &str) {
    let start = out.len();
    match text.is_ascii() {
        true => {
            out.push_str(text);
            out[start..].make_ascii_lowercase();
        }
        false => out.extend(text.chars().flat_map(char::to_lowercase)),
    }
}

fn lowercase(text: &str) -> String {
    let mut lower = String::new();
    push_lowercase(&mut lower, text);
    lower
}

/// Whether a queue is, or is beneath, one whose path ends with `name`.
fn is_within(path: &str, name: &str) -> bool {
    let starts = path.match_indices('.').map(|(dot, _)| dot + 1).chain([0]);
    let mut rests = starts.filter_map(|start| path[start..].strip_prefix(name));
    rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// No conditions at all are met by anything.
fn any_of<T>(conditions: &[T], is_met: impl FnMut(&T) -> bool) -> bool {
    conditions.is_empty() || conditions.iter().any(is_met)
}

fn check(list: &ListApps) -> Result<(), Error> {
    let words = list.search.split_whitespace();
    let lists = [&list.users, &list.queues, &list.kinds, &list.tags];
    let texts = lists.into_iter().flatten().map(String::as_str).chain(words);
    let count = texts.clone().count() + list.states.len();
    within("the conditions of a list", count, MAX_CONDITIONS)?;
    within("the bytes of a list's conditions", texts.map(str::len).sum(), MAX_CONDITION_BYTES)
}

impl Central {
    /// How many things there are to report on.
    pub fn size(&self) -> usize {
        self.apps.table.len() + self.nodes.table.len() + self.queues.numbers()
    }

    pub fn list_apps(&self, user: &User, list: &ListApps) -> Result<Vec<Listed>, Error> {
        check(list)?;
        if list.before.is_some_and(|before| before <= list.after) {
            return Ok(Vec::new());
        }
        let (person, mut text) = (self.person(user), String::new());
        let words = Vec::from_iter(list.search.split_whitespace().map(lowercase));
        let meets = |app: &App| {
            let queue = &*self.queues[app.seat.queue].config.path;
            let spans =
                [(list.submitted_ms, Some(app.submitted_ms)), (list.finished_ms, app.finished_ms)];
            let is_in_time = |(span, ms): (Option<[u64; 2]>, Option<u64>)| {
                span.is_none_or(|[from, to]| (from..=to).contains(&ms.unwrap_or(0)))
            };
            any_of(&list.states, |&state| state == app.state)
                && any_of(&list.users, |user| *user == app.user.name)
                && any_of(&list.queues, |name| is_within(queue, name))
                && any_of(&list.kinds, |kind| kind.eq_ignore_ascii_case(&app.kind))
                && any_of(&list.tags, |tag| {
                    app.tags.iter().any(|own| own.eq_ignore_ascii_case(tag))
                })
                && spans.into_iter().all(is_in_time)
        };
        let listed = |app: &App| {
            let is_censored = !self.may_view(&person, app);
            let name = if is_censored { "" } else { &app.name };
            if !words.is_empty() {
                text.clear();
                write!(text, "{}", app.id).expect("a string takes any text");
                let queue = &self.queues[app.seat.queue].config.path;
                let tags = app.tags.iter().map(String::as_str);
                for field in [name, &app.user.name, queue, &app.kind].into_iter().chain(tags) {
                    text.push(' ');
                    push_lowercase(&mut text, field);
                }
            }
            let (state, queue, priority) = (app.state, app.seat.queue, app.priority);
            let standing = Standing::App { state, queue, priority };
            let is_found = (list.name.is_empty() || list.name == name)
                && words.iter().all(|word| text.contains(word));
            is_found.then_some(Listed { number: app.id.number, standing, is_censored })
        };
        let mut range =
            self.apps.table.range((Excluded(list.after), list.before.map_or(Unbounded, Excluded)));
        let next = || if list.newest_first { range.next_back() } else { range.next() };
        let apps = std::iter::from_fn(next).map(|(_, app)| app).filter(|app| meets(app));
        let limit = list.limit.map_or(ROWS_PER_PAGE, |limit| ROWS_PER_PAGE.min(limit as usize));
        Ok(apps.filter_map(listed).take(limit).collect())
    }

    pub fn list_nodes(&self, list: &ListNodes) -> Result<Vec<Listed>, Error> {
        within("the names in a list of nodes", list.names.len(), ListNodes::MAX_NAMES)?;
        let named = list.names.iter().filter_map(|name| self.nodes.names.find(name).map(NodeId));
        let (named, from) = (BTreeSet::from_iter(named), NodeId(list.from));
        let named = named.range(from..).filter_map(|id| self.nodes.table.get_key_value(id));
        let all = list.names.is_empty().then(|| self.nodes.table.range(from..));
        let nodes = all.into_iter().flatten().chain(named);
        let nodes = nodes.filter(|(_, node)| self.is_shown(node)).take(ROWS_PER_PAGE);
        let listed = nodes.map(|(id, node)| {
            let (state, incarnation, capacity) = (node.state, node.incarnation, node.capacity);
            let standing =
                Standing::Node { state, incarnation, capacity, deadline_ms: node.deadline_ms() };
            Listed { number: id.0, standing, is_censored: false }
        });
        Ok(listed.collect())
    }

    /// Those of these applications that the desks may know anything of.
    pub fn unfinished(&self, numbers: &[u32]) -> Vec<(u32, creel_engine::AppId)> {
        let unfinished = |&number: &u32| {
            let app = self.apps.table.get(&number).filter(|app| !app.state.is_over());
            Some((number, app?.engine))
        };
        numbers.iter().filter_map(unfinished).collect()
    }

    pub fn survey_nodes(&self, numbers: &[u32]) -> Survey {
        Survey::Nodes(numbers.iter().copied().map(NodeId).collect())
    }

    /// All but what the desks know.
    pub fn totals(&self, now: Now) -> TotalsReport {
        fn count<T: Ord>(states: impl Iterator<Item = T>) -> BTreeMap<T, u64> {
            let mut counts = BTreeMap::new();
            states.for_each(|state| *counts.entry(state).or_default() += 1);
            counts
        }
        TotalsReport {
            started_ms: now.unix.saturating_sub(now.uptime).as_millis() as u64,
            resources: self.config.resources.clone(),
            nodes: count(
                self.nodes.table.values().filter(|node| self.is_shown(node)).map(|node| node.state),
            ),
            apps: count(self.apps.table.values().map(|app| app.state)),
            ended: self.apps.ended.clone(),
            submitted: self.apps.last_number.into(),
            capacity: total(&self.nodes.joined_bounds().capacity),
            offered: total(&self.nodes.running_bounds().capacity),
            ..TotalsReport::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_within;

    #[test]
    fn a_queue_is_named_by_whole_parts_of_its_path() {
        for name in ["root", "root.ml", "ml", "ml.train", "train", "root.ml.train"] {
            assert!(is_within("root.ml.train", name), "{name}");
        }
        for name in ["", "m", "rain", "root.train", "ml.", "root.ml.train.x"] {
            assert!(!is_within("root.ml.train", name), "{name}");
        }
    }
}
