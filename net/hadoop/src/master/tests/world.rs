//! An attempt, and a stand-in for its desk with the real engine. Frames wait until they are asked for.

use crate::Exception;
use crate::master::allocate::{Now, Progress};
use crate::master::attempt::Attempt;
use crate::master::messages::{AllocateRequest, AllocateResponse};
use bytes::BytesMut;
use creel_client::{Session, registration};
use creel_engine as engine;
use creel_wire::allocate::{Allocate, Ask, Change, Completion, Grant, Place, Update};
use creel_wire::call::{decode_call, encode_reply};
use creel_wire::channel::{Channel, Stamp};
use creel_wire::client::{NodeContact, NodeState};
use creel_wire::frame::{self, Frame, Kind, write_cbor};
use creel_wire::master::*;
use creel_wire::token::{Key, Secret};
use creel_wire::{AppId, Cause, Code, Error, NodeId, RackId, Size, User};
use prost::Message;
use std::collections::BTreeMap;
use std::time::Duration;
use zerocopy::FromZeros;

pub const APP: AppId = AppId { cluster: 1, number: 1 };
pub const KEY: Key = Key(Secret([1; 16]));
/// Node `n` is on host `h{n / 2}`, in rack `/r{n / 4}`.
pub const NODES: u32 = 12;
pub const NODE_SIZE: Size = Size::new(4096, 4000);

pub fn contact(node: u32) -> NodeContact {
    NodeContact {
        id: NodeId(node),
        name: format!("h{}", node / 2),
        is_alias: false,
        rack: format!("r{}", node / 4),
        address: ([10, 0, 0, 1], node as u16).into(),
        state: NodeState::Running,
        incarnation: 1,
        deadline_ms: None,
    }
}

pub struct World {
    pub attempt: Attempt,
    pub response_id: i32,
    pub now: Duration,
    /// The containers that the engine has booked.
    pub booked: BTreeMap<u64, engine::Grant>,
    /// How many frames the attempt has sent.
    pub frames_sent: usize,
    shards: Vec<engine::Shard>,
    app: engine::AppId,
    asks: BTreeMap<u64, engine::AskId>,
    last_container: u64,
    channel: Channel,
    to_manager: Vec<u8>,
    to_master: Vec<u8>,
    changes: Vec<Change>,
    ends: Vec<Completion>,
    owes_beat: bool,
}

fn frames(bytes: &mut Vec<u8>) -> impl Iterator<Item = Frame> + use<> {
    let mut input = BytesMut::from(&std::mem::take(bytes)[..]);
    std::iter::from_fn(move || frame::decode(&mut input, frame::MAX_BODY_BYTES).unwrap())
}

impl World {
    pub fn new(shards: usize) -> Self {
        let locality_delay = Duration::from_secs(1);
        let config = engine::Config { shards, locality_delay, ..Default::default() };
        let (mut cluster, all_shards) = engine::Cluster::new(config, engine::Standard).unwrap();
        for node in 0..NODES {
            let (id, rack) = (engine::NodeId(node), engine::RackId(node / 4));
            cluster.add_node(id, rack, engine::Resources(NODE_SIZE.0)).unwrap();
        }
        let queue = cluster.add_queue(engine::QueueId::ROOT, Default::default()).unwrap();
        let app = cluster.add_app(queue, engine::UserId(0)).unwrap();

        let token = KEY.master_token(APP, 1);
        let registered = Registered {
            queue: "root.default".into(),
            maximum: NODE_SIZE,
            acls: Default::default(),
            payload: Default::default(),
            checkpoint: Default::default(),
            survivors: Vec::new(),
            nodes: Vec::new(),
            master_token: token.clone(),
            node_token: KEY.node_token(APP, 1, User::new("ann"), 1),
            heartbeat_ms: 1000,
            epoch: 0,
            briefing: Briefing { nodes: NODES, shards: shards as u16, ..Briefing::default() },
        };
        let (mut session, mut bytes) = (Session::new(registration(token.clone())), Vec::new());
        session.transmit(&mut bytes).unwrap();
        let (id, _) = decode_call::<MasterCall>(&frames(&mut bytes).next().unwrap().body).unwrap();
        encode_reply::<Register>(&mut bytes, id, &Ok(registered.clone()));
        session.handle_frame(frames(&mut bytes).next().unwrap()).unwrap();

        let (booked, asks, to_manager, to_master, changes, ends) = Default::default();
        Self {
            attempt: Attempt::new(session, token, registered, Vec::new()).0,
            response_id: 0,
            now: Duration::ZERO,
            booked,
            frames_sent: 0,
            shards: all_shards,
            app,
            asks,
            last_container: 1 << 54,
            channel: Channel::new(APP.number),
            to_manager,
            to_master,
            changes,
            ends,
            owes_beat: false,
        }
    }

