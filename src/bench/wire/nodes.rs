//! Nodes that join and heartbeat, all on one connection, and start nothing.

use crate::bench::Args;
use anyhow::{Context, Result, bail};
use creel_wire::NodeId;
use creel_wire::agent::{Held, Join, Leave};
use creel_wire::call::{decode_reply, encode_call, split};
use creel_wire::channel::Channel;
use creel_wire::frame::Kind;
use creel_wire::hello::Hello;
use creel_wire::hub::{ConnId, Event, Hub};
use creel_wire::report::Report;
use creel_wire::socket::Address;
use creel_wire::token::Keyring;
use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Each heartbeat's worth of nodes reports in this many groups, as real ones are spread out.
const GROUPS: usize = 100;
/// The most calls that are out, so that heartbeats are never stuck behind all of them.
const WINDOW: usize = 4096;
const HELLO: u64 = 0;
const JOIN: u64 = 1;
const LEAVE: u64 = 2;

/// Unless they [leave](Nodes::leave), they live as long as the manager.
pub struct Nodes {
    /// In the order of their joins.
    pub ids: Vec<NodeId>,
    /// Those of container tokens.
    pub keys: HashMap<NodeId, Keyring>,
    farewell: mpsc::Sender<()>,
    thread: JoinHandle<Result<()>>,
}

struct Fleet {
    hub: Hub,
    conn: ConnId,
    unanswered: usize,
    /// The first call that was refused.
    refusal: Option<creel_wire::Error>,
    ids: Vec<NodeId>,
    keys: HashMap<NodeId, Keyring>,
    heartbeat: Duration,
    next_node: usize,
    next_beat: Instant,
}

pub fn name(number: u32) -> String {
    format!("creel-bench-{number}")
}

/// Joins all the nodes, with what each holds, or else none.
pub fn join(
    dir: &Path,
    args: &Args,
    label: Option<&str>,
    mut held: HashMap<u32, Vec<Held>>,
) -> Result<Nodes> {
    let mut fleet = Fleet::connect(dir)?;
    let join = |node| {
        let rack = Some(format!("/{}", name(node / args.rack_nodes)));
        let (label, containers) = (label.map(String::from), held.remove(&node).unwrap_or_default());
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        Join { rack, label, containers, ..Join::new(name(node), 1, address, args.node_size) }
    };
    if let Err(refusal) = fleet.call_all(JOIN, (0..args.nodes).map(join)) {
        return fleet.leave().and(Err(refusal));
    }
    let (ids, keys, (farewell, word)) =
        (fleet.ids.clone(), std::mem::take(&mut fleet.keys), mpsc::channel());
    // If the manager goes, the masters' connections say so.
    let thread = std::thread::spawn(move || {
        while word.try_recv().is_err() {
            fleet.turn()?;
        }
        fleet.leave()
    });
    Ok(Nodes { ids, keys, farewell, thread })
}

impl Nodes {
    pub fn leave(self) -> Result<()> {
        // A thread that has ended has the reason.
        let _ = self.farewell.send(());
        self.thread.join().expect("it does not panic")
    }
}

impl Fleet {
    fn connect(dir: &Path) -> Result<Self> {
        let mut hub = Hub::new()?;
        let conn = hub.connect(&Address::Manager(dir.into()))?;
        let (unanswered, refusal, ids, keys, heartbeat, next_node) = Default::default();
        let next_beat = Instant::now();
        let mut fleet =
            Self { hub, conn, unanswered, refusal, ids, keys, heartbeat, next_node, next_beat };
        fleet.call_all(HELLO, [Hello::Agent].into_iter())?;
        Ok(fleet)
    }

    fn output(&mut self) -> Result<&mut Vec<u8>> {
        self.hub.output(self.conn).context("the manager closed the nodes' connection")
    }

    /// Makes calls until one is refused, and waits for every answer.
    fn call_all(
        &mut self,
        kind: u64,
        mut calls: impl Iterator<Item = impl creel_wire::call::Call>,
    ) -> Result<()> {
        loop {
            while self.unanswered < WINDOW
                && self.refusal.is_none()
                && let Some(call) = calls.next()
            {
                encode_call(self.output()?, kind, call)?;
                self.unanswered += 1;
            }
            if self.unanswered == 0 {
                return Ok(self.refusal.take().map_or(Ok(()), Err)?);
            }
            self.turn()?;
        }
    }

    fn leave(&mut self) -> Result<()> {
        let ids = std::mem::take(&mut self.ids);
        self.call_all(LEAVE, ids.into_iter().map(|node| Leave { node }))
    }

    fn turn(&mut self) -> Result<()> {
        let joined = self.ids.len();
        if joined > 0 && Instant::now() >= self.next_beat {
            let group = joined.div_ceil(GROUPS);
            self.next_beat += self.heartbeat * group as u32 / joined as u32;
            for _ in 0..group {
                self.next_node = (self.next_node + 1) % joined;
                Channel::new(self.ids[self.next_node].0).beat(
                    self.output()?,
                    Kind::Report,
                    |out| Report::default().write(out),
                )?;
            }
        }
        let pause = self.next_beat.saturating_duration_since(Instant::now());
        self.hub.wait(Some(pause).filter(|_| joined > 0))?;
        while let Some(event) = self.hub.next_event() {
            match event {
                Event::Frame(_, frame) if frame.kind == Kind::Reply => {
                    let (kind, reply) = split(&frame.body)?;
                    let refusal = self.take_reply(kind, reply).err();
                    (self.refusal, self.unanswered) =
                        (self.refusal.take().or(refusal), self.unanswered - 1);
                }
                Event::Closed(_, why) => bail!("{}", self.refusal.take().unwrap_or(why)),
                _ => {}
            }
        }
        Ok(())
    }

    fn take_reply(&mut self, kind: u64, reply: &[u8]) -> Result<(), creel_wire::Error> {
        match kind {
            HELLO => decode_reply::<Hello>(reply).map(drop),
            LEAVE => decode_reply::<Leave>(reply),
            _ => decode_reply::<Join>(reply).map(|joined| {
                self.heartbeat = Duration::from_millis(joined.heartbeat_ms.into());
                self.ids.push(joined.node);
                self.keys.insert(joined.node, joined.keys.grant);
            }),
        }
    }
}
