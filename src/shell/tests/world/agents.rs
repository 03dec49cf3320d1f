//! The simulated agents, and what can go wrong with them and their connections.

use super::{World, exit};
use creel_client::Event;
use creel_wire::node::{ContainerStatus, TaskKey};
use creel_wire::{Cause, Code, ContainerNumber, Error, Exit, NodeId};
use std::collections::{BTreeMap, VecDeque};

pub enum Call {
    Start(ContainerNumber, TaskKey),
    Watch,
    Status(ContainerNumber),
    Forget(Vec<TaskKey>),
}

#[derive(Default)]
pub struct Node {
    pub lost: bool,
    cut: bool,
    /// The latest attempt that has called.
    fence: u16,
    pub incarnation: u32,
    tasks: BTreeMap<TaskKey, ContainerStatus>,
    running: Vec<(TaskKey, i32)>,
    pub calls: VecDeque<Call>,
    /// The calls of dead attempts.
    pub stale_calls: VecDeque<(u16, Call)>,
    pub answers: VecDeque<Event>,
}

impl World {
    pub(super) fn call(&mut self, id: NodeId, call: Call) {
        let node = &mut self.nodes[id.0 as usize];
        if node.cut {
            node.answers.push_back(unreachable(id));
            node.answers.extend(refusal(id, &call, Code::Unavailable));
        } else {
            node.calls.push_back(call);
        }
    }

    pub(super) fn step_node(&mut self, id: NodeId) {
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
            // As after an agent's restart, which loses nothing.
            self.updates.push_back(Event::Node(self.contact(id)));
        }
        for (key, code) in std::mem::take(&mut self.nodes[at].running) {
            if self.rng.bool() {
                self.nodes[at].running.push((key, code));
                continue;
            }
            let status = self.nodes[at].tasks.get_mut(&key).expect("a running task is remembered");
            status.exit = Some(exit(Cause::Exited, code));
            let container = status.container;
            if code == 0 {
                self.successes[key.index as usize] = Some(key.run);
            }
            self.complete(container, exit(Cause::Exited, code));
        }
        self.most_remembered = self.most_remembered.max(self.nodes[at].tasks.len());
    }

    /// The manager's own ending of a container, started or not.
    pub(super) fn stop(&mut self, container: ContainerNumber, cause: Cause) {
        for node in &mut self.nodes {
            let mut tasks = node.tasks.values_mut();
            if let Some(status) = tasks.find(|t| t.container == container && t.exit.is_none()) {
                status.exit = Some(exit(cause, 143));
                node.running.retain(|&(key, _)| Some(key) != status.task);
            }
        }
        self.complete(container, exit(cause, Exit::NO_CODE));
    }

    pub(super) fn any_task_runs(&self) -> bool {
        self.nodes.iter().any(|node| !node.lost && !node.running.is_empty())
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
                let running = self.nodes.iter().map(|node| node.running.len()).sum();
                self.most_at_once = self.most_at_once.max(running);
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
