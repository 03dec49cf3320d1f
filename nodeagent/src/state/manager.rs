//! The conversation with the manager: joining, its orders, and its silence.

use super::uplink::{GOODBYE, Link, MANAGER_PATIENCE, call};
use super::{Command, Job, Node, Now, Phase};
use crate::keeper::message::Run;
use creel_wire::agent::{Held, Join, Joined, Order, SetHealth, StartMaster};
use creel_wire::call::{decode_reply, split};
use creel_wire::channel::Stamp;
use creel_wire::frame::{Frame, Kind, read_cbor};
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::ConnId;
use creel_wire::{Cause, Code, ContainerId, Error, Exit, Size, units};
use std::io;
use std::rc::Rc;
use tracing::{info, warn};

/// The most past ends that a join lists, so that with their notes it fits a frame. Reports bring all.
const JOIN_ENDS: usize = 8192;

impl Node {
    /// The outcome of [`Command::Dial`].
    pub fn handle_dialled(&mut self, dialled: io::Result<(ConnId, Hello)>, now: Now) {
        match dialled {
            Ok((conn, hello)) => {
                self.uplink.connected(conn, now.instant);
                self.commands.push_back(call(conn, 0, hello));
            }
            Err(cause) => {
                if self.uplink.disconnected(now.instant) {
                    info!("waiting for a manager {}: {cause}", self.identity.manager);
                }
            }
        }
    }

    /// Something is now wrong with the node, or nothing is.
    pub fn handle_health(&mut self, problem: Option<String>) {
        self.problem = problem;
        self.tell_health();
    }

    fn tell_health(&mut self) {
        let problem = self.problem.clone();
        self.commands.extend(self.uplink.tell(0, |node| SetHealth { node, problem }));
    }

    pub(super) fn hear_manager(&mut self, frame: &Frame, now: Now) -> Result<(), Error> {
        let reply = || split(&frame.body).map(|(_, cbor)| cbor);
        match (self.uplink.link, frame.kind) {
            (Link::Greeting(conn, _), Kind::Reply) => {
                let deadline = now.instant + super::uplink::JOIN_TIMEOUT;
                let welcome = decode_reply::<Hello>(reply()?)?;
                self.uplink.link = Link::Joining(conn, deadline, welcome.cluster);
                let address = welcome.address.map(|address| address.to_string());
                self.manager = welcome.managers.first().cloned().or(address);
                self.commands.push_back(Command::Listen(conn, welcome.into()));
            }
            (Link::Joining(conn, _, cluster), Kind::Reply) => {
                self.joined(conn, cluster, &decode_reply::<Join>(reply()?)?, now);
            }
            (Link::Joined(_), Kind::Reply) => {
                if split(&frame.body)?.0 == GOODBYE {
                    self.uplink.disconnected(now.instant);
                }
            }
            (Link::Joined(_), Kind::Orders) => self.hear_orders(&frame.body, now)?,
            (_, kind) => return Err(Error::malformed(format!("a {kind:?} frame is out of place"))),
        }
        Ok(())
    }

    pub(super) fn lose_manager(&mut self, why: Error, now: Now) {
        let refused =
            !self.uplink.is_joined() && !matches!(why.code, Code::Unavailable | Code::Shutdown);
        let first = self.uplink.disconnected(now.instant);
        if refused {
            self.fail(crate::Error::Refused(why), now);
        } else if first && matches!(self.phase, Phase::Serving) && !self.config.attached {
            warn!("out of touch with the manager ({why}); calling it again");
        }
    }

