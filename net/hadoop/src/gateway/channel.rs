//! A caller's socket, with what has been read from it and what waits to be written.

use super::{Gateway, Signal, first};
use crate::Exception;
use crate::ipc::Codec;
use crate::sasl::Layer;
use bytes::{Buf, Bytes};
use creel_wire::guest::Arrival;
use creel_wire::hub::{Guard, SLOW_BACKLOG_BYTES, STALL_TIMEOUT};
use mio::net::TcpStream;
use mio::{Interest, Token};
use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::sync::Arc;

/// A caller with this many unread bytes is dropped. It is Java's limit on one reply.
const MAX_BACKLOG_BYTES: usize = 128 << 20;
/// With this many calls unanswered, or this many bytes of them, no more are read. Each holds its
/// decoded argument, which is larger.
const MAX_CALLS: usize = 64;
const MAX_CALLS_BYTES: usize = 256 << 10;
/// What an unanswered call is taken to hold besides its argument.
const CALL_BYTES: usize = 4 << 10;
/// Two reads take a call and find that no more has come. Then other callers have their turn.
const READS_IN_A_TURN: u8 = 2;

/// Why a connection ends.
pub enum End {
    /// Nothing more can be said on it.
    Lost,
    /// The caller is told this.
    Fatal(Exception),
}

impl<E: Into<Exception>> From<E> for End {
    fn from(cause: E) -> Self {
        Self::Fatal(cause.into())
    }
}

/// What the loop tells a channel.
#[derive(Default)]
pub struct Readiness {
    reads: Cell<u8>,
    changed: Signal,
}

impl Readiness {
    pub fn on_ready(&self) {
        self.reads.set(READS_IN_A_TURN);
        self.changed.notify();
    }
}

pub struct Channel {
    gateway: Gateway,
    pub stream: TcpStream,
    guard: Option<Arc<dyn Guard>>,
    codec: RefCell<Codec>,
    readiness: Rc<Readiness>,
    is_lost: Cell<bool>,
    /// The unanswered calls: how many, and their bytes.
    calls: Cell<(usize, usize)>,
    /// The most that has waited to be written since nothing did, which is what its buffer takes.
    peak_backlog: Cell<usize>,
    held_bytes: Cell<usize>,
}

/// A call of so many bytes, which counts against its channel until this is dropped.
pub struct Unanswered(Rc<Channel>, usize);

impl Drop for Unanswered {
    fn drop(&mut self) {
        let Self(channel, size) = self;
        channel.calls.update(|(calls, bytes)| (calls - 1, bytes - *size));
        channel.on_change();
    }
}

impl Channel {
    pub fn new(gateway: &Gateway, Arrival { stream, guard, .. }: Arrival) -> io::Result<Self> {
        let (mut stream, readiness) = (TcpStream::from_std(stream), Rc::<Readiness>::default());
        let (token, interest) = (token(&stream), Interest::READABLE | Interest::WRITABLE);
        gateway.0.hub.borrow().registry().register(&mut stream, token, interest)?;
        gateway.0.sockets.borrow_mut().insert(token, readiness.clone());
        readiness.on_ready();
        let (codec, is_lost, calls, peak_backlog, held_bytes) = Default::default();
        let gateway = gateway.clone();
        Ok(Self {
            gateway,
            stream,
            guard,
            codec,
            readiness,
            is_lost,
            calls,
            peak_backlog,
            held_bytes,
        })
    }

    pub fn protect(&self, layer: Option<Layer>) {
        self.codec.borrow_mut().protect(layer);
    }

    /// Sends a frame. A failure shows in whatever waits on the channel.
    pub fn send(&self, frame: &[u8]) {
        if !self.is_lost.get() {
            let sent = self.codec.borrow_mut().send(frame);
            self.is_lost.set(sent.is_err());
            self.flush();
        }
        self.on_change();
    }

    /// Ends it from outside.
    pub fn cut(&self) {
        self.is_lost.set(true);
        self.codec.take();
        self.peak_backlog.take();
        self.on_change();
    }

    /// The memory that its calls and answers take.
    pub fn held_bytes(&self) -> usize {
        self.held_bytes.get()
    }

    /// The frame of the next call, once there is room for one.
    pub async fn call(self: &Rc<Self>, limit: usize) -> Result<(Bytes, Unanswered), End> {
        let has_room = || matches!(self.calls.get(), (..MAX_CALLS, ..MAX_CALLS_BYTES));
        self.until(|| has_room().then_some(Ok(()))).await?;
        let frame = self.frame(limit).await?;
        self.calls.update(|(calls, bytes)| (calls + 1, bytes + frame.len()));
        self.recount();
        let unanswered = Unanswered(self.clone(), frame.len());
        Ok((frame, unanswered))
    }

    /// Waits for the end of every call, whatever has become of the socket.
    pub async fn answered(&self) {
        self.readiness.changed.until(|| (self.calls.get().0 == 0).then_some(())).await;
    }

