//! The flags that the daemons share. Each overrides the configuration file.

use crate::config::{Settings, value};
use crate::folder;
use anyhow::{Result, anyhow};
use creel_manager::{Config, Reload};
use creel_wire::units;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(clap::Args)]
pub struct FileOption {
    /// A TOML file of settings and queues [default: /etc/creel/creel.toml, for the cluster in /var/lib/creel]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl FileOption {
    pub fn load(&self, dir: &Path) -> Result<Settings> {
        let system = Some(Path::new(folder::SYSTEM_CONFIG));
        let system = system.filter(|file| dir == folder::SYSTEM && file.exists());
        Settings::load(dir, self.config.as_deref().or(system))
    }
}

#[derive(clap::Args)]
pub struct ManagerOptions {
    /// How many threads schedule [default: 1]
    #[arg(long, value_name = "N")]
    shards: Option<usize>,
    /// Where to listen, such as 0.0.0.0:7400 for other machines [default: loopback]
    #[arg(long, value_name = "ADDRESS", value_parser = crate::config::network::address)]
    listen: Option<std::net::SocketAddr>,
}

impl ManagerOptions {
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        if let Some(shards) = self.shards {
            override_file(config, move |config| config.shards = shards);
        }
        if let Some(listen) = self.listen {
            override_file(config, move |config| config.listen = listen);
        }
        // The file has passed this check, so a flag is at fault.
        config.check().map_err(|error| anyhow!("--{error}"))
    }
}

/// Makes a change now, and again whenever the file is read anew, so that a refresh sees no difference.
pub fn override_file(config: &mut Config, change: impl Fn(&mut Config) + Send + Sync + 'static) {
    change(config);
    config.reload = config.reload.take().map(|Reload(read)| {
        Reload(Arc::new(move || {
            let mut config = read()?;
            change(&mut config);
            Ok(config)
        }))
    });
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
    /// How many GPUs a node offers [default: those that nvidia-smi lists]
    #[arg(long, value_name = "N", value_parser = units::parse_node_gpus)]
    gpus: Option<u32>,
    /// The model of a node's GPUs, such as A100
    #[arg(long, value_name = "MODEL")]
    gpu_model: Option<String>,
    /// A node's label, which keeps it for the jobs that ask for that label
    #[arg(long)]
    label: Option<String>,
}

impl NodeOptions {
    pub fn apply(self, settings: &mut Settings) -> Result<()> {
        let config = &mut settings.agent;
        if let Some(name) = self.name {
            config.name = name;
        }
        config.rack = self.rack.or(config.rack.take());
        config.millicores = self.cpus.unwrap_or(config.millicores);
        config.memory_mib = self.mem.unwrap_or(config.memory_mib);
        config.label = self.label.or(config.label.take());
        config.gpu_model = self.gpu_model.or(config.gpu_model.take());
        if let Some(gpus) = self.gpus {
            config.set_gpus(gpus);
        } else if !config.resources.iter().any(|(name, _)| name == units::GPU)
            && let Err(cause) = config.detect_gpus()
        {
            crate::terminal::say(format_args!("no GPU is offered, since {cause}"));
        }
        settings.memory_given |= self.mem.is_some();
        config.check_gpus().map_err(|error| anyhow!(error))
    }
}