    pub(super) fn tend_uplink(&mut self, now: Now) {
        let mut silent = false;
        if self.uplink.expires().is_some_and(|expires| expires <= now.instant)
            && let Some(member) = &mut self.uplink.member
        {
            warn!("no word from the manager for {:?}; starting no container", member.expiry);
            (member.alive, silent) = (false, true);
        }
        if self.uplink.despairs().is_some_and(|due| due <= now.instant) {
            warn!("no word from a manager for {MANAGER_PATIENCE:?}; stopping all containers");
            self.uplink.heard = None;
            self.kill_all(Cause::NodeLost, now);
        }
        match self.uplink.link {
            Link::Down(at) if at <= now.instant => {
                self.uplink.link = Link::Dialling;
                self.commands.extend(matches!(self.phase, Phase::Serving).then_some(Command::Dial));
            }
            Link::Greeting(_, at) | Link::Joining(_, at, _) => silent = at <= now.instant,
            _ => {}
        }
        if let Some(conn) = self.uplink.conn().filter(|_| silent) {
            self.uplink.disconnected(now.instant);
            let why = Error::new(Code::Unavailable, "the manager is silent");
            self.commands.push_back(Command::Reject(conn, why));
        }
    }

    /// The outcome of [`Command::Listen`]: where others can reach the node.
    pub fn handle_listening(
        &mut self,
        conn: ConnId,
        welcome: &Welcome,
        address: Result<std::net::SocketAddr, crate::Error>,
        now: Now,
    ) {
        let address = match address {
            Ok(address) => address,
            Err(error) => return self.fail(error, now),
        };
        (self.address, self.uplink.protection) = (address, welcome.protection);
        let cluster = self.uplink.member.as_ref().map(|member| member.cluster);
        if cluster.is_some() && cluster != Some(welcome.cluster) && self.config.attached {
            return self.handle_stop(now);
        }
        // A capacity that the manager has changed holds for as long as that manager does.
        if cluster != Some(welcome.cluster) {
            match self.offer(&welcome.resources) {
                Ok(capacity) => self.capacity = capacity,
                Err(error) => return self.fail(error, now),
            }
            self.resources.clone_from(&welcome.resources);
        }
        let held =
            self.apps.iter().filter(|(id, app)| id.cluster == welcome.cluster && app.standing.ran);
        let mut apps: Vec<_> = held.map(|(&id, _)| id).collect();
        apps.sort_unstable();
        self.told_problem.clone_from(&self.problem);
        let join = Join {
            name: self.config.name.clone(),
            is_alias: creel_wire::agent::is_alias(&self.config.name),
            instance: self.identity.instance,
            rack: self.config.rack.clone(),
            address,
            capacity: self.capacity,
            label: self.config.label.clone(),
            gpu_model: self.config.gpu_model.clone().filter(|_| self.gpus_in(self.capacity) > 0),
            apps,
            containers: self.inventory(welcome.cluster),
            enforcement: self.identity.enforcement,
            problem: self.problem.clone(),
        };
        self.is_join_open = true;
        self.commands.push_back(call(conn, 0, join));
    }

    /// The containers that a manager of this cluster may need to hear of.
    fn inventory(&self, cluster: u64) -> Vec<Held> {
        let live = self.live(|app| app.cluster == cluster).into_iter();
        let live = live.filter_map(|id| self.container(id).filter(|c| c.owned).map(|c| c.held(id)));
        let ends = self.reports.ends().rev().filter(|held| held.container.app.cluster == cluster);
        live.chain(ends.take(JOIN_ENDS).cloned()).collect()
    }

    fn offer(&self, names: &[String]) -> Result<Size, crate::Error> {
        let mut size = Size::new(self.config.memory_mib, self.config.millicores);
        for (name, amount) in &self.config.resources {
            let slot = size.0[2..].iter_mut().zip(names).find(|(_, known)| *known == name);
            let unknown = format!("the manager has no resource {name:?}: add it to `resources`");
            match slot {
                Some((slot, _)) => *slot = *amount,
                None if name == units::GPU && self.config.gpus_detected => {
                    warn!("this node's GPUs are not offered, since {unknown}");
                }
                None => return Err(crate::Error::Config(unknown)),
            }
        }
        Ok(size)
    }

