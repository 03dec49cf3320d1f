//! The workload on the engine alone.

use super::Args;
use super::demand::Demand;
use super::report::{Report, Waits};
use super::rig::{Part, Rig};
use super::script::Player;
use super::workload::{self, Draw, MAX_APPS, UNPLACEABLE_SIZES};
use anyhow::Result;
use creel_engine::{
    AppId, Ask, ContainerId, Grant, Locality, NodeId, Output, Resources, Selector, Shard, Traffic,
    UserId,
};
use std::time::{Duration, Instant};

/// An ask's tag has its application in these bits, and above them when it was due.
const APP_BITS: u32 = MAX_APPS.ilog2();
/// Asks are drawn so many at a time, as they would arrive in a frame.
const BATCH: usize = 32;

struct Standard<'a> {
    args: &'a Args,
    apps: &'a [AppId],
    demand: Demand<'a, ContainerId>,
}

#[inline(always)]
fn ask_of(Draw { app, size, node, prefers_node }: Draw, args: &Args, due: u64) -> Ask {
    let locality = if prefers_node { Locality::Node(NodeId(node)) } else { Locality::Anywhere };
    let selector = Selector { label: args.label(node), models: 0 };
    let (relax, tag) = (!(args.strict && prefers_node), due << APP_BITS | app as u64);
    Ask { locality, selector, relax, tag, ..Ask::new(Resources(size.0), 1) }
}

impl Part for Standard<'_> {
    fn ask(&mut self, shard: &mut Shard, now: Duration) {
        let (mut batch, mut count) = ([(Draw::default(), 0); BATCH], 0);
        let mut send = |batch: &[(Draw, u64)]| {
            batch.iter().for_each(|(draw, _)| shard.prefetch_app(self.apps[draw.app]));
            for &(draw, due) in batch {
                let ask = ask_of(draw, self.args, due);
                shard.ask(self.apps[draw.app], ask, now).expect("the workload's asks are valid");
            }
        };
        self.demand.ask(|draw, due| {
            (batch[count], count) = ((draw, due.unwrap_or(0)), (count + 1) % BATCH);
            if count == 0 {
                send(&batch);
            }
        });
        send(&batch[..count]);
    }

    fn take(&mut self, grants: &[Grant]) {
        if let Some(pace) = self.demand.pace().filter(|_| !grants.is_empty()) {
            let now = pace.now();
            grants.iter().for_each(|grant| pace.note_grant(grant.tag >> APP_BITS, now));
        }
        for grant in grants {
            self.demand.grant(grant.tag as usize % MAX_APPS, grant.container, grant.size.0[1]);
        }
    }

    fn release(&mut self, shard: &mut Shard, stuck: bool) {
        self.demand.release(stuck, |_, container| shard.release(container));
    }
}

struct Engine<'a> {
    rig: Rig,
    parts: Vec<Standard<'a>>,
}

impl<'a> Player<'a> for Engine<'a> {
    type Container = ContainerId;

    fn demands(&mut self) -> Vec<&mut Demand<'a, ContainerId>> {
        self.parts.iter_mut().map(|part| &mut part.demand).collect()
    }

    fn traffic(&self) -> Option<Traffic> {
        Some(self.rig.shards.iter().map(Shard::traffic).sum())
    }

    fn play(
        &mut self,
        is_done: impl Fn(&Demand<'a, ContainerId>, Duration) -> bool + Sync,
    ) -> Result<Duration> {
        Ok(self.rig.play(&mut self.parts, |part, time| is_done(&part.demand, time)))
    }
}

fn set_up(args: &Args) -> Result<(Rig, Vec<AppId>)> {
    let mut rig = Rig::new(&workload::config(args, Default::default()), args)?;
    let leaves = (0..args.all_apps()).map(|app| args.leaf_of(app));
    let apps = leaves
        .map(|leaf| rig.cluster.add_app(rig.queues[&args.leaf_path(leaf)], UserId(leaf as u32)));
    let apps: Vec<_> = apps.collect::<Result<_, _>>()?;
    let mut rng = fastrand::Rng::with_seed(args.seed);
    for _ in 0..args.unplaceable {
        let memory = args.node_size.memory_mib() + rng.u32(1..=UNPLACEABLE_SIZES);
        let (app, size) = (rng.usize(..apps.len()), Resources::new(memory, 1000));
        rig.shards[app % usize::from(args.shards)].ask(
            apps[app],
            Ask::new(size, 1),
            Duration::ZERO,
        )?;
    }
    Ok((rig, apps))
}

pub fn throughput(args: &Args) -> Result<Vec<Report>> {
    let ((rig, apps), shards) = (set_up(args)?, args.shards.into());
    let part = |part| Standard { args, apps: &apps, demand: Demand::new(args, part, shards) };
    let mut engine = Engine { rig, parts: (0..shards).map(part).collect() };
    let reports = engine.run(args)?;
    let faults = engine.rig.audit();
    Ok(reports.into_iter().map(|report| report.audited(&faults)).collect())
}

/// One thread steps every shard, so this shows the work of an ask and no hand-over between threads.
pub fn latency(args: &Args) -> Result<Report> {
    let (mut rig, apps) = set_up(args)?;
    let (mut output, shards) = (Output::default(), rig.shards.len());
    let waits = Waits::measure(args, |draw| {
        let (home, now, start) = (draw.app % shards, rig.now(), Instant::now());
        rig.shards[home].ask(apps[draw.app], ask_of(draw, args, 0), now)?;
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
    Ok(Report::of_waits(args, &waits).audited(&rig.audit()))
}
