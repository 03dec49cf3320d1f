//! The settings in the XML files: those that are carried over, the user's own, and Creel's.

use super::folder::{Folder, State};
use super::installation::Installation;
use crate::import::read_properties;
use crate::terminal::say;
use anyhow::Result;
use creel_hadoop::site::{self, Property};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub const CORE: &str = "core-site.xml";
pub const YARN: &str = "yarn-site.xml";
pub const MAPRED: &str = "mapred-site.xml";
pub const SSL: &str = "ssl-client.xml";

const PREFACE: &str =
    "  <!-- Written by `creel hadoop-conf`, which keeps the settings that you add or change. -->\n";

struct File {
    name: &'static str,
    /// All that it will say.
    settings: Vec<Property>,
    /// Those that the user has put in this folder.
    own: Vec<Property>,
    /// Whether it draws on a file that not everyone may read.
    is_secret: bool,
}

pub struct Layers {
    files: Vec<File>,
    /// The folders whose other files are linked to.
    linked: Vec<PathBuf>,
}

impl Layers {
    /// All but Creel's own. It notes their source in the folder's state.
    pub fn read(folder: &mut Folder, found: &Installation, has_tls: bool) -> Result<Self> {
        let named = found.conf.as_deref().and_then(existing).filter(|path| *path != folder.path);
        // From another folder of ours comes what its user gave it, and not its way to its cluster.
        let sibling = named.as_deref().map(State::of).transpose()?.flatten();
        let source = match (&named, &sibling) {
            (_, Some(sibling)) => sibling.source.clone(),
            (Some(named), None) => Some(named.clone()),
            (None, _) => folder.state.source.clone().or_else(|| found.default_conf()),
        };
        let source = source.as_deref().and_then(existing).filter(|path| *path != folder.path);

        let has_ssl = has_tls || folder.state.written.contains_key(SSL);
        let mut files = Vec::new();
        for name in [CORE, YARN, MAPRED].into_iter().chain(has_ssl.then_some(SSL)) {
            let mut own = Vec::new();
            if let Some((path, state)) = named.as_ref().zip(sibling.as_ref()) {
                own = edits(path, state, name)?;
            }
            if !folder.has_link(name) {
                overlay(&mut own, edits(&folder.path, &folder.state, name)?);
            }
            let inherited = source.as_ref().map(|source| read(&source.join(name))).transpose()?;
            let mut settings = inherited.unwrap_or_default();
            overlay(&mut settings, own.clone());
            let is_closed =
                |at: &PathBuf| at.join(name).metadata().is_ok_and(|it| it.mode() & 4 == 0);
            let is_secret = source.iter().chain(&named).chain([&folder.path]).any(is_closed);
            files.push(File { name, settings, own, is_secret });
        }
        folder.state.source.clone_from(&source);
        Ok(Self { files, linked: source.into_iter().chain(named).collect() })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let mut all = self.files.iter().flat_map(|file| &file.settings);
        all.rfind(|setting| setting.key == key).map(|setting| setting.value.trim())
    }

    /// Sets a key in one file, whatever any said.
    pub fn require(&mut self, name: &str, key: &str, value: impl ToString) {
        for file in &mut self.files {
            file.settings.retain(|setting| setting.key != key);
            file.settings
                .extend((file.name == name).then(|| Property::new(key, value.to_string())));
        }
    }

    /// Sets a key that none has.
    pub fn suggest(&mut self, name: &str, key: &str, value: impl ToString) {
        if self.get(key).is_none() {
            self.require(name, key, value);
        }
    }

    /// Adds to both ends of a list.
    pub fn surround(&mut self, name: &str, key: &str, first: &[String], last: &[String]) {
        let middle = self.get(key).unwrap_or_default().split([',', '\n']).map(str::trim);
        let [first, last] = [first, last].map(|items| items.iter().map(String::as_str));
        let mut items = Vec::new();
        for item in first.chain(middle).chain(last) {
            if !item.is_empty() && !items.contains(&item) {
                items.push(item);
            }
        }
        self.require(name, key, items.join(","));
    }

    pub fn write(self, folder: &mut Folder) -> Result<()> {
        folder.unlink()?;
        for File { name, settings, own, is_secret } in self.files {
            folder.put(name, &site::to_xml(PREFACE, &settings), is_secret)?;
            folder.state.layers.insert(name.into(), [settings, own]);
        }
        self.linked.iter().try_for_each(|source| folder.link_to(source))
    }
}

fn existing(folder: &Path) -> Option<PathBuf> {
    let skip = |cause: &_| say(format_args!("nothing is carried over from {folder:?}: {cause}"));
    folder.canonicalize().inspect_err(skip).ok()
}

fn read(file: &Path) -> Result<Vec<Property>> {
    if file.exists() { read_properties(file) } else { Ok(Vec::new()) }
}

/// The user's own settings in a file: the earlier ones that are still there, and all that differs
/// from what was last written.
fn edits(folder: &Path, state: &State, name: &str) -> Result<Vec<Property>> {
    let [written, mut own] = state.layers.get(name).cloned().unwrap_or_default();
    let mut now = read(&folder.join(name))?;
    own.retain(|setting| now.iter().any(|kept| kept.key == setting.key));
    now.retain(|setting| !written.contains(setting));
    overlay(&mut own, now);
    Ok(own)
}

fn overlay(below: &mut Vec<Property>, above: Vec<Property>) {
    below.retain(|setting| above.iter().all(|other| other.key != setting.key));
    below.extend(above);
}
