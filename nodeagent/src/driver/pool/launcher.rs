//! The agent's hold on the process that forks its keepers.

use crate::keeper::message::{self, Setup};
use mio::net::UnixStream;
use mio::{Interest, Registry, Token};
use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// No keeper has this number.
pub const TOKEN: Token = Token(0);

#[derive(Debug)]
pub struct Launcher {
    process: Child,
    socket: UnixStream,
    /// The keepers that it has yet to be asked for.
    orders: VecDeque<(u32, UnixListener)>,
}

impl Launcher {
    pub fn start(registry: &Registry, setup: &Setup) -> io::Result<Self> {
        let (mut ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut first = Vec::new();
        message::encode(&mut first, setup);
        ours.write_all(&first)?;
        ours.set_nonblocking(true)?;
        let mut socket = UnixStream::from_std(ours);
        registry.register(&mut socket, TOKEN, Interest::READABLE | Interest::WRITABLE)?;
        let mut command = Command::new(crate::own_program());
        command.arg0("creel").arg(crate::keeper::ARGUMENT);
        let process = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        Ok(Self { process, socket, orders: VecDeque::new() })
    }

    /// Asks for a keeper on this socket. If none comes of it, the socket closes.
    pub fn order(&mut self, number: u32, listener: UnixListener) {
        self.orders.push_back((number, listener));
        self.flush();
    }

    /// Its socket is ready. Returns whether it lives.
    pub fn handle_ready(&mut self) -> bool {
        self.flush();
        self.socket.read(&mut [0]).is_err_and(|cause| cause.kind() == ErrorKind::WouldBlock)
    }

    /// Hangs up, at which it exits after its last keeper.
    pub fn dismiss(&mut self) {
        self.orders.clear();
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    pub fn wait(mut self) {
        // It fails only if the kernel has reaped it.
        let _ = self.process.wait();
    }

    fn flush(&mut self) {
        while let Some((number, listener)) = self.orders.front() {
            let (number, sockets) = (number.to_ne_bytes(), [listener.as_fd()]);
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut attached = SendAncillaryBuffer::new(&mut space);
            attached.push(SendAncillaryMessage::ScmRights(&sockets));
            let bytes = [IoSlice::new(&number)];
            if sendmsg(&self.socket, &bytes, &mut attached, SendFlags::NOSIGNAL)
                == Err(Errno::AGAIN)
            {
                return;
            }
            self.orders.pop_front();
        }
    }
}
