//! An engine in this process, with a thread for each shard or, past that, for each core.

use super::Args;
use super::churn::{self, Churn};
use anyhow::Result;
use creel_engine::{Cluster, Grant, Output, QueueId, Shard, Standard};
use creel_manager::Config;
use crossbeam_utils::CachePadded;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// An ask that goes to another shard is answered within this many rounds of each.
const ROUNDS_TO_ANSWER: u64 = 3;

/// Long enough for shards to go quiet, and too short for a preemption's notice to run out.
const SETTLING: Duration = Duration::from_millis(100);

/// One shard's part of a workload.
pub trait Part: Send {
    fn ask(&mut self, shard: &mut Shard, now: Duration);
    fn take(&mut self, grants: &[Grant]);
    /// It is `stuck` if every shard has had its chance, and none has granted it anything.
    fn release(&mut self, shard: &mut Shard, stuck: bool);
}

#[derive(Debug)]
pub struct Rig {
    pub cluster: Cluster,
    pub shards: Vec<Shard>,
    pub queues: HashMap<String, QueueId>,
    churn: Option<Churn>,
    start: Instant,
}

impl Rig {
    /// An engine with a manager's settings, and the nodes that the options describe.
    pub fn new(config: &Config, args: &Args) -> Result<Self> {
        let (mut cluster, mut shards) = Cluster::new(config.engine(), Standard)?;
        let mut queues = HashMap::from([("root".to_owned(), QueueId::ROOT)]);
        for queue in &config.queues {
            queues.insert(
                queue.path.clone(),
                cluster.add_queue(queues[queue.parent()], queue.spec())?,
            );
        }
        for node in 0..args.nodes {
            churn::join(&mut cluster, args, node)?;
            // Keeps the shards' mail short however many nodes there are.
            if node % 1024 == 0 {
                step_all(&mut shards, Duration::ZERO);
            }
        }
        Ok(Self { cluster, shards, queues, churn: Churn::new(args), start: Instant::now() })
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Plays rounds until every part `is_done`, given the time so far. Returns that time.
    pub fn play<P: Part>(
        &mut self,
        parts: &mut [P],
        is_done: impl Fn(&P, Duration) -> bool + Sync,
    ) -> Duration {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(parts.len());
        let rounds: Vec<_> = parts.iter().map(|_| CachePadded::new(AtomicU64::new(0))).collect();
        let (unfinished, start, began) = (AtomicUsize::new(threads), self.start, Instant::now());
        let mut hands: Vec<Vec<_>> = (0..threads).map(|_| Vec::new()).collect();
        for (index, (shard, part)) in self.shards.iter_mut().zip(parts).enumerate() {
            hands[index % threads].push(Seat { index, shard, part, barren_since: None });
        }
        let work = |mut seats: Vec<Seat<'_, P>>| {
            let (mut output, mut done) = (Output::default(), false);
            // A thread that is done plays on, since the others' asks may need its nodes.
            while unfinished.load(Relaxed) > 0 {
                seats.iter_mut().for_each(|seat| seat.round(start, &rounds, &mut output));
                if !done && seats.iter().all(|seat| is_done(seat.part, began.elapsed())) {
                    done = true;
                    unfinished.fetch_sub(1, Relaxed);
                }
            }
        };
        std::thread::scope(|scope| {
            hands.into_iter().for_each(|seats| drop(scope.spawn(|| work(seats))));
            if let Some(churn) = &mut self.churn {
                churn.run(&mut self.cluster, || unfinished.load(Relaxed) > 0);
            }
        });
        began.elapsed()
    }

    /// Lets the shards finish what they have begun, and says what is wrong with them then.
    pub fn audit(&mut self) -> Vec<String> {
        let soon = self.now() + SETTLING;
        while let Some(due) =
            self.shards.iter().filter_map(Shard::next_step).min().filter(|&due| due < soon)
        {
            step_all(&mut self.shards, due);
        }
        creel_engine::audit(self.shards.iter().map(Shard::audit))
            .iter()
            .map(ToString::to_string)
            .collect()
    }
}

fn step_all(shards: &mut [Shard], now: Duration) {
    for shard in shards {
        shard.step(now, &mut Output::default());
    }
}

struct Seat<'a, P> {
    index: usize,
    shard: &'a mut Shard,
    part: &'a mut P,
    /// Every shard's count of rounds when this one's began to bring nothing.
    barren_since: Option<Vec<u64>>,
}

impl<P: Part> Seat<'_, P> {
    fn round(&mut self, start: Instant, rounds: &[CachePadded<AtomicU64>], output: &mut Output) {
        let (now, mut granted) = (start.elapsed(), 0);
        self.part.ask(self.shard, now);
        loop {
            let more = self.shard.step(now, output);
            self.part.take(&output.grants);
            granted += output.grants.drain(..).len();
            // Containers end here long before any notice runs out.
            output.evictions.clear();
            // One that went with its node is released in its turn, which does nothing.
            output.lost.clear();
            if !more {
                break;
            }
        }
        let stuck = granted == 0 && self.all_have_answered(rounds);
        if granted > 0 || stuck {
            self.barren_since = None;
        }
        self.part.release(self.shard, stuck);
        rounds[self.index].fetch_add(1, Relaxed);
    }

    fn all_have_answered(&mut self, rounds: &[CachePadded<AtomicU64>]) -> bool {
        let counts = || rounds.iter().map(|count| count.load(Relaxed));
        let before = self.barren_since.get_or_insert_with(|| counts().collect());
        rounds.len() == 1
            || counts().zip(before).all(|(now, before)| now >= *before + ROUNDS_TO_ANSWER)
    }
}
