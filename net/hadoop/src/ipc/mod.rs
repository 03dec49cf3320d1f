//! Hadoop's IPC, version 9: its frames and headers, and a small client.

mod client;
mod frames;
pub mod messages;

pub use client::{Auth, Client};
pub use frames::{Codec, MAX_FRAME_BYTES, MAX_GREETING_BYTES, frame, take};

/// How every connection starts, before a class of service and a way to authenticate.
pub const MAGIC: [u8; 5] = *b"hrpc\x09";
/// The preamble's last byte, if the context is all that names the caller.
pub const NO_SASL: u8 = 0;
/// The preamble's last byte, if SASL comes first.
pub const WITH_SASL: u8 = 0xdf;
