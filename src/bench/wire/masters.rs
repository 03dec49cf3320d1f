//! The workload's masters, on one thread.

use super::lull::Lull;
use super::nodes::Nodes;
use crate::bench::Args;
use crate::bench::bulk::open_sessions;
use crate::bench::demand::Demand;
use crate::bench::report::Waits;
use crate::bench::script::Player;
use crate::bench::workload::{Draw, STUCK_AFTER};
use anyhow::{Context, Result, bail, ensure};
use creel_client::{AskId, Driver, Place, Request, SessionEvent, SessionId};
use creel_wire::allocate::{Grant, Update};
use creel_wire::client::Submitted;
use creel_wire::token::Grantee;
use creel_wire::{ContainerNumber, NodeId, Numbered, User};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

/// A cluster that has granted nothing for this long never will.
const PATIENCE: Duration = Duration::from_secs(60);
/// A sleep may be this much too long, so the last of the time before a paced ask is spent awake.
const OVERSLEEP: Duration = Duration::from_millis(2);
/// Checking every token would charge the load with the agents' work.
const GRANTS_PER_CHECK: u64 = 64;

/// Why a run must end early.
pub enum Stop {
    Signal = 1,
    OtherWork,
}

pub struct Masters<'a> {
    sessions: Sessions<'a>,
    demand: Demand<'a, ContainerNumber>,
    /// When each paced ask was due, by its application and id.
    dues: Vec<Numbered<u64, u64>>,
    lull: Lull,
}

struct Sessions<'a> {
    driver: Driver,
    ids: Vec<SessionId>,
    nodes: &'a Nodes,
    args: &'a Args,
    user: User,
    /// A [`Stop`], or 0.
    stop: Arc<AtomicUsize>,
}

impl<'a> Masters<'a> {
    pub fn register(
        submitted: Vec<Submitted>,
        nodes: &'a Nodes,
        args: &'a Args,
        stop: Arc<AtomicUsize>,
    ) -> Result<Self> {
        // Homes go round the shards as links go round these, so where the numbers allow, a link's
        // sessions share a shard.
        let (driver, ids) = open_sessions(submitted, |app, _| app % usize::from(args.connections))?;
        let mut sessions = Sessions { driver, ids, nodes, args, user: User::current()?, stop };
        let mut waiting = sessions.ids.len();
        while waiting > 0 {
            sessions.turn(STUCK_AFTER, |_, event| {
                waiting -= usize::from(matches!(event, SessionEvent::Registered(_)));
            })?;
        }
        Ok(Self {
            sessions,
            demand: Demand::new(args, 0, 1),
            dues: vec![Numbered::default(); args.all_apps()],
            lull: Lull::new(Instant::now()),
        })
    }

    pub fn latency(&mut self) -> Result<Waits> {
        let sessions = &mut self.sessions;
        Waits::measure(sessions.args, |draw| {
            let start = Instant::now();
            sessions.ask(draw);
            let grant = sessions.next(|update| update.grants.first().copied())?;
            let wait = start.elapsed();
            sessions.check(draw.app, &grant)?;
            sessions.release(draw.app, grant.container_number());
            sessions.next(|update| update.completions.first().copied())?;
            Ok(wait)
        })
    }
}

