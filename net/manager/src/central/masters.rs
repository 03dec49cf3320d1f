//! The calls of masters that need more than their desk knows, and the tokens that open agents.

use super::saving::Urgency;
use super::{Central, Command, Timer};
use crate::clock::Now;
use crate::limits::{MAX_BLOB_BYTES, MAX_LIST_ENTRIES, MAX_RESOLVED_NAMES, MAX_TEXT_BYTES, within};
use crate::message::{Caller, Instruction, home};
use creel_wire::call::{Call, encode_reply};
use creel_wire::client::{AppState, AttemptState, NodeContact, NodeState};
use creel_wire::depot::Scope;
use creel_wire::master::{Briefing, Collected, Find, Track};
use creel_wire::master::{Checkpoint, Locate, Resolve, Resolved, Unregister};
use creel_wire::master::{MasterCall, MasterNotice, Register, Registered, Survivor};
use creel_wire::token::{DepotToken, MasterToken, NodeToken};
use creel_wire::{AppId, Code, Error, NodeId, RackId, User};
use std::time::Duration;

const NODE_TOKEN_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const NODE_TOKEN_RENEWAL: Duration = Duration::from_secs(3600);

impl Central {
    /// Checks a master's hello, and returns the shard that takes its connection.
    pub fn greet_master(&mut self, token: &MasterToken) -> Result<usize, Error> {
        if token.app.cluster != self.identity.cluster {
            // Its own manager may be restarting, and have left this port.
            return Err(Error::new(Code::Unavailable, "this manager is another cluster's"));
        }
        self.identity.ring.master_keys().check_master(token)?;
        self.check_attempt(token.app.number, token.attempt)?;
        Ok(home(token.app.number, self.config.shards))
    }

    fn check_attempt(&mut self, app: u32, attempt: u16) -> Result<(), Error> {
        if self.apps.with_attempt(app, attempt).is_some() {
            return Ok(());
        }
        let message = format!(
            "the master token has expired: attempt {attempt} of {} is over",
            self.app_id(app)
        );
        let last = self.apps.table.get(&app).and_then(|app| app.attempts.last());
        let has_unregistered = last
            .is_some_and(|last| (last.attempt, last.state) == (attempt, AttemptState::Finished));
        Err(Error::new(if has_unregistered { Code::Unregistered } else { Code::Shutdown }, message))
    }

    pub(super) fn on_master_call(
        &mut self,
        app: u32,
        attempt: u16,
        caller: Caller,
        call: MasterCall,
        survivors: Vec<Survivor>,
        now: Now,
    ) {
        if let Err(error) = self.check_attempt(app, attempt) {
            return self.answer::<Register>(app, caller, Err(error));
        }
        match call {
            MasterCall::Register(call) => {
                let registered = self.register(*call, survivors, now);
                let is_accepted = registered.is_ok();
                self.instruct(app, Instruction::Attach(caller, Box::new(registered)));
                if is_accepted {
                    self.introduce_node(app);
                }
            }
            MasterCall::Resolve(call) => {
                let resolved = self.resolve(app, &call);
                self.answer::<Resolve>(app, caller, resolved);
            }
            MasterCall::Find(call) => self.answer::<Find>(app, caller, self.find_places(&call)),
            MasterCall::Collected(call) => {
                self.on_collected(app, &call.containers, now);
                self.answer::<Collected>(app, caller, Ok(()));
            }
            MasterCall::Track(call) => {
                let tracked = self.track(app, call.tracking_url);
                self.answer::<Track>(app, caller, tracked);
            }
            MasterCall::Locate(call) => {
                self.answer::<Locate>(app, caller, self.locate(&call.nodes))
            }
            MasterCall::Checkpoint(call) => {
                let fits = within("the bytes in a checkpoint", call.state.len(), MAX_BLOB_BYTES);
                let taken = fits.and_then(|()| self.replace_checkpoint(app, call.state.into_vec()));
                let stored = taken.map(|()| self.save_checkpoint(app));
                self.answer::<Checkpoint>(app, caller, stored);
            }
            MasterCall::Unregister(call) => {
                // First, so that the master reads this before any word that its attempt is over.
                self.answer::<Unregister>(app, caller, Ok(()));
                self.unregister(app, &call, now);
            }
            MasterCall::Reclaim(_) | MasterCall::Blacklist(_) | MasterCall::Resize(_) => {
                unreachable!("a desk answers these itself")
            }
        }
    }

