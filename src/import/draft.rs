//! Creel's configuration as it is put together. Each line remembers the setting that it came from,
//! so that the validator's complaints can name YARN's file.

use super::quota::Quota;
use super::setting::Setting;
use creel_manager::Config;
use std::collections::BTreeMap;
use std::rc::Rc;
use toml::{Table, Value};

/// The range of Creel's weights.
const WEIGHTS: (f64, f64) = (0.001, 1e6);

/// A heading and its keys, or an inline table.
#[derive(Debug, Default)]
pub struct Section {
    /// Its dotted name, as TOML spells it.
    name: String,
    origin: Option<Rc<Setting>>,
    entries: Vec<(&'static str, Value, Option<Rc<Setting>>)>,
    /// The named resources that it mentions, each with a setting that does.
    resources: BTreeMap<String, Rc<Setting>>,
}

impl Section {
    pub fn new(name: &str, origin: Option<&Rc<Setting>>) -> Self {
        Self { name: name.into(), origin: origin.cloned(), ..Self::default() }
    }

    /// The table called `name` within this one.
    pub fn beneath(&self, name: &str, origin: Option<&Rc<Setting>>) -> Self {
        let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let name = if is_bare && !name.is_empty() { name.into() } else { format!("{name:?}") };
        Self::new(&format!("{}.{name}", self.name), origin)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets a key, and reports `from` as carried over to it.
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>, from: &Rc<Setting>) {
        let value = value.into();
        from.carry(format_args!("{}.{key} = {value}", self.name));
        self.entries.retain(|entry| entry.0 != key);
        self.entries.push((key, value, Some(from.clone())));
    }

    /// Sets a key that follows from no one setting.
    pub fn imply(&mut self, key: &'static str, value: impl Into<Value>) {
        self.entries.push((key, value.into(), None));
    }

    pub fn set_quota(&mut self, key: &'static str, quota: &Quota, from: &Rc<Setting>) {
        quota.named_resources().into_iter().for_each(|name| self.mention(name, from));
        self.set(key, quota, from);
    }

    pub fn set_weight(&mut self, weight: f64, from: &Rc<Setting>) {
        let allowed = weight.clamp(WEIGHTS.0, WEIGHTS.1);
        if allowed != weight {
            from.caveat(format_args!("weights go from {} to {}", WEIGHTS.0, WEIGHTS.1));
        }
        self.set("weight", decimal(allowed), from);
    }

    /// Carries over a limit on a number of applications. YARN has two ways to write "none".
    pub fn limit(&mut self, key: &'static str, from: &Rc<Setting>) {
        match from.integer() {
            Some(limit) if (0..i32::MAX.into()).contains(&limit) => self.set(key, limit, from),
            _ => from.not_needed("it sets no limit"),
        }
    }

    pub fn mention(&mut self, resource: String, from: &Rc<Setting>) {
        self.resources.entry(resource).or_insert_with(|| from.clone());
    }

    /// Writes each of `tables` inline, under its name, as the value of `key`.
    pub fn nest_all(&mut self, key: &'static str, tables: Vec<(&str, Section)>) {
        let table: Table = tables.into_iter().map(|(n, t)| (n.into(), self.inline(t))).collect();
        if !table.is_empty() {
            self.imply(key, table);
        }
    }

    pub fn nest(&mut self, key: &'static str, table: Section) {
        let origin = table.origin.clone();
        let value = self.inline(table);
        self.entries.push((key, value, origin));
    }

    fn inline(&mut self, table: Section) -> Value {
        self.resources.extend(table.resources);
        Value::Table(table.entries.into_iter().map(|(key, value, _)| (key.into(), value)).collect())
    }
}

/// A number without the noise of binary fractions, and without a point if it is whole.
pub fn decimal(number: f64) -> Value {
    let rounded = (number * 1e6).round() / 1e6;
    if rounded.fract() == 0.0 { Value::Integer(rounded as i64) } else { Value::Float(rounded) }
}

/// A time in the largest unit that divides it.
pub fn time(millis: i64) -> String {
    let units = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000)];
    let unit = units.into_iter().find(|&(_, size)| millis >= size && millis % size == 0);
    let (unit, size) = unit.unwrap_or(("ms", 1));
    format!("{}{unit}", millis / size)
}

#[derive(Debug)]
pub struct Draft {
    pub manager: Section,
    pub agent: Section,
    pub rules: Vec<Section>,
    pub root: Section,
    /// Beneath the root, parents first.
    pub queues: Vec<Section>,
    pub proxies: Vec<Section>,
    users: BTreeMap<String, Section>,
}

pub struct Line {
    pub text: String,
    pub origin: Option<Rc<Setting>>,
}

impl Draft {
    pub fn new() -> Self {
        let [manager, agent, root] = ["manager", "agent", "queues"].map(|n| Section::new(n, None));
        Self {
            manager,
            agent,
            root,
            rules: Vec::new(),
            queues: Vec::new(),
            proxies: Vec::new(),
            users: BTreeMap::new(),
        }
    }

    /// Limits one user's running applications in the whole cluster.
    pub fn limit_user(&mut self, name: &str, from: &Rc<Setting>) {
        let mut user = Section::new("users", None).beneath(name, Some(from));
        user.limit("max_running", from);
        self.users.insert(name.into(), user);
    }

    /// Many settings share this line, so it is laid to the one whose resource first makes it invalid.
    fn list_resources(&mut self) {
        let all = self.queues.iter().chain([&self.root, &self.agent, &self.manager]);
        let resources: BTreeMap<_, _> = all.flat_map(|section| section.resources.clone()).collect();
        let mut config = Config { resources: Vec::new(), ..Config::new(Default::default()) };
        let culprit = resources.iter().find_map(|(name, from)| {
            config.resources.push(name.clone());
            config.check().is_err().then(|| from.clone())
        });
        if !resources.is_empty() {
            let names = Vec::from_iter(resources.into_keys());
            self.manager.entries.push(("resources", names.into(), culprit));
        }
    }

    pub fn lines(mut self) -> Vec<Line> {
        self.list_resources();
        let tables = [self.manager, self.agent]
            .into_iter()
            .chain(self.users.into_values())
            .chain(self.proxies);
        let used = |section: &Section| !section.entries.is_empty();
        let headed = |section: Section| (format!("[{}]", section.name), section);
        let sections = (tables.filter(used).map(headed))
            .chain(self.rules.into_iter().map(|rule| ("[[placement]]".into(), rule)))
            .chain(Some(self.root).filter(used).into_iter().chain(self.queues).map(headed));
        let mut lines = Vec::new();
        for (heading, Section { origin, entries, .. }) in sections {
            lines.push(Line { text: String::new(), origin: None });
            lines.push(Line { text: heading, origin: origin.clone() });
            lines.extend(entries.into_iter().map(|(key, value, from)| Line {
                text: format!("{key} = {value}"),
                origin: from.or(origin.clone()),
            }));
        }
        lines
    }
}