impl<'a> Player<'a> for Masters<'a> {
    type Container = ContainerNumber;

    fn demands(&mut self) -> Vec<&mut Demand<'a, ContainerNumber>> {
        vec![&mut self.demand]
    }

    fn play(
        &mut self,
        is_done: impl Fn(&Demand<'a, ContainerNumber>, Duration) -> bool + Sync,
    ) -> Result<Duration> {
        let Self { sessions, demand, dues, lull } = self;
        let (start, mut samples) = (Instant::now(), Vec::new());
        let mut last_grant = start;
        // A closed loop takes all the grants that have come before it answers, as a round does in process.
        let mut is_gathering = false;
        while is_gathering || !is_done(demand, start.elapsed()) {
            if !is_gathering {
                demand.ask(|draw, due| {
                    let AskId(id) = sessions.ask(draw);
                    due.into_iter().for_each(|due| dues[draw.app].insert(id, due));
                });
            }
            let (before, mut completions) = (demand.meter.grants, None);
            let pause = demand.pace().map(|pace| pace.until_next().saturating_sub(OVERSLEEP));
            let pause = if is_gathering { Some(Duration::ZERO) } else { pause };
            sessions.turn(pause.unwrap_or(STUCK_AFTER).min(STUCK_AFTER), |app, event| {
                let SessionEvent::Update(batch) = event else { return };
                let Update { grants, completions: ended, .. } = batch.records();
                *completions.get_or_insert(0) += ended.len();
                if let Some(pace) = demand.pace() {
                    let now = pace.now();
                    let dues = grants.iter().filter_map(|it| dues[app].remove(it.ask.get()));
                    dues.for_each(|due| pace.note_grant(due, now));
                }
                for grant in grants {
                    demand.grant(app, grant.container_number(), grant.size[1].get());
                    if demand.meter.grants.is_multiple_of(GRANTS_PER_CHECK) {
                        samples.push((app, *grant));
                    }
                }
            })?;
            samples.drain(..).try_for_each(|(app, grant)| sessions.check(app, &grant))?;
            let now = Instant::now();
            completions.into_iter().for_each(|count| lull.note_updates(count, now));
            let has_grants = demand.meter.grants > before;
            let is_served = has_grants || is_gathering;
            is_gathering = has_grants && demand.pace().is_none();
            if is_gathering {
                continue;
            }
            if is_served || demand.pending == 0 {
                last_grant = now;
            }
            ensure!(now - last_grant < PATIENCE, "nothing was granted for {PATIENCE:?}");
            if is_served || lull.is_stuck(now) && now - last_grant >= STUCK_AFTER {
                let held = demand.live();
                demand.release(!is_served, |app, container| sessions.release(app, container));
                lull.note_releases(held - demand.live(), now);
            }
        }
        Ok(start.elapsed())
    }
}

impl Sessions<'_> {
    #[inline]
    fn ask(&mut self, Draw { app, size, node, prefers_node }: Draw) -> AskId {
        let place = prefers_node.then(|| Place::Node(self.nodes.ids[node as usize]));
        self.driver.session(self.ids[app]).ask(Request::new(size).prefer(place.as_slice()))
    }

    #[inline]
    fn release(&mut self, app: usize, container: ContainerNumber) {
        self.driver.session(self.ids[app]).release(container);
    }

    /// Sends what waits, and passes each event of the next turn to `take` with its application,
    /// unless it spoils the run.
    #[inline]
    fn turn(&mut self, most: Duration, mut take: impl FnMut(usize, SessionEvent)) -> Result<()> {
        let stop = self.stop.load(Relaxed);
        ensure!(stop != Stop::Signal as usize, "interrupted");
        ensure!(stop != Stop::OtherWork as usize, "gave way to an application that was submitted");
        self.driver.wait(Some(most))?;
        while let Some((session, event)) = self.driver.next_event() {
            match event {
                SessionEvent::Refused(_, error) => bail!("an ask was refused: {error}"),
                SessionEvent::Ended(Err(error)) => bail!("a master's session ended: {error}"),
                SessionEvent::Nodes(nodes) => {
                    let mut ours = nodes.iter().filter(|it| self.nodes.keys.contains_key(&it.id));
                    let is_whole = ours.all(|node| node.state.is_joined());
                    ensure!(is_whole, "the manager lost nodes whose heartbeats came too late");
                }
                event => take(session.index(), event),
            }
        }
        Ok(())
    }

    /// Checks a token as an agent would.
    fn check(&mut self, app: usize, grant: &Grant) -> Result<()> {
        let number = self.driver.session(self.ids[app]).number();
        let keys = self.nodes.keys.get(&NodeId(grant.node.get()));
        Ok(keys.context("a grant is for another node than the bench's")?.check_grant(
            Grantee::new(number, &self.user),
            grant,
            SystemTime::UNIX_EPOCH.elapsed()?.as_secs() as u32,
        )?)
    }

    /// Waits for the first update in which `find` finds something.
    fn next<T>(&mut self, find: impl Fn(Update<'_>) -> Option<T>) -> Result<T> {
        let mut found = None;
        loop {
            self.turn(STUCK_AFTER, |_, event| {
                if let SessionEvent::Update(batch) = event {
                    found = found.take().or_else(|| find(batch.records()));
                }
            })?;
            if let Some(found) = found {
                return Ok(found);
            }
        }
    }
}
