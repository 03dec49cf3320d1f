//! What an agent and a keeper say to each other: a length, then CBOR.
//!
//! An agent also talks to the keepers of an earlier build, though it gives them no new container.
//! A message that is not understood is passed over; any other change to what those two say needs a
//! new [`VERSION`]. [`Greeting`] and [`Request::Exit`] never change.

use super::Program;
use super::output::{Progress, Taken, Terms};
use crate::folder::Layout;
use crate::limits::Host;
use bytes::{Buf, BytesMut};
use creel_wire::client::Credentials;
use creel_wire::frame::{read_cbor, write_cbor};
use creel_wire::logs::Role;
use creel_wire::{ContainerId, Exit, OsText, Size, Usage, User};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

pub const VERSION: u32 = 1;

/// A keeper's first message to each agent but the one that made it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub version: u32,
    /// The one that it runs, or whose outcome it holds.
    pub container: Option<ContainerId>,
}

/// An agent's first message to its launcher, which holds for every keeper.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// The node's folder.
    pub folder: OsText,
    /// Every folder in which a keeper may leave something.
    pub disks: Vec<OsText>,
    pub node: String,

    pub grace: Duration,
    pub open_files: Option<u64>,
    pub host: Host,
}

impl Setup {
    pub fn layout(&self) -> Layout {
        Layout(self.folder.0.clone().into())
    }

    pub fn disks(&self) -> impl Iterator<Item = Layout> {
        self.disks.iter().map(|disk| Layout(disk.0.clone().into()))
    }

    pub fn socket(&self, keeper: u32) -> PathBuf {
        self.layout().keepers().join(keeper.to_string())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// What the following containers run. The tasks of a job share it, so it is seldom sent.
    Load(Result<Program, Exit>),
    Run(Box<Run>),
    /// This and the next three are ignored if the container has ended meanwhile.
    Stop,
    Signal(i32),
    Resize(Size),
    Output(Taken),
    /// The last outcome is on record, as a `Run` also implies.
    Forget,
    /// Start the next bundled master ahead of its container.
    Understudy,
    /// Kill the container, if any, and exit.
    Exit,
}

/// What is particular to one container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub container: ContainerId,
    pub user: User,
    /// The lowest number that the user's account may have.
    pub min_uid: u32,
    pub size: Size,
    /// Its task's index.
    pub task: Option<u64>,
    /// The node's folder on the disk that is to hold its work folder.
    pub disk: OsText,
    /// The same on each disk that is to hold its application's folder, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app_disks: Option<Vec<OsText>>,
    /// The links to make in its work folder: each one's name and target.
    pub links: Vec<(OsText, OsText)>,
    /// How long it outlasts its agent, waiting for the next.
    pub patience: Duration,
    pub env: Vec<(OsText, OsText)>,
    pub output: Terms,
    /// For a master.
    pub credentials: Option<Credentials>,
}

impl Run {
    /// One with nothing of its own yet.
    pub fn new(container: ContainerId, user: User, size: Size) -> Self {
        let (task, disk, links, patience, env, output, credentials) = Default::default();
        Self {
            container,
            user,
            min_uid: u32::MAX,
            size,
            task,
            disk,
            app_disks: None,
            links,
            patience,
            env,
            output,
            credentials,
        }
    }

    pub fn role(&self) -> Role {
        Role::new(self.task, self.credentials.is_some())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    Output(Progress),
    /// For whoever reads the container's output.
    Warning(String),
    /// What it has used so far. The last comes before its end.
    Used(Usage),
    /// No process is left, and all output has been stored. The cause is `Stopped` only if the
    /// request came while the main process lived.
    Ended(Exit),
}

pub fn encode(out: &mut Vec<u8>, message: &impl Serialize) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write_cbor(out, message);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_ne_bytes());
}

/// Takes the first whole message that is understood off `input`.
pub fn decode<T: DeserializeOwned>(input: &mut BytesMut) -> Option<T> {
    loop {
        let (length, rest) = input.split_first_chunk()?;
        let body = rest.get(..u32::from_ne_bytes(*length) as usize)?;
        let message = read_cbor(body);
        input.advance(4 + body.len());
        if let Ok(message) = message {
            return Some(message);
        }
    }
}

/// Waits for one message, and reads nothing past it.
pub fn read<T: DeserializeOwned>(mut source: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    source.read_exact(&mut length)?;
    let mut body = Vec::new();
    source.take(u32::from_ne_bytes(length).into()).read_to_end(&mut body)?;
    read_cbor(&body).map_err(io::Error::other)
}
