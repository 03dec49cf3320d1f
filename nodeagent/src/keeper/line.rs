//! A keeper's connection to its agent, and to each one that takes that agent's place.

use super::message::{self, Greeting, Notice, Request};
use bytes::BytesMut;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How often a keeper with no agent checks that one could still find it.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
enum Agent {
    Here(UnixStream),
    Gone { since: Instant, checked: Instant },
}

#[derive(Debug)]
pub struct Line {
    listener: UnixListener,
    path: PathBuf,
    agent: Agent,
    input: BytesMut,
    output: Vec<u8>,
}

impl Line {
    /// Takes the call of the agent that made the socket, which waits there already.
    pub fn new(listener: UnixListener, path: PathBuf) -> io::Result<Self> {
        let agent = Agent::Here(listener.accept()?.0);
        Ok(Self { listener, path, agent, input: BytesMut::new(), output: Vec::new() })
    }

    pub fn has_agent(&self) -> bool {
        matches!(self.agent, Agent::Here(_))
    }

    /// The next request that has been read already.
    pub fn buffered(&mut self) -> Option<Request> {
        message::decode(&mut self.input)
    }

    /// Waits for the agent, and reads once. With no agent it waits for the next, and returns true
    /// when that one has called and must be greeted.
    pub fn fill(&mut self) -> io::Result<bool> {
        let Agent::Here(socket) = &self.agent else {
            self.agent = Agent::Here(self.listener.accept()?.0);
            return Ok(true);
        };
        let mut buffer = [MaybeUninit::uninit(); 4 << 10];
        match rustix::io::read(socket, &mut buffer) {
            Err(rustix::io::Errno::INTR) => {}
            Ok(([], _)) | Err(_) => {
                let now = Instant::now();
                self.agent = Agent::Gone { since: now, checked: now };
                self.input.clear();
                self.output.clear();
            }
            Ok((bytes, _)) => self.input.extend_from_slice(bytes),
        }
        Ok(false)
    }

    pub fn greet(&mut self, greeting: &Greeting) {
        message::encode(&mut self.output, greeting);
    }

    /// Queues a notice for the next [`Line::flush`], or drops it if there is no agent.
    pub fn send(&mut self, notice: &Notice) {
        if self.has_agent() {
            message::encode(&mut self.output, notice);
        }
    }

    pub fn flush(&mut self) {
        if let Agent::Here(socket) = &mut self.agent {
            // The agent has gone, which `fill` finds once it has read that agent's last requests.
            let _ = socket.write_all(&self.output);
        }
        self.output.clear();
    }

    /// When [`Line::is_forsaken`] is next worth asking.
    pub fn deadline(&self, patience: Duration) -> Option<Instant> {
        let Agent::Gone { since, checked } = self.agent else { return None };
        Some(checked + CHECK_INTERVAL.min(patience.saturating_sub(checked - since)))
    }

    /// Whether no agent has come in time, or none can since the node's folder has been deleted.
    pub fn is_forsaken(&mut self, patience: Duration) -> bool {
        let due = self.deadline(patience).is_some_and(|due| due <= Instant::now());
        let (true, Agent::Gone { since, checked }) = (due, &mut self.agent) else { return false };
        *checked = Instant::now();
        *checked - *since >= patience || self.path.try_exists().is_ok_and(|exists| !exists)
    }
}

/// Readable when [`Line::fill`] would not wait.
impl AsFd for Line {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.agent {
            Agent::Here(socket) => socket.as_fd(),
            Agent::Gone { .. } => self.listener.as_fd(),
        }
    }
}
