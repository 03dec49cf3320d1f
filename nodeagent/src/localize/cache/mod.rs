//! Which files the node has, who waits for which, and what to evict. No I/O and no clock.
//!
//! An application's first use of a file is an *errand*: a fetcher, with that application's rights,
//! finds that the node's copy is current or else makes a new one. From then on the entry serves the
//! application's containers at once. One errand runs at a time for a file, so that applications that
//! come together share one download, and none is failed by another's failure.

mod errands;
mod eviction;
#[cfg(test)]
mod tests;

use super::Settings;
use super::entry::{Content, Key, Place, Record};
use crate::state::Job;
use creel_wire::{AppId, ContainerId, Launch, OsText, User};
use errands::{Errand, Failure, Turns};
use hashbrown::HashMap;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

/// What the driver must do.
#[derive(Debug)]
pub enum Command {
    /// Run a fetcher, and in the end call [`Cache::handle_fetched`].
    Fetch(Box<Fetch>),
    /// Kill the fetcher that fills this place.
    Abandon(Place),
    Delete(Place),
    /// A container has its files: the place and the content's name for each, in the launch's order.
    Ready(Job, Vec<(Place, OsText)>),
    Failed(ContainerId, String),
}

/// The work of one fetcher.
#[derive(Debug)]
pub struct Fetch {
    pub key: Key,
    pub app: AppId,
    pub user: User,
    pub launch: Rc<Launch>,
    /// Where a new copy goes.
    pub place: Place,
    /// The copy that may still do.
    pub held: Option<(Place, Record)>,
}

/// How a fetch went.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Outcome {
    /// The held copy is current.
    Kept,
    Fetched(Content),
    Failed(String),
    /// It failed with the manager whose depot it read, and is to be done again.
    Interrupted,
}

#[derive(Debug)]
struct Entry {
    record: Record,
    /// The containers that use it, and the errand that checks it.
    holders: usize,
    /// When it was last let go, by [`Cache::ticks`].
    used: u64,
}

/// One file's copies and errands.
#[derive(Debug, Default)]
struct Shelf {
    /// Oldest first. All but the last stay only for applications that began with them.
    copies: Vec<Place>,
    /// The first is under way, or waits for its user's turn.
    errands: VecDeque<Errand>,
}

#[derive(Debug)]
struct Waiter {
    job: Job,
    missing: usize,
}

#[derive(Debug)]
pub struct Cache {
    max_bytes: u64,
    entries: HashMap<Place, Entry>,
    shelves: HashMap<Key, Shelf>,
    /// The entries that each container holds; for one that waits, by its launch's files.
    holds: HashMap<ContainerId, Vec<Option<Place>>>,
    waiters: HashMap<ContainerId, Waiter>,
    turns: Turns,
    failures: HashMap<AppId, HashMap<Key, Failure>>,
    good_disks: Vec<usize>,
    bytes: u64,
    /// Counts events. It numbers entries too.
    ticks: u64,
    commands: VecDeque<Command>,
}

impl Cache {
    /// New entries get numbers above `last_number`.
    pub fn new(settings: &Settings, disks: usize, last_number: u64) -> Self {
        Self {
            max_bytes: settings.cache_bytes,
            entries: HashMap::new(),
            shelves: HashMap::new(),
            holds: HashMap::new(),
            waiters: HashMap::new(),
            turns: Turns::new(settings.fetches),
            failures: HashMap::new(),
            good_disks: (0..disks).collect(),
            bytes: 0,
            ticks: last_number,
            commands: VecDeque::new(),
        }
    }

    /// Takes up an earlier agent's entries, least recently used first. Which of its application's
    /// entries a container uses is not recorded, so it holds them all.
    pub fn recover(
        &mut self,
        found: Vec<(Place, Record)>,
        apps: &[AppId],
        containers: &[ContainerId],
    ) {
        for (place, mut record) in found {
            record.apps.retain(|app| apps.contains(app));
            let users = containers.iter().filter(|container| record.apps.contains(&container.app));
            let holders = users.map(|&id| self.holds.entry(id).or_default().push(Some(place)));
            let holders = holders.count();
            self.insert(place, record, holders);
        }
        self.evict();
    }

