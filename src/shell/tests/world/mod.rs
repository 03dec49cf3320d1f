//! A manager and agents in virtual time, with every message delayed by chance.
//!
//! Messages keep their order on each connection and on no other. Calls that a dead master had sent
//! still reach their agents.

mod agents;

use crate::shell::Job;
use crate::shell::machine::{Command, Machine};
use agents::{Call, Node};
use creel_client::Event;
use creel_wire::allocate::Grant;
use creel_wire::client::{NodeContact, NodeState};
use creel_wire::master::{Registered, Survivor};
use creel_wire::token::{Key, Secret};
use creel_wire::{AppId, Cause, ContainerNumber, Exit, NodeId, Size, User};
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
    pub preemption: f64,
}

impl Faults {
    pub const NONE: Self = Self {
        master_death: 0.0,
        node_loss: 0.0,
        cut_connection: 0.0,
        refusal: 0.0,
        late_expiry: 0.0,
        preemption: 0.0,
    };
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
    /// For each task, the key's run of the last one that succeeded.
    pub successes: Vec<Option<u32>>,
    pub preemptions: u32,
    pub most_at_once: usize,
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
            successes: vec![None; job.tasks as usize],
            preemptions: 0,
            most_at_once: 0,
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
        NodeContact {
            id,
            name: String::new(),
            is_alias: true,
            rack: String::new(),
            address,
            state,
            incarnation,
            deadline_ms: None,
        }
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
        let (app, user) = (AppId { cluster: 1, number: 1 }, User::new("a"));
        let registered = Registered {
            epoch: 0,
            queue: String::new(),
            maximum: Size::default(),
            acls: Default::default(),
            payload: Default::default(),
            checkpoint: self.checkpoint.clone().into(),
            survivors: survivors
                .map(|(&container, &(node, _))| Survivor { container, node })
                .collect(),
            nodes: contacts.filter(|node| node.state == NodeState::Running).collect(),
            master_token: Key(Secret::default()).master_token(app, self.attempt),
            node_token: Key(Secret::default()).node_token(app, self.attempt, user, 0),
            heartbeat_ms: 1000,
            briefing: Default::default(),
        };
        Machine::new(&self.job, &registered, self.now).unwrap()
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Ask(count) => {
                (self.asked, self.asks) = (self.asked + u64::from(count), self.asks + 1);
            }
            Command::Start(starts) => {
                if self.job.gang {
                    assert_eq!(starts.len(), self.job.tasks as usize, "part of a gang was started");
                    assert!(!self.any_task_runs(), "two rounds of a gang overlap");
                }
                for (grant, key) in starts {
                    self.call(grant.node_id(), Call::Start(grant.container_number(), key));
                }
            }
            Command::StartAgain(starts) => {
                for (grant, key) in starts {
                    self.call(grant.node_id(), Call::Start(grant.container_number(), key));
                }
            }
            Command::Release(container) => {
                let started = self.containers.get(&container).is_some_and(|known| known.1);
                assert!(self.job.gang || !started, "a running task was released");
                self.stop(container, Cause::Released);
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
                if self.strikes(self.faults.preemption) {
                    self.preemptions += u32::from(started);
                    self.stop(container, Cause::Preempted);
                }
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
                    devices: 0.into(),
                    proof: Secret::default(),
                }));
            }
        }
    }
}
