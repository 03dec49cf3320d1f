//! The keeper: a small process that is the parent of one container at a time.
//!
//! Being the subreaper of exactly one container is what tells it, with no privilege and no
//! polling, which processes are that container's and when the last has gone. It also does the slow
//! work (folders, exec, cleaning up), so launches run in parallel and never hold up the agent.
//!
//! It has one thread, blocks every signal and takes orders only from its socket. When that closes
//! it kills its container and exits.

mod line;
pub(crate) mod message;
mod output;
mod program;
mod room;
mod spawn;
mod tree;

pub(crate) use program::cannot_run;

use crate::folder::Layout;
use creel_wire::client::Credentials;
use creel_wire::{Exit, Launch, OsText};
use line::Line;
use message::{Notice, Request, Run, Setup};
use nix::sys::signal::{SIGCHLD, SigSet};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use output::Output;
use program::Program;
use room::Room;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Resource, Rlimit};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tree::Tree;

/// The argument with which an agent runs its own program, which must then call [`run`].
pub const ARGUMENT: &str = "keeper";
/// The most output in one notice: what a pipe holds by default.
pub(crate) const CHUNK_BYTES: usize = 64 << 10;

/// Makes this process a keeper, whose stdin is a socket to its agent. Returns when the agent hangs
/// up. The process must have one thread, and no open file but the standard three that it needs.
pub fn run() -> io::Result<()> {
    spawn::shed_inheritance()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr().map_err(|_| io::Error::other("only an agent can start a keeper"))?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    // Away from the terminal, and from signals sent to the agent's whole group.
    rustix::process::setsid()?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // The allocator was told to turn them off, and containers would inherit that. A kernel that
    // refuses this has refused that too.
    let _ = rustix::thread::disable_transparent_huge_pages(false);
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let exits = SignalFd::with_flags(&SigSet::from(SIGCHLD), flags)?;
    let mut line = Line::new(socket);
    let Some(setup) = line.receive::<Setup>()? else { return Ok(()) };
    if setup.open_files.is_some() {
        let limit = rustix::process::getrlimit(Resource::Nofile);
        rustix::process::setrlimit(
            Resource::Nofile,
            Rlimit { current: setup.open_files, ..limit },
        )?;
    }
    let room = Room::new(Layout(setup.folder.0.clone().into()));
    Keeper { line, exits, setup, room }.serve()
}

struct Keeper {
    line: Line,
    exits: SignalFd,
    setup: Setup,
    room: Room,
}

impl Keeper {
    fn serve(&mut self) -> io::Result<()> {
        let mut launch = Launch::default();
        let mut program = Program::new(&launch);
        while let Some(request) = self.line.receive()? {
            match request {
                Request::Load(next) => (program, launch) = (Program::new(&next), next),
                Request::Run(run) => self.keep(&launch, &program, *run)?,
                Request::Stop => {}
            }
        }
        Ok(())
    }

    fn keep(
        &mut self,
        launch: &Launch,
        program: &Result<Program, Exit>,
        run: Run,
    ) -> io::Result<()> {
        let container = run.container;
        let started = program.as_ref().map_err(Exit::clone).and_then(|program| {
            let unprepared = |cause| cannot_run(format!("the node cannot prepare for it: {cause}"));
            let (env, output) = self.prepare(launch, run).map_err(unprepared)?;
            Ok((program.start(&env, output.writers())?, output))
        });
        // Staying would keep the folder's file system busy.
        std::env::set_current_dir("/")?;
        let exit = match started {
            Ok((main, output)) => self.watch(main, launch, output)?,
            Err(exit) => exit,
        };
        if let Err(cause) = self.room.leave(container) {
            self.line.send(&Notice::Warning(format!("a work folder cannot be deleted: {cause}")));
        }
        self.line.send(&Notice::Ended(exit));
        self.line.flush();
        Ok(())
    }

    /// Makes the container's folders and pipes, enters its folder, and gives its own variables.
    fn prepare(
        &mut self,
        launch: &Launch,
        run: Run,
    ) -> io::Result<(Vec<(OsText, OsText)>, Output)> {
        let [work, logs] = self.room.enter(run.container)?;
        let output = Output::new(&self.setup, &run)?;
        let folder = self.change_folder(launch, &work)?;
        let mut env = run.env;
        if let Some(credentials) = &run.credentials {
            env.push((Credentials::VARIABLE.into(), self.room.store(credentials, &work)?.into()));
        }
        let variables: [(&str, OsText); 8] = [
            ("CONTAINER_ID", run.container.to_string().into()),
            ("NM_HOST", (&self.setup.node).into()),
            ("NM_PORT", self.setup.port.to_string().into()),
            ("LOCAL_DIRS", work.into()),
            ("LOG_DIRS", logs.into()),
            ("USER", (&run.user.name).into()),
            ("LOGNAME", run.user.name.into()),
            ("PWD", folder.into()),
        ];
        env.extend(variables.map(|(name, value)| (name.into(), value)));
        Ok((env, output))
    }

    fn change_folder(&mut self, launch: &Launch, work: &Path) -> io::Result<PathBuf> {
        if let Some(OsText(dir)) = &launch.dir {
            // A relative folder lies in the private one.
            let folder = work.join(dir);
            let Err(cause) = std::env::set_current_dir(&folder) else { return Ok(folder) };
            self.line.send(&Notice::Warning(format!(
                "cannot enter {dir:?} ({}), so tasks here run in private folders",
                cause.kind()
            )));
        }
        std::env::set_current_dir(work)?;
        Ok(work.into())
    }

    /// Forwards output and obeys the agent until no process is left.
    fn watch(&mut self, main: Pid, launch: &Launch, mut output: Output) -> io::Result<Exit> {
        let grace = launch.grace_ms.map(|ms| Duration::from_millis(ms.into()));
        let mut tree = Tree::new(main, grace.unwrap_or(self.setup.grace));
        let mut abandoned = false;
        let mut exit = loop {
            self.line.flush();
            while let Some(Request::Stop) = self.line.buffered()? {
                tree.stop();
            }
            // With the agent gone the task will run again elsewhere, so it gets no grace.
            let overdue = tree.deadline().is_some_and(|deadline| deadline <= Instant::now());
            if overdue || self.line.closed && !std::mem::replace(&mut abandoned, true) {
                tree.kill();
            }
            let [exited, written @ .., called] = self.wait(&output, tree.deadline())?;
            // Before any request, so that a program that has ended by itself is reported so.
            if exited
                && self.exits.read_signal()?.is_some()
                && let Some(exit) = tree.reap()
            {
                break exit;
            }
            for index in (0..2).filter(|&index| written[index]) {
                if !output.forward(index, &mut self.line)? {
                    tree.stop();
                }
            }
            if called {
                self.line.fill();
            }
        };
        output.finish(&mut exit, &mut self.line)?;
        Ok(exit)
    }

    /// Sleeps, then says which are ready: exits, stdout, stderr and the agent.
    fn wait(&self, output: &Output, deadline: Option<Instant>) -> io::Result<[bool; 4]> {
        let [stdout, stderr] = output.sources();
        let sources = [self.exits.as_fd(), stdout, stderr, self.line.as_fd()];
        let mut sources = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
        let watched = if self.line.closed { 3 } else { 4 };
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        rustix::io::retry_on_intr(|| poll(&mut sources[..watched], timeout.as_ref()))?;
        Ok(sources.map(|source| !source.revents().is_empty()))
    }
}
