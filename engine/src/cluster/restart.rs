//! Taking over from an earlier engine, whose containers still run.

use super::Cluster;
use crate::devices::Devices;
use crate::mail::Change;
use crate::{AppId, DEVICE, Error, NodeId, Resources, Role};

/// A container that this engine did not grant.
#[derive(Clone, Copy, Debug)]
pub struct Running {
    /// Its application.
    pub app: AppId,
    /// Its size.
    pub size: Resources,
    /// Its GPUs, as in [`Grant::devices`](crate::Grant::devices).
    pub devices: u32,
    /// A gang's member counts as a task.
    pub role: Role,
    /// Comes back in [`Output::adopted`](crate::Output::adopted).
    pub tag: u64,
    /// The shard whose output that is, and which hears of its loss or eviction.
    pub home: usize,
}

impl Cluster {
    /// Books what already runs on a node, even past the node's capacity or a hard limit. Call it
    /// once, [`together`](Cluster::together) with the node's joining, so that nothing is granted there
    /// first. Returns the outcome for each container.
    pub fn adopt(&mut self, node: NodeId, containers: &[Running]) -> Vec<Result<(), Error>> {
        let mut taken = Devices::default();
        self.together(|cluster| {
            containers.iter().map(|&one| cluster.adopt_one(node, one, &mut taken)).collect()
        })
    }

    fn adopt_one(&mut self, node: NodeId, one: Running, taken: &mut Devices) -> Result<(), Error> {
        self.nodes.joined(node)?;
        self.app(one.app)?;
        self.width.check_container(&one.size, self.config.gpu)?;
        let gpus = self.config.gpu.map_or(0, |gpu| one.size.0[gpu]);
        if one.devices.count_ones() != gpus.div_ceil(DEVICE)
            || taken.shortfall(one.devices, gpus) > 0
        {
            return Err(Error::GpuAmount);
        }
        taken.take(one.devices, gpus);
        self.unsent.push(Change::Adopt(node, one));
        Ok(())
    }

    /// Says whether containers are still to be adopted. Until all are, usage is understated, so nothing
    /// is granted under a hard limit and nothing is preempted.
    pub fn await_adoptions(&mut self, awaits: bool) {
        if std::mem::replace(&mut self.awaits_adoptions, awaits) == awaits {
            return;
        }
        self.limits.iter().filter(|_| awaits).for_each(|limit| self.close_limit(&limit.allowance));
        self.together(|cluster| cluster.unsent.push(Change::AwaitAdoptions(awaits)));
    }

    /// Each shard reports when it hears that the wait is over, and so after its last adoption.
    pub(super) fn close_limit(&self, allowance: &crate::shared::Allowance) {
        allowance.await_reports(self.config.shards as u32);
    }
}
