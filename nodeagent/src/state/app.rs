//! What a node remembers about an application, and when it forgets.

use super::devices::Share;
use super::{Command, Node, Now};
use creel_wire::hub::ConnId;
use creel_wire::node::{ContainerStatus, TaskKey};
use creel_wire::{AppId, Cause, Code, ContainerId, ContainerNumber, Error, Exit, Size};
use hashbrown::HashMap;
use std::cmp::Reverse;

/// How long a forgotten application, or an ended container with no task key, is still known.
const STATUS_SECONDS: u32 = 60;
/// How long an application with nothing here keeps its fence: far longer than grants last.
const FENCE_SECONDS: u32 = 3600;

#[derive(Debug, Default)]
pub struct App {
    /// The latest attempt that has called. Earlier ones are refused.
    pub attempt: u16,
    /// Whether a container was accepted, so that the manager will say when to forget.
    pub ran: bool,
    pub finished: bool,
    /// Whether the driver has been told that it is finished and has no container left.
    pub closed: bool,
    pub forgotten: bool,
    /// Also the record of which tokens are used.
    pub containers: HashMap<ContainerNumber, Container>,
    pub tasks: HashMap<TaskKey, ContainerNumber>,
    /// How many of its containers have not ended.
    pub live: usize,
    pub peers: Vec<ConnId>,
    /// Ended tasks that watchers have yet to hear of.
    pub news: Vec<ContainerStatus>,
    /// From when the record is needless, if nothing has run and nobody is connected.
    lapses: u32,
}

#[derive(Debug)]
pub struct Container {
    pub size: Size,
    pub gpus: Share,
    pub task: Option<TaskKey>,
    /// When its token expires.
    pub expires: u32,
    /// Whether the manager of the node's present membership knows it.
    pub owned: bool,
    pub stage: Stage,
}

#[derive(Debug)]
pub enum Stage {
    Waiting,
    Running,
    Stopping(Cause),
    Ended(Exit),
}

impl Container {
    pub fn status(&self, container: ContainerNumber) -> ContainerStatus {
        let exit = if let Stage::Ended(exit) = &self.stage { Some(exit.clone()) } else { None };
        ContainerStatus { container, task: self.task, exit }
    }
}

/// A record that time alone makes needless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lapse {
    Container(ContainerId),
    App(AppId),
}

impl Node {
    pub(super) fn finish_app(&mut self, id: AppId, now: Now) {
        self.apps.entry(id).or_default().finished = true;
        self.kill_app(id, Cause::AppEnded, now);
        self.tidy(id, now);
    }

    pub(super) fn forget_app(&mut self, id: AppId, now: Now) {
        let app = self.apps.entry(id).or_default();
        app.forgotten = true;
        let why = || Error::new(Code::NotFound, format!("{id} is forgotten, with its logs"));
        self.commands.extend(app.peers.iter().map(|&conn| Command::Reject(conn, why())));
        self.finish_app(id, now);
    }

    /// Starts a membership afresh. What an earlier manager knew, nobody can ask for again.
    pub(super) fn disown(&mut self, cluster: u64, now: Now) {
        let containers = self.apps.values_mut().flat_map(|app| app.containers.values_mut());
        containers.for_each(|container| container.owned = false);
        let old: Vec<AppId> =
            self.apps.keys().copied().filter(|id| id.cluster != cluster).collect();
        old.into_iter().for_each(|id| self.forget_app(id, now));
    }

    /// Drops what a finished application no longer needs, once its last container has ended.
    pub(super) fn tidy(&mut self, id: AppId, now: Now) {
        let Some(app) = self.apps.get_mut(&id).filter(|app| app.finished && app.live == 0) else {
            return;
        };
        (app.containers, app.tasks) = Default::default();
        if app.ran && !std::mem::replace(&mut app.closed, true) {
            self.commands.push_back(Command::CloseApp(id));
        }
        if app.forgotten && std::mem::take(&mut app.ran) {
            self.commands.push_back(Command::DeleteLogs(id));
        }
        self.may_lapse(id, now);
    }

    /// Arranges to drop a record about which no order will come.
    pub(super) fn may_lapse(&mut self, id: AppId, now: Now) {
        if let Some(app) = self.apps.get_mut(&id).filter(|app| !app.ran) {
            app.lapses = now.unix + if app.forgotten { STATUS_SECONDS } else { FENCE_SECONDS };
            self.lapses.push(Reverse((app.lapses, Lapse::App(id))));
        }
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
                    if let Some(app) = self.apps.get_mut(&id.app) {
                        app.containers.remove(&id.number);
                    }
                }
                Lapse::App(id) => {
                    let idle =
                        |app: &App| !app.ran && app.peers.is_empty() && app.lapses <= now.unix;
                    if self.apps.get(&id).is_some_and(idle) {
                        self.apps.remove(&id);
                    }
                }
            }
        }
    }
}
