//! Errands: their order, how many run at once, and what follows from their ends.

use super::{Cache, Command, Fetch, Outcome, Shelf};
use crate::localize::entry::{Key, Place, Record};
use creel_wire::{AppId, ContainerId, Launch, User};
use hashbrown::HashMap;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// The most fetchers of all users together.
const MAX_FETCHES: usize = 64;
/// A retry deserves a fresh fetch, but thousands of tasks do not each. After this many failures
/// in a row, the last answers for a while.
const FRESH_TRIES: u32 = 4;
const FAILURE_LIFE: Duration = Duration::from_secs(10);

/// One application's wish for one file.
#[derive(Debug)]
pub struct Errand {
    app: AppId,
    user: User,
    launch: Rc<Launch>,
    /// Each container, with the file's index in its launch. Empty once it is abandoned.
    waiters: Vec<(ContainerId, usize)>,
    /// Where its fetcher writes, once it has one.
    place: Option<Place>,
}

#[derive(Debug)]
pub struct Failure {
    cause: String,
    count: u32,
    until: Instant,
}

/// Each user has a line and a share of fetchers, so a slow source holds up nobody else.
#[derive(Debug)]
pub struct Turns {
    share: usize,
    /// A file that no longer waits is passed over.
    lines: BTreeMap<User, VecDeque<Key>>,
    running: HashMap<Place, Running>,
}

#[derive(Debug)]
struct Running {
    key: Key,
    user: User,
    held: Option<Place>,
}

impl Turns {
    pub fn new(share: usize) -> Self {
        Self { share, lines: BTreeMap::new(), running: HashMap::new() }
    }

    /// The next file of the user who has the fewest under way.
    fn next(&mut self) -> Option<(User, Key)> {
        let load = |user| self.running.values().filter(|running| &running.user == user).count();
        let (least, user) = self.lines.keys().map(|user| (load(user), user)).min()?;
        let user = user.clone();
        if least >= self.share || self.running.len() >= MAX_FETCHES {
            return None;
        }
        let line = self.lines.get_mut(&user)?;
        let key = line.pop_front()?;
        if line.is_empty() {
            self.lines.remove(&user);
        }
        Some((user, key))
    }
}

impl Cache {
    /// The fetcher that was to fill `place` has exited.
    pub fn handle_fetched(&mut self, place: Place, outcome: Outcome, now: Instant) {
        let Running { key, held, .. } = self.turns.running.remove(&place).expect("it ran");
        let errands = &mut self.shelf(&key).errands;
        let mut errand = errands.pop_front().expect("its own");
        let app = errand.app;
        let mut waiters = std::mem::take(&mut errand.waiters);
        if matches!(outcome, Outcome::Interrupted) && !waiters.is_empty() {
            errands.push_front(Errand {
                waiters: std::mem::take(&mut waiters),
                place: None,
                ..errand
            });
        }
        self.line_up(&key);
        held.into_iter().for_each(|held| self.let_go(held));
        let is_new = matches!(outcome, Outcome::Fetched(_));
        let found = match outcome {
            Outcome::Kept => held.ok_or_else(|| "its fetcher made nothing".to_owned()),
            Outcome::Fetched(content) => {
                self.insert(place, Record { key: key.clone(), content, apps: Vec::new() }, 0);
                Ok(place)
            }
            Outcome::Failed(cause) => Err(cause),
            Outcome::Interrupted => Err(String::new()),
        };
        self.commands.extend((!is_new).then_some(Command::Delete(place)));
        match found {
            // Its application may be closed by now.
            _ if waiters.is_empty() => {}
            Ok(place) => {
                self.entry(place).record.apps.push(app);
                self.failures.get_mut(&app).and_then(|failures| failures.remove(&key));
                waiters.into_iter().for_each(|(id, index)| self.give(id, index, place));
            }
            Err(cause) => {
                waiters.into_iter().for_each(|(id, index)| self.fail(id, index, &cause));
                let failures = self.failures.entry(app).or_default();
                let count = failures.get(&key).map_or(0, |last| last.count) + 1;
                failures.insert(key.clone(), Failure { cause, count, until: now + FAILURE_LIFE });
            }
        }
        self.drop_if_bare(&key);
        self.start_errands();
        if is_new {
            self.evict();
        }
    }

