//! Readers of logs to an agent, and the words that archives share with it.
//!
//! A log is a run of bytes that only grows, of which a node or an archive holds some ranges. The
//! agent lists what it holds and the reader fetches it, so the reader alone knows how far it has
//! come, and can go on from there at another agent or in an archive.

use crate::{Code, ContainerNumber, Error, OsText};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;

/// The most bytes that one [`FetchLogs`] may ask for. With their frames they are too few for the
/// hub to count the reader stalled.
pub const MAX_FETCH_BYTES: u64 = 960 << 10;
/// The most ranges in one [`FetchLogs`].
pub const MAX_FETCH_RANGES: usize = 512;

/// What a container was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A run of the task with this index.
    Task(u64),
    /// It was started with no task key.
    Other,
    /// An attempt's master.
    Master,
}

impl Role {
    /// The role of a container with this task index.
    pub fn new(task: Option<u64>, master: bool) -> Self {
        if master { Self::Master } else { task.map_or(Self::Other, Self::Task) }
    }

    /// The task's index.
    pub fn task(self) -> Option<u64> {
        if let Self::Task(index) = self { Some(index) } else { None }
    }
}

/// Which of a container's outputs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
    /// The file with this path in its `LOG_DIRS`.
    File(OsText),
}

impl Stream {
    /// The two that every container has.
    pub const STANDARD: [Self; 2] = [Self::Stdout, Self::Stderr];

    /// The standard one that it is, or that a file of its name takes the place of, as in Hadoop's jobs.
    pub fn stands_for(&self) -> Option<Self> {
        let Self::File(OsText(path)) = self else { return Some(self.clone()) };
        match path.to_str()?.rsplit(['/', '.']).next()? {
            "stdout" | "out" => Some(Self::Stdout),
            "stderr" | "err" | "log" => Some(Self::Stderr),
            _ => path.to_str()?.starts_with("syslog").then_some(Self::Stderr),
        }
    }

    /// Whether it is a file, and not a standard one.
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    /// Its place in [`Stream::STANDARD`], unless it is a file.
    pub fn index(&self) -> Option<usize> {
        Self::STANDARD.iter().position(|standard| standard == self)
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => f.write_str("stdout"),
            Self::Stderr => f.write_str("stderr"),
            Self::File(OsText(path)) => write!(f, "LOG_DIRS/{}", path.display()),
        }
    }
}

/// One log of an application. Logs are listed and printed in this type's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LogName {
    /// What its container was for.
    pub role: Role,
    /// Its container.
    pub container: ContainerNumber,
    /// Which output.
    pub stream: Stream,
}

/// What a node or an archive has of a log. A stream that stays empty has none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogInfo {
    /// Which log.
    pub name: LogName,
    /// How many bytes it has had, with those that were cut.
    pub length: u64,
    /// The bytes that are here, in order.
    pub held: Vec<Range<u64>>,
    /// Whether its container has ended.
    pub ended: bool,
    /// Why some of it is lost, such as a full disk. A cut is no loss.
    pub loss: Option<String>,
}

impl LogInfo {
    /// A log with no bytes yet.
    pub fn new(name: LogName) -> Self {
        Self { name, length: 0, held: Vec::new(), ended: false, loss: None }
    }

    /// Adds bytes that come after all that are held.
    pub fn hold(&mut self, range: Range<u64>) {
        match self.held.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.held.push(range),
        }
    }

    /// Takes bytes out of those that are held.
    pub fn cut(&mut self, cut: &Range<u64>) {
        if !cut.is_empty() {
            let sides = |held: &Range<u64>| {
                [held.start..held.end.min(cut.start), held.start.max(cut.end)..held.end]
            };
            self.held = self.held.iter().flat_map(sides).filter(|side| !side.is_empty()).collect();
        }
    }

    /// How many bytes are held.
    pub fn held_bytes(&self) -> u64 {
        self.held.iter().map(|range| range.end.saturating_sub(range.start)).sum()
    }
}

