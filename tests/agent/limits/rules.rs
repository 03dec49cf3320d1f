//! What holds under either enforcement.

use super::{HOG, Node, SCRATCH};
use crate::daemon::{PATIENCE, creel};
use crate::rig::Home;
use creel_client::Event;
use creel_wire::{Cause, Size};
use std::fs;

/// Makes a test of each rule, for one enforcement.
macro_rules! tests {
    ($enforce:literal $(, #[$mark:meta])?) => {
        $crate::limits::rules::tests! {
            [$enforce $(, #[$mark])?]
            only_memory_that_is_touched_counts
            too_much_is_out_of_memory_however_briefly_it_is_held
            a_child_or_several_together_can_run_out
            the_page_cache_does_not_count
            shared_pages_count_once
            cpu_time_includes_orphans
            processes_are_limited_above_real_use
            a_resize_moves_the_limit
            an_adopted_container_can_be_resized
            containers_are_killed_before_keepers
        }
    };
    ([$($any:tt)*]) => {};
    ([$enforce:literal $(, #[$mark:meta])?] $name:ident $($rest:ident)*) => {
        #[test]
        $(#[$mark])?
        fn $name() {
            $crate::limits::rules::$name($enforce);
        }
        $crate::limits::rules::tests! { [$enforce $(, #[$mark])?] $($rest)* }
    };
}
pub(super) use tests;

pub fn only_memory_that_is_touched_counts(enforce: &str) {
    let node = Node::new(enforce, "");
    node.run("--mem 256M", "exec $HOG reserve 10240 touch 50").ok();
    node.assert_peak_mib(49.0..60.0);
    node.run("--mem 256M", "exec $HOG touch 240").ok();
    // Smaller than the keeper, whose size the kernel's count for a child starts at.
    node.run("--mem 3M", "true").ok();
}

pub fn too_much_is_out_of_memory_however_briefly_it_is_held(enforce: &str) {
    let node = Node::new(enforce, "");
    node.run("--mem 256M", "exec $HOG touch 400 await never").assert_out_of_memory(256);
    node.assert_peak_mib(256.0..410.0);
    // After a sleep the looks are far apart.
    for touch in ["touch", "touch-huge"] {
        let script = format!("exec $HOG hold-ms 1000 {touch} 400");
        node.run("--mem 256M", &script).assert_out_of_memory(256);
    }
    node.run("--mem 256M", "exec $HOG touch 50").ok();
    node.assert_peak_mib(49.0..60.0);
}

pub fn a_child_or_several_together_can_run_out(enforce: &str) {
    let node = Node::new(enforce, "");
    node.run("--mem 64M", "$HOG touch 100; exit 0").assert_out_of_memory(64);
    node.run("--mem 64M", "$HOG touch 100 await never; sleep 300").assert_out_of_memory(64);
    let several = "for i in 1 2 3; do (setsid $HOG touch 30 await never &); done; sleep 300";
    node.run("--mem 64M", several).assert_out_of_memory(64);
}

pub fn the_page_cache_does_not_count(enforce: &str) {
    let (node, disk) = (Node::new(enforce, ""), tempfile::tempdir_in(SCRATCH).unwrap());
    let file = disk.path().join("large");
    for script in [
        format!("dd if=/dev/zero of={file:?} bs=1M count=256 && cat {file:?} > /dev/null"),
        format!("exec $HOG scan {file:?} hold-ms 500"),
        format!("exec $HOG hold-ms 500 scan {file:?}"),
    ] {
        node.run("--mem 64M", &script).ok();
        node.assert_peak_mib(0.0..32.0);
    }
}

pub fn shared_pages_count_once(enforce: &str) {
    let node = Node::new(enforce, "");
    node.run("--mem 128M", "exec $HOG touch 80 workers 8 hold-ms 1000").ok();
    node.assert_peak_mib(79.0..100.0);
}

pub fn cpu_time_includes_orphans(enforce: &str) {
    let node = Node::new(enforce, "");
    node.run("--mem 64M", "($HOG spin-ms 1000 make done &); $HOG spin-ms 1000 await done").ok();
    let seconds = node.figure("cpu_seconds");
    assert!(seconds >= 2.0, "{seconds}");
}

pub fn processes_are_limited_above_real_use(enforce: &str) {
    Node::new(enforce, "").run("--mem 256M", "exec $HOG threads 1500 hold-ms 300").ok();
    let node = Node::new(enforce, "max_processes = 20");
    let ran = node.run("--mem 256M", "exec $HOG workers 40 await never");
    assert!(ran.code != 0 && ran.stderr.contains("limit of 20 processes and threads"), "{ran:?}");
    let ran = node.run("--mem 256M", "$HOG workers 10; exit 3");
    assert!(ran.code == 3 && !ran.stderr.contains("limit"), "{ran:?}");
}

pub fn a_resize_moves_the_limit(enforce: &str) {
    let node = Node::new(enforce, "");
    grow_and_shrink(&node.home, || ());
}

pub fn an_adopted_container_can_be_resized(enforce: &str) {
    let home = super::home(enforce, "");
    let (_manager, first) = (home.start("manager"), home.start("agent"));
    super::stop(&mut grow_and_shrink(&home, || {
        drop(first);
        home.start("agent")
    }));
}

/// `meanwhile` is called once the container runs.
fn grow_and_shrink<T>(home: &Home, meanwhile: impl FnOnce() -> T) -> T {
    let mut job = home.job();
    let script =
        format!("touch on; exec {} await go touch 300 hold-ms 500 make held await never", *HOG);
    let container = job.start(&home.script(&script));
    job.until(|| home.path("on").exists());
    let kept = meanwhile();
    job.master.resize(container, Size::new(400, 1000)).unwrap();
    while !matches!(job.master.poll(Some(PATIENCE)).unwrap().unwrap(), Event::Resized(_, Ok(_))) {}
    // The agent is told of this run's master after the resize.
    assert!(creel(home.root(), "run --mem 64M -- touch go").status().unwrap().success());
    job.until(|| fs::exists(home.path("held")).unwrap());

    job.master.resize(container, Size::new(200, 1000)).unwrap();
    let exit = job.wait(container);
    assert_eq!(exit.cause, Cause::OutOfMemory);
    assert!(exit.note.starts_with("out of memory: peak 30"), "{}", exit.note);
    assert!(exit.note.ends_with("limit 200 MiB"), "{}", exit.note);
    kept
}

pub fn containers_are_killed_before_keepers(enforce: &str) {
    let own = fs::read_to_string("/proc/self/oom_score_adj").unwrap();
    let script = format!(
        "until [ $(cat /proc/$PPID/oom_score_adj) = {} ]; do :; done; cat /proc/$$/oom_score_adj",
        own.trim()
    );
    assert_eq!(Node::new(enforce, "").run("--mem 64M", &script).ok(), "1000\n");
}
