//! What tokens say. Stock programs print them, so each has Hadoop's fields, and Creel's from 100.

use crate::records::{AttemptId, ContainerId};
use prost::Message;

/// What every identifier has. SASL sends one without its kind.
#[derive(Message)]
pub struct Any {
    #[prost(string, required, tag = "100")]
    pub kind: String,
}

#[derive(Message)]
pub struct Master {
    #[prost(message, required, tag = "1")]
    pub attempt: AttemptId,
}

#[derive(Message)]
pub struct Node {
    #[prost(message, required, tag = "1")]
    pub attempt: AttemptId,
    #[prost(string, required, tag = "3")]
    pub user: String,
    #[prost(uint32, required, tag = "101")]
    pub expires: u32,
}

#[derive(Message)]
pub struct Container {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
    #[prost(string, required, tag = "2")]
    pub node: String,
    #[prost(uint64, required, tag = "5")]
    pub expires_ms: u64,
    /// The native record, without its proof.
    #[prost(bytes = "vec", required, tag = "101")]
    pub grant: Vec<u8>,
}

#[derive(Message)]
pub struct Client {
    #[prost(message, required, tag = "1")]
    pub attempt: AttemptId,
    #[prost(string, required, tag = "2")]
    pub user: String,
}

#[derive(Message)]
pub struct Delegation {
    #[prost(string, required, tag = "1")]
    pub owner: String,
    #[prost(string, required, tag = "2")]
    pub renewer: String,
    #[prost(string, required, tag = "3")]
    pub real_user: String,
    #[prost(uint64, required, tag = "4")]
    pub issued_ms: u64,
    #[prost(uint64, required, tag = "5")]
    pub max_ms: u64,
    /// Hadoop's sequence number, of which it reads the low 32 bits.
    #[prost(uint64, required, tag = "6")]
    pub id: u64,
}
