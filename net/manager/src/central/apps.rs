//! The record of applications.

use super::Central;
use super::following::Following;
use super::footprints::Footprint;
use super::reservations::Reservations;
use super::time_limits::Start;
use super::usage::{Booked, Meter};
use crate::bounds::{Limits, Need};
use crate::clock::Now;
use crate::message::{Berth, Opening};
use crate::queues::Seat;
use creel_wire::client::{Acls, AppState, AttemptReport, AttemptState, MasterSpec};
use creel_wire::master::Survivor;
use creel_wire::token::Grantee;
use creel_wire::{AppId, Code, ContainerNumber, Error, NodeId, Outcome, Size, User};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

/// It is stored as it stands, but for what is skipped, so a new field needs a default.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct App {
    pub id: AppId,
    #[serde(skip)]
    pub engine: creel_engine::AppId,
    pub nonce: u64,
    pub name: String,
    pub kind: String,
    #[serde(default)]
    pub tags: Vec<String>,
    pub user: User,
    #[serde(skip, default = "no_seat")]
    pub seat: Seat,
    #[serde(skip)]
    pub limits: Limits,
    pub asked: Asked,
    pub priority: i16,
    /// That of its master, and unless it has an `ask_label`, of asks that name none.
    pub label: u16,
    #[serde(default)]
    pub ask_label: Option<u16>,
    /// The labels that its masters have had numbered.
    pub other_labels: BTreeSet<u16>,
    pub time_limit: Option<Duration>,
    /// When its first master started.
    pub started: Option<Start>,
    /// The size of its master, unless its submitter runs that.
    pub master: Option<Size>,
    /// The container of its last attempt's master, once that has been granted.
    pub launched: Option<Survivor>,
    /// What it has said that it will ask for.
    #[serde(with = "super::records::needs")]
    pub announced: Vec<Need>,
    /// The applications that must still succeed before it starts.
    #[serde(default)]
    pub after: BTreeSet<u32>,
    pub acls: Acls,
    #[serde(default)]
    pub polls: bool,
    pub state: AppState,
    /// What it becomes once it has finished `Finishing`.
    pub outcome: AppState,
    pub progress: f32,
    pub exit_code: Option<i32>,
    pub diagnostics: String,
    pub submitted_ms: u64,
    #[serde(default)]
    pub submitted_from: Option<std::net::IpAddr>,
    /// The delegation token that it was submitted with, which is renewed while it lasts.
    #[serde(default)]
    pub token: Option<u64>,
    pub finished_ms: Option<u64>,
    pub tracking_url: Option<String>,
    pub attempts: Vec<AttemptReport>,
    /// How many more of its master's failures it can take, the next included.
    pub failures_left: u16,
    /// Where its containers have started.
    pub nodes: BTreeSet<NodeId>,
    pub tasks: Option<u64>,
    pub meter: Meter,
    #[serde(default)]
    pub booked: Booked,
    /// How many containers have started and ended.
    #[serde(default)]
    pub endings: u64,
    /// How the containers that its masters started have ended.
    pub outcomes: BTreeMap<Outcome, u64>,
    /// What its masters start from. It is large, so it goes when the outcome is decided, but for the
    /// checkpoint of one that has not succeeded.
    #[serde(skip)]
    pub kit: Kit,
    /// The bytes that it counts for in its user's footprint.
    #[serde(skip)]
    pub weight: u64,
}

/// What its user chose, which goes with it to another queue. The rest is each queue's default.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Asked {
    pub priority: Option<i16>,
    pub time_limit: Option<Duration>,
    pub label: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Kit {
    pub master: Option<MasterSpec>,
    #[serde(with = "serde_bytes")]
    pub payload: Vec<u8>,
    #[serde(skip)]
    pub checkpoint: Vec<u8>,
}

fn no_seat() -> Seat {
    Seat { queue: crate::queues::ROOT, user: creel_engine::UserId(0), running: false }
}

impl App {
    /// Drops what its outcome has made needless.
    pub fn shed_kit(&mut self) {
        let checkpoint = std::mem::take(&mut self.kit).checkpoint;
        if self.outcome != AppState::Succeeded {
            self.kit.checkpoint = checkpoint;
        }
    }

    pub fn is_decided(&self) -> bool {
        !matches!(self.state, AppState::Accepted | AppState::Running)
    }

