//! The size of a task: what was asked for, or the defaults.

use anyhow::{Context, Result, ensure};
use creel_wire::Size;
use creel_wire::units::{self, MAX_AMOUNT};

/// Default sizes leave an eighth of a node's memory to masters, and at least this much of a node
/// that has twice as much: room for sixteen simultaneous runs.
const MASTERS_MIB: u64 = 512;
const LEAST_DEFAULT_MIB: u64 = 16;
/// A core's share where no node has said what it has.
const UNKNOWN_SHARE: Size = Size::new(1024, 1000);

pub fn parse_memory(text: &str) -> Result<u32> {
    let mib = units::parse_memory(text)?;
    ensure!(mib > 0, "a task needs some memory");
    ensure!(mib <= MAX_AMOUNT.into(), "the most is {}", units::memory(MAX_AMOUNT.into()));
    Ok(mib as u32)
}

pub fn parse_cores(text: &str) -> Result<u32> {
    let millicores = units::parse_cores(text)?;
    ensure!(millicores <= MAX_AMOUNT.into(), "the most is {}", units::cores(MAX_AMOUNT.into()));
    Ok(millicores as u32)
}

pub fn of_task(millicores: u32, memory_mib: Option<u32>, nodes: &[Size]) -> Size {
    Size::new(memory_mib.unwrap_or_else(|| default_memory(millicores, nodes)), millicores)
}

/// `resources` are the cluster's named ones.
pub fn with_gpus(mut size: Size, gpus: u32, resources: &[String]) -> Result<Size> {
    if gpus > 0 {
        let none = "the cluster has no GPUs; `creel up --gpus N` starts one that offers some";
        size.0[units::gpu_place(resources).context(none)?] = gpus;
    }
    Ok(size)
}

/// Nearly the cores' share of memory on the node where that is least, so that CPU runs out first.
fn default_memory(millicores: u32, nodes: &[Size]) -> u32 {
    let share = |node: &Size| {
        let memory = u64::from(node.memory_mib());
        let for_tasks = memory - (memory / 8).max(MASTERS_MIB.min(memory / 2));
        for_tasks * u64::from(millicores) / u64::from(node.millicores().max(millicores).max(1))
    };
    let able = nodes.iter().filter(|node| node.millicores() >= millicores);
    let least = able.map(share).min().or_else(|| nodes.iter().map(share).min());
    least.unwrap_or_else(|| share(&UNKNOWN_SHARE)).max(LEAST_DEFAULT_MIB) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_memory_follows_the_cores_and_leaves_room_for_masters() {
        let (large, small) = (Size::new(65536, 16_000), Size::new(2048, 2000));
        for (millicores, nodes, mib) in [
            (1000, &[large][..], 3584),
            (1000, &[large, small], 768),
            (2000, &[small], 1536),
            (4000, &[large, small], 14336),
            (4000, &[small], 1536),
            (0, &[small], 16),
            (1000, &[], 512),
        ] {
            assert_eq!(default_memory(millicores, nodes), mib, "{millicores} on {nodes:?}");
        }
    }
}
