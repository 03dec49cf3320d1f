//! Reading the logs of a job of many tasks, and one long log, from a real node.

use super::at_both_scales;
use super::table::Work::{Same, Tenfold};
use super::table::{Table, has, same};
use crate::bench::program::Program;
use crate::bench::rest::Rest;
use anyhow::Result;
use creel_client::{Client, LogEvent};
use creel_wire::logs::ReadLogs;
use std::path::Path;

const TASKS: usize = 1000;
/// 10 MB of lines of 100 bytes.
const LINES: usize = 100_000;
const LINE_BYTES: usize = 100;

struct Job {
    id: String,
    lines: usize,
}

pub fn measure(program: &Program, table: &mut Table) -> Result<()> {
    let mut folder = program.folder()?;
    let rest = Rest::new(&mut folder.serve("up --cpus 16")?)?;
    let (line, first) = ("x".repeat(LINE_BYTES - 1), Some(0));
    let run = |command: String, lines| {
        let id = folder.run(&format!("run --detach {command}"))?.trim().to_owned();
        folder.run(&format!("wait {id}")).map(|_| Job { id, lines })
    };
    let mut wide =
        at_both_scales(|scale| run(format!("-n {} -- echo {line}", TASKS * scale), TASKS * scale))?;
    folder.write("long.sh", &format!("yes {line} | head -n $1"))?;
    let mut long =
        at_both_scales(|scale| run(format!("-- sh long.sh {}", LINES * scale), LINES * scale))?;

    for (operation, work, is_wide, task, tail) in [
        ("logs of all tasks", Tenfold, true, None, None),
        ("log of one task", Same, true, first, None),
        ("a long log", Tenfold, false, None, None),
        ("its last line", Same, false, None, Some(1)),
    ] {
        let jobs = if is_wide { &mut wide } else { &mut long };
        let check = |job: &mut Job, bytes: usize| {
            same(bytes, LINE_BYTES * if task.or(tail).is_some() { 1 } else { job.lines })
        };
        let sdk = |job: &mut Job| read(folder.path(), &job.id, task, tail);
        table.time((operation, "SDK", work), jobs, sdk, check)?;

        let options = [task.map(|n| format!(" --task {n}")), tail.map(|n| format!(" --tail {n}"))];
        let options = String::from_iter(options.into_iter().flatten());
        let cli = |job: &mut Job| folder.run(&format!("logs {}{options}", job.id));
        table.time((operation, "CLI", work), jobs, cli, |job, text| check(job, text.len()))?;

        if tail.is_none() {
            let query = task.map(|task| format!("?task={task}")).unwrap_or_default();
            let get = |job: &mut Job| rest.get(&format!("/api/apps/{}/logs{query}", job.id));
            table.time((operation, "REST", work), jobs, get, |job, text| check(job, text.len()))?;
        }
    }
    table.time(
        ("a long log, JSON", "CLI", Tenfold),
        &mut long,
        |job| folder.run(&format!("logs {} --json", job.id)),
        |job, text| has(&text, "\n{", job.lines),
    )
}

/// Gives how many bytes there were.
fn read(dir: &Path, app: &str, task: Option<u64>, tail: Option<u64>) -> Result<usize> {
    let logs = Client::connect(dir)?.logs(app, ReadLogs { task, ..ReadLogs::default() })?;
    let (mut logs, mut bytes) = (tail.into_iter().fold(logs, creel_client::Logs::tail), 0);
    loop {
        match logs.poll(None)? {
            Some(LogEvent::Output(chunk)) => bytes += chunk.bytes.len(),
            Some(LogEvent::End) => return Ok(bytes),
            _ => {}
        }
    }
}
