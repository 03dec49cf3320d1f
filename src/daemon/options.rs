//! The flags that the daemons share. Each overrides the configuration file.

use crate::config::{Settings, value};
use anyhow::{Result, anyhow};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct FileOption {
    /// A TOML file of settings and queues
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl FileOption {
    pub fn load(&self, dir: &Path) -> Result<Settings> {
        Settings::load(dir, self.config.as_deref())
    }
}

#[derive(clap::Args)]
pub struct ManagerOptions {
    /// How many threads schedule [default: 1]
    #[arg(long, value_name = "N")]
    shards: Option<usize>,
}

impl ManagerOptions {
    pub fn apply(&self, config: &mut creel_manager::Config) -> Result<()> {
        config.shards = self.shards.unwrap_or(config.shards);
        // The file has passed this check, so a flag is at fault.
        config.check().map_err(|error| anyhow!("--{error}"))
    }
}

#[derive(clap::Args)]
pub struct NodeOptions {
    /// A node's name [default: the host name]
    #[arg(long, value_parser = value::node_name)]
    name: Option<String>,
    /// A node's rack, such as /rack1 [default: from the manager's topology]
    #[arg(long, value_parser = value::rack)]
    rack: Option<String>,
    /// The cores that a node offers [default: all]
    #[arg(long, value_name = "CORES", value_parser = value::node_cores)]
    cpus: Option<u32>,
    /// The memory that a node offers, such as 16G [default: nearly all]
    #[arg(long, value_name = "SIZE", value_parser = value::node_memory)]
    mem: Option<u32>,
}

impl NodeOptions {
    pub fn apply(self, settings: &mut Settings) {
        let config = &mut settings.agent;
        if let Some(name) = self.name {
            config.name = name;
        }
        config.rack = self.rack.or(config.rack.take());
        config.millicores = self.cpus.unwrap_or(config.millicores);
        config.memory_mib = self.mem.unwrap_or(config.memory_mib);
        settings.memory_given |= self.mem.is_some();
    }
}
