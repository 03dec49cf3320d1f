//! The headers of calls and replies, and the messages that open a connection.

// A field's meaning is Hadoop's; comments say only what its name does not.
#![allow(missing_docs)]

use crate::Exception;
use crate::exception::{DENIED, INVALID_TOKEN, MALFORMED};
use prost::Message;

/// The ids of what is not a call.
pub const REFUSAL: i32 = -1;
pub const CONTEXT: i32 = -3;
pub const PING: i32 = -4;
pub const SASL: i32 = -33;

/// The only [`Header::kind`] that YARN uses.
pub const PROTOBUF: i32 = 2;

/// Starts each frame from a client.
#[derive(Message)]
pub struct Header {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(int32, required, tag = "2")]
    pub operation: i32,
    #[prost(sint32, required, tag = "3")]
    pub id: i32,
    #[prost(bytes = "bytes", required, tag = "4")]
    pub client: bytes::Bytes,
}

impl Header {
    pub fn new(id: i32) -> Self {
        Self { kind: PROTOBUF, id, ..Self::default() }
    }
}

/// Follows the header of a call.
#[derive(Message)]
pub struct Method {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(string, required, tag = "2")]
    pub protocol: String,
    #[prost(uint64, required, tag = "3")]
    pub version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Status {
    Success = 0,
    Error = 1,
    /// The connection closes.
    Fatal = 2,
}

/// Starts each frame from a server.
#[derive(Message)]
pub struct ReplyHeader {
    #[prost(uint32, required, tag = "1")]
    pub id: u32,
    #[prost(enumeration = "Status", required, tag = "2")]
    pub status: i32,
    #[prost(uint32, required, tag = "3")]
    pub version: u32,
    #[prost(string, optional, tag = "4")]
    pub class: Option<String>,
    #[prost(string, optional, tag = "5")]
    pub message: Option<String>,
    #[prost(int32, optional, tag = "6")]
    pub detail: Option<i32>,
}

impl ReplyHeader {
    pub fn success(id: i32) -> Self {
        Self { id: id as u32, version: 9, ..Self::default() }
    }

    pub fn failure(id: i32, status: Status, exception: &Exception) -> Self {
        let detail = match (status, &*exception.class) {
            (Status::Fatal, MALFORMED) => 12,
            (Status::Fatal, DENIED | INVALID_TOKEN) => 15,
            (Status::Fatal, _) => 10,
            _ => 1,
        };
        Self {
            status: status.into(),
            class: Some(exception.class.to_string()),
            message: Some(exception.message.clone()),
            detail: Some(detail),
            ..Self::success(id)
        }
    }

    pub fn check(self) -> Result<i32, Exception> {
        if self.status == Status::Success as i32 {
            return Ok(self.id as i32);
        }
        let (class, message) = (self.class.unwrap_or_default(), self.message.unwrap_or_default());
        Err(Exception { class: class.into(), message })
    }
}

/// Comes once, after any SASL and before any call.
#[derive(Message)]
pub struct Context {
    #[prost(message, required, tag = "2")]
    pub users: Users,
    #[prost(string, required, tag = "3")]
    pub protocol: String,
}

#[derive(Message)]
pub struct Users {
    #[prost(string, optional, tag = "1")]
    pub effective: Option<String>,
    /// Who acts for that one.
    #[prost(string, optional, tag = "2")]
    pub real: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Step {
    Success = 0,
    Negotiate = 1,
    Initiate = 2,
    Challenge = 3,
    Response = 4,
    Wrap = 5,
}

#[derive(Message)]
pub struct Sasl {
    #[prost(enumeration = "Step", required, tag = "2")]
    pub step: i32,
    #[prost(bytes = "vec", optional, tag = "3")]
    pub token: Option<Vec<u8>>,
    /// A server's offers, best first, or the one that a client takes.
    #[prost(message, repeated, tag = "4")]
    pub offers: Vec<Offer>,
}

impl Sasl {
    pub fn new(step: Step, token: impl Into<Option<Vec<u8>>>) -> Self {
        Self { step: step.into(), token: token.into(), offers: Vec::new() }
    }

    /// Fails unless it is this step.
    pub fn expect(self, step: Step) -> Result<Self, Exception> {
        let wrong = || Exception::malformed(format!("SASL's next step should be {step:?}"));
        Some(self).filter(|sasl| sasl.step == step as i32).ok_or_else(wrong)
    }
}

#[derive(Clone, Message)]
pub struct Offer {
    #[prost(string, required, tag = "1")]
    pub method: String,
    #[prost(string, required, tag = "2")]
    pub mechanism: String,
    /// For Kerberos, the first part of the server's principal.
    #[prost(string, required, tag = "3")]
    pub service: String,
    /// And the second.
    #[prost(string, required, tag = "4")]
    pub host: String,
    #[prost(bytes = "vec", optional, tag = "5")]
    pub challenge: Option<Vec<u8>>,
}

impl Offer {
    pub const TOKEN: &str = "TOKEN";
    pub const KERBEROS: &str = "KERBEROS";
    pub const SIMPLE: &str = "SIMPLE";

    pub fn new(method: &str, mechanism: &str, service: &str, host: &str) -> Self {
        let [method, mechanism, service, host] = [method, mechanism, service, host].map(Into::into);
        Self { method, mechanism, service, host, challenge: None }
    }
}
