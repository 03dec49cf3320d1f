//! A manager's metrics. No label names a user, an application or a node.

use super::scrape::{Labels, Scrape, named};
use creel_wire::client::{AppState, NodeState, QueueReport};
use creel_wire::metrics::TotalsReport;
use creel_wire::profile::{Phase, ShardProfile};

/// Placement rules can make a queue for every user. Those nearest the root are kept.
const MAX_QUEUES: usize = 1000;

fn role(is_active: bool) -> Scrape {
    let mut scrape = Scrape::default();
    let help = "1 on the active manager, and 0 on a standby.";
    scrape.gauge("manager_active", help, &Labels::new(), is_active.into());
    scrape
}

pub(super) fn standby() -> Scrape {
    role(false)
}

pub(super) fn active(
    totals: &TotalsReport,
    mut queues: Vec<QueueReport>,
    shards: &[ShardProfile],
) -> Scrape {
    let mut scrape = role(true);
    add_cluster(&mut scrape, totals);
    queues.sort_by_cached_key(|queue| queue.path.matches('.').count());
    queues
        .iter()
        .take(MAX_QUEUES)
        .for_each(|queue| add_queue(&mut scrape, queue, &totals.resources));
    shards.iter().for_each(|shard| add_shard(&mut scrape, shard));
    scrape
}

fn add_cluster(scrape: &mut Scrape, totals: &TotalsReport) {
    use {AppState as A, NodeState as N};
    let (none, resources) = (&Labels::new(), &totals.resources);
    let version = vec![("version", env!("CARGO_PKG_VERSION").into())];
    scrape.gauge("build_info", "Always 1.", &version, 1);
    let help = "When this manager became the active one.";
    scrape.gauge("manager_start_time_seconds", help, none, totals.started_ms / 1000);
    for state in [N::Running, N::Unhealthy, N::Draining, N::Lost, N::Shutdown] {
        let count = totals.nodes.get(&state).copied().unwrap_or(0);
        scrape.gauge("nodes", "Nodes that have ever joined.", &named("state", state), count);
    }
    let over = [A::Succeeded, A::Failed, A::Killed, A::TimedOut];
    for state in [A::Accepted, A::Running, A::Finishing].into_iter().chain(over) {
        let count = totals.apps.get(&state).copied().unwrap_or(0);
        scrape.gauge("apps", "Applications that are remembered.", &named("state", state), count);
    }
    for state in over {
        let (help, count) =
            ("Applications that have ended.", totals.ended.get(&state).unwrap_or(&0));
        scrape.counter("apps_ended", help, &named("state", state), *count as f64);
    }
    let help = "Application ids given out.";
    scrape.counter("apps_submitted", help, none, totals.submitted as f64);
    scrape.gauge("containers", "Containers that are held.", none, totals.containers);
    scrape.gauge("pending_containers", "Containers that are asked for.", none, totals.pending);
    scrape.amounts(("capacity", "of the joined nodes"), none, &totals.capacity, resources);
    scrape.amounts(("used", "that containers hold"), none, &totals.used, resources);
}

fn add_queue(scrape: &mut Scrape, queue: &QueueReport, resources: &[String]) {
    let labels = &vec![("queue", queue.path.clone())];
    for (name, help, value) in [
        ("queue_apps", "Applications that are not over.", queue.apps),
        ("queue_running_apps", "Those that count against max_running.", queue.running),
        ("queue_pending_containers", "Containers that are asked for.", queue.pending),
    ] {
        scrape.gauge(name, help, labels, value);
    }
    scrape.amounts(("queue_used", "that a queue holds"), labels, &queue.used, resources);
    scrape.amounts(
        ("queue_guarantee", "that it is guaranteed"),
        labels,
        &queue.guarantee,
        resources,
    );
    if let Some(maximum) = &queue.maximum {
        scrape.amounts(("queue_maximum", "that it may hold"), labels, maximum, resources);
    }
}

fn add_shard(scrape: &mut Scrape, ShardProfile { shard, depths, total, .. }: &ShardProfile) {
    let labels = &vec![("shard", shard.to_string())];
    for (name, help, value) in [
        ("shard_nodes", "Nodes that a shard owns.", depths.nodes),
        ("shard_apps", "Unfinished applications whose home it is.", depths.apps),
        ("shard_pending_containers", "Containers that those ask for.", depths.pending),
        ("shard_connections", "Masters' connections.", depths.connections),
        ("shard_unsent_bytes", "What masters have yet to be sent.", depths.unsent_bytes),
        ("shard_mail", "Unread batches from other threads.", depths.mail),
    ] {
        scrape.gauge(name, help, labels, value);
    }
    for (name, help, value) in [
        ("shard_asks", "Containers asked for.", total.asks),
        ("shard_grants", "Containers granted.", total.grants()),
        ("shard_ends", "Containers ended or released.", total.ends),
        ("shard_frames", "Frames read from masters.", total.frames),
        ("shard_relayed_frames", "Those that were for another shard.", total.relayed),
    ] {
        scrape.counter(name, help, labels, value as f64);
    }
    for phase in Phase::ALL {
        let seconds = total.phases_ns.get(&phase).map_or(0.0, |&ns| ns as f64 / 1e9);
        let labels = [labels.clone(), named("phase", phase)].concat();
        scrape.counter("shard_phase_seconds", "Its thread's time, by phase.", &labels, seconds);
    }
    scrape.histogram("shard_wait_seconds", "The time from ask to grant.", labels, &total.waits);
    scrape.histogram("shard_turn_seconds", "The length of a turn.", labels, &total.turns);
}
