//! Containers that run. Those that one task is granted in one step end together, as a *batch*.

use super::{Event, Replay};
use crate::sim::meter::Outcome;
use crate::sim::trace::Micros;
use creel_engine::{ContainerId, Eviction, NodeId, Output, Role, Stage};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A job, and a number that grows with each batch.
pub(super) type BatchId = (u32, u64);

struct Batch {
    task: u32,
    started: Micros,
    containers: Vec<ContainerId>,
}

#[derive(Default)]
pub(super) struct Running {
    batches: BTreeMap<BatchId, Batch>,
    count: u64,
    /// A step's grants by task; kept for its memory.
    sorted: Vec<(u32, ContainerId, NodeId)>,
}

fn of_job(job: u32) -> RangeInclusive<BatchId> {
    (job, 0)..=(job, u64::MAX)
}

impl Replay<'_> {
    pub(super) fn take(&mut self, output: &mut Output) {
        let mut grants = std::mem::take(&mut self.running.sorted);
        grants.extend(output.grants.drain(..).map(|g| (g.tag as u32, g.container, g.node)));
        grants.sort_by_key(|&(task, ..)| task);
        grants.chunk_by(|a, b| a.0 == b.0).for_each(|batch| self.start_batch(batch));
        grants.clear();
        self.running.sorted = grants;
        // A simulated task does not heed a notice, and runs until it is killed.
        let kills = output.evictions.drain(..).filter(|eviction| eviction.stage == Stage::Kill);
        kills.for_each(|eviction| self.evict(eviction));
    }

    fn start_batch(&mut self, grants: &[(u32, ContainerId, NodeId)]) {
        let (number, count, trace) = (grants[0].0, grants.len() as u32, self.site.trace);
        let (task, (job, place)) = (&trace.tasks[number as usize], self.locate(number));
        let containers = grants.iter().map(|&(_, container, _)| container).collect();
        let Some(live) = &mut self.jobs[job as usize] else {
            // These were on their way from another shard when the job ran out of time.
            return self.release(job, containers);
        };
        let (member, state) = (live.member, &mut live.tasks[place]);
        let fresh = count.min(state.fresh);
        (state.waiting, state.fresh) = (state.waiting - count, state.fresh - fresh);
        self.meter.grant(member, &state.ask.size, count);
        self.meter.end_wait(member, state.ready, fresh);
        let tally = self.meter.tally(member);
        if let Some(host) = task.host {
            for &(.., node) in grants {
                tally.nearness[self.site.nearness(host, node) as usize] += 1;
            }
        }
        if !std::mem::replace(&mut live.has_started, true) {
            tally.job_waits.record(self.now - trace.jobs[job as usize].submit, 1);
            self.start_time_limit(job);
        }
        self.running.count += 1;
        let id = (job, self.running.count);
        self.running.batches.insert(id, Batch { task: number, started: self.now, containers });
        self.after(task.duration, Event::End(id));
    }

    pub(super) fn end_batch(&mut self, id @ (job, _): BatchId) {
        let Some(batch) = self.running.batches.remove(&id) else { return };
        let is_reduce = self.site.trace.tasks[batch.task as usize].is_reduce;
        let left = &mut self.live(job).left;
        left[usize::from(is_reduce)] -= batch.containers.len() as u64;
        let left = *left;
        self.stop(batch);
        match left {
            [0, 0] => self.end(job, Outcome::Finished),
            [0, _] if !is_reduce => self.open_stage(job, true),
            _ => {}
        }
    }

    /// Stops a container and asks for it again. A gang cannot go on without it, so all start over.
    fn evict(&mut self, Eviction { container, app, .. }: Eviction) {
        let job = self.job_of_app[app.index()];
        // Victims are mostly the newest. One that is not found has ended, alone or with its gang.
        let found = self.running.batches.range(of_job(job)).rev().find_map(|(&id, batch)| {
            Some((id, batch.task, batch.containers.iter().rposition(|&held| held == container)?))
        });
        let Some((id, task, position)) = found else { return };
        let (place, live) = (self.locate(task).1, self.live(job));
        let (member, ask) = (live.member, live.tasks[place].ask.clone());
        let mut batch = self.running.batches.remove(&id).expect("it was just found");
        if ask.role != Role::Gang && batch.containers.len() > 1 {
            let victim = Batch { containers: vec![batch.containers.remove(position)], ..batch };
            self.running.batches.insert(id, std::mem::replace(&mut batch, victim));
        }
        let count = batch.containers.len() as u32;
        let tally = self.meter.tally(member);
        tally.preempted += u64::from(count);
        tally.lost +=
            f64::from(count) * f64::from(ask.size.0[1]) * (self.now - batch.started) as f64;
        self.stop(batch);
        self.ask(task, count);
    }

    pub(super) fn stop_all(&mut self, job: u32) {
        while let Some((&id, _)) = self.running.batches.range(of_job(job)).next() {
            let batch = self.running.batches.remove(&id).expect("it was just found");
            self.stop(batch);
        }
    }

    fn stop(&mut self, Batch { task, started, containers }: Batch) {
        let (job, place) = self.locate(task);
        let live = self.live(job);
        let (member, size) = (live.member, live.tasks[place].ask.size);
        self.meter.release(member, &size, containers.len() as u32, started);
        self.release(job, containers);
    }

    fn release(&mut self, job: u32, containers: Vec<ContainerId>) {
        let home = self.home(job);
        containers.into_iter().for_each(|container| self.site.shards[home].release(container));
    }
}
