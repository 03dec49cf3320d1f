//! Users' uploads: a folder for each user, and a file for each hash.
//!
//! A file's time of modification is when it came, and its time of access when it was last wanted.

use super::call::refusal;
use super::or_empty;
use super::retention::{Census, Upload, unneeded_uploads};
use crate::DepotConfig;
use creel_storage::{DRAFT_PREFIX, Store, TIMEOUT, Variables};
use creel_wire::units::memory;
use creel_wire::{Code, Error};
use hashbrown::HashMap;
use std::fs::{self, File, FileTimes, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

/// What the smallest upload counts for, which bounds their number.
const MIN_CHARGE: u64 = 16 << 10;

pub(super) struct Uploads {
    pub store: Box<dyn Store>,
    folder: PathBuf,
    config: DepotConfig,
    /// By user's folder. Holding it also keeps a sweep from deleting a file just as it is wanted.
    accounts: Mutex<HashMap<String, Account>>,
}

#[derive(Default)]
struct Account {
    /// No less than what is stored and arriving. It is counted afresh before it refuses anything.
    bound: Option<u64>,
    arriving: u64,
}

/// Room in a user's limit for an upload that is on its way.
pub(super) struct Allowance<'a> {
    uploads: &'a Uploads,
    account: String,
    charge: u64,
}

impl Drop for Allowance<'_> {
    fn drop(&mut self) {
        self.uploads.accounts().entry_ref(&self.account).or_default().arriving -= self.charge;
    }
}

/// A user's name may hold any character.
fn folder_of(user: &str) -> String {
    blake3::hash(user.as_bytes()).to_hex()[..32].into()
}

impl Uploads {
    pub fn new(depot: &Path, config: &DepotConfig) -> io::Result<Self> {
        let folder = depot.join("uploads");
        let store = creel_storage::Place::Folder(folder.clone()).open(&Variables::default())?;
        Ok(Self { store, folder, config: config.clone(), accounts: Mutex::default() })
    }

    fn accounts(&self) -> MutexGuard<'_, HashMap<String, Account>> {
        self.accounts.lock().expect("nothing panics while it holds the accounts")
    }

    /// Where an upload belongs in the store.
    pub fn path(&self, user: &str, hash: &str) -> Result<PathBuf, Error> {
        if blake3::Hash::from_hex(hash).is_ok_and(|parsed| parsed.to_hex().as_str() == hash) {
            return Ok([&folder_of(user), hash].iter().collect());
        }
        Err(Error::new(Code::Invalid, "an upload's name is its BLAKE3 hash, in lower case"))
    }

    /// The path of an upload that is here, which this marks as wanted.
    pub fn find(&self, user: &str, hash: &str) -> Result<PathBuf, Error> {
        let path = self.path(user, hash)?;
        let _no_sweep = self.accounts();
        let wanted = FileTimes::new().set_accessed(SystemTime::now());
        match File::open(self.folder.join(&path)).and_then(|file| file.set_times(wanted)) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => {
                Err(Error::new(Code::NotFound, format!("{user} has no such upload")))
            }
            marked => marked.map(|()| path).map_err(refusal),
        }
    }

    pub fn admit(&self, user: &str, size: u64) -> Result<Allowance<'_>, Error> {
        let DepotConfig { max_upload, max_user_uploads, .. } = self.config;
        let say = |bytes: u64| memory(bytes.div_ceil(1 << 20));
        if size > max_upload {
            let (size, limit) = (say(size), say(max_upload));
            let message = format!("an upload of {size} is over the manager's max_upload, {limit}");
            return Err(Error::new(Code::Limit, message));
        }
        let charge = size.max(MIN_CHARGE);
        let fits = |held: &u64| held.saturating_add(charge) <= max_user_uploads;
        let (name, mut accounts) = (folder_of(user), self.accounts());
        let account = accounts.entry_ref(&name).or_default();
        let held = match account.bound.filter(fits) {
            Some(bound) => bound,
            None => {
                let (stored, _) = survey(&self.folder.join(&name)).map_err(refusal)?;
                stored.iter().map(|upload| upload.charge).sum::<u64>() + account.arriving
            }
        };
        if !fits(&held) {
            let (held, size, limit) = (say(held), say(size), say(max_user_uploads));
            let message = format!(
                "{user} has uploaded {held}, and {size} more is over the manager's \
                 max_user_uploads, {limit}"
            );
            return Err(Error::new(Code::Limit, message));
        }
        *account = Account { bound: Some(held + charge), arriving: account.arriving + charge };
        Ok(Allowance { uploads: self, account: name, charge })
    }

    pub fn sweep(&self, census: &Census) -> io::Result<()> {
        let mut submissions = HashMap::<String, Vec<u64>>::new();
        for app in census.apps.values().filter(|app| app.finished_ms.is_none()) {
            submissions.entry(folder_of(&app.user)).or_default().push(app.submitted_ms);
        }
        for user in or_empty(self.store.list(Path::new("")))? {
            let name = user.name.0.to_string_lossy();
            let (uploads, drafts) = survey(&self.folder.join(&user.name.0))?;
            let submitted = submissions.remove(&*name).unwrap_or_default();
            // A draft is one that a crash left if its user is sending nothing, or it has long been still.
            let is_idle = self.accounts().get(&*name).is_none_or(|account| account.arriving == 0);
            let is_left = |draft: &&Upload| {
                is_idle
                    || census.now_ms.saturating_sub(draft.came_ms) > 10 * TIMEOUT.as_millis() as u64
            };
            let unneeded = unneeded_uploads(&uploads, submitted, &self.config, census.now_ms);
            for file in unneeded.into_iter().chain(drafts.iter().filter(is_left)) {
                let _no_finding = self.accounts();
                // A draft may have been finished since the survey.
                let Some(found) = or_empty(fs::metadata(&file.path).map(Some))? else { continue };
                if describe(file.path.clone(), &found)? == *file {
                    fs::remove_file(&file.path)?;
                }
            }
        }
        Ok(())
    }
}

/// A user's uploads, and their drafts.
fn survey(folder: &Path) -> io::Result<(Vec<Upload>, Vec<Upload>)> {
    let (mut uploads, mut drafts) = (Vec::new(), Vec::new());
    for file in or_empty(fs::read_dir(folder).map(Some))?.into_iter().flatten() {
        let file = file?;
        let is_draft = file.file_name().to_string_lossy().starts_with(DRAFT_PREFIX);
        if let Some(found) = or_empty(file.metadata().map(Some))? {
            if is_draft { &mut drafts } else { &mut uploads }.push(describe(file.path(), &found)?);
        }
    }
    Ok((uploads, drafts))
}

fn describe(path: PathBuf, found: &Metadata) -> io::Result<Upload> {
    let ms = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
    };
    let came_ms = ms(found.modified()?);
    let wanted_ms = ms(found.accessed()?).max(came_ms);
    Ok(Upload { path, charge: found.len().max(MIN_CHARGE), came_ms, wanted_ms })
}
