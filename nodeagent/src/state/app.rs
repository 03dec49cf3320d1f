//! What a node remembers about an application, and when it forgets.

use super::devices::Share;
use super::{Command, Enrolment, Node, Now};
use creel_wire::agent::Held;
use creel_wire::hub::ConnId;
use creel_wire::node::{ContainerStatus, TaskKey};
use creel_wire::{AppId, Cause, Code, ContainerId, ContainerNumber, Error, Exit, Size, Usage};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// How long a forgotten application, or an ended container with no task key, is still known.
const STATUS_SECONDS: u32 = 60;
/// How long an application with nothing here keeps its fence: far longer than grants last.
const FENCE_SECONDS: u32 = 3600;

/// The part of an application's record that is stored.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    /// The latest attempt that has called. Earlier ones are refused.
    pub attempt: u16,
    /// Whether a container was accepted, so that the manager will say when to forget.
    pub ran: bool,
    pub finished: bool,
    /// Whether the driver has been told that it is finished and has no container left.
    pub closed: bool,
    pub forgotten: bool,
    /// The latest expiry among the used tokens whose records have been dropped.
    pub spent: u32,
    /// The highest number among them. A later grant is none of them, whatever the clocks have done.
    pub last_spent: u64,
    /// Of all its containers here.
    pub usage: Usage,
    /// From when the record is needless. There is no such time while it has logs or callers.
    pub lapses: Option<u32>,
}

impl Standing {
    fn spend(&mut self, number: ContainerNumber, container: &Container) {
        self.spent = self.spent.max(container.expires);
        self.last_spent = self.last_spent.max(number.0);
    }

    /// The time by which a container's token is judged. A clock that is set back must not revive a
    /// token whose record has been dropped.
    pub fn time_for(&self, number: ContainerNumber, now: Now) -> u32 {
        if number.0 > self.last_spent { now.unix } else { now.unix.max(self.spent) }
    }
}

#[derive(Debug, Default)]
pub struct App {
    pub standing: Standing,
    pub services: Vec<Enrolment>,
    /// Also the record of which tokens are used.
    pub containers: HashMap<ContainerNumber, Container>,
    pub tasks: HashMap<TaskKey, ContainerNumber>,
    /// How many of its containers have not ended.
    pub live: usize,
    pub peers: Vec<ConnId>,
    /// When its lapse is next looked at. One look serves however many callers come and go before it.
    pub review: Option<u32>,
    /// Ended tasks that watchers have yet to hear of.
    pub news: Vec<ContainerStatus>,
}

impl App {
    /// Forgets a task's key. Only an outcome can be forgotten: a running task keeps its key.
    pub fn forget(&mut self, task: &TaskKey) -> Option<(ContainerNumber, &Container)> {
        let number = *self.tasks.get(task)?;
        let container = self.containers.get_mut(&number).filter(|c| c.exit().is_some())?;
        container.forgotten = true;
        self.tasks.remove(task);
        Some((number, container))
    }

    /// Notes what a service was last told.
    pub fn enrol(&mut self, enrolment: Enrolment) {
        self.services.retain(|old| old.service != enrolment.service);
        self.services.push(enrolment);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Container {
    pub size: Size,
    pub gpus: Share,
    pub task: Option<TaskKey>,
    /// Whether its key is free again.
    pub forgotten: bool,
    pub master: bool,
    /// When its token expires.
    pub expires: u32,
    /// Whether the manager of the node's present membership knows it.
    pub owned: bool,
    /// What its application's usage counts of its CPU time.
    pub cpu_micros: u64,
    pub stage: Stage,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Waiting,
    Running,
    Stopping(Cause),
    Ended(Exit),
}

impl Container {
    pub fn exit(&self) -> Option<&Exit> {
        if let Stage::Ended(exit) = &self.stage { Some(exit) } else { None }
    }

    /// The key under which it is remembered.
    pub fn key(&self) -> Option<TaskKey> {
        self.task.filter(|_| !self.forgotten)
    }

    pub fn status(&self, container: ContainerNumber) -> ContainerStatus {
        ContainerStatus { container, task: self.task, exit: self.exit().cloned() }
    }

    pub fn held(&self, container: ContainerId) -> Held {
        Held { container, size: self.size, devices: self.gpus.devices, exit: self.exit().cloned() }
    }
}

/// A record that time alone makes needless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lapse {
    Container(ContainerId),
    App(AppId),
}

impl Node {
    pub(super) fn app(&mut self, id: AppId) -> &mut App {
        self.apps.entry(id).or_default()
    }