    /// Waits for something else, unless the channel is lost first.
    pub async fn unless_lost<T>(&self, other: impl Future<Output = T>) -> Result<T, End> {
        first(async { Ok(other.await) }, self.until(|| None)).await
    }

    /// Goes on writing until `look` finds something. It looks again after each change.
    async fn until<T>(&self, mut look: impl FnMut() -> Option<Result<T, End>>) -> Result<T, End> {
        let look = || {
            self.flush();
            let found = if self.is_lost.get() { None } else { look() };
            self.recount();
            if self.is_lost.get() { Some(Err(End::Lost)) } else { found }
        };
        self.readiness.changed.until(look).await
    }

    fn on_change(&self) {
        self.recount();
        self.readiness.changed.notify();
    }

    /// This may cut off any channel, so no codec may be borrowed.
    fn recount(&self) {
        let ((calls, bytes), unread) = (self.calls.get(), self.codec.borrow().unread_bytes());
        let now = unread + calls * CALL_BYTES + bytes + self.peak_backlog.get();
        self.gateway.0.crowds.recount(self.held_bytes.replace(now), now);
    }

    pub async fn preamble(&self) -> Result<[u8; 7], End> {
        let take = |codec: &mut Codec| {
            let preamble = codec.input.first_chunk().copied();
            Ok(preamble.inspect(|bytes| codec.input.advance(bytes.len())))
        };
        self.until(|| self.read(take).transpose()).await
    }

    /// The next frame. A caller that does not read its answers is not read from, and then dropped.
    pub async fn frame(&self, limit: usize) -> Result<Bytes, End> {
        loop {
            self.drain_to(SLOW_BACKLOG_BYTES).await?;
            let look = || match self.backlog() {
                ..=SLOW_BACKLOG_BYTES => self.read(|codec| codec.next(limit).map(|f| f.map(Some))),
                _ => Ok(Some(None)),
            };
            if let Some(frame) = self.until(|| look().transpose()).await? {
                return Ok(frame);
            }
        }
    }

    /// Writes the rest, and waits for the caller to close. To close first, with bytes unread, would
    /// reset the connection and could take the last words with it.
    pub async fn finish(&self) -> Result<(), End> {
        self.drain_to(0).await?;
        self.stream.shutdown(std::net::Shutdown::Write)?;
        let discard = |codec: &mut Codec| {
            *codec = Codec::default();
            Ok(None)
        };
        self.until(|| self.read(discard).transpose()).await
    }

    async fn drain_to(&self, bytes: usize) -> Result<(), End> {
        while let before = self.backlog()
            && before > bytes
        {
            let moved = self.until(|| (self.backlog() != before).then_some(Ok(())));
            self.gateway.timeout(STALL_TIMEOUT, moved).await.ok_or(End::Lost)??;
        }
        Ok(())
    }

    fn backlog(&self) -> usize {
        self.codec.borrow().output.len()
    }

    /// Reads until `take` finds something, or this turn has no more.
    fn read<T>(
        &self,
        take: impl Fn(&mut Codec) -> Result<Option<T>, Exception>,
    ) -> Result<Option<T>, End> {
        let (mut codec, reads) = (self.codec.borrow_mut(), &self.readiness.reads);
        let mut scratch = self.gateway.0.scratch.borrow_mut();
        loop {
            let found = take(&mut codec)?;
            if found.is_some() || reads.get() == 0 {
                return Ok(found);
            }
            match (&self.stream).read(&mut scratch) {
                Ok(length @ 1..) => {
                    codec.input.extend_from_slice(&scratch[..length]);
                    if reads.replace(reads.get() - 1) == 1 {
                        self.gateway.0.unspent.borrow_mut().push(self.readiness.clone());
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => reads.set(0),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => return Err(End::Lost),
            }
        }
    }

    fn flush(&self) {
        let output = &mut self.codec.borrow_mut().output;
        self.peak_backlog.update(|peak| peak.max(output.len()));
        while !output.is_empty() && !self.is_lost.get() {
            if self.guard.as_ref().is_some_and(|guard| !guard.allows()) {
                return self.is_lost.set(true);
            }
            match (&self.stream).write(output) {
                // An idle connection keeps no buffer.
                Ok(length) if length == output.len() => {
                    *output = Default::default();
                    self.peak_backlog.take();
                }
                Ok(length) => output.advance(length),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => {
                    let is_full = error.kind() == ErrorKind::WouldBlock;
                    return self.is_lost.set(!is_full || output.len() > MAX_BACKLOG_BYTES);
                }
            }
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.gateway.0.crowds.recount(self.held_bytes.take(), 0);
        self.gateway.0.sockets.borrow_mut().remove(&token(&self.stream));
        // Closing alone would leave it registered, if a child process has a copy for a moment.
        let _ = self.gateway.0.hub.borrow().registry().deregister(&mut self.stream);
    }
}

fn token(stream: &TcpStream) -> Token {
    Token(stream.as_raw_fd() as usize)
}