/// The line that a reader shows where so many bytes were cut.
pub fn cut_mark(bytes: u64) -> String {
    format!("\n[creel: {bytes} bytes cut here]\n")
}

/// One of the archives that a node writes for an application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    /// When the node began to keep the application's logs, in milliseconds since 1970. A node that
    /// loses its folder starts another series.
    pub series: u64,
    /// Its place in the series, from 0.
    pub number: u32,
}

/// Lists the application's logs on this node in [`NodeNotice::Logs`](crate::node::NodeNotice)
/// notices, and then sends a [`Listed`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadLogs {
    /// List each log again when it changes, until [`EndLogs`].
    pub follow: bool,
    /// Be the reader that an attached launch waits for: nothing is cut until it has taken it.
    pub attached: bool,
    /// Only this task's runs.
    pub task: Option<u64>,
    /// The masters' logs, in place of the other containers'.
    pub masters: bool,
    /// The masters' logs, as well as the other containers'.
    pub everyone: bool,
    /// Only this container's, whatever it was for.
    pub container: Option<ContainerNumber>,
    /// Only this output.
    pub stream: Option<Stream>,
    /// Every file in `LOG_DIRS`, as well as stdout and stderr.
    pub files: bool,
    /// The files that [stand for](Stream::stands_for) stdout and stderr, wherever those are wanted.
    pub stand_ins: bool,
}

impl ReadLogs {
    /// The roles whose logs may be wanted.
    pub fn roles(&self) -> std::ops::RangeInclusive<Role> {
        match (self.task, self.container) {
            (Some(task), _) => Role::Task(task)..=Role::Task(task),
            _ if self.masters => Role::Master..=Role::Master,
            (_, None) if !self.everyone => Role::Task(0)..=Role::Other,
            _ => Role::Task(0)..=Role::Master,
        }
    }

    /// Whether any file in `LOG_DIRS` is wanted.
    pub fn wants_files(&self) -> bool {
        self.stand_ins || self.stream.as_ref().map_or(self.files, Stream::is_file)
    }

    /// Whether a warning that a container of this role has met is wanted.
    pub fn wants_warning(&self, role: Role) -> bool {
        self.everyone || self.masters == (role == Role::Master)
    }

    /// Whether a log is wanted.
    pub fn wants(&self, name: &LogName) -> bool {
        let like = if self.stand_ins { name.stream.stands_for() } else { None };
        let usual = self.files || !name.stream.is_file() || like.is_some();
        let is_it = |stream: &Stream| *stream == name.stream || Some(stream) == like.as_ref();
        self.roles().contains(&name.role)
            && self.container.is_none_or(|container| container == name.container)
            && self.stream.as_ref().map_or(usual, is_it)
    }
}

/// Stops following: the agent lists what has changed, and sends another [`Listed`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndLogs {}

/// Sends an output frame for each range, in order, with as much of its start as the node holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FetchLogs {
    /// The bytes to send.
    pub ranges: Vec<(LogName, Range<u64>)>,
    /// From an attached reader: how many bytes of each log it has received.
    pub taken: Vec<(LogName, u64)>,
}

impl FetchLogs {
    /// Refuses one that asks for too much.
    pub fn check(&self) -> Result<(), Error> {
        let lengths = self.ranges.iter().map(|(_, range)| range.end.saturating_sub(range.start));
        if self.ranges.len() <= MAX_FETCH_RANGES
            && lengths.fold(0, u64::saturating_add) <= MAX_FETCH_BYTES
        {
            return Ok(());
        }
        let message =
            format!("a fetch may have {MAX_FETCH_RANGES} ranges and {MAX_FETCH_BYTES} bytes");
        Err(Error::new(Code::Limit, message))
    }
}

/// Every log has been listed as it now is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    /// The series that the node is writing, or none if it has nothing of the application's.
    pub series: Option<u64>,
    /// Whether no change will be listed after this.
    pub last: bool,
    /// Whether the agent is stopping, and waits only for its readers to fetch the rest and go.
    pub leaving: bool,
}
