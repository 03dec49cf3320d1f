//! The depot: the manager's file service, for users' uploads and applications' logs.
//!
//! The front hands it connections and a [`Census`], and never waits for it. Connections rest in
//! the `lobby`, each call runs on a thread of its own (`call`), and so does each sweep.

mod call;
mod lobby;
mod logs;
mod retention;
mod uploads;

pub(crate) use retention::{AppLife, Census};

use crate::DepotConfig;
use crate::clock::{Clock, Now};
use creel_engine::Mailbox;
use creel_wire::depot::Pass;
use creel_wire::hub::Connection;
use creel_wire::token::Keyring;
use lobby::{Lobby, Mail};
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard};
// The one atomic is a time that stands alone.
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

/// Within the cluster's folder. Its last part is the version of the layout.
const FOLDER: &str = "depot/v1";
/// Written at the end of each sweep, since a local cluster lives for less than the time between two.
const SWEPT: &str = "swept";

/// What the depot's threads share.
struct Shared {
    folder: PathBuf,
    keys: Mutex<Keyring>,
    clock: Clock,
    uploads: uploads::Uploads,
    logs: logs::Logs,
    lobby: Mailbox<Mail>,
    /// The uptime in milliseconds when the last call ended, or `u64::MAX` during one.
    quiet_since: AtomicU64,
}

/// The front's handle on the depot, which has no thread until it is used.
pub(crate) struct Depot {
    shared: Arc<Shared>,
    has_lobby: bool,
    sweep_interval: Duration,
    next_sweep: Duration,
    sweeper: Option<JoinHandle<()>>,
}

impl Depot {
    pub fn open(
        dir: &Path,
        config: &DepotConfig,
        cluster: u64,
        keys: Keyring,
        clock: Clock,
    ) -> io::Result<Self> {
        let folder = dir.join(FOLDER);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let swept = fs::metadata(folder.join(SWEPT)).or_else(|_| fs::metadata(&folder))?;
        let since_sweep = swept.modified()?.elapsed().unwrap_or(Duration::MAX);
        let shared = Arc::new(Shared {
            uploads: uploads::Uploads::new(&folder, config)?,
            logs: logs::Logs::new(&folder, config, cluster)?,
            folder,
            keys: Mutex::new(keys),
            clock,
            lobby: Mailbox::default(),
            quiet_since: AtomicU64::new(0),
        });
        let sweep_interval = config.sweep_interval;
        let next_sweep = sweep_interval.saturating_sub(since_sweep);
        Ok(Self { shared, has_lobby: false, sweep_interval, next_sweep, sweeper: None })
    }

    /// Checks a hello, and gets ready for its connection.
    pub fn greet(&mut self, pass: &Pass) -> Result<(), creel_wire::Error> {
        self.shared.check(pass)?;
        if !self.has_lobby {
            Lobby::start(self.shared.clone()).map_err(call::refusal)?;
            self.has_lobby = true;
        }
        self.shared.quiet_since.fetch_max(self.shared.uptime_ms(), Relaxed);
        Ok(())
    }

    pub fn set_keys(&self, keys: Keyring) {
        *self.shared.keys() = keys;
    }

    pub fn adopt(&self, connection: Connection, pass: Pass) {
        self.shared.lobby.send(Mail::Arrived(Box::new(connection), pass));
    }

    /// The uptime since which no file has been on its way.
    pub fn quiet_since(&self, now: Now) -> Duration {
        Duration::from_millis(self.shared.quiet_since.load(Relaxed)).min(now.uptime)
    }

    /// The uptime at which to call [`Depot::sweep`].
    pub fn next_sweep(&self) -> Duration {
        self.next_sweep
    }

    /// Starts to delete what has had its time, unless the last sweep still runs.
    pub fn sweep(&mut self, census: Census, now: Now) {
        self.next_sweep = now.uptime.saturating_add(self.sweep_interval);
        if self.sweeper.as_ref().is_some_and(|sweeper| !sweeper.is_finished()) {
            return;
        }
        let shared = self.shared.clone();
        let sweep = move || {
            warn("sweep uploads", shared.uploads.sweep(&census));
            warn("apply the retention of logs", shared.logs.sweep(&census));
            warn("record a sweep", fs::write(shared.folder.join(SWEPT), "\n"));
        };
        self.sweeper =
            warn("start a sweep", Builder::new().name("creel-sweep".into()).spawn(sweep));
    }
}

impl Drop for Depot {
    fn drop(&mut self) {
        self.shared.lobby.send(Mail::Stop);
    }
}

impl std::fmt::Debug for Depot {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Depot")
    }
}

impl Shared {
    fn check(&self, pass: &Pass) -> Result<(), creel_wire::Error> {
        self.keys().check_pass(pass, self.clock.now().unix.as_secs() as u32)
    }

    fn keys(&self) -> MutexGuard<'_, Keyring> {
        self.keys.lock().expect("a check cannot panic")
    }

    fn uptime_ms(&self) -> u64 {
        self.clock.now().uptime.as_millis() as u64
    }

    fn set_busy(&self, is_busy: bool) {
        self.quiet_since.store(if is_busy { u64::MAX } else { self.uptime_ms() }, Relaxed);
    }
}

/// Logs a failure that has nobody to be returned to.
fn warn<T>(step: &str, result: io::Result<T>) -> Option<T> {
    result.inspect_err(|cause| tracing::warn!("cannot {step}: {cause}")).ok()
}

/// A folder that nothing has made yet holds nothing.
fn or_empty<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(missing) if missing.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}
