//! A centre and its desks in virtual time, with the SDK's sessions as masters. Agents start a master
//! when they are told to, and stop a container at once.

use super::crash::Outside;
use super::*;
use crate::desk::Ports;
use crate::message::{Caller, Link, Load, Survey, gather, home};
use creel_client::{AskId, Reply, Session, SessionEvent, registration};
use creel_wire::allocate::Grant;
use creel_wire::call::{Call, decode_call};
use creel_wire::client::{Credentials, Move};
use creel_wire::frame::{self, Frame, Kind};
use creel_wire::hub::ConnId;
use creel_wire::master::{MasterCall, Survivor};
use creel_wire::why::Explanation;
use creel_wire::{Cause, Exit};
use std::collections::BTreeMap;

pub const SECOND: Duration = Duration::from_secs(1);
/// Long enough for shards to agree, and shorter than any setting's time.
const MOMENT: Duration = Duration::from_millis(250);

pub struct World {
    pub central: Central,
    pub now: Now,
    /// Of each application's latest attempt.
    pub masters: BTreeMap<u32, Master>,
    /// Those that the agents do not act on.
    pub orders: Vec<Order>,
    pub desks: Vec<Desk>,
    pub wires: Wires,
    /// What outlasts the manager.
    pub outside: Outside,
}

/// A session, and what it has been told.
pub struct Master {
    pub session: Session,
    link: Link,
    /// The containers that it holds.
    pub held: Vec<Grant>,
    pub ended: Vec<Cause>,
    pub notices: Vec<SessionEvent>,
    /// The changes to nodes.
    pub nodes: Vec<creel_wire::client::NodeContact>,
    pub reply: Option<Reply>,
    /// Whether it has yet to find a manager that has restarted.
    pub is_away: bool,
}

#[derive(Default)]
pub struct Wires {
    output: HashMap<Link, Vec<u8>>,
    signals: Vec<(u32, Signal)>,
}

impl Ports for Wires {
    fn output(&mut self, link: Link) -> &mut Vec<u8> {
        self.output.entry(link).or_default()
    }

    fn answer(&mut self, caller: Caller) -> &mut Vec<u8> {
        self.output(caller.link)
    }

    fn reject(&mut self, _: Link, error: Error) {
        panic!("the SDK broke the protocol: {error}");
    }

    fn signal(&mut self, app: u32, signal: Signal) {
        self.signals.push((app, signal));
    }
}

fn frames(bytes: &[u8]) -> impl Iterator<Item = Frame> + use<> {
    let mut input = bytes::BytesMut::from(bytes);
    std::iter::from_fn(move || frame::decode(&mut input, frame::MAX_BODY_BYTES).unwrap())
}

/// Runs a test with no nodes on one shard and on four, and then audits the engine.
pub fn on_empty_clusters(config: Config, test: impl Fn(&mut World)) {
    for shards in [1, 4] {
        eprintln!("with shards = {shards}");
        let never = 1_000_000 * SECOND;
        let (node_expiry, master_expiry, container_expiry) = (never, never, never);
        let config =
            Config { shards, node_expiry, master_expiry, container_expiry, ..config.clone() };
        let mut outside = Outside::default();
        let (central, desks) = boot(config, &mut outside.store, Now::default()).unwrap();
        let (now, masters, orders, wires) = Default::default();
        let mut world = World { central, now, masters, orders, desks, wires, outside };
        test(&mut world);
        world.settle();
        let faults = creel_engine::audit(world.desks.iter_mut().map(|desk| desk.shard.audit()));
        assert!(faults.is_empty(), "{faults:?}");
    }
}

/// Likewise with nodes `n0` to `n3`, which have 16 cores between them and a shard each.
pub fn on_clusters(config: Config, test: impl Fn(&mut World)) {
    on_empty_clusters(config, |world| {
        (0..4).for_each(|number| world.join(node(&format!("n{number}"))));
        test(world);
    });
}

impl World {
    pub fn join(&mut self, join: Join) {
        self.enrol(join);
        self.settle();
    }

    pub fn try_submit(&mut self, uid: u32, submit: Submit) -> Result<u32, Error> {
        let submitted = self.central.submit(&user(uid), submit, self.now)?;
        submitted.credentials.into_iter().for_each(|credentials| self.connect(credentials));
        self.settle();
        Ok(submitted.app.number)
    }

    pub fn submit(&mut self, uid: u32, submit: Submit) -> u32 {
        self.try_submit(uid, submit).unwrap()
    }

