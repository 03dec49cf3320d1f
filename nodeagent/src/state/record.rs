//! What the next agent must know, and how it takes up from there.
//!
//! Every change that the node has acted on or spoken of is a [`Record`]. The driver stores a turn's
//! records before it launches or sends anything, so the next agent contradicts nothing that this
//! one has said. Launches are not stored: a container that had no process yet is lost, and its
//! master asks for another.

use super::app::{App, Container, Stage, Standing};
use super::{Command, Node, Now};
use creel_wire::agent::Held;
use creel_wire::logs::Role;
use creel_wire::node::TaskKey;
use creel_wire::{AppId, Cause, ContainerId, Exit, User};
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

const RESTARTED: &str = "its agent restarted, and found no process of it";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    App(AppId, Standing),
    Container(ContainerId, Container),
    /// The master no longer needs these outcomes.
    Forgotten(AppId, Vec<TaskKey>),
    Service(Enrolment),
    /// An end that the manager must hear of.
    Owed(Held),
    /// It has heard of this many of the oldest.
    Settled(usize),
}

impl Record {
    /// For an application that has left logs. Should the journal be lost, they are then still kept
    /// until the manager says otherwise.
    pub fn has_run(app: AppId) -> Self {
        Self::App(app, Standing { ran: true, ..Standing::default() })
    }
}

/// An application's use of an auxiliary service.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enrolment {
    pub app: AppId,
    pub user: User,
    pub service: String,
    pub data: ByteBuf,
}

/// What has changed since the records were last taken.
#[derive(Debug, Default)]
pub struct Changes {
    pub apps: Vec<AppId>,
    pub containers: Vec<ContainerId>,
    pub others: Vec<Record>,
}

/// What an earlier agent has left on the node.
#[derive(Debug, Default)]
pub struct Inheritance {
    /// Each with whether it is closed.
    pub apps: Vec<(AppId, bool)>,
    /// Those that keepers hold, whether or not they still run.
    pub containers: Vec<(ContainerId, Role)>,
}

impl Node {
    /// The records of what has changed.
    pub fn take_records(&mut self) -> Vec<Record> {
        let Changes { mut apps, mut containers, others } = std::mem::take(&mut self.changes);
        apps.sort_unstable();
        apps.dedup();
        containers.sort_unstable();
        containers.dedup();
        let app = |id| Some(Record::App(id, self.apps.get(&id)?.standing));
        let container = |id: ContainerId| {
            Some(Record::Container(id, self.apps.get(&id.app)?.containers.get(&id.number)?.clone()))
        };
        let apps = apps.into_iter().filter_map(app);
        apps.chain(containers.into_iter().filter_map(container)).chain(others).collect()
    }

    /// Records that stand for all so far.
    pub fn snapshot(&mut self) -> Vec<Record> {
        self.changes = Changes::default();
        let mut records = Vec::new();
        for (&id, app) in &self.apps {
            records.push(Record::App(id, app.standing));
            records.extend(app.services.iter().cloned().map(Record::Service));
            records.extend(app.containers.iter().map(|(&number, container)| {
                Record::Container(ContainerId { app: id, number }, container.clone())
            }));
        }
        records.extend(self.reports.ends().cloned().map(Record::Owed));
        records
    }

    /// Takes up from an earlier agent's records, of whose containers keepers still hold `adopted`.
    pub fn recover(
        &mut self,
        records: Vec<Record>,
        adopted: &[ContainerId],
        now: Now,
    ) -> Inheritance {
        records.into_iter().for_each(|record| self.replay(record));
        let (kept, mut left) = (HashSet::<_>::from_iter(adopted), Inheritance::default());
        let mut ids: Vec<AppId> = self.apps.keys().copied().collect();
        ids.sort_unstable();
        for id in ids {
            let app = self.app(id);
            let Standing { ran, closed, finished, .. } = app.standing;
            if !ran {
                // Any containers and services in the journal are from before it was forgotten.
                *app = App { standing: app.standing, ..App::default() };
                self.may_lapse(id, now);
                continue;
            }
            left.apps.extend(ran.then_some((id, closed)));
            let mut containers = Vec::from_iter(app.containers.clone());
            containers.sort_unstable_by_key(|&(number, _)| number);
            app.live =
                containers.iter().filter(|(_, container)| container.exit().is_none()).count();
            let services = if finished { Vec::new() } else { app.services.clone() };
            self.commands.extend(services.into_iter().map(Command::Enrol));
            for (number, container) in containers {
                let id = ContainerId { app: id, number };
                let is_kept = kept.contains(&id) && container.exit().is_none();
                let role = Role::new(container.task.map(|key| key.index), container.master);
                left.containers.extend(is_kept.then_some((id, role)));
                self.take_up(id, &container, is_kept, now);
            }
            self.tidy(id, now);
            self.may_lapse(id, now);
        }
        self.drop_lapsed(now);
        // Nobody would hear of their ends. Most have ended, and are only their keepers' last.
        let known = HashSet::<_>::from_iter(left.containers.iter().map(|&(id, ..)| id));
        self.commands
            .extend(adopted.iter().filter(|id| !known.contains(*id)).map(|&id| Command::Stop(id)));
        left
    }

    fn replay(&mut self, record: Record) {
        match record {
            Record::App(id, standing) => self.app(id).standing = standing,
            Record::Container(id, container) => {
                let app = self.app(id.app);
                app.tasks.extend(container.key().map(|key| (key, id.number)));
                app.containers.insert(id.number, container);
            }
            Record::Forgotten(id, tasks) => {
                for task in &tasks {
                    self.app(id).forget(task);
                }
            }
            Record::Service(enrolment) => self.app(enrolment.app).enrol(enrolment),
            Record::Owed(held) => self.reports.ended(held),
            Record::Settled(count) => self.reports.drop_oldest(count),
        }
    }

    fn take_up(&mut self, id: ContainerId, container: &Container, is_kept: bool, now: Now) {
        match container.stage {
            Stage::Ended(_) if container.key().is_none() => self.retire(id, container.expires, now),
            Stage::Ended(_) => {}
            Stage::Running | Stage::Stopping(_) if is_kept => {
                self.occupy(container.size, container.gpus);
                // The last agent may have died before it told the keeper.
                self.commands.push_back(match container.stage {
                    Stage::Running => Command::Resize(id, container.size),
                    _ => Command::Stop(id),
                });
            }
            _ => self.end(id, Exit::unseen(Cause::NodeLost, RESTARTED), now),
        }
    }
}