    /// For a change, which is then stored, and puts off the record's lapse.
    pub(super) fn standing(&mut self, id: AppId) -> &mut Standing {
        self.changes.apps.push(id);
        let standing = &mut self.app(id).standing;
        standing.lapses = None;
        standing
    }

    pub(super) fn finish_app(&mut self, id: AppId, now: Now) {
        self.standing(id).finished = true;
        self.kill_app(id, Cause::AppEnded, now);
        self.tidy(id, now);
    }

    pub(super) fn forget_app(&mut self, id: AppId, now: Now) {
        self.standing(id).forgotten = true;
        let app = &self.apps[&id];
        let why = || Error::new(Code::NotFound, format!("{id} is forgotten, with its logs"));
        self.commands.extend(app.peers.iter().map(|&conn| Command::Reject(conn, why())));
        self.finish_app(id, now);
    }

    /// Starts a membership afresh. What an earlier manager knew, nobody can ask for again.
    pub(super) fn disown(&mut self, cluster: u64, now: Now) {
        for (&id, app) in &mut self.apps {
            for (&number, container) in &mut app.containers {
                container.owned = false;
                self.changes.containers.push(ContainerId { app: id, number });
            }
        }
        self.changes.others.push(super::Record::Settled(self.reports.ends().count()));
        self.reports = Default::default();
        let mut old: Vec<AppId> =
            self.apps.keys().copied().filter(|id| id.cluster != cluster).collect();
        old.sort_unstable();
        old.into_iter().for_each(|id| self.forget_app(id, now));
    }

    /// Drops what a finished application no longer needs, once its last container has ended.
    pub(super) fn tidy(&mut self, id: AppId, now: Now) {
        let is_done = |app: &&mut App| app.standing.finished && app.live == 0;
        let Some(app) = self.apps.get_mut(&id).filter(is_done) else { return };
        app.containers.iter().for_each(|(&number, used)| app.standing.spend(number, used));
        (app.containers, app.tasks, app.services) = Default::default();
        let standing = &mut app.standing;
        if standing.ran && !std::mem::replace(&mut standing.closed, true) {
            self.commands.push_back(Command::CloseApp(id));
        }
        if standing.forgotten && std::mem::take(&mut standing.ran) {
            self.commands.push_back(Command::DeleteLogs(id));
        }
        self.changes.apps.push(id);
        self.may_lapse(id, now);
    }

    /// Arranges to drop a record about which no order will come. A time that is already set stands,
    /// or an agent that kept restarting would never be rid of it.
    pub(super) fn may_lapse(&mut self, id: AppId, now: Now) {
        let is_idle = |app: &&mut App| !app.standing.ran && app.peers.is_empty();
        let Some(App { standing, review, .. }) = self.apps.get_mut(&id).filter(is_idle) else {
            return;
        };
        let kept = if standing.forgotten { STATUS_SECONDS } else { FENCE_SECONDS };
        let time = *standing.lapses.get_or_insert(standing.spent.max(now.unix + kept));
        if review.is_none_or(|review| time < review) {
            *review = Some(time);
            self.lapses.push(Reverse((time, Lapse::App(id))));
        }
        self.changes.apps.push(id);
    }

    /// Arranges to drop an ended container's record, once its token could not start it again.
    pub(super) fn retire(&mut self, id: ContainerId, expires: u32, now: Now) {
        self.lapses.push(Reverse((expires.max(now.unix + STATUS_SECONDS), Lapse::Container(id))));
    }

    pub(super) fn drop_lapsed(&mut self, now: Now) {
        while let Some(&Reverse((_, lapse))) = self.lapses.peek().filter(|top| top.0.0 <= now.unix)
        {
            self.lapses.pop();
            match lapse {
                Lapse::Container(id) => {
                    if let Some(app) = self.apps.get_mut(&id.app)
                        && let Some(container) = app.containers.remove(&id.number)
                    {
                        app.standing.spend(id.number, &container);
                    }
                }
                Lapse::App(id) => {
                    let Some(app) = self.apps.get_mut(&id) else { continue };
                    app.review.take_if(|review| *review <= now.unix);
                    if app.standing.lapses.is_some_and(|time| time <= now.unix) {
                        self.apps.remove(&id);
                    } else {
                        self.may_lapse(id, now);
                    }
                }
            }
        }
        // A burst of applications must not leave its tables behind.
        if self.apps.len() < self.apps.capacity() / 8 {
            self.apps.shrink_to(2 * self.apps.len());
        }
        if self.lapses.len() < self.lapses.capacity() / 8 {
            self.lapses.shrink_to(2 * self.lapses.len());
        }
    }
}
