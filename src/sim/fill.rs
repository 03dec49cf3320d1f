//! The fill protocol of Weng et al. (USENIX ATC 2023): pods are offered one at a time, one that does
//! not fit is dropped, and none leaves.

use super::nodes::Node;
use super::report::{Fill, Setting, rounded};
use super::site::Site;
use super::trace::{MAX_TASKS, Task, Trace};
use anyhow::{Result, ensure};
use creel_engine::{Ask, Locality, Output, QueueId, Role, Totals, UserId};
use indicatif::ProgressBar;
use std::time::{Duration, Instant};

/// The trace's containers shuffled, then random copies of them, up to `ratio` of the nodes' GPUs.
pub fn pods<'a>(trace: &'a Trace, nodes: &[Node], ratio: f64, seed: u64) -> Result<Vec<&'a Task>> {
    let gpus = |pod: &Task| u64::from(pod.size.milligpus);
    let capacity: u64 = nodes.iter().map(|node| u64::from(node.size.milligpus)).sum();
    ensure!(capacity > 0, "--fill measures GPUs, and no node has any");
    ensure!(
        trace.tasks.iter().any(|pod| gpus(pod) > 0),
        "--fill measures GPUs, and no pod asks for any"
    );
    let too_many = || format!("--fill offers at most {MAX_TASKS} pods, and this would need more");
    ensure!(trace.containers <= MAX_TASKS as u64, too_many());

    let copies = |task: &'a Task| std::iter::repeat_n(task, task.count as usize);
    let mut list: Vec<_> = trace.tasks.iter().flat_map(copies).collect();
    let mut rng = fastrand::Rng::with_seed(seed);
    rng.shuffle(&mut list);
    let duplicates = std::iter::repeat_with(|| list[rng.u32(..list.len() as u32) as usize]);
    let (target, mut asked) = ((capacity as f64 * ratio).round() as u64, 0);
    let pods = list.iter().copied().chain(duplicates).take_while(|pod| {
        asked += gpus(pod);
        asked <= target
    });
    let pods: Vec<_> = pods.take(MAX_TASKS + 1).collect();
    ensure!(pods.len() <= MAX_TASKS, too_many());
    Ok(pods)
}

/// Also gives the real time that the offers took.
pub fn run(mut site: Site, pods: &[&Task], bar: &ProgressBar) -> (Fill, Duration) {
    let app = site.cluster.add_app(QueueId::ROOT, UserId(0)).expect("the root holds no queue");
    let (mut now, mut output, mut placed, mut booked) =
        (0, Output::default(), 0, Totals::default());
    settle(&mut site, &mut now, &mut output);
    let (start, trace) = (Instant::now(), site.trace);
    for pod in pods {
        bar.inc(1);
        let Ok(ask) = site.ask(pod, pod.label.map(|label| &trace.labels[label])) else { continue };
        let ask = Ask { count: 1, role: Role::Task, locality: Locality::Anywhere, ..ask };
        let id = site.shards[0].ask(app, ask, Duration::from_micros(now));
        settle(&mut site, &mut now, &mut output);
        if let Some(grant) = output.grants.pop() {
            (placed, booked) = (placed + 1, booked + grant.size.into());
        } else if let Ok(id) = id {
            site.shards[0].cancel(id);
            settle(&mut site, &mut now, &mut output);
        }
    }
    let (time, capacity) = (start.elapsed(), site.cluster.capacity());
    let part = |resource: usize| rounded(booked.0[resource] as f64 / capacity.0[resource] as f64);
    let fill = Fill {
        setting: Setting::of(&site),
        jobs: pods.len() as u64,
        placed,
        gpu_allocated: part(site.config.gpu().expect("the nodes have GPUs")),
        cpu_allocated: part(1),
        memory_allocated: part(0),
        audit: super::report::verdict(site.audit(Some(placed))),
    };
    (fill, time)
}

/// Steps until the engine has nothing left to do, so that every shard has had its chance.
fn settle(site: &mut Site, now: &mut u64, output: &mut Output) {
    while let Some(due) = site.next_step() {
        *now = due.max(*now);
        site.step(*now, output);
    }
}
