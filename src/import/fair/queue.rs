//! The settings of the fair scheduler's queues.

use super::elements::{Fields, Queue};
use crate::import::access::Access;
use crate::import::draft::{Draft, Section};
use crate::import::quota::{self, MEMORY, Quota};
use crate::import::rules::Rule;
use crate::import::setting::{Setting, number};
use std::rc::Rc;

pub struct Converter<'a> {
    /// The settings at the top of the file.
    pub defaults: &'a Fields,
    pub rules: Vec<Rule>,
    /// Whether preemption is switched on in so many words.
    pub preempts: bool,
}

/// What a queue has from its ancestors, and then passes on.
#[derive(Clone, Default)]
pub struct Heritage<'a> {
    pub access: Access,
    pub max_container: Option<Quota>,
    /// What made YARN preempt for the queue's fair share.
    pub fair_timeout: Option<&'a Rc<Setting>>,
    /// Whether the parent's policy measured a minimum in memory alone.
    pub by_memory: bool,
    /// Whether the queue or a sibling has a minimum.
    pub beside_minimum: bool,
}

impl<'a> Converter<'a> {
    pub fn root(&self, root: &'a Queue, mut heritage: Heritage<'a>, draft: &mut Draft) {
        let get = |name| self.defaults.get(name);
        let names = ["defaultFairSharePreemptionTimeout", "fairSharePreemptionTimeout"];
        heritage.fair_timeout = names.into_iter().find_map(get);
        names.into_iter().chain(["defaultMinSharePreemptionTimeout"]).for_each(|n| timeout(get(n)));
        threshold(get("defaultFairSharePreemptionThreshold"));
        get("queueMaxAMShareDefault").inspect(|from| masters_share(&mut draft.root, from));
        for name in ["queueMaxAppsDefault", "queueMaxResourcesDefault"] {
            get(name).inspect(|from| from.caveat("YARN also held the whole cluster to it"));
        }
        for name in ["weight", "minResources"] {
            root.fields.get(name).inspect(|from| from.not_needed("root has the whole cluster"));
        }
        if let Some(from) = root.fields.get("maxResources") {
            from.not_supported("root has the whole cluster; give the queues beneath it maxima");
        }
        root.fields.get("maxRunningApps").inspect(|from| draft.root.limit("max_running", from));
        self.queue(root, &mut draft.root, heritage, &mut draft.queues);
    }

    /// Fills in a queue's section, and adds those of all beneath it to `all`.
    fn queue(
        &self,
        queue: &'a Queue,
        section: &mut Section,
        mut heritage: Heritage<'a>,
        all: &mut Vec<Section>,
    ) {
        let Queue { fields, children, .. } = queue;
        queue.element.as_ref().inspect(|from| from.carry(format_args!("[{}]", section.name())));
        let has_admin_child = children.iter().any(|child| child.name == "admin");
        heritage.access.submit(section, fields.get("aclSubmitApps"), queue.path == "root");
        heritage.access.admin(section, fields.get("aclAdministerApps"), has_admin_child);
        if let Some(from) = fields.get("maxContainerAllocation")
            && let Some(own) = quota::read(from).filter(Quota::is_a_limit)
        {
            let quota = own.over(heritage.max_container.as_ref());
            section.set_quota("max_container", heritage.max_container.insert(quota), from);
        }
        fields.get("maxAMShare").inspect(|from| masters_share(section, from));
        if let Some(from) = fields.get("allowPreemptionFrom") {
            from.not_needed("a queue can be preempted unless it says otherwise");
            from.flag()
                .filter(|allowed| !allowed)
                .inspect(|_| section.set("preemptable", false, from));
        }
        timeout(fields.get("minSharePreemptionTimeout"));
        timeout(fields.get("fairSharePreemptionTimeout"));
        threshold(fields.get("fairSharePreemptionThreshold"));
        heritage.fair_timeout = fields.get("fairSharePreemptionTimeout").or(heritage.fair_timeout);
        heritage.by_memory = self.order(fields, section, queue.is_parent) != Some("drf");
        heritage.beside_minimum =
            children.iter().any(|child| child.fields.get("minResources").is_some_and(is_something));
        self.template(queue, section, &heritage);
        for child in children {
            let mut own = section.beneath(&child.name, child.element.as_ref());
            self.share(&child.fields, child.fields.get("maxResources"), &mut own, &heritage);
            let place = all.len();
            all.push(Section::default());
            self.queue(child, &mut own, heritage.clone(), all);
            all[place] = own;
        }
    }

