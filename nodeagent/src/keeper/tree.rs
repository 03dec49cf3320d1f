//! A container's processes, from the first one's start to the last one's end.

use crate::limits::Fence;
use crate::process::{children, reap, with_descendants};
use creel_wire::{Cause, Exit};
use hashbrown::HashSet;
use rustix::process::{Pid, Signal, getpgid, getpid, kill_process, kill_process_group};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

#[derive(Debug)]
enum Phase {
    Running,
    /// Those who were sent SIGTERM have until the deadline.
    Terminating(Instant, HashSet<Pid>),
    Killing,
}

/// Everything beneath this process, which is a subreaper: no fork or new session gets out.
#[derive(Debug)]
pub struct Tree {
    main: Pid,
    grace: Duration,
    phase: Phase,
    status: Option<ExitStatus>,
    stopped: bool,
}

impl Tree {
    pub fn new(main: Pid, grace: Duration) -> Self {
        Self { main, grace, phase: Phase::Running, status: None, stopped: false }
    }

    /// When [`Tree::kill`] is due.
    pub fn deadline(&self) -> Option<Instant> {
        if let Phase::Terminating(deadline, _) = self.phase { Some(deadline) } else { None }
    }

    pub fn stop(&mut self) {
        if let Phase::Running = self.phase {
            self.stopped = true;
            self.terminate();
        }
    }

    /// Sends a signal to the main process's group, whose number is its own until it is reaped.
    pub fn pass_on(&self, signal: i32) {
        if let (Some(signal), None) = (Signal::from_named_raw(signal), self.status) {
            let _ = kill_process_group(self.main, signal);
        }
    }

    pub fn kill(&mut self, fence: &Fence) {
        fence.kill();
        self.phase = Phase::Killing;
        self.signal(&with_descendants(children(getpid())), &[Signal::KILL]);
    }

    /// To be called at each SIGCHLD. Gives the ending once no process is left.
    pub fn reap(&mut self, fence: &mut Fence) -> Option<Exit> {
        let any_left = reap(|pid, status, used| {
            fence.reaped(used);
            if pid == self.main {
                self.status.get_or_insert(status);
            }
        });
        if !any_left {
            return Some(self.exit());
        }
        match &mut self.phase {
            Phase::Running if self.status.is_some() => self.terminate(),
            // An orphan that was forked during the walk. Deeper newcomers are left alone: they are
            // how a program cleans up.
            Phase::Terminating(_, told) if self.status.is_some() => {
                for orphan in children(getpid()).into_iter().filter(|&pid| told.insert(pid)) {
                    let _ = kill_process(orphan, Signal::TERM);
                }
            }
            Phase::Running | Phase::Terminating(..) => {}
            Phase::Killing => self.kill(fence),
        }
        None
    }

    fn terminate(&mut self) {
        let all = with_descendants(children(getpid()));
        // A stopped process acts on SIGTERM only once it is continued.
        self.signal(&all, &[Signal::TERM, Signal::CONT]);
        self.phase = Phase::Terminating(Instant::now() + self.grace, all.into_iter().collect());
    }

    /// Sends each process each signal once. The main group gets it in one step, which no fork
    /// escapes. A failure means that the process has gone, or is another user's and must be awaited.
    fn signal(&self, all: &[Pid], signals: &[Signal]) {
        let (group, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|&&pid| getpgid(Some(pid)) == Ok(self.main));
        for &signal in signals {
            // An empty group's number may have passed to a stranger.
            if !group.is_empty() {
                let _ = kill_process_group(self.main, signal);
            }
            for &pid in &others {
                let _ = kill_process(pid, signal);
            }
        }
    }

    fn exit(&self) -> Exit {
        let status = self.status.expect("the main process was a child, and none is left");
        let cause = if self.stopped { Cause::Stopped } else { Cause::Exited };
        let Some(signal) = status.signal() else {
            let code = status.code().unwrap_or(Exit::NO_CODE);
            return Exit { cause, code, note: String::new() };
        };
        let note = match self.phase {
            Phase::Killing if self.stopped && signal == libc::SIGKILL => {
                format!("killed, {:?} after SIGTERM", self.grace)
            }
            _ if self.stopped => String::new(),
            _ => match nix::sys::signal::Signal::try_from(signal) {
                Ok(name) => format!("killed by {name}"),
                Err(_) => format!("killed by signal {signal}"),
            },
        };
        Exit { cause, code: 128 + signal, note }
    }
}
