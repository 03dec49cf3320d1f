//! The state machine against a scripted manager and masters, in virtual time.

mod containers;
mod keys;
mod membership;
mod restart;
mod tokens;

use super::*;
use bytes::BytesMut;
use creel_wire::agent::{AgentCall, Join, Joined, NodeKeys, Order};
use creel_wire::allocate::Grant;
use creel_wire::call::{self, Call};
use creel_wire::channel::{Channel, Stamp};
use creel_wire::frame::{self, Frame, Kind};
use creel_wire::hello::{Hello, Welcome};
use creel_wire::node::{Start, StartContainers, TaskKey};
use creel_wire::report::Report;
use creel_wire::token::{Grantee, Key, Secret};
use creel_wire::{Code, ContainerNumber, Exit, NodeId, User};
use zerocopy::FromZeros;

const KEY: Key = Key(Secret([7; 16]));
const APP: AppId = AppId { cluster: 5, number: 1 };
const NODE: NodeId = NodeId(3);
const UID: u32 = 1000;
const CORE: Size = Size::new(100, 1000);
const EXPIRY_SECONDS: u32 = 20;

type Answer<T> = Result<T, creel_wire::Error>;

/// What the manager hears of a container, by its counter.
#[derive(Debug, PartialEq)]
enum Heard {
    Started(u64),
    Ended(u64, Cause, i32),
}

/// A node of two cores, with everything that it has commanded and no test has yet taken.
struct Rig {
    node: Node,
    now: Now,
    last_conn: u64,
    manager: ConnId,
    channel: Channel,
    sent: HashMap<ConnId, BytesMut>,
    rejected: HashMap<ConnId, creel_wire::Error>,
    dials: usize,
    launched: Vec<u64>,
    stopped: Vec<u64>,
    deleted: Vec<AppId>,
    enrolled: Vec<Vec<u8>>,
    journal: Vec<Record>,
    usage: Option<(u64, u64)>,
    /// What the next join is given.
    keys: NodeKeys,
}

impl Rig {
    fn unjoined(change: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::detect("/cluster".into()).unwrap();
        (config.name, config.memory_mib, config.millicores) = ("n".into(), 1000, 2000);
        change(&mut config);
        let identity = Identity {
            instance: 9,
            user: user(UID),
            manager: String::new(),
            enforcement: Enforcement::Monitor,
            services: vec![("shuffle".into(), vec![80].into())],
        };
        let now = Now { instant: Instant::now(), unix: 1000 };
        let (sent, rejected, launched, stopped, deleted) = Default::default();
        let (node, manager, channel) =
            (Node::new(config, identity, now), ConnId(0), Channel::new(NODE.0));
        Self {
            node,
            now,
            last_conn: 0,
            manager,
            channel,
            sent,
            rejected,
            dials: 0,
            launched,
            stopped,
            deleted,
            enrolled: Vec::new(),
            journal: Vec::new(),
            usage: None,
            keys: NodeKeys { serial: 0, node: KEY.into(), grant: KEY.into(), purges: 0 },
        }
    }

    fn new() -> Self {
        let mut rig = Self::unjoined(|_| {});
        rig.join(APP.cluster, false);
        rig
    }

    fn turn(&mut self) {
        self.node.finish_turn(self.now);
        self.journal.extend(self.node.take_records());
        while let Some(command) = self.node.poll_command() {
            match command {
                Command::Listen(conn, welcome) => {
                    self.node.handle_listening(
                        conn,
                        &welcome,
                        Ok(([127, 0, 0, 1], 1).into()),
                        self.now,
                    );
                    self.node.finish_turn(self.now);
                }
                Command::Dial => self.dials += 1,
                Command::Send(conn, bytes) => self.sent.entry(conn).or_default().extend(bytes),
                Command::Reject(conn, why) => {
                    self.rejected.insert(conn, why.clone());
                    self.node.handle_closed(conn, why, self.now);
                    self.node.finish_turn(self.now);
                }
                Command::Launch(job) => self.launched.push(job.run.container.number.counter()),
                Command::Stop(container) => self.stopped.push(container.number.counter()),
                Command::Enrol(enrolment) => self.enrolled.push(enrolment.data.into_vec()),
                Command::DeleteLogs(app) => self.deleted.push(app),
                Command::Trust(_)
                | Command::Admit(..)
                | Command::Signal(..)
                | Command::Resize(..)
                | Command::Joined(_)
                | Command::DepotKey(_)
                | Command::CloseApp(_)
                | Command::Warn(..)
                | Command::Logs(..) => {}
            }
        }
    }

    /// Lets time pass with no word from the manager.
    fn pass(&mut self, seconds: u32) {
        self.now.instant += Duration::from_secs(seconds.into());
        self.now.unix += seconds;
        self.turn();
    }

