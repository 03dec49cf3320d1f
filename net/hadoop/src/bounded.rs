//! Decoding a peer's protobuf within a limit on its parts: its tags, lengths and numbers.
//!
//! A limit on bytes is not enough, since the two bytes of an empty record become hundreds in memory.

use bytes::{Buf, Bytes};
use prost::{DecodeError, Message};

/// For a header, or a step of SASL. None has a hundred.
pub const HEADER: usize = 1 << 10;
/// For most. A launch with all the files that it may have needs half of this.
pub const USUAL: usize = 1 << 18;
/// For a master's asks, whose rows have about 55 each, and for replies.
pub const LARGE: usize = 1 << 21;

/// No number is this long, so a decoder that reads it stops.
const DEAD_END: [u8; 10] = [0xff; 10];

/// All of the bytes, as one message.
pub fn decode<M: Message + Default>(bytes: impl Buf, most: usize) -> Result<M, String> {
    within(bytes, most, |bytes| M::decode(bytes))
}

/// The next message, which follows its length.
pub fn take<M: Message + Default>(bytes: impl Buf, most: usize) -> Result<M, String> {
    within(bytes, most, |bytes| M::decode_length_delimited(bytes))
}

fn within<B: Buf, M>(
    bytes: B,
    most: usize,
    read: impl FnOnce(&mut Metered<B>) -> Result<M, DecodeError>,
) -> Result<M, String> {
    let mut metered = Metered { bytes, left: most };
    let read = read(&mut metered);
    match metered.left {
        0 => Err(format!("it is over the limit of {most} tags and values")),
        _ => read.map_err(|cause| cause.to_string()),
    }
}

/// Counts the decoder's own steps, so it needs no schema and cannot disagree with it.
struct Metered<B> {
    bytes: B,
    left: usize,
}

impl<B: Buf> Buf for Metered<B> {
    fn remaining(&self) -> usize {
        self.bytes.remaining()
    }

    fn chunk(&self) -> &[u8] {
        match self.left {
            0 => &DEAD_END[..self.remaining().min(DEAD_END.len())],
            _ => self.bytes.chunk(),
        }
    }

    fn advance(&mut self, length: usize) {
        self.left = self.left.saturating_sub(1);
        self.bytes.advance(length);
    }

    fn copy_to_bytes(&mut self, length: usize) -> Bytes {
        self.bytes.copy_to_bytes(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::{ContainerLaunchContext, LocalResource, LocalResourceEntry, Url};

    #[test]
    fn decoding_stops_at_the_limit_and_not_at_the_end() {
        for record in [&b"\x0a\0"[..], b"\x2a\0", b"\x2a\x01a", b"\x3a\x03\x12\x01\0"] {
            let bytes = record.repeat(1 << 20);
            let mut rest = &bytes[..];
            let refusal = decode::<ContainerLaunchContext>(&mut rest, HEADER).unwrap_err();
            assert!(refusal.contains("limit of 1024"), "{refusal}");
            assert!(bytes.len() - rest.len() < 2 * HEADER);
        }
    }

    #[test]
    fn the_largest_launch_is_within_it() {
        let [scheme, host, user_info] = ["hdfs", "warehouse", "ann"].map(|it| Some(it.into()));
        let url = Url { scheme, host, port: Some(-1), file: "/a.jar".into(), user_info };
        let (kind, visibility, pattern) = (Some(1), Some(1), Some(".*".into()));
        let value = LocalResource { url, size: 1 << 30, timestamp: 1, kind, visibility, pattern };
        let entry = LocalResourceEntry { key: "a.jar".into(), value };
        let launch = ContainerLaunchContext {
            local_resources: vec![entry; creel_wire::file::MAX_FILES],
            tokens: Some(vec![0; 2 << 20]),
            ..Default::default()
        };
        assert_eq!(decode(&launch.encode_to_vec()[..], USUAL), Ok(launch));
    }
}
