//! The fair scheduler's queues.

mod elements;
mod placement;
mod queue;

use super::access::Access;
use super::draft::Draft;
use super::properties::Properties;
use super::quota::Quota;
use super::rules::Tree;
use super::setting::Ledger;
use super::site::set_millis;
use super::xml::Element;
use elements::{Allocations, Queue};
use queue::{Converter, Heritage};

pub const PREFIX: &str = "yarn.scheduler.fair.";

pub fn convert(
    properties: &Properties,
    file: Option<&Element>,
    ledger: &Ledger,
    access: Access,
    max_container: Option<Quota>,
    draft: &mut Draft,
) {
    let get = |key: &str| properties.get(&format!("{PREFIX}{key}"));
    let mut preempts = false;
    if let Some(from) = get("preemption") {
        preempts = from.flag() == Some(true);
        draft.manager.set("preemption", preempts, from);
    }
    set_millis(&mut draft.manager, "preemption_notice", get("waitTimeBeforeKill"));
    set_millis(&mut draft.manager, "locality_delay", get("locality-delay-node-ms"));

    let Allocations { root, defaults, users, policy } = Allocations::new(file, ledger);
    defaults
        .get("userMaxAppsDefault")
        .inspect(|from| draft.manager.limit("user_max_running", from));
    users.iter().for_each(|(name, from)| draft.limit_user(name, from));

    let mut tree = Tree::default();
    declare(&root, &mut tree);
    let rules = match policy {
        Some(policy) => placement::from_policy(policy, &tree, ledger),
        None => placement::from_switches(
            get("allow-undeclared-pools"),
            get("user-as-default-queue"),
            &tree,
        ),
    };
    rules.iter().for_each(|(rule, from)| rule.write(&mut draft.rules, from.as_ref()));
    let rules = rules.into_iter().map(|(rule, _)| rule).collect();
    let converter = Converter { defaults: &defaults, rules, preempts };
    converter.root(&root, Heritage { access, max_container, ..Heritage::default() }, draft);
}

fn declare(queue: &Queue, tree: &mut Tree) {
    if queue.is_parent { &mut tree.parents } else { &mut tree.leaves }.insert(queue.path.clone());
    queue.children.iter().for_each(|child| declare(child, tree));
}
