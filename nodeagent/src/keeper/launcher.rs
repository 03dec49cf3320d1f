//! The launcher: the process that forks an agent's keepers, and cleans up after one that is killed.
//!
//! A fork is ready in a tenth of the time of an exec, and shares the pages that loading this large
//! program has written to. The launcher is a subreaper, so a dead keeper's processes become its own.
//! It holds each keeper's listening socket until they have all gone. So for any agent, **a socket
//! that refuses a call has no process behind it**. It exits after its agent and its last keeper.

use super::message::{self, Notice, Setup};
use super::{Keeper, spawn};
use crate::process::{children, reap, with_descendants};
use hashbrown::HashMap;
use nix::sys::signal::{SIGCHLD, SigSet};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{Pid, Signal, getpid, kill_process};
use std::fs::{self, File};
use std::io::{self, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};

/// A keeper's number, and the socket on which it takes calls.
type Door = (u32, UnixListener);

/// Makes this process a launcher, whose stdin is a socket to its agent. It returns in the launcher
/// and in each keeper, and each must then exit. The process must have one thread, and no open file
/// but the standard three that it needs.
pub fn run() -> io::Result<()> {
    spawn::shed_inheritance()?;
    let mut agent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    agent.local_addr().map_err(|_| io::Error::other("only an agent can start keepers"))?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    // Whoever reads the agent's stderr must see it end when the agent does.
    rustix::stdio::dup2_stderr(null)?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    std::env::set_current_dir("/")?;
    become_reaper()?;
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let exits = SignalFd::with_flags(&SigSet::from(SIGCHLD), flags)?;
    let setup: Setup = message::read(&mut agent)?;

    let launcher = Launcher {
        agent: Some(agent),
        setup: &setup,
        keepers: HashMap::new(),
        dead: Vec::new(),
        any_died: false,
    };
    let Some((number, listener)) = launcher.serve(&exits)? else { return Ok(()) };
    become_reaper()?;
    Keeper::run(&setup, number, listener, exits)
}

/// Leaves the terminal and the signals that are sent to a whole group, and takes in orphans.
fn become_reaper() -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(rustix::process::set_child_subreaper(Some(getpid()))?)
}

struct Launcher<'a> {
    agent: Option<UnixStream>,
    setup: &'a Setup,
    keepers: HashMap<Pid, Door>,
    /// Keepers that did not end in order, while any of their processes may live.
    dead: Vec<Door>,
    any_died: bool,
}

impl Launcher<'_> {
    /// Returns in each new keeper with its door, having closed the others, and at last without one.
    fn serve(mut self, exits: &SignalFd) -> io::Result<Option<Door>> {
        while self.agent.is_some() || !self.keepers.is_empty() || !self.dead.is_empty() {
            let sources = std::iter::once(exits.as_fd()).chain(self.agent.iter().map(AsFd::as_fd));
            let mut sources: Vec<_> =
                sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
            rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
            if !sources[0].revents().is_empty() {
                exits.read_signal()?;
                self.bury();
            } else if let Some(door) = self.receive() {
                // SAFETY: this process has one thread, so the child's memory is consistent.
                match unsafe { libc::fork() } {
                    0 => return Ok(Some(door)),
                    ..0 => self.refuse(door, io::Error::last_os_error()),
                    pid => drop(self.keepers.insert(Pid::from_raw(pid).expect("not 0"), door)),
                }
            }
        }
        if self.any_died {
            self.clear_leftovers();
        }
        Ok(None)
    }

    /// Removes the groups and folders of dead keepers, since no agent may come to do so.
    fn clear_leftovers(&self) {
        self.setup.host.clear_abandoned();
        let folders =
            Vec::from_iter(self.setup.disks().flat_map(|d| d.keepers_folders()).flatten());
        // What was listed before a moment when the node had no keeper is nobody's.
        if fs::read_dir(self.setup.layout().keepers()).is_ok_and(|mut all| all.next().is_none()) {
            folders.iter().for_each(|folder| drop(crate::removal::remove(&folder.path())));
        }
    }

    /// Reads an order for a keeper: its number, with its socket attached.
    fn receive(&mut self) -> Option<Door> {
        let mut number = [0; 4];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let (agent, bytes) = (self.agent.as_ref()?, &mut [IoSliceMut::new(&mut number)]);
        let received = recvmsg(agent, bytes, &mut attached, RecvFlags::CMSG_CLOEXEC);
        if !received.is_ok_and(|received| received.bytes > 0) {
            self.agent = None;
        }
        // With no descriptor to spare, the kernel has closed the socket, as the agent will notice.
        let RecvAncillaryMessage::ScmRights(mut sockets) = attached.drain().next()? else {
            return None;
        };
        Some((u32::from_ne_bytes(number), sockets.next()?.into()))
    }

    /// Answers in place of a keeper that could not be made.
    fn refuse(&self, (number, listener): Door, cause: io::Error) {
        let mut answer = Vec::new();
        message::encode(&mut answer, &Notice::Ended(super::no_process(&cause)));
        // Without an answer the container fails just the same.
        let _ = listener.accept().and_then(|(mut agent, _)| agent.write_all(&answer));
        self.close((number, listener));
    }

    /// To be called at each SIGCHLD.
    fn bury(&mut self) {
        reap(|pid, status, _| match self.keepers.remove(&pid) {
            Some(door) if status.success() => self.close(door),
            Some(door) => self.dead.push(door),
            None => {}
        });
        if self.dead.is_empty() {
            return;
        }
        self.any_died = true;
        let mut strays = children(getpid());
        strays.retain(|pid| !self.keepers.contains_key(pid));
        if strays.is_empty() {
            for door in std::mem::take(&mut self.dead) {
                self.close(door);
            }
        }
        for pid in with_descendants(strays) {
            // It has gone already, or is another user's and must be awaited.
            let _ = kill_process(pid, Signal::KILL);
        }
    }

    fn close(&self, (number, _listener): Door) {
        // One that stays is deleted by the next agent.
        let _ = fs::remove_file(self.setup.socket(number));
    }
}
