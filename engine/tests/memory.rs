//! What the engine keeps for each node and container, counted at the allocator.

use creel_engine::{Ask, Cluster, Config, NodeId, Output, QueueId, QueueSpec};
use creel_engine::{RackId, Resources, Standard, UserId};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

struct Counting(AtomicUsize);

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static HEAP: Counting = Counting(AtomicUsize::new(0));

/// Both counts are just past a power of two, where the tables have the most to spare.
#[test]
fn a_node_takes_under_a_kibibyte_and_a_container_under_a_hundred_bytes() {
    let (nodes, containers) = ((1 << 13) + 16, (1 << 18) + 1);
    let (mut cluster, mut shards) = Cluster::new(Config::default(), Standard).unwrap();
    let queue = cluster.add_queue(QueueId::ROOT, QueueSpec::default()).unwrap();
    let (app, shard) = (cluster.add_app(queue, UserId(0)).unwrap(), &mut shards[0]);
    let empty = HEAP.0.load(Relaxed);
    for node in 0..nodes {
        cluster.add_node(NodeId(node), RackId(node / 16), Resources::new(1 << 18, 64_000)).unwrap();
    }
    shard.step(Duration::ZERO, &mut Output::default());
    let idle = HEAP.0.load(Relaxed);
    shard.ask(app, Ask::new(Resources::new(1024, 1000), containers), Duration::ZERO).unwrap();
    while shard.step(Duration::ZERO, &mut Output::default()) {}
    let busy = HEAP.0.load(Relaxed);

    let (node, container) = ((idle - empty) / nodes as usize, (busy - idle) / containers as usize);
    println!("{node} bytes a node, {container} bytes a container");
    assert_eq!(shard.audit().containers, u64::from(containers));
    assert!(node < 1024 && container < 100);
}
