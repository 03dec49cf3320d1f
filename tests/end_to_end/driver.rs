//! Many sessions on one connection, and connections that keep breaking.

use crate::cluster::Cluster;
use crate::site::PATIENCE;
use creel_client::{Driver, Request, SessionEvent, SessionId, registration};
use creel_wire::Size;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::HashSet;
use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

on_one_shard_and_four! {
    every_grant_and_completion_arrives_once_across_lost_connections,
    a_steady_stream_allocates_nothing_for_each_record,
    one_session_can_end_without_disturbing_its_connection,
}

const SMALL: Request = Request::new(Size::new(1, 1));

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Passes connections on, and cuts each after some bytes, in one direction or the other. Gives its
/// address and the count of its connections.
fn flaky_proxy(manager: SocketAddr) -> (SocketAddr, Arc<AtomicU32>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, count) = (listener.local_addr().unwrap(), Arc::new(AtomicU32::new(0)));
    let (counted, mut rng) = (count.clone(), fastrand::Rng::with_seed(1));
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(manager) else { return };
            counted.fetch_add(1, Relaxed);
            for (from, to) in [(&near, &far), (&far, &near)] {
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                to.set_nodelay(true).unwrap();
                let allowance = rng.u64(..40_000);
                std::thread::spawn(move || {
                    let _ = io::copy(&mut (&from).take(allowance), &mut &to);
                    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
                });
            }
        }
    });
    (address, count)
}

/// Opens sessions on one connection, to the address that `route` gives for the manager's.
fn open(
    cluster: &Cluster,
    sessions: usize,
    route: impl FnOnce(SocketAddr) -> SocketAddr,
) -> (Driver, Vec<SessionId>) {
    let all: Vec<_> = (0..sessions).map(|_| cluster.credentials()).collect();
    let mut driver = Driver::new().unwrap();
    let link = driver.link(route(all[0].managers.addresses[0]));
    let ids = all.into_iter().map(|each| driver.open(link, registration(each.token))).collect();
    (driver, ids)
}

/// Has each session ask for `each` containers, `window` at a time, and give them straight back.
/// `seen` is told of each grant and each completion.
fn churn(
    driver: &mut Driver,
    ids: &[SessionId],
    [window, each]: [u32; 2],
    mut seen: impl FnMut(SessionId, u64, bool),
) {
    let (mut asked, mut left) = (vec![window; ids.len()], each as usize * ids.len());
    for &id in ids {
        for _ in 0..window {
            driver.session(id).ask(SMALL);
        }
    }
    let start = Instant::now();
    while left > 0 {
        assert!(start.elapsed() < PATIENCE, "{left} completions never came");
        driver.wait(None).unwrap();
        while let Some((id, event)) = driver.next_event() {
            assert!(
                !matches!(event, SessionEvent::Ended(_) | SessionEvent::Refused(..)),
                "{event:?}"
            );
            let SessionEvent::Update(batch) = event else { continue };
            let (session, records) = (driver.session(id), batch.records());
            for grant in records.grants {
                seen(id, grant.container.get(), false);
                session.release(grant.container_number());
            }
            for completion in records.completions {
                seen(id, completion.container.get(), true);
                left -= 1;
                if asked[id.index()] < each {
                    asked[id.index()] += 1;
                    session.ask(SMALL);
                }
            }
        }
    }
}

fn every_grant_and_completion_arrives_once_across_lost_connections(shards: u16) {
    let cluster = Cluster::new(shards, 4);
    let mut connections = Arc::default();
    let (mut driver, ids) = open(&cluster, 8, |manager| {
        let address;
        (address, connections) = flaky_proxy(manager);
        address
    });
    let mut records = HashSet::new();
    churn(&mut driver, &ids, [10, 2000], |id, container, is_completion| {
        assert!(records.insert((id, container, is_completion)), "a record came twice");
        assert!(records.contains(&(id, container, false)), "a completion came before its grant");
    });
    assert_eq!(records.len(), 2 * 8 * 2000);
    assert!(connections.load(Relaxed) > 20);
    // An ask that took effect twice would hold a container or wait for one.
    cluster.assert_idle();
    assert!(cluster.client().apps().unwrap().iter().all(|app| app.pending == 0));
}

fn a_steady_stream_allocates_nothing_for_each_record(shards: u16) {
    let cluster = Cluster::new(shards, 4);
    let (mut driver, ids) = open(&cluster, 40, |manager| manager);
    churn(&mut driver, &ids, [100, 500], |_, _, _| {});
    let before = ALLOCATIONS.get();
    churn(&mut driver, &ids, [100, 2500], |_, _, _| {});
    let allocations = ALLOCATIONS.get() - before;
    assert!(allocations < 500, "{allocations} allocations for 100,000 containers");
}

fn one_session_can_end_without_disturbing_its_connection(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let (mut driver, ids) = open(&cluster, 6, |manager| manager);
    // The connection's hello carries this one's token, which is now stale.
    cluster.creel("kill 1").ok();
    driver.session(ids[1]).unregister(0, String::new());
    let mut ends = Vec::new();
    let start = Instant::now();
    while ends.len() < 2 && start.elapsed() < PATIENCE {
        driver.wait(None).unwrap();
        while let Some((id, event)) = driver.next_event() {
            if let SessionEvent::Ended(how) = event {
                ends.push((id, how.is_ok()));
            }
        }
    }
    assert_eq!(ends, [(ids[0], false), (ids[1], true)]);
    for &id in &ids[2..] {
        driver.session(id).ask(SMALL);
    }
    let mut served = HashSet::new();
    while served.len() < 4 && start.elapsed() < PATIENCE {
        driver.wait(None).unwrap();
        while let Some((id, event)) = driver.next_event() {
            if matches!(event, SessionEvent::Update(batch) if batch.records().grants.len() == 1) {
                served.insert(id);
            }
        }
    }
    assert_eq!(served.len(), 4);
}
