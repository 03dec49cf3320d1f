//! Calls and replies: a number chosen by the caller, then CBOR.
//!
//! Calls may be pipelined, and replies may come in any order.

use crate::Error;
use crate::frame::{self, Kind, read_cbor, write_cbor};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

/// A request, tied to the frame that carries it and the type of its answer.
pub trait Call: Sized {
    /// The kind of frame.
    const KIND: Kind;
    /// What the server decodes: one of its protocol's calls.
    type Envelope: Serialize + From<Self>;
    /// The answer.
    type Reply: Serialize + DeserializeOwned;
}

/// Declares a protocol: an enum of its calls, and the reply to each.
macro_rules! protocol {
    ($(#[$doc:meta])* $name:ident { $($call:ident -> $reply:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $(#[doc = concat!("See [`", stringify!($call), "`].")] $call(Box<$call>),)*
        }
        $(
            impl From<$call> for $name {
                fn from(call: $call) -> Self {
                    Self::$call(Box::new(call))
                }
            }
            impl $crate::call::Call for $call {
                const KIND: $crate::frame::Kind = $crate::frame::Kind::$name;
                type Envelope = $name;
                type Reply = $reply;
            }
        )*
    };
}
pub(crate) use protocol;

/// Appends a call.
pub fn encode_call<C: Call>(out: &mut Vec<u8>, id: u64, call: C) -> Result<(), Error> {
    numbered(out, C::KIND, id, &C::Envelope::from(call))
}

/// Appends the reply to a call of type `C`. One that is too large becomes an error that says so.
pub fn encode_reply<C: Call>(out: &mut Vec<u8>, id: u64, reply: &Result<C::Reply, Error>) {
    if let Err(error) = numbered(out, Kind::Reply, id, reply) {
        encode_refusal(out, id, &error);
    }
}

/// Appends a reply that is a list, from the CBOR of each of its `count` items.
pub fn encode_list_reply(out: &mut Vec<u8>, id: u64, count: usize, items: &[u8]) {
    let written = frame::encode(out, Kind::Reply, |out| {
        out.extend_from_slice(&id.to_le_bytes());
        // An array starts as its length would, but for three bits.
        write_cbor(out, &Ok::<_, ()>(0));
        out.pop();
        let head = out.len();
        write_cbor(out, &count);
        out[head] |= 0x80;
        out.extend_from_slice(items);
    });
    if let Err(oversized) = written {
        encode_refusal(out, id, &oversized);
    }
}

/// Appends an error as the reply to a call of any type.
pub fn encode_refusal(out: &mut Vec<u8>, id: u64, error: &Error) {
    if let Err(oversized) = numbered(out, Kind::Reply, id, &Err::<(), _>(error)) {
        encode_refusal(out, id, &oversized);
    }
}

fn numbered(out: &mut Vec<u8>, kind: Kind, id: u64, value: &impl Serialize) -> Result<(), Error> {
    frame::encode(out, kind, |out| {
        out.extend_from_slice(&id.to_le_bytes());
        write_cbor(out, value);
    })
}

/// Splits the body of a call or reply into its number and its CBOR.
pub fn split(body: &[u8]) -> Result<(u64, &[u8]), Error> {
    let (id, cbor) =
        body.split_first_chunk().ok_or_else(|| Error::malformed("a call has no number"))?;
    Ok((u64::from_le_bytes(*id), cbor))
}

/// Reads a call's number and content.
pub fn decode_call<E: DeserializeOwned>(body: &[u8]) -> Result<(u64, E), Error> {
    let (id, cbor) = split(body)?;
    Ok((id, read_cbor(cbor)?))
}

/// Reads the CBOR of a reply to a call of type `C`.
pub fn decode_reply<C: Call>(cbor: &[u8]) -> Result<C::Reply, Error> {
    read_cbor::<Result<C::Reply, Error>>(cbor)?
}

/// Reads only whether a call of any type was refused.
pub fn check_reply(cbor: &[u8]) -> Result<(), Error> {
    read_cbor::<Result<IgnoredAny, Error>>(cbor)?.map(drop)
}