    /// Makes the next call.
    pub fn allocate(&mut self, call: AllocateRequest) -> Result<AllocateResponse, Exception> {
        let response = self.send(AllocateRequest { response_id: self.response_id, ..call })?;
        self.response_id = response.response_id;
        Ok(response)
    }

    pub fn send(&mut self, call: AllocateRequest) -> Result<AllocateResponse, Exception> {
        let mut answer = self.attempt.begin(call, &mut self.to_manager);
        for _ in 0..100 {
            if let Some(answer) = answer {
                return Ok(Message::decode(&answer?[..]).unwrap());
            }
            match self.attempt.advance(Now { uptime: self.now, unix_ms: 0 }, &mut self.to_manager) {
                Progress::Done(done) => answer = Some(done),
                Progress::Waiting(until) => {
                    self.now += until.map_or(Duration::ZERO, |_| Duration::from_millis(1));
                    self.turn();
                    self.hear();
                }
            }
        }
        panic!("the call was never answered");
    }

    /// Gives the attempt what the manager has sent.
    pub fn hear(&mut self) {
        frames(&mut self.to_master).for_each(|f| self.attempt.on_frame(f, self.now).unwrap());
    }

    pub fn notify(&mut self, notice: &MasterNotice) {
        let write = |out: &mut Vec<u8>| write_cbor(out, notice);
        self.channel.send(&mut self.to_master, Kind::MasterNotice, write).unwrap();
    }

    pub fn end(&mut self, container: u64, cause: Cause, code: i32) {
        if let Some(grant) = self.booked.remove(&container) {
            self.shards[0].release(grant.container);
            let (container, code, note_bytes) = (container.into(), code.into(), 0.into());
            self.ends.push(Completion { container, code, note_bytes, cause, reserved: 0 });
        }
    }

    /// The manager reads, steps each shard once, and answers.
    pub fn turn(&mut self) {
        for frame in frames(&mut self.to_manager) {
            self.frames_sent += 1;
            match frame.kind {
                Kind::Allocate => self.on_allocate(&frame.body),
                _ => self.on_call(&frame.body),
            }
        }
        let mut output = engine::Output::default();
        self.shards.iter_mut().for_each(|shard| _ = shard.step(self.now, &mut output));
        let grants = Vec::from_iter(output.grants.into_iter().map(|grant| {
            self.last_container += 1;
            self.booked.insert(self.last_container, grant);
            let (ask, container) = (grant.tag.into(), self.last_container.into());
            let (node, size) = (grant.node.0.into(), Size(grant.size.0).into());
            Grant { ask, container, node, size, ..Grant::new_zeroed() }
        }));
        let headroom = self.shards[0].headroom(self.app).unwrap().0.map(|n| (n as u64).into());
        let (changes, ends) = (std::mem::take(&mut self.changes), std::mem::take(&mut self.ends));
        let (headroom, grants, changes, completions) = (&headroom[..2], &grants, &changes, &ends);
        let update = Update { headroom, grants, changes, completions, notes: &[] };
        let (out, write) = (&mut self.to_master, |out: &mut Vec<u8>| update.write(out));
        let owes_beat = std::mem::take(&mut self.owes_beat);
        if grants.len() + changes.len() + completions.len() > 0 {
            self.channel.send(out, Kind::Update, write).unwrap();
        } else if owes_beat {
            self.channel.beat(out, Kind::Update, write).unwrap();
        }
    }

