//! What a cluster keeps for life, and what each start of its manager makes anew.

use super::keys::Ring;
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
    /// Every key that this manager makes comes from it. It is never stored or sent.
    pub seed: Key,
    pub ring: Ring,
}

impl Identity {
    /// That of a new cluster, from a random key.
    pub fn new(presence: Presence, user: User, seed: Key, now: Now) -> Self {
        let ring = Ring::new(&seed, now);
        Self { cluster: now.unix_ms(), epoch: 0, presence, user, seed, ring }
    }

    /// The same, as the next manager of a stored cluster.
    pub fn after(self, last: &ClusterRecord) -> Self {
        // Nothing that holds a token outlasts a manager that ends with its nodes.
        let ring = if last.ends_with_nodes { self.ring } else { last.ring.clone() };
        Self { cluster: last.id, epoch: last.epoch + 1, ring, ..self }
    }

    /// What must be durable before this manager says anything.
    pub fn record(&self, config: &Config) -> Batch {
        let Self { cluster: id, epoch, .. } = *self;
        let (resources, ends_with_nodes) = (config.resources.clone(), config.ends_with_nodes);
        let (port, certificates) = (self.presence.address.port(), self.presence.made.clone());
        let record = ClusterRecord {
            id,
            epoch,
            ring: self.ring.clone(),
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
        let names = self.presence.managers.clone();
        Managers {
            addresses: vec![self.presence.address],
            names,
            file,
            trust: self.presence.trust(),
        }
    }
}
