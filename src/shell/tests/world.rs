//! A manager and agents in virtual time, with every message delayed by chance.
//!
//! Messages keep their order on each connection and on no other. Calls that a dead master had sent
//! still reach their agents.

use crate::shell::Job;
use crate::shell::machine::{Command, Machine};
use creel_client::Event;
use creel_wire::allocate::Grant;
use creel_wire::client::{NodeContact, NodeState};
use creel_wire::master::{Registered, Survivor};
use creel_wire::node::{ContainerStatus, TaskKey};
use creel_wire::token::{Key, Secret};
use creel_wire::{AppId, Cause, Code, ContainerNumber, Error, Exit, NodeId, Size, User};
use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(20);

/// The chance of each fault: at each command, tick or start, whichever it can strike.
#[derive(Clone, Copy)]
pub struct Faults {
    pub master_death: f64,
    pub node_loss: f64,
    pub cut_connection: f64,
    pub refusal: f64,
    pub late_expiry: f64,
}

impl Faults {
    pub const NONE: Self = Self {
        master_death: 0.0,
        node_loss: 0.0,
        cut_connection: 0.0,
        refusal: 0.0,
        late_expiry: 0.0,
    };
}

enum Call {
    Start(ContainerNumber, TaskKey),
    Watch,
    Status(ContainerNumber),
    Forget(Vec<TaskKey>),
}

#[derive(Default)]
struct Node {
    lost: bool,
    cut: bool,
    /// The latest attempt that has called.
    fence: u16,
    incarnation: u32,
    tasks: BTreeMap<TaskKey, ContainerStatus>,
    running: Vec<(TaskKey, i32)>,
    calls: VecDeque<Call>,
    /// The calls of dead attempts.
    stale_calls: VecDeque<(u16, Call)>,
    answers: VecDeque<Event>,
}

pub struct World {
    rng: fastrand::Rng,
    now: Instant,
    job: Job,
    faults: Faults,
    slots: usize,
    /// How many runs of a task fail before one succeeds.
    failures: fn(u64) -> u32,
    nodes: Vec<Node>,
    pub attempt: u16,
    last_container: u64,
    asked: u64,
    blacklist: Vec<NodeId>,
    /// What the manager has granted and not completed, and whether it has started.
    containers: BTreeMap<ContainerNumber, (NodeId, bool)>,
    checkpoint: Vec<u8>,
    updates: VecDeque<Event>,
    /// For each task, its runs.
    pub runs: Vec<u32>,
    /// For each task, its runs that a lost node took with it, finished or not.
    pub lost_runs: Vec<u32>,
    pub asks: u64,
    pub longest_checkpoint: usize,
    pub most_remembered: usize,
}

fn exit(cause: Cause, code: i32) -> Exit {
    Exit { cause, code, note: String::new() }
}

