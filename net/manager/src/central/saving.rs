//! Storing changes, in numbered *rounds*. One is with the store at a time, and whatever changes
//! meanwhile goes in the next, as it then stands.
//!
//! A round is two batches. New submissions have their own, which a full store refuses. The other is
//! never refused, and waits if even the store's reserve is spent.

use super::records::{self, AppRecord, encode, key};
use super::{Central, Command};
use crate::clock::Now;
use creel_store::Batch;
use creel_wire::{Code, Error};
use hashbrown::{HashMap, HashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::time::Duration;

/// How long a change that nothing waits for may wait for company.
const LEISURE: Duration = Duration::from_secs(1);
/// A round that takes this long may be waiting for room, which an empty batch then finds out.
const PROBE_AFTER: Duration = Duration::from_millis(500);

/// How much rests on a change to an application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Nothing: masters and agents would report it again.
    Leisurely,
    /// Nothing, but it should not be lost for long.
    Prompt,
    /// What the application's master and nodes are told.
    Private,
    /// That, and every reply and notice.
    Public,
}

#[derive(Debug)]
struct Flight {
    /// The number of its batch of changes, until that is durable.
    changes: Option<u64>,
    /// Likewise for its submissions, with their applications.
    submissions: Option<(u64, BTreeSet<u32>)>,
    probe_at: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Saving {
    /// How many rounds have begun, and how many of them are durable.
    begun: u64,
    pub durable: u64,
    flight: Option<Flight>,
    batches: u64,
    /// The rounds that replies, all commands, and each application's commands must wait for.
    pub public_round: u64,
    pub cluster_round: u64,
    pub app_rounds: HashMap<u32, u64>,
    /// By the round that they wait for.
    pub held: BTreeMap<u64, Vec<Command>>,
    /// What the next round stores.
    submitted: BTreeSet<u32>,
    apps: BTreeSet<u32>,
    checkpoints: BTreeSet<u32>,
    pub queues: bool,
    pub keys: bool,
    pub stored_names: [usize; records::NAMES.len()],
    is_urgent: bool,
    due: Option<Duration>,
    /// The next round waits until this application's desk has tried to grant its master, so that one
    /// write to the disk serves both the submission and the launch.
    pub lingers_for: Option<u32>,
    /// The refused submissions that have yet to drain.
    pub withdrawn: HashSet<u32>,
    /// Why the store takes nothing at all, while that is so.
    pub blocked: Option<Error>,
}

impl Saving {
    /// The round that will store a change made now.
    pub fn next_round(&self) -> u64 {
        self.begun + 1
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.flight.as_ref().map_or(self.due, |flight| Some(flight.probe_at))
    }
}

impl Central {
    /// Notes that an application's record has changed, or that it is forgotten.
    pub(super) fn save(&mut self, app: u32, urgency: Urgency) {
        let saving = &mut self.saving;
        if saving.withdrawn.contains(&app) {
            return;
        }
        saving.apps.insert(app);
        saving.is_urgent |= urgency >= Urgency::Prompt;
        if urgency >= Urgency::Private {
            saving.app_rounds.insert(app, saving.next_round());
        }
        if urgency == Urgency::Public {
            saving.public_round = saving.next_round();
        }
    }

    pub(super) fn save_submission(&mut self, number: u32) {
        let app = &self.apps.table[&number];
        let is_alone = self.saving.flight.is_none() && self.saving.submitted.is_empty();
        if is_alone && app.seat.running && app.master.is_some() {
            self.saving.lingers_for = Some(number);
        }
        self.saving.submitted.insert(number);
        self.save(number, Urgency::Public);
    }

    pub(super) fn save_checkpoint(&mut self, app: u32) {
        self.saving.checkpoints.insert(app);
        self.save(app, Urgency::Private);
    }

    /// Has the next round store all that has changed. Returns the round that leaves nothing unstored.
    pub fn hurry(&mut self) -> u64 {
        (self.saving.is_urgent, self.saving.lingers_for) = (true, None);
        self.saving.begun + u64::from(self.has_changes())
    }

    /// Whether nodes, names, keys, queues or tokens have changed since the last round began.
    pub(super) fn has_cluster_changes(&self) -> bool {
        self.saving.queues
            || self.saving.keys
            || !self.tokens.changed.is_empty()
            || !self.nodes.changed.is_empty()
            || self.nodes.name_lists().map(<[_]>::len) != self.saving.stored_names
    }

    fn has_changes(&self) -> bool {
        !self.saving.apps.is_empty() || self.has_cluster_changes()
    }

