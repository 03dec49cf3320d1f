//! Log archives: a folder for each application, in the cluster's folder or in `log_store`.

use super::call::refusal;
use super::retention::{Archives, Census, Expiry, expired_logs};
use super::{or_empty, warn};
use crate::DepotConfig;
use crate::clock::span;
use creel_storage::{DRAFT_PREFIX, Entry, Place, Store, Variables};
use creel_wire::depot::LOG_SUFFIX;
use creel_wire::units::memory;
use creel_wire::{AppId, Code, Error};
use hashbrown::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

/// Logs that have been still for this long are not measured at every sweep.
const SETTLED_MS: u64 = 3600 * 1000;
const MAX_NAME_BYTES: usize = 255;

pub(super) struct Logs {
    place: Place,
    store: OnceLock<Arc<dyn Store>>,
    config: DepotConfig,
    /// Has a file for each cluster id that this folder has had while it used a `log_store`. Other
    /// clusters may share that, and only they know which of their applications are finished.
    clusters: PathBuf,
    /// Has a note for each remembered application whose logs retention deleted.
    notes: PathBuf,
    settled: Mutex<HashMap<AppId, Archives>>,
}

impl Logs {
    pub fn new(depot: &Path, config: &DepotConfig, cluster: u64) -> io::Result<Self> {
        let (clusters, notes) = (depot.join("clusters"), depot.join("expired"));
        let place = match &config.log_store {
            Some(url) => {
                let place = DepotConfig::parse_log_store(url)?;
                fs::create_dir_all(&clusters)?;
                fs::write(clusters.join(cluster.to_string()), "")?;
                place
            }
            None => Place::Folder(depot.join("logs")),
        };
        let (store, settled) = Default::default();
        Ok(Self { place, store, config: config.clone(), clusters, notes, settled })
    }

    pub fn store(&self) -> io::Result<Arc<dyn Store>> {
        if let Some(store) = self.store.get() {
            return Ok(store.clone());
        }
        let store = self.place.open(&Variables::of_process())?;
        Ok(self.store.get_or_init(|| store.into()).clone())
    }

    /// Where an archive belongs in the store.
    pub fn path(&self, app: AppId, name: &str) -> Result<PathBuf, Error> {
        if is_archive(name) {
            return Ok([&app.to_string(), name].iter().collect());
        }
        let message = format!(
            "an archive's name has at most {MAX_NAME_BYTES} bytes and no slash, ends in \
             {LOG_SUFFIX} and starts with no dot"
        );
        Err(Error::new(Code::Invalid, message))
    }

    pub fn list(&self, app: AppId) -> io::Result<Vec<Entry>> {
        let mut files = self.written(app)?;
        files.retain(|file| file.name.0.to_str().is_some_and(is_archive));
        Ok(files)
    }

    /// What Creel has written in an application's folder: archives, and their drafts.
    fn written(&self, app: AppId) -> io::Result<Vec<Entry>> {
        let mut files = or_empty(self.store()?.list(app.to_string().as_ref()))?;
        let is_ours = |name: &str| is_archive(name) || name.starts_with(DRAFT_PREFIX);
        files.retain(|file| !file.is_folder && file.name.0.to_str().is_some_and(is_ours));
        Ok(files)
    }

    /// Fails if retention has deleted an application's logs, or has begun to.
    pub fn check_kept(&self, app: AppId) -> Result<(), Error> {
        let note = or_empty(fs::read_to_string(self.notes.join(app.to_string())).map(Some));
        note.map_err(refusal)?.map_or(Ok(()), |why| {
            Err(Error::new(Code::Expired, format!("retention deleted the logs of {app}{why}")))
        })
    }

    pub fn sweep(&self, census: &Census) -> io::Result<()> {
        let store = self.store()?;
        let mut settled = self.settled.lock().expect("nothing panics during a sweep");
        let mut known = std::mem::take(&mut *settled);
        let mut all = Vec::new();
        for folder in or_empty(store.list(Path::new("")))? {
            let app = AppId::from_file_name(&folder.name.0)
                .filter(|&app| folder.is_folder && self.owns(app));
            let Some(app) = app else { continue };
            let measured = known.remove(&app).map_or_else(|| self.measure(app, &folder), Ok);
            let Some(archives) = warn("measure logs", measured) else { continue };
            let still_ms = census.now_ms.saturating_sub(archives.written_ms);
            if still_ms > SETTLED_MS && census.finished_ms(app).is_some() {
                settled.insert(app, archives);
            }
            all.push(archives);
        }
        for (app, expiry) in expired_logs(&all, census, &self.config) {
            settled.remove(&app);
            warn("delete old logs", self.delete(app, expiry));
        }
        for note in or_empty(fs::read_dir(&self.notes).map(Some))?.into_iter().flatten() {
            let note = note?;
            if !AppId::from_file_name(&note.file_name()).is_some_and(|app| census.remembers(app)) {
                fs::remove_file(note.path())?;
            }
        }
        Ok(())
    }

    fn owns(&self, app: AppId) -> bool {
        self.config.log_store.is_none() || self.clusters.join(app.cluster.to_string()).exists()
    }

    fn measure(&self, app: AppId, folder: &Entry) -> io::Result<Archives> {
        let files = self.written(app)?;
        let times = files.iter().chain([folder]).filter_map(|entry| entry.modified_ms);
        let bytes = files.iter().filter_map(|file| file.size).sum();
        Ok(Archives { app, bytes, written_ms: times.max().unwrap_or(0) })
    }

    fn delete(&self, app: AppId, expiry: Expiry) -> io::Result<()> {
        let (store, folder) = (self.store()?, PathBuf::from(app.to_string()));
        let files = self.written(app)?;
        if !files.is_empty() {
            let why = match expiry {
                Expiry::Age => format!(" after keep_logs, {}", span(self.config.keep_logs)),
                Expiry::Size => {
                    format!(" to stay within max_logs, {}", memory(self.config.max_logs >> 20))
                }
            };
            // The note comes first, so that no reader takes what is left for the whole. A full
            // disk may refuse it, and is then the very reason to go on.
            let note =
                fs::create_dir_all(&self.notes).and(fs::write(self.notes.join(&folder), why));
            warn("note that logs were deleted", note);
        }
        files.iter().try_for_each(|file| store.delete(&folder.join(&file.name.0)))?;
        if or_empty(store.list(&folder))?.is_empty() { store.delete(&folder) } else { Ok(()) }
    }
}

fn is_archive(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.ends_with(LOG_SUFFIX)
        && !name.starts_with('.')
        && !name.contains(['/', '\0'])
}