    fn answer<C: Call>(&mut self, app: u32, caller: Caller, reply: Result<C::Reply, Error>) {
        let mut bytes = Vec::new();
        encode_reply::<C>(&mut bytes, caller.call, &reply);
        self.instruct(app, Instruction::Answer(caller, bytes));
    }

    fn register(
        &mut self,
        call: Register,
        survivors: Vec<Survivor>,
        now: Now,
    ) -> Result<Registered, Error> {
        let Register { token, host, port, tracking_url, again } = call;
        within("the bytes in the host", host.len(), MAX_TEXT_BYTES)?;
        self.track(token.app.number, tracking_url)?;
        let (number, bounds) = (token.app.number, self.nodes.known_bounds().clone());
        let app = self.app(number);
        let attempt = app.attempts.last_mut().expect("the attempt lasts");
        (attempt.state, attempt.host, attempt.port) = (AttemptState::Running, host, port);
        if std::mem::replace(&mut app.state, AppState::Running) != AppState::Running {
            self.commands.push(Command::AppMoved(number));
            self.plan_token_renewal(number, token.attempt, now);
            self.save(number, Urgency::Leisurely);
        }
        let app = &self.apps.table[&number];
        let queue = &self.queues[app.seat.queue];
        let mut nodes = app.nodes.clone();
        let is_draining = |node: &NodeId| self.nodes.table[node].state == NodeState::Draining;
        nodes.retain(|node| token.attempt > 1 || again || app.polls || is_draining(node));
        nodes.extend(survivors.iter().map(|survivor| survivor.node));
        // A master that registers again may have missed notices.
        let is_news =
            |state: NodeState| if again { state != NodeState::Running } else { state.is_joined() };
        nodes.retain(|node| app.polls || is_news(self.nodes.table[node].state));
        let unless_known = |bytes: &[u8]| if again { Vec::new() } else { bytes.to_vec() }.into();
        Ok(Registered {
            queue: queue.config.path.clone(),
            maximum: bounds.maximum(&app.limits),
            acls: app.acls.clone(),
            payload: unless_known(&app.kit.payload),
            checkpoint: unless_known(&app.kit.checkpoint),
            survivors,
            nodes: nodes.into_iter().map(|node| self.nodes.contact(node)).collect(),
            master_token: self.master_token(number, token.attempt),
            node_token: self.node_token(number, token.attempt, now),
            heartbeat_ms: self.config.heartbeat.as_millis() as u32,
            epoch: self.identity.epoch,
            // The desk adds the rest.
            briefing: Briefing {
                priority: app.priority,
                shards: self.config.shards as u16,
                ..Briefing::default()
            },
        })
    }

    /// Tells a bundled master where its own node is. A small job's tasks usually land there, and
    /// it need then not ask.
    fn introduce_node(&mut self, number: u32) {
        let app = &self.apps.table[&number];
        let is_bundled = app.kit.master.as_ref().is_some_and(|master| master.launch.bundled);
        if let Some(own) = app.launched.as_ref().filter(|_| is_bundled && !app.polls) {
            let notice = MasterNotice::Nodes(vec![self.nodes.contact(own.node)]);
            self.instruct(number, Instruction::Notify(notice));
        }
    }

