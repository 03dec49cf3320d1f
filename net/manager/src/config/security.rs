//! The lives of tokens, and who may act for whom.

use super::Acl;
use ipnet::IpNet;
use std::collections::BTreeMap;
use std::time::Duration;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// The settings of tokens, proxy users and the audit log. A refresh changes them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Security {
    /// How long a login may go unused.
    pub login_idle: Duration,
    /// How long a login lasts at most.
    pub login_life: Duration,
    /// How long a delegation token lasts from each renewal.
    pub delegation_renewal: Duration,
    /// How long a delegation token lasts at most.
    pub delegation_life: Duration,
    /// How long a join token takes new nodes.
    pub join_life: Duration,
    /// Those whom, like root, no admin or proxy user may stand in for.
    pub protected_users: Vec<String>,
    /// Where a Hadoop or web client with no token or ticket is believed to be whoever it says.
    pub trusted_networks: Vec<IpNet>,
    /// By the proxy user's name.
    pub proxies: BTreeMap<String, Proxy>,
    /// How many bytes the audit log's files may take together.
    pub audit_size: u64,
}

impl Default for Security {
    fn default() -> Self {
        Self {
            login_idle: 30 * DAY,
            login_life: 365 * DAY,
            delegation_renewal: DAY,
            delegation_life: 7 * DAY,
            join_life: DAY,
            protected_users: Vec::new(),
            trusted_networks: Vec::new(),
            proxies: BTreeMap::new(),
            audit_size: 1 << 30,
        }
    }
}

/// What one user, usually a service, may do in others' names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proxy {
    /// For whom it may act.
    pub people: Acl,
    /// From where. The manager's own socket counts as 127.0.0.1.
    pub hosts: Vec<IpNet>,
    /// The hosts that the settings give by name. Whoever reads those adds their addresses to `hosts`.
    pub host_names: Vec<String>,
}
