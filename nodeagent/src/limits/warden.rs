//! The agent's part: choosing the enforcement, and owning the groups above its containers'.

use super::cgroup::{self, Branch, Parents, Version};
use super::{Enforce, Settings};
use crate::Config;
use creel_wire::agent::Enforcement;
use creel_wire::frame::{read_cbor, write_cbor};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

/// The file in the node's folder that names its agents' groups. The next agent may start in another
/// group, from where it could not otherwise find them.
const RECORD: &str = "cgroups";
const RECORD_VERSION: u32 = 1;
/// How often, and at what interval, an exiting agent tries to remove groups of dying processes.
const LAST_SWEEPS: (u32, Duration) = (100, Duration::from_millis(10));

/// What a keeper needs to know to make its [`Fence`](super::Fence).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub(super) settings: Settings,
    /// None under the monitor.
    pub(super) parents: Option<Parents>,
}

impl Host {
    /// Removes the groups of dead keepers, and those above them if the agent is dead too.
    pub fn clear_abandoned(&self) {
        for branch in self.parents.iter().flat_map(Parents::paths) {
            cgroup::clear_abandoned(branch);
        }
    }
}

/// An agent's hold on its groups. Dropping it removes those that no keeper uses.
#[derive(Debug)]
pub struct Warden {
    host: Host,
    branch: Option<Branch>,
    /// The groups of this agent, and of the node's earlier ones.
    groups: Vec<PathBuf>,
}

impl Warden {
    /// Chooses the enforcement and logs why. `folder` is the node's own.
    pub fn new(config: &Config, folder: &Path) -> io::Result<Self> {
        let settings = config.limits.clone();
        let branch = match settings.enforce {
            Enforce::Monitor => Err(io::Error::other("[agent.limits] enforce says so")),
            Enforce::Auto => Branch::new(config),
            Enforce::Cgroup => Ok(Branch::new(config).map_err(|cause| {
                io::Error::other(format!("[agent.limits] enforce is \"cgroup\", but {cause}"))
            })?),
        };
        match &branch {
            Ok(branch) => tracing::info!("limits are enforced by {}", branch.parents),
            Err(why) => tracing::info!("limits are enforced by the monitor, since {why}"),
        }
        let branch = branch.ok();
        let parents = branch.as_ref().map(|branch| branch.parents.clone());
        if settings.cpu_cap && parents.as_ref().is_none_or(|parents| parents.cpu.is_none()) {
            return Err(io::Error::other(
                "[agent.limits] cpu_cap needs a cgroup with the cpu controller, and there is none",
            ));
        }
        let record = folder.join(RECORD);
        let mut groups = recall(&record);
        groups.extend(parents.iter().flat_map(Parents::paths).map(PathBuf::from));
        let mut warden = Self { host: Host { settings, parents }, branch, groups };
        warden.sweep();
        // On a full disk there are still containers to adopt.
        if let Err(cause) = note(&record, &warden.groups) {
            tracing::warn!("cannot write {record:?}: {cause}");
        }
        Ok(warden)
    }

    /// For each new keeper.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Which is in force.
    pub fn enforcement(&self) -> Enforcement {
        match self.host.parents.as_ref().map(|parents| parents.version) {
            Some(Version::V2) => Enforcement::CgroupV2,
            Some(Version::V1) => Enforcement::CgroupV1,
            None => Enforcement::Monitor,
        }
    }

    /// Kills what dead keepers left in their groups, and removes those. It does not wait, and
    /// returns whether it should be called again because some process has yet to go.
    pub fn sweep(&mut self) -> bool {
        let dying = self.groups.iter().filter(|group| cgroup::clear_abandoned(group)).count();
        self.groups.retain(|group| group.exists());
        dying > 0
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        self.branch.take();
        for _ in 0..LAST_SWEEPS.0 {
            if !self.sweep() {
                break;
            }
            std::thread::sleep(LAST_SWEEPS.1);
        }
    }
}

/// A record that is missing or cannot be read costs no more than some empty groups.
fn recall(record: &Path) -> Vec<PathBuf> {
    match read_cbor::<(u32, Vec<PathBuf>)>(&fs::read(record).unwrap_or_default()) {
        Ok((RECORD_VERSION, groups)) => groups,
        _ => Vec::new(),
    }
}

fn note(record: &Path, groups: &[PathBuf]) -> io::Result<()> {
    let mut bytes = Vec::new();
    write_cbor(&mut bytes, &(RECORD_VERSION, groups));
    creel_wire::atomic_file::replace(record, &bytes, 0o600).map(drop)
}
