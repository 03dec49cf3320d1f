//! One registered master, with no socket and no clock: what the manager tells it, and its end.
//!
//! Every frame shows the manager that the master lives, so frames are sent only during its calls.

use super::allocate::Turn;
use super::asks::Asks;
use super::containers::Containers;
use super::messages::{FinishRequest, RegisterResponse};
use super::nodes::Nodes;
use super::places::Places;
use super::request::{BAD_ASK, page};
use super::updates::Updates;
use crate::Exception;
use crate::records::{AclEntry, FinalStatus, Resource, ResourceTypeInfo};
use creel_client::{AskId, Batch, Session, SessionEvent};
use creel_wire::client::{NodeState, Total};
use creel_wire::frame::Frame;
use creel_wire::master::{Registered, Track};
use creel_wire::token::MasterToken;
use creel_wire::{Error, Size};
use std::time::Duration;

#[derive(Debug)]
pub struct Attempt {
    pub(super) session: Session,
    pub(super) asks: Asks,
    pub(super) places: Places,
    pub(super) nodes: Nodes,
    pub(super) containers: Containers,
    pub(super) updates: Updates,
    pub(super) turn: Turn,
    pub(super) maximum: Size,
    pub(super) headroom: Total,
    /// When that was said.
    pub(super) updated: Option<Duration>,
    pub(super) priority: i16,
    pub(super) cluster_nodes: u32,
    pub(super) has_several_shards: bool,
    /// Whether nodes have changed since names were looked up.
    pub(super) has_stale_names: bool,
    /// The token that the master has.
    pub(super) token: MasterToken,
    pub(super) tracking_url: Option<String>,
    /// A refusal that no call has reported yet.
    pub(super) refusal: Option<Exception>,
    /// How the session has ended.
    pub end: Option<Result<(), Error>>,
}

impl Attempt {
    /// Takes over a session that has just registered with `token`.
    pub fn new(
        session: Session,
        token: MasterToken,
        registered: Registered,
        resources: Vec<String>,
    ) -> (Self, RegisterResponse) {
        let Registered { maximum, briefing, .. } = registered;
        let mut nodes = Nodes::new(registered.node_token);
        for node in registered.nodes {
            nodes.learn(node.clone());
            if node.state.is_joined() {
                nodes.open(node.id);
            }
            if node.state != NodeState::Running {
                nodes.announce(node);
            }
        }
        let (mut containers, mut survivors) = (Containers::new(token.app, resources), Vec::new());
        for (survivor, size) in registered.survivors.into_iter().zip(briefing.sizes) {
            let is_inherited = survivor.container.attempt() != token.attempt;
            let held = containers.inherit(survivor, size);
            survivors.extend(is_inherited.then(|| containers.record(&held, &nodes)));
        }
        let response = RegisterResponse {
            maximum: Resource::room(maximum, &containers.resources),
            client_key: Vec::new(),
            acls: AclEntry::all(&registered.acls),
            survivors,
            queue: registered.queue,
            // They stay owed, since not every master looks for them here.
            node_tokens: nodes.owed_tokens(),
            counted: vec![0, 1],
            resource_types: ResourceTypeInfo::all(&containers.resources),
        };
        let (asks, places, updates, turn, headroom) = Default::default();
        let attempt = Self {
            session,
            asks,
            places,
            nodes,
            containers,
            updates,
            turn,
            maximum,
            headroom,
            updated: None,
            priority: briefing.priority,
            cluster_nodes: briefing.nodes,
            has_several_shards: briefing.shards > 1,
            has_stale_names: false,
            token,
            tracking_url: None,
            refusal: None,
            end: None,
        };
        (attempt, response)
    }

    /// Takes a frame from the manager. An error is its breach of the protocol.
    pub fn on_frame(&mut self, frame: Frame, now: Duration) -> Result<(), Error> {
        let Some(event) = self.session.handle_frame(frame)? else { return Ok(()) };
        match event {
            SessionEvent::Update(batch) => self.on_update(&batch, now),
            SessionEvent::Refused(ask, error) => {
                self.asks.refuse(ask);
                self.refusal.get_or_insert(Exception::new(BAD_ASK, error.message));
            }
            SessionEvent::Preempting(containers, _) => {
                self.containers.preempting.extend(containers)
            }
            SessionEvent::Spared(containers) => {
                containers.iter().for_each(|spared| _ = self.containers.preempting.remove(spared));
            }
            SessionEvent::Resized(container, size) => {
                self.updates.on_resized(container, size, &mut self.containers, &self.nodes);
            }
            SessionEvent::Nodes(nodes) => nodes.into_iter().for_each(|n| self.nodes.announce(n)),
            SessionEvent::Priority(priority) => self.priority = priority,
            SessionEvent::Census(nodes) => {
                (self.cluster_nodes, self.has_stale_names) = (nodes, true);
            }
            SessionEvent::NodeToken(token) => self.nodes.renew(token),
            SessionEvent::Reply(reply) => {
                self.updates.on_reply(&reply);
                self.on_reply(&reply);
            }
            SessionEvent::Ended(how) => self.end = Some(how),
            // Its connection lasts as long as its manager.
            SessionEvent::Registered(_) | SessionEvent::Restarted { .. } => {}
        }
        Ok(())
    }

    fn on_update(&mut self, batch: &Batch, now: Duration) {
        let update = batch.records();
        self.headroom.iter_mut().zip(update.headroom).for_each(|(own, new)| *own = new.get());
        self.updated = Some(now);
        self.turn.awaits_update &= !self.session.is_acknowledged();
        for grant in update.grants {
            if let Some(origin) = self.asks.count(AskId(grant.ask.get()), -1) {
                self.containers.on_grant(*grant, origin);
            }
        }
        for change in update.changes {
            self.asks.count(AskId(change.ask.get()), change.by.get());
        }
        for (container, exit) in batch.exits() {
            self.updates.on_end(container);
            self.containers.on_end(container, exit, &mut self.asks);
        }
    }

    pub(super) fn track(&mut self, url: Option<String>) -> Result<(), Error> {
        if url.is_some() && url != self.tracking_url {
            self.tracking_url.clone_from(&url);
            self.session.call(Track { session: self.session.number(), tracking_url: url })?;
        }
        Ok(())
    }

    /// Begins to unregister. [`Attempt::end`] has the outcome.
    pub fn finish(&mut self, request: FinishRequest, out: &mut Vec<u8>) -> Result<(), Error> {
        let status = FinalStatus::try_from(request.status).unwrap_or(FinalStatus::Undefined);
        // A page that is too long must not keep an application from ending.
        let _ = self.track(page(request.tracking_url));
        self.session.unregister(status.exit_code(), request.diagnostics);
        self.session.transmit(out)
    }
}
