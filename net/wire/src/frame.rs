//! Frames: an eight-byte header, then a body whose layout the header's kind gives.

use crate::{Code, Error};
use bytes::{Buf, Bytes, BytesMut};
use serde::{Serialize, de::DeserializeOwned};
use zerocopy::{Immutable, KnownLayout, TryFromBytes};

/// The protocol's version, in every frame.
pub const VERSION: u8 = 1;
/// The length of a frame's header.
pub const HEADER_BYTES: usize = 8;
/// The largest body.
pub const MAX_BODY_BYTES: usize = 16 << 20;
/// The largest body that a server reads before it has accepted a hello.
pub const MAX_HELLO_BYTES: usize = 4 << 10;
/// The last two bytes of every header, which tell a stranger from another version.
const MAGIC: [u8; 2] = *b"cr";

/// What a frame's body holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u8)]
pub enum Kind {
    /// A call: [`crate::hello::Hello`], the first frame of every connection.
    Hello = 1,
    /// A call: [`crate::client::ClientCall`].
    ClientCall = 2,
    /// A call: [`crate::admin::AdminCall`].
    AdminCall = 3,
    /// A call: [`crate::master::MasterCall`].
    MasterCall = 4,
    /// A call: [`crate::agent::AgentCall`].
    AgentCall = 5,
    /// A call: [`crate::node::NodeCall`].
    NodeCall = 6,
    /// The answer to a call.
    Reply = 7,
    /// An [`Error`], after which the sender closes the connection.
    Fatal = 8,
    /// [`crate::allocate::Allocate`].
    Allocate = 9,
    /// [`crate::allocate::Update`].
    Update = 10,
    /// [`crate::report::Report`].
    Report = 11,
    /// A [`crate::channel::Stamp`], then a list of [`crate::agent::Order`].
    Orders = 12,
    /// A [`crate::channel::Stamp`], then a [`crate::master::MasterNotice`].
    MasterNotice = 13,
    /// A [`crate::client::AppReport`] of a watched application.
    AppNotice = 14,
    /// A [`crate::node::NodeNotice`].
    NodeNotice = 15,
    /// A piece of a container's output; see [`crate::node`].
    Output = 16,
    /// A call: [`crate::depot::DepotCall`].
    DepotCall = 17,
    /// The next bytes of a file, to or from the depot.
    Data = 18,
    /// A new [`crate::hello::Welcome::managers`].
    Managers = 19,
    /// A call: [`crate::guest::GuestCall`], which never leaves a process.
    GuestCall = 20,
}

/// One frame, without its header.
#[derive(Clone, Debug)]
pub struct Frame {
    /// What the body holds.
    pub kind: Kind,
    /// The body, which shares the buffer that it was read into.
    pub body: Bytes,
}

/// Takes the first frame off `input`, or `None` if it is incomplete.
///
/// A bad header is refused at once, before any of its body is waited for.
#[inline]
pub fn decode(input: &mut BytesMut, max_body_bytes: usize) -> Result<Option<Frame>, Error> {
    let Some(&[a, b, c, d, version, kind, m0, m1]) = input.first_chunk() else { return Ok(None) };
    if [m0, m1] != MAGIC {
        return Err(Error::malformed("these bytes are not Creel's native protocol"));
    }
    if version != VERSION {
        let message = format!("protocol version {version} is unknown; this side speaks {VERSION}");
        return Err(Error::new(Code::Version, message));
    }
    let kind = Kind::try_read_from_bytes(&[kind])
        .map_err(|_| Error::malformed(format!("frame kind {kind} is unknown")))?;
    let length = u32::from_le_bytes([a, b, c, d]) as usize;
    if length > max_body_bytes {
        return Err(oversized(length, max_body_bytes));
    }
    if input.len() < HEADER_BYTES + length {
        return Ok(None);
    }
    input.advance(HEADER_BYTES);
    Ok(Some(Frame { kind, body: input.split_to(length).freeze() }))
}

