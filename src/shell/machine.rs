//! The bundled master's decisions: events and the time in, commands out.
//!
//! A task is given a new container only when its last one is known to have ended or never to have
//! started, or its node is lost. An outcome is always in at least one of two places that outlive the
//! master: its agent's memory, and the stored checkpoint.

use super::gang::Gang;
use super::job::Job;
use super::ledger::Ledger;
use super::recovery::{self, Recovery};
use anyhow::Result;
use creel_client::Event;
use creel_wire::allocate::Grant;
use creel_wire::master::Registered;
use creel_wire::node::{ContainerStatus, TaskKey};
use creel_wire::{Cause, ContainerNumber, Error, Exit, NodeId};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::{replace, take};
use std::time::{Duration, Instant};

/// How long an outcome waits for a checkpoint: a base, and more for each task that makes it longer.
const CHECKPOINT_DELAY: Duration = Duration::from_millis(250);
const CHECKPOINT_DELAY_PER_TASK: Duration = Duration::from_micros(50);
/// The pause before an agent that refused, or gave no final answer, is tried again.
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// The job fails after this many pauses in which every start was refused and nothing ran.
const REFUSED_ROUNDS: u32 = 120;

/// What the driver must do, in order.
#[derive(Debug)]
pub enum Command {
    Ask(u32),
    Start(Vec<(Grant, TaskKey)>),
    /// Repeat starts that got no answer.
    StartAgain(Vec<(Grant, TaskKey)>),
    Release(ContainerNumber),
    Blacklist(Vec<NodeId>),
    WatchTasks(NodeId),
    Status(NodeId, ContainerNumber),
    /// Store a checkpoint and then, only if that succeeded, let nodes forget what it covers.
    Checkpoint(Vec<u8>, BTreeMap<NodeId, Vec<TaskKey>>),
    /// Unregister with this code and these words. It is the last command.
    Finish(i32, String),
}

#[derive(Clone, Copy, Debug)]
struct Run {
    key: TaskKey,
    node: NodeId,
}

#[derive(Debug)]
pub struct Machine {
    tasks: u64,
    fail_fast: bool,
    at_once: u64,
    ledger: Ledger,
    gang: Option<Gang>,
    recovery: Option<Recovery>,
    /// Containers that have been asked for and not granted.
    asked: u64,
    granted: BTreeMap<ContainerNumber, Grant>,
    running: HashMap<ContainerNumber, Run>,
    /// The tokens of starts that have yet to be answered.
    starting: HashMap<ContainerNumber, Grant>,
    /// Those whose agents were out of reach, as during a restart, and which may have taken effect.
    in_doubt: BTreeMap<ContainerNumber, Grant>,
    /// Running containers that the manager has written off, and whose agents will be asked again.
    lingering: Vec<ContainerNumber>,
    /// Outcomes that agents remember and no checkpoint covers.
    uncovered: BTreeMap<NodeId, Vec<TaskKey>>,
    unreachable: BTreeSet<NodeId>,
    refusing: BTreeSet<NodeId>,
    refused_rounds: u32,
    blacklist: Vec<NodeId>,
    checkpoint_at: Option<Instant>,
    retry_at: Option<Instant>,
    fatal: Option<String>,
    commands: Vec<Command>,
}