impl World {
    pub fn new(
        seed: u64,
        job: Job,
        slots: usize,
        faults: Faults,
        failures: fn(u64) -> u32,
    ) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            now: Instant::now(),
            runs: vec![0; job.tasks as usize],
            lost_runs: vec![0; job.tasks as usize],
            job,
            faults,
            slots,
            failures,
            nodes: (0..3).map(|_| Node::default()).collect(),
            attempt: 0,
            last_container: 0,
            asked: 0,
            blacklist: Vec::new(),
            containers: BTreeMap::new(),
            checkpoint: Vec::new(),
            updates: VecDeque::new(),
            asks: 0,
            longest_checkpoint: 0,
            most_remembered: 0,
        }
    }

    /// Runs the job to its end, and gives what its master unregistered with.
    pub fn run(&mut self) -> (i32, String) {
        let mut machine = self.register();
        for _ in 0..200_000 {
            self.now += TICK;
            self.step_manager();
            (0..self.nodes.len()).for_each(|node| self.step_node(NodeId(node as u32)));
            let answers = self.nodes.iter_mut().map(|node| &mut node.answers);
            let mut woken = machine.deadline().is_some_and(|deadline| deadline <= self.now);
            for queue in answers.chain([&mut self.updates]) {
                let arrived = self.rng.usize(..=queue.len());
                woken |= arrived > 0;
                queue.drain(..arrived).for_each(|event| machine.handle(event));
            }
            for command in if woken { machine.poll(self.now) } else { Vec::new() } {
                if self.strikes(self.faults.master_death) {
                    machine = self.register();
                    break;
                }
                if let Command::Finish(code, words) = command {
                    return (code, words);
                }
                self.obey(command);
            }
        }
        panic!("the job makes no progress: {machine:?}");
    }

    fn strikes(&mut self, chance: f64) -> bool {
        self.rng.f64() < chance
    }

    fn contact(&self, id: NodeId) -> NodeContact {
        let Node { lost, incarnation, .. } = self.nodes[id.0 as usize];
        let state = if lost { NodeState::Lost } else { NodeState::Running };
        let address = ([127, 0, 0, 1], 0).into();
        NodeContact { id, name: String::new(), rack: String::new(), address, state, incarnation }
    }

    fn register(&mut self) -> Machine {
        for node in &mut self.nodes {
            node.stale_calls.extend(node.calls.drain(..).map(|call| (self.attempt, call)));
            node.answers.clear();
        }
        (self.attempt, self.asked) = (self.attempt + 1, 0);
        (self.blacklist, self.updates) = Default::default();
        let contacts = (0..self.nodes.len() as u32).map(|id| self.contact(NodeId(id)));
        let survivors = self.containers.iter();
        let (app, user) = (AppId { cluster: 1, number: 1 }, User { name: String::new(), uid: 0 });
        let registered = Registered {
            queue: String::new(),
            maximum: Size::default(),
            acls: Default::default(),
            payload: Default::default(),
            checkpoint: self.checkpoint.clone().into(),
            survivors: survivors
                .map(|(&container, &(node, _))| Survivor { container, node })
                .collect(),
            nodes: contacts.filter(|node| node.state == NodeState::Running).collect(),
            node_token: Key(Secret::default()).node_token(app, self.attempt, user, 0),
            heartbeat_ms: 1000,
        };
        Machine::new(&self.job, &registered, self.now).unwrap()
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Ask(count) => {
                (self.asked, self.asks) = (self.asked + u64::from(count), self.asks + 1);
            }
            Command::Start(starts) => {
                for (grant, key) in starts {
                    self.call(grant.node_id(), Call::Start(grant.container_number(), key));
                }
            }
            Command::Release(container) => {
                let started = self.containers.get(&container).is_some_and(|known| known.1);
                assert!(!started, "a running task was released");
                self.complete(container, exit(Cause::Released, Exit::NO_CODE));
            }
            Command::Blacklist(nodes) => self.blacklist = nodes,
            Command::WatchTasks(node) => self.call(node, Call::Watch),
            Command::Status(node, container) => self.call(node, Call::Status(container)),
            Command::Checkpoint(state, covered) => {
                self.longest_checkpoint = self.longest_checkpoint.max(state.len());
                self.checkpoint = state;
                // The master can die between the two halves.
                if !self.strikes(self.faults.master_death) {
                    covered
                        .into_iter()
                        .for_each(|(node, keys)| self.call(node, Call::Forget(keys)));
                }
            }
            Command::Finish(..) => unreachable!("the run ends first"),
        }
    }

    fn call(&mut self, id: NodeId, call: Call) {
        let node = &mut self.nodes[id.0 as usize];
        if node.cut {
            node.answers.push_back(unreachable(id));
            node.answers.extend(refusal(id, &call, Code::Unavailable));
        } else {
            node.calls.push_back(call);
        }
    }

    fn complete(&mut self, container: ContainerNumber, exit: Exit) {
        if self.containers.remove(&container).is_some() {
            self.updates.push_back(Event::Completed(container, exit));
        }
    }

    fn held(&self, id: NodeId) -> Vec<(ContainerNumber, bool)> {
        let here = self.containers.iter().filter(|(_, (node, _))| *node == id);
        here.map(|(&container, &(_, started))| (container, started)).collect()
    }

    fn step_manager(&mut self) {
        for id in (0..self.nodes.len() as u32).map(NodeId) {
            let held = self.held(id);
            // A start that is lost in a cut leaves its container to expire.
            for &(container, started) in &held {
                if !started && self.strikes(self.faults.cut_connection) {
                    self.complete(container, exit(Cause::Expired, Exit::NO_CODE));
                }
            }
            if self.nodes[id.0 as usize].lost || self.blacklist.contains(&id) {
                continue;
            }
            for _ in 0..self.asked.min((self.slots - held.len()) as u64) {
                (self.asked, self.last_container) = (self.asked - 1, self.last_container + 1);
                self.containers.insert(ContainerNumber(self.last_container), (id, false));
                self.updates.push_back(Event::Granted(Grant {
                    ask: 0.into(),
                    container: self.last_container.into(),
                    node: id.0.into(),
                    expires: 0.into(),
                    size: Size::default().into(),
                    proof: Secret::default(),
                }));
            }
        }
    }

    fn step_node(&mut self, id: NodeId) {
        let at = id.0 as usize;
        if self.nodes[at].lost {
            if self.strikes(0.05) {
                let Node { incarnation, answers, .. } = std::mem::take(&mut self.nodes[at]);
                self.nodes[at] = Node { incarnation: incarnation + 1, answers, ..Node::default() };
                self.nodes[at].answers.push_back(Event::Reachable(id));
                self.updates.push_back(Event::Node(self.contact(id)));
            }
            return;
        }
        if self.strikes(self.faults.node_loss) {
            return self.lose(id);
        }
        while self.rng.bool()
            && let Some((attempt, call)) = self.nodes[at].stale_calls.pop_front()
        {
            self.serve(id, attempt, call);
        }
        for _ in 0..self.rng.usize(..=self.nodes[at].calls.len()) {
            let call = self.nodes[at].calls.pop_front().unwrap();
            let answer = self.serve(id, self.attempt, call);
            self.nodes[at].answers.extend(answer);
        }
        if self.nodes[at].cut && self.strikes(0.1) {
            self.nodes[at].cut = false;
            self.nodes[at].answers.push_back(Event::Reachable(id));
        } else if self.strikes(self.faults.cut_connection) {
            self.cut(id, true);
        }
        for (key, code) in std::mem::take(&mut self.nodes[at].running) {
            if self.rng.bool() {
                self.nodes[at].running.push((key, code));
                continue;
            }
            let status = self.nodes[at].tasks.get_mut(&key).expect("a running task is remembered");
            status.exit = Some(exit(Cause::Exited, code));
            let container = status.container;
            self.complete(container, exit(Cause::Exited, code));
        }
        self.most_remembered = self.most_remembered.max(self.nodes[at].tasks.len());
    }

    /// Fails the calls under way, some of which may take effect all the same.
    fn cut(&mut self, id: NodeId, may_arrive: bool) {
        let node = &mut self.nodes[id.0 as usize];
        node.cut = true;
        // A master learns of it only by calling.
        node.answers.extend((!node.calls.is_empty()).then(|| unreachable(id)));
        for call in std::mem::take(&mut node.calls) {
            self.nodes[id.0 as usize].answers.extend(refusal(id, &call, Code::Unavailable));
            if may_arrive && self.rng.bool() {
                self.serve(id, self.attempt, call);
            }
        }
    }

    fn lose(&mut self, id: NodeId) {
        self.cut(id, false);
        let node = &mut self.nodes[id.0 as usize];
        node.lost = true;
        node.tasks.keys().for_each(|key| self.lost_runs[key.index as usize] += 1);
        for (container, _) in self.held(id) {
            self.complete(container, exit(Cause::NodeLost, Exit::NO_CODE));
        }
        self.updates.push_back(Event::Node(self.contact(id)));
    }

    fn serve(&mut self, id: NodeId, attempt: u16, call: Call) -> Option<Event> {
        let (refuses, expires) =
            (self.strikes(self.faults.refusal), self.strikes(self.faults.late_expiry));
        let node = &mut self.nodes[id.0 as usize];
        if attempt < node.fence {
            return None;
        }
        node.fence = attempt;
        match call {
            Call::Start(container, key) => {
                let token = self.containers.get_mut(&container);
                let Some((_, started)) =
                    token.filter(|_| !refuses && !node.tasks.contains_key(&key))
                else {
                    return refusal(id, &call, Code::Invalid);
                };
                *started = true;
                let runs = &mut self.runs[key.index as usize];
                node.running.push((key, if *runs < (self.failures)(key.index) { 7 } else { 0 }));
                node.tasks.insert(key, ContainerStatus { container, task: Some(key), exit: None });
                *runs += 1;
                if expires {
                    self.complete(container, exit(Cause::Expired, Exit::NO_CODE));
                }
                Some(Event::Started(container, Ok(())))
            }
            Call::Watch => Some(Event::Tasks(id, Ok(node.tasks.values().cloned().collect()))),
            Call::Status(container) => match node.tasks.values().find(|t| t.container == container)
            {
                Some(status) => Some(Event::Status(container, Ok(status.clone()))),
                None => refusal(id, &call, Code::NotFound),
            },
            Call::Forget(keys) => {
                keys.iter().for_each(|key| drop(node.tasks.remove(key)));
                None
            }
        }
    }
}

fn unreachable(node: NodeId) -> Event {
    Event::Unreachable(node, Error::new(Code::Unavailable, "cut"))
}

fn refusal(node: NodeId, call: &Call, code: Code) -> Option<Event> {
    let error = Error::new(code, "no room");
    match *call {
        Call::Start(container, _) => Some(Event::Started(container, Err(error))),
        Call::Watch => Some(Event::Tasks(node, Err(error))),
        Call::Status(container) => Some(Event::Status(container, Err(error))),
        Call::Forget(_) => None,
    }
}
