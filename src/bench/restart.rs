//! How soon a manager that was killed schedules again. It is a real `creel manager`; the masters
//! are the SDK's sessions, and the nodes only say what they hold.

use super::Args;
use super::submissions::job;
use super::wire::nodes;
use crate::report::print_json;
use anyhow::{Context, Result, bail, ensure};
use creel_client::{Client, Driver, Request, SessionEvent, SessionId, registration};
use creel_wire::admin::Audit;
use creel_wire::agent::Held;
use creel_wire::allocate::Grant;
use creel_wire::client::{Kill, Submit};
use creel_wire::{ContainerId, Size};
use serde_json::json;
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const FINISHED: usize = 10_000;
const RUNNING: usize = 1000;
/// What each running application holds.
const CONTAINERS: usize = 10;
const TASK: Size = Size::new(1024, 1000);
const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it is SIGKILL.
pub struct Manager(Child);

impl Manager {
    pub fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn start(dir: &Path, Args { shards, tls, .. }: &Args) -> Result<(Manager, Client)> {
    let config = dir.join("creel.toml");
    let settings = format!(
        "[manager]\nshards = {shards}\ntls = {tls}\nmax_finished_apps = {FINISHED}\n\
         container_expiry = \"10m\""
    );
    std::fs::write(&config, settings)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["manager", "--dir"]).arg(dir).arg("--config").arg(config).stderr(Stdio::null());
    let mut manager = Manager(command.spawn().context("cannot start a manager")?);
    loop {
        match (Client::connect(dir), manager.0.try_wait()?) {
            (Ok(client), _) => return Ok((manager, client)),
            (_, Some(status)) => bail!("the manager did not start ({status})"),
            _ => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

pub fn run(json: bool, args: &Args) -> Result<()> {
    let least = (RUNNING * (CONTAINERS + 1))
        .div_ceil((args.node_size.millicores() / TASK.millicores()) as usize);
    ensure!(args.nodes as usize >= least, "--restart needs at least {least} nodes");
    let dir = tempfile::tempdir().context("cannot make a folder for the manager")?;
    let (manager, mut client) = start(dir.path(), args)?;
    finish_some(&mut client)?;
    nodes::join(dir.path(), args, None, HashMap::new())?;
    let (mut driver, sessions) = register(&mut client)?;
    let mut held = HashMap::<u32, Vec<Held>>::new();
    for (session, grant) in gather(&mut driver, &sessions, CONTAINERS)?.1 {
        let container = ContainerId {
            app: driver.session(session).token().app,
            number: grant.container_number(),
        };
        held.entry(grant.node.get()).or_default().push(Held {
            container,
            size: TASK,
            devices: 0,
            exit: None,
        });
    }

    drop(manager);
    let began = Instant::now();
    let (restarted, granted) = std::thread::scope(|scope| {
        let restart = scope.spawn(|| {
            let started = start(dir.path(), args)?;
            let answered = began.elapsed();
            nodes::join(dir.path(), args, None, held)?;
            anyhow::Ok((started, answered, began.elapsed()))
        });
        let granted =
            gather(&mut driver, &sessions, 1).map(|(first, _)| (first - began, began.elapsed()));
        (restart.join().expect("it does not panic"), granted)
    });
    let (((_manager, mut client), answered, joined), (first, all)) = (restarted?, granted?);

    let (audit, apps) = (client.call(Audit {})?, client.apps()?.len());
    ensure!(audit.faults.is_empty(), "the audit failed: {:?}", audit.faults);
    let (found, expected) =
        ((apps, audit.containers as usize), (FINISHED + RUNNING, RUNNING * (CONTAINERS + 1)));
    ensure!(
        found == expected,
        "there are {found:?} applications and containers, and not {expected:?}"
    );
    let [answered, first, all, joined] =
        [answered, first, all, joined].map(|time| time.as_millis() as u64);
    if json {
        return Ok(print_json(&json!({
            "finished": FINISHED, "running": RUNNING, "nodes": args.nodes,
            "answer_ms": answered, "first_grant_ms": first, "all_granted_ms": all, "all_joined_ms": joined,
        }))?);
    }
    Ok(writeln!(
        std::io::stdout(),
        "with {FINISHED} finished and {RUNNING} running applications, from SIGKILL:\n\
         {answered:6} ms  until a client is answered\n\
         {first:6} ms  until the first new grant\n\
         {all:6} ms  until every master has one\n\
         {joined:6} ms  until all {} nodes are back",
        args.nodes
    )?)
}

fn finish_some(client: &mut Client) -> Result<()> {
    const WINDOW: usize = 500;
    for _ in 0..FINISHED / WINDOW {
        let submits = (0..WINDOW).map(|_| client.send(job())).collect::<Result<Vec<_>, _>>()?;
        let kill = |submit| {
            client.receive(submit).and_then(|s: creel_wire::client::Submitted| {
                client.send(Kill::new(s.app.to_string()))
            })
        };
        let kills = submits.into_iter().map(kill).collect::<Result<Vec<_>, _>>()?;
        kills.into_iter().try_for_each(|kill| client.receive(kill).map(drop))?;
    }
    Ok(())
}

fn register(client: &mut Client) -> Result<(Driver, Vec<SessionId>)> {
    let (mut driver, mut links, mut sessions) = (Driver::new()?, HashMap::new(), Vec::new());
    let submits = (0..RUNNING).map(|_| client.send(Submit { master: None, ..job() }));
    for submit in submits.collect::<Result<Vec<_>, _>>()? {
        let credentials =
            client.receive(submit)?.credentials.context("the manager gave no credentials")?;
        let link =
            links.entry(credentials.shard).or_insert_with(|| driver.link(credentials.managers));
        sessions.push(driver.open(*link, registration(credentials.token)));
    }
    Ok((driver, sessions))
}

/// Has each master ask for containers, and waits for them all. Also says when the first came.
fn gather(
    driver: &mut Driver,
    sessions: &[SessionId],
    each: usize,
) -> Result<(Instant, Vec<(SessionId, Grant)>)> {
    sessions
        .iter()
        .for_each(|&id| _ = driver.session(id).ask(Request::new(TASK).count(each as u32)));
    let (start, mut first, mut grants) = (Instant::now(), None, Vec::new());
    while grants.len() < sessions.len() * each {
        ensure!(start.elapsed() < PATIENCE, "the grants did not come within {PATIENCE:?}");
        driver.wait(None)?;
        while let Some((id, event)) = driver.next_event() {
            match event {
                SessionEvent::Update(batch) if batch.records().completions.is_empty() => {
                    grants.extend(batch.records().grants.iter().map(|&grant| (id, grant)));
                    first = first.or_else(|| (!grants.is_empty()).then(Instant::now));
                }
                SessionEvent::Registered(_)
                | SessionEvent::Restarted { .. }
                | SessionEvent::NodeToken(_) => {}
                other => bail!("a master was told {other:?}"),
            }
        }
    }
    Ok((first.unwrap_or(start), grants))
}
