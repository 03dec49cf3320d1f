//! The channels to agents: joins and reports in, orders out.

use super::{Asker, Front};
use crate::audit::Entry;
use crate::central;
use crate::clock::Now;
use creel_wire::access::Enroll;
use creel_wire::agent::{AgentCall, HoldKeys, Join, Leave, Order, SetHealth};
use creel_wire::channel::{Channel, Stamp};
use creel_wire::client::NodeState;
use creel_wire::frame::{Kind, write_cbor};
use creel_wire::hub::ConnId;
use creel_wire::report::Report;
use creel_wire::{Code, Error, NodeId};
use hashbrown::HashMap;

/// Far fewer than fill a frame. A master's launch can be large, so it goes alone.
const ORDERS_PER_FRAME: usize = 4096;

#[derive(Debug)]
struct Agent {
    conn: Option<ConnId>,
    channel: Channel,
    orders: Vec<Order>,
    /// The instance that last claimed its name, and the frame that it was then sent to show life by.
    challenge: Option<(u64, u64)>,
}

/// The agent of every joined node.
#[derive(Debug, Default)]
pub(super) struct Agents {
    by_node: HashMap<NodeId, Agent>,
    with_orders: Vec<NodeId>,
}

impl Agents {
    pub fn order(&mut self, node: NodeId, order: Order) {
        let Some(agent) = self.by_node.get_mut(&node) else { return };
        if agent.orders.is_empty() {
            self.with_orders.push(node);
        }
        agent.orders.push(order);
    }

    pub fn connect(&mut self, node: NodeId) {
        let (conn, orders, challenge) = Default::default();
        self.by_node.insert(node, Agent { conn, channel: Channel::new(node.0), orders, challenge });
    }

    pub fn disconnect(&mut self, node: NodeId) {
        self.by_node.remove(&node);
    }

    pub fn nodes_on(&self, conn: ConnId) -> Vec<NodeId> {
        self.by_node
            .iter()
            .filter(|(_, agent)| agent.conn == Some(conn))
            .map(|(&id, _)| id)
            .collect()
    }

    fn check_joined(&mut self, conn: ConnId, node: NodeId) -> Result<(), Error> {
        let stranger = || Error::new(Code::Resync, "the node is not joined on this connection");
        self.on(conn, node).map(drop).ok_or_else(stranger)
    }

    fn on(&mut self, conn: ConnId, node: NodeId) -> Option<&mut Agent> {
        self.by_node.get_mut(&node).filter(|agent| agent.conn == Some(conn))
    }
}

impl Front {
    pub(super) fn on_agent_call(
        &mut self,
        asker: Asker,
        agent: central::Agent,
        call: AgentCall,
        now: Now,
    ) {
        let from = self.hub.ends(asker.conn).map(|[_, theirs]| theirs);
        let entry = |action| Entry { token: agent.token(), from, ..Entry::new(action) };
        if let denied @ Err(_) = self.central.authorize_agent(agent, &call, now) {
            self.audit.record(entry("call").with(&denied), now);
            return self.reply::<Leave>(asker, denied);
        }
        match call {
            AgentCall::Enroll(call) => {
                let (parent, entry) = (agent.token().expect("it is allowed"), entry("enroll"));
                let issued = super::tokens::new_secret()
                    .and_then(|secret| self.central.enroll(parent, *call, secret, now));
                let entry =
                    issued.iter().fold(entry, |entry, issued| entry.on_token(&issued.token));
                self.audit.record(entry.with(&issued), now);
                self.note_change(asker.conn);
                self.reply::<Enroll>(asker, issued.map(|issued| issued.login));
            }

            AgentCall::Join(join) => {
                if let Some((join, rack)) = self.topology.resolve(asker, join) {
                    self.finish_join(asker, *join, Ok(rack), now);
                }
            }
            AgentCall::SetHealth(health) => {
                let joined = self.agents.check_joined(asker.conn, health.node);
                let set =
                    joined.map(|()| self.central.set_health(health.node, health.problem, now));
                self.reply::<SetHealth>(asker, set);
            }
            AgentCall::HoldKeys(held) => {
                let joined = self.agents.check_joined(asker.conn, held.node);
                let noted = joined.map(|()| self.central.on_keys_held(held.node, held.serial));
                self.reply::<HoldKeys>(asker, noted);
            }
            AgentCall::Leave(leave) => {
                let joined = self.agents.check_joined(asker.conn, leave.node);
                let left =
                    joined.map(|()| self.central.remove_node(leave.node, NodeState::Shutdown));
                self.obey(now);
                self.reply::<Leave>(asker, left);
            }
        }
    }

