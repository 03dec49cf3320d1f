//! Creel's resource manager: YARN's ResourceManager around the sharded engine.
//!
//! Two state machines hold every rule, and take events and the time as arguments:
//!
//! - `central` knows queues, nodes, applications and attempts, and never sees a grant but a master's.
//! - A `desk` per shard keeps its applications' sessions, asks and containers, and steps that shard.
//!
//! Threads carry bytes to them. The `front` serves clients, admins and agents. Each `shard_thread`
//! serves the masters whose desk it runs, so the usual ask crosses no thread.
//!
//! ```
//! use creel_manager::{Config, Manager};
//!
//! let dir = tempfile::tempdir()?;
//! let manager = Manager::start(Config::new(dir.path().into()))?;
//! manager.stopper().stop();
//! manager.join()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod audit;
pub mod bounds;
mod central;
mod claim;
mod clock;
mod config;
mod depot;
mod desk;
mod front;
#[doc(hidden)]
pub mod fuzzing;
pub mod limits;
mod machines;
mod mail;
mod manager;
mod message;
mod network;
mod profile;
pub mod queues;
mod shard_thread;
#[doc(hidden)]
pub mod simulated;
mod standby;

pub use audit::AUDIT_LOG;
pub use config::KerberosConfig;
pub use config::{Acl, Config, ConfigError, ConfigErrors, Groups, Guarantee, Order, Placement};
pub use config::{DEFAULT_RACK, DepotConfig, check_label, check_rack, is_in_word};
pub use config::{DepotPlace, StandbyConfig};
pub use config::{Hosts, NodeLists, QueueConfig, Reload, Rule, Section, Topology, UserConfig};
pub use config::{Proxy, Security};
pub use creel_engine::Quota;
pub use creel_store::zookeeper;
pub use manager::{Manager, STATE_FILE, StartError, Stopper};
pub use network::NetworkConfig;
pub use standby::Standby;
