//! The keepers: started on demand or adopted, used again, and retired when idle.

mod adopt;
mod handle;
mod launcher;
mod loss;
mod silence;
mod understudy;

use crate::folder::Folder;
use crate::keeper::message::{Notice, Request, Setup};
use crate::keeper::output::Taken;
use crate::keeper::{Program, no_process};
use crate::limits::Warden;
use crate::removal::Janitor;
use crate::state::Job;
use creel_wire::hub::OWN_TOKENS;
use creel_wire::{ContainerId, OsText, Size};
use handle::{Flow, Handle};
use hashbrown::{HashMap, HashSet};
use launcher::Launcher;
use mio::Registry;
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const READ_BYTES: usize = 64 << 10;
/// How long a keeper idles before it is told that its last outcome is on record. In a stream of
/// tasks the next one says so for nothing.
const SETTLING: Duration = Duration::from_millis(100);

/// Dropping it ends every keeper and container, and waits for them.
#[derive(Debug)]
pub struct Pool {
    registry: Registry,
    setup: Setup,
    /// The agent's variables that fill in what a launch lacks.
    passed: Vec<(OsText, OsText)>,
    keeper_idle: Duration,
    /// The folder of the keepers' sockets.
    sockets: File,
    /// Started with the first keeper.
    launcher: Option<Launcher>,
    keepers: HashMap<u32, Handle>,
    last_number: u32,
    busy: HashMap<ContainerId, u32>,
    /// Idle keepers with when each became so, oldest first. The newest is used next, so that a
    /// surplus ages. The first `settled` hold no outcome.
    idle: VecDeque<(u32, Instant)>,
    settled: usize,
    understudy: Option<understudy::Understudy>,
    readable: HashSet<u32>,
    scratch: Box<[u8]>,
    notices: VecDeque<(ContainerId, Notice)>,
    /// Keepers that will get no other container, to be told so in the next turn.
    spent: Vec<u32>,
    /// Keepers that have died, with their containers, until a sweep finds no process.
    dead: Vec<(u32, Option<ContainerId>)>,
    /// Keepers that were told to stop or exit, with when each must have answered, oldest first.
    demands: VecDeque<(u32, Instant)>,
    /// Containers that are being stopped by the killing of their keepers.
    killed: HashSet<ContainerId>,
    sweep_due: Option<Instant>,
    warden: Warden,
    janitor: Janitor,
    /// The time of the last turn. An agent that fails before its first leaves the keepers to the next.
    turned: Option<Instant>,
}

impl Pool {
    pub fn new(registry: Registry, config: &crate::Config, folder: &Folder) -> io::Result<Self> {
        // If it were ignored, no child could be waited for.
        crate::process::restore_default(libc::SIGCHLD);
        let warden = Warden::new(config, &folder.layout.0)?;
        let setup = Setup {
            disks: folder.all_disks().map(|disk| disk.0.clone().into()).collect(),
            host: warden.host().clone(),
            folder: folder.layout.0.clone().into(),
            node: config.name.clone(),
            grace: config.grace,
            open_files: config.container_open_files,
        };
        let mut pool = Self {
            registry,
            setup,
            passed: config.passed_env(),
            keeper_idle: config.keeper_idle,
            sockets: File::open(folder.layout.keepers())?,
            launcher: None,
            keepers: HashMap::new(),
            // Far from the last agent's, whose files may still be on their way out.
            last_number: getrandom::u32().map_err(io::Error::other)?,
            busy: HashMap::new(),
            idle: VecDeque::new(),
            settled: 0,
            understudy: None,
            readable: HashSet::new(),
            scratch: vec![0; READ_BYTES].into(),
            notices: VecDeque::new(),
            spent: Vec::new(),
            dead: Vec::new(),
            demands: VecDeque::new(),
            killed: HashSet::new(),
            sweep_due: None,
            warden,
            janitor: folder.janitor.clone(),
            turned: None,
        };
        pool.adopt()?;
        Ok(pool)
    }

    /// How containers are held to their sizes.
    pub fn enforcement(&self) -> creel_wire::agent::Enforcement {
        self.warden.enforcement()
    }

    /// Before the first launch: the containers that an earlier agent's keepers hold, whether running
    /// or ended. Their notices follow as any other's do. Every other container of that agent's has
    /// no process.
    pub fn adopted(&self) -> Vec<ContainerId> {
        self.busy.keys().copied().collect()
    }

    /// Whether nothing has run for so long that every keeper has retired.
    pub fn is_empty(&self) -> bool {
        self.keepers.is_empty()
    }

    pub fn launch(&mut self, Job { launch, run }: Job) {
        let container = run.container;
        let number = match self.take_idle(&launch).map_or_else(|| self.spawn(), Ok) {
            Ok(number) => number,
            Err(cause) => {
                return self.notices.push_back((container, Notice::Ended(no_process(&cause))));
            }
        };
        self.busy.insert(container, number);
        let keeper = self.keepers.get_mut(&number).expect("it is idle or new");
        if keeper.loaded.as_ref() != Some(&launch) {
            keeper.send(&Request::Load(Program::new(&launch, &self.passed)));
        }
        (keeper.loaded, keeper.container) = (Some(launch), Some(container));
        self.ask(number, &Request::Run(run));
    }

    /// Has a keeper ready for a container that is likely to come.
    pub fn warm(&mut self, now: Instant) {
        if self.idle.is_empty()
            && let Ok(number) = self.spawn()
        {
            self.idle.push_back((number, now));
        }
    }

    pub fn stop(&mut self, container: ContainerId) {
        let runs = |number: &u32| self.keepers.get(number).is_some_and(|k| k.container.is_some());
        if let Some(number) = self.busy.get(&container).copied().filter(runs) {
            self.demand(number, &Request::Stop);
        }
    }

