//! Whether a process may start, and whether it may be stopped.

use super::{Facts, Process, Referee};
use crate::kernel;
use crate::plan::{CAPPED, CAPPED_CORES};
use creel_wire::{Cause, ContainerId, Exit, Size};
use std::time::Duration;

impl Referee {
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
}
