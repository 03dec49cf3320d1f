//! Disks that fill up: small ones in memory, which only the test's own thread and its children see.

use super::line::encoded;
use super::rig::{Rig, assert_says};
use crate::site::{Site, eventually, finish};
use creel_wire::Code;
use creel_wire::client::{AppState, NodeState, Submit};
use creel_wire::depot::{EndFile, WriteFile};
use creel_wire::frame::{self, Kind};
use rustix::thread::{UnshareFlags, unshare_unsafe};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The manager's and the agent's, within the cluster's folder.
const DISKS: [&str; 2] = ["", "nodes"];

fn system(program: &str, args: &str, path: &Path) {
    assert!(Command::new(program).args(args.split(' ')).arg(path).status().unwrap().success());
}

pub struct Mounts(PathBuf);

impl Drop for Mounts {
    fn drop(&mut self) {
        system("umount", "--lazy", &self.0);
    }
}

fn on_small_disks() -> Rig {
    // SAFETY: the thread goes on sharing its descriptors.
    unsafe { unshare_unsafe(UnshareFlags::NEWNS) }.unwrap();
    system("mount", "--make-rprivate", "/".as_ref());
    let site = Site::new();
    for disk in DISKS.map(|disk| site.dir().join(disk)) {
        fs::create_dir(&disk).unwrap();
        system("mount", "-t tmpfs -o size=32m,mode=700 creel-test", &disk);
    }
    let mut rig = Rig::at(site, 256, "");
    rig.mounts = Some(Mounts(rig.dir()));
    rig
}

/// Fills a disk to its last byte, and gives the file that does so.
fn fill(rig: &Rig, disk: &str) -> PathBuf {
    let ballast = rig.dir().join(disk).join("ballast");
    let filled = io::copy(&mut io::repeat(1), &mut File::create(&ballast).unwrap());
    assert_eq!(filled.unwrap_err().kind(), ErrorKind::StorageFull);
    ballast
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_at_the_manager_refuses_new_work_and_loses_none_that_it_took() {
    let rig = &mut on_small_disks();
    let (job, mut ann) = (rig.hold("before"), rig.client("ann"));
    let [.., (_, depot, pass), _] = rig.ways_in("ann");
    let offer = WriteFile { name: "0".repeat(64), size: Some(1 << 20) };
    let mut upload = depot.greet(&pass).unwrap();
    assert!(upload.call(offer.clone()).unwrap());
    let ballast = fill(rig, DISKS[0]);

    upload.send(&[&frame::header(Kind::Data, 1)[..], b"?", &encoded(EndFile {})].concat()).unwrap();
    for refusal in [upload.farewell(), depot.greet(&pass).unwrap().call(offer).unwrap_err()] {
        assert_says(&refusal, Code::Limit, &["the manager's disk is too full"]);
    }
    let (submit, mut taken) =
        (Submit { payload: vec![0; 4096].into(), ..Submit::default() }, Vec::new());
    let refusal =
        (0..1000).find_map(|_| ann.call(submit.clone()).map(|it| taken.push(it.app)).err());
    assert_says(&refusal.unwrap(), Code::Unavailable, &["manager.state", "No space left"]);
    // Each of these is a line for the audit log, whose last page has room for only a few.
    let mut admin = rig.admin();
    for _ in 0..100 {
        admin.call(creel_wire::admin::RefreshQueues {}).unwrap();
    }
    eventually("the audit log", || rig.read("daemons.log").contains("audit.log").then_some(()));
    rig.let_go("before", job);

    // The first manager counts the lines that it has lost. The second starts on a full disk.
    fs::remove_file(ballast).unwrap();
    rig.assert_others_are_served();
    rig.await_audit("\"lost\":");
    let ballast = fill(rig, DISKS[0]);
    let refusal =
        (0..1000).find_map(|_| ann.call(submit.clone()).map(|it| taken.push(it.app)).err());
    assert_says(&refusal.unwrap(), Code::Unavailable, &["No space left"]);
    let before = rig.admin().apps().unwrap();
    rig.crash_manager();
    let after = rig.admin().apps().unwrap();
    assert!(taken.iter().all(|&id| after.iter().any(|app| app.id == id)));
    assert_eq!(after.iter().filter(|app| app.state == AppState::Succeeded).count(), 2);
    assert_eq!(after.len(), before.len(), "nothing that was refused has come back");

    fs::remove_file(ballast).unwrap();
    rig.assert_others_are_served();
    assert_eq!(rig.creel("logs 1").ok(), "done\n");
    for line in rig.read("cluster/audit.log").split_inclusive('\n').filter(|it| it.ends_with('\n'))
    {
        serde_json::from_str::<serde_json::Value>(line).unwrap();
    }
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_at_the_agent_keeps_new_work_waiting_and_loses_no_outcome() {
    let rig = &on_small_disks();
    let script = "echo >>began; until [ -e go ]; do sleep 0.01; done; seq 100000; exit 7";
    let old = rig.start("", script);
    rig.await_lines("began", 1);
    let ballast = fill(rig, DISKS[1]);
    rig.await_node(NodeState::Unhealthy);

    let new = rig.start("", "echo ran");
    eventually("the reason", || rig.creel("why 2").out.contains("it is full").then_some(()));
    rig.assert_admin_is_served();
    fs::write(rig.path("go"), "").unwrap();
    let ran = finish(old);
    assert_eq!((ran.code, rig.read("began")), (Some(7), "\n".into()), "{}", ran.err);
    let is_whole = ran.out.lines().count() == 100_000;
    assert!(is_whole || ran.err.contains("No space left"), "{}", ran.err);

    fs::remove_file(ballast).unwrap();
    assert_eq!(finish(new).ok(), "ran\n");
    rig.assert_others_are_served();
}