    /// The settings of the leaves that rules make. A parent with no children needs it to be one.
    fn template(&self, queue: &Queue, section: &mut Section, heritage: &Heritage<'a>) {
        let maximum = queue.fields.get("maxChildResources");
        maximum.inspect(|from| from.not_needed("no placement rule makes a queue beneath this one"));
        let is_empty = queue.children.is_empty() && queue.path != "root";
        if queue.is_parent
            && (is_empty || self.rules.iter().any(|rule| rule.creates_beneath(&queue.path)))
        {
            let (mut template, none) =
                (section.beneath("template", queue.element.as_ref()), Fields::default());
            self.share(&none, maximum, &mut template, heritage);
            self.order(&none, &mut template, false);
            heritage.access.clone().admin(&mut template, None, false);
            section.nest("template", template);
        }
    }

    /// What a queue gets among its siblings. `above` is its parent's heritage.
    fn share(
        &self,
        fields: &Fields,
        maximum: Option<&Rc<Setting>>,
        section: &mut Section,
        above: &Heritage,
    ) {
        if let Some(from) = fields.get("weight")
            && let Some(weight) =
                from.parse("a number, 0 or more", |t| number(t).filter(|&w| w >= 0.0))
        {
            section.set_weight(weight, from);
        }
        let maximum = maximum.or(self.defaults.get("queueMaxResourcesDefault"));
        maximum.inspect(|from| from.not_needed("it sets no limit"));
        let maximum =
            maximum.and_then(|from| Some((quota::read(from).filter(Quota::is_a_limit)?, from)));
        if let Some(from) = fields.get("minResources") {
            guarantee(section, from, maximum.as_ref().map(|(quota, _)| quota), above.by_memory);
        }
        // A guarantee by weight is of what minimums leave, which would change the shares.
        let timeout = fields.get("fairSharePreemptionTimeout").or(above.fair_timeout);
        match timeout.filter(|_| self.preempts) {
            Some(from) if above.beside_minimum => {
                from.not_supported(
                    "beside a queue with minResources, only minimums are preempted for",
                );
            }
            Some(from) => section.set("guarantee", "weight", from),
            None => {}
        }
        if let Some((quota, from)) = &maximum {
            section.set_quota("maximum", quota, from);
        }
        let running = fields.get("maxRunningApps").or(self.defaults.get("queueMaxAppsDefault"));
        running.inspect(|from| section.limit("max_running", from));
    }

    /// Gives the policy that is written for the queue, if one is.
    fn order(
        &self,
        fields: &Fields,
        section: &mut Section,
        is_parent: bool,
    ) -> Option<&'static str> {
        if !is_parent {
            section.imply("by_user", false);
        }
        let own = fields.get("schedulingPolicy");
        let from = own.or(self.defaults.get("defaultQueueSchedulingPolicy"))?;
        let order = from.parse("fair, drf or fifo", |text| {
            match text.rsplit('.').next()?.to_lowercase().as_str() {
                "fair" | "fairsharepolicy" => Some("fair"),
                "drf" | "dominantresourcefairnesspolicy" => Some("drf"),
                "fifo" | "fifopolicy" => Some("fifo"),
                _ => None,
            }
        })?;
        match order {
            "fifo" if is_parent && own.is_some() => from.fail("only a leaf can be fifo"),
            "fifo" if is_parent => return None,
            _ => section.set("order", order, from),
        }
        Some(order)
    }
}

fn is_something(minimum: &Rc<Setting>) -> bool {
    quota::read(minimum).is_some_and(|quota| !quota.is_nothing())
}

fn guarantee(section: &mut Section, from: &Rc<Setting>, maximum: Option<&Quota>, by_memory: bool) {
    let Some(written) = quota::read(from).map(|quota| quota.only(|_, amount| amount > 0.0)) else {
        return;
    };
    // A guarantee is met once any of its amounts is, so a token core would cut it short.
    let counted = written.clone().only(|name, _| !by_memory || name == MEMORY);
    let quota = maximum.map_or(counted.clone(), |maximum| counted.within(maximum));
    if quota.is_nothing() {
        return from.not_needed("it guarantees nothing");
    }
    section.set_quota("guarantee", &quota, from);
    if counted != written {
        from.caveat("memory only, as the fair policy measured it");
    }
    if quota != counted {
        from.caveat("lowered to the queue's maximum");
    }
}

fn masters_share(section: &mut Section, from: &Rc<Setting>) {
    let Some(fraction) = from.number() else { return };
    let fraction = if fraction < 0.0 { 1.0 } else { fraction.min(1.0) };
    section.set_quota("masters_share", &Quota::Percent(100.0 * fraction), from);
    from.caveat("of the queue's maximum, not of its fair share");
}

fn timeout(setting: Option<&Rc<Setting>>) {
    if let Some(from) = setting.filter(|from| from.integer().is_some()) {
        from.not_needed("preemption, unless it is off, serves a guarantee after preemption_notice");
    }
}

fn threshold(setting: Option<&Rc<Setting>>) {
    if let Some(from) = setting.filter(|from| from.number().is_some()) {
        from.not_needed("preemption restores all of a guarantee");
    }
}
