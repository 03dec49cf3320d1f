//! The elements of an allocation file, sorted into queues, users and their settings.

use crate::import::catalogue;
use crate::import::setting::{Ledger, Setting, Verdict};
use crate::import::xml::Element;
use std::collections::HashMap;
use std::rc::Rc;

const OF_QUEUE: &[&str] = &[
    "queue",
    "minResources",
    "maxResources",
    "maxChildResources",
    "maxContainerAllocation",
    "weight",
    "maxRunningApps",
    "maxAMShare",
    "schedulingPolicy",
    "aclSubmitApps",
    "aclAdministerApps",
    "minSharePreemptionTimeout",
    "fairSharePreemptionTimeout",
    "fairSharePreemptionThreshold",
    "allowPreemptionFrom",
    "reservation",
    "aclAdministerReservations",
    "aclListReservations",
    "aclSubmitReservations",
];
const OF_FILE: &[&str] = &[
    "queue",
    "user",
    "queuePlacementPolicy",
    "userMaxAppsDefault",
    "queueMaxAppsDefault",
    "queueMaxResourcesDefault",
    "queueMaxAMShareDefault",
    "defaultQueueSchedulingPolicy",
    "defaultMinSharePreemptionTimeout",
    "defaultFairSharePreemptionTimeout",
    "fairSharePreemptionTimeout",
    "defaultFairSharePreemptionThreshold",
    "reservation-planner",
    "reservation-agent",
    "reservation-policy",
];

/// Today's name for an element that had another in Hadoop 1.
fn modern(name: &str) -> &str {
    match name {
        "pool" => "queue",
        "schedulingMode" => "schedulingPolicy",
        "maxRunningJobs" => "maxRunningApps",
        "userMaxJobsDefault" => "userMaxAppsDefault",
        "poolMaxJobsDefault" => "queueMaxAppsDefault",
        "defaultPoolSchedulingMode" | "defaultQueueSchedulingMode" => {
            "defaultQueueSchedulingPolicy"
        }
        name => name,
    }
}

/// The settings in one element, by today's names.
#[derive(Default)]
pub struct Fields(HashMap<String, Rc<Setting>>);

impl Fields {
    pub fn get(&self, name: &str) -> Option<&Rc<Setting>> {
        self.0.get(name)
    }

    /// `owner` starts each key in the report.
    fn add(&mut self, element: &Element, owner: &str, known: &[&str], ledger: &Ledger) {
        let name = modern(&element.name);
        let setting =
            ledger.add(format!("{owner}<{}>", element.name), &element.text, &element.place);
        if !known.contains(&name) {
            return match name {
                "minMaps" | "minReduces" | "maxMaps" | "maxReduces" => {
                    setting.not_supported("there are no slots; give minResources or maxResources");
                }
                _ if OF_FILE.contains(&name) => misplaced(&setting, "directly under <allocations>"),
                _ if OF_QUEUE.contains(&name) => misplaced(&setting, "in a <queue>"),
                _ => catalogue::unknown(&setting, name, known),
            };
        }
        if name.to_lowercase().contains("reservation") {
            setting.not_supported("capacity cannot be booked ahead of time");
        } else if element.text.is_empty() {
            return setting.not_needed("it is empty");
        } else if name != element.name {
            setting.caveat(format_args!("read as {name}"));
        }
        if let Some(first) = self.0.insert(name.into(), setting) {
            first.not_needed(format_args!("{} overrides it", element.place));
        }
    }
}

fn misplaced(setting: &Setting, home: &str) {
    setting.judge(Verdict::Unknown, format_args!("YARN ignores it here; did you mean it {home}?"));
}

#[derive(Default)]
pub struct Queue {
    pub name: String,
    pub path: String,
    /// The root has none unless it is written.
    pub element: Option<Rc<Setting>>,
    pub is_parent: bool,
    pub fields: Fields,
    pub children: Vec<Queue>,
    places: HashMap<String, usize>,
}

impl Queue {
    /// A queue that is written twice has the settings of both.
    fn add_child(&mut self, element: &Element, ledger: &Ledger) {
        let name = element.attribute("name").unwrap_or_default().trim();
        let place = *self.places.entry(name.into()).or_insert(self.children.len());
        if place == self.children.len() {
            let path = format!("{}.{name}", self.path);
            self.children.push(Self { name: name.into(), path, ..Self::default() });
        }
        self.is_parent = true;
        self.children[place].read(element, ledger);
    }

    fn read(&mut self, element: &Element, ledger: &Ledger) {
        let own = ledger.add(format!("<{}> {}", element.name, self.path), "", &element.place);
        if self.name.is_empty() || self.name.contains('.') {
            own.fail("a queue needs a name, without a dot");
        }
        if let Some(first) = self.element.replace(own) {
            first.carry(format_args!("joined with {}", element.place));
        }
        self.is_parent |= element.attribute("type") == Some("parent");
        for child in &element.children {
            match modern(&child.name) {
                "queue" => self.add_child(child, ledger),
                _ => self.fields.add(child, &format!("{} ", self.path), OF_QUEUE, ledger),
            }
        }
    }
}

pub struct Allocations<'a> {
    pub root: Queue,
    pub defaults: Fields,
    /// Each user's `maxRunningApps`.
    pub users: Vec<(&'a str, Rc<Setting>)>,
    pub policy: Option<&'a Element>,
}

impl<'a> Allocations<'a> {
    pub fn new(file: Option<&'a Element>, ledger: &Ledger) -> Self {
        let root =
            Queue { name: "root".into(), path: "root".into(), is_parent: true, ..Queue::default() };
        let mut all = Self { root, defaults: Fields::default(), users: Vec::new(), policy: None };
        file.inspect(|file| all.read(file, ledger));
        all
    }

    fn read(&mut self, file: &'a Element, ledger: &Ledger) {
        for element in &file.children {
            let name = element.attribute("name").unwrap_or_default().trim();
            match modern(&element.name) {
                "allocations" => self.read(element, ledger),
                "queue" if name.eq_ignore_ascii_case("root") => self.root.read(element, ledger),
                "queue" => self.root.add_child(element, ledger),
                "user" => {
                    let (mut fields, owner) = (Fields::default(), format!("user {name} "));
                    for child in &element.children {
                        fields.add(child, &owner, &["maxRunningApps"], ledger);
                    }
                    self.users
                        .extend(fields.get("maxRunningApps").map(|from| (name, from.clone())));
                }
                "queuePlacementPolicy" => {
                    if let Some(first) = self.policy.replace(element) {
                        let setting = ledger.add("<queuePlacementPolicy>", "", &first.place);
                        setting.not_needed(format_args!("{} overrides it", element.place));
                    }
                }
                _ => self.defaults.add(element, "", OF_FILE, ledger),
            }
        }
    }
}
