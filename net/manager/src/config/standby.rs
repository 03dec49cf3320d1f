//! The settings of a cluster with several managers.

use super::Config;
use creel_store::zookeeper::Settings;
use std::path::{Path, PathBuf};

/// How a manager takes turns with others. All of a cluster's have the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StandbyConfig {
    /// Where the state and the election are.
    pub zookeeper: Settings,
    /// Every manager as `HOST:PORT`. If empty, those that have ever run.
    pub managers: Vec<String>,
}

/// Where uploads are kept, and logs unless they have a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DepotPlace {
    /// In the manager's own folder.
    Local,
    /// In this folder, which all the cluster's managers have.
    Shared(PathBuf),
}

impl Config {
    /// The folder that holds the depot.
    pub(crate) fn depot_home(&self) -> &Path {
        if let Some(DepotPlace::Shared(folder)) = &self.depot_place { folder } else { &self.dir }
    }
}
