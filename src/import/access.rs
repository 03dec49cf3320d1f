//! Access lists. YARN admits whom a queue or any ancestor lists, and in Creel the nearest list
//! decides, so each list is written with its ancestors' names in it.

use super::draft::Section;
use super::properties::Properties;
use super::setting::Setting;
use std::rc::Rc;
use toml::{Table, Value};

#[derive(Clone, Debug, Default)]
struct People {
    users: Vec<String>,
    groups: Vec<String>,
}

impl People {
    /// Reads `user,user group,group`. Everyone is `None`.
    fn read(setting: &Setting) -> Option<Self> {
        // Hadoop would take the first space of any indentation for the end of the users.
        let text = if setting.raw.contains('\n') { setting.text() } else { &setting.raw };
        let (users, groups) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        if users.ends_with(',') && !groups.trim().is_empty() {
            setting.caveat("as in YARN, the names after the first space are groups");
        }
        let names = |list: &str| -> Vec<String> {
            list.split(',').map(str::trim).filter(|n| !n.is_empty()).map(String::from).collect()
        };
        let people = Self { users: names(users), groups: names(groups) };
        (!people.users.iter().chain(&people.groups).any(|name| name == "*"))
            .then(|| people.with(&Self::default()))
    }

    /// Both together, in order of name.
    fn with(mut self, others: &Self) -> Self {
        for (list, more) in [(&mut self.users, &others.users), (&mut self.groups, &others.groups)] {
            list.extend_from_slice(more);
            list.sort();
            list.dedup();
        }
        self
    }

    fn is_nobody(&self) -> bool {
        self.users.is_empty() && self.groups.is_empty()
    }
}

impl From<&People> for Value {
    fn from(People { users, groups }: &People) -> Self {
        let lists = [("users", users), ("groups", groups)];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let mut table: Table =
            lists.map(|(key, names)| (key.into(), names.clone().into())).collect();
        if table.is_empty() {
            table.insert("users".into(), Value::Array(Vec::new()));
        }
        table.into()
    }
}

/// What a queue's ancestors grant.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Whether `yarn.acl.enable` is written, and false.
    is_off: bool,
    /// The nearest list, unless that is everyone.
    submit: Option<People>,
    /// Whether YARN admitted everyone, as it does unless the root and all on the way have a list.
    was_open: bool,
    /// Admins who could not be written on the parent.
    owed: Option<(People, Rc<Setting>)>,
}

const OFF: &str = "yarn.acl.enable is false";

impl Access {
    /// Carries over the cluster's own admins, and gives what the root inherits.
    pub fn of_cluster(properties: &Properties, manager: &mut Section) -> Self {
        let switch = properties.get("yarn.acl.enable");
        let is_off = switch.and_then(|switch| switch.flag()) == Some(false);
        if let Some(switch) = switch {
            switch.carry(if is_off { "no access list is written" } else { "access lists bind" });
        }
        let access = Self { is_off, ..Self::default() };
        if let Some((people, from)) = access.admins(properties.get("yarn.admin.acl")) {
            manager.set("admins", &people, &from);
        }
        access
    }

    pub fn submit(&mut self, queue: &mut Section, list: Option<&Rc<Setting>>, is_root: bool) {
        self.was_open |= is_root && list.is_none();
        let Some(list) = list else { return };
        if self.is_off {
            return list.not_needed(OFF);
        }
        let Some(people) = People::read(list) else {
            self.was_open = true;
            return match self.submit.take() {
                Some(_) => {
                    queue.set("submit", &People { users: vec!["*".into()], groups: vec![] }, list)
                }
                None => list.not_needed("everyone may submit unless a list says otherwise"),
            };
        };
        let people = people.with(&self.submit.take().unwrap_or_default());
        queue.set("submit", &people, list);
        if self.was_open {
            list.caveat("it binds now, where YARN let everyone in through an ancestor's *");
        }
        self.submit = Some(people);
    }

    /// A child called `admin` takes that key's place in TOML, so the children get the list instead.
    pub fn admin(&mut self, queue: &mut Section, list: Option<&Rc<Setting>>, is_key_taken: bool) {
        let mut all = [self.owed.take(), self.admins(list)].into_iter().flatten();
        self.owed = all.next();
        if let Some((people, from)) = &mut self.owed {
            if let Some((own, list)) = all.next() {
                (*people, *from) = (own.with(people), list);
            }
            if !is_key_taken {
                queue.set("admin", &*people, from);
                self.owed = None;
            }
        }
    }

    fn admins(&self, list: Option<&Rc<Setting>>) -> Option<(People, Rc<Setting>)> {
        let list = list?;
        match People::read(list) {
            _ if self.is_off => list.not_needed(OFF),
            None => list.not_supported("* would let anyone kill any application; name the admins"),
            Some(people) if people.is_nobody() => list.not_needed("it lists nobody"),
            Some(people) => return Some((people, list.clone())),
        }
        None
    }
}
