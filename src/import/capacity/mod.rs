//! The capacity scheduler's queues.

mod json_rules;
mod leaf;
mod leftovers;
mod mappings;
mod queue;
mod shares;
mod terms;

use super::access::Access;
use super::draft::Draft;
use super::properties::Properties;
use super::quota::Quota;
use super::rules::Tree;
use super::setting::Setting;
use super::site::set_millis;
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

pub const PREFIX: &str = "yarn.scheduler.capacity.";
pub const PREEMPTION: &str = "yarn.resourcemanager.monitor.capacity.preemption.";

/// Finds a key under the first of some prefixes that has it.
#[derive(Clone)]
struct Keys<'a> {
    properties: &'a Properties,
    prefixes: Vec<String>,
}

impl<'a> Keys<'a> {
    fn get(&self, suffix: &str) -> Option<&'a Rc<Setting>> {
        self.prefixes.iter().find_map(|prefix| self.properties.get(&format!("{prefix}{suffix}")))
    }

    /// The key, if it is true.
    fn switch(&self, suffix: &str) -> Option<&'a Rc<Setting>> {
        let switch = self.get(suffix)?;
        switch.not_needed("it is off");
        switch.flag()?.then_some(switch)
    }

    /// The keys that start with any of `paths` and a dot.
    fn under(&self, paths: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let prefixes = paths.into_iter().map(|path| format!("{PREFIX}{}.", path.as_ref()));
        Self { properties: self.properties, prefixes: prefixes.collect() }
    }
}

struct Converter<'a> {
    /// The keys of the scheduler as a whole.
    global: Keys<'a>,
    /// The resource calculator, if it is written and counts memory alone.
    memory_order: Option<&'a Rc<Setting>>,
    is_dominant: bool,
    is_legacy: bool,
    tree: Tree,
    /// The parents beneath which queues are made.
    growing: BTreeSet<String>,
    draft: &'a mut Draft,
}

/// `folder` is where a file of mapping rules is looked for.
pub fn convert(
    properties: &Properties,
    folder: &Path,
    access: Access,
    max_container: Option<Quota>,
    draft: &mut Draft,
) {
    let global = Keys { properties, prefixes: vec![PREFIX.into()] };
    let calculator = global.get("resource-calculator");
    let is_dominant = calculator.is_some_and(|class| class.text().contains("Dominant"));
    if let Some(class) = calculator {
        class.not_needed("dominant-resource fairness is the default");
        class.caveat("CPU must still fit on a node");
    }
    let mode = global.get("legacy-queue-mode.enabled");
    mode.inspect(|mode| mode.not_needed("queues can always mix the forms of capacity"));
    let mut converter = Converter {
        memory_order: calculator.filter(|_| !is_dominant),
        is_dominant,
        is_legacy: mode.and_then(|mode| mode.flag()).unwrap_or(true),
        global,
        tree: Tree::default(),
        growing: BTreeSet::new(),
        draft,
    };
    converter.cluster();
    converter.preemption();
    converter.root(access, max_container);
    converter.mappings(folder);
    leftovers::judge(properties, &converter.tree);
}

impl Converter<'_> {
    fn cluster(&mut self) {
        let Self { global, draft, .. } = self;
        if let Some(from) = global.get("maximum-applications") {
            draft.manager.limit("max_apps", from);
            from.caveat("it is not divided among the queues");
        }
        if let Some(from) = global.get("user.max-parallel-apps") {
            draft.manager.limit("user_max_running", from);
        }
        for (user, from) in
            global.properties.between(&format!("{PREFIX}user."), ".max-parallel-apps")
        {
            draft.limit_user(user, from);
        }
        if let Some(from) = global.get("maximum-am-resource-percent") {
            leaf::set_masters_share(&mut draft.root, from);
        }
        if let Some(from) = global.get("node-locality-delay") {
            match from.integer() {
                Some(..=0) => draft.manager.set("locality_delay", "0s", from),
                _ => from.not_needed("the wait is a time, locality_delay, not a count of offers"),
            }
        }
    }

    fn preemption(&mut self) {
        let (properties, manager) = (self.global.properties, &mut self.draft.manager);
        if let Some(from) = properties.get("yarn.resourcemanager.scheduler.monitor.enable")
            && let Some(is_on) = from.flag()
        {
            manager.set("preemption", is_on, from);
        }
        let keys = Keys { properties, prefixes: vec![PREEMPTION.into()] };
        if let Some(from) = keys.switch("observe_only") {
            manager.set("preemption", false, from);
        }
        set_millis(manager, "preemption_notice", keys.get("max_wait_before_kill"));
    }
}
