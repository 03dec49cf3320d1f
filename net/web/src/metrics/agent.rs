//! An agent's metrics.

use super::scrape::{Labels, Scrape, named};
use creel_wire::Outcome;
use creel_wire::guest::{Inventory, Resident};

fn stage(container: &Resident) -> &'static str {
    match container {
        Resident { is_waiting: true, .. } => "waiting",
        Resident { stopping: Some(_), .. } => "stopping",
        _ => "running",
    }
}

pub(super) fn scrape(node: &Inventory) -> Scrape {
    let (mut scrape, none) = (Scrape::default(), &Labels::new());
    let version = vec![("version", env!("CARGO_PKG_VERSION").into())];
    scrape.gauge("build_info", "Always 1.", &version, 1);
    for (name, help, value) in [
        ("agent_joined", "Whether it is in touch with its manager.", node.is_joined.into()),
        ("agent_healthy", "Whether its health checks pass.", node.problem.is_none().into()),
        ("agent_apps", "Unfinished applications that have run here.", node.apps.len() as u64),
    ] {
        scrape.gauge(name, help, none, value);
    }
    for state in ["waiting", "running", "stopping"] {
        let count = node.containers.iter().filter(|container| stage(container) == state).count();
        let help = "Containers that have not ended.";
        scrape.gauge("agent_containers", help, &named("state", state), count as u64);
    }
    for outcome in Outcome::ALL {
        let count = node.tally.outcomes.get(&outcome).map_or(0.0, |&count| count as f64);
        let help = "Containers that have ended.";
        scrape.counter("agent_containers_ended", help, &named("outcome", outcome), count);
    }
    let seconds = node.tally.cpu_micros as f64 / 1e6;
    scrape.counter("agent_container_cpu_seconds", "CPU time of containers.", none, seconds);
    for (names, size) in [
        (("agent_capacity", "that the node offers"), node.capacity),
        (("agent_used", "that its containers hold"), node.used),
    ] {
        scrape.amounts(names, none, &size.0.map(u64::from), &node.resources);
    }
    scrape
}
