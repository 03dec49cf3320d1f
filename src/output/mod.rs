//! Tasks' output on its way from agents to the user, and `creel logs`.

mod console;
mod json;
mod lines;

pub use console::Console;
pub use lines::{Lines, Tasks};

use crate::cluster;
use crate::report::Target;
use anyhow::Result;
use creel_client::{Chunk, LogEvent, Logs};
use creel_wire::ContainerNumber;
use creel_wire::node::{ReadLogs, Stream};
use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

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
}

/// One of one container's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    container: ContainerNumber,
    task: Option<u64>,
    stream: Stream,
}

impl From<&Chunk> for Source {
    fn from(chunk: &Chunk) -> Self {
        Self { container: chunk.container, task: chunk.task, stream: chunk.stream }
    }
}

/// Where output ends up.
pub trait Sink {
    fn write(&mut self, source: Source, bytes: &[u8]) -> io::Result<()>;

    /// Delivers what has been written, since no more is at hand.
    fn flush(&mut self) -> io::Result<()>;

    /// Tells the user something that is not output.
    fn say(&mut self, message: &str) {
        crate::terminal::say(message);
    }
}

impl<S: Sink> Lines<S> {
    /// Deals with the next event, and gives it back. `None` means that `timeout` has passed.
    pub fn pump(&mut self, logs: &mut Logs, timeout: Option<Duration>) -> Result<Option<LogEvent>> {
        let mut event = logs.ready();
        if !matches!(event, Ok(Some(_))) {
            self.sink().flush()?;
            event = event.and_then(|_| logs.poll(timeout));
        }
        match &event {
            Ok(Some(LogEvent::Output(chunk))) => {
                self.push(chunk.into(), &chunk.bytes, chunk.last)?
            }
            Ok(Some(LogEvent::Warning { node, message })) => {
                self.say(&format!("{node}: {message}"))?
            }
            Ok(Some(LogEvent::Lost { node, error })) => {
                self.say(&format!("some output from node {node} may be missing: {error}"))?;
            }
            Ok(Some(LogEvent::End)) | Err(_) => self.finish()?,
            Ok(Some(LogEvent::Changed) | None) => {}
        }
        Ok(event?)
    }
}

pub fn logs(dir: &Path, json: bool, args: Args) -> Result<ExitCode> {
    let Args { target, follow, task, master } = args;
    let logs =
        cluster::connect(dir)?.logs(&target.id, ReadLogs { follow, task, masters: master })?;
    if json {
        let mut lines = Lines::new(Tasks::Many, json::Array::new(logs.report().id));
        let code = copy(logs, &mut lines);
        lines.sink().close()?;
        return code;
    }
    let tasks = if task.is_some() { Tasks::One } else { Tasks::Unknown };
    copy(logs, &mut Lines::new(tasks, Console::plain()))
}

fn copy(mut logs: Logs, lines: &mut Lines<impl Sink>) -> Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    loop {
        match lines.pump(&mut logs, None)? {
            Some(LogEvent::Lost { .. }) => code = ExitCode::FAILURE,
            Some(LogEvent::End) => return Ok(code),
            _ => {}
        }
    }
}
