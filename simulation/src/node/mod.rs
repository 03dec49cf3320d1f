//! A node: its machine, and the agents that come and go on it.

mod agent;
mod keepers;

use crate::kernel::{self, CLIENT_HOST, Ending, Host, ThreadId};
use crate::referee::Referee;
use agent::{Agent, Machine};
use creel_agent::Config;
use creel_agent::state::Record;
use creel_wire::Size;
use fastrand::Rng;
use keepers::Keepers;

/// What an agent's journal holds.
pub struct Disk {
    instance: u64,
    port: u16,
    journal: Vec<Record>,
}

pub struct Node {
    number: usize,
    config: Config,
    agent: Option<Agent>,
    keepers: Keepers,
    disk: Disk,
    rng: Rng,
}

pub fn host(node: usize) -> Host {
    CLIENT_HOST + 1 + node
}

impl Node {
    pub fn new(number: usize, capacity: Size, defaults: &Config, mut rng: Rng) -> Self {
        let (name, [memory_mib, millicores, ..]) = (format!("node{number}"), capacity.0);
        let config = Config { name, memory_mib, millicores, ..defaults.clone() };
        let disk = Disk { instance: rng.u64(..), port: 8040, journal: Vec::new() };
        let keepers = Keepers::new(number, host(number), rng.fork());
        Self { number, config, agent: None, keepers, disk, rng }
    }

    pub fn has_agent(&self) -> bool {
        self.agent.is_some()
    }

    pub fn start_agent(&mut self, referee: &Referee) {
        // Something else may have taken its port.
        self.disk.port += u16::from(self.rng.u8(..4) == 0);
        self.keepers.forsaken = None;
        let machine = Machine { keepers: &mut self.keepers, disk: &mut self.disk, referee };
        let (number, config) = (self.number, self.config.clone());
        self.agent = Some(Agent::start(number, host(number), config, machine, self.rng.fork()));
    }

    /// Its containers run on.
    pub fn kill_agent(&mut self) {
        kernel::end(Ending::Killed, self.agent.take());
        self.keepers.forsaken.get_or_insert(kernel::now());
        self.keepers.plan();
    }

    /// Its containers are stopped, and the node leaves the cluster.
    pub fn stop_agent(&mut self, referee: &Referee) {
        if let Some(agent) = &mut self.agent {
            agent.is_told_to_stop = true;
            kernel::wake(agent.thread, Default::default());
            referee.doubt(self.number);
        }
    }

    /// Returns whether it had one.
    pub fn kill_a_master(&mut self, referee: &Referee) -> bool {
        self.agent.iter().for_each(|agent| kernel::wake(agent.thread, Default::default()));
        self.keepers.kill_a_master(referee)
    }

    /// Every process ends. The journal remains, and the next agent counts as a new one.
    pub fn shut_down(&mut self, how: Ending, referee: &Referee) {
        referee.doubt(self.number);
        kernel::end(how, self.agent.take());
        self.keepers.wipe(how, referee);
        self.disk.instance = self.rng.u64(..);
    }

    /// Gives a thread its turn, if it is one of this node's. Returns whether the agent has exited.
    pub fn turn(&mut self, thread: ThreadId, referee: &Referee) -> bool {
        self.keepers.turn(thread, referee);
        let Some(agent) = &mut self.agent else { return false };
        if agent.thread != thread {
            if self.keepers.has_outcomes() {
                kernel::wake(agent.thread, Default::default());
            }
            return false;
        }
        let mut machine = Machine { keepers: &mut self.keepers, disk: &mut self.disk, referee };
        let Some(outcome) = kernel::enter(thread, || agent.turn(&mut machine)) else {
            return false;
        };
        outcome
            .unwrap_or_else(|error| panic!("the agent of node {} gives up: {error}", self.number));
        self.shut_down(Ending::Orderly, referee);
        true
    }

    /// What keeps it from being an idle member of the cluster, with empty books.
    pub fn leftover(&mut self) -> Option<String> {
        let number = self.number;
        let Some(agent) = self.agent.as_mut().filter(|agent| agent.node.is_joined()) else {
            return Some(format!("node {number} is not joined"));
        };
        if let Some(container) = self.keepers.held().first() {
            return Some(format!("node {number} runs {container}"));
        }
        self.disk.journal = agent.node.snapshot();
        self.disk.journal.iter().find_map(|record| match record {
            Record::Container(id, _) => Some(format!("node {number} remembers {id}")),
            Record::App(id, standing) if standing.ran && !standing.closed => {
                Some(format!("node {number} has not closed {id}"))
            }
            _ => None,
        })
    }
}
