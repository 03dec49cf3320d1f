//! One connection of the depot's protocol, as either end sees it: a hub made to block.

use crate::TIMEOUT;
use creel_wire::call::{Call, decode_reply, encode_call, split};
use creel_wire::frame::{self, Frame, Kind};
use creel_wire::hub::{ConnId, Event, Hub};
use creel_wire::socket::Address;
use creel_wire::{Code, Error};
use std::time::{Duration, Instant};

/// The most that either end puts in a data frame.
pub const CHUNK_BYTES: usize = 256 << 10;

/// Longer than a store's, so that a reader hears which server kept the depot waiting.
const PATIENCE: Duration = TIMEOUT.saturating_add(Duration::from_secs(15));

/// A hub with one connection. Every wait has a timeout.
#[derive(Debug)]
pub struct Line {
    /// The hub.
    pub hub: Hub,
    /// The connection.
    pub conn: ConnId,
}

impl Line {
    /// Starts to connect.
    pub fn connect(address: &Address) -> std::io::Result<Self> {
        let mut hub = Hub::new()?;
        Ok(Self { conn: hub.connect(address)?, hub })
    }

    /// Makes a call that no data frame answers.
    pub fn call<C: Call>(&mut self, call: C) -> Result<C::Reply, Error> {
        self.send(call)?;
        reply::<C>(&self.receive()?)
    }

    pub(super) fn send<C: Call>(&mut self, call: C) -> Result<(), Error> {
        encode_call(self.output()?, 0, call)
    }

    /// Waits for the next frame.
    pub fn receive(&mut self) -> Result<Frame, Error> {
        let mut deadline = Instant::now() + PATIENCE;
        loop {
            match self.poll()? {
                Some(frame) if is_sign_of_life(&frame) => deadline = Instant::now() + PATIENCE,
                Some(frame) => return Ok(frame),
                None => self.wait(deadline)?,
            }
        }
    }

    /// Sends a data frame, and waits until the socket has taken it.
    pub fn send_data(&mut self, bytes: &[u8]) -> Result<(), Error> {
        frame::encode(self.output()?, Kind::Data, |out| out.extend_from_slice(bytes))?;
        let deadline = Instant::now() + PATIENCE;
        self.check_quiet()?;
        while self.hub.backlog(self.conn) > 0 {
            self.wait(deadline)?;
            self.check_quiet()?;
        }
        Ok(())
    }

    /// Writes what it can, and fails if the peer has gone or has spoken out of turn.
    pub(super) fn check_quiet(&mut self) -> Result<(), Error> {
        self.hub.wait(Some(Duration::ZERO)).map_err(unavailable)?;
        self.poll()?.map_or(Ok(()), |frame| Err(unexpected(frame.kind)))
    }

    /// The buffer to append whole frames to.
    pub fn output(&mut self) -> Result<&mut Vec<u8>, Error> {
        self.hub.output(self.conn).ok_or_else(|| unavailable("the connection has ended"))
    }

    fn poll(&mut self) -> Result<Option<Frame>, Error> {
        while let Some(event) = self.hub.next_event() {
            match event {
                Event::Frame(_, frame) => return Ok(Some(frame)),
                Event::Closed(_, why) => return Err(why),
                _ => {}
            }
        }
        Ok(None)
    }

    fn wait(&mut self, deadline: Instant) -> Result<(), Error> {
        let left = deadline.checked_duration_since(Instant::now());
        let left = left.ok_or_else(|| unavailable(format!("nothing moved for {PATIENCE:?}")))?;
        self.hub.wait(Some(left)).map_err(unavailable)
    }
}

fn is_sign_of_life(frame: &Frame) -> bool {
    frame.kind == Kind::Data && frame.body.is_empty()
}

pub(super) fn reply<C: Call>(frame: &Frame) -> Result<C::Reply, Error> {
    match frame.kind {
        Kind::Reply => decode_reply::<C>(split(&frame.body)?.1),
        kind => Err(unexpected(kind)),
    }
}

/// The breach of sending a frame that the other end is not waiting for.
pub fn unexpected(kind: Kind) -> Error {
    Error::malformed(format!("a frame of kind {kind:?} came out of turn"))
}

fn unavailable(cause: impl ToString) -> Error {
    Error::new(Code::Unavailable, cause.to_string())
}
