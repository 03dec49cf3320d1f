//! The JSON form of queue mappings.

use super::Keys;
use super::mappings::{Action, Mapping, matcher};
use crate::config::{MAX_FILE_MIB, read_text};
use crate::import::setting::Setting;
use crate::import::sources::locate;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::path::Path;
use std::rc::Rc;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    rules: Vec<JsonRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct JsonRule {
    r#type: Kind,
    matches: String,
    policy: Policy,
    parent_queue: Option<String>,
    fallback_result: Option<Fallback>,
    create: Option<bool>,
    value: Option<String>,
    custom_placement: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Kind {
    User,
    Group,
    Application,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Policy {
    Specified,
    Reject,
    DefaultQueue,
    User,
    PrimaryGroup,
    SecondaryGroup,
    PrimaryGroupUser,
    SecondaryGroupUser,
    ApplicationName,
    SetDefaultQueue,
    Custom,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Fallback {
    Skip,
    Reject,
    PlaceDefault,
}

pub fn read<'a>(keys: &Keys<'a>, folder: &Path) -> Vec<(Mapping, &'a Rc<Setting>)> {
    let (from, mappings) = match (keys.get("mapping-rule-json"), keys.get("mapping-rule-json-file"))
    {
        (Some(from), _) => (from, parse(from.text())),
        (None, Some(from)) => (from, parse_file(from.text(), folder)),
        (None, None) => return Vec::new(),
    };
    from.not_needed("it has no rules");
    let mappings = mappings.inspect_err(|error| from.fail(format_args!("{error:#}")));
    mappings.into_iter().flatten().map(|mapping| (mapping, from)).collect()
}

fn parse_file(name: &str, folder: &Path) -> Result<Vec<Mapping>> {
    let missing = || format!("there is no file {name}; copy it beside this one");
    let path = locate(folder, name).with_context(missing)?;
    parse(&read_text(&path, MAX_FILE_MIB)?).with_context(|| path.display().to_string())
}

fn parse(text: &str) -> Result<Vec<Mapping>> {
    let document: Document = serde_json::from_str(text).context("in the JSON")?;
    document.rules.into_iter().map(JsonRule::mapping).collect()
}

impl JsonRule {
    fn mapping(self) -> Result<Mapping> {
        let key = match self.r#type {
            Kind::User => "users",
            Kind::Group => "groups",
            Kind::Application => "names",
        };
        let otherwise = match self.fallback_result {
            None | Some(Fallback::Skip) => None,
            Some(Fallback::Reject) => Some(Action::Reject.into()),
            Some(Fallback::PlaceDefault) => Some(Action::default_queue().into()),
        };
        let place = |queue| Action::Place { queue, create: self.create.unwrap_or(true), otherwise };
        let beneath =
            |name| self.parent_queue.iter().map(|p| format!("{p}.")).collect::<String>() + name;
        let action = match self.policy {
            Policy::Reject => Action::Reject,
            Policy::DefaultQueue => Action::default_queue(),
            Policy::SetDefaultQueue => {
                Action::SetDefault(self.value.context("setDefaultQueue needs a value")?)
            }
            Policy::Custom => {
                place(self.custom_placement.context("custom needs a customPlacement")?)
            }
            Policy::Specified => place("%specified".into()),
            Policy::User => place(beneath("%user")),
            Policy::PrimaryGroup => place(beneath("%primary_group")),
            Policy::SecondaryGroup => place(beneath("%secondary_group")),
            Policy::PrimaryGroupUser => place(beneath("%primary_group.%user")),
            Policy::SecondaryGroupUser => place(beneath("%secondary_group.%user")),
            Policy::ApplicationName => place(beneath("%application")),
        };
        Ok(Mapping { matcher: matcher(key, &self.matches), action })
    }
}
