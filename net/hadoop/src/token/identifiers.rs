//! What tokens say. Stock programs print them, so each has Hadoop's fields, and Creel's from 100.

use creel_wire::AppId;
use prost::Message;

#[derive(Message)]
pub struct App {
    #[prost(uint32, required, tag = "1")]
    number: u32,
    #[prost(uint64, required, tag = "2")]
    cluster: u64,
}

#[derive(Message)]
pub struct Attempt {
    #[prost(message, required, tag = "1")]
    app: App,
    #[prost(uint32, required, tag = "2")]
    number: u32,
}

impl Attempt {
    pub fn new(AppId { cluster, number }: AppId, attempt: u16) -> Self {
        Self { app: App { number, cluster }, number: attempt.into() }
    }

    pub fn native(&self) -> Option<(AppId, u16)> {
        let App { number, cluster } = self.app;
        Some((AppId { cluster, number }, self.number.try_into().ok()?))
    }
}

/// What every identifier has. SASL sends one without its kind.
#[derive(Message)]
pub struct Any {
    #[prost(string, required, tag = "100")]
    pub kind: String,
}

#[derive(Message)]
pub struct Master {
    #[prost(message, required, tag = "1")]
    pub attempt: Attempt,
}

#[derive(Message)]
pub struct Node {
    #[prost(message, required, tag = "1")]
    pub attempt: Attempt,
    #[prost(string, required, tag = "3")]
    pub user: String,
    #[prost(uint32, required, tag = "101")]
    pub expires: u32,
}

#[derive(Message)]
pub struct ContainerId {
    #[prost(message, required, tag = "2")]
    pub attempt: Attempt,
    #[prost(uint64, required, tag = "3")]
    pub id: u64,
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
    pub attempt: Attempt,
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
