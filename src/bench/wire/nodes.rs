//! Nodes that join and heartbeat, all on one connection, and start nothing.

use crate::bench::workload::{NODE, RACK_NODES};
use anyhow::{Context, Result, bail};
use creel_wire::agent::{Held, Join, Joined};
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
use std::time::{Duration, Instant};

/// Each heartbeat's worth of nodes reports in this many groups, as real ones are spread out.
const GROUPS: u32 = 100;

struct Fleet {
    hub: Hub,
    conn: ConnId,
    joined: u32,
    last: Option<Joined>,
    keys: Vec<Keyring>,
    next_node: u32,
    next_beat: Instant,
}

/// Joins nodes numbered from 0, which then live as long as the manager, with what each holds.
/// Returns their keys of container tokens.
pub fn join(dir: &Path, nodes: u32, mut held: HashMap<u32, Vec<Held>>) -> Result<Vec<Keyring>> {
    let mut hub = Hub::new()?;
    let conn = hub.connect(&Address::Manager(dir.into()))?;
    let mut fleet = Fleet {
        hub,
        conn,
        joined: 0,
        last: None,
        keys: Vec::new(),
        next_node: 0,
        next_beat: Instant::now(),
    };
    encode_call(fleet.output()?, 0, Hello::Agent)?;
    for node in 0..nodes {
        let (name, rack) = (format!("node{node}"), Some(format!("/rack{}", node / RACK_NODES)));
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        let containers = held.remove(&node).unwrap_or_default();
        let join = Join { rack, containers, ..Join::new(name, 1, address, NODE) };
        encode_call(fleet.output()?, 1, join)?;
        // A window of joins, so that heartbeats are never stuck behind all of them.
        while fleet.joined + if node + 1 < nodes { 4096 } else { 0 } <= node {
            fleet.turn()?;
        }
    }
    let keys = std::mem::take(&mut fleet.keys);
    // If the manager goes, the masters' connections say so.
    std::thread::spawn(move || while fleet.turn().is_ok() {});
    Ok(keys)
}

impl Fleet {
    fn output(&mut self) -> Result<&mut Vec<u8>> {
        self.hub.output(self.conn).context("the manager closed the nodes' connection")
    }

    fn turn(&mut self) -> Result<()> {
        if let Some(Joined { heartbeat_ms, .. }) = self.last
            && Instant::now() >= self.next_beat
        {
            let group = self.joined.div_ceil(GROUPS);
            self.next_beat += Duration::from_millis(heartbeat_ms.into()) * group / self.joined;
            for _ in 0..group {
                self.next_node = (self.next_node + 1) % self.joined;
                Channel::new(self.next_node)
                    .beat(self.output()?, Kind::Report, |out| Report::default().write(out))?;
            }
        }
        self.hub.wait(Some(self.next_beat.saturating_duration_since(Instant::now())))?;
        while let Some(event) = self.hub.next_event() {
            match event {
                Event::Frame(_, frame) if frame.kind == Kind::Reply => {
                    if let (1, reply) = split(&frame.body)? {
                        let joined = decode_reply::<Join>(reply)?;
                        self.keys.push(joined.keys.grant.clone());
                        (self.last, self.joined) = (Some(joined), self.joined + 1);
                    }
                }
                Event::Closed(_, why) => bail!("the manager closed the nodes' connection: {why}"),
                _ => {}
            }
        }
        Ok(())
    }
}
