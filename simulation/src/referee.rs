//! What must hold throughout, judged by what really happens to processes and what users are told.
//!
//! It sees none of the manager's books. A check that fails is a panic, as in the shipped code.

use crate::plan::{CAPPED, CAPPED_CORES, HEARTBEAT, NODE_EXPIRY, Plan};
use crate::{Counts, kernel};
use creel_wire::client::{AppReport, AppState};
use creel_wire::{AppId, Cause, ContainerId, Exit, Size};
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
        (*heard, *has_joined, *doubted) = (asked, true, (*doubted).min(Some(kernel::now())));
    }

    /// Takes in a new process. For a task, gives how long it runs and its exit code.
    pub fn launch(
        &self,
        node: usize,
        id: ContainerId,
        job: usize,
        task: Option<u64>,
        size: Size,
    ) -> (Duration, i32) {
        kernel::note(format_args!("STARTS {id}: job {job}, task {task:?}"));
        let facts = &mut *self.facts.borrow_mut();
        facts.review_nodes();
        facts.name(job, id.app);
        let fate = task.map(|task| {
            // A lost node may start what it accepted long ago.
            if facts.nodes[node].doubted != Some(Duration::MAX) {
                self.check_repeat(facts, id, job, task);
            }
            let (time, failures) = self.plan.jobs[job].tasks[task as usize];
            (time, (facts.failures(job, task) < failures).into())
        });
        let (started, (code, stop, is_lost)) = (kernel::now(), Default::default());
        let may_be_unheard = facts.nodes[node].is_drained
            || facts.held_up_until >= Some(started) && self.plan.may_preempt();
        let process = Process {
            job,
            task,
            node,
            size,
            started,
            is_live: true,
            code,
            stop,
            is_lost,
            may_be_unheard,
        };
        assert!(facts.processes.insert(id, process).is_none(), "{id} is started twice");
        self.check_room(facts, id);
        facts.count("container".into());
        fate.unwrap_or_default()
    }

    fn check_repeat(&self, facts: &mut Facts, id: ContainerId, job: usize, task: u64) {
        let (plan, mut retries) = (&self.plan.jobs[job], 0);
        for (earlier, run) in facts.runs(job, task).filter(|(_, run)| !facts.may_be_lost(run)) {
            let is_evicted = matches!(run.stop, Some(Cause::Preempted | Cause::Drained));
            let has_failed = run.code.is_some_and(|code| code != 0);
            retries += u32::from(has_failed && !is_evicted && !plan.gang);
            // A gang's members all run again when one must.
            let has_cause = is_evicted || has_failed && retries <= plan.retries || plan.gang;
            assert!(has_cause && !run.is_live, "{id} repeats task {task} of {earlier}: {run:?}");
        }
        if facts.runs(job, task).next().is_some() {
            facts.count("task run again".into());
        }
    }

    fn check_room(&self, facts: &Facts, id: ContainerId) {
        let Process { node, .. } = facts.processes[&id];
        let live = || facts.processes.values().filter(|process| process.is_live);
        for (resource, capacity) in self.plan.nodes[node].0.into_iter().enumerate() {
            let used: u32 = live().filter(|it| it.node == node).map(|it| it.size.0[resource]).sum();
            assert!(used <= capacity, "{id} takes node {node} to {used}, of {capacity}");
        }
        let counts =
            |it: &&Process| self.plan.jobs[it.job].queue == CAPPED && !facts.may_be_lost(it);
        let used: u32 = live().filter(counts).map(|it| it.size.0[1]).sum();
        assert!(used <= CAPPED_CORES * 1000, "{id} takes {CAPPED} to {used} millicores");
    }

    /// An agent has decided to stop a container.
    pub fn stop(&self, id: ContainerId, cause: Cause) {
        let facts = &mut *self.facts.borrow_mut();
        facts.review_nodes();
        let Some(process) = facts.processes.get(&id).filter(|it| it.stop.is_none()) else { return };
        kernel::note(format_args!("STOPS {id}: {cause:?}"));
        let job = &self.plan.jobs[process.job];
        // A lost node may come back with an outcome that makes a repeat needless.
        let is_done = |task| facts.runs(process.job, task).any(|(_, run)| run.code.is_some());
        let may_end_early =
            job.kill.is_some() || job.fail_fast || job.gang || process.task.is_some_and(is_done);
        let is_right = match cause {
            Cause::Preempted => true,
            Cause::Drained => facts.nodes[process.node].is_drained,
            Cause::Cancelled => job.kill.is_some(),
            Cause::Released => job.gang,
            Cause::Disowned => may_end_early,
            Cause::AppEnded => {
                may_end_early || process.task.is_none() && facts.held_up_until.is_some()
            }
            _ => false,
        };
        let is_excused = !process.is_live || facts.may_be_lost(process);
        assert!(is_right || is_excused, "{id} is killed as {cause:?} with no cause: {process:?}");
        facts.count(format!("stop: {cause:?}"));
        facts.processes.entry(id).and_modify(|process| process.stop = Some(cause));
    }

    pub fn exit(&self, id: ContainerId, exit: &Exit) {
        kernel::note(format_args!("ENDS {id}: {:?} {}", exit.cause, exit.code));
        let code = (exit.cause == Cause::Exited).then_some(exit.code);
        self.facts
            .borrow_mut()
            .processes
            .entry(id)
            .and_modify(|it| (it.is_live, it.code) = (false, code));
    }

    pub fn lose(&self, id: ContainerId) {
        kernel::note(format_args!("LOSES {id}"));
        let mut facts = self.facts.borrow_mut();
        facts.processes.entry(id).and_modify(|it| (it.is_live, it.is_lost) = (false, true));
    }

    pub fn acknowledge(&self, job: usize, app: AppId) {
        self.facts.borrow_mut().name(job, app);
    }

    /// A user has been told that an application is over.
    pub fn report(&self, report: &AppReport) {
        let facts = &mut *self.facts.borrow_mut();
        let (job, id) = (report.name.parse().expect("a job's name is its number"), report.id);
        facts.name(job, id);
        let outcome = (report.state, report.exit_code, report.diagnostics.clone());
        if let Some(first) = facts.jobs[job].outcome.replace(outcome.clone()) {
            return assert!(first == outcome, "{id} ended as {first:?}, and then as {outcome:?}");
        }
        let plan = &self.plan.jobs[job];
        let mut tasks = 0..plan.tasks.len() as u64;
        let is_true = match report.state {
            AppState::Succeeded => {
                tasks.all(|task| facts.runs(job, task).any(|(_, run)| run.code == Some(0)))
            }
            AppState::Failed if plan.gang => {
                tasks.map(|task| facts.failures(job, task)).sum::<u32>() > plan.retries
            }
            AppState::Failed => tasks.any(|task| facts.failures(job, task) > plan.retries),
            AppState::Killed => plan.kill.is_some(),
            _ => false,
        };
        assert!(is_true, "{id} ended as {outcome:?}, which its tasks do not bear out");
        facts.count(format!("job: {:?}", report.state));
    }
}