    /// Begins a round if one is due. Call it at the end of each turn.
    pub fn save_changes(&mut self, now: Now) {
        if let Some(flight) = &mut self.saving.flight {
            if flight.probe_at <= now.uptime {
                flight.probe_at = now.uptime + PROBE_AFTER;
                self.store(Batch::new_work());
            }
            return;
        }
        if !self.has_changes() || self.saving.lingers_for.is_some() {
            return;
        }
        let is_due = *self.saving.due.get_or_insert(now.uptime + LEISURE) <= now.uptime;
        if !(is_due || self.saving.is_urgent || self.has_cluster_changes()) {
            return;
        }
        (self.saving.begun, self.saving.due, self.saving.is_urgent) =
            (self.saving.begun + 1, None, false);
        let (mut changes, mut submissions) = (self.cluster_changes(), Batch::new_work());
        let (submitted, checkpoints) =
            (take(&mut self.saving.submitted), take(&mut self.saving.checkpoints));
        for number in take(&mut self.saving.apps) {
            let is_new = submitted.contains(&number);
            let batch = if is_new { &mut submissions } else { &mut changes };
            self.write_app(number, is_new, checkpoints.contains(&number), batch);
            self.write_following(number, batch);
        }
        if !submitted.is_empty() {
            submissions.put(records::LAST, encode(&self.apps.last_number));
        }
        let changes = (!changes.is_empty()).then(|| self.store(changes));
        let submissions = (!submissions.is_empty()).then(|| (self.store(submissions), submitted));
        self.saving.flight =
            Some(Flight { changes, submissions, probe_at: now.uptime + PROBE_AFTER });
    }

    fn store(&mut self, batch: Batch) -> u64 {
        self.saving.batches += 1;
        self.commands.push(Command::Store(self.saving.batches, batch));
        self.saving.batches
    }

    fn cluster_changes(&mut self) -> Batch {
        let has_keys = take(&mut self.saving.keys);
        let mut batch = if has_keys { self.identity.record(&self.config) } else { Batch::new() };
        let lists = records::NAMES.iter().zip(self.nodes.name_lists());
        for ((kind, names), stored) in lists.zip(&mut self.saving.stored_names) {
            for (number, name) in names.iter().enumerate().skip(*stored) {
                batch.put(key(kind, number as u32), encode(&&**name));
            }
            *stored = names.len();
        }
        for id in take(&mut self.nodes.changed) {
            batch.put(key(records::NODE, id.0), encode(&self.nodes.table[&id]));
        }
        if !self.tokens.changed.is_empty() {
            batch.put(records::LAST_TOKEN, encode(&self.tokens.last_id));
        }
        for id in take(&mut self.tokens.changed) {
            match self.tokens.table.get(&id) {
                Some(token) => batch.put(key(records::TOKEN, id), encode(token)),
                None => batch.delete(key(records::TOKEN, id)),
            };
        }
        if take(&mut self.saving.queues) {
            batch.put(records::QUEUES, encode(&self.queues.overrides()));
        }
        if !batch.is_empty() {
            self.saving.cluster_round = self.saving.begun;
        }
        batch
    }

    fn write_app(&self, number: u32, is_new: bool, has_checkpoint: bool, batch: &mut Batch) {
        let [record, kit, checkpoint, reserved] =
            [records::APP, records::KIT, records::CHECKPOINT, records::RESERVED]
                .map(|kind| key(kind, number));
        if let Some(reservation) = self.apps.reserved.table.get(&number) {
            batch.put(reserved, encode(reservation));
            batch.put(records::LAST, encode(&self.apps.last_number));
            return;
        } else if is_new || !self.apps.table.contains_key(&number) {
            batch.delete(reserved);
        }
        let Some(app) = self.apps.table.get(&number) else {
            batch.delete(record).delete(kit).delete(checkpoint);
            return;
        };
        let leaf = &self.queues[app.seat.queue];
        let (queue, queue_is_made) =
            (leaf.config.path.clone(), leaf.is_made && !leaf.config.stopped);
        batch.put(
            record,
            encode(&AppRecord { app, queue, queue_is_made, has_started: app.seat.running }),
        );
        if app.is_decided() {
            batch.delete(kit);
        } else if is_new {
            batch.put(kit, encode(&app.kit));
        }
        if app.kit.checkpoint.is_empty() {
            if has_checkpoint || app.is_decided() {
                batch.delete(checkpoint);
            }
        } else if has_checkpoint || is_new {
            batch.put(checkpoint, encode(&serde_bytes::Bytes::new(&app.kit.checkpoint)));
        }
    }

    /// The batch with this number is durable, and so is every earlier one that was not refused.
    pub fn on_stored(&mut self, batch: u64) {
        let Some(flight) = &mut self.saving.flight else { return };
        flight.changes.take_if(|number| *number <= batch);
        flight.submissions.take_if(|(number, _)| *number <= batch);
        self.end_round();
    }

    /// The store had no room for the batch of new work with this number.
    pub fn on_refused(&mut self, batch: u64, cause: &creel_store::Error) {
        let Some(flight) = &mut self.saving.flight else { return };
        let error = Error::new(Code::Unavailable, format!("the application is refused: {cause}"));
        let own = flight.submissions.take_if(|(number, _)| *number == batch);
        let mut refused = own.map(|(_, apps)| apps).unwrap_or_default();
        if flight.changes.is_some_and(|number| number < batch) && refused.is_empty() {
            if self.saving.blocked.replace(error.clone()).is_none() {
                tracing::warn!("applications cannot end or change until there is room: {cause}");
            }
            refused = take(&mut self.saving.submitted);
        }
        for app in refused {
            self.saving.apps.remove(&app);
            self.withdraw(app, error.clone());
        }
        self.end_round();
    }

    fn end_round(&mut self) {
        let is_over =
            |flight: &mut Flight| flight.changes.is_none() && flight.submissions.is_none();
        if self.saving.flight.take_if(is_over).is_some() {
            (self.saving.durable, self.saving.blocked) = (self.saving.begun, None);
            self.release_commands();
        }
    }
}