    /// Notes the end of its last attempt, if it has had one.
    pub fn close_attempt(&mut self, now: Now) {
        if let Some(last) = self.attempts.last_mut() {
            last.finished_ms = Some(now.unix_ms());
        }
    }

    /// Whether a container is that of one of its masters.
    pub fn is_master(&self, container: ContainerNumber) -> bool {
        self.master.is_some() && container.counter() == 1
    }

    /// Its attempt with this number, if that still lasts.
    pub fn live_attempt(&mut self, attempt: u16) -> Option<&mut AttemptReport> {
        use AttemptState::{Launched, Running, Scheduled};
        let last = self.attempts.last_mut();
        last.filter(|last| {
            last.attempt == attempt && matches!(last.state, Scheduled | Launched | Running)
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Apps {
    pub table: BTreeMap<u32, App>,
    pub last_number: u32,
    pub reserved: Reservations,
    pub following: HashMap<u32, Following>,
    /// Oldest ending first.
    pub finished: VecDeque<u32>,
    /// How many have ended in each way since this manager started.
    pub ended: BTreeMap<AppState, u64>,
    pub by_nonce: HashMap<(User, u64), u32>,
    /// The unfinished ones.
    pub by_engine: HashMap<creel_engine::AppId, u32>,
    /// Each unfinished application with each that is to start after it.
    pub followers: BTreeSet<(u32, u32)>,
    /// Each port that an unfinished one may have a page on, with its number.
    pub pages: BTreeSet<(u16, u32)>,
    /// Each user's latest.
    pub latest: HashMap<User, u32>,
    pub footprints: HashMap<User, Footprint>,
}

impl Apps {
    pub fn unfinished(&self) -> usize {
        self.table.len() - self.finished.len()
    }

    /// An application one of whose attempts has this number and still lasts.
    pub fn with_attempt(&mut self, app: u32, attempt: u16) -> Option<&mut App> {
        self.table.get_mut(&app).and_then(|app| app.live_attempt(attempt).is_some().then_some(app))
    }
}

impl Central {
    pub(super) fn opening(&self, number: u32, keep_containers: bool) -> Opening {
        let App { engine, ref user, seat, polls, .. } = self.apps.table[&number];
        let (grantee, berth) = (Grantee::new(number, user), self.berth(number));
        Opening { engine, user: seat.user, grantee, berth, keep_containers, polls }
    }

    /// The number of the application that an id, a tail of an id, or `last` names.
    ///
    /// Digits alone are the whole number, so `1` never means `0011`.
    pub fn find_app(&self, user: &User, text: &str) -> Result<u32, Error> {
        let digits = text.rsplit('_').next().and_then(|digits| digits.parse::<u32>().ok());
        let number = if text == "last" { self.apps.latest.get(user).copied() } else { digits };
        let in_cluster =
            |&number: &u32| !text.contains('_') || self.app_id(number).to_string().ends_with(text);
        let message = match number.filter(in_cluster) {
            Some(number) if self.apps.table.contains_key(&number) => return Ok(number),
            Some(number) if self.apps.reserved.table.contains_key(&number) => {
                format!("{} has not been submitted", self.app_id(number))
            }
            Some(number) if (1..=self.apps.last_number).contains(&number) => format!(
                "{} is forgotten: the manager remembers its last {} finished applications",
                self.app_id(number),
                self.config.max_finished_apps
            ),
            _ if text == "last" => format!("{} has submitted no application", user.name),
            _ => format!("there is no application {text:?}"),
        };
        Err(Error::new(Code::NotFound, message))
    }

    pub(super) fn berth(&self, number: u32) -> Berth {
        let App { seat, limits, label, ask_label, .. } = &self.apps.table[&number];
        Berth {
            queue: self.queues[seat.queue].engine,
            limits: limits.clone(),
            label: *label,
            ask_label: ask_label.unwrap_or(*label),
        }
    }

    /// The user of a remembered application.
    pub fn owner(&self, number: u32) -> &User {
        &self.apps.table[&number].user
    }

    pub fn checkpoint_of(&self, number: u32) -> serde_bytes::ByteBuf {
        self.apps.table[&number].kit.checkpoint.clone().into()
    }

    /// The path of a remembered application's queue.
    pub fn queue_of(&self, number: u32) -> &str {
        &self.queues[self.apps.table[&number].seat.queue].config.path
    }
}
