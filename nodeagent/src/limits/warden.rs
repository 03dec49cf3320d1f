//! The agent's part: choosing the enforcement, and owning the groups above its containers'.

use crate::Config;
use creel_wire::agent::Enforcement;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::Path;

/// What a keeper needs to know to make its [`Fence`](super::Fence).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {}

/// An agent's hold on its groups. Dropping it removes those that no keeper uses.
#[derive(Debug)]
pub struct Warden {
    host: Host,
}

impl Warden {
    /// Chooses the enforcement and logs why. `folder` is the node's own.
    pub fn new(_config: &Config, _folder: &Path) -> io::Result<Self> {
        Ok(Self { host: Host {} })
    }

    /// For each new keeper.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Which is in force.
    pub fn enforcement(&self) -> Enforcement {
        Default::default()
    }

    /// Kills what dead keepers left in their groups, and removes those. It does not wait, and
    /// returns whether it should be called again because some process has yet to go.
    pub fn sweep(&mut self) -> bool {
        false
    }
}
