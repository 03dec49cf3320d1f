//! What an operator decides about an agent.

use crate::{health, limits, localize, logs};
use creel_wire::OsText;
use creel_wire::units::{GPU, WHOLE_GPU};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// The variable by which CUDA learns which GPUs a process may use.
pub(crate) const VISIBLE_GPUS: &str = "CUDA_VISIBLE_DEVICES";

/// The default of YARN's `yarn.nodemanager.env-whitelist`.
const PASS_ENV: [&str; 10] = [
    "JAVA_HOME",
    "HADOOP_COMMON_HOME",
    "HADOOP_HDFS_HOME",
    "HADOOP_CONF_DIR",
    "CLASSPATH_PREPEND_DISTCACHE",
    "HADOOP_YARN_HOME",
    "HADOOP_HOME",
    "PATH",
    "LANG",
    "TZ",
];

/// An agent's settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    /// The cluster's folder, which holds the manager's socket and the node's own folder.
    #[serde(with = "path_bytes")]
    pub dir: PathBuf,
    /// The node's name; see [`check_name`].
    pub name: String,
    /// Its rack; if absent, the manager's topology decides.
    pub rack: Option<String>,
    /// The memory that it offers, in MiB.
    pub memory_mib: u32,
    /// The CPU that it offers, in thousandths of a core.
    pub millicores: u32,
    /// What it offers of the cluster's named resources, with GPUs in thousandths of a device.
    pub resources: Vec<(String, u32)>,
    /// Its label, which keeps it for the work that asks for that label.
    pub label: Option<String>,
    /// The model of its GPUs.
    pub gpu_model: Option<String>,
    /// What CUDA calls its GPUs, in order, if not 0, 1 and so on: the agent's own
    /// `CUDA_VISIBLE_DEVICES`.
    pub gpu_names: Option<Vec<String>>,
    /// Whether its GPUs were found, not declared. A cluster without GPUs then takes it without them.
    pub gpus_detected: bool,
    /// Whether an agent that is not root runs everybody's work, all under its own account.
    pub shared_account: bool,
    /// Which accounts a root agent runs work as.
    pub accounts: crate::account::Accounts,
    /// The time from SIGTERM to SIGKILL, for a launch that gives none.
    pub grace: Duration,
    /// How long a keeper waits for another container before it exits.
    pub keeper_idle: Duration,
    /// The agent's variables that a container gets if its launch lacks them.
    pub pass_env: Vec<String>,
    /// The soft limit on open files that containers get, if not the agent's own.
    pub container_open_files: Option<u64>,
    /// Whether the agent belongs to one run of the manager, and stops rather than join the next.
    pub attached: bool,
    /// Folders for containers' work and fetched files, one on each disk. If there is none, the
    /// node's own folder serves.
    pub disks: Vec<OsText>,
    /// Where it listens, if not at the address from which it reaches the manager. Port 0 is any.
    pub listen: Option<std::net::SocketAddr>,
    /// The ports of auxiliary services, by name. A service with none takes any.
    pub service_ports: std::collections::BTreeMap<String, u16>,
    /// The files of its certificate and key, for a cluster whose operator supplies them.
    pub certificate: Option<[OsText; 2]>,
    /// A keytab with the key of `HTTP/HOST`, with which its web server takes Kerberos tickets.
    pub keytab: Option<OsText>,
    /// How containers are held to their sizes.
    pub limits: limits::Settings,
    /// How their files are fetched and kept.
    pub files: localize::Settings,
    /// How their output is kept.
    pub logs: logs::Settings,
    /// How the node checks itself.
    pub health: health::Settings,
}

impl Config {
    /// The defaults, with this machine's name and resources.
    pub fn detect(dir: PathBuf) -> std::io::Result<Self> {
        Ok(Self {
            dir,
            name: creel_wire::machine::host_name(),
            rack: None,
            memory_mib: crate::machine::memory_mib()?,
            millicores: crate::machine::millicores()?,
            resources: Vec::new(),
            label: None,
            gpu_model: None,
            gpu_names: std::env::var(VISIBLE_GPUS).ok().map(|list| split_names(&list)),
            gpus_detected: false,
            shared_account: false,
            accounts: Default::default(),
            grace: Duration::from_secs(5),
            keeper_idle: Duration::from_secs(30),
            pass_env: PASS_ENV.map(Into::into).into(),
            container_open_files: None,
            attached: false,
            disks: Vec::new(),
            listen: None,
            service_ports: Default::default(),
            certificate: None,
            keytab: None,
            limits: Default::default(),
            files: Default::default(),
            logs: Default::default(),
            health: Default::default(),
        })
    }

    /// The agent's own values of the variables in `pass_env`.
    pub(crate) fn passed_env(&self) -> Vec<(OsText, OsText)> {
        let own = |name: &String| Some((name.into(), std::env::var_os(name)?.into()));
        self.pass_env.iter().filter_map(own).collect()
    }

    /// The GPUs that it offers, in thousandths of a device.
    pub fn gpus(&self) -> u32 {
        self.resources.iter().find(|(name, _)| name == GPU).map_or(0, |&(_, amount)| amount)
    }

    /// Offers this many thousandths of GPUs, in place of any that it did.
    pub fn set_gpus(&mut self, amount: u32) {
        self.resources.retain(|(name, _)| name != GPU);
        self.resources.extend((amount > 0).then(|| (GPU.into(), amount)));
    }

    /// Checks that what is said of its GPUs agrees.
    pub fn check_gpus(&self) -> Result<(), String> {
        let count = (self.gpus() / WHOLE_GPU) as usize;
        if let (Some(model), 0) = (&self.gpu_model, count) {
            return Err(format!("the node has the GPU model {model:?} but no GPUs; give --gpus"));
        }
        match self.gpu_names.as_ref().map(Vec::len) {
            Some(named) if named < count => Err(format!(
                "{VISIBLE_GPUS} lets the agent see {named} of the {count} GPUs that it is to offer"
            )),
            _ => Ok(()),
        }
    }
}

/// CUDA stops at the first that names no device.
fn split_names(list: &str) -> Vec<String> {
    list.split(',')
        .map(str::trim)
        .take_while(|name| !name.is_empty() && *name != "-1")
        .map(Into::into)
        .collect()
}

/// Checks that a node's name can also name its folder.
pub fn check_name(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    if name.len() <= 253 && name.starts_with(char::is_alphanumeric) && name.chars().all(allowed) {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot name a node: use up to 253 letters, digits, `-`, `.` and `_`, \
         starting with a letter or digit"
    ))
}

/// Serde's own form of a path refuses one that is not UTF-8.
mod path_bytes {
    use creel_wire::OsText;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use std::path::{Path, PathBuf};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        OsText::from(path).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(OsText::deserialize(deserializer)?.0.into())
    }
}
