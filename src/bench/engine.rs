//! The standard workload, on the engine alone.

use super::Args;
use super::demand::{Demand, Meter};
use super::report::{Report, Waits};
use super::rig::{Part, Rig};
use super::workload::{self, APPS, APPS_PER_LEAF, Draw, leaf_path};
use anyhow::Result;
use creel_engine::{
    AppId, Ask, ContainerId, Grant, Locality, NodeId, Output, Resources, Shard, UserId,
};
use std::time::{Duration, Instant};

struct Standard<'a> {
    apps: &'a [AppId],
    demand: Demand<ContainerId>,
}

#[inline]
fn submit(shard: &mut Shard, apps: &[AppId], Draw { app, size, node }: Draw, now: Duration) {
    let locality = node.map_or(Locality::Anywhere, |node| Locality::Node(NodeId(node)));
    let ask = Ask { locality, tag: app as u64, ..Ask::new(Resources(size.0), 1) };
    shard.ask(apps[app], ask, now).expect("the workload's asks are valid");
}

impl Part for Standard<'_> {
    fn ask(&mut self, shard: &mut Shard, now: Duration) {
        self.demand.top_up(|draw| submit(shard, self.apps, draw, now));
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
    let mut rig = Rig::new(&workload::config(args, Default::default()), args.nodes)?;
    let leaves = (0..APPS).map(|app| app / APPS_PER_LEAF);
    let apps =
        leaves.map(|leaf| rig.cluster.add_app(rig.queues[&leaf_path(leaf)], UserId(leaf as u32)));
    let apps = apps.collect::<Result<_, _>>()?;
    Ok((rig, apps))
}

pub fn throughput(args: &Args) -> Result<Report> {
    let (mut rig, apps) = set_up(args)?;
    let part = |part| Standard { apps: &apps, demand: Demand::new(args, part, args.shards.into()) };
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
        submit(&mut rig.shards[home], &apps, draw, now);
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
