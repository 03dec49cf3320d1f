//! Which files there are to import.

use super::xml::{self, Element};
use anyhow::{Result, bail, ensure};
use std::path::{Path, PathBuf};

/// In the order that Hadoop loads them.
const PROPERTY_FILES: [&str; 4] =
    ["yarn-site.xml", "resource-types.xml", "node-resources.xml", CAPACITY_FILE];
const CAPACITY_FILE: &str = "capacity-scheduler.xml";
pub const FAIR_FILE: &str = "fair-scheduler.xml";

#[derive(Default)]
pub struct Sources {
    /// Where files that the settings name are looked for.
    pub folder: PathBuf,
    pub is_whole_folder: bool,
    pub properties: Vec<Element>,
    /// `core-site.xml`, which may have proxy users and the values of variables.
    pub core: Option<Element>,
    /// An allocation file that was given by itself.
    pub allocations: Option<Element>,
}

impl Sources {
    pub fn read(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            let (file, folder) = (xml::read(path)?, path.with_file_name(""));
            return Ok(match file.name.as_str() {
                "allocations" => Self { allocations: Some(file), folder, ..Self::default() },
                "configuration" => Self { properties: vec![file], folder, ..Self::default() },
                name => {
                    bail!("{}: <{name}> is not YARN's <configuration> or <allocations>", file.place)
                }
            });
        }
        let read = |name| locate(path, name).map(|path| read_as(&path, "configuration"));
        let properties = PROPERTY_FILES.into_iter().filter_map(read).collect::<Result<Vec<_>>>()?;
        ensure!(
            !properties.is_empty() || locate(path, FAIR_FILE).is_some(),
            "{} has no yarn-site.xml, {CAPACITY_FILE} or {FAIR_FILE}; name Hadoop's configuration folder, or one file",
            path.display()
        );
        let core = read("core-site.xml").transpose()?;
        Ok(Self { folder: path.into(), is_whole_folder: true, properties, core, allocations: None })
    }
}

/// Reads a file whose outermost element must be `root`.
pub fn read_as(path: &Path, root: &str) -> Result<Element> {
    let file = xml::read(path)?;
    ensure!(
        file.name == root,
        "{}: this file starts with <{}>, not <{root}>",
        file.place,
        file.name
    );
    Ok(file)
}

/// A file that a setting names. The folder is often a copy from another machine, so a file of the
/// same name in it comes before the path as written.
pub fn locate(folder: &Path, name: &str) -> Option<PathBuf> {
    let path = Path::new(name.strip_prefix("file://").unwrap_or(name));
    [folder.join(path.file_name()?), folder.join(path)].into_iter().find(|path| path.is_file())
}