    pub fn resize(&mut self, container: ContainerId, size: Size) {
        self.ask_about(container, &Request::Resize(size));
    }

    pub fn signal(&mut self, container: ContainerId, signal: i32) {
        self.ask_about(container, &Request::Signal(signal));
    }

    pub fn tell_output(&mut self, container: ContainerId, taken: Taken) {
        self.ask_about(container, &Request::Output(taken));
    }

    /// One of the pool's sources is ready.
    pub fn handle_ready(&mut self, token: mio::Token) {
        if token != launcher::TOKEN {
            self.readable.insert(token.0 as u32);
            self.tell(token.0 as u32, |_| {});
        } else if let Some(dead) = self.launcher.take_if(|launcher| !launcher.handle_ready()) {
            tracing::warn!("the keepers' launcher has died");
            dead.wait();
        }
    }

    /// Reads from each keeper that has spoken, a little so that none starves another, and retires
    /// those that have idled. The ends that were taken before must be on record.
    pub fn turn(&mut self, now: Instant) {
        self.turned = Some(now);
        for number in Vec::from_iter(self.readable.drain()) {
            self.read(number);
        }
        self.kill_silent(now);
        self.start_understudy(now);
        if self.sweep_due.is_some_and(|due| due <= now) {
            self.bury(now);
        }
        while let Some(&(number, since)) = self.idle.get(self.settled)
            && now - since >= SETTLING
        {
            self.ask(number, &Request::Forget);
            self.settled += 1;
        }
        for number in std::mem::take(&mut self.spent) {
            self.dismiss(number);
        }
        let limit = self.keeper_idle;
        while let Some((number, _)) = self.idle.pop_front_if(|(_, since)| now - *since >= limit) {
            self.dismiss(number);
            self.settled = self.settled.saturating_sub(1);
        }
    }

    /// A keeper is free only once its end has been taken from here, since its next container makes
    /// it forget that end.
    pub fn next_notice(&mut self) -> Option<(ContainerId, Notice)> {
        let (container, notice) = self.notices.pop_front()?;
        if let Notice::Ended(exit) = &notice
            && let Some(number) = self.busy.remove(&container)
        {
            match self.keepers.get(&number).zip(self.turned) {
                Some((keeper, now)) if keeper.reusable => {
                    self.idle.push_back((number, now));
                    self.plan_understudy(number, exit, now);
                }
                _ => self.spent.push(number),
            }
        }
        Some((container, notice))
    }

    /// When [`Pool::turn`] is next needed.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        if !(self.readable.is_empty() && self.notices.is_empty() && self.spent.is_empty()) {
            return Some(now);
        }
        let after = |index, wait| self.idle.get(index).map(|&(_, since)| since + wait);
        let understudy = self.understudy.as_ref().and_then(|it| it.due);
        let deadlines =
            [after(0, self.keeper_idle), after(self.settled, SETTLING), self.sweep_due, understudy];
        deadlines.into_iter().flatten().chain(self.demands.front().map(|&(_, due)| due)).min()
    }

    /// Makes a keeper's socket and calls it, so that requests can wait there for the keeper.
    fn spawn(&mut self) -> io::Result<u32> {
        let number = loop {
            self.last_number = self.last_number % (OWN_TOKENS as u32 - 1) + 1;
            if !self.keepers.contains_key(&self.last_number) {
                break self.last_number;
            }
        };
        if self.launcher.is_none() {
            self.launcher = Some(Launcher::start(&self.registry, &self.setup)?);
        }
        let listener = UnixListener::bind(self.socket(number))?;
        let mut keeper = self.call(number).inspect_err(|_| self.unlink(number))?;
        keeper.reusable = true;
        self.keepers.insert(number, keeper);
        self.launcher.as_mut().expect("it was just started").order(number, listener);
        Ok(number)
    }

    /// A socket's path has room for 107 bytes, which the node's folder alone may pass.
    fn socket(&self, number: u32) -> PathBuf {
        format!("/proc/self/fd/{}/{number}", self.sockets.as_raw_fd()).into()
    }

    fn call(&self, number: u32) -> io::Result<Handle> {
        Handle::call(&self.registry, number, &self.socket(number))
    }

    fn unlink(&self, number: u32) {
        // The launcher has usually done it.
        let _ = fs::remove_file(self.socket(number));
    }

    fn tell(&mut self, number: u32, say: impl FnOnce(&mut Handle)) {
        if let Some(keeper) = self.keepers.get_mut(&number) {
            say(keeper);
            keeper.flush(&self.registry);
        }
    }

    fn ask(&mut self, number: u32, request: &Request) {
        self.tell(number, |keeper| keeper.send(request));
    }

    fn ask_about(&mut self, container: ContainerId, request: &Request) {
        if let Some(&number) = self.busy.get(&container) {
            self.ask(number, request);
        }
    }

    fn dismiss(&mut self, number: u32) {
        self.tell(number, |keeper| keeper.dismissed = true);
        self.demand(number, &Request::Exit);
    }

    fn read(&mut self, number: u32) {
        let Some(keeper) = self.keepers.get_mut(&number) else { return };
        let flow = keeper.fill(&mut self.scratch);
        while let Some(notice) = keeper.next() {
            let Some(container) = keeper.container else { continue };
            if let Notice::Ended(_) = notice {
                keeper.container = None;
                keeper.answer_due.take_if(|_| !keeper.dismissed);
            }
            self.notices.push_back((container, notice));
        }
        match flow {
            Flow::More => drop(self.readable.insert(number)),
            Flow::Drained => {}
            Flow::Closed => self.call_again(number),
        }
    }
}
