//! A node's processes, each with the keeper that outlives an agent and holds its outcome.

use crate::kernel::{self, Ending, Host, Program, ThreadId, some_time};
use crate::referee::Referee;
use crate::{plan, shell};
use creel_agent::state::Job;
use creel_wire::{Cause, ContainerId, Exit};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::time::Duration;

/// The longest that a task takes to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
const SIGKILL: i32 = 137;
const SIGTERM: i32 = 143;

enum Process {
    /// It ends then, in this way.
    Task(Duration, Exit),
    Master(Program<bool>),
    Ended(Exit),
}

pub struct Keepers {
    node: usize,
    host: Host,
    /// Its turns end the tasks that are due.
    thread: ThreadId,
    processes: BTreeMap<ContainerId, Process>,
    patience: Duration,
    /// Since when there has been no agent.
    pub forsaken: Option<Duration>,
    rng: Rng,
}

pub fn exit(cause: Cause, code: i32) -> Exit {
    Exit { cause, code, note: String::new() }
}

impl Keepers {
    pub fn new(node: usize, host: Host, rng: Rng) -> Self {
        let thread = kernel::spawn(host, format!("keepers{node}"));
        let (processes, patience, forsaken) = Default::default();
        Self { node, host, thread, processes, patience, forsaken, rng }
    }

    pub fn held(&self) -> Vec<ContainerId> {
        self.processes.keys().copied().collect()
    }

    pub fn launch(&mut self, Job { launch, run }: Job, referee: &Referee) {
        let (id, job) = (run.container, plan::job_of(&launch));
        let fate = referee.launch(self.node, id, job, run.task, run.size);
        let process = match run.credentials {
            Some(credentials) => {
                let thread =
                    kernel::spawn(self.host, format!("master{job}.{}", id.number.attempt()));
                Process::Master(Program::new(thread, move || {
                    let served = shell::serve(credentials);
                    served.inspect_err(|error| kernel::note(format_args!("{error:#}"))).is_ok()
                }))
            }
            None => Process::Task(kernel::now() + fate.0, exit(Cause::Exited, fate.1)),
        };
        self.processes.insert(id, process);
        self.patience = run.patience;
        self.plan();
    }

    pub fn stop(&mut self, id: ContainerId, referee: &Referee) {
        match self.processes.get_mut(&id) {
            Some(Process::Task(due, how)) => {
                *due = (kernel::now() + some_time(&mut self.rng, GRACE)).min(*due);
                *how = exit(Cause::Stopped, SIGTERM);
                self.plan();
            }
            Some(Process::Master(_)) => self.end(id, exit(Cause::Stopped, SIGTERM), referee),
            Some(Process::Ended(_)) | None => {}
        }
    }

    /// Returns whether there was one.
    pub fn kill_a_master(&mut self, referee: &Referee) -> bool {
        let masters = self.processes.iter().filter(|(_, it)| matches!(it, Process::Master(_)));
        let victim = self.rng.choice(Vec::from_iter(masters.map(|(&id, _)| id)));
        victim.map(|id| self.end(id, exit(Cause::Exited, SIGKILL), referee)).is_some()
    }

    /// Ends every process, and forgets every outcome.
    pub fn wipe(&mut self, how: Ending, referee: &Referee) {
        for (id, process) in std::mem::take(&mut self.processes) {
            referee.lose(id);
            kernel::end(how, process);
        }
    }

    pub fn take_outcomes(&mut self) -> Vec<(ContainerId, Exit)> {
        let ended =
            self.processes.extract_if(.., |_, process| matches!(process, Process::Ended(_)));
        ended
            .filter_map(
                |(id, it)| if let Process::Ended(exit) = it { Some((id, exit)) } else { None },
            )
            .collect()
    }

    pub fn has_outcomes(&self) -> bool {
        self.processes.values().any(|process| matches!(process, Process::Ended(_)))
    }

    /// Gives a thread its turn, if it is one of these.
    pub fn turn(&mut self, thread: ThreadId, referee: &Referee) {
        let (now, is_own) = (kernel::now(), thread == self.thread);
        if is_own && self.forsaken.is_some_and(|since| since + self.patience <= now) {
            return self.wipe(Ending::Killed, referee);
        }
        let mut ended = Vec::new();
        for (&id, process) in &mut self.processes {
            match process {
                Process::Task(due, how) if is_own && *due <= now => ended.push((id, how.clone())),
                Process::Master(program) if program.thread == thread => {
                    ended
                        .extend(program.resume().map(|ok| (id, exit(Cause::Exited, (!ok).into()))));
                }
                _ => {}
            }
        }
        ended.into_iter().for_each(|(id, exit)| self.end(id, exit, referee));
        if is_own {
            self.plan();
        }
    }

    pub fn plan(&self) {
        let ends = self.processes.values().filter_map(|process| match process {
            Process::Task(due, _) => Some(*due),
            _ => None,
        });
        let despair = self.forsaken.map(|since| since + self.patience);
        if let Some(due) = ends.chain(despair).min() {
            kernel::wake(self.thread, due.saturating_sub(kernel::now()));
        }
    }

    fn end(&mut self, id: ContainerId, exit: Exit, referee: &Referee) {
        referee.exit(id, &exit);
        kernel::end(Ending::Killed, self.processes.insert(id, Process::Ended(exit)));
    }
}
