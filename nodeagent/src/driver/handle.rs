//! The agent's hold on one keeper process.

use crate::keeper::message::{self, Notice, Request, Setup};
use crate::state::Job;
use bytes::BytesMut;
use creel_wire::{ContainerId, Launch};
use mio::net::UnixStream;
use mio::{Interest, Registry, Token};
use rustix::process::Pid;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::rc::Rc;

/// Dropping it hangs up, at which the keeper exits.
#[derive(Debug)]
pub struct Handle {
    socket: UnixStream,
    input: BytesMut,
    output: Vec<u8>,
    loaded: Option<Rc<Launch>>,
    pub container: Option<ContainerId>,
}

impl Handle {
    /// Starts a keeper. Its socket's token is its pid.
    pub fn spawn(registry: &Registry, setup: &Setup) -> io::Result<(Pid, Self)> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut command = Command::new(crate::own_program());
        command.arg0("creel").arg(crate::keeper::ARGUMENT);
        // Under mimalloc, huge pages would make each keeper four times its size.
        command.env("MIMALLOC_ALLOW_THP", "0");
        let keeper = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        let mut socket = UnixStream::from_std(ours);
        registry.register(&mut socket, Token(keeper.id() as usize), Interest::READABLE)?;
        let mut output = Vec::new();
        message::encode(&mut output, setup);
        let handle = Self { socket, input: BytesMut::new(), output, loaded: None, container: None };
        Ok((Pid::from_child(&keeper), handle))
    }

    pub fn run(&mut self, job: Job) {
        if self.loaded.as_ref() != Some(&job.launch) {
            message::encode(&mut self.output, &Request::Load(Launch::clone(&job.launch)));
            self.loaded = Some(job.launch);
        }
        self.container = Some(job.run.container);
        message::encode(&mut self.output, &Request::Run(job.run));
    }

    pub fn stop(&mut self) {
        message::encode(&mut self.output, &Request::Stop);
    }

    /// Writes what the socket has room for. Only a huge launch leaves any, so only then does the
    /// agent ask to be woken when the keeper reads.
    pub fn flush(&mut self, registry: &Registry, pid: Pid) {
        while !self.output.is_empty() {
            match self.socket.write(&self.output) {
                Ok(length) => drop(self.output.drain(..length)),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                    let (token, both) =
                        (pid.as_raw_pid() as usize, Interest::READABLE.add(Interest::WRITABLE));
                    registry
                        .reregister(&mut self.socket, Token(token), both)
                        .expect("it is registered");
                    return;
                }
                // The keeper has died, which SIGCHLD will tell.
                Err(_) => self.output.clear(),
            }
        }
    }

    /// Reads once. Returns whether there may be more.
    pub fn fill(&mut self, scratch: &mut [u8]) -> bool {
        match self.socket.read(scratch) {
            Ok(length) => {
                self.input.extend_from_slice(&scratch[..length]);
                length == scratch.len()
            }
            Err(cause) => cause.kind() == ErrorKind::Interrupted,
        }
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        message::decode(&mut self.input).expect("a keeper is this same program")
    }
}
