//! How soon a manager that was killed schedules again. It is a real `creel manager`; the masters
//! are the SDK's sessions, and the nodes only say what they hold.

use super::Args;
use super::bulk::{WINDOW, call_each, job, kill_all, open_sessions};
use super::program::Folder;
use super::wire::nodes;
use crate::report::print_json;
use anyhow::{Result, bail, ensure};
use creel_client::{Driver, Request, SessionEvent, SessionId};
use creel_wire::admin::Audit;
use creel_wire::agent::Held;
use creel_wire::allocate::Grant;
use creel_wire::client::Submit;
use creel_wire::{ContainerId, Size};
use serde_json::json;
use std::collections::HashMap;
use std::io::Write;
use std::time::{Duration, Instant};

const FINISHED: usize = 10_000;
const RUNNING: usize = 1000;
/// What each running application holds.
const CONTAINERS: usize = 10;
const TASK: Size = Size::new(1024, 1000);
const PATIENCE: Duration = Duration::from_secs(120);

pub fn run(json: bool, args: &Args) -> Result<()> {
    let least = (RUNNING * (CONTAINERS + 1))
        .div_ceil((args.node_size.millicores() / TASK.millicores()) as usize);
    ensure!(args.nodes as usize >= least, "--restart needs at least {least} nodes");
    let settings = format!("max_finished_apps = {FINISHED}\ncontainer_expiry = '10m'");
    let mut folder = Folder::of_manager(args, &settings)?;
    let mut client = folder.serve_manager()?;
    for _ in 0..FINISHED / WINDOW {
        let submitted = call_each(&mut client, (0..WINDOW).map(|_| job()))?;
        kill_all(&mut client, submitted.iter().map(|one| one.app))?;
    }
    nodes::join(folder.path(), args, None, HashMap::new())?;
    let running = call_each(&mut client, (0..RUNNING).map(|_| Submit { master: None, ..job() }))?;
    let (mut driver, sessions) = open_sessions(running, |_, home| home.shard.into())?;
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

    folder.kill_daemon()?;
    let began = Instant::now();
    let (restarted, granted) = std::thread::scope(|scope| {
        let restart = scope.spawn(|| {
            let client = folder.serve_manager()?;
            let answered = began.elapsed();
            nodes::join(folder.path(), args, None, held)?;
            anyhow::Ok((client, answered, began.elapsed()))
        });
        let granted =
            gather(&mut driver, &sessions, 1).map(|(first, _)| (first - began, began.elapsed()));
        (restart.join().expect("it does not panic"), granted)
    });
    let ((mut client, answered, joined), (first, all)) = (restarted?, granted?);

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
