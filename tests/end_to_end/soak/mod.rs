//! Mixed jobs for a long time, while the manager, the agents and masters are killed at random.

mod jobs;
mod levels;

use crate::separate::Separate;
use crate::site::{PATIENCE, Site};
use fastrand::Rng;
use jobs::User;
use levels::Levels;
use rustix::process::{Pid, Signal, kill_process};
use std::collections::BTreeMap;
use std::thread::{ScopedJoinHandle, scope, sleep};
use std::time::{Duration, Instant};

const USERS: u64 = 4;
/// Finished jobs that the manager remembers.
const HISTORY: usize = 100;

type Tally = BTreeMap<&'static str, u64>;

/// Whatever is kept on purpose is kept briefly, so that all that stays is a leak.
fn config() -> String {
    format!(
        "[manager]
        max_finished_apps = {HISTORY}
        max_attempts = 1000
        node_expiry = '5m'
        audit_size = '1M'
        keep_uploads = '5s'
        keep_logs = '20s'
        sweep_interval = '1s'
        [agent]
        keeper_idle = '2s'
        [agent.files]
        cache_size = '1M'"
    )
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}

#[test]
#[ignore = "takes twenty minutes, or SOAK_SECONDS; .ci/soak runs it"]
fn nothing_is_lost_and_nothing_is_left() {
    let length = Duration::from_secs(setting("SOAK_SECONDS").unwrap_or(20 * 60));
    let seed = setting("SOAK_SEED").unwrap_or(1);
    let mut cluster = Separate::with_config(2, &config());

    // Threads, caches and the allocator's arenas come with first use, and are part of the starting level.
    let warming = Duration::from_secs(10);
    load(&mut cluster, !seed, warming, |_| sleep(Duration::from_millis(100)));
    let before = settle(&cluster, Levels::is_quiet);
    assert!(before.is_quiet(), "the cluster never came to rest: {before}");

    let (mut random, mut kills, start) = (Rng::with_seed(seed), Tally::new(), Instant::now());
    let done = load(&mut cluster, seed, length, |cluster| {
        sleep(Duration::from_millis(random.u64(..2000)));
        // A daemon's death would hide its leaks, so in the last quarter only masters die.
        let spares_daemons = start.elapsed() > length * 3 / 4;
        if let Some(victim) = kill(cluster, &mut random, spares_daemons) {
            *kills.entry(victim).or_default() += 1;
        }
    });
    let after =
        settle(&cluster, |levels| levels.is_quiet() && levels.excess_over(&before).is_empty());

    eprintln!("{length:?} with seed {seed}\njobs: {done:?}\nkills: {kills:?}");
    eprintln!("before: {before}\nafter:  {after}");
    assert_eq!(after.excess_over(&before), [""; 0]);
    assert!(after.is_quiet(), "{:?} are left", after.leftovers());
    assert_eq!(kills.len(), 3, "too short a run to kill one of each");
}

/// Runs the users for so long, and calls `meanwhile` again and again. Gives the jobs of each kind.
fn load(
    cluster: &mut Separate,
    seed: u64,
    length: Duration,
    mut meanwhile: impl FnMut(&mut Separate),
) -> Tally {
    let (site, end) = (cluster.site(), Instant::now() + length);
    scope(|scope| {
        let start = |number| {
            let user = User::new(&site, number, seed.wrapping_mul(USERS) | number);
            scope.spawn(move || user.work_until(end))
        };
        let users = Vec::from_iter((0..USERS).map(start));
        while !users.iter().any(ScopedJoinHandle::is_finished) {
            meanwhile(cluster);
        }
        let mut done = Tally::new();
        for (kind, count) in users.into_iter().flat_map(|user| user.join().unwrap()) {
            *done.entry(kind).or_default() += count;
        }
        done
    })
}

fn kill(cluster: &mut Separate, random: &mut Rng, spares_daemons: bool) -> Option<&'static str> {
    let absence = Duration::from_millis(random.u64(..1000));
    match random.u8(if spares_daemons { 2..4 } else { 0..4 }) {
        0 => {
            cluster.end_manager(Signal::KILL);
            sleep(absence);
            cluster.spawn_manager();
            Some("manager")
        }
        1 => {
            cluster.restart_agent_after(random.usize(..2), absence);
            Some("agent")
        }
        _ => kill_master(cluster, random),
    }
}

fn kill_master(site: &Site, random: &mut Rng) -> Option<&'static str> {
    let mut masters = site.processes();
    masters.retain(|(_, args)| args.contains("shell-master"));
    let (pid, _) = random.choice(masters)?;
    kill_process(Pid::from_raw(pid as i32)?, Signal::KILL).ok().map(|()| "master")
}

/// Empties the caches, fills the history with the same small jobs as ever, and waits for the levels to be `low`.
fn settle(cluster: &Separate, low: impl Fn(&Levels) -> bool) -> Levels {
    let user = User::new(cluster, 0, 0);
    user.empty_caches();
    (0..HISTORY).for_each(|_| user.run_trifle());
    cluster.assert_idle();
    let start = Instant::now();
    loop {
        let levels = Levels::of(cluster);
        if low(&levels) || start.elapsed() > PATIENCE {
            return levels;
        }
        sleep(Duration::from_millis(500));
    }
}
