//! The state machines with no thread or socket, where a test can be any user. In a `Rig` the tests
//! speak for the desks, and a `World` has real ones.

mod access;
mod closed;
mod crash;
mod finished;
mod gangs;
mod gate;
mod keys;
mod labels;
mod limits;
mod moves;
mod outcomes;
mod placement;
mod polling;
mod preemption;
mod refresh;
mod rejoin;
mod reservations;
mod resize;
mod restart;
mod restart_anywhere;
mod roster;
mod storing;
mod tokens;
mod why;
mod world;

use super::*;
use crate::desk::Desk;
use crate::machines::Machines;
use crate::{Acl, Guarantee, QueueConfig, Quota};
use creel_client::{Request, SessionEvent};
use creel_store::{MemoryStore, Store};
use creel_wire::agent::Join;
use creel_wire::client::{AppState, MasterSpec, Submit};
use creel_wire::token::Key;
use creel_wire::why::Reason;
use creel_wire::{Cause, Code, Error, Launch, Size, User};
use world::{SECOND, World, on_clusters, on_empty_clusters};

/// A node has room for four.
const TASK: Size = Size::new(1024, 1000);
const ROOT: u32 = 0;
const OPERATOR: u32 = 500;
const ANN: u32 = 1001;
const BOB: u32 = 1002;

fn user(uid: u32) -> User {
    User::new(if uid == ROOT { "root".into() } else { format!("u{uid}") })
}

fn config() -> Config {
    Config::new(Default::default())
}

fn with_queues(queues: impl Into<Vec<QueueConfig>>) -> Config {
    Config { queues: queues.into(), ..config() }
}

fn queue(name: &str) -> QueueConfig {
    QueueConfig::new(format!("root.{name}"))
}

fn fraction(fraction: f64) -> Option<Quota> {
    Some(Quota::Fraction(fraction))
}

fn only(uid: u32) -> Acl {
    Acl { users: vec![user(uid).name], groups: Vec::new() }
}

/// A node of 8 GiB and 4 cores.
fn node(name: &str) -> Join {
    Join::new(name.into(), 1, ([127, 0, 0, 1], 7401).into(), Size::new(8192, 4000))
}

fn tasks(count: u32) -> Request<'static> {
    Request::new(TASK).count(count)
}

/// An application whose submitter runs its master.
fn to(queue: &str) -> Submit {
    Submit { queue: Some(queue.into()), ..Submit::default() }
}

/// One whose master the manager starts.
fn with_master(size: Size, submit: Submit) -> Submit {
    let launch = Launch { command: vec!["true".into()], ..Launch::default() };
    Submit { master: Some(MasterSpec { launch, size, ..MasterSpec::default() }), ..submit }
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{text:?} lacks {part:?}"));
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, code: Code, parts: &[&str]) {
    let refusal = result.unwrap_err();
    assert_eq!(refusal.code, code, "{refusal}");
    assert_says(&refusal.message, parts);
}

impl World {
    /// Checks an application's reason, the `parts` of its words, and that its report agrees.
    #[track_caller]
    fn assert_waits(&mut self, app: u32, reason: Reason, parts: &[&str]) {
        let why = self.why(app);
        let text = format!("{}\n{}\n{}", why.summary, why.details.join("\n"), why.remedy);
        eprintln!("{text}");
        assert_eq!(why.reason, reason, "{text}");
        assert_says(&text, parts);
        assert_eq!(self.report(app).reason, why.summary);
    }
}

/// A manager that starts on what a store holds.
fn boot(config: Config, store: &mut MemoryStore, now: Now) -> Result<(Central, Vec<Desk>), String> {
    config.check().unwrap();
    let seed = Key::generate().unwrap();
    let fresh = Identity {
        cluster: 7,
        ..Identity::new(crate::network::Presence::plain(config.listen), user(OPERATOR), seed, now)
    };
    let machines = Machines::new(config, Stored::read(store.load().unwrap())?, fresh, now)?;
    store.commit(&machines.first_batch).unwrap();
    Ok((machines.central, machines.desks))
}

struct Rig {
    central: Central,
    _desks: Vec<Desk>,
}

impl Rig {
    /// A centre with one node.
    fn new(config: Config) -> Self {
        let (central, _desks) = boot(config, &mut MemoryStore::new(), Now::default()).unwrap();
        let mut rig = Self { central, _desks };
        rig.join("first");
        rig
    }

    fn join(&mut self, name: &str) {
        self.central.join(node(name), "/rack", |_| true, Now::default()).unwrap();
        self.central.announce_nodes(Now::default());
    }

    fn submit(&mut self, uid: u32, submit: Submit) -> u32 {
        self.central.submit(&user(uid), submit, Now::default()).unwrap().app.number
    }

    /// Kills an application, whose desk then finds no container left.
    fn end(&mut self, app: u32) {
        self.central.kill(&user(ROOT), &creel_wire::client::Kill::new(app.to_string())).unwrap();
        self.central.on_signal(app, Signal::Drained, Now::default());
    }
}
