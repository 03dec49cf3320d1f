//! The shipped manager's threads, and its disk.

use crate::kernel::{self, MANAGER_HOST, Program, ThreadId, some_time};
use creel_engine::ShardAudit;
use creel_manager::Config;
use creel_manager::simulated::{Parts, Shard};
use creel_store::{MemoryStore, Work};
use fastrand::Rng;
use std::time::Duration;

const SLOWEST_COMMIT: Duration = Duration::from_millis(40);
const FULL_RETRY: Duration = Duration::from_millis(200);

/// One run of a manager.
pub struct Manager {
    front: Program<()>,
    shards: Vec<(ThreadId, Shard)>,
    writer: (ThreadId, Work),
    pub stop: Box<dyn Fn()>,
    rng: Rng,
}

impl Manager {
    /// Gives none while the store has no room at all.
    pub fn start(config: Config, store: &MemoryStore, rng: Rng) -> Option<Self> {
        let spawn = |name| kernel::spawn(MANAGER_HOST, name);
        let (front, writer) = (spawn("front".into()), spawn("store".into()));
        let threads = Vec::from_iter((0..config.shards).map(|at| spawn(format!("shard{at}"))));
        let wakers = threads.iter().copied().map(kernel::waker).collect();
        let store = Box::new(store.take_over());
        let parts =
            kernel::enter(front, || Parts::new(config, store, kernel::waker(front), wakers));
        let Parts { run_front, shards, work, stop } = match parts {
            Err(creel_manager::StartError::Store(creel_store::Error::Full { .. })) => return None,
            parts => parts.unwrap_or_else(|error| panic!("the manager cannot start: {error}")),
        };
        let (front, shards) = (Program::new(front, run_front), threads.into_iter().zip(shards));
        Some(Self { front, shards: shards.collect(), writer: (writer, work), stop, rng })
    }

    /// Gives a thread its turn, if it is one of these. Returns whether the manager has exited.
    pub fn turn(&mut self, thread: ThreadId) -> bool {
        let (writer, work) = &mut self.writer;
        if thread == self.front.thread {
            if self.front.resume().is_some() {
                return true;
            }
            if work.gather() {
                kernel::wake(*writer, some_time(&mut self.rng, SLOWEST_COMMIT));
            }
        } else if thread == *writer && work.gather() {
            let committed = work.commit();
            kernel::enter(thread, || kernel::note(format_args!("{committed:?}")));
            if work.gather() {
                kernel::wake(thread, committed.map_or(FULL_RETRY, |()| Duration::ZERO));
            }
        } else if let Some((_, shard)) = self.shards.iter_mut().find(|(id, _)| *id == thread) {
            kernel::enter(thread, || shard.turn());
        }
        false
    }

    /// Checks the engine's invariants, and gives how many containers it has booked or is asked for.
    pub fn audit(&self) -> u64 {
        let parts: Vec<ShardAudit> = self.shards.iter().map(|(_, shard)| shard.audit()).collect();
        let held = parts.iter().map(|part| part.containers + part.waiting).sum();
        if let Some(fault) = creel_engine::audit(parts).first() {
            panic!("the engine's audit finds {fault}");
        }
        held
    }
}
