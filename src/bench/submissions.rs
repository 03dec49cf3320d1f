//! Durable submissions a second, from clients that each wait for one answer before the next.

use super::Args;
use super::bulk::job;
use crate::report::print_json;
use anyhow::{Context, Result, ensure};
use creel_client::Client;
use creel_manager::{Config, Manager};
use serde_json::json;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

/// Nothing runs them, so this bounds the manager's memory and file.
const MOST: usize = 100_000;

pub fn run(json: bool, args: &Args) -> Result<()> {
    let dir = tempfile::tempdir().context("cannot make a folder for the manager")?;
    let config =
        Config { shards: args.shards.into(), max_apps: MOST, ..Config::new(dir.path().into()) };
    let manager = Manager::start(config.clone())?;
    let start = Instant::now();
    let counts: Result<Vec<_>> = std::thread::scope(|scope| {
        let client = |_| scope.spawn(|| keep_submitting(dir.path(), args, start));
        let clients: Vec<_> = (0..args.clients).map(client).collect();
        clients.into_iter().map(|client| client.join().expect("it does not panic")).collect()
    });
    let (count, seconds) = (counts?.iter().sum::<usize>(), start.elapsed().as_secs_f64());

    drop(manager);
    let _manager = Manager::start(config)?;
    let found = Client::connect(dir.path())?.apps()?.len();
    ensure!(found == count, "{count} submissions were answered, and a new manager found {found}");
    let (clients, rate) = (args.clients, count as f64 / seconds);
    if json {
        return Ok(print_json(
            &json!({"submissions": count, "clients": clients, "seconds": seconds, "per_second": rate}),
        )?);
    }
    let place = std::env::temp_dir();
    Ok(writeln!(
        std::io::stdout(),
        "{rate:.0} durable submissions a second: {count} from {clients} clients in {seconds:.2} s, stored under {}",
        place.display()
    )?)
}

fn keep_submitting(dir: &Path, args: &Args, start: Instant) -> Result<usize> {
    let (mut client, mut count) = (Client::connect(dir)?, 0);
    while count == 0 || start.elapsed() < args.seconds && count < MOST / usize::from(args.clients) {
        client.call(job())?;
        count += 1;
    }
    Ok(count)
}
