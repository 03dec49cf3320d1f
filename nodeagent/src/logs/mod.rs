//! Containers' logs: which the node holds, who reads them, and when they are archived and deleted.
//!
//! Keepers write the bytes, and the files' names say all that a later agent needs. What is here is
//! an index of them.

mod aggregate;
mod app;
mod budget;
mod container;
pub(crate) mod disk;
pub(crate) mod own_files;
mod reader;
mod room;
mod serve;
mod settings;
mod uploader;

pub use settings::Settings;

use crate::folder::{Folder, Layout};
use crate::keeper::output::{Progress, Taken, Terms};
use crate::removal::Janitor;
use crate::state::{Inheritance, Now};
use app::{App, Hold, Writer};
use budget::Budget;
use creel_wire::agent::Joined;
use creel_wire::hub::ConnId;
use creel_wire::logs::Role;

use creel_wire::{AppId, ContainerId, Exit};
use disk::Shelf;
use hashbrown::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Instant;
use uploader::{Destination, Uploader};

#[derive(Debug)]
pub(crate) struct Logs {
    settings: Settings,
    node: String,
    layout: Layout,
    janitor: Janitor,
    waker: Arc<mio::Waker>,
    apps: HashMap<AppId, App>,
    readers: HashMap<ConnId, AppId>,
    /// Readers that may have something to be sent.
    due: HashSet<ConnId>,
    /// What keepers are to be told.
    pub for_keepers: Vec<(ContainerId, Taken)>,
    destination: Option<Destination>,
    /// Started for the first archive.
    uploader: Option<Uploader>,
    /// When an application next needs attention.
    alarm: Option<Instant>,
    budget: Budget,
    leaving: bool,
}

impl Logs {
    pub fn new(config: &crate::Config, folder: &Folder, waker: Arc<mio::Waker>) -> Self {
        Self {
            settings: config.logs.clone(),
            node: config.name.clone(),
            layout: folder.layout.clone(),
            janitor: folder.janitor.clone(),
            waker,
            apps: HashMap::new(),
            readers: HashMap::new(),
            due: HashSet::new(),
            for_keepers: Vec::new(),
            destination: None,
            uploader: None,
            alarm: None,
            budget: Budget::new(&config.logs),
            leaving: false,
        }
    }

    /// Takes up what the last agent left, and deletes the logs that the node no longer remembers.
    pub fn recover(&mut self, left: &Inheritance, now: Now) {
        for &(app, closed) in &left.apps {
            let writers = left.containers.iter().copied().filter(|(id, _)| id.app == app);
            self.recover_app(app, closed, writers, now);
        }
        let kept: HashSet<_> = self.apps.keys().map(|&id| self.layout.app_logs(id)).collect();
        let others = self.folders().map(|entry| entry.path()).filter(|path| !kept.contains(path));
        // Listed first, since each is renamed beside the others.
        Vec::from_iter(others).into_iter().for_each(|path| self.janitor.discard_now(path));
    }

