//! What each task runs.

use super::job::Job;
use super::lines::{self, Lines};
use super::mpi;
use anyhow::Result;
use creel_client::Master;
use creel_wire::allocate::Grant;
use creel_wire::node::{Start, TaskKey};
use creel_wire::{Launch, OsText};
use std::net::SocketAddr;

const COUNT: &str = "CREEL_TASK_COUNT";
const INDEX: &str = "CREEL_TASK_INDEX";
const LINE: &str = "CREEL_TASK_LINE";

pub struct Launcher {
    launch: Launch,
    lines: Option<Lines>,
    mpi: Option<mpi::Server>,
}

impl Launcher {
    pub fn new(job: &Job, managers: &[SocketAddr]) -> Result<Self> {
        let mut launch = job.launch.clone();
        launch.env.retain(|(name, _)| ![COUNT, INDEX, LINE].iter().any(|own| name.0 == *own));
        launch.env.push((COUNT.into(), job.tasks.to_string().into()));
        let mpi = job.mpi.then(|| mpi::Server::start(&mut launch, managers)).transpose()?;
        Ok(Self { launch, lines: job.lines.as_ref().map(|it| it.unpack()).transpose()?, mpi })
    }

    /// Starts tasks for the first time. A gang's come together.
    pub fn start(&mut self, master: &mut Master, starts: Vec<(Grant, TaskKey)>) {
        if let Some(mpi) = &self.mpi {
            mpi.begin(starts[0].1.run, starts.iter().map(|(grant, _)| grant.node_id()));
        }
        self.send(master, starts);
    }

    pub fn send(&mut self, master: &mut Master, starts: Vec<(Grant, TaskKey)>) {
        let start = |(grant, key): (Grant, TaskKey)| {
            let mut env: Vec<(OsText, OsText)> = vec![(INDEX.into(), key.index.to_string().into())];
            env.extend(self.lines.iter().map(|lines| (LINE.into(), lines.get(key.index).into())));
            env.extend(self.mpi.iter().map(|mpi| mpi.pass(key)));
            Start { grant, task: Some(key), env }
        };
        let Some(all) = &self.lines else {
            return master.start(&self.launch, starts.into_iter().map(start));
        };
        let template = std::mem::take(&mut self.launch.command);
        for task in starts {
            self.launch.command = lines::fill(&template, all.get(task.1.index));
            master.start(&self.launch, [start(task)]);
        }
        self.launch.command = template;
    }
}
