//! The standard workload's masters, on one thread.

use crate::bench::Args;
use crate::bench::demand::{Demand, Meter};
use crate::bench::report::Waits;
use crate::bench::workload::{APPS, APPS_PER_LEAF, Draw, leaf_path};
use anyhow::{Context, Result, bail};
use creel_client::{Client, Driver, Place, Request, SessionEvent, SessionId, registration};
use creel_wire::allocate::{Grant, Update};
use creel_wire::client::Submit;
use creel_wire::token::{Grantee, Keyring};
use creel_wire::{ContainerNumber, NodeId, User};
use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

/// A cluster that has granted nothing for this long has room for no pending ask.
const STUCK_AFTER: Duration = Duration::from_millis(200);
/// Checking every token would charge the load with the agents' work.
const GRANTS_PER_CHECK: u64 = 64;

pub struct Masters {
    driver: Driver,
    sessions: Vec<SessionId>,
    /// By node.
    keys: Vec<Keyring>,
    user: User,
}

impl Masters {
    pub fn register(client: &mut Client, keys: Vec<Keyring>, args: &Args) -> Result<Self> {
        let (mut driver, mut links, mut sessions) = (Driver::new()?, HashMap::new(), Vec::new());
        for app in 0..APPS {
            let submit =
                Submit { queue: Some(leaf_path(app / APPS_PER_LEAF)), ..Submit::default() };
            let credentials =
                client.call(submit)?.credentials.context("the manager gave no credentials")?;
            // Homes go round the shards as links go round these, so where the numbers allow, a
            // link's sessions share a shard.
            let link = links
                .entry(app % usize::from(args.connections))
                .or_insert_with(|| driver.link(credentials.managers));
            sessions.push(driver.open(*link, registration(credentials.token)));
        }
        let mut waiting = APPS;
        while waiting > 0 {
            driver.wait(None)?;
            while let Some((_, event)) = driver.next_event() {
                waiting -= usize::from(matches!(expect_news(event)?, SessionEvent::Registered(_)));
            }
        }
        Ok(Self { driver, sessions, keys, user: User::current()? })
    }

    #[inline]
    fn ask(&mut self, Draw { app, size, node, prefers_node }: Draw) {
        let place = prefers_node.then_some(Place::Node(NodeId(node)));
        self.driver.session(self.sessions[app]).ask(Request::new(size).prefer(place.as_slice()));
    }

    #[inline]
    fn release(&mut self, app: usize, container: ContainerNumber) {
        self.driver.session(self.sessions[app]).release(container);
    }

    /// Sends what waits, and passes each update of the next turn to `take` with its application.
    #[inline]
    fn turn(&mut self, mut take: impl FnMut(usize, Update<'_>)) -> Result<()> {
        self.driver.wait(Some(STUCK_AFTER))?;
        while let Some((session, event)) = self.driver.next_event() {
            if let SessionEvent::Update(batch) = expect_news(event)? {
                take(session.index(), batch.records());
            }
        }
        Ok(())
    }

    /// Checks a token as an agent would.
    fn check(&mut self, app: usize, grant: &Grant) -> Result<()> {
        let number = self.driver.session(self.sessions[app]).number();
        Ok(self.keys[grant.node.get() as usize].check_grant(
            Grantee::new(number, &self.user),
            grant,
            SystemTime::UNIX_EPOCH.elapsed()?.as_secs() as u32,
        )?)
    }

    pub fn throughput(&mut self, args: &Args) -> Result<(Demand<ContainerNumber>, Duration)> {
        let mut demand = Demand::new(args, 0, 1);
        self.play(&mut demand, |demand, _| demand.has_filled)?;
        self.play(&mut demand, |_, time| time >= args.warm_up())?;
        demand.meter = Meter::default();
        // A short run on a busy machine could otherwise end before its first round.
        let time =
            self.play(&mut demand, |demand, time| time >= args.seconds && demand.meter.grants > 0)?;
        Ok((demand, time))
    }

    fn play(
        &mut self,
        demand: &mut Demand<ContainerNumber>,
        is_done: impl Fn(&Demand<ContainerNumber>, Duration) -> bool,
    ) -> Result<Duration> {
        let (start, mut last_grant, mut samples) = (Instant::now(), Instant::now(), Vec::new());
        while !is_done(demand, start.elapsed()) {
            demand.top_up(|draw| self.ask(draw));
            let before = demand.meter.grants;
            self.turn(|app, update| {
                for grant in update.grants {
                    demand.grant(app, grant.container_number(), grant.size[1].get());
                    if demand.meter.grants.is_multiple_of(GRANTS_PER_CHECK) {
                        samples.push((app, *grant));
                    }
                }
            })?;
            samples.drain(..).try_for_each(|(app, grant)| self.check(app, &grant))?;
            let stuck = demand.meter.grants == before && last_grant.elapsed() >= STUCK_AFTER;
            if demand.meter.grants > before || stuck {
                last_grant = Instant::now();
                demand.release(stuck, |app, container| self.release(app, container));
            }
        }
        Ok(start.elapsed())
    }

    pub fn latency(&mut self, args: &Args) -> Result<Waits> {
        Waits::measure(args, |draw| {
            let start = Instant::now();
            self.ask(draw);
            let grant = self.next(|update| update.grants.first().copied())?;
            let wait = start.elapsed();
            self.check(draw.app, &grant)?;
            self.release(draw.app, grant.container_number());
            self.next(|update| update.completions.first().copied())?;
            Ok(wait)
        })
    }

    /// Waits for the first update in which `find` finds something.
    fn next<T>(&mut self, find: impl Fn(Update<'_>) -> Option<T>) -> Result<T> {
        loop {
            let mut found = None;
            self.turn(|_, update| found = found.take().or_else(|| find(update)))?;
            if let Some(found) = found {
                return Ok(found);
            }
        }
    }
}

/// Passes on any event but those that spoil a run.
#[inline]
fn expect_news(event: SessionEvent) -> Result<SessionEvent> {
    match event {
        SessionEvent::Refused(_, error) => bail!("an ask was refused: {error}"),
        SessionEvent::Ended(Err(error)) => bail!("a master's session ended: {error}"),
        SessionEvent::Nodes(nodes) => {
            bail!("the manager lost {} nodes, whose heartbeats came too late", nodes.len())
        }
        event => Ok(event),
    }
}
