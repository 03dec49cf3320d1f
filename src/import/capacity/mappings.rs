//! Queue mappings as placement rules.

use super::{Converter, json_rules};
use crate::import::rules::{ANY_GROUP, DEFAULT_QUEUE, REQUESTED, Rule, fixed_parent, parent_of};
use crate::import::setting::Setting;
use std::path::Path;
use std::rc::Rc;

/// Stands for the default queue, which a mapping can change.
pub const DEFAULT: &str = "%default";

pub enum Action {
    /// `otherwise` is for when the queue does not exist. With none, the next mapping is tried.
    Place {
        queue: String,
        create: bool,
        otherwise: Option<Box<Action>>,
    },
    Reject,
    SetDefault(String),
}

pub struct Mapping {
    /// A rule that has only the conditions.
    pub matcher: Rule,
    pub action: Action,
}

impl Action {
    pub fn default_queue() -> Self {
        Self::Place { queue: DEFAULT.into(), create: false, otherwise: Some(Self::Reject.into()) }
    }
}

/// Matches one name of `key`'s kind, or with a wildcard, any.
pub fn matcher(key: &'static str, name: &str) -> Rule {
    let is_any = ["*", "%user", "%application"].contains(&name);
    Rule { conditions: Vec::from_iter((!is_any).then(|| (key, name.into()))), ..Rule::default() }
}

impl<'a> Converter<'a> {
    pub(super) fn mappings(&mut self, folder: &Path) {
        let mappings = self.written(folder);
        let overrides = self.global.switch("queue-mappings-override.enable");
        let named = Rule::default().to(REQUESTED, self.growing.contains("root"));
        match overrides {
            Some(from) if mappings.is_empty() => from.not_needed("there are no mappings"),
            Some(from) => from.carry("the placement rules come before the queue that is named"),
            None if mappings.is_empty() && !named.create => return,
            None => named.write(&mut self.draft.rules, None),
        }
        let mut default = DEFAULT_QUEUE.to_owned();
        for (Mapping { matcher, action }, from) in &mappings {
            match action {
                Action::SetDefault(queue) if matcher.conditions.is_empty() => {
                    default = queue.replace(DEFAULT, &default);
                    from.carry(format_args!("later rules fall back on {default}"));
                }
                _ => {
                    let rules = self.rules(matcher, action, &default, from);
                    rules.iter().for_each(|rule| rule.write(&mut self.draft.rules, Some(from)));
                }
            }
        }
        if overrides.is_some() && named.create {
            named.write(&mut self.draft.rules, None);
        }
    }

    fn written(&self, folder: &Path) -> Vec<(Mapping, &'a Rc<Setting>)> {
        let format = self.global.get("mapping-rule-format");
        format.inspect(|from| from.not_needed("placement rules have one form"));
        let is_json = |text: &str| ["legacy", "json"].contains(&text).then_some(text == "json");
        if format.and_then(|from| from.parse("legacy or json", is_json)) == Some(true) {
            return json_rules::read(&self.global, folder);
        }
        let by_name = self.global.properties.get("yarn.scheduler.queue-placement-rules.app-name");
        let lists = [(self.global.get("queue-mappings"), false), (by_name, true)];
        let mut mappings = Vec::new();
        for (from, is_by_name) in lists.into_iter().filter_map(|(from, kind)| Some((from?, kind))) {
            from.not_needed("it has no mappings");
            for text in from.list() {
                let (matcher, queue) = match Vec::from_iter(text.split(':').map(str::trim))[..] {
                    [name, queue] if is_by_name => (matcher("names", name), queue),
                    ["u", user, queue] if !is_by_name => (matcher("users", user), queue),
                    ["g", group, queue] if !is_by_name => (matcher("groups", group), queue),
                    _ => {
                        let form =
                            if is_by_name { "NAME:QUEUE" } else { "u:USER:QUEUE or g:GROUP:QUEUE" };
                        from.fail(format_args!("{text:?} is not {form}"));
                        continue;
                    }
                };
                let otherwise = Some(Action::default_queue().into());
                let action = Action::Place { queue: queue.into(), create: true, otherwise };
                mappings.push((Mapping { matcher, action }, from));
            }
        }
        mappings
    }

    fn rules(&self, matcher: &Rule, action: &Action, default: &str, from: &Setting) -> Vec<Rule> {
        let left_out = |what: &str| {
            from.not_supported(format_args!("a rule {what} is left out"));
            from.caveat(format_args!("a rule {what} is left out"));
            Vec::new()
        };
        let (queue, create, otherwise) = match action {
            Action::Reject => return vec![matcher.clone()],
            Action::SetDefault(_) => return left_out("that sets the default queue for some only"),
            Action::Place { queue, create, otherwise } => (queue, *create, otherwise),
        };
        let mut pattern = queue.replace(DEFAULT, default);
        if let Some((_, name)) = matcher.conditions.iter().find(|(key, _)| *key == "names") {
            pattern = pattern.replace("%application", name);
        }
        for (yarn, creel) in [
            ("%user", "{user}"),
            ("%primary_group", "{group}"),
            ("%secondary_group", "{secondary_group}"),
            ("%specified", REQUESTED),
        ] {
            pattern = pattern.replace(yarn, creel);
        }
        if pattern.contains("%application") {
            return left_out("that names a queue after the application");
        }
        let mut rules = self.placements(matcher, &pattern, create, from);
        let is_certain = rules.first().is_some_and(always_places);
        if rules.is_empty() && queue != DEFAULT {
            from.fail(format_args!(
                "a mapping names {queue}, which is no leaf queue and cannot be made"
            ));
        }
        if let Some(otherwise) = otherwise.as_ref().filter(|_| !is_certain) {
            rules.extend(self.rules(matcher, otherwise, default, from));
        }
        rules
    }

    /// The rules that place by `pattern`, making a queue only where YARN would have.
    fn placements(&self, matcher: &Rule, pattern: &str, create: bool, from: &Setting) -> Vec<Rule> {
        if !pattern.contains('{')
            && let Some(leaf) = self.tree.leaves.find(pattern)
        {
            return vec![matcher.to(&leaf, false)];
        }
        let fixed = fixed_parent(pattern);
        let (parent, pattern) = match self.tree.parents.find(fixed) {
            Some(parent) => (parent.clone(), parent + &pattern[fixed.len()..]),
            None if fixed.is_empty() => (String::new(), pattern.into()),
            None => return Vec::new(),
        };
        let by_group = parent_of(&pattern).contains('{');
        let grows = self.growing.contains(&parent)
            || (pattern == REQUESTED || by_group)
                && parent.is_empty()
                && self.growing.contains("root");
        if create && grows && !self.tree.parents.contains(&pattern) {
            return vec![matcher.to(&pattern, true)];
        }
        let mut rules = Vec::from_iter(pattern.contains('{').then(|| matcher.to(&pattern, false)));
        if create && by_group && pattern.ends_with("group}.{user}") {
            let parents =
                self.growing.iter().filter(|path| parent.is_empty() || parent_of(path) == parent);
            rules.extend(matcher.for_each_group(parents));
            from.caveat(ANY_GROUP);
        }
        rules
    }
}

/// Whether a rule places every application that meets its conditions.
fn always_places(rule: &Rule) -> bool {
    let queue = rule.queue.as_deref().unwrap_or_default();
    let may_be_missing = queue.contains(REQUESTED) || queue.contains("{secondary_group}");
    !queue.contains('{') || rule.create && !may_be_missing
}
