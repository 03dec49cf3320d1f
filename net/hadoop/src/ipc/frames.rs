//! Frames: a length, then messages that each have their own. Under SASL's protection, the stream of
//! frames is cut into pieces, and each piece travels in a frame of SASL's.

use super::messages::{Header, ReplyHeader, SASL, Sasl, Step};
use crate::sasl::Layer;
use crate::{Exception, bounded};
use bytes::{Buf, Bytes, BytesMut};
use prost::Message;

/// The largest frame from a known caller.
pub const MAX_FRAME_BYTES: usize = 8 << 20;
/// The largest from a stranger: twice a ticket with the most groups that Active Directory allows.
pub const MAX_GREETING_BYTES: usize = 128 << 10;
/// More than SASL's headers and any layer add to a piece.
const WRAPPING_BYTES: usize = 1024;

/// A frame of these encoded messages.
pub fn frame(messages: &[&[u8]]) -> Vec<u8> {
    let mut out = Vec::with_capacity(messages.iter().fold(4, |sum, one| sum + one.len() + 5));
    out.extend([0; 4]);
    for message in messages {
        prost::encode_length_delimiter(message.len(), &mut out).expect("a Vec takes any bytes");
        out.extend_from_slice(message);
    }
    let length = out.len() as u32 - 4;
    out[..4].copy_from_slice(&length.to_be_bytes());
    out
}

/// Takes a header, or a message of the greeting, off a frame.
pub fn take<M: Message + Default>(frame: &mut Bytes) -> Result<M, Exception> {
    take_within(frame, bounded::HEADER)
}

pub(super) fn take_within<M: Message + Default>(
    frame: &mut Bytes,
    most: usize,
) -> Result<M, Exception> {
    bounded::take(frame, most)
        .map_err(|cause| Exception::malformed(format!("a message is unreadable: {cause}")))
}

/// Turns one side's frames into bytes, and the other's bytes into frames.
#[derive(Default)]
pub struct Codec {
    /// What has come and has not been taken.
    pub input: BytesMut,
    /// What waits to leave.
    pub output: BytesMut,
    is_client: bool,
    layer: Option<Layer>,
    unwrapped: BytesMut,
}

impl Codec {
    /// For a client. The default is a server's.
    pub fn of_client() -> Self {
        Self { is_client: true, ..Self::default() }
    }

    /// Protects every frame from now on, both ways.
    pub fn protect(&mut self, layer: Option<Layer>) {
        self.layer = layer;
    }

    /// How much has come and has not been taken.
    pub fn unread_bytes(&self) -> usize {
        self.input.len() + self.unwrapped.len()
    }

    /// The next frame, if it is whole. One over the limit is refused before it is waited for.
    pub fn next(&mut self, limit: usize) -> Result<Option<Bytes>, Exception> {
        let Some(layer) = &mut self.layer else { return split(&mut self.input, limit) };
        loop {
            if let Some(frame) = split(&mut self.unwrapped, limit)? {
                return Ok(Some(frame));
            }
            // Java wraps a large frame whole, whatever size has been agreed.
            let Some(mut piece) = split(&mut self.input, limit + WRAPPING_BYTES)? else {
                return Ok(None);
            };
            let id = match self.is_client {
                true => take::<ReplyHeader>(&mut piece)?.check()?,
                false => take::<Header>(&mut piece)?.id,
            };
            if id != SASL {
                return Err(Exception::malformed("a frame lacks the protection that was agreed"));
            }
            let wrapped = take::<Sasl>(&mut piece)?.expect(Step::Wrap)?.token;
            self.unwrapped.extend_from_slice(&layer.unwrap(wrapped.unwrap_or_default())?);
        }
    }

    /// Appends a frame to the output.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Exception> {
        let Some(layer) = &mut self.layer else {
            self.output.extend_from_slice(bytes);
            return Ok(());
        };
        let header = match self.is_client {
            true => Header::new(SASL).encode_to_vec(),
            false => ReplyHeader::success(SASL).encode_to_vec(),
        };
        for piece in bytes.chunks(layer.piece_bytes()) {
            let wrapped = Sasl::new(Step::Wrap, layer.wrap(piece)?).encode_to_vec();
            self.output.extend_from_slice(&frame(&[&header, &wrapped]));
        }
        Ok(())
    }
}

fn split(input: &mut BytesMut, limit: usize) -> Result<Option<Bytes>, Exception> {
    let Some(length) = next_length(input) else { return Ok(None) };
    if length > limit {
        let message = format!("a message of {length} bytes is over the limit of {limit}");
        return Err(Exception::malformed(message));
    }
    if input.len() < 4 + length {
        return Ok(None);
    }
    input.advance(4);
    let frame = input.split_to(length).freeze();
    // What is left would keep the whole buffer alive, for as long as the peer cares to be idle.
    if input.len() <= length || next_length(input).is_none_or(|next| input.len() - 4 < next) {
        *input = input[..].into();
    }
    Ok(Some(frame))
}

fn next_length(input: &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(*input.first_chunk()?) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_that_is_taken_leaves_its_buffer_behind() {
        let small = frame(&[b"a"]);
        for rest in [&[], &small[..1], &small[..5], &small] {
            let mut codec = Codec::default();
            codec.input.extend_from_slice(&[&frame(&[&[0; 1000]]), rest].concat());
            assert!(codec.next(MAX_FRAME_BYTES).unwrap().unwrap().is_unique());
            assert_eq!(codec.input, rest);
        }
    }
}