    /// Submits an application whose submitter runs its master, and has that ask.
    pub fn run(&mut self, uid: u32, queue: &str, request: Request) -> u32 {
        let app = self.submit(uid, to(queue));
        self.ask(app, request);
        app
    }

    pub fn master(&mut self, app: u32) -> &mut Master {
        self.masters.get_mut(&app).expect("it has a master")
    }

    pub fn ask(&mut self, app: u32, request: Request) -> AskId {
        let ask = self.master(app).session.ask(request);
        self.settle();
        ask
    }

    /// Why an ask is refused.
    pub fn refusal(&mut self, app: u32, request: Request) -> String {
        let ask = self.ask(app, request);
        match self.master(app).notices.pop() {
            Some(SessionEvent::Refused(refused, error)) if refused == ask => error.message,
            other => panic!("{request:?} got {other:?}"),
        }
    }

    pub fn call<C: Call<Envelope = MasterCall>>(
        &mut self,
        app: u32,
        call: C,
    ) -> Result<C::Reply, Error> {
        let ticket = self.master(app).session.call(call).unwrap();
        self.settle();
        ticket.redeem(&self.master(app).reply.take().unwrap()).unwrap()
    }

    /// As its agent would report it.
    pub fn start(&mut self, app: u32, grant: &Grant) {
        self.launch(app, grant);
        self.settle();
    }

    /// Releases an application's first containers.
    pub fn release(&mut self, app: u32, count: usize) {
        let Master { session, held, .. } = self.master(app);
        held[..count].iter().for_each(|grant| session.release(grant.container_number()));
        self.settle();
    }

    pub fn kill(&mut self, app: u32) {
        self.central.kill(&user(ROOT), &creel_wire::client::Kill::new(app.to_string())).unwrap();
        self.settle();
    }

    pub fn move_app(&mut self, uid: u32, app: u32, queue: &str) -> Result<(), Error> {
        let call = Move { app: app.to_string(), queue: queue.into() };
        let asked = crate::central::UserCall::Client(call.clone().into());
        self.central.authorize(&crate::central::Caller::local(user(uid)), &asked, self.now)?;
        let (plan, survey) = self.central.plan_move(&user(uid), &call, self.now)?;
        let loads = survey.map(|survey| self.survey(&survey)).unwrap_or_default();
        self.central.finish_move(plan, &loads, self.now)?;
        self.settle();
        Ok(())
    }

    pub fn refresh(&mut self, new: Config) -> Result<creel_wire::admin::Refreshed, Error> {
        let refreshed = self.central.refresh(&new, self.now);
        self.settle();
        refreshed
    }

    pub fn held(&self, app: u32) -> usize {
        self.masters.get(&app).map_or(0, |master| master.held.len())
    }

    pub fn report(&mut self, app: u32) -> AppReport {
        let loads = self.survey(&self.central.survey_some(&[app]));
        self.central.app_report(app, &loads[0]).unwrap()
    }

    pub fn why(&mut self, app: u32) -> Explanation {
        let loads = self.survey(&self.central.survey_some(&[app]));
        self.central.explain(app, &loads[0]).unwrap()
    }

    pub fn node(&mut self, number: u32) -> creel_wire::client::NodeReport {
        let loads = self.survey(&Survey::Nodes(vec![NodeId(number)]));
        self.central.node_report(NodeId(number), &loads[0])
    }

    pub fn queue(&mut self, path: &str) -> creel_wire::client::QueueReport {
        let survey = self.central.survey_queues();
        let (loads, Survey::Queues(queues)) = (self.survey(&survey), survey) else { panic!() };
        let mut reports = self.central.queue_reports(&queues, &loads).into_iter();
        reports.find(|report| report.path == path).unwrap()
    }

    fn survey(&mut self, survey: &Survey) -> Vec<Load> {
        let mut loads = Vec::new();
        self.desks.iter_mut().for_each(|desk| gather(&mut loads, desk.survey(survey, self.now)));
        loads
    }

    pub fn settle(&mut self) {
        self.pass(MOMENT);
    }

    pub fn pass(&mut self, time: Duration) {
        let end = self.now.uptime + time;
        for _ in 0..100_000 {
            if self.turn() {
                continue;
            }
            let due =
                self.desks.iter().filter_map(Desk::next_turn).chain(self.central.next_deadline());
            match due.min().filter(|&due| due <= end) {
                Some(due) => self.advance_to(due),
                None => return self.advance_to(end),
            }
        }
        panic!("the manager never came to rest");
    }

    fn advance_to(&mut self, uptime: Duration) {
        let step = uptime.saturating_sub(self.now.uptime);
        self.now = Now { uptime: self.now.uptime + step, unix: self.now.unix + step };
    }