/// Appends a frame whose body `write` appends. An oversized one leaves `out` as it was.
#[inline]
pub fn encode(
    out: &mut Vec<u8>,
    kind: Kind,
    write: impl FnOnce(&mut Vec<u8>),
) -> Result<(), Error> {
    let start = out.len();
    out.extend_from_slice(&header(kind, 0));
    write(out);
    let length = out.len() - start - HEADER_BYTES;
    if length > MAX_BODY_BYTES {
        out.truncate(start);
        return Err(oversized(length, MAX_BODY_BYTES));
    }
    out[start..start + 4].copy_from_slice(&(length as u32).to_le_bytes());
    Ok(())
}

/// The start of a frame whose body is sent apart.
pub fn header(kind: Kind, length: u32) -> [u8; HEADER_BYTES] {
    let [a, b, c, d] = length.to_le_bytes();
    [a, b, c, d, VERSION, kind as u8, MAGIC[0], MAGIC[1]]
}

#[cold]
fn oversized(length: usize, limit: usize) -> Error {
    Error::new(Code::Limit, format!("a message of {length} bytes is over the limit of {limit}"))
}

/// Appends `value` as CBOR.
pub fn write_cbor<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) {
    ciborium::into_writer(value, out).expect("messages serialize, and a Vec takes any bytes");
}

/// Reads one CBOR value.
pub fn read_cbor<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    ciborium::from_reader(bytes).map_err(|cause| {
        Error::malformed(match cause {
            ciborium::de::Error::Semantic(_, why) => format!("unreadable message: {why}"),
            ciborium::de::Error::Io(_) => "a message ends early".into(),
            ciborium::de::Error::Syntax(at) => format!("a message is not CBOR at byte {at}"),
            ciborium::de::Error::RecursionLimitExceeded => "a message nests too deep".into(),
        })
    })
}

/// Reads fixed-layout records in place from the front of a body.
pub(crate) struct Records<'a>(pub &'a [u8]);

impl<'a> Records<'a> {
    pub fn one<T: TryFromBytes + Immutable + KnownLayout>(&mut self) -> Result<&'a T, Error> {
        Ok(&self.many(1)?[0])
    }

    pub fn many<T: TryFromBytes + Immutable>(&mut self, count: u32) -> Result<&'a [T], Error> {
        let (records, rest) = <[T]>::try_ref_from_prefix_with_elems(self.0, count as usize)
            .map_err(|_| Error::malformed("a frame's records are cut short or invalid"))?;
        self.0 = rest;
        Ok(records)
    }

    /// The rest of the body, which must be exactly as long as its records said.
    #[inline]
    pub fn rest(self, length: usize) -> Result<&'a [u8], Error> {
        if self.0.len() != length {
            return Err(Error::malformed("a frame's length disagrees with its records"));
        }
        Ok(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(body: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        encode(&mut out, Kind::Reply, |out| out.extend_from_slice(body)).unwrap();
        out
    }

    #[test]
    fn a_frame_appears_with_its_last_byte() {
        let mut input = BytesMut::new();
        for byte in framed(b"hello") {
            assert!(decode(&mut input, 5).unwrap().is_none());
            input.extend_from_slice(&[byte]);
        }
        let frame = decode(&mut input, 5).unwrap().unwrap();
        assert_eq!((frame.kind, &frame.body[..], input.len()), (Kind::Reply, &b"hello"[..], 0));
    }

    #[test]
    fn a_bad_header_is_refused_without_its_body() {
        for (at, value, code) in [
            (0, 6, Code::Limit),
            (4, 9, Code::Version),
            (5, 0, Code::Malformed),
            (6, 0, Code::Malformed),
        ] {
            let mut header = BytesMut::from(&framed(b"hello")[..HEADER_BYTES]);
            header[at] = value;
            assert_eq!(decode(&mut header, 5).unwrap_err().code, code);
        }
    }

    #[test]
    fn an_oversized_frame_is_not_written() {
        let mut out = vec![1];
        let error = encode(&mut out, Kind::Reply, |out| out.resize(MAX_BODY_BYTES * 2, 0));
        assert_eq!((error.unwrap_err().code, out), (Code::Limit, vec![1]));
    }
}