    /// Entries on other disks are not used again. With no good disk, the last good ones serve.
    pub fn set_good_disks(&mut self, disks: &[usize]) {
        if !disks.is_empty() {
            disks.clone_into(&mut self.good_disks);
        }
    }

    /// Leads to [`Command::Ready`] or [`Command::Failed`], unless the container is released first.
    pub fn acquire(&mut self, job: Job, now: Instant) {
        let (container, launch) = (job.run.container, job.launch.clone());
        let (user, app) = (job.run.user.clone(), container.app);
        self.holds.insert(container, vec![None; launch.files.len()]);
        self.waiters.insert(container, Waiter { job, missing: launch.files.len() });
        for (index, file) in launch.files.iter().enumerate() {
            let key = Key::new(file, &user, app);
            if let Some(place) = self.copy_for(&key, app) {
                self.give(container, index, place);
            } else if let Some(cause) = self.recent_failure(&key, app, now) {
                return self.fail(container, index, &cause);
            } else {
                self.enlist(key, (container, index), &user, &launch);
            }
        }
        self.start_errands();
    }

    /// A container has ended, or is not to start.
    pub fn release(&mut self, container: ContainerId) {
        let Some(held) = self.holds.remove(&container) else { return };
        held.into_iter().flatten().for_each(|place| self.let_go(place));
        let Some(Waiter { job, .. }) = self.waiters.remove(&container) else { return };
        for file in &job.launch.files {
            self.withdraw(&Key::new(file, &job.run.user, container.app), container);
        }
        self.start_errands();
    }

    pub fn is_waiting(&self, container: ContainerId) -> bool {
        self.waiters.contains_key(&container)
    }

    /// An application is over, and has no container here.
    pub fn close(&mut self, app: AppId) {
        self.failures.remove(&app);
        self.entries.values_mut().for_each(|entry| entry.record.apps.retain(|&own| own != app));
        self.evict();
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    fn usable_copies(&self, key: &Key) -> impl DoubleEndedIterator<Item = Place> {
        let copies = self.shelves.get(key).into_iter().flat_map(|shelf| &shelf.copies);
        copies.copied().filter(|place| self.good_disks.contains(&place.disk))
    }

    fn copy_for(&self, key: &Key, app: AppId) -> Option<Place> {
        self.usable_copies(key).find(|place| self.entries[place].record.apps.contains(&app))
    }

    fn insert(&mut self, place: Place, record: Record, holders: usize) {
        let copies = &mut self.shelves.entry(record.key.clone()).or_default().copies;
        copies.insert(copies.partition_point(|older| *older < place), place);
        self.bytes += record.content.bytes;
        self.ticks += 1;
        self.entries.insert(place, Entry { record, holders, used: self.ticks });
    }

    fn entry(&mut self, place: Place) -> &mut Entry {
        self.entries.get_mut(&place).expect("an entry stays while it is held or shelved")
    }

    fn let_go(&mut self, place: Place) {
        self.ticks += 1;
        let now = self.ticks;
        let entry = self.entry(place);
        (entry.holders, entry.used) = (entry.holders - 1, now);
    }

    /// Gives a waiting container the file at `index` of its launch.
    fn give(&mut self, container: ContainerId, index: usize, place: Place) {
        let waiter = self.waiters.get_mut(&container).expect("only a waiter is on an errand");
        waiter.missing -= 1;
        let is_ready = waiter.missing == 0;
        self.entry(place).holders += 1;
        let held = self.holds.get_mut(&container).expect("a waiter has holds");
        held[index] = Some(place);
        if is_ready {
            let named = |&place: &Place| (place, self.entries[&place].record.content.name.clone());
            let places = held.iter().flatten().map(named).collect();
            let job = self.waiters.remove(&container).expect("it was just there").job;
            self.commands.push_back(Command::Ready(job, places));
        }
    }

    fn fail(&mut self, container: ContainerId, index: usize, cause: &str) {
        let Some(waiter) = self.waiters.get(&container) else { return };
        let name = &waiter.job.launch.files[index].name.0;
        let note = format!("cannot fetch {name:?}: {cause}");
        self.commands.push_back(Command::Failed(container, note));
        self.release(container);
    }
}
