//! Starting and stopping a manager's threads.

use crate::central::{Identity, Stored};
use crate::claim::Claim;
use crate::clock::Clock;
use crate::depot::Depot;
use crate::machines::Machines;

use crate::front::{Ending, Front, Writer};
use crate::mail::{FrontMail, Mailboxes};
use crate::shard_thread::ShardThread;
use crate::standby::Office;
use crate::{Config, ConfigErrors};
use creel_store::{FileStore, Store};
use creel_wire::guest::Host;
use creel_wire::hub::Hub;

use creel_wire::token::Key;

use std::io;
use std::net::SocketAddr;

use std::panic::AssertUnwindSafe;

use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

/// The name of the embedded store in a cluster's folder.
pub const STATE_FILE: &str = "manager.state";

/// Why a manager could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Another manager has the folder.
    #[error("a manager is already running in this folder")]
    AlreadyRunning,
    /// A setting cannot work.
    #[error(transparent)]
    Config(#[from] ConfigErrors),
    /// The settings do not suit this way of running.
    #[error("{0}")]
    Unfit(String),
    /// The store cannot be read or written.
    #[error(transparent)]
    Store(#[from] creel_store::Error),
    /// What the store holds cannot be used, by this program or with these settings.
    #[error("cannot go on from the state in {place}: {cause}")]
    State {
        /// The store.
        place: String,
        /// What is wrong.
        cause: String,
    },
    /// The system refused a step.
    #[error("cannot {step}: {cause}")]
    System {
        /// What was being done.
        step: String,
        /// The refusal.
        cause: io::Error,
    },
}

pub(crate) fn failed(step: impl Into<String>) -> impl FnOnce(io::Error) -> StartError {
    |cause| StartError::System { step: step.into(), cause }
}

/// A running manager. Dropping it stops it.
#[derive(Debug)]
pub struct Manager {
    stopper: Stopper,
    address: SocketAddr,
    threads: Vec<JoinHandle<()>>,
    failure: Arc<OnceLock<creel_store::Error>>,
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
    /// Starts a manager on the state in its folder, which it makes if need be. It is listening when
    /// this returns.
    pub fn start(config: Config) -> Result<Self, StartError> {
        config.check()?;
        if config.standby.is_some() {
            let why = "only `creel manager` runs a manager that has [manager.zookeeper]";
            return Err(StartError::Unfit(why.into()));
        }
        let (claim, path) = (Claim::take(&config.dir)?, config.dir.join(STATE_FILE));
        let store = Box::new(FileStore::open(&path)?);
        Self::serve(config, claim.into(), store, &path.display().to_string(), None)
    }

    /// Likewise on another store, which messages call `place`.
    pub fn start_on(
        config: Config,
        store: Box<dyn Store>,
        place: &str,
    ) -> Result<Self, StartError> {
        config.check()?;
        let claim = Claim::take(&config.dir)?;
        Self::serve(config, claim.into(), store, place, None)
    }

    /// With an `office`, it has standbys, and stops when its term is over.
    pub(crate) fn serve(
        config: Config,
        claim: Arc<Claim>,
        mut store: Box<dyn Store>,
        place: &str,
        office: Option<Arc<Office>>,
    ) -> Result<Self, StartError> {
        let unusable = |cause| StartError::State { place: place.into(), cause };
        let stored = Stored::read(store.load()?).map_err(unusable)?;
        let mut hub = Hub::new().map_err(failed("make an event loop"))?;
        let (last_port, made) =
            stored.cluster.as_ref().map(|last| (last.port, last.certificates.clone())).unzip();
        let mut presence =
            crate::network::Presence::establish(&mut hub, &config, last_port, made.flatten())?;
        claim.listen(&mut hub)?;
        hub.host(Host::Manager, &config.guests).map_err(failed("make an event loop"))?;
        if let Some(office) = &office {
            presence.managers = office.survey()?.into_iter().map(|manager| manager.name).collect();
            presence.takeover = office.timeout();
        }
        let (address, is_alone) = (presence.address, office.is_none());
        let (clock, mailboxes) = (Clock::start(), Mailboxes::new(config.shards));
        let seed = Key::generate().map_err(failed("make a key"))?;
        let user = creel_wire::User::current().map_err(failed("look up its own user"))?;

        let fresh = Identity::new(presence, user, seed, clock.now());
        let Machines { central, desks, first_batch } =
            Machines::new(config, stored, fresh, clock.now()).map_err(unusable)?;
        store.commit(&first_batch)?;

        let (config, identity) = (&central.config, &central.identity);
        let dir = config.dir.display();
        match config.ends_with_nodes {
            true => claim.retract(),
            false => {
                claim.publish(address).map_err(failed(format!("write its address in {dir}")))?
            }
        }
        let home = config.depot_home();
        let depot =
            Depot::open(home, &config.depot, identity.cluster, identity.ring.node_keys(), clock);
        let depot = depot.map_err(failed(format!("open the depot in {}", home.display())))?;
        let thread = |(index, desk)| ShardThread::new(index, desk, mailboxes.clone(), clock);
        let shard_threads: io::Result<Vec<_>> = desks.into_iter().enumerate().map(thread).collect();
        let shard_threads = shard_threads.map_err(failed("make an event loop"))?;
        let writer = Writer::spawn(store, mailboxes.clone()).map_err(failed("start a thread"))?;
        let front = Front::new(hub, central, depot, writer, mailboxes.clone(), clock);
        let front = front.map_err(failed("make an event loop"))?.in_office(office);

        let (threads, failure) = (Vec::new(), Arc::<OnceLock<_>>::default());
        let mut manager =
            Self { stopper: Stopper(mailboxes), address, threads, failure: failure.clone() };
        manager.spawn("creel-front".into(), move || {
            match front.run()? {
                Ending { failure: Some(cause), .. } => drop(failure.set(cause)),
                Ending { has_work: false, .. } if is_alone => claim.retract(),
                Ending { .. } => {}
            }
            Ok(())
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

    /// Waits until a [`Stopper`], an admin or [`Config::idle_exit`] has stopped it, or its store has
    /// failed.
    pub fn join(mut self) -> Result<(), creel_store::Error> {
        self.join_threads();
        self.failure.get().cloned().map_or(Ok(()), Err)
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
