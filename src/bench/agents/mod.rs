//! What a crowd of agents costs a real `creel manager`, and how soon all are back after it is killed.
//!
//! Each has a connection of its own. As in any cluster, that is the manager's Unix socket or, with a
//! token for each node, TCP with TLS.

mod fleet;

use super::Args;
use super::bulk::call_each;
use super::program::Folder;
use super::report::rounded;
use crate::daemon::raise_open_files;
use crate::report::print_json;
use anyhow::{Result, ensure};
use creel_client::Client;
use creel_wire::access::{Enroll, IssueToken, TokenKind};
use creel_wire::login::{Login, Role};
use creel_wire::route::Route;
use fleet::Tally;
use rustix::process::{Resource, getrlimit};
use serde_json::json;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// What either process needs besides its agents' connections.
const OTHER_FILES: u64 = 100;
/// The agents start over a whole number of seconds, so that their heartbeats are spread evenly.
const STARTS_PER_SECOND: u32 = 3000;
const PATIENCE: Duration = Duration::from_secs(60);

pub fn run(json: bool, args: &Args) -> Result<()> {
    raise_open_files();
    let needed = u64::from(args.nodes) + OTHER_FILES;
    ensure!(
        getrlimit(Resource::Nofile).current.is_none_or(|limit| limit >= needed),
        "{} agents need {needed} open files; raise `ulimit -Hn`, or give fewer --nodes",
        args.nodes
    );
    let mut folder = Folder::of_manager(args, "")?;
    let mut client = folder.serve_manager()?;
    let routes = routes(folder.path(), &mut client, args)?;
    let (tally, threads) = (Tally::default(), std::thread::available_parallelism()?.get());
    let (began, span) = (Instant::now(), args.nodes.div_ceil(STARTS_PER_SECOND));
    let starts = (0..).map(|node| began + Duration::from_secs(span.into()) * node / args.nodes);
    let mut hands = vec![Vec::new(); threads];
    for (node, (route, start)) in routes.into_iter().zip(starts).enumerate() {
        hands[node % threads].push((node as u32, route, start));
    }
    let (core_used, heartbeats_per_s, back) = std::thread::scope(|scope| {
        let fleets = hands.into_iter().map(|hand| scope.spawn(|| fleet::run(hand, args, &tally)));
        let fleets = Vec::from_iter(fleets);
        let figures = measure(&mut folder, &tally, args);
        tally.is_over.store(true, Relaxed);
        fleets.into_iter().try_for_each(|fleet| fleet.join().expect("it does not panic"))?;
        figures
    })?;
    let (nodes, back_ms) = (args.nodes, back.as_millis() as u64);
    if json {
        return Ok(print_json(&json!({
            "agents": nodes, "tls": args.tls, "heartbeats_per_s": heartbeats_per_s,
            "core_used": rounded(core_used), "all_joined_ms": back_ms,
        }))?);
    }
    Ok(writeln!(
        std::io::stdout(),
        "with {nodes} agents, each on a connection of its own:\n\
         {:6.1} %   of a core for the manager, at {heartbeats_per_s} heartbeats a second\n\
         {back_ms:6} ms  from its SIGKILL until all have joined the next",
        core_used * 100.0
    )?)
}

fn routes(dir: &Path, client: &mut Client, args: &Args) -> Result<Vec<Route>> {
    let route = |login| Route::new(dir, Role::Agent, login);
    if !args.tls {
        return Ok(vec![route(None); args.nodes as usize]);
    }
    let login = client.call(IssueToken { kind: TokenKind::Join, ..IssueToken::default() })?.login;
    let mut enroller = Client::connect_by(route(Some(login.clone())))?;
    let enrolls = (0..args.nodes).map(|node| Enroll { node: super::wire::nodes::name(node) });
    let tokens = call_each(&mut enroller, enrolls)?.into_iter();
    Ok(tokens.map(|own| route(Some(Login { token: own.token, ..login.clone() }))).collect())
}

/// The part of a core that the manager uses, the heartbeats that it answers in a second, and the
/// time that a restart takes.
fn measure(folder: &mut Folder, tally: &Tally, args: &Args) -> Result<(f64, u64, Duration)> {
    let nodes = u64::from(args.nodes);
    await_joins(tally, nodes)?;
    std::thread::sleep(args.warm_up());
    let process = procfs::process::Process::new(folder.daemon_pid() as i32)?;
    let sample = || {
        let (stat, tick) = (process.stat()?, procfs::ticks_per_second() as f64);
        anyhow::Ok(((stat.utime + stat.stime) as f64 / tick, tally.answers.load(Relaxed)))
    };
    let (before, began) = (sample()?, Instant::now());
    std::thread::sleep(args.seconds);
    let (after, seconds) = (sample()?, began.elapsed().as_secs_f64());
    ensure!(tally.joins.load(Relaxed) == nodes, "some agents lost their connections");

    let killed = Instant::now();
    folder.kill_daemon()?;
    let mut client = folder.serve_manager()?;
    await_joins(tally, 2 * nodes)?;
    let back = killed.elapsed();
    let joined = client.nodes()?.iter().filter(|node| node.contact.state.is_joined()).count();
    ensure!(joined as u64 == nodes, "the next manager has {joined} nodes, and not {nodes}");
    Ok(((after.0 - before.0) / seconds, ((after.1 - before.1) as f64 / seconds) as u64, back))
}

fn await_joins(tally: &Tally, count: u64) -> Result<()> {
    let began = Instant::now();
    while tally.joins.load(Relaxed) < count {
        std::thread::sleep(Duration::from_millis(2));
        ensure!(!tally.is_over.load(Relaxed), "the agents stopped");
        ensure!(began.elapsed() < PATIENCE, "the agents did not all join within {PATIENCE:?}");
    }
    Ok(())
}
