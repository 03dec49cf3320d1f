//! Numbered frames that arrive exactly once, across lost connections.
//!
//! Each side numbers its frames from 1, keeps them until the other acknowledges them, and sends
//! the kept ones again on a new connection. The receiver drops those that it has seen.

use crate::frame::{self, Kind, Records};
use crate::prefetch::{prefetch, prefetch_after};
use crate::{Code, Error};
use bytes::{Buf, BytesMut};
use std::collections::VecDeque;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The most unacknowledged bytes that one channel keeps.
pub const MAX_KEPT_BYTES: usize = 256 << 20;
/// The room that it keeps after a burst.
const IDLE_BYTES: usize = 256 << 10;

/// The start of every frame on a channel.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Stamp {
    /// The application's or node's number, since one connection can carry many channels.
    pub session: U32,
    /// This frame's number, or 0 for a heartbeat, which holds nothing that must arrive.
    pub sequence: U64,
    /// The number of the last frame that the sender has received.
    pub acknowledged: U64,
}

impl Stamp {
    /// Splits a body into its stamp and the rest.
    #[inline]
    pub fn split(body: &[u8]) -> Result<(&Stamp, &[u8]), Error> {
        let mut records = Records(body);
        Ok((records.one()?, records.0))
    }
}

/// How far one end of a channel has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Position {
    /// The number of the last frame that it has received.
    pub received: u64,
    /// The number of the last frame of its own that it need not send again.
    pub acknowledged: u64,
}

/// One end of a channel.
#[derive(Debug)]
pub struct Channel {
    session: u32,
    sent: u64,
    received: u64,
    kept: BytesMut,
    kept_lengths: VecDeque<u32>,
}

impl Channel {
    /// A channel on which nothing has been sent or received.
    pub fn new(session: u32) -> Self {
        Self::opposite(session, Position::default())
    }

    /// The far end of a channel that stands at `position`. What that has kept, it is to send again.
    pub fn opposite(session: u32, position: Position) -> Self {
        let (sent, received) = (position.received, position.acknowledged);
        Self { session, sent, received, kept: BytesMut::new(), kept_lengths: VecDeque::new() }
    }

    /// The number of the last frame sent.
    pub fn sent(&self) -> u64 {
        self.sent
    }

    /// How far this end has come.
    pub fn position(&self) -> Position {
        let acknowledged = self.sent - self.kept_lengths.len() as u64;
        Position { received: self.received, acknowledged }
    }

    /// Starts to bring into the cache what receiving a frame touches, and sending one of `bytes`.
    #[inline]
    pub fn prefetch(&self, bytes: usize) {
        self.kept_lengths.front().into_iter().for_each(prefetch);
        prefetch_after(&self.kept, bytes);
    }

    /// Appends the next numbered frame to `out`, and keeps it. `write` appends what follows the stamp.
    pub fn send(
        &mut self,
        out: &mut Vec<u8>,
        kind: Kind,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<(), Error> {
        if self.kept.len() > MAX_KEPT_BYTES {
            let message = format!("the peer has left over {MAX_KEPT_BYTES} bytes unacknowledged");
            return Err(Error::new(Code::Limit, message));
        }
        let start = out.len();
        self.stamped(out, kind, self.sent + 1, write)?;
        self.sent += 1;
        self.kept.extend_from_slice(&out[start..]);
        self.kept_lengths.push_back((out.len() - start) as u32);
        Ok(())
    }

    /// Appends an unnumbered frame, which shows life and acknowledges.
    pub fn beat(
        &self,
        out: &mut Vec<u8>,
        kind: Kind,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<(), Error> {
        self.stamped(out, kind, 0, write)
    }

    fn stamped(
        &self,
        out: &mut Vec<u8>,
        kind: Kind,
        sequence: u64,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<(), Error> {
        let stamp = Stamp {
            session: self.session.into(),
            sequence: sequence.into(),
            acknowledged: self.received.into(),
        };
        frame::encode(out, kind, |out| {
            out.extend_from_slice(stamp.as_bytes());
            write(out);
        })
    }

    /// Takes in a stamp. Returns whether its frame is the next numbered one, and so must be acted
    /// on; a heartbeat or a repeat is not.
    #[inline]
    pub fn receive(&mut self, stamp: &Stamp) -> Result<bool, Error> {
        let (sequence, acknowledged) = (stamp.sequence.get(), stamp.acknowledged.get());
        if acknowledged > self.sent {
            let sent = self.sent;
            return Err(Error::malformed(format!(
                "frame {acknowledged} is acknowledged, of {sent} sent"
            )));
        }
        if sequence > self.received + 1 {
            let received = self.received;
            return Err(Error::malformed(format!("frame {sequence} follows frame {received}")));
        }
        while self.kept_lengths.len() as u64 > self.sent - acknowledged
            && let Some(length) = self.kept_lengths.pop_front()
        {
            self.kept.advance(length as usize);
        }
        let next = sequence > self.received;
        self.received += u64::from(next);
        Ok(next)
    }

    /// Gives up the room that a burst has left.
    pub fn trim(&mut self) {
        if self.kept.len() < IDLE_BYTES && self.kept.try_reclaim(4 * IDLE_BYTES) {
            self.kept = self.kept[..].into();
            self.kept_lengths.shrink_to_fit();
        }
    }

    /// The frames to send again on a new connection.
    pub fn unacknowledged(&self) -> &[u8] {
        &self.kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deliver(to: &mut Channel, bytes: &[u8]) -> Result<Vec<u8>, Error> {
        let (mut input, mut fresh) = (BytesMut::from(bytes), Vec::new());
        while let Some(frame) = frame::decode(&mut input, 100)? {
            let (stamp, rest) = Stamp::split(&frame.body)?;
            if to.receive(stamp)? {
                fresh.extend_from_slice(rest);
            }
        }
        Ok(fresh)
    }

    fn send(from: &mut Channel, byte: u8) -> Vec<u8> {
        let mut out = Vec::new();
        from.send(&mut out, Kind::Update, |out| out.push(byte)).unwrap();
        out
    }

    #[test]
    fn resending_delivers_each_frame_once() {
        let (mut a, mut b) = (Channel::new(1), Channel::new(1));
        assert_eq!(deliver(&mut b, &send(&mut a, 1)).unwrap(), [1]);
        send(&mut a, 2);
        assert_eq!(deliver(&mut b, a.unacknowledged()).unwrap(), [2]);
        let mut beat = Vec::new();
        b.beat(&mut beat, Kind::Allocate, |_| {}).unwrap();
        assert_eq!(deliver(&mut a, &beat).unwrap(), []);
        assert!(a.unacknowledged().is_empty());
    }

    #[test]
    fn a_gap_is_a_breach() {
        let (mut a, mut b) = (Channel::new(1), Channel::new(1));
        send(&mut a, 1);
        assert_eq!(deliver(&mut b, &send(&mut a, 2)).unwrap_err().code, Code::Malformed);
    }
}
