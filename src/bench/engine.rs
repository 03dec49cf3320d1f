//! The standard workload, on the engine alone.

use super::Args;
use super::demand::{Demand, Meter};
use super::report::{Report, Waits};
use super::rig::{Part, Rig};
use super::workload::{self, APPS, APPS_PER_LEAF, Draw, NODE, UNPLACEABLE_SIZES, leaf_path};
use anyhow::Result;
use creel_engine::{
    AppId, Ask, ContainerId, Grant, Locality, NodeId, Output, Resources, Selector, Shard, UserId,
};
use std::time::{Duration, Instant};

struct Standard<'a> {
    apps: &'a [AppId],
    demand: Demand<ContainerId>,
    labelled: bool,
}

#[inline]
fn submit(shard: &mut Shard, apps: &[AppId], draw: Draw, labelled: bool, now: Duration) {
    let Draw { app, size, node, prefers_node } = draw;
    let locality = if prefers_node { Locality::Node(NodeId(node)) } else { Locality::Anywhere };
    let selector = Selector { label: if labelled { workload::label(node) } else { 0 }, models: 0 };
    let ask = Ask { locality, selector, tag: app as u64, ..Ask::new(Resources(size.0), 1) };
    shard.ask(apps[app], ask, now).expect("the workload's asks are valid");
}

impl Part for Standard<'_> {
    fn ask(&mut self, shard: &mut Shard, now: Duration) {
        self.demand.top_up(|draw| submit(shard, self.apps, draw, self.labelled, now));
    }

    fn take(&mut self, grants: &[Grant]) {
        grants.iter().for_each(|grant| {
            self.demand.grant(grant.tag as usize, grant.container, grant.size.0[1])
        });
    }

    fn release(&mut self, shard: &mut Shard, stuck: bool) {
        self.demand.release(stuck, |_, container| shard.release(container));
    }
}

fn set_up(args: &Args) -> Result<(Rig, Vec<AppId>)> {
    let mut rig =
        Rig::new(&workload::config(args, Default::default()), args.nodes, args.constrained)?;
    let leaves = (0..APPS).map(|app| app / APPS_PER_LEAF);
    let apps =
        leaves.map(|leaf| rig.cluster.add_app(rig.queues[&leaf_path(leaf)], UserId(leaf as u32)));
    let apps: Vec<_> = apps.collect::<Result<_, _>>()?;
    let mut rng = fastrand::Rng::with_seed(args.seed);
    for _ in 0..args.unplaceable {
        let memory = NODE.memory_mib() + rng.u32(1..=UNPLACEABLE_SIZES);
        let (app, size) = (rng.usize(..APPS), Resources::new(memory, 1000));
        rig.shards[app % usize::from(args.shards)].ask(
            apps[app],
            Ask::new(size, 1),
            Duration::ZERO,
        )?;
    }
    Ok((rig, apps))
}

pub fn throughput(args: &Args) -> Result<Report> {
    let (mut rig, apps) = set_up(args)?;
    let part = |part| Standard {
        apps: &apps,
        demand: Demand::new(args, part, args.shards.into()),
        labelled: args.constrained,
    };
    let mut parts: Vec<_> = (0..args.shards.into()).map(part).collect();
    rig.play(&mut parts, |part, _| part.demand.has_filled);
    rig.play(&mut parts, |_, time| time >= args.warm_up());
    parts.iter_mut().for_each(|part| part.demand.meter = Meter::default());
    let time = rig.play(&mut parts, |_, time| time >= args.seconds);
    let demands: Vec<_> = parts.iter().map(|part| &part.demand).collect();
    Ok(Report::of_demand(args, &demands, time, rig.audit()))
}

/// One thread steps every shard, so this shows the work of an ask and no hand-over between threads.
pub fn latency(args: &Args) -> Result<Report> {
    let (mut rig, apps) = set_up(args)?;
    let (mut output, shards) = (Output::default(), rig.shards.len());
    let waits = Waits::measure(args, |draw| {
        let (home, now, start) = (draw.app % shards, rig.now(), Instant::now());
        submit(&mut rig.shards[home], &apps, draw, false, now);
        for shard in (home..).map(|shard| shard % shards) {
            rig.shards[shard].step(now, &mut output);
            if !output.grants.is_empty() {
                break;
            }
        }
        let wait = start.elapsed();
        for Grant { container, .. } in output.grants.drain(..) {
            rig.shards[home].release(container);
        }
        for shard in (home..home + shards).map(|shard| shard % shards) {
            rig.shards[shard].step(now, &mut output);
        }
        Ok(wait)
    })?;
    Ok(Report::of_waits(args, &waits, rig.audit()))
}