    fn track(&mut self, number: u32, url: Option<String>) -> Result<(), Error> {
        let length = url.as_ref().map_or(0, String::len);
        within("the bytes in the tracking URL", length, MAX_TEXT_BYTES)?;
        if self.app(number).tracking_url != url {
            self.list_page(number, false);
            self.app(number).tracking_url = url;
            self.list_page(number, true);
            self.commands.push(Command::AppProgressed(number));
            self.save(number, Urgency::Leisurely);
        }
        Ok(())
    }

    fn resolve(&mut self, app: u32, call: &Resolve) -> Result<Resolved, Error> {
        let most = self.nodes.table.len() + MAX_RESOLVED_NAMES;
        let nodes = call.nodes.iter().map(|name| self.nodes.names.intern(name, most).map(NodeId));
        let nodes = nodes.collect::<Result<_, _>>()?;
        let racks =
            call.racks.iter().map(|name| self.nodes.rack_names.intern(name, most).map(RackId));
        let racks = racks.collect::<Result<_, _>>()?;
        within("the labels named", call.labels.len(), MAX_LIST_ENTRIES)?;
        let labels = call.labels.iter().map(|label| self.resolve_label(app, label));
        let labels = labels.collect::<Result<_, _>>()?;
        Ok(Resolved { nodes, racks, labels, gpu_models: self.model_numbers(&call.gpu_models)? })
    }

    fn resolve_label(&mut self, app: u32, label: &str) -> Result<u16, Error> {
        within("the bytes in a label", label.len(), MAX_TEXT_BYTES)?;
        self.app(app).limits.terms.check_label(label)?;
        let number = self.label_number(Some(label))?;
        self.app(app).other_labels.insert(number);
        Ok(number)
    }

    fn locate(&self, nodes: &[NodeId]) -> Result<Vec<NodeContact>, Error> {
        /// About what one frame can answer.
        const MAX_NODES: usize = 1 << 17;
        // An answer is far longer than its call, and a list with more than these has repeats.
        let most = MAX_NODES.min(self.nodes.table.len() + MAX_LIST_ENTRIES);
        within("the nodes to locate", nodes.len(), most)?;
        let locate = |node: &NodeId| match self.nodes.table.contains_key(node) {
            true => Ok(self.nodes.contact(*node)),
            false => Err(Error::new(Code::NotFound, format!("node {} has never joined", node.0))),
        };
        nodes.iter().map(locate).collect()
    }

    pub(super) fn plan_token_renewal(&mut self, app: u32, attempt: u16, now: Now) {
        self.set_timer(now.uptime + NODE_TOKEN_RENEWAL, Timer::NodeToken { app, attempt });
    }

    pub(super) fn renew_node_token(&mut self, app: u32, attempt: u16, now: Now) {
        if self.apps.with_attempt(app, attempt).is_some() {
            self.instruct(
                app,
                Instruction::Notify(MasterNotice::NodeToken(self.node_token(app, attempt, now))),
            );
            self.plan_token_renewal(app, attempt, now);
        }
    }

    /// A token that only reads an application's logs.
    pub fn log_access(&self, user: &User, app: AppId, now: Now) -> Result<NodeToken, Error> {
        let number = self.find_app(user, &app.to_string())?;

        Ok(self.node_token(number, 0, now))
    }

    pub fn upload_access(&self, user: &User, now: Now) -> DepotToken {
        let expires = now.token_expiry(NODE_TOKEN_LIFETIME);
        self.identity.ring.node_key().depot_token(Scope::Uploads(user.name.clone()), expires)
    }

    pub(super) fn master_token(&self, number: u32, attempt: u16) -> MasterToken {
        self.identity.ring.master_key().master_token(self.app_id(number), attempt)
    }

    pub(super) fn node_token(&self, number: u32, attempt: u16, now: Now) -> NodeToken {
        let (app, expires) = (&self.apps.table[&number], now.token_expiry(NODE_TOKEN_LIFETIME));
        self.identity.ring.node_key().node_token(app.id, attempt, app.user.clone(), expires)
    }
}
