//! Creel's scheduler: matches asks to free capacity, and does nothing else.
//!
//! The engine has no socket, file, clock or thread. A [`Cluster`] takes the rare changes: queues,
//! applications and nodes. Each [`Shard`] owns some of the nodes, and is a value that its caller
//! feeds with asks and releases and then steps, on whichever thread it likes.
//!
//! ```
//! use creel_engine::{Ask, Cluster, Config, NodeId, Output, QueueId, QueueSpec};
//! use creel_engine::{RackId, Resources, Standard, UserId};
//! use std::time::Duration;
//!
//! let (mut cluster, mut shards) = Cluster::new(Config::default(), Standard)?;
//! let shard = &mut shards[0];
//! cluster.add_node(NodeId(0), RackId(0), Resources::new(8192, 4000))?;
//! let queue = cluster.add_queue(QueueId::ROOT, QueueSpec::default())?;
//! let first = cluster.add_app(queue, UserId(1))?;
//! let second = cluster.add_app(queue, UserId(2))?;
//!
//! // Each user asks for all four cores, and gets two.
//! let (now, one_core) = (Duration::ZERO, Resources::new(1024, 1000));
//! let ask = shard.ask(first, Ask::new(one_core, 4), now)?;
//! shard.ask(second, Ask::new(one_core, 4), now)?;
//! let mut output = Output::default();
//! shard.step(now, &mut output);
//! assert_eq!(output.grants.len(), 4);
//! assert_eq!(output.grants.iter().filter(|grant| grant.app == first).count(), 2);
//!
//! // A cancel says exactly how many were not granted.
//! assert_eq!(shard.cancel(ask), 2);
//! shard.release(output.grants[0].container);
//! shard.step(now, &mut output);
//! assert_eq!(output.grants[4].app, second);
//! assert!(creel_engine::audit([shard.audit()]).is_empty());
//! # Ok::<(), creel_engine::Error>(())
//! ```
//!
//! # Several shards
//!
//! Any shard takes any application's asks, and is then their *home*: their grants come out of its
//! steps, whichever shard's node they are on. Give all of one application's asks to one shard,
//! since that is where its priorities and blacklist are kept. Step a shard again when
//! [`Shard::next_step`] says so, or when the waker given to [`Shard::set_waker`] is woken.

mod ask;
mod audit;
mod bracket;
mod cluster;
mod config;
mod devices;
mod error;
mod guarantee;
mod ids;
mod lanes;
mod locality;
mod mail;
mod pack;
mod policy;
mod prefetch;
mod queue;
mod resources;
mod room;
mod selector;
mod shard;
mod shared;
mod slab;
mod traffic;
mod why;

pub use ask::{Ask, Changed, Eviction, Grant, Lost, Output, Role, Stage};
pub use audit::{Fault, Invariant, ShardAudit, audit};
pub use cluster::{Cluster, MAX_DEPTH, MAX_PLACES, Running};
pub use config::{Config, Placement};
pub use devices::{DEVICE, MAX_DEVICES};
pub use error::Error;
pub use ids::{AppId, AskId, ContainerId, MAX_SHARDS, NodeId, Party, QueueId, RackId, UserId};
pub use locality::{Blacklist, Locality, Table};
pub use policy::{Level, MAX_RANK, Policy, Standard, Standing, WHOLE};
pub use queue::{Guarantee, Order, QueueSpec, Quota, UserSpec};
pub use resources::{MAX_AMOUNT, RESOURCES, Resources, Totals};
pub use selector::{MAX_MODELS, Selector, Traits};
pub use shard::Shard;
pub use shared::Mailbox;
pub use traffic::Traffic;
pub use why::{Reason, Rival, Why};