    /// Its `writers` may still run.
    fn recover_app(
        &mut self,
        id: AppId,
        closed: bool,
        writers: impl Iterator<Item = (ContainerId, Role)>,
        now: Now,
    ) {
        if closed && !self.layout.app_logs(id).exists() {
            return;
        }
        let (half, wait) = (self.settings.half_log(), self.settings.attach_wait);
        let app = self.app(id, now);
        // Whether a reader was attached is not recorded. To expect one only puts off deletion.
        app.hold = if closed { Hold::Over } else { Hold::Until(now.instant + wait) };
        app.closed = closed;
        let writer = |role| Writer { role, attached: role != Role::Master, adopted: true };
        app.writers.extend(writers.map(|(container, role)| (container.number, writer(role))));
        match app.recover(half) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                tracing::warn!("cannot read the logs of {id}: {cause}");
            }
            _ => self.wake_at(now.instant),
        }
    }

    /// The applications that have logs on the disk.
    pub fn found(&self) -> Vec<AppId> {
        self.folders().filter_map(|entry| AppId::from_file_name(&entry.file_name())).collect()
    }

    fn folders(&self) -> impl Iterator<Item = std::fs::DirEntry> {
        std::fs::read_dir(self.layout.0.join("logs")).into_iter().flatten().flatten()
    }

    pub fn set_key(&mut self, key: creel_wire::token::Key) {
        self.destination.iter_mut().for_each(|destination| destination.key = key);
    }

    pub fn join(&mut self, joined: &Joined, now: Now) {
        let depot = joined.trust.manager(joined.depot).expect("the agent has called that manager");
        let log_store = joined.log_store.clone();
        self.destination = Some(Destination { depot, key: joined.keys.node.newest, log_store });
        for id in self.apps.keys().copied().collect::<Vec<_>>() {
            self.apps.entry(id).and_modify(|app| app.failures = app.failures.min(1));
            self.schedule(id, now);
        }
    }

    /// Returns what the container's keeper is to keep.
    pub fn begin(&mut self, id: ContainerId, role: Role, attached: bool, now: Now) -> Terms {
        self.measure_disk(now);
        let writers = self.apps.values().map(|app| app.writers.len() as u64).sum::<u64>() + 1;
        let (half, window) = (self.budget.half_log(), self.budget.window(writers));
        let expected = now.instant + self.settings.attach_wait;
        let app = self.app(id.app, now);
        let first = attached && app.hold == Hold::Never;
        if first {
            app.hold = Hold::Until(expected);
        }
        let attached = attached && app.hold.is_on();
        app.writers.insert(id.number, Writer { role, attached, adopted: false });
        if first {
            self.wake_at(expected);
        }
        Terms { head: half, tail: half, window: attached.then_some(window) }
    }

    pub fn progress(&mut self, id: ContainerId, progress: Progress, now: Now) {
        let mut grown = 0;
        self.change(id.app, |app| {
            let before = app.bytes;
            app.progress(id.number, progress);
            grown = app.bytes.saturating_sub(before);
        });
        let wait = self.budget.grow(grown);
        self.wake_at(now.instant + wait);
    }

    pub fn warn(&mut self, id: ContainerId, warning: String) {
        self.change(id.app, |app| app.warn(id.number, warning));
    }

    pub fn end(&mut self, id: ContainerId, exit: &Exit) {
        let half = self.settings.half_log();
        self.change(id.app, |app| app.end(id.number, exit.code != 0, half));
    }

    /// No more will be written.
    pub fn close(&mut self, id: AppId, now: Now) {
        self.app(id, now).closed = true;
        self.schedule(id, now);
    }

    /// Deletes an application's logs from the node.
    pub fn forget(&mut self, id: AppId) {
        for conn in self.apps.remove(&id).into_iter().flat_map(|app| app.readers.into_keys()) {
            self.readers.remove(&conn);
            self.due.remove(&conn);
        }
        self.janitor.discard_now(self.layout.app_logs(id));
    }

    /// The agent is stopping: archives everything, and tells readers to fetch the rest.
    pub fn leave(&mut self, now: Now) {
        self.leaving = true;
        for id in self.apps.keys().copied().collect::<Vec<_>>() {
            self.archive(id, now);
        }
        for conn in self.readers.keys().copied().collect::<Vec<_>>() {
            self.stop_following(conn);
        }
    }

    /// Takes in the archives that are written, and acts on timers.
    pub fn turn(&mut self, now: Now) {
        while let Some((order, outcome)) =
            self.uploader.as_ref().and_then(|u| u.outcomes.try_recv().ok())
        {
            self.archived(order, outcome, now);
        }
        if self.alarm.take_if(|alarm| *alarm <= now.instant).is_some() && !self.leaving {
            self.make_room(now);
            for id in self.apps.keys().copied().collect::<Vec<_>>() {
                self.tend(id, now);
            }
        }
    }

    /// When [`Logs::turn`] or [`Logs::send`] is next needed.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        if self.due.is_empty() { self.alarm } else { Some(now) }
    }

    fn tend(&mut self, id: AppId, now: Now) {
        let app = self.apps.get_mut(&id).expect("it was just listed");
        let mut requests = app.readers.values().map(|reader| &reader.request);
        let polled = requests.any(|request| request.follow && request.wants_files());
        if polled && app.next_look.is_none_or(|next| next <= now.instant) {
            let start = Instant::now();
            app.scan_writers(|_| true, self.settings.half_log());
            // However many files there are, this takes a tenth of the agent's time at most.
            app.next_look = Some(start + serve::FILE_POLL.max(start.elapsed() * 10));
            self.due.extend(app.readers.keys());
        }
        let until = if let Hold::Until(until) = app.hold { Some(until) } else { None };
        let due = app.due;
        let later = [until, due, app.next_look.filter(|_| polled)];
        if until.is_some_and(|until| until <= now.instant) {
            app.hold = Hold::Over;
            let held = app.writers.iter().filter(|(_, writer)| writer.attached);
            self.for_keepers
                .extend(held.map(|(&number, _)| (ContainerId { app: id, number }, Taken::ALL)));
            self.sweep(id, false);
        }
        if due.is_some_and(|due| due <= now.instant) {
            self.archive(id, now);
        }
        later.into_iter().flatten().filter(|&at| at > now.instant).for_each(|at| self.wake_at(at));
    }

    fn wake_at(&mut self, at: Instant) {
        self.alarm = Some(self.alarm.map_or(at, |alarm| alarm.min(at)));
    }

    fn change(&mut self, id: AppId, change: impl FnOnce(&mut App)) {
        if let Some(app) = self.apps.get_mut(&id) {
            change(app);
            self.due.extend(app.readers.keys());
        }
    }

    fn app(&mut self, id: AppId, now: Now) -> &mut App {
        if !self.apps.contains_key(&id) {
            let series = creel_wire::units::now_ms();
            self.apps.insert(id, App::new(Shelf::new(&self.layout, id), series));
            self.schedule(id, now);
        }
        self.apps.get_mut(&id).expect("it was just made")
    }
}
