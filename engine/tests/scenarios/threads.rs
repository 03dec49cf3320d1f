//! Shards on real threads, which sleep until they are woken.

use crate::world::{CORE, World, at_most};
use creel_engine::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Wake;
use std::thread::{self, Thread};
use std::time::Instant;

const SHARDS: usize = 16;
const CONTAINERS_EACH: u32 = 300;

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A lost wake-up would leave this waiting for ever.
#[test]
fn sleeping_shards_share_a_limit_of_ten_and_finish() {
    let World { mut cluster, mut shards, .. } = World::new(SHARDS, 64, 1);
    let queue = cluster
        .add_queue(QueueId::ROOT, QueueSpec { maximum: at_most(10), ..QueueSpec::default() })
        .unwrap();
    let (held, unfinished, start) = (AtomicUsize::new(0), AtomicUsize::new(SHARDS), Instant::now());
    let work = |shard: &mut Shard, app| {
        shard.set_waker(Arc::new(Unpark(thread::current())).into());
        for node in 0..CONTAINERS_EACH {
            let ask = Ask {
                locality: Locality::Node(NodeId(node % 64)),
                relax: node % 2 == 0,
                ..Ask::new(CORE, 1)
            };
            shard.ask(app, ask, start.elapsed()).unwrap();
        }
        let (mut output, mut left) = (Output::default(), CONTAINERS_EACH as usize);
        while unfinished.load(SeqCst) > 0 {
            match shard.next_step() {
                Some(due) => thread::park_timeout(due.saturating_sub(start.elapsed())),
                None => thread::park(),
            }
            shard.step(start.elapsed(), &mut output);
            let count = output.grants.len();
            assert!(held.fetch_add(count, SeqCst) + count <= 10);
            thread::yield_now();
            held.fetch_sub(count, SeqCst);
            output.grants.drain(..).for_each(|grant| shard.release(grant.container));
            left -= count;
            if count > 0 && left == 0 {
                unfinished.fetch_sub(1, SeqCst);
            }
        }
    };
    let apps: Vec<_> = (0..SHARDS).map(|_| cluster.add_app(queue, UserId(0)).unwrap()).collect();
    thread::scope(|scope| {
        let threads: Vec<_> = shards
            .iter_mut()
            .zip(apps)
            .map(|(shard, app)| scope.spawn(move || work(shard, app)))
            .collect();
        while !threads.iter().any(|thread| thread.is_finished()) {
            thread::sleep(std::time::Duration::from_millis(5));
        }
        unfinished.store(0, SeqCst);
        threads.iter().for_each(|thread| thread.thread().unpark());
    });
    let parts: Vec<_> = shards.iter().map(Shard::audit).collect();
    assert!(parts.iter().all(|part| part.waiting == 0));
    assert_eq!(audit(parts), []);
}