    /// Lets time pass in touch with the manager.
    fn live(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.pass(1);
            self.order(Vec::new());
        }
    }

    fn deliver(&mut self, conn: ConnId, write: impl FnOnce(&mut Vec<u8>)) {
        let mut out = Vec::new();
        write(&mut out);
        let mut input = BytesMut::from(&out[..]);
        while let Some(frame) = frame::decode(&mut input, usize::MAX).unwrap() {
            self.node.handle_frame(conn, &frame, self.now);
        }
        self.turn();
    }

    fn frame(&mut self, conn: ConnId) -> Option<Frame> {
        frame::decode(self.sent.entry(conn).or_default(), usize::MAX).unwrap()
    }

    fn hang_up(&mut self, conn: ConnId) {
        self.node.handle_closed(
            conn,
            creel_wire::Error::new(Code::Unavailable, "it left"),
            self.now,
        );
        self.turn();
    }

    fn new_conn(&mut self) -> ConnId {
        self.last_conn += 1;
        ConnId(self.last_conn)
    }

    /// Answers a dial and a hello. Gives the join that follows, if one does.
    fn welcome(&mut self, cluster: u64) -> Option<Join> {
        self.pass(1);
        assert_eq!(std::mem::take(&mut self.dials), 1);
        self.manager = self.new_conn();
        self.node.handle_dialled(Ok((self.manager, Hello::Agent)), self.now);
        let welcome = Ok(Welcome {
            cluster,
            resources: vec!["disk".into(), "gpu".into()],
            ..Welcome::default()
        });
        self.deliver(self.manager, |out| call::encode_reply::<Hello>(out, 0, &welcome));
        assert_eq!(self.frame(self.manager).unwrap().kind, Kind::Hello);
        match call::decode_call(&self.frame(self.manager)?.body).unwrap().1 {
            AgentCall::Join(join) => Some(*join),
            other => panic!("{other:?}"),
        }
    }

    fn join(&mut self, cluster: u64, resumed: bool) -> Join {
        let join = self.welcome(cluster).unwrap();
        if !resumed {
            self.channel = Channel::new(NODE.0);
        }
        let unacknowledged = self.channel.unacknowledged().to_vec();
        let (rack, expiry_ms) = ("/r".into(), EXPIRY_SECONDS * 1000);
        let joined = Ok(Joined {
            node: NODE,
            rack,
            resumed,
            position: self.channel.position(),
            keys: self.keys.clone(),
            depot: ([127, 0, 0, 1], 1).into(),
            log_store: None,
            trust: Default::default(),

            heartbeat_ms: 1000,
            expiry_ms,
        });
        self.deliver(self.manager, |out| call::encode_reply::<Join>(out, 0, &joined));
        self.deliver(self.manager, |out| out.extend(unacknowledged));
        join
    }

    fn cut(&mut self, conn: ConnId) {
        self.node.handle_closed(conn, creel_wire::Error::new(Code::Unavailable, "cut"), self.now);
        self.turn();
    }

    fn order(&mut self, orders: Vec<Order>) {
        let mut bytes = Vec::new();
        self.channel.send(&mut bytes, Kind::Orders, |out| frame::write_cbor(out, &orders)).unwrap();
        self.deliver(self.manager, |out| out.extend(bytes));
    }

    /// Takes the reports that are next on the manager's connection.
    fn heard(&mut self) -> Vec<Heard> {
        let mut heard = Vec::new();
        while self.sent[&self.manager].get(5) == Some(&(Kind::Report as u8)) {
            let frame = self.frame(self.manager).unwrap();
            let (stamp, rest) = Stamp::split(&frame.body).unwrap();
            if self.channel.receive(stamp).unwrap() {
                let report = Report::read(rest).unwrap();
                let used = report.used.last().map(|u| (u.peak_bytes.get(), u.cpu_micros.get()));
                self.usage = used.or(self.usage);
                let counter = |number: u64| ContainerNumber(number).counter();
                heard.extend(
                    report.started.iter().map(|s| Heard::Started(counter(s.container.get()))),
                );
                let ended = report.ended.iter().map(|ended| ended.completion);
                heard.extend(
                    ended.map(|c| Heard::Ended(counter(c.container.get()), c.cause, c.code.get())),
                );
            }
        }
        heard
    }

    fn call<C: Call>(&mut self, conn: ConnId, request: C) -> Answer<C::Reply> {
        self.deliver(conn, |out| call::encode_call(out, 1, request).unwrap());
        let Some(frame) = self.frame(conn) else { return Err(self.rejected[&conn].clone()) };
        call::decode_reply::<C>(call::split(&frame.body)?.1)
    }

    fn hello(&mut self, attempt: u16, uid: u32) -> Answer<ConnId> {
        let token = KEY.node_token(APP, attempt, user(uid), self.now.unix + 600);
        let conn = self.new_conn();
        self.call(conn, Hello::Node(token)).map(|_| conn)
    }

    fn master(&mut self, attempt: u16) -> ConnId {
        self.hello(attempt, UID).unwrap()
    }

    /// A grant on this node that lasts 30 seconds.
    fn grant(&self, counter: u64, size: Size) -> Grant {
        let mut grant = Grant {
            container: id(counter).number.0.into(),
            node: NODE.0.into(),
            expires: (self.now.unix + 30).into(),
            size: size.into(),
            ..Grant::new_zeroed()
        };
        KEY.sign_grant(grantee(APP.number, UID), &mut grant);
        grant
    }

    fn start_grant(&mut self, conn: ConnId, grant: Grant, task: Option<u64>) -> Answer<()> {
        let containers = vec![Start { grant, task: task.map(key), env: Vec::new() }];
        self.call(conn, StartContainers { launch: Launch::default(), containers })?.remove(0)
    }

    fn start(&mut self, conn: ConnId, counter: u64, task: Option<u64>) -> Answer<()> {
        self.start_grant(conn, self.grant(counter, CORE), task)
    }

    fn exit(&mut self, counter: u64, cause: Cause, code: i32) {
        self.node.handle_exit(id(counter), Exit { cause, code, note: String::new() }, self.now);
        self.turn();
    }
}

fn id(counter: u64) -> ContainerId {
    ContainerId { app: APP, number: ContainerNumber::new(1, counter) }
}

fn key(index: u64) -> TaskKey {
    TaskKey { index, run: 0 }
}

fn user(uid: u32) -> User {
    User::new(format!("user{uid}"))
}

fn grantee(app: u32, uid: u32) -> Grantee {
    Grantee::new(app, &user(uid))
}

fn code<T: std::fmt::Debug>(answer: Answer<T>) -> Code {
    answer.unwrap_err().code
}