    /// Everyone acts once. Returns whether anyone had something to say.
    pub fn turn(&mut self) -> bool {
        self.central.on_time(self.now);
        self.central.announce_nodes(self.now);
        self.central.save_changes(self.now);
        let commands = self.central.take_commands();
        let mut spoke = self.write_once() | !commands.is_empty();
        commands.into_iter().for_each(|command| self.obey(command));
        for master in self.masters.values_mut().filter(|master| !master.is_away) {
            let (desk, link, mut sent) =
                (&mut self.desks[master.link.shard], master.link, Vec::new());
            master.session.transmit(&mut sent).unwrap();
            for frame in frames(&sent) {
                spoke = true;
                if frame.kind == Kind::Allocate {
                    desk.on_allocate(link, &frame.body, self.now, &mut self.wires);
                } else {
                    let (call, content) = decode_call(&frame.body).unwrap();
                    desk.on_call(
                        Caller { link, call, cost: 0 },
                        content,
                        self.now,
                        &mut self.wires,
                    );
                }
            }
        }
        for desk in &mut self.desks {
            desk.step(self.now, &mut self.wires);
            desk.deliver(self.now, &mut self.wires);
        }
        for master in self.masters.values_mut() {
            for frame in frames(&self.wires.output.remove(&master.link).unwrap_or_default()) {
                spoke = true;
                master.hear(frame);
            }
        }
        for (app, signal) in std::mem::take(&mut self.wires.signals) {
            spoke = true;
            self.central.on_signal(app, signal, self.now);
        }
        spoke
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Instruct(app, instruction) => {
                let desk = &mut self.desks[home(app, self.central.config.shards)];
                desk.on_instruction(app, instruction, self.now, &mut self.wires);
            }
            Command::Announce(bulletin) => {
                self.desks
                    .iter_mut()
                    .for_each(|desk| desk.on_bulletin(bulletin.clone(), &mut self.wires));
            }
            Command::Store(number, batch) => self.outside.writes.push_back((number, batch)),
            Command::Withdrawn(app, error) => self.outside.withdrawn.push((app, error)),
            Command::Order(_, Order::StartMaster(start)) => {
                self.outside.run(start.app, &start.grant);
                self.connect(start.credentials);
            }
            Command::Order(node, Order::Kill(ContainerId { app, number }, cause)) => {
                let exit = Exit { cause, code: 143, note: String::new() };
                self.outside.killed.push(ContainerId { app, number });
                self.report_end(node, ContainerId { app, number }, exit);
            }
            Command::Order(node, Order::Revoke(container, cause)) => {
                let has_run = self.outside.containers.contains_key(&container);
                self.outside.killed.extend(has_run.then_some(container));
                self.report_end(node, container, Exit::unseen(cause, ""));
            }
            Command::Order(node, Order::Keys(keys)) => self.give_keys(node, *keys),
            Command::Order(_, order) => self.orders.push(order),
            _ => {}
        }
    }

    pub fn connect(&mut self, Credentials { token, shard, .. }: Credentials) {
        let conn = ConnId(u64::from(token.app.number) << 16 | u64::from(token.attempt));
        let (app, link) = (token.app.number, Link { shard: shard.into(), conn });
        let (held, ended, notices, nodes, reply) = Default::default();
        let session = Session::new(registration(token));
        self.masters.insert(
            app,
            Master { session, link, held, ended, notices, nodes, reply, is_away: false },
        );
    }
}

impl Master {
    fn hear(&mut self, frame: Frame) {
        match self.session.handle_frame(frame).unwrap() {
            Some(SessionEvent::Update(batch)) => {
                self.held.extend(batch.records().grants);
                for (number, exit) in batch.exits() {
                    let place =
                        self.held.iter().position(|grant| grant.container_number() == number);
                    self.held.remove(place.expect("a grant has one completion"));
                    self.ended.push(exit.cause);
                }
            }
            Some(SessionEvent::Reply(reply)) => self.reply = Some(reply),
            Some(SessionEvent::Nodes(nodes)) => self.nodes.extend(nodes),
            Some(SessionEvent::Registered(registered)) => {
                let survivor = |left: &Survivor| Grant {
                    container: left.container.0.into(),
                    node: left.node.0.into(),
                    ..zerocopy::FromZeros::new_zeroed()
                };
                self.held.extend(registered.survivors.iter().map(survivor));
            }
            Some(SessionEvent::Restarted { .. }) | None => {}
            Some(notice) => self.notices.push(notice),
        }
    }
}
