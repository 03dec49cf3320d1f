//! What a cluster keeps for life, and what each start of its manager makes anew.

use super::records::{self, ClusterRecord};
use crate::Config;
use crate::clock::Now;
use crate::network::Presence;
use creel_store::Batch;
use creel_wire::User;
use creel_wire::client::Managers;
use creel_wire::socket::MANAGER_ADDRESS;
use creel_wire::token::Key;

#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub cluster: u64,
    /// How many managers the cluster has had before this one.
    pub epoch: u64,
    pub presence: Presence,
    /// The manager's own.
    pub user: User,
    pub master_key: Key,
    pub node_key: Key,
    /// Signs container tokens. It is never stored, so an earlier manager's are void.
    pub grant_key: Key,
}

impl Identity {
    /// That of a new cluster, with three random keys.
    pub fn new(presence: Presence, user: User, keys: [Key; 3], now: Now) -> Self {
        let [master_key, node_key, grant_key] = keys;
        Self { cluster: now.unix_ms(), epoch: 0, presence, user, master_key, node_key, grant_key }
    }

    /// The same, as the next manager of a stored cluster.
    pub fn after(self, last: &ClusterRecord) -> Self {
        let ClusterRecord { id: cluster, epoch, master_key, node_key, .. } = *last;
        Self { cluster, epoch: epoch + 1, master_key, node_key, ..self }
    }

    /// What must be durable before this manager says anything.
    pub fn record(&self, config: &Config) -> Batch {
        let Self { cluster: id, epoch, master_key, node_key, .. } = *self;
        let (resources, ends_with_nodes) = (config.resources.clone(), config.ends_with_nodes);
        let (port, certificates) = (self.presence.address.port(), self.presence.made.clone());
        let record = ClusterRecord {
            id,
            epoch,
            master_key,
            node_key,
            port,
            certificates,
            resources,
            ends_with_nodes,
        };
        let mut batch = Batch::new();
        batch.put(records::CLUSTER, records::encode(&record));
        batch
    }

    pub fn managers(&self, config: &Config) -> Managers {
        let may_move = config.listen.port() == 0 && !config.ends_with_nodes;
        let file = may_move.then(|| config.dir.join(MANAGER_ADDRESS).into());
        Managers { addresses: vec![self.presence.address], file, trust: self.presence.trust() }
    }
}
