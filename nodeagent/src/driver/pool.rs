//! The keepers: started on demand, used again, and retired when idle.
//!
//! The agent is a subreaper too. If a keeper is killed, its container's processes become the
//! agent's, which kills them and reports the end only when all are gone.

use super::handle::Handle;
use crate::folder::Folder;
use crate::keeper::cannot_run;
use crate::keeper::message::{Notice, Setup};
use crate::process::{children, reap, with_descendants};
use crate::state::Job;
use creel_wire::{Cause, ContainerId, Exit};
use hashbrown::{HashMap, HashSet};
use mio::Registry;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};
use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

const READ_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct Pool {
    registry: Registry,
    /// Gets a byte at each SIGCHLD.
    exits: mio::net::UnixStream,
    setup: Setup,
    patience: Duration,
    keepers: HashMap<Pid, Handle>,
    busy: HashMap<ContainerId, Pid>,
    /// With when each is retired, soonest first. The last is used next, so that a surplus ages.
    idle: VecDeque<(Pid, Instant)>,
    /// Keepers that were hung up on, until they are reaped.
    retired: HashSet<Pid>,
    /// Children that this process had before it was an agent, such as a shell's `tee`.
    foreign: HashSet<Pid>,
    /// Containers whose keeper died, until their processes have.
    orphaned: Vec<ContainerId>,
    readable: HashSet<Pid>,
    scratch: Box<[u8]>,
    notices: VecDeque<(ContainerId, Notice)>,
}

impl Pool {
    pub fn new(
        registry: Registry,
        config: &crate::Config,
        folder: &Folder,
        port: u16,
    ) -> io::Result<Self> {
        let (mut exits, signals) = mio::net::UnixStream::pair()?;
        registry.register(&mut exits, mio::Token(0), mio::Interest::READABLE)?;
        signal_hook::low_level::pipe::register(libc::SIGCHLD, std::os::fd::OwnedFd::from(signals))?;
        nix::sys::signal::SigSet::from(nix::sys::signal::SIGCHLD).thread_unblock()?;
        let setup = Setup {
            folder: folder.layout.0.clone().into(),
            node: config.name.clone(),
            port,
            grace: config.grace,
            open_files: config.container_open_files,
        };
        rustix::process::set_child_subreaper(Some(getpid()))?;
        Ok(Self {
            registry,
            exits,
            setup,
            patience: config.keeper_idle,
            keepers: HashMap::new(),
            busy: HashMap::new(),
            idle: VecDeque::new(),
            retired: HashSet::new(),
            foreign: children(getpid()).into_iter().collect(),
            orphaned: Vec::new(),
            readable: HashSet::new(),
            scratch: vec![0; READ_BYTES].into(),
            notices: VecDeque::new(),
        })
    }

    /// How containers are held to their sizes.
    pub fn enforcement(&self) -> creel_wire::agent::Enforcement {
        Default::default()
    }

    /// The containers that an earlier agent's keepers hold, whether running or ended. Their
    /// notices follow as any other's do. Every other container of that agent's has no process.
    pub fn adopted(&self) -> Vec<ContainerId> {
        Vec::new()
    }

    pub fn resize(&mut self, _container: ContainerId, _size: creel_wire::Size) {}

    pub fn launch(&mut self, job: Job) {
        let container = job.run.container;
        match self.idle.pop_back().map_or_else(|| self.spawn(), |(pid, _)| Ok(pid)) {
            Ok(pid) => {
                self.busy.insert(container, pid);
                self.tell(pid, |keeper| keeper.run(job));
            }
            Err(cause) => {
                let exit = cannot_run(format!("the node cannot start another process: {cause}"));
                self.notices.push_back((container, Notice::Ended(exit)));
            }
        }
    }

    /// Has a keeper ready for a container that is likely to come.
    pub fn warm(&mut self, now: Instant) {
        if self.idle.is_empty()
            && let Ok(pid) = self.spawn()
        {
            self.idle.push_back((pid, now + self.patience));
            self.tell(pid, |_| {});
        }
    }

    pub fn stop(&mut self, container: ContainerId) {
        if let Some(&pid) = self.busy.get(&container) {
            self.tell(pid, Handle::stop);
        }
    }

