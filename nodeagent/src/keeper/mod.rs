//! The keeper: a small process that is the parent of one container at a time.
//!
//! Being the subreaper of exactly one container is what tells it, with no privilege and no
//! polling, which processes are that container's and when the last has gone. It also does the slow
//! work (accounts, folders, exec, cleaning up), so launches run in parallel and never hold up the agent.
//!
//! It has one thread, blocks every signal and takes orders only from its socket. It outlasts its
//! agent, and tells the next one what it holds.

pub(crate) mod badge;
mod last_words;
mod launcher;
mod line;
pub(crate) mod message;
pub(crate) mod output;
mod program;
mod rights;
mod room;
mod search;
mod spawn;
mod start;
mod tree;
mod understudy;
mod watch;

pub use launcher::run;
pub(crate) use program::{Program, cannot_run, no_process};
pub(crate) use spawn::shed_inheritance;
pub(crate) use understudy::is_bundled_master;
pub use understudy::{MASTER_ARGUMENT, await_credentials, bundled_master};

use crate::limits::Fence;
use creel_wire::{Cause, ContainerId, Exit, Usage};
use line::Line;
use message::{Greeting, Notice, Request, Run, Setup, VERSION};
use nix::sys::signalfd::SignalFd;
use room::Room;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use start::Tenant;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};
use understudy::{Part, Understudy};

/// The argument with which an agent runs its own program, which must then call [`run`].
pub const ARGUMENT: &str = "keeper";

struct Keeper<'a> {
    setup: &'a Setup,
    number: u32,
    /// Taken off while it obeys an order to stop, which may rightly take long.
    badge: Option<std::fs::File>,
    line: Line,
    exits: SignalFd,
    fence: Fence,
    room: Room,
    tenant: Option<Tenant>,
    held: Option<Held>,
    understudy: Option<Understudy>,
    /// That of the last container, if it was a bundled master.
    last_part: Option<Part>,
    /// Whether to exit once no process is left.
    leaving: bool,
}

/// A container, from its start until its end is on record, with what a new agent must be told.
struct Held {
    container: ContainerId,
    patience: Duration,
    warnings: Vec<String>,
    used: Option<Usage>,
    exit: Option<Exit>,
}

impl<'a> Keeper<'a> {
    fn run(setup: &'a Setup, number: u32, door: UnixListener, exits: SignalFd) -> io::Result<()> {
        let mut keeper = Self {
            setup,
            number,
            badge: None,
            line: Line::new(door, setup.socket(number))?,
            exits,
            fence: Fence::new(setup.host.clone()),
            room: Room::new(setup.layout(), number),
            tenant: None,
            held: None,
            understudy: None,
            last_part: None,
            leaving: false,
        };
        keeper.serve().inspect_err(|cause| {
            keeper.warn(format!("a keeper has failed: {cause}"));
            keeper.line.flush();
        })
    }

    fn serve(&mut self) -> io::Result<()> {
        if let current @ Some(_) = self.setup.open_files {
            setrlimit(Resource::Nofile, Rlimit { current, ..getrlimit(Resource::Nofile) })?;
        }
        let mut program = Err(cannot_run("it has no program".into()));
        while !self.leaving {
            if self.badge.is_none() {
                // Without it the keeper works, and cannot be killed if it hangs.
                self.badge = badge::wear(&self.setup.layout().keepers(), self.number).ok();
            }
            match self.line.buffered() {
                Some(Request::Load(next)) => {
                    self.dismiss_understudy()?;
                    program = next;
                }
                Some(Request::Understudy) => {
                    program.iter().for_each(|program| self.start_understudy(program));
                }
                Some(Request::Run(run)) => self.keep(&program, run)?,
                Some(Request::Forget) => self.held = None,
                Some(Request::Exit) => self.leaving = true,
                // Its container has ended meanwhile.
                Some(
                    Request::Stop | Request::Signal(_) | Request::Resize(_) | Request::Output(_),
                ) => {}
                None if self.line.is_forsaken(self.patience()) => self.leaving = true,
                None => {
                    self.line.flush();
                    if wait([Some(self.line.as_fd())], self.line.deadline(self.patience()))?
                        == [true]
                    {
                        self.listen()?;
                    }
                }
            }
        }
        self.line.flush();
        self.dismiss_understudy()
    }

    fn keep(&mut self, program: &Result<Program, Exit>, run: Box<Run>) -> io::Result<()> {
        let (container, patience) = (run.container, run.patience);
        self.held =
            Some(Held { container, patience, warnings: Vec::new(), used: None, exit: None });
        let started = program.as_ref().map_err(Exit::clone).and_then(|it| self.start(it, *run));
        // Staying would keep the folder's file system busy.
        std::env::set_current_dir("/")?;
        let mut exit = match started {
            Ok((tree, output)) => self.watch(tree, output)?,
            // The agent has counted the understudy as used.
            Err(exit) => self.dismiss_understudy().map(|()| exit)?,
        };
        if let Ok(Program { error_logs, .. }) = program
            && !error_logs.is_empty()
            && exit.cause == Cause::Exited
            && exit.code != 0
        {
            let logs = self.setup.layout().container_logs(container);
            last_words::quote(&mut exit.note, &logs, error_logs);
        }
        if let Err(cause) = self.room.leave() {
            self.warn(format!("a work folder cannot be deleted: {cause}"));
        }
        self.line.send(&Notice::Ended(exit.clone()));
        self.held.as_mut().expect("it was just set").exit = Some(exit);
        Ok(())
    }

    /// How long to wait for another agent.
    fn patience(&self) -> Duration {
        self.held.as_ref().map_or(Duration::ZERO, |held| held.patience)
    }

    /// Reads from the agent. Returns whether it is a new one, which is then told all that is held.
    fn listen(&mut self) -> io::Result<bool> {
        if !self.line.fill()? {
            return Ok(false);
        }
        let container = self.held.as_ref().map(|held| held.container);
        self.line.greet(&Greeting { version: VERSION, container });
        if let Some(held) = &self.held {
            let warnings = held.warnings.iter().cloned().map(Notice::Warning);
            let rest = [held.used.map(Notice::Used), held.exit.clone().map(Notice::Ended)];
            warnings.chain(rest.into_iter().flatten()).for_each(|notice| self.line.send(&notice));
        }
        Ok(true)
    }

    fn warn(&mut self, warning: String) {
        self.line.send(&Notice::Warning(warning.clone()));
        self.held.iter_mut().for_each(|held| held.warnings.push(warning.clone()));
    }

    fn report(&mut self, used: Usage) {
        self.line.send(&Notice::Used(used));
        self.held.iter_mut().for_each(|held| held.used = Some(used));
    }
}

/// Sleeps until a source is readable or the deadline passes, and says which sources are.
fn wait<const N: usize>(
    sources: [Option<BorrowedFd<'_>>; N],
    deadline: Option<Instant>,
) -> io::Result<[bool; N]> {
    let present = sources.iter().flatten();
    let mut polled = Vec::from_iter(present.map(|source| PollFd::new(source, PollFlags::IN)));
    let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let timeout = left.and_then(|left| Timespec::try_from(left).ok());
    rustix::io::retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
    let mut ready = polled.iter().map(|source| !source.revents().is_empty());
    Ok(sources.map(|source| source.is_some() && ready.next() == Some(true)))
}