impl Machine {
    pub fn new(job: &Job, registered: &Registered, now: Instant) -> Result<Self> {
        let gang = job.gang.then(|| Gang::restore(job, &registered.checkpoint)).transpose()?;
        let ledger = match &gang {
            Some(gang) => gang.new_ledger(),
            None => Ledger::restore(job, &registered.checkpoint)?,
        };
        Ok(Self {
            tasks: job.tasks.into(),
            fail_fast: job.fail_fast,
            at_once: job.at_once.unwrap_or(u32::MAX).into(),
            ledger,
            gang,
            recovery: Some(Recovery::new(registered)),
            asked: 0,
            granted: BTreeMap::new(),
            running: HashMap::new(),
            starting: HashMap::new(),
            in_doubt: BTreeMap::new(),
            lingering: Vec::new(),
            uncovered: BTreeMap::new(),
            unreachable: BTreeSet::new(),
            refusing: BTreeSet::new(),
            refused_rounds: 0,
            blacklist: Vec::new(),
            checkpoint_at: None,
            retry_at: Some(now),
            fatal: None,
            commands: Vec::new(),
        })
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f32 {
        self.ledger.finished() as f32 / self.tasks.max(1) as f32
    }

    /// When to call [`Machine::poll`], if no event comes first.
    pub fn deadline(&self) -> Option<Instant> {
        self.checkpoint_at.into_iter().chain(self.retry_at).min()
    }

    pub fn handle(&mut self, event: Event) {
        if let Some(recovery) = &mut self.recovery {
            return recovery.handle(event);
        }
        match event {
            Event::Granted(grant) => {
                self.asked -= 1;
                self.granted.insert(grant.container_number(), grant);
            }
            Event::Started(container, Ok(())) => {
                self.starting.remove(&container);
                self.in_doubt.remove(&container);
                // A gang gains nothing by the start of only some of its members.
                if self.gang.is_none() {
                    self.refused_rounds = 0;
                }
            }
            Event::Started(container, Err(why)) => self.handle_unstarted(container, &why),
            Event::Completed(container, exit) => self.handle_completion(container, exit),
            Event::Status(container, status) => self.handle_status(container, status),
            Event::Refused(_, why) => self.fatal = Some(why.message),
            Event::Unreachable(node, _) => drop(self.unreachable.insert(node)),
            Event::Reachable(node) => self.handle_return(node),
            _ => {}
        }
    }

    /// What to do about all the events so far.
    pub fn poll(&mut self, now: Instant) -> Vec<Command> {
        if self.retry_at.take_if(|at| *at <= now).is_some() {
            self.retry();
        }
        if let Some(recovery) = self.recovery.take_if(|recovery| recovery.is_complete()) {
            self.take_over(recovery);
        }
        if let Some(why) = self.fatal.take() {
            return self.finish(super::FAILURE, why);
        }
        if self.is_over() {
            return self.verdict();
        }
        if self.recovery.is_none() {
            self.place();
            self.plan_checkpoint(now);
        }
        let has_questions = self.recovery.as_ref().is_some_and(Recovery::has_questions);
        if has_questions || !self.refusing.is_empty() || !self.lingering.is_empty() {
            self.retry_at.get_or_insert(now + RETRY_PAUSE);
        }
        take(&mut self.commands)
    }

    /// Also stops a gang's broken round and, once that has ended, begins the next.
    fn is_over(&mut self) -> bool {
        let Some(gang) = self.gang.as_mut().filter(|gang| gang.is_broken(&self.ledger)) else {
            return self.ledger.finished() == self.tasks
                || self.fail_fast && self.ledger.failed() > 0;
        };
        if !replace(&mut gang.is_stopping, true) {
            let members: BTreeSet<_> = self.running.keys().copied().collect();
            self.commands.extend(members.into_iter().map(Command::Release));
        }
        if !self.running.is_empty() {
            return false;
        }
        if !gang.next_round(&self.ledger) {
            return true;
        }
        self.ledger = gang.new_ledger();
        self.commands.push(Command::Checkpoint(gang.checkpoint(), take(&mut self.uncovered)));
        false
    }

    /// A job that fails leaves a checkpoint that says what to rerun.
    fn finish(&self, code: i32, words: String) -> Vec<Command> {
        let last = (code != 0 && self.gang.is_none())
            .then(|| Command::Checkpoint(self.ledger.checkpoint(), BTreeMap::new()));
        last.into_iter().chain([Command::Finish(code, words)]).collect()
    }

    fn verdict(&self) -> Vec<Command> {
        let (code, words) = self.ledger.verdict();
        let words = Some(words).filter(|words| !words.is_empty()).into_iter();
        let history = self.ledger.history().chain(self.gang.iter().flat_map(Gang::history));
        self.finish(code, Vec::from_iter(words.chain(history)).join("; "))
    }

    /// Repeating a start is harmless, and spares the wait for its container to expire.
    fn handle_return(&mut self, node: NodeId) {
        self.unreachable.remove(&node);
        let grants = self.in_doubt.iter().filter(|(_, grant)| grant.node_id() == node);
        let starts =
            grants.filter_map(|(number, &grant)| Some((grant, self.running.get(number)?.key)));
        let starts = Vec::from_iter(starts);
        self.commands.extend((!starts.is_empty()).then_some(Command::StartAgain(starts)));
    }

    fn handle_unstarted(&mut self, container: ContainerNumber, why: &Error) {
        // If a start's repeat is refused, the first may still have taken effect. The manager will say.
        let grant = self.starting.remove(&container);
        let Some((grant, &run)) = grant.zip(self.running.get(&container)) else { return };
        if self.unreachable.contains(&run.node) {
            self.in_doubt.insert(container, grant);
            return;
        }
        self.running.remove(&container);
        self.ledger.put_back(run.key);
        self.commands.push(Command::Release(container));
        self.refusing.insert(run.node);
        if self.refused_rounds >= REFUSED_ROUNDS && (self.running.is_empty() || self.gang.is_some())
        {
            self.fatal = Some(format!("task {} is refused by its node: {why}", run.key.index));
        }
    }

    fn handle_completion(&mut self, container: ContainerNumber, exit: Exit) {
        // A grant can end before it is used, and there is no second completion to wait for.
        self.granted.remove(&container);
        self.in_doubt.remove(&container);
        if let Some(gang) = self.gang.as_mut().filter(|_| self.running.contains_key(&container)) {
            gang.note_ending(&exit);
        }
        if exit.cause.blames_program() || exit.cause == Cause::NodeLost {
            self.settle(container, exit);
        } else if let Some(run) = self.running.get(&container) {
            // The manager can expire a container just as its agent starts it.
            self.commands.push(Command::Status(run.node, container));
        }
    }

    fn handle_status(
        &mut self,
        container: ContainerNumber,
        status: Result<ContainerStatus, Error>,
    ) {
        match status.map(|status| status.exit) {
            Ok(Some(exit)) => self.settle(container, exit),
            Ok(None) => self.lingering.push(container),
            Err(_) => {
                if let Some(run) = self.running.remove(&container) {
                    self.ledger.put_back(run.key);
                }
            }
        }
    }

    fn settle(&mut self, container: ContainerNumber, exit: Exit) {
        let Some(Run { key, node }) = self.running.remove(&container) else { return };
        if exit.cause != Cause::NodeLost {
            self.uncovered.entry(node).or_default().push(key);
        }
        self.gang.iter_mut().for_each(|gang| gang.note_ending(&exit));
        self.ledger.settle(key, exit);
    }

    fn retry(&mut self) {
        self.refused_rounds += u32::from(!take(&mut self.refusing).is_empty());
        let nodes = self.recovery.iter_mut().flat_map(Recovery::take_questions);
        self.commands.extend(nodes.map(Command::WatchTasks));
        for container in take(&mut self.lingering) {
            let run = self.running.get(&container);
            self.commands.extend(run.map(|run| Command::Status(run.node, container)));
        }
    }

    fn take_over(&mut self, Recovery { mut survivors, mut found, deferred, .. }: Recovery) {
        // A node that was lost and came back can hold a stale run. So outcomes go first, in order,
        // and then each task's latest run.
        found.sort_by_key(|(_, status)| match status.exit {
            Some(_) => Ok(status.task),
            None => Err(Reverse(status.task)),
        });
        let superseded = recovery::superseded(&found);
        for (node, ContainerStatus { container, task, exit }) in found {
            let Some(key) = task else { continue };
            let is_stale = superseded.contains(&container)
                || self.gang.as_ref().is_some_and(|gang| key.run != gang.round());
            if is_stale || !self.ledger.claim(key) {
                self.uncovered.entry(node).or_default().push(key);
                continue;
            }
            self.gang.iter_mut().for_each(|gang| gang.has_begun = true);
            self.running.insert(container, Run { key, node });
            match (exit, survivors.remove(&container)) {
                (Some(exit), _) => self.settle(container, exit),
                (None, false) => self.lingering.push(container),
                (None, true) => {}
            }
        }
        self.commands.extend(survivors.into_iter().map(Command::Release));
        deferred.into_iter().for_each(|event| self.handle(event));
    }

    fn place(&mut self) {
        let shunned: Vec<_> = self.unreachable.union(&self.refusing).copied().collect();
        if shunned != self.blacklist {
            self.blacklist = shunned.clone();
            self.commands.push(Command::Blacklist(shunned));
        }
        // Whether a gang can start is known only when all its grants are here.
        if self.gang.as_ref().is_some_and(|gang| gang.has_begun || self.asked > 0) {
            return;
        }
        self.use_grants();
        // Each ask at least doubles what is outstanding, so a million retries make only a few.
        let allowed = self.at_once.saturating_sub(self.running.len() as u64);
        let lacking = self.ledger.waiting().min(allowed).saturating_sub(self.asked);
        if lacking >= self.asked.max(1) {
            self.asked += lacking;
            self.commands.push(Command::Ask(lacking as u32));
        }
    }

    fn use_grants(&mut self) {
        let (granted, mut starts) = (take(&mut self.granted), Vec::new());
        let is_usable = |grant: &Grant| self.blacklist.binary_search(&grant.node_id()).is_err();
        let is_whole = || granted.len() as u64 == self.tasks && granted.values().all(is_usable);
        let may_start = self.gang.is_none() || is_whole();
        let mut granted = Vec::from_iter(granted);
        if self.gang.is_some() {
            // Neighbouring members talk most.
            granted.sort_by_key(|(_, grant)| grant.node_id());
        }
        for (container, grant) in granted {
            if may_start
                && is_usable(&grant)
                && let Some(mut key) = self.ledger.take()
            {
                if let Some(gang) = &mut self.gang {
                    (key.run, gang.has_begun) = (gang.round(), true);
                }
                self.running.insert(container, Run { key, node: grant.node_id() });
                self.starting.insert(container, grant);
                starts.push((grant, key));
            } else {
                self.commands.push(Command::Release(container));
            }
        }
        if !starts.is_empty() {
            self.commands.push(Command::Start(starts));
        }
    }

    fn plan_checkpoint(&mut self, now: Instant) {
        if self.checkpoint_at.take_if(|at| *at <= now).is_some() {
            let checkpoint = self.ledger.checkpoint();
            self.commands.push(Command::Checkpoint(checkpoint, take(&mut self.uncovered)));
        } else if !self.uncovered.is_empty() && self.gang.is_none() {
            let delay = CHECKPOINT_DELAY + CHECKPOINT_DELAY_PER_TASK * self.ledger.open() as u32;
            self.checkpoint_at.get_or_insert(now + delay);
        }
    }
}