    fn joined(&mut self, conn: ConnId, cluster: u64, joined: &Joined, now: Now) {
        if !joined.resumed {
            self.disown(cluster, now);
            self.kill_all(Cause::Disowned, now);
        }
        let purges = self.uplink.member.as_ref().map(|member| member.keys.purges);
        self.uplink.joined(conn, cluster, joined, now.instant);
        self.dismiss_stale_peers(purges, now);
        self.is_join_open = false;
        self.reports.rewind();
        let live = self.inventory(cluster).into_iter().filter(|held| held.exit.is_none());
        live.for_each(|held| self.reports.started(held.container));
        for (&id, app) in self.apps.iter().filter(|(_, app)| app.standing.ran) {
            if id.cluster == cluster && !app.standing.finished {
                self.reports.used(id, app.standing.usage);
            }
        }
        if self.problem != self.told_problem {
            self.tell_health();
        }
        let how = if joined.resumed { "resumed" } else { "joined" };
        let offer = units::describe(&self.capacity.0, &self.resources);
        info!("{how} in rack {:?}, offering {offer}", joined.rack);
        self.commands.push_back(Command::Joined(Box::new(joined.clone())));

        self.may_admit = true;
    }

    fn hear_orders(&mut self, body: &[u8], now: Now) -> Result<(), Error> {
        let (stamp, cbor) = Stamp::split(body)?;
        let orders: Vec<Order> = read_cbor(cbor)?;
        // Its stamp belongs to no channel.
        if orders.iter().any(|order| matches!(order, Order::Resync)) {
            return Err(Error::new(Code::Resync, "it no longer knows this node"));
        }
        let member = self.uplink.member.as_mut().expect("a joined node is a member");
        self.uplink.heard = Some(now.instant);
        if member.channel.receive(stamp)? {
            orders.into_iter().for_each(|order| self.obey(order, now));
        }
        let acknowledged = stamp.acknowledged.get();
        let settled = self.reports.settle(acknowledged, now.instant);
        self.changes.others.extend((settled > 0).then_some(super::Record::Settled(settled)));
        Ok(())
    }

    fn obey(&mut self, order: Order, now: Now) {
        match order {
            Order::StartMaster(start) => self.start_master(*start),
            Order::Kill(container, cause) => drop(self.kill(container, cause, now)),
            Order::Revoke(container, cause) => self.revoke(container, cause, now),
            Order::FinishApp(app) => self.finish_app(app, now),
            Order::ForgetApp(app) => self.forget_app(app, now),
            Order::Resize(capacity) => self.resize(capacity, now),
            Order::ResizeContainer(container, size) => self.resize_container(container, size),
            Order::SignalContainer(container, signal) => self.signal(container, signal),
            Order::Keys(keys) => self.take_keys(*keys, now),
            Order::Resync => {}
        }
    }

    fn revoke(&mut self, container: ContainerId, cause: Cause, now: Now) {
        self.standing(container.app).finished = true;
        if !self.kill(container, cause, now) {
            let exit = Some(Exit::unseen(cause, ""));
            self.owe(Held { container, size: Size::default(), devices: 0, exit });
        }
        self.tidy(container.app, now);
    }

    fn start_master(&mut self, start: StartMaster) {
        let StartMaster { app, user, grant, launch, credentials } = start;
        let container = ContainerId { app, number: grant.container_number() };
        let allowed = self.check_start(app, &user, grant.size.into(), &launch);
        let run =
            Run { credentials: Some(credentials), ..Run::new(container, user, grant.size.into()) };
        match allowed {
            Ok(()) => {
                self.accept(&grant, None, Job { launch: Rc::new(launch), run: run.into() });
            }
            // A repeat of an order that was obeyed.
            Err(_) if self.container(container).is_some() => {}
            Err(refusal) => {
                warn!("{container} cannot start: {refusal}");
                let exit = Some(crate::keeper::cannot_run(refusal.message));
                let held = Held { container, size: grant.size.into(), devices: 0, exit };
                self.reports.started(container);
                self.owe(held);
            }
        }
    }
}
