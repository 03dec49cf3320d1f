//! Starting and stopping a manager's threads.

use crate::central::{Central, Identity};
use crate::clock::Clock;
use crate::depot::Depot;
use crate::desk::Desk;
use crate::front::Front;
use crate::mail::{FrontMail, Mailboxes};
use crate::shard_thread::ShardThread;
use crate::{Config, ConfigErrors};
use creel_engine::{Cluster, Standard};
use creel_wire::hub::Hub;
use creel_wire::socket::{Address, MANAGER_SOCKET};
use creel_wire::token::Key;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

const LOCK_FILE: &str = "manager.lock";

/// Why a manager could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Another manager has the folder.
    #[error("a manager is already running in this folder")]
    AlreadyRunning,
    /// A setting cannot work.
    #[error(transparent)]
    Config(#[from] ConfigErrors),
    /// The system refused a step.
    #[error("cannot {step}: {cause}")]
    System {
        /// What was being done.
        step: String,
        /// The refusal.
        cause: io::Error,
    },
}

fn failed(step: impl Into<String>) -> impl FnOnce(io::Error) -> StartError {
    |cause| StartError::System { step: step.into(), cause }
}

/// A running manager. Dropping it stops it.
#[derive(Debug)]
pub struct Manager {
    stopper: Stopper,
    address: SocketAddr,
    threads: Vec<JoinHandle<()>>,
}

/// Stops a manager from any thread.
#[derive(Clone, Debug)]
pub struct Stopper(Arc<Mailboxes>);

impl Stopper {
    /// Tells the manager to stop, without waiting for it.
    pub fn stop(&self) {
        self.0.front.send(FrontMail::Stop);
    }
}

impl Manager {
    /// Starts a manager, which is listening when this returns. It makes its folder if need be.
    pub fn start(config: Config) -> Result<Self, StartError> {
        config.check()?;
        let claim = Claim::take(&config.dir)?;
        let mut hub = Hub::new().map_err(failed("make an event loop"))?;
        let listening = hub.listen(&Address::Tcp(config.listen));
        let Address::Tcp(address) =
            listening.map_err(failed(format!("listen on {}", config.listen)))?
        else {
            unreachable!("a TCP listener has a TCP address");
        };
        // The folder's mode decides who may call. The kernel then says who did.
        hub.listen(&Address::Manager(config.dir.clone()))
            .and_then(|_| fs::set_permissions(&claim.socket, Permissions::from_mode(0o666)))
            .map_err(failed(format!("listen on {}", claim.socket.display())))?;

        let clock = Clock::start();
        let identity = Identity {
            cluster: clock.now().unix_ms(),
            address,
            uid: nix::unistd::geteuid().as_raw(),
            master_key: Key::generate().map_err(failed("make a key"))?,
            node_key: Key::generate().map_err(failed("make a key"))?,
        };
        let (engine, shards) =
            Cluster::new(config.engine(), Standard).expect("the settings are checked");
        let mailboxes = Mailboxes::new(config.shards);
        let mut shard_threads = Vec::new();
        for (index, shard) in shards.into_iter().enumerate() {
            let desk = Desk::new(shard, &config, &identity);
            let thread = ShardThread::new(index, desk, mailboxes.clone(), clock);
            shard_threads.push(thread.map_err(failed("make an event loop"))?);
        }
        let depot =
            Depot::open(&config.dir, &config.depot, identity.cluster, identity.node_key, clock);
        let depot = depot.map_err(failed(format!("open the depot in {}", config.dir.display())))?;
        let central = Central::new(config, identity, engine);
        let front = Front::new(hub, central, depot, mailboxes.clone(), clock);
        let front = front.map_err(failed("make an event loop"))?;

        let mut manager = Self { stopper: Stopper(mailboxes), address, threads: Vec::new() };
        manager.spawn("creel-front".into(), move || {
            let outcome = front.run();
            drop(claim);
            outcome
        })?;
        for (index, thread) in shard_threads.into_iter().enumerate() {
            manager.spawn(format!("creel-shard-{index}"), move || thread.run())?;
        }
        Ok(manager)
    }

    /// Where masters reach it.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A handle that stops it.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Waits until a [`Stopper`], an admin or [`Config::idle_exit`] has stopped it.
    pub fn join(mut self) {
        self.join_threads();
    }

    fn join_threads(&mut self) {
        for thread in self.threads.drain(..) {
            thread.join().expect("a thread that panics ends the process");
        }
    }

    fn spawn(
        &mut self,
        name: String,
        run: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> Result<(), StartError> {
        // A manager that has lost a thread would keep accepting work that it can never do.
        let run = AssertUnwindSafe(|| run().expect("an event loop can always wait"));
        let or_abort = || std::panic::catch_unwind(run).unwrap_or_else(|_| std::process::abort());
        let thread = std::thread::Builder::new().name(name).spawn(or_abort);
        self.threads.push(thread.map_err(failed("start a thread"))?);
        Ok(())
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        self.stopper.stop();
        self.join_threads();
    }
}

/// The sole right to a cluster's folder, which ends with its process however that ends.
struct Claim {
    socket: PathBuf,
    _lock: File,
}

impl Claim {
    fn take(dir: &Path) -> Result<Self, StartError> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        made.map_err(failed(format!("make the folder {}", dir.display())))?;
        let path = dir.join(LOCK_FILE);
        let step = || format!("lock {}", path.display());
        let lock = File::options().create(true).append(true).open(&path).map_err(failed(step()))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StartError::AlreadyRunning,
            TryLockError::Error(cause) => failed(step())(cause),
        })?;
        let claim = Self { socket: dir.join(MANAGER_SOCKET), _lock: lock };
        claim.remove_socket();
        Ok(claim)
    }

    /// There is usually none, and one that cannot be removed fails the next listen with the cause.
    fn remove_socket(&self) {
        let _ = fs::remove_file(&self.socket);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.remove_socket();
    }
}
