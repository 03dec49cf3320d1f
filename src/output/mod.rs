//! Tasks' output on its way from agents to the user, and `creel logs`.

mod command;
mod console;
mod json;
mod lines;

pub use command::{Args, logs};
pub use console::Console;
pub use lines::{Lines, Tasks};

use anyhow::Result;
use creel_client::{Chunk, LogEvent, Logs};
use creel_wire::logs::Stream;
use creel_wire::{Code, ContainerNumber};
use std::io;
use std::time::Duration;

/// One of one container's outputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    container: ContainerNumber,
    task: Option<u64>,
    stream: Stream,
}

impl From<&Chunk> for Source {
    fn from(chunk: &Chunk) -> Self {
        Self { container: chunk.container, task: chunk.task, stream: chunk.stream.clone() }
    }
}

/// Where output ends up.
pub trait Sink {
    fn write(&mut self, source: &Source, bytes: &[u8]) -> io::Result<()>;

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
                let source = Source::from(chunk);
                if chunk.cut > 0 {
                    let mark = creel_wire::logs::cut_mark(chunk.cut);
                    self.push(&source, mark.as_bytes(), false)?;
                }
                self.push(&source, &chunk.bytes, chunk.last)?
            }
            Ok(Some(LogEvent::End)) | Err(_) => self.finish()?,
            Ok(other) => other.iter().filter_map(message).try_for_each(|text| self.say(&text))?,
        }
        Ok(event?)
    }
}

/// What the user is to be told of an event.
fn message(event: &LogEvent) -> Option<String> {
    match event {
        LogEvent::Warning { node, message } => Some(format!("{node}: {message}")),
        LogEvent::Lost { node, error } if error.code == Code::Limit => {
            Some(format!("{node}: {error}"))
        }
        LogEvent::Lost { node, error } => {
            Some(format!("some output from node {node} may be missing: {error}"))
        }
        _ => None,
    }
}

/// Whether an event shows that output was written and could not be kept.
pub fn is_dropped(event: &LogEvent) -> bool {
    match event {
        LogEvent::Output(chunk) => chunk.cut > 0,
        LogEvent::Lost { error, .. } => error.code == Code::Limit,
        _ => false,
    }
}
