//! Fetching the files that containers need. `docs/files.md` describes it for users.
//!
//! | Module | Job |
//! |---|---|
//! | `cache` | every decision. No I/O and no clock |
//! | `entry` | a cached file's folder and record |
//! | `worker` | the thread that waits for one fetcher |
//! | [`fetcher`] | the process that downloads and unpacks, with a user's rights |

mod cache;
mod entry;
pub mod fetcher;
mod settings;
mod uploads;
mod worker;

pub use settings::Settings;

use crate::Config;
use crate::folder::{Folder, Layout};
use crate::removal::Janitor;
use crate::state::{Job, Now};
use cache::{Cache, Command, Fetch, Outcome};
use creel_wire::agent::Joined;
use creel_wire::depot::{Pass, Scope};
use creel_wire::{AppId, ContainerId, Launch, OsText, file, token};
use entry::{Owner, Place, Record};
use fetcher::{Limits, Request};
use hashbrown::HashMap;
use mio::Waker;
use std::net::{Shutdown, SocketAddr};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::{fs, io};
use worker::Work;

/// How long a fetcher has to begin reading an upload.
const PASS_SECONDS: u32 = 3600;

/// What becomes of a container that needs files.
#[derive(Debug)]
pub(crate) enum Fate {
    Ready(Job),
    Failed(ContainerId, String),
}

/// The cache, joined to disks and fetchers.
#[derive(Debug)]
pub(crate) struct Files {
    pub cache: Cache,
    settings: Settings,
    accounts: crate::account::Accounts,
    /// Whether fetchers run as another user than the submitter, whom HDFS must then be told.
    shared_account: bool,
    /// The agent's variables that fill in what a launch lacks.
    passed: Vec<(OsText, OsText)>,
    disks: Vec<Layout>,
    janitor: Janitor,
    waker: Arc<Waker>,
    depot: Option<(SocketAddr, creel_wire::tls::Trust, token::Key)>,
    /// The last agent's entries, until it is known who uses them.
    found: Vec<(Place, Record)>,
    /// The last launch whose names were checked. A job's tasks share it.
    checked: Weak<Launch>,
    workers: HashMap<Place, (Arc<UnixStream>, JoinHandle<()>)>,
    uploads: uploads::Uploads,
    reports: mpsc::Sender<(Place, Outcome)>,
    outcomes: mpsc::Receiver<(Place, Outcome)>,
}

impl Files {
    /// Finds the last agent's entries, and sweeps those that are half done.
    pub fn new(config: &Config, folder: &Folder, waker: Arc<Waker>) -> Self {
        let (mut found, mut last_number) = (Vec::new(), 0);
        for (disk, layout) in folder.disks.iter().enumerate() {
            // A disk that cannot be read is the health check's to report.
            for entry in fs::read_dir(layout.files()).into_iter().flatten().flatten() {
                let number = entry.file_name().to_str().and_then(|name| name.parse().ok());
                last_number = last_number.max(number.unwrap_or(0));
                match number.zip(Record::read(&entry.path())) {
                    Some((number, (record, at))) => {
                        found.push((at, Place { number, disk }, record))
                    }
                    None => folder.janitor.discard(entry.path()),
                }
            }
        }
        found.sort_by_key(|&(written, place, _)| (written, place));
        let (reports, outcomes) = mpsc::channel();
        Self {
            cache: Cache::new(&config.files, folder.disks.len(), last_number),
            settings: config.files.clone(),
            accounts: config.accounts.clone(),
            shared_account: config.shared_account,
            passed: config.passed_env(),
            disks: folder.disks.clone(),
            janitor: folder.janitor.clone(),
            waker,
            depot: None,
            found: found.into_iter().map(|(_, place, record)| (place, record)).collect(),
            checked: Weak::new(),
            workers: HashMap::new(),
            uploads: Default::default(),
            reports,
            outcomes,
        }
    }

    pub fn recover(&mut self, apps: &[AppId], containers: &[ContainerId]) {
        self.cache.recover(std::mem::take(&mut self.found), apps, containers);
    }

    /// The manager has spoken, so its depot is up.
    pub fn hear_manager(&mut self) {
        self.uploads.handle_word();
    }

    pub fn join(&mut self, joined: &Joined) {
        let has_moved = self.depot.as_ref().is_some_and(|depot| depot.0 != joined.depot);
        // A manager that has fallen silent would keep its readers waiting.
        for place in self.uploads.handle_join().into_iter().filter(|_| has_moved) {
            self.abandon(place);
        }
        self.depot = Some((joined.depot, joined.trust.clone(), joined.keys.node.newest));
    }

    pub fn set_key(&mut self, key: token::Key) {
        self.depot.iter_mut().for_each(|depot| depot.2 = key);
    }

