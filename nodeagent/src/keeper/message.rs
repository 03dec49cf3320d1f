//! What an agent and a keeper say to each other: a length, then CBOR. Both are the same build.

use bytes::{Buf, BytesMut};
use creel_wire::client::Credentials;
use creel_wire::frame::{read_cbor, write_cbor};
use creel_wire::node::Stream;
use creel_wire::{ContainerId, Exit, Launch, OsText, Size, Usage, User};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::io;
use std::time::Duration;

/// A keeper's first message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// The node's folder.
    pub folder: OsText,
    pub node: String,
    pub port: u16,
    pub grace: Duration,
    pub open_files: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// What the following containers run. The tasks of a job share it, so it is seldom sent.
    Load(Launch),
    Run(Box<Run>),
    /// Ignored if the container has ended meanwhile.
    Stop,
}

/// What is particular to one container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub container: ContainerId,
    pub user: User,
    pub size: Size,
    /// Its task's index.
    pub task: Option<u64>,
    /// The node's folder on the disk that is to hold its work folder.
    pub disk: OsText,
    /// The links to make in its work folder: each one's name and target.
    pub links: Vec<(OsText, OsText)>,
    /// How long it outlasts its agent, waiting for the next.
    pub patience: Duration,
    pub env: Vec<(OsText, OsText)>,
    /// For a master.
    pub credentials: Option<Credentials>,
}

impl Run {
    /// One with nothing of its own yet.
    pub fn new(container: ContainerId, user: User, size: Size) -> Self {
        let (task, disk, links, patience, env, credentials) = Default::default();
        Self { container, user, size, task, disk, links, patience, env, credentials }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    Stdout(ByteBuf),
    Stderr(ByteBuf),
    /// For whoever reads the container's output.
    Warning(String),
    /// What it has used so far. The last comes before its end.
    Used(Usage),
    /// No process is left, and all output has been sent. The cause is `Stopped` only if the
    /// request came while the main process lived.
    Ended(Exit),
}

impl Notice {
    pub fn output(stream: Stream, bytes: &[u8]) -> Self {
        match stream {
            Stream::Stdout => Self::Stdout(ByteBuf::from(bytes)),
            Stream::Stderr => Self::Stderr(ByteBuf::from(bytes)),
        }
    }
}

pub fn encode(out: &mut Vec<u8>, message: &impl Serialize) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write_cbor(out, message);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_ne_bytes());
}

/// Takes the first message off `input`, or `None` if it is incomplete.
pub fn decode<T: DeserializeOwned>(input: &mut BytesMut) -> io::Result<Option<T>> {
    let Some((length, rest)) = input.split_first_chunk() else { return Ok(None) };
    let Some(body) = rest.get(..u32::from_ne_bytes(*length) as usize) else { return Ok(None) };
    let message = read_cbor(body).map_err(io::Error::other)?;
    input.advance(4 + body.len());
    Ok(Some(message))
}
