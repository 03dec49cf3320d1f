//! The messages that several of Hadoop's protocols share, and how Creel's own types become them.
//!
//! Java reads an absent field as `null`, whatever its default. So a field that we always send is
//! `required`, which makes prost write even a zero, and still lets a caller leave it out.

// A field's meaning is Hadoop's; comments say only what its name does not.
#![allow(missing_docs)]

mod container;
mod ids;
mod launch;
mod node;
mod resource;

pub use crate::token::Token;
pub use container::*;
pub use ids::*;
pub use launch::*;
pub use node::*;
pub use resource::*;

use prost::Message;

/// An argument or result with nothing that we read or write.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Empty {}

/// Among an application's containers the smaller is first, and among applications the larger.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Priority {
    #[prost(int32, required, tag = "1")]
    pub priority: i32,
}

impl Priority {
    /// An application's, from Creel's, in which the smaller is first.
    pub fn of_app(priority: i16) -> Self {
        Self { priority: -i32::from(priority) }
    }

    /// As an application's in Creel.
    pub fn for_app(self) -> i16 {
        -(self.priority.clamp(-i32::from(i16::MAX), i16::MAX.into()) as i16)
    }
}

/// How an application says that it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum FinalStatus {
    Undefined = 0,
    Succeeded = 1,
    Failed = 2,
    Killed = 3,
    Ended = 4,
}

impl FinalStatus {
    /// What a master unregisters with. A killed one has the code of SIGTERM, as a shell gives it.
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Succeeded | Self::Ended => 0,
            Self::Failed | Self::Undefined => 1,
            Self::Killed => 143,
        }
    }

    /// Of a master that has unregistered.
    pub fn of_exit_code(code: i32) -> Self {
        let known = [Self::Succeeded, Self::Killed];
        known.into_iter().find(|status| status.exit_code() == code).unwrap_or(Self::Failed)
    }
}

/// One entry of a map from text to text.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct TextEntry {
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(string, required, tag = "2")]
    pub value: String,
}

/// One entry of a map from text to bytes.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct BytesEntry {
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(bytes, required, tag = "2")]
    pub value: Vec<u8>,
}
