//! The groups of one run of an agent, beneath which its keepers make theirs.

use super::lease::{self, Lease};
use super::{Group, Version, home, unique};
use crate::Config;
use creel_wire::Size;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::{fmt, io};

const PREFIX: &str = "creel-node-";

/// A group for each controller. Those of one hierarchy, and so all on version 2, are the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parents {
    pub version: Version,
    pub memory: PathBuf,
    pub cpu: Option<PathBuf>,
    pub pids: Option<PathBuf>,
}

impl Parents {
    /// Each group once, and memory's first.
    pub fn paths(&self) -> Vec<&Path> {
        let mut paths = vec![&*self.memory];
        for path in [&self.cpu, &self.pids].into_iter().flatten() {
            if !paths.contains(&&**path) {
                paths.push(path);
            }
        }
        paths
    }

    /// The child of this name of each.
    pub fn child(&self, name: &str) -> Self {
        let join = |path: &PathBuf| path.join(name);
        let (cpu, pids) = (self.cpu.as_ref().map(join), self.pids.as_ref().map(join));
        Self { version: self.version, memory: join(&self.memory), cpu, pids }
    }

    /// For the last keeper of a dead agent.
    pub fn remove_if_abandoned(&self) {
        self.paths().into_iter().for_each(lease::remove_if_abandoned);
    }

    fn optional(&self) -> [(&str, bool); 2] {
        [("cpu", self.cpu.is_some()), ("pids", self.pids.is_some())]
    }
}

impl fmt::Display for Parents {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = if self.version == Version::V1 { 1 } else { 2 };
        write!(out, "cgroup v{version}, in {:?}", self.memory)?;
        let mut missing = self.optional().into_iter().filter(|(_, present)| !present);
        missing.try_for_each(|(name, _)| write!(out, ", without the {name} controller"))
    }
}

#[derive(Debug)]
pub struct Branch {
    pub parents: Parents,
    _leases: Vec<Lease>,
}

impl Branch {
    /// Makes it and tries it out. An error says why this agent cannot use cgroups.
    pub fn new(config: &Config) -> io::Result<Self> {
        let home = home::find()?;
        let is_branch = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
        };
        let others = home.paths().into_iter().flat_map(lease::subgroups).filter(is_branch);
        others.for_each(|branch| lease::tidy(&branch));

        // Nodes of different clusters may have one name.
        let mut parents = home.child(&unique(format_args!("{PREFIX}{:.64}", config.name))?);
        let mut leases = vec![Lease::new(parents.memory.clone())?];
        for optional in [&mut parents.cpu, &mut parents.pids] {
            optional.take_if(|path| {
                leases.iter().all(|lease| lease.path != *path)
                    && Lease::new(path.clone()).map(|lease| leases.push(lease)).is_err()
            });
        }
        if parents.version == Version::V2 {
            home::enable(&parents.memory, "memory")?;
            for (name, _) in parents.optional().into_iter().filter(|&(_, present)| present) {
                home::enable(&parents.memory, name)?;
            }
        }
        if let Some(cpu) = &parents.cpu {
            parents.version.weigh(cpu, config.millicores)?;
        }
        Group::new(&parents, &config.limits, Size::new(config.memory_mib, config.millicores))?;
        Ok(Self { parents, _leases: leases })
    }
}
