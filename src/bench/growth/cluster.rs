//! A manager with a full cluster of pretend nodes, and applications at every stage.
//!
//! Three in ten have ended, and one in ten has a master that is starting. The others have registered
//! and asked for more than there is, and some of them wait at the gate.

use super::rpc::Rpc;
use super::shape::{OPEN, Shape};
use crate::bench::bulk::{call_each, job, kill_all, open_sessions};
use crate::bench::program::{CONFIG, Folder, Program};
use crate::bench::rest::Rest;
use anyhow::{Context, Result, ensure};
use creel_client::{Client, Driver, Request, SessionEvent};
use creel_hadoop::gateway::Protocol;
use creel_wire::agent::Join;
use creel_wire::client::{Submit, Submitted};
use creel_wire::login::Role;
use creel_wire::route::Route;
use creel_wire::{AppId, Size};
use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

const TASK: Size = Size::new(1024, 16_000);
const TASKS_PER_NODE: usize = 4;
/// Machines of one model differ a little in the memory that they find.
const NODE_SIZES: usize = 50;
const NODES_PER_RACK: usize = 16;
/// How many users submit at once.
const WINDOW: usize = 200;
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Cluster {
    pub shape: Shape,
    pub sdk: Client,
    pub rest: Rest,
    pub rpc: Rpc,
    pub admin_rpc: Rpc,
    /// How many have been submitted.
    pub apps: usize,
    /// Those that hold containers and wait for more, oldest first.
    pub running: VecDeque<AppId>,
    pub at_gate: AppId,
    /// One that has run on every node.
    pub wide: AppId,
    /// That of the leaves in the configuration file.
    pub weight: u32,
    _masters: Driver,
    pub folder: Folder,
}

impl Cluster {
    pub fn start(program: &Program, shape: Shape) -> Result<Self> {
        let mut folder = program.folder()?;
        folder.write(CONFIG, &shape.config(1))?;
        let mut sdk = folder.serve_manager()?;
        let wide = sdk.call(Submit { queue: Some(OPEN.into()), ..Submit::default() })?.app;
        join_nodes(&folder, shape, wide)?;

        let tenth = shape.apps / 10;
        let in_leaf =
            |app| Submit { queue: Some(format!("q{}", app % shape.busy_leaves)), ..job() };
        let unmanaged = |app| Submit { master: None, ..in_leaf(app) };
        let ended = submit(&folder, shape, 3 * tenth, unmanaged)?;
        kill_all(&mut sdk, ended.iter().map(|one| one.app))?;
        submit(&folder, shape, tenth, |_| Submit { queue: Some(OPEN.into()), ..job() })?;
        let masters = fill(submit(&folder, shape, 6 * tenth, unmanaged)?, shape)?;

        let apps = sdk.apps()?;
        let running = apps.iter().filter(|app| app.containers > 0 && app.pending > 0);
        let at_gate = apps.iter().rfind(|app| app.reason.ends_with("max_running"));
        // The file is always a step ahead, so that a refresh has something to change.
        folder.write(CONFIG, &shape.config(2))?;
        Ok(Self {
            shape,
            rest: Rest::new(&mut sdk)?,
            rpc: Rpc::new(&mut sdk, Protocol::Client)?,
            admin_rpc: Rpc::new(&mut sdk, Protocol::Admin)?,
            sdk,
            apps: shape.apps + 1,
            wide,
            running: running.map(|app| app.id).collect(),
            at_gate: at_gate.context("no application waits at the gate")?.id,
            weight: 2,
            _masters: masters,
            folder,
        })
    }
}

fn join_nodes(folder: &Folder, shape: Shape, app: AppId) -> Result<()> {
    let mut agent = Client::connect_by(Route::find(folder.path(), Role::Agent)?)?;
    let join = |node: usize| {
        let memory_mib = (256 << 10) - (node % NODE_SIZES) as u32;
        let size = Size::new(memory_mib, TASK.millicores() * TASKS_PER_NODE as u32);
        let join = Join::new(format!("node-{node}"), 1, (Ipv4Addr::LOCALHOST, 0).into(), size);
        Join { rack: Some(format!("/rack-{}", node / NODES_PER_RACK)), apps: vec![app], ..join }
    };
    call_each(&mut agent, (0..shape.nodes).map(join)).map(drop)
}

/// The users take turns.
fn submit(
    folder: &Folder,
    shape: Shape,
    count: usize,
    job: impl Fn(usize) -> Submit,
) -> Result<Vec<Submitted>> {
    let mut submitted = Vec::new();
    for first in (0..shape.users.min(count)).step_by(WINDOW) {
        let mut sent = Vec::new();
        for user in first..shape.users.min(count).min(first + WINDOW) {
            let route = Route::find(folder.path(), Role::User)?;
            let mut client = Client::connect_by(route.acting_for(Some(format!("user{user}"))))?;
            let named = |app| Submit { name: format!("train.py --config {app}.toml"), ..job(app) };
            let tickets = (user..count).step_by(shape.users).map(|app| client.send(named(app)));
            let tickets = tickets.collect::<Result<Vec<_>, _>>()?;
            // This sends them, so that the users share their waits for the disk.
            client.next_change(Some(Duration::ZERO))?;
            sent.push((client, tickets));
        }
        for (mut client, tickets) in sent {
            for ticket in tickets {
                submitted.push(client.receive(ticket)?);
            }
        }
    }
    Ok(submitted)
}

/// Has those that may run ask for twice the cluster's cores, and waits until all cores are granted.
fn fill(apps: Vec<Submitted>, shape: Shape) -> Result<Driver> {
    let mut left = shape.nodes * TASKS_PER_NODE;
    let each = (2 * left).div_ceil(shape.busy_leaves * shape.max_running) as u32;
    let (mut driver, sessions) = open_sessions(apps, |_, home| home.shard.into())?;
    for session in sessions {
        driver.session(session).ask(Request::new(TASK).count(each));
    }
    let (start, mut unregistered) = (Instant::now(), shape.apps * 6 / 10);
    while left + unregistered > 0 {
        ensure!(start.elapsed() < PATIENCE, "the cluster did not fill within {PATIENCE:?}");
        driver.wait(Some(PATIENCE))?;
        while let Some((_, event)) = driver.next_event() {
            match event {
                SessionEvent::Registered(_) => unregistered -= 1,
                SessionEvent::Update(batch) => left -= batch.records().grants.len(),
                _ => {}
            }
        }
    }
    Ok(driver)
}
