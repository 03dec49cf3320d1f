//! What users and admins do, through the shipped client. They try again until they are answered.

use crate::kernel::{self, sleep};
use crate::plan::Job;
use crate::referee::Referee;
use creel_client::{Client, Error, Result};
use creel_wire::Size;
use creel_wire::admin::{DrainNodes, ResumeNodes};
use creel_wire::client::{ListQueues, NodeReport, NodeState};
use std::path::Path;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(400);

/// Someone at a terminal.
pub struct Person<'a> {
    dir: &'a Path,
    client: Option<Client>,
}

impl<'a> Person<'a> {
    pub fn new(dir: &'a Path) -> Self {
        Self { dir, client: None }
    }

    fn insist<T>(&mut self, mut act: impl FnMut(&mut Client) -> Result<T>) -> T {
        loop {
            let client = self.client.take().map_or_else(|| Client::connect(self.dir), Ok);
            match client.and_then(|client| act(self.client.insert(client))) {
                Ok(outcome) => return outcome,
                Err(error) => kernel::note(format_args!("{error}")),
            }
            self.client = None;
            sleep(PAUSE);
        }
    }

    /// Submits a job, perhaps kills it, and waits for its end.
    pub fn run(&mut self, number: usize, job: &Job, referee: &Referee) {
        sleep(job.at);
        // A cluster rightly fails what the nodes that it has heard of could never hold.
        while !job.fits_any_node() && !referee.have_all_joined() {
            sleep(PAUSE);
        }
        let submitted = self.insist(|client| {
            let submitted = client.call(job.submission(number));
            if let Err(Error::Refused(_)) = submitted {
                referee.count("submission refused".into());
            }
            submitted
        });
        referee.acknowledge(number, submitted.app);
        let id = submitted.app.to_string();
        let known = |report: Result<_>| match report {
            Err(Error::Refused(why)) => panic!("{id} was acknowledged, and now: {why}"),
            report => report,
        };
        if let Some(delay) = job.kill {
            sleep(delay);
            referee.report(&self.insist(|client| known(client.kill(&id))));
        }
        referee.report(&self.insist(|client| known(client.wait(&id))));
    }

    /// Drains a node, and later opens it again.
    pub fn drain(&mut self, node: usize, within: Duration, time: Duration) {
        let (nodes, within_ms) = (vec![format!("node{node}")], Some(within.as_millis() as u64));
        let drain = DrainNodes { nodes: nodes.clone(), within_ms, ..DrainNodes::default() };
        self.insist(|client| client.call(drain.clone()));
        sleep(time);
        self.insist(|client| client.call(ResumeNodes { nodes: nodes.clone() }));
    }

    /// Checks what the manager of a cluster with nothing left to do says of itself.
    pub fn inspect(&mut self, jobs: usize, referee: &Referee) {
        let apps = self.insist(Client::apps);
        assert!(apps.len() == jobs, "{jobs} submissions made {} applications", apps.len());
        for app in apps {
            assert!(app.state.is_over(), "{} was over, and is now {:?}", app.id, app.state);
            referee.report(&app);
        }
        // A node may have yet to learn that it was lost.
        let is_idle = |node: &NodeReport| {
            node.contact.state == NodeState::Running && node.used == Size::default()
        };
        while !self.insist(Client::nodes).iter().all(is_idle) {
            sleep(PAUSE);
        }
        for queue in self.insist(|client| client.call(ListQueues {})) {
            assert!(
                queue.used == [0; Size::RESOURCES] && queue.pending == 0,
                "the manager has {queue:?}"
            );
        }
    }
}
