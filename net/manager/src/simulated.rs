//! A manager taken apart, for the simulation that gives its threads their turns.

use crate::central::{Identity, Stored};
use crate::clock::Clock;
use crate::depot::Depot;
use crate::front::{Front, Writer};
use crate::machines::Machines;
use crate::mail::{FrontMail, Mailboxes};
use crate::manager::failed;
use crate::network::Presence;
use crate::shard_thread::ShardThread;
use crate::{Config, StartError};
use creel_engine::ShardAudit;
use creel_store::{Store, Work};
use creel_wire::User;
use creel_wire::hub::Hub;
use creel_wire::socket::Address;
use creel_wire::token::Key;
use std::task::Waker;

/// What would be a manager's threads.
pub struct Parts {
    pub run_front: Box<dyn FnOnce()>,
    pub shards: Vec<Shard>,
    pub work: Work,
    pub stop: Box<dyn Fn()>,
}

impl Parts {
    /// Mail rings these wakers, in place of the hubs' own.
    pub fn new(
        config: Config,
        mut store: Box<dyn Store>,
        front_waker: Waker,
        shard_wakers: Vec<Waker>,
    ) -> Result<Self, StartError> {
        config.check()?;
        let unusable = |cause| StartError::State { place: "the simulation".into(), cause };
        let (clock, mailboxes) = (Clock::start(), Mailboxes::new(config.shards));
        let stored = Stored::read(store.load()?).map_err(unusable)?;
        let seed = Key::generate().map_err(failed("make a key"))?;
        let presence = Presence::plain(config.listen);
        let fresh = Identity::new(presence, User::new("root"), seed, clock.now());
        let Machines { central, desks, first_batch } =
            Machines::new(config, stored, fresh, clock.now()).map_err(unusable)?;
        store.commit(&first_batch)?;

        let assemble = || {
            let (config, identity, mut hub) = (&central.config, &central.identity, Hub::new()?);
            hub.listen(&Address::Tcp(config.listen))?;
            hub.listen(&Address::Manager(config.dir.clone()))?;
            let depot = Depot::open(
                &config.dir,
                &config.depot,
                identity.cluster,
                identity.ring.node_keys(),
                clock,
            )?;
            mailboxes.front.set_waker(front_waker);
            let mut shards = Vec::new();
            for (index, (desk, waker)) in desks.into_iter().zip(shard_wakers).enumerate() {
                desk.shard.set_waker(waker.clone());
                mailboxes.shards[index].set_waker(waker);
                shards.push(Shard(ShardThread::new(index, desk, mailboxes.clone(), clock)?));
            }
            let (writer, work) =
                creel_store::Writer::without_thread(store, Writer::reporter(mailboxes.clone()));
            let front = Front::new(hub, central, depot, Writer(writer), mailboxes.clone(), clock)?;
            let run_front = Box::new(|| drop(front.run().expect("a simulated wait")));
            let stop = Box::new(move || mailboxes.front.send(FrontMail::Stop));
            Ok(Self { run_front, shards, work, stop })
        };
        assemble().map_err(failed("make an event loop"))
    }
}

/// A shard's thread, which can be audited between its turns.
pub struct Shard(ShardThread);

impl Shard {
    /// The simulation's waits return at once. The first collects events, and the second plans the next turn.
    pub fn turn(&mut self) {
        self.0.sleep().expect("a simulated wait");
        if self.0.turn().is_continue() {
            self.0.sleep().expect("a simulated wait");
        }
    }

    pub fn audit(&self) -> ShardAudit {
        self.0.desk.shard.audit()
    }
}