    fn on_allocate(&mut self, body: &[u8]) {
        let (stamp, records) = Stamp::split(body).unwrap();
        self.owes_beat |= !self.channel.receive(stamp).unwrap();
        let Allocate { releases, asks, mut places, changes, .. } = Allocate::read(records).unwrap();
        releases.iter().for_each(|number| self.end(number.get(), Cause::Released, -1));
        for ask in asks {
            self.on_ask(ask, places.split_off(..usize::from(ask.places)).unwrap());
        }
        for change in changes {
            let ask = self.asks.get(&change.ask.get());
            let by = ask.map_or(0, |&ask| self.shards[0].change(ask, change.by.get()).by);
            self.changes.push(Change { by: by.into(), ..*change });
        }
    }

    fn on_ask(&mut self, ask: &Ask, words: &[Place]) {
        let (tag, size) = (ask.id.get(), Size::from(ask.size));
        if !size.fits(&NODE_SIZE) {
            let error = Error::new(Code::Invalid, "no node is so large");
            return self.notify(&MasterNotice::Refused { ask: tag, error });
        }
        let words = Vec::from_iter(words.iter().map(|word| word.0.get()));
        let (waited, rows) = words.split_first().unwrap_or((&0, &[]));
        let row = |table: engine::Table, row: &[u32]| match row[0].checked_sub(Place::RACK) {
            None => table.node(engine::NodeId(row[0]), row[1]),
            Some(rack) if row[1] < Place::CLOSED => table.rack(engine::RackId(rack), row[1]),
            Some(rack) => table.closed_rack(engine::RackId(rack), row[1] - Place::CLOSED),
        };
        let ask = engine::Ask {
            priority: ask.priority.get(),
            locality: rows.chunks(2).fold(engine::Table::default(), row).into(),
            relax: ask.flags & Ask::STRICT == 0,
            tag,
            ..engine::Ask::new(engine::Resources(size.0), ask.count.get())
        };
        let since = self.now - Duration::from_millis((*waited).into());
        self.asks.insert(tag, self.shards[0].ask(self.app, ask, since).unwrap());
    }

    fn on_call(&mut self, body: &[u8]) {
        let ((id, call), out) = (decode_call(body).unwrap(), &mut self.to_master);
        match call {
            MasterCall::Find(find) => {
                let on = |host| (0..NODES).filter(move |&n| contact(n).name == host).map(NodeId);
                let rack = |name| (0..NODES / 4).find(|n| format!("/r{n}") == name).map(RackId);
                let hosts = find.hosts.into_iter().map(|host| on(host).collect()).collect();
                let racks = find.racks.into_iter().map(rack).collect();
                encode_reply::<Find>(out, id, &Ok(Found { hosts, racks }));
            }
            MasterCall::Locate(call) => {
                let contacts = call.nodes.iter().map(|node| contact(node.0)).collect();
                encode_reply::<Locate>(out, id, &Ok(contacts));
            }
            MasterCall::Resolve(_) => {
                encode_reply::<Resolve>(out, id, &Err(Error::new(Code::Invalid, "no such label")));
            }
            MasterCall::Blacklist(list) => {
                let nodes = list.nodes.iter().map(|node| engine::NodeId(node.0));
                let racks = list.racks.iter().map(|rack| engine::RackId(rack.0));
                let list = engine::Blacklist::new(nodes, racks);
                self.shards[0].set_blacklist(self.app, list).unwrap();
                encode_reply::<Blacklist>(out, id, &Ok(()));
            }
            MasterCall::Resize(call) => {
                encode_reply::<Resize>(out, id, &Ok(()));
                let Resize { container, size, .. } = *call;
                self.notify(&MasterNotice::Resized { container, size: Ok(size) });
            }
            _ => encode_reply::<Collected>(out, id, &Ok(())),
        }
    }
}
