//! The fair scheduler's placement rules.

use crate::import::catalogue;
use crate::import::rules::{ANY_GROUP, DEFAULT_QUEUE, REQUESTED, Rule, Tree, parent_of, rooted};
use crate::import::setting::{Ledger, Setting};
use crate::import::xml::Element;
use std::rc::Rc;

const NAMES: [&str; 7] = [
    "specified",
    "user",
    "primaryGroup",
    "secondaryGroupExistingQueue",
    "nestedUserQueue",
    "default",
    "reject",
];

/// Each rule, with the setting that it comes from.
pub type Rules = Vec<(Rule, Option<Rc<Setting>>)>;

/// The rules that YARN makes up when the file has none.
pub fn from_switches(
    undeclared: Option<&Rc<Setting>>,
    by_user: Option<&Rc<Setting>>,
    tree: &Tree,
) -> Rules {
    let (allowed, any) = (undeclared.and_then(|from| from.flag()), Rule::default());
    // Unless it is asked for, a typo makes no queue.
    let mut rules = vec![(any.to(REQUESTED, allowed == Some(true)), undeclared.cloned())];
    let is_by_user = by_user.and_then(|from| from.flag()) != Some(false);
    if is_by_user {
        rules.push((any.to("root.{user}", allowed != Some(false)), by_user.cloned()));
    }
    if (!is_by_user || allowed == Some(false)) && !tree.parents.contains(DEFAULT_QUEUE) {
        rules.push((any.to(DEFAULT_QUEUE, !tree.has(DEFAULT_QUEUE)), by_user.cloned()));
    }
    rules
}

pub fn from_policy(policy: &Element, tree: &Tree, ledger: &Ledger) -> Rules {
    let mut rules = Rules::new();
    for element in &policy.children {
        let Some(written) = Written::new(element, ledger) else { continue };
        let parent = element.children.iter().filter_map(|child| Written::new(child, ledger)).last();
        let own = written.rules(parent.as_ref(), tree);
        for setting in parent.iter().chain([&written]).map(|rule| &rule.setting) {
            setting.not_needed("it could never place an application");
        }
        if let Some(parent) = parent.filter(|_| !own.is_empty()) {
            parent.setting.carry("the parent in the rule around it");
        }
        rules.extend(own.into_iter().map(|rule| (rule, Some(written.setting.clone()))));
    }
    rules
}

struct Written<'a> {
    name: &'a str,
    create: bool,
    /// What it adds to its parent's path, or the whole path for `default`.
    queue: String,
    setting: Rc<Setting>,
}

impl<'a> Written<'a> {
    fn new(element: &'a Element, ledger: &Ledger) -> Option<Self> {
        let name = element.attribute("name").unwrap_or_default().trim();
        let setting = ledger.add(format!("<{}> {name}", element.name), "", &element.place);
        if !element.name.eq_ignore_ascii_case("rule") {
            catalogue::unknown(&setting, &element.name, ["rule"]);
            return None;
        }
        let queue = match name {
            "specified" => REQUESTED.into(),
            "user" | "nestedUserQueue" => "{user}".into(),
            "primaryGroup" => "{group}".into(),
            "secondaryGroupExistingQueue" => "{secondary_group}".into(),
            "default" => {
                rooted(element.attribute("queue").filter(|q| !q.is_empty()).unwrap_or("default"))
            }
            "reject" => String::new(),
            _ => {
                setting.fail(format_args!("a rule's name is one of {}", NAMES.join(", ")));
                return None;
            }
        };
        let create =
            element.attribute("create").is_none_or(|text| text.trim().eq_ignore_ascii_case("true"));
        Some(Self { name, create: create && name != "secondaryGroupExistingQueue", queue, setting })
    }

    fn rules(&self, parent: Option<&Self>, tree: &Tree) -> Vec<Rule> {
        let any = Rule::default();
        let rule = match (self.name, parent) {
            ("reject", _) => Some(any),
            ("specified", _) => Some(any.to(REQUESTED, self.create)),
            ("default", _) if tree.parents.contains(&self.queue) => {
                self.setting
                    .caveat(format_args!("it rejects, as YARN did: {} is a parent", self.queue));
                Some(any)
            }
            ("default", _) if tree.has(&self.queue) => Some(any.to(&self.queue, false)),
            ("default", _) => self.create.then(|| any.to(&self.queue, true)),
            ("nestedUserQueue", None) => {
                self.setting.fail("put a rule inside it that names the parent queue");
                None
            }
            (_, None) => Some(any.to(&format!("root.{}", self.queue), self.create)),
            (_, Some(parent)) => return self.beneath(parent, tree),
        };
        Vec::from_iter(rule)
    }

    fn beneath(&self, parent: &Self, tree: &Tree) -> Vec<Rule> {
        let any = Rule::default();
        let start = match parent.name {
            "reject" | "nestedUserQueue" => {
                parent.setting.fail("this rule cannot name a parent queue");
                return Vec::new();
            }
            "default" => {
                let is_made = parent.create && self.create && !tree.has(&parent.queue);
                if !is_made && !tree.parents.contains(&parent.queue) {
                    return Vec::new();
                }
                parent.queue.clone()
            }
            "primaryGroup" if self.create && !parent.create && self.queue == "{user}" => {
                self.setting.caveat(ANY_GROUP);
                return any
                    .for_each_group(tree.parents.iter().filter(|path| parent_of(path) == "root"));
            }
            "specified" => REQUESTED.into(),
            _ => format!("root.{}", parent.queue),
        };
        vec![any.to(&format!("{start}.{}", self.queue), self.create)]
    }
}
