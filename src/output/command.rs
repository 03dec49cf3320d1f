//! `creel logs`.

use super::{Console, Lines, Sink, Tasks, json};
use crate::report::{self, Target};
use crate::{cluster, terminal};
use anyhow::{Result, ensure};
use creel_client::{LogEvent, Logs};
use creel_wire::client::GetApp;
use creel_wire::logs::{LogInfo, ReadLogs, Role, Stream};
use creel_wire::{AppId, ContainerId, ContainerNumber};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Keep printing until the application is over
    #[arg(short, long)]
    follow: bool,
    /// Only this task's output
    #[arg(long, value_name = "INDEX")]
    task: Option<u64>,
    /// The master's own output, in place of the tasks'
    #[arg(long, conflicts_with = "task")]
    master: bool,
    /// Only this container's output
    #[arg(long, value_name = "ID", value_parser = container, conflicts_with_all = ["task", "master"])]
    container: Option<(String, ContainerNumber)>,
    /// Only stderr, and print it on stdout
    #[arg(long)]
    stderr: bool,
    /// Print the file with this path in each container's LOG_DIRS
    #[arg(long, value_name = "PATH", conflicts_with = "stderr")]
    file: Option<PathBuf>,
    /// Only the last N lines of each log
    #[arg(long, value_name = "N")]
    tail: Option<u64>,
    /// List the logs with their sizes, the files in LOG_DIRS too
    #[arg(long, conflicts_with_all = ["follow", "tail"])]
    list: bool,
}

fn container(text: &str) -> Result<(String, ContainerNumber), &'static str> {
    let mut words = text.rsplit('_').map(str::parse::<u32>);
    let number = match (words.next(), words.next().map(|word| word.map(u16::try_from))) {
        (Some(Ok(counter)), Some(Ok(Ok(attempt)))) => ContainerNumber::new(attempt, counter.into()),
        _ => return Err("give a container's id as --list shows it, or its end such as 01_000002"),
    };
    Ok((text.into(), number))
}

pub fn logs(dir: &Path, json: bool, args: Args) -> Result<ExitCode> {
    match cluster::connect(dir)? {
        client if args.follow => cluster::roaming(dir, client, |client| show(client, json, args)),
        client => show(client, json, args),
    }
}

fn show(mut client: creel_client::Client, json: bool, args: Args) -> Result<ExitCode> {
    let Args { target, follow, task, master, container, stderr, file, tail, list } = args;
    let file = file.map(|path| path.strip_prefix(".").unwrap_or(&path).to_owned());
    let stream = file.map(|path| Stream::File(path.into())).or(stderr.then_some(Stream::Stderr));
    // The tasks of `creel run` write to the streams themselves.
    let stand_ins = client.call(GetApp { app: target.id.clone() })?.tasks.is_none();
    let request = ReadLogs {
        follow,
        attached: false,
        task,
        masters: master,
        everyone: false,
        container: container.as_ref().map(|&(_, number)| number),
        stream: stream.clone(),
        files: list,
        stand_ins,
    };
    let mut logs = client.logs(&target.id, request)?;
    let app = logs.report().id;
    if let Some((text, number)) = &container {
        let id = ContainerId { app, number: *number }.to_string();
        ensure!(
            id.ends_with(text),
            "{text} is no container of {app}; --list shows those with logs"
        );
    }
    if list {
        return print_list(logs, json);
    }
    if let Some(lines) = tail {
        logs = logs.tail(lines);
    }
    let copied = if json {
        let mut lines = Lines::new(Tasks::Many, json::Array::new(app));
        let copied = copy(logs, &mut lines);
        lines.sink().close()?;
        copied?
    } else {
        let lone = task.is_some() || container.is_some() || logs.report().tasks == Some(1);
        let console = Console::plain(stream.is_some().then_some(Stream::Stdout));
        copy(logs, &mut Lines::new(if lone { Tasks::One } else { Tasks::Unknown }, console))?
    };
    if !(copied.any || follow || tail == Some(0)) {
        if let Some(file @ Stream::File(_)) = stream {
            anyhow::bail!("no container has {file}; --list shows the files that there are");
        }
        // A silent container leaves no trace, and so looks like one that never was.
        if let Some((text, _)) = container.filter(|_| !copied.lost) {
            terminal::say(format_args!("{text} has no output; --list shows those that have"));
        }
    }
    Ok(if copied.lost { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

#[derive(Default)]
struct Copied {
    any: bool,
    lost: bool,
}

fn copy(mut logs: Logs, lines: &mut Lines<impl Sink>) -> Result<Copied> {
    let mut copied = Copied::default();
    loop {
        match lines.pump(&mut logs, None)? {
            Some(LogEvent::Output(_)) => copied.any = true,
            Some(LogEvent::Lost { .. }) => copied.lost = true,
            Some(LogEvent::End) => return Ok(copied),
            _ => {}
        }
    }
}

fn print_list(logs: Logs, json: bool) -> Result<ExitCode> {
    let app = logs.report().id;
    let (list, events) = logs.list()?;
    if json {
        report::print_json(&list.iter().map(|log| to_json(app, log)).collect())?;
    } else {
        let row = |log: &LogInfo| {
            let task = match log.name.role {
                Role::Task(index) => index.to_string(),
                Role::Other => "-".into(),
                Role::Master => "master".into(),
            };
            let container = ContainerId { app, number: log.name.container }.to_string();
            let [length, kept] = [log.length, log.held_bytes()].map(|bytes| bytes.to_string());
            [task, container, length, kept, log.name.stream.to_string()]
        };
        report::print_list(["TASK", "CONTAINER", "BYTES", "KEPT", "LOG"], list.iter().map(row))?;
    }
    events.iter().filter_map(super::message).for_each(terminal::say);
    let lost = events.iter().any(|event| matches!(event, LogEvent::Lost { .. }));
    Ok(if lost { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn to_json(app: AppId, log: &LogInfo) -> serde_json::Value {
    json!({
        "task": log.name.role.task(),
        "container": ContainerId { app, number: log.name.container }.to_string(),
        "stream": log.name.stream.to_string(),
        "bytes": log.length,
        "kept": log.held_bytes(),
        "ended": log.ended,
    })
}
