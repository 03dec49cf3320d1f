//! A manager that takes turns with others: it stands by, serves for a term, and stands by again.
//!
//! Each term is a whole [`Manager`], started on the shared store as after a crash and dropped at the
//! term's end. Between terms its port serves only guests, and native callers move on at once.

mod office;
mod reception;
mod site;

pub(crate) use office::Office;
pub(crate) use reception::AGENT_NEEDS_TOKEN;

use crate::claim::Claim;
use crate::manager::failed;
use crate::{Config, Manager, Reload, StandbyConfig, StartError, Stopper};
use creel_store::Error::{Fenced, Unavailable};
use creel_store::zookeeper::{Candidate, Election, Roster, Term, ZooKeeperStore};
use creel_wire::hub::Guard;
use reception::Reception;
use site::Site;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tracing::{info, warn};

/// The wait after ZooKeeper has failed a request.
const PAUSE: Duration = Duration::from_secs(1);

/// One of a cluster's several managers.
pub struct Standby {
    config: Config,
    settings: StandbyConfig,
    claim: Arc<Claim>,
    site: Site,
    election: Election,
    control: Mutex<Control>,
}

#[derive(Default)]
struct Control {
    is_stopped: bool,
    active: Option<Stopper>,
}

impl Standby {
    /// Takes the folder and the port, and checks now all that a takeover will need.
    pub fn new(mut config: Config) -> Result<Self, StartError> {
        config.check()?;
        let missing = || StartError::Unfit("a standby needs [manager.zookeeper]".into());
        let settings = config.standby.clone().ok_or_else(missing)?;
        let claim = Arc::new(Claim::take(&config.dir)?);
        let site = Site::prepare(&mut config, &settings.managers)?;
        let election = Election::new(settings.zookeeper.clone())?;
        claim.publish(site.address).map_err(failed("write its address in its folder"))?;
        Ok(Self { config, settings, claim, site, election, control: Mutex::default() })
    }

    /// Makes [`Standby::run`] return. If this manager is active, another takes over at once.
    pub fn stop(&self) {
        let mut control = self.control();
        control.is_stopped = true;
        self.election.withdraw();
        control.active.iter().for_each(Stopper::stop);
    }

    /// Stands by and serves by turns, until it is stopped or finds a fault that waiting cannot mend.
    pub fn run(&self) -> Result<(), StartError> {
        let (name, place) = (&self.site.name, self.settings.zookeeper.place());
        info!("manager {name} is calling {place}");
        let (mut reception, mut was_ready) = (Reception::open(&self.claim)?, false);
        loop {
            let turn = match self.stand_by(&reception, &mut was_ready) {
                Ok(Some((term, store))) => self.serve(term, store, &mut reception),
                other => other.map(|_| Break(())),
            };
            match turn {
                Ok(Break(())) => return Ok(()),
                Ok(Continue(())) => was_ready = true,
                Err(StartError::Store(Fenced { .. })) => {}
                // At the start, it is likelier to be a wrong setting than an outage.
                Err(StartError::Store(cause @ Unavailable { .. })) if was_ready => {
                    warn!("{cause}; still trying");
                    std::thread::sleep(PAUSE);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn stand_by(
        &self,
        reception: &Reception,
        was_ready: &mut bool,
    ) -> Result<Option<(Term, ZooKeeperStore)>, StartError> {
        let (name, mut leader, mut fault) = (&self.site.name, None, None);
        let me = Candidate { name: name.clone(), address: self.site.address.to_string() };
        let guests = Reception::for_guests(&self.config, &self.site)?;
        let watch = |roster: Roster| {
            let managers = office::reports(&roster, &self.settings.managers);
            guests.show(managers.clone());
            reception.show(managers);
            let active = roster.active.map(|active| active.name);
            let is_new = std::mem::replace(&mut leader, active) != leader;
            let Some(active) = leader.as_ref().filter(|_| is_new) else { return };
            match self.site.check_depot(active) {
                Err(unshared) if !*was_ready => {
                    fault = Some(unshared);
                    return self.election.withdraw();
                }
                checked => checked.unwrap_or_else(|unshared| warn!("{unshared}")),
            }
            *was_ready = true;
            info!("manager {name} is ready as standby; the active one is {active}");
        };
        // The front looks at the lease several times a second, so it needs no word of the end.
        let won = self.election.campaign_with(&me, watch, || {})?;
        fault.map_or(Ok(won), Err)
    }

    fn serve(
        &self,
        term: Term,
        store: ZooKeeperStore,
        reception: &mut Reception,
    ) -> Result<ControlFlow<()>, StartError> {
        let (name, place) = (&self.site.name, self.settings.zookeeper.place());
        let office = Arc::new(Office::new(term, self.settings.managers.clone()));
        let (config, claim) = (self.current_config(), self.claim.clone());
        let started = Manager::serve(config, claim, Box::new(store), &place, Some(office.clone()));
        let ended = started.and_then(|manager| {
            let mut control = self.control();
            let is_stopped = control.is_stopped;
            let stopper = control.active.insert(manager.stopper());
            match is_stopped {
                true => stopper.stop(),
                false => info!("manager {name} is ready as active"),
            }
            drop(control);
            Ok(manager.join()?)
        });
        self.control().active = None;
        let is_deposed = !office.allows();
        *reception = Reception::open(&self.claim)?;
        let successor = office.leave();
        match (ended, successor) {
            (Ok(()), Some(successor)) => info!("manager {name} has given way to {successor}"),
            (Ok(()), None) if !is_deposed => return Ok(Break(())),
            (Ok(()) | Err(StartError::Store(Fenced { .. })), _) => warn!(
                "manager {name} is no longer active, since it was out of touch with {place} for \
                 too long; containers run on"
            ),
            (Err(error), _) => return Err(error),
        }
        Ok(Continue(()))
    }

    /// The last active manager may have been given new queues and lists since this one started.
    fn current_config(&self) -> Config {
        let mut config = self.config.clone();
        match self.config.reload.as_ref().map(|Reload(read)| read()) {
            Some(Ok(new)) if new.resources == config.resources => {
                config.refresh(&new);
                config.node_lists = new.node_lists;
            }
            Some(Ok(_)) => warn!("keeping the settings that it started with: resources differs"),
            Some(Err(errors)) => warn!("keeping the settings that it started with:\n{errors}"),
            None => {}
        }
        config
    }

    fn control(&self) -> MutexGuard<'_, Control> {
        self.control.lock().expect("nothing panics while it holds the control")
    }
}

impl std::fmt::Debug for Standby {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Standby({})", self.site.name)
    }
}
