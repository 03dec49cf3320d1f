//! Hadoop's `<property>` files: the last of a key wins unless an earlier one is final, and
//! `${name}` stands for another key's value.

use super::catalogue;
use super::setting::{Ledger, Place, Setting, Verdict};
use super::xml::Element;
use creel_hadoop::site::Property;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::Path;
use std::rc::Rc;

/// Hadoop's own limit, which is what ends a key that refers to itself.
const MAX_SUBSTITUTIONS: usize = 20;
/// The most text that variables may add to all values together.
const MAX_EXPANSION_MIB: usize = 16;

/// The properties in force, by key.
pub struct Properties(BTreeMap<String, (Rc<Setting>, Option<String>)>);

struct Written<'a> {
    key: &'a str,
    value: &'a str,
    is_final: bool,
    place: &'a Place,
}

impl Properties {
    /// Later files override earlier ones. `background` lends its values to variables, and gives
    /// only its proxy users and ZooKeeper.
    pub fn new(files: &[Element], background: Option<&Element>, ledger: &Ledger) -> Self {
        let lent = background.map(|file| in_force([file], &Ledger::default())).unwrap_or_default();
        let mut written = in_force(files, ledger);
        for (key, property) in lent.iter().filter(|(key, _)| {
            key.starts_with(super::proxies::HADOOP) || super::standby::SHARED_KEYS.contains(key)
        }) {
            written.entry(key).or_insert(Written { ..*property });
        }
        let lookup = |key: &str| written.get(key).or(lent.get(key)).map(|found| found.value);
        let mut room = MAX_EXPANSION_MIB << 20;
        let settings = written.values().map(|property| {
            let expanded = expand(property.value, lookup, &mut room);
            let value = expanded.as_deref().unwrap_or(property.value);
            (property.key.into(), (ledger.add(property.key, value, property.place), expanded.err()))
        });
        Self(settings.collect())
    }

    /// A variable without a value fails the import only here, where the key turns out to matter.
    pub fn get(&self, key: &str) -> Option<&Rc<Setting>> {
        let (setting, trouble) = self.0.get(key)?;
        trouble.iter().for_each(|trouble| setting.fail(trouble));
        trouble.is_none().then_some(setting)
    }

    /// For a value that is of use even with a variable left in it.
    pub fn peek(&self, key: &str) -> Option<&Rc<Setting>> {
        self.0.get(key).map(|(setting, _)| setting)
    }

    /// The settings whose keys are `prefix`, some name, and `suffix`, with that name.
    pub fn between(&self, prefix: &str, suffix: &str) -> Vec<(&str, &Rc<Setting>)> {
        let from = self.0.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.map_while(|(key, _)| Some((key, key.strip_prefix(prefix)?)))
            .filter_map(|(key, rest)| Some((rest.strip_suffix(suffix)?, self.get(key)?)))
            .collect()
    }

    pub fn has_any(&self, prefix: &str) -> bool {
        self.0.keys().any(|key| key.starts_with(prefix))
    }

    /// Those that nothing has judged yet.
    pub fn rest(&self) -> impl Iterator<Item = &Rc<Setting>> {
        self.0.values().map(|(setting, _)| setting).filter(|setting| setting.verdict().is_none())
    }
}

/// One file's properties as they are written, in order of key.
pub fn read_properties(path: &Path) -> anyhow::Result<Vec<Property>> {
    let file = super::sources::read_as(path, "configuration")?;
    let in_order = in_force([&file], &Ledger::default()).into_values();
    let own = |it: Written| Property { is_final: it.is_final, ..Property::new(it.key, it.value) };
    Ok(in_order.map(own).collect())
}

fn in_force<'a>(
    files: impl IntoIterator<Item = &'a Element>,
    ledger: &Ledger,
) -> BTreeMap<&'a str, Written<'a>> {
    let mut all = Vec::new();
    files.into_iter().for_each(|file| gather(file, &mut all, ledger));
    let mut winners = BTreeMap::<&str, Written>::new();
    for property in all {
        let ignore = |loser: &Written, why: String| {
            ledger.add(loser.key, loser.value, loser.place).not_needed(why);
        };
        match winners.get(property.key) {
            _ if property.value.is_empty() => ignore(&property, "it is empty".into()),
            Some(first) if first.is_final => {
                ignore(&property, format!("{} made it final", first.place));
            }
            first => {
                first.inspect(|first| ignore(first, format!("{} overrides it", property.place)));
                winners.insert(property.key, property);
            }
        }
    }
    winners
}

fn gather<'a>(element: &'a Element, all: &mut Vec<Written<'a>>, ledger: &Ledger) {
    let stray = |element: &Element| ledger.add(format!("<{}>", element.name), "", &element.place);
    let field = |name| element.child(name).map(|c| c.text.as_str()).or(element.attribute(name));
    match element.name.as_str() {
        "configuration" => element.children.iter().for_each(|child| gather(child, all, ledger)),
        "property" => {
            let known = ["name", "value", "final", "description", "source", "tag"];
            for child in element.children.iter().filter(|c| !known.contains(&c.name.as_str())) {
                match child.name.as_str() {
                    "property" => gather(child, all, ledger),
                    name => catalogue::unknown(&stray(child), name, known),
                }
            }
            match field("name").map(str::trim).filter(|key| !key.is_empty()) {
                Some(key) => all.push(Written {
                    key,
                    value: field("value").unwrap_or_default(),
                    is_final: field("final").is_some_and(|text| text.trim() == "true"),
                    place: &element.child("name").unwrap_or(element).place,
                }),
                None => stray(element).judge(Verdict::Unknown, "it has no <name>"),
            }
        }
        name => catalogue::unknown(&stray(element), name, ["property"]),
    }
}

fn expand<'a>(
    value: &str,
    lookup: impl Fn(&str) -> Option<&'a str>,
    room: &mut usize,
) -> Result<String, String> {
    let mut value = value.to_owned();
    for _ in 0..=MAX_SUBSTITUTIONS {
        // The last to open is innermost, as in `${a.${b}}`.
        let variable = value.rfind("${").and_then(|at| Some((at, at + value[at..].find('}')?)));
        let Some((start, end)) = variable else { return Ok(value) };
        let name = &value[start + 2..end];
        let text = match name.strip_prefix("env.") {
            Some(variable) => environment(variable),
            None => lookup(name).map(String::from),
        };
        let text =
            text.ok_or(format!("${{{name}}} has no value; set it, or write the value here"))?;
        *room = room.saturating_sub(text.len());
        if *room == 0 {
            return Err(format!("variables expand to over {MAX_EXPANSION_MIB} MiB"));
        }
        value.replace_range(start..=end, &text);
    }
    Err(format!("it takes over {MAX_SUBSTITUTIONS} variables; does one refer to itself?"))
}

/// `NAME`, `NAME-default` or `NAME:-default`, as in a shell.
fn environment(variable: &str) -> Option<String> {
    let Some((name, default)) = variable.split_once('-') else {
        return std::env::var(variable).ok();
    };
    let value = match name.strip_suffix(':') {
        Some(name) => std::env::var(name).ok().filter(|value| !value.is_empty()),
        None => std::env::var(name).ok(),
    };
    value.or(Some(default.into()))
}
