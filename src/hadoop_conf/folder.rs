//! The folder that is written, where no file of the user's is ever lost.

use anyhow::{Context, Result, ensure};
use creel_hadoop::site::Property;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Secrets go in here, since Spark sends each file of the folder itself to every container.
const PRIVATE: &str = ".creel";
const STATE: &str = "state.json";
const VERSION: u32 = 1;

/// What the last run knew.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    version: u32,
    /// The start time of the cluster whose token is saved.
    pub cluster: u64,
    pub hadoop_home: Option<PathBuf>,
    /// The folder whose settings are carried over.
    pub source: Option<PathBuf>,
    /// The text of each file.
    pub written: BTreeMap<String, String>,
    /// All the settings in each file, and those that were the user's own.
    pub layers: BTreeMap<String, [Vec<Property>; 2]>,
    /// Where each link led.
    links: BTreeMap<String, PathBuf>,
}

impl State {
    /// That of a folder which this user has had written.
    pub fn of(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(PRIVATE).join(STATE);
        let Ok(bytes) = fs::read(&path) else { return Ok(None) };
        let state = serde_json::from_slice(&bytes).ok().filter(|it: &Self| it.version == VERSION);
        let remedy = || format!("{} is damaged, or a newer Creel's; delete it", path.display());
        state.with_context(remedy).map(Some)
    }
}

pub struct Folder {
    /// With no link in it.
    pub path: PathBuf,
    pub state: State,
    /// Where this run has kept the files that it replaced.
    pub replaced: Vec<PathBuf>,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path)?;
        let path = path.canonicalize()?;
        super::plain(&path)?;
        let private = path.join(PRIVATE);
        DirBuilder::new().recursive(true).mode(0o700).create(&private)?;
        let found = fs::symlink_metadata(&private)?;
        let is_own = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
        ensure!(is_own, "it is another user's, with their token; give a folder of your own");
        fs::set_permissions(&private, Permissions::from_mode(0o700))?;
        let lock = File::create(private.join("lock"))?;
        lock.lock()?;
        let state = State { version: VERSION, ..State::of(&path)?.unwrap_or_default() };
        Ok(Self { path, state, replaced: Vec::new(), _lock: lock })
    }

    pub fn private(&self, name: &str) -> PathBuf {
        self.path.join(PRIVATE).join(name)
    }

    /// Writes a file that only this user may read, and gives its path.
    pub fn put_private(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.private(name);
        self.replace(&path, bytes, 0o600).map(|()| path)
    }

    /// Writes a file. One that is there is first copied aside, unless the last run wrote it.
    pub fn put(&mut self, name: &str, text: &str, is_secret: bool) -> Result<()> {
        let path = self.path.join(name);
        match fs::read(&path) {
            Ok(old) if old == text.as_bytes() => {}
            Ok(old) if self.state.written.get(name).is_some_and(|it| it.as_bytes() == old) => {}
            Ok(old) => {
                let mut names = (1..).map(|number| format!("{name}.{number}"));
                let free = names.find(|name| !self.private(name).exists()).expect("one is free");
                self.replaced.push(self.put_private(&free, &old)?);
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => Err(cause).with_context(|| format!("cannot read {}", path.display()))?,
        }
        self.replace(&path, text.as_bytes(), if is_secret { 0o600 } else { 0o644 })?;
        self.state.written.insert(name.into(), text.into());
        Ok(())
    }

    /// A tool that starts meanwhile sees the old file or the new, and no link is written through.
    fn replace(&self, path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(self.path.join(PRIVATE))?;
            file.write_all(bytes)?;
            file.as_file().set_permissions(Permissions::from_mode(mode))?;
            file.as_file().sync_all()?;
            file.persist(path).map(drop).map_err(io::Error::from)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Takes away the last run's links.
    pub fn unlink(&mut self) -> Result<()> {
        for (name, target) in std::mem::take(&mut self.state.links) {
            if fs::read_link(self.path.join(&name)).is_ok_and(|found| found == target) {
                fs::remove_file(self.path.join(name))?;
            }
        }
        Ok(())
    }

    /// Whether this is the name of a link that the last run made.
    pub fn has_link(&self, name: &str) -> bool {
        fs::read_link(self.path.join(name)).is_ok_and(|it| self.state.links.get(name) == Some(&it))
    }

    /// Links to each entry of `source` whose name is free here. Unlike a copy, a link stays up to
    /// date and as private as its file.
    pub fn link_to(&mut self, source: &Path) -> Result<()> {
        for entry in fs::read_dir(source).with_context(|| source.display().to_string())? {
            let (target, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let (link, Ok(name)) = (self.path.join(&name), name.into_string()) else { continue };
            let is_free = link.symlink_metadata().is_err() && name != super::ENV;
            if is_free && target.exists() && !self.path.starts_with(&target) {
                std::os::unix::fs::symlink(&target, &link)?;
                self.state.links.insert(name, target);
            }
        }
        Ok(())
    }

    pub fn save_state(&self) -> Result<()> {
        self.put_private(STATE, &serde_json::to_vec(&self.state)?).map(drop)
    }
}
