//! Sockets that a simulation provides. On a thread that has a [`System`], every hub uses only those.

use super::Address;
use mio::event::Source;
use mio::{Interest, Registry, Token};
use std::cell::Cell;
use std::io;
use std::time::Duration;

/// What stands in for the kernel. Sockets and listeners go by number, and no call but `wait` blocks.
pub trait System {
    fn listen(&self, address: &Address) -> io::Result<usize>;
    fn accept(&self, listener: usize) -> io::Result<usize>;
    fn connect(&self, address: &Address) -> io::Result<usize>;
    fn peer_uid(&self, socket: usize) -> Option<u32>;
    fn read(&self, socket: usize, buffer: &mut [u8]) -> io::Result<usize>;
    /// Takes all the bytes.
    fn write(&self, socket: usize, bytes: &[u8]);
    fn close(&self, socket: usize);
    /// Says by which token, if any, the calling thread's waits name a socket.
    fn register(&self, socket: usize, token: Option<Token>);
    /// Gives what has become readable, each with whether its peer has closed.
    fn wait(&self, timeout: Option<Duration>) -> Vec<(Token, bool)>;
}

thread_local! {
    /// This thread's stand-in for the kernel.
    pub static SYSTEM: Cell<Option<&'static dyn System>> = const { Cell::new(None) };
}

/// A socket or listener of a [`System`].
#[derive(Debug)]
pub struct Handle(pub(super) usize);

impl Handle {
    pub(super) fn system() -> &'static dyn System {
        SYSTEM.get().expect("a simulated socket stays on its simulation's thread")
    }
}

impl Source for Handle {
    fn register(&mut self, _: &Registry, token: Token, _: Interest) -> io::Result<()> {
        Self::system().register(self.0, Some(token));
        Ok(())
    }

    fn reregister(&mut self, to: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        self.register(to, token, interest)
    }

    fn deregister(&mut self, _: &Registry) -> io::Result<()> {
        Self::system().register(self.0, None);
        Ok(())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        Self::system().close(self.0);
    }
}