    /// One of the pool's sources is ready.
    pub fn handle_ready(&mut self, token: mio::Token, folder: &Folder, now: Instant) {
        let Some(pid) = Pid::from_raw(token.0 as i32) else {
            while io::Read::read(&mut self.exits, &mut [0; 256]).is_ok_and(|length| length > 0) {}
            return self.handle_exits(folder, now);
        };
        self.readable.insert(pid);
        self.tell(pid, |_| {});
    }

    /// A SIGCHLD has come.
    fn handle_exits(&mut self, folder: &Folder, now: Instant) {
        let mut exited = Vec::new();
        reap(|pid, _| exited.push(pid));
        for pid in exited {
            self.retired.remove(&pid);
            self.foreign.remove(&pid);
            while self.read(pid, now) {}
            let Some(keeper) = self.keepers.remove(&pid) else { continue };
            tracing::warn!("keeper {} has died", pid.as_raw_pid());
            self.idle.retain(|&(idle, _)| idle != pid);
            self.orphaned.extend(keeper.container);
        }
        if self.orphaned.is_empty() || self.kill_strays() {
            return;
        }
        for container in self.orphaned.drain(..) {
            self.busy.remove(&container);
            folder.janitor.discard(folder.layout.work(container));
            let (code, note) = (128 + libc::SIGKILL, "its keeper process died".into());
            self.notices
                .push_back((container, Notice::Ended(Exit { cause: Cause::Exited, code, note })));
        }
    }

    /// Reads once from each keeper that has spoken, so that none starves another, and retires those
    /// that have been idle too long.
    pub fn turn(&mut self, now: Instant) {
        for pid in self.readable.drain().collect::<Vec<_>>() {
            if self.read(pid, now) {
                self.readable.insert(pid);
            }
        }
        while let Some((pid, _)) = self.idle.pop_front_if(|(_, until)| *until <= now) {
            self.keepers.remove(&pid);
            self.retired.insert(pid);
        }
    }

    pub fn next_notice(&mut self) -> Option<(ContainerId, Notice)> {
        self.notices.pop_front()
    }

    /// When [`Pool::turn`] is next needed.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        if self.readable.is_empty() && self.notices.is_empty() {
            return self.idle.front().map(|&(_, until)| until);
        }
        Some(now)
    }

    fn spawn(&mut self) -> io::Result<Pid> {
        let (pid, keeper) = Handle::spawn(&self.registry, &self.setup)?;
        self.keepers.insert(pid, keeper);
        Ok(pid)
    }

    fn tell(&mut self, pid: Pid, say: impl FnOnce(&mut Handle)) {
        if let Some(keeper) = self.keepers.get_mut(&pid) {
            say(keeper);
            keeper.flush(&self.registry, pid);
        }
    }

    /// Returns whether there may be more to read.
    fn read(&mut self, pid: Pid, now: Instant) -> bool {
        let Some(keeper) = self.keepers.get_mut(&pid) else { return false };
        let more = keeper.fill(&mut self.scratch);
        while let Some(notice) = keeper.next_notice() {
            let container = keeper.container.expect("an idle keeper is silent");
            if let Notice::Ended(_) = notice {
                keeper.container = None;
                self.busy.remove(&container);
                self.idle.push_back((pid, now + self.patience));
            }
            self.notices.push_back((container, notice));
        }
        more
    }

    /// Returns whether there were any. Each one's death brings another SIGCHLD.
    fn kill_strays(&self) -> bool {
        let mut strays = children(getpid());
        strays.retain(|pid| {
            !(self.keepers.contains_key(pid)
                || self.retired.contains(pid)
                || self.foreign.contains(pid))
        });
        let strays = with_descendants(strays);
        for &pid in &strays {
            // It has gone already, or is another user's and must be awaited.
            let _ = kill_process(pid, Signal::KILL);
        }
        !strays.is_empty()
    }
}

impl Drop for Pool {
    /// Waits for the keepers, so that an agent that has exited has left no process.
    fn drop(&mut self) {
        self.retired.extend(self.keepers.drain().map(|(pid, _)| pid));
        for &pid in &self.retired {
            let _ = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}