    pub(super) fn recent_failure(&self, key: &Key, app: AppId, now: Instant) -> Option<String> {
        let failure = self.failures.get(&app)?.get(key)?;
        (failure.count >= FRESH_TRIES && now < failure.until).then(|| failure.cause.clone())
    }

    pub(super) fn enlist(
        &mut self,
        key: Key,
        waiter: (ContainerId, usize),
        user: &User,
        launch: &Rc<Launch>,
    ) {
        let (app, errands) =
            (waiter.0.app, &mut self.shelves.entry(key.clone()).or_default().errands);
        if let Some(errand) = errands.iter_mut().find(|e| e.app == app && !e.waiters.is_empty()) {
            return errand.waiters.push(waiter);
        }
        let (user, launch) = (user.clone(), launch.clone());
        errands.push_back(Errand { app, user, launch, waiters: vec![waiter], place: None });
        if errands.len() == 1 {
            self.line_up(&key);
        }
    }

    /// Takes a container off its errand for this file, and drops an errand that nobody wants.
    pub(super) fn withdraw(&mut self, key: &Key, container: ContainerId) {
        let Some(Shelf { errands, .. }) = self.shelves.get_mut(key) else { return };
        let is_its = |errand: &Errand| errand.app == container.app && !errand.waiters.is_empty();
        let Some(at) = errands.iter().position(is_its) else { return };
        errands[at].waiters.retain(|&(id, _)| id != container);
        match (errands[at].waiters.is_empty(), errands[at].place) {
            (false, _) => {}
            (true, Some(place)) => self.commands.push_back(Command::Abandon(place)),
            (true, None) => {
                errands.remove(at);
                if at == 0 {
                    self.line_up(key);
                }
                self.drop_if_bare(key);
            }
        }
    }

    pub(super) fn start_errands(&mut self) {
        while let Some((user, key)) = self.turns.next() {
            let place = Place { number: self.ticks + 1, disk: self.next_disk() };
            let held = self.usable_copies(&key).next_back();
            let first = self.shelves.get_mut(&key).and_then(|shelf| shelf.errands.front_mut());
            let Some(errand) = first.filter(|e| e.place.is_none() && e.user == user) else {
                continue;
            };
            (errand.place, self.ticks) = (Some(place), place.number);
            let (app, launch) = (errand.app, errand.launch.clone());
            self.turns
                .running
                .insert(place, Running { key: key.clone(), user: user.clone(), held });
            let held = held.map(|held| {
                let entry = self.entry(held);
                entry.holders += 1;
                (held, entry.record.clone())
            });
            let fetch = Fetch { key, app, user, launch, place, held };
            self.commands.push_back(Command::Fetch(fetch.into()));
        }
    }

    /// The good disk with the fewest fetchers at work, and then the fewest cached bytes.
    fn next_disk(&self) -> usize {
        if let [only] = self.good_disks[..] {
            return only;
        }
        let load = |&disk: &usize| {
            let entries = self.entries.iter().filter(|(place, _)| place.disk == disk);
            let bytes: u64 = entries.map(|(_, entry)| entry.record.content.bytes).sum();
            (self.turns.running.keys().filter(|place| place.disk == disk).count(), bytes)
        };
        self.good_disks.iter().copied().min_by_key(load).expect("a node has a disk")
    }

    /// Puts a file in the line of the user whose errand for it is next.
    fn line_up(&mut self, key: &Key) {
        if let Some(errand) = self.shelves[key].errands.front() {
            self.turns.lines.entry(errand.user.clone()).or_default().push_back(key.clone());
        }
    }

    pub(super) fn shelf(&mut self, key: &Key) -> &mut Shelf {
        self.shelves.get_mut(key).expect("a shelf stays while it has a copy or an errand")
    }

    pub(super) fn drop_if_bare(&mut self, key: &Key) {
        let is_bare = |shelf: &Shelf| shelf.copies.is_empty() && shelf.errands.is_empty();
        if self.shelves.get(key).is_some_and(is_bare) {
            self.shelves.remove(key);
        }
    }
}