    pub(super) fn finish_join(
        &mut self,
        asker: Asker,
        join: Join,
        rack: Result<String, Error>,
        now: Now,
    ) {
        if !self.peers.contains_key(&asker.conn) {
            return;
        }
        let (instance, mut holder) = (join.instance, None);
        let connected = |node| {
            let conn = self.agents.by_node.get(&node).and_then(|agent| agent.conn);
            holder = conn.filter(|conn| self.peers.contains_key(conn)).map(|conn| (node, conn));
            holder.is_some()
        };
        let joined = rack.and_then(|rack| self.central.join(join, &rack, connected, now));
        let mut joined = match joined {
            Ok(joined) => joined,
            Err(_) if holder.is_some_and(|holder| !self.has_shown_life(holder, instance)) => {
                let unsure = "the last agent of this name may still be running";
                return self.reply::<Join>(asker, Err(Error::new(Code::Unavailable, unsure)));
            }
            refused => return self.reply::<Join>(asker, refused),
        };
        self.obey(now);
        let agent = self.agents.by_node.get_mut(&joined.node).expect("a joined node has a channel");
        (agent.conn, joined.position) = (Some(asker.conn), agent.channel.position());
        let orders = agent.channel.unacknowledged().to_vec();
        if let Some(out) = self.output_after(asker.conn, self.central.cluster_round()) {
            creel_wire::call::encode_reply::<Join>(out, asker.call, &Ok(joined));
            out.extend_from_slice(&orders);
        }
    }

    /// Whether a node's agent has answered since a rival claimed its name. An open connection proves
    /// nothing: a machine that loses power closes none, and may be back before its node expires.
    fn has_shown_life(&mut self, (node, conn): (NodeId, ConnId), rival: u64) -> bool {
        let agent = self.agents.on(conn, node).expect("it holds the name");
        if let Some((_, frame)) = agent.challenge.filter(|challenge| challenge.0 == rival) {
            return agent.channel.position().acknowledged >= frame;
        }
        if let Some(out) = self.held.output(&mut self.hub, conn)
            && agent.channel.send(out, Kind::Orders, |out| write_cbor::<[Order]>(out, &[])).is_ok()
        {
            agent.challenge = Some((rival, agent.channel.sent()));
        }
        false
    }

    pub(super) fn on_report(&mut self, conn: ConnId, body: &[u8], now: Now) -> Result<(), Error> {
        let (stamp, records) = Stamp::split(body)?;
        let (node, report) = (NodeId(stamp.session.get()), Report::read(records)?);
        let Some(out) = self.held.output(&mut self.hub, conn) else { return Ok(()) };
        let Some(agent) = self.agents.on(conn, node) else {
            return Channel::new(node.0)
                .beat(out, Kind::Orders, |out| write_cbor(out, &[Order::Resync][..]));
        };
        self.central.hear(node, now);
        if agent.channel.receive(stamp)? {
            self.central.on_report(node, &report);
        } else if stamp.sequence == 0 {
            agent.channel.beat(out, Kind::Orders, |out| write_cbor::<[Order]>(out, &[]))?;
        }
        Ok(())
    }

    pub(super) fn send_orders(&mut self) {
        let mut void = Vec::new();
        while let Some(node) = self.agents.with_orders.pop() {
            let Some(Agent { conn, channel, orders, .. }) = self.agents.by_node.get_mut(&node)
            else {
                continue;
            };
            let out =
                conn.and_then(|conn| self.held.output(&mut self.hub, conn)).unwrap_or(&mut void);
            let is_small = |order: &Order| !matches!(order, Order::StartMaster(_));
            let sent = std::mem::take(orders)
                .chunk_by(|a, b| is_small(a) && is_small(b))
                .flat_map(|run| run.chunks(ORDERS_PER_FRAME))
                .try_for_each(|orders| {
                    channel.send(out, Kind::Orders, |out| write_cbor(out, orders))
                });
            if let Err(deaf) = sent {
                conn.iter().for_each(|&conn| self.hub.reject(conn, deaf.clone()));
                self.central.remove_node(node, NodeState::Lost);
            }
        }
    }
}
