//! Many agents on one thread. Each is the real agent's state machine, which decides when to call,
//! join, beat and try again. They start nothing, and listen nowhere.

use crate::bench::Args;
use crate::bench::wire::nodes::name;
use anyhow::{Result, bail};
use creel_agent::Config;
use creel_agent::state::{Command, Identity, Node, Now};
use creel_wire::User;
use creel_wire::frame::Kind;
use creel_wire::hub::{ConnId, Event, Hub};
use creel_wire::route::Route;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

/// So that those who have called go on with their greetings while a crowd is due to call.
const TIMERS_PER_TURN: usize = 64;
/// A hub sleeps for whole ones of these, which would send heartbeats in bunches that are cheaper to answer.
const HUB_TICK: Duration = Duration::from_millis(1);
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// What all the fleets have seen. No other data depends on these, so they are relaxed.
#[derive(Debug, Default)]
pub struct Tally {
    pub joins: AtomicU64,
    /// To heartbeats.
    pub answers: AtomicU64,
    pub is_over: AtomicBool,
}

struct Agent {
    node: Node,
    route: Route,
    /// Its one entry in `Fleet::timers` that counts.
    due: Option<Instant>,
}

struct Fleet<'a> {
    hub: Hub,
    agents: Vec<Agent>,
    by_conn: HashMap<ConnId, usize>,
    timers: BinaryHeap<Reverse<(Instant, usize)>>,
    tally: &'a Tally,
}

/// Starts each node of these numbers at its time, and runs them until the tally is over.
pub fn run(nodes: Vec<(u32, Route, Instant)>, args: &Args, tally: &Tally) -> Result<()> {
    // Each agent would say that it has joined, and that it has lost the manager.
    let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
    let outcome = Fleet::new(nodes, args, tally).and_then(|mut fleet| {
        while !tally.is_over.load(Relaxed) {
            fleet.turn()?;
        }
        Ok(())
    });
    tally.is_over.store(true, Relaxed);
    outcome
}

fn now() -> Now {
    let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32;
    Now { instant: Instant::now(), unix }
}

impl<'a> Fleet<'a> {
    fn new(nodes: Vec<(u32, Route, Instant)>, args: &Args, tally: &'a Tally) -> Result<Self> {
        let (mut config, user) = (Config::detect(Default::default())?, User::current()?);
        (config.memory_mib, config.millicores) =
            (args.node_size.memory_mib(), args.node_size.millicores());
        let (mut agents, mut timers) = (Vec::new(), BinaryHeap::new());
        for (number, route, start) in nodes {
            let rack = Some(format!("/{}", name(number / args.rack_nodes)));
            let config = Config { name: name(number), rack, ..config.clone() };
            let identity = Identity {
                instance: 1,
                manager: route.to_string(),
                user: user.clone(),
                enforcement: Default::default(),
                services: Vec::new(),
            };
            let node = Node::new(config, identity, Now { instant: start, ..now() });
            timers.push(Reverse((start, agents.len())));
            agents.push(Agent { node, route, due: Some(start) });
        }
        Ok(Self { hub: Hub::new()?, agents, by_conn: HashMap::new(), timers, tally })
    }

    fn turn(&mut self) -> Result<()> {
        let next = self.timers.peek().map(|Reverse((due, _))| *due);
        let pause = next.map_or(LONGEST_SLEEP, |due| due.saturating_duration_since(Instant::now()));
        self.hub.wait(Some(pause.min(LONGEST_SLEEP).saturating_sub(HUB_TICK)))?;
        let mut is_idle = true;
        while let Some(event) = self.hub.next_event() {
            is_idle = false;
            self.take(event)?;
        }
        if is_idle && pause <= HUB_TICK {
            std::thread::sleep(pause);
        }
        for _ in 0..TIMERS_PER_TURN {
            let now = now();
            let Some(&Reverse((due, agent))) = self.timers.peek() else { break };
            if due > now.instant {
                break;
            }
            self.timers.pop();
            if self.agents[agent].due.take_if(|own| *own == due).is_some() {
                self.tend(agent, now)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, event: Event) -> Result<()> {
        let (Event::Frame(conn, _) | Event::Closed(conn, _)) = event else { return Ok(()) };
        let (agent, now) = (self.by_conn[&conn], now());
        let node = &mut self.agents[agent].node;
        match event {
            Event::Frame(_, frame) => {
                self.tally.answers.fetch_add((frame.kind == Kind::Orders).into(), Relaxed);
                node.handle_frame(conn, &frame, now);
            }
            Event::Closed(_, why) => {
                self.by_conn.remove(&conn);
                node.handle_closed(conn, why, now);
            }
            _ => {}
        }
        self.tend(agent, now)
    }

    /// Ends one agent's turn, and does what it says.
    fn tend(&mut self, agent: usize, now: Now) -> Result<()> {
        let Self { hub, agents, by_conn, timers, tally } = self;
        let Agent { node, route, due } = &mut agents[agent];
        node.finish_turn(now);
        while let Some(command) = node.poll_command() {
            match command {
                Command::Dial => {
                    let dialled = route.dial(hub).inspect(|&conn| _ = by_conn.insert(conn, agent));
                    node.handle_dialled(dialled.map(|conn| (conn, route.hello())), now);
                }
                Command::Listen(conn, welcome) => {
                    route.welcomed(&welcome)?;
                    node.handle_listening(conn, &welcome, Ok((Ipv4Addr::LOCALHOST, 0).into()), now);
                }
                Command::Send(conn, bytes) => {
                    hub.output(conn).into_iter().for_each(|out| out.extend(&bytes))
                }
                Command::Reject(conn, why) => hub.reject(conn, why),
                Command::Joined(_) => _ = tally.joins.fetch_add(1, Relaxed),
                _ => {}
            }
        }
        hub.flush();
        if let Some(Err(refusal)) = node.take_outcome() {
            bail!("an agent has stopped: {refusal}");
        }
        if std::mem::replace(due, node.deadline()) != *due {
            timers.extend(due.map(|due| Reverse((due, agent))));
        }
        Ok(())
    }
}
