//! Finding the placement rules that may apply to an application, without trying each of thousands.

use super::Person;
use crate::Rule;
use crate::config::ANY;
use hashbrown::HashMap;

/// Each rule's place is listed under the names in one of its conditions, or else as general.
#[derive(Debug, Default)]
pub(super) struct Index {
    /// By user, by an application's name, and by group.
    named: [HashMap<String, Vec<usize>>; 3],
    general: Vec<usize>,
}

impl Index {
    pub fn new(rules: &[Rule]) -> Self {
        let mut index = Self::default();
        for (place, rule) in rules.iter().enumerate() {
            let mut conditions = [&rule.users, &rule.names, &rule.groups].into_iter().enumerate();
            match conditions.find(|(_, names)| !names.is_empty() && names.iter().all(|n| n != ANY))
            {
                Some((kind, names)) => names
                    .iter()
                    .for_each(|name| index.named[kind].entry_ref(name).or_default().push(place)),
                None => index.general.push(place),
            }
        }
        index
    }

    /// The places of all rules that apply and of some that do not, in order.
    pub fn candidates(&self, person: &Person, name: &str) -> Vec<usize> {
        let [users, names, groups] = &self.named;
        let by_group = person.groups.iter().map(|group| groups.get(group));
        let lists = [Some(&self.general), users.get(&person.name), names.get(name)];
        let mut places =
            Vec::from_iter(lists.into_iter().chain(by_group).flatten().flatten().copied());
        places.sort_unstable();
        places.dedup();
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rules_that_name_others_are_passed_over() {
        let list = |names: &str| Vec::from_iter(names.split_whitespace().map(String::from));
        let rules = [
            ["", "", "ml ops"],
            ["bob", "", "ml"],
            ["bob *", "", ""],
            ["*", "other", ""],
            ["", "job", ""],
            ["", "", "web"],
            ["ann", "", ""],
            ["", "", ""],
        ];
        let rules = rules.map(|lists| {
            let [users, names, groups] = lists.map(list);
            Rule { users, names, groups, ..Rule::default() }
        });
        let ann = Person { groups: list("ops ml"), ..Person::new("ann") };
        assert_eq!(Index::new(&rules).candidates(&ann, "job"), [0, 2, 4, 6, 7]);
    }
}
