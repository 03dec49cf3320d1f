//! Whether what users are told is true.

use super::Referee;
use creel_wire::AppId;
use creel_wire::client::{AppReport, AppState};

impl Referee {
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
        facts.review_nodes();
        let mut live = facts.processes.iter().filter(|(_, it)| it.job == job && it.is_live);
        let left = live.find(|(_, it)| !facts.may_be_lost(it));
        assert!(left.is_none(), "{id} is over, and has left {left:?}");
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