    pub fn check(&mut self, launch: &Rc<Launch>) -> Result<(), creel_wire::Error> {
        if !self.checked.ptr_eq(&Rc::downgrade(launch)) {
            file::check(&launch.files)?;
            self.checked = Rc::downgrade(launch);
        }
        Ok(())
    }

    /// Does what the cache wants, until a container's wait is over.
    pub fn next_fate(&mut self, now: Now) -> Option<Fate> {
        loop {
            match self.cache.poll_command() {
                Some(Command::Fetch(fetch)) => {
                    let place = fetch.place;
                    if let Err(cause) = self.start(*fetch, now) {
                        let cause = format!("the node cannot start a fetcher: {cause}");
                        self.cache.handle_fetched(place, Outcome::Failed(cause), now.instant);
                    }
                }
                Some(Command::Abandon(place)) => {
                    self.uploads.handle_abandon(place);
                    self.abandon(place);
                }
                Some(Command::Delete(place)) => {
                    // First, so that no later agent takes up what is half deleted.
                    self.janitor.discard(entry::record(&self.folder(place)));
                    self.janitor.discard(self.folder(place));
                }
                Some(Command::Ready(job, places)) => {
                    return Some(Fate::Ready(self.link(job, places)));
                }
                Some(Command::Failed(container, note)) => {
                    return Some(Fate::Failed(container, note));
                }
                None if let Some((place, outcome)) = self.uploads.poll_outcome() => {
                    self.cache.handle_fetched(place, outcome, now.instant);
                }
                None if self.workers.is_empty() => return None,
                None => {
                    let (place, outcome) = self.outcomes.try_recv().ok()?;
                    self.workers.remove(&place);
                    self.uploads.handle_end(place, outcome);
                }
            }
        }
    }

    fn link(&self, mut job: Job, places: Vec<(Place, OsText)>) -> Job {
        for (file, (place, name)) in job.launch.files.iter().zip(places) {
            let target = entry::data(&self.folder(place)).join(name.0);
            job.run.links.push((file.name.clone(), target.into()));
        }
        job
    }

    fn start(&mut self, fetch: Fetch, now: Now) -> io::Result<()> {
        let Fetch { key, app, user, launch, place, held } = fetch;
        let Settings { max_bytes, max_entries, public_env, .. } = &self.settings;
        // With a user's variables, a public name could be made to lead anywhere.
        let mut env = self.passed.clone();
        let enclosures = if key.owner == Owner::All {
            env.extend(public_env.iter().map(|(name, value)| (name.into(), value.into())));
            Vec::new()
        } else {
            if self.shared_account {
                env.push(("HADOOP_USER_NAME".into(), (&user.name).into()));
            }
            env.extend_from_slice(&launch.env);
            launch.enclosures.clone()
        };
        let depot =
            key.file.upload().zip(self.depot.as_ref()).map(|(hash, (address, trust, secret))| {
                let scope = Scope::Fetch { user: user.name.clone(), hash: hash.into() };
                (
                    *address,
                    trust.clone(),
                    Pass::Token(secret.depot_token(scope, now.unix + PASS_SECONDS)),
                )
            });
        let held = held.map(|(place, record)| (self.folder(place), record));
        let request = Request {
            file: key.file.clone(),
            min_uid: self.accounts.floor(&user),
            user,
            env,
            enclosures,
            limits: Limits { max_bytes: *max_bytes, max_entries: *max_entries },
            depot,
            held: held
                .as_ref()
                .map(|(at, record)| (entry::data(at).into(), record.content.clone())),
        };
        let is_upload = request.depot.is_some();
        let work = Work { request, key, app, folder: self.folder(place), held };
        let (ours, theirs) = UnixStream::pair()?;
        let (ours, reports, waker) = (Arc::new(ours), self.reports.clone(), self.waker.clone());
        let socket = ours.clone();
        let thread = std::thread::Builder::new().name("fetch".into()).spawn(move || {
            if reports.send((place, work.run(&socket, theirs))).is_ok() {
                waker.wake().expect("an eventfd can be written");
            }
        })?;
        self.workers.insert(place, (ours, thread));
        if is_upload {
            self.uploads.handle_start(place);
        }
        Ok(())
    }

    fn abandon(&self, place: Place) {
        if let Some((socket, _)) = self.workers.get(&place) {
            // If it fails, the fetcher has exited.
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    fn folder(&self, place: Place) -> PathBuf {
        self.disks[place.disk].files().join(place.number.to_string())
    }
}

impl Drop for Files {
    /// Waits for the fetchers, so that an agent that has exited has left no process.
    fn drop(&mut self) {
        self.workers.keys().for_each(|&place| self.abandon(place));
        self.workers.drain().for_each(|(_, (_, thread))| drop(thread.join()));
    }
}
