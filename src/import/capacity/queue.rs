//! The walk down the tree of queues.

use super::shares::{Capacity, Share};
use super::{Converter, Keys};
use crate::import::access::Access;
use crate::import::draft::Section;
use crate::import::quota::Quota;
use crate::import::setting::Setting;
use creel_engine::MAX_DEPTH;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

/// What a queue has from its ancestors, and then passes on.
#[derive(Clone)]
pub struct Heritage<'a> {
    pub share: Share,
    pub maximum: Quota,
    pub protection: Option<&'a Rc<Setting>>,
    pub user_weights: BTreeMap<&'a str, &'a Rc<Setting>>,
    pub max_container: Option<Quota>,
    pub has_time_limit: bool,
    pub access: Access,
}

impl<'a> Converter<'a> {
    pub(super) fn root(&mut self, access: Access, max_container: Option<Quota>) {
        let whole = Quota::Percent(100.0);
        let heritage = Heritage {
            share: Share { weight: 1.0, size: Some(whole.clone()), is_fixed: true },
            maximum: whole,
            protection: None,
            user_weights: BTreeMap::new(),
            max_container,
            has_time_limit: false,
            access,
        };
        let keys = self.global.under(["root"]);
        for key in ["capacity", "maximum-capacity", "accessible-node-labels"] {
            keys.get(key).inspect(|from| from.not_needed("root has the whole cluster"));
        }
        let root = std::mem::take(&mut self.draft.root);
        self.draft.root = self.queue("root", root, heritage);
    }

    /// Fills in a queue's section, and adds those of all beneath it to the draft.
    fn queue(&mut self, path: &str, mut section: Section, mut heritage: Heritage<'a>) -> Section {
        let keys = self.global.under([path]);
        let list = keys.get("queues");
        let mut seen = HashSet::new();
        let mut names =
            Vec::from_iter(list.iter().flat_map(|l| l.list()).filter(|&n| seen.insert(n)));
        self.settings(&keys, &mut section, &mut heritage, path == "root", names.contains(&"admin"));
        let template = self.template(path, &keys, &section, &heritage);
        if path == "root" && names.is_empty() && template.is_none() {
            // Hadoop's own file, which this one would be added to, declares this queue.
            names.push("default");
        }
        if names.is_empty() && template.is_none() {
            self.leaf(&keys, &mut section, &heritage);
            self.tree.leaves.insert(path.into());
            return section;
        }
        self.tree.parents.insert(path.into());
        self.parent_order(&keys, &mut section);
        template.into_iter().for_each(|template| section.nest("template", template));
        match list {
            Some(list) if path.matches('.').count() >= MAX_DEPTH => {
                list.fail(format_args!("nest queues at most {MAX_DEPTH} deep"));
            }
            _ => self.children(path, &names, list, &section, &heritage),
        }
        section
    }

    fn children(
        &mut self,
        parent: &str,
        names: &[&str],
        list: Option<&Rc<Setting>>,
        above: &Section,
        heritage: &Heritage<'a>,
    ) {
        let paths = Vec::from_iter(names.iter().map(|name| format!("{parent}.{name}")));
        let keys = Vec::from_iter(paths.iter().map(|path| self.global.under([path])));
        let capacity = |keys: &Keys| {
            keys.get("capacity").map_or(Some(Capacity::Percent(0.0)), |from| self.capacity(from))
        };
        let capacities: Vec<_> = keys.iter().map(capacity).collect();
        // A sum with a part that cannot be read would be a second complaint about the same slip.
        let shares = match (capacities.into_iter().collect::<Option<Vec<_>>>(), list) {
            (Some(capacities), Some(list)) => self.divide(&heritage.share, &capacities, list),
            _ => vec![heritage.share.clone(); names.len()],
        };
        for (((name, path), keys), share) in names.iter().zip(&paths).zip(&keys).zip(shares) {
            let mut section = above.beneath(name, list);
            list.inspect(|list| list.carry(format_args!("[{}]", section.name())));
            let mut heritage = Heritage { share, ..heritage.clone() };
            self.size(keys, &mut section, &mut heritage, list);
            let place = self.draft.queues.len();
            self.draft.queues.push(Section::default());
            self.draft.queues[place] = self.queue(path, section, heritage);
        }
    }

    /// `otherwise` answers for a capacity that is not written.
    fn size(
        &self,
        keys: &Keys,
        section: &mut Section,
        heritage: &mut Heritage,
        otherwise: Option<&Rc<Setting>>,
    ) {
        if let Some(from) = keys.get("maximum-capacity") {
            heritage.maximum = self.maximum(section, from, &heritage.maximum);
        }
        if let Some(from) = keys.get("capacity").or(otherwise) {
            heritage.share.write(section, from, &heritage.maximum);
        }
    }

    /// The settings of the queues that are made beneath this one, if any are.
    fn template(
        &mut self,
        path: &str,
        keys: &Keys<'a>,
        parent: &Section,
        heritage: &Heritage<'a>,
    ) -> Option<Section> {
        let (switch, keys) = match keys.switch("auto-create-child-queue.enabled") {
            Some(switch) => (switch, keys.under([format!("{path}.leaf-queue-template")])),
            None => (keys.switch("auto-queue-creation-v2.enabled")?, keys.under(templates(path))),
        };
        self.growing.insert(path.into());
        let mut section = parent.beneath("template", Some(switch));
        switch.carry(section.name());
        switch.caveat("queues are made by placement rules only");
        let (weight, size) = match keys.get("capacity").and_then(|from| self.capacity(from)) {
            Some(Capacity::Weight(weight)) => (weight, None),
            Some(Capacity::Percent(percent)) => {
                (1.0, heritage.share.size.as_ref().map(|size| size.times(percent / 100.0)))
            }
            Some(Capacity::Amounts(amounts)) => (1.0, Some(amounts)),
            None => (1.0, None),
        };
        // However many are made, they divide the parent's guarantee and never promise more.
        let share = Share { weight, size, is_fixed: false };
        let mut heritage = Heritage { share, ..heritage.clone() };
        self.size(&keys, &mut section, &mut heritage, Some(switch));
        self.settings(&keys, &mut section, &mut heritage, false, false);
        self.leaf(&keys, &mut section, &heritage);
        Some(section)
    }

    fn parent_order(&self, keys: &Keys, section: &mut Section) {
        self.memory_order.inspect(|from| section.set("order", "fair", from));
        match keys.get("ordering-policy") {
            Some(from) if from.text() == "priority-utilization" => {
                from.not_supported(
                    "queues have no priority, and are ranked by guarantee and weight",
                );
            }
            Some(from) => from.not_needed("queues furthest below their guarantee come first"),
            None => {}
        }
    }
}

/// Where a parent's template is written, in order of precedence: `*` can stand for its last names.
fn templates(path: &str) -> Vec<String> {
    let (mut names, mut paths) = (Vec::from_iter(path.split('.')), vec![path.to_owned()]);
    for place in (1..names.len()).rev() {
        names[place] = "*";
        paths.push(names.join("."));
    }
    let under =
        |kind| paths.iter().map(move |path| format!("{path}.auto-queue-creation-v2.{kind}"));
    under("leaf-template").chain(under("template")).collect()
}
