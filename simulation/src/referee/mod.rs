//! What must hold throughout, judged by what really happens to processes and what users are told.
//!
//! It sees none of the manager's books. A check that fails is a panic, as in the shipped code.

mod outcomes;
mod processes;

use crate::plan::{HEARTBEAT, NODE_EXPIRY, Plan};
use crate::{Counts, kernel};
use creel_wire::client::AppState;
use creel_wire::{AppId, Cause, ContainerId, Size};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

/// An agent that has heard nothing for this long may have been unheard for the whole expiry.
const SUSPECT_SILENCE: Duration = NODE_EXPIRY.saturating_sub(HEARTBEAT.saturating_mul(2));

#[derive(Debug)]
struct Process {
    job: usize,
    /// None for a master.
    task: Option<u64>,
    node: usize,
    size: Size,
    started: Duration,
    is_live: bool,
    /// If it ended by itself.
    code: Option<i32>,
    stop: Option<Cause>,
    /// Whether its keeper went, with any outcome that it held.
    is_lost: bool,
    /// Whether the manager may have evicted it, as a mere grant, before it heard of its start.
    may_be_unheard: bool,
}

#[derive(Clone, Debug, Default)]
struct Standing {
    heard: Duration,
    has_joined: bool,
    is_drained: bool,
    /// The last time at which the manager may have counted it lost. It is the end of time until the
    /// node next joins.
    doubted: Option<Duration>,
}

#[derive(Debug, Default)]
struct Story {
    app: Option<AppId>,
    outcome: Option<(AppState, Option<i32>, String)>,
}

#[derive(Debug, Default)]
struct Facts {
    processes: BTreeMap<ContainerId, Process>,
    nodes: Vec<Standing>,
    jobs: Vec<Story>,
    manager_since: Option<Duration>,
    /// The end of the last fault that could hold up a message.
    held_up_until: Option<Duration>,
    counts: Counts,
}

#[derive(Debug)]
pub struct Referee {
    pub plan: Plan,
    facts: RefCell<Facts>,
}

impl Facts {
    fn count(&mut self, what: String) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn review_nodes(&mut self) {
        let (now, Some(since)) = (kernel::now(), self.manager_since) else { return };
        for node in self.nodes.iter_mut().filter(|it| it.heard.max(since) + SUSPECT_SILENCE <= now)
        {
            node.doubted = Some(Duration::MAX);
        }
    }

    /// Marks those of these processes whose starts may still be on their way.
    fn unhear(&mut self, of: impl Fn(&Process) -> bool) {
        let is_new = |process: &Process| process.started + HEARTBEAT > kernel::now();
        let is_late = |process: &Process| self.held_up_until >= Some(process.started);
        for process in self.processes.values_mut().filter(|it| of(it)) {
            process.may_be_unheard |= is_new(process) || is_late(process);
        }
    }

    fn may_be_lost(&self, process: &Process) -> bool {
        process.is_lost
            || process.may_be_unheard
            || self.nodes[process.node].doubted >= Some(process.started)
    }

    fn runs(&self, job: usize, task: u64) -> impl Iterator<Item = (&ContainerId, &Process)> {
        self.processes.iter().filter(move |(_, it)| (it.job, it.task) == (job, Some(task)))
    }

    fn failures(&self, job: usize, task: u64) -> u32 {
        self.runs(job, task).filter(|(_, run)| run.code.is_some_and(|code| code != 0)).count()
            as u32
    }

    /// One job is one application, and one application one job.
    fn name(&mut self, job: usize, app: AppId) {
        let first = *self.jobs[job].app.get_or_insert(app);
        assert!(first == app, "job {job} is both {first} and {app}");
        let named = self.jobs.iter().filter(|story| story.app == Some(app)).count();
        assert!(named == 1, "{app} names two jobs");
    }
}

impl Referee {
    pub fn new(plan: Plan) -> Self {
        let standing = Standing { doubted: Some(Duration::MAX), ..Standing::default() };
        let nodes = vec![standing; plan.nodes.len()];
        let jobs = plan.jobs.iter().map(|_| Story::default()).collect();
        Self { plan, facts: Facts { nodes, jobs, ..Facts::default() }.into() }
    }

    pub fn count(&self, what: String) {
        self.facts.borrow_mut().count(what);
    }

    pub fn take_counts(&self) -> Counts {
        std::mem::take(&mut self.facts.borrow_mut().counts)
    }

    /// Messages may be late, or lost and sent again, until then.
    pub fn hold_up(&self, until: Duration) {
        let mut facts = self.facts.borrow_mut();
        facts.held_up_until = facts.held_up_until.max(Some(until + HEARTBEAT));
        facts.unhear(|_| self.plan.may_preempt());
    }

    pub fn drain(&self, node: usize) {
        let mut facts = self.facts.borrow_mut();
        facts.nodes[node].is_drained = true;
        facts.unhear(|process| process.node == node);
    }

    /// Only a running manager counts a node's silence.
    pub fn set_manager(&self, is_running: bool) {
        let mut facts = self.facts.borrow_mut();
        facts.review_nodes();
        facts.manager_since = is_running.then(kernel::now);
    }

    pub fn hear_manager(&self, node: usize) {
        let mut facts = self.facts.borrow_mut();
        facts.review_nodes();
        facts.nodes[node].heard = kernel::now();
    }

    pub fn doubt(&self, node: usize) {
        self.facts.borrow_mut().nodes[node].doubted = Some(Duration::MAX);
    }

    pub fn have_all_joined(&self) -> bool {
        self.facts.borrow().nodes.iter().all(|node| node.has_joined)
    }

    /// A node has the answer to a join that it `asked` for then.
    pub fn join(&self, node: usize, is_resumed: bool, asked: Duration) {
        self.hear_manager(node);
        let Standing { heard, has_joined, doubted, .. } = &mut self.facts.borrow_mut().nodes[node];
        let was_doubted = *doubted == Some(Duration::MAX);
        assert!(is_resumed || was_doubted, "node {node} lost its place with no cause");
        (*heard, *has_joined) = (asked, true);
        if asked + SUSPECT_SILENCE > kernel::now() {
            *doubted = (*doubted).min(Some(kernel::now()));
        }
    }
}
