//! Health scripts and disk checks.

use crate::cluster::Cluster;
use crate::site::{Site, eventually};
use serde_json::Value;
use std::fs;
use std::os::unix::fs::PermissionsExt;

const QUICK: &str = "[agent.health]\ninterval = '20ms'";

fn await_state(cluster: &Cluster, state: &str) -> Value {
    let node = || cluster.creel("nodes --json").json()[0].take();
    eventually(state, || Some(node()).filter(|node| node["state"] == state))
}

#[test]
fn a_sick_node_keeps_its_work_takes_no_more_and_says_why() {
    let site = Site::new();
    fs::write(site.path("state"), "fine").unwrap();
    let config = format!("{QUICK}\nscripts = [['/bin/cat', {:?}]]", site.path("state"));
    let cluster = Cluster::at(site, 1, 1, &config);
    let old = cluster.hold("old", "", 1);
    fs::write(cluster.path("state"), "ERROR the fan \x1b[2Jhas stopped\r\n").unwrap();
    await_state(&cluster, "unhealthy");
    let nodes = cluster.creel("nodes").ok();
    assert!(nodes.contains("ERROR the fan") && !nodes.contains('\x1b'), "{nodes}");

    let new = cluster.hold("new", "", 0);
    eventually("the reason", || {
        cluster.creel(&format!("why {new}")).ok().contains("the fan").then_some(())
    });
    cluster.let_go("old");
    cluster.creel(&format!("wait {old}")).ok();
    assert_eq!((&*cluster.read("old"), &*cluster.read("new")), ("n\n", ""));

    fs::write(cluster.path("state"), "fine").unwrap();
    cluster.let_go("new");
    cluster.creel(&format!("wait {new}")).ok();
}

#[test]
fn a_node_whose_script_cannot_run_or_whose_disk_is_full_starts_sick() {
    for (setting, words) in
        [("scripts = ['absent.sh']", "absent.sh"), ("min_free = '900T'", "full")]
    {
        let cluster = Cluster::with_config(1, 1, &format!("{QUICK}\n{setting}"));
        let node = await_state(&cluster, "unhealthy").to_string();
        assert!(node.contains(words), "{node}");
    }
}

#[test]
fn work_is_spread_over_the_disks_that_are_good() {
    let site = Site::new();
    ["d1", "d2"].iter().for_each(|disk| fs::create_dir(site.path(disk)).unwrap());
    let cluster = Cluster::at(site, 1, 1, &format!("[agent]\ndisks = ['d1', 'd2', 'd3']\n{QUICK}"));
    let used = || {
        let folders = cluster.run("-n 6", "echo $LOCAL_DIRS").ok();
        ["/d1/", "/d2/", "/d3/"].map(|disk| folders.contains(disk))
    };
    assert_eq!(used(), [true, true, false]);
    fs::create_dir(cluster.path("d3")).unwrap();
    eventually("the third disk", || (used() == [true; 3]).then_some(()));
}

#[test]
fn a_disk_that_fails_between_checks_fails_no_task() {
    let site = Site::new();
    fs::create_dir(site.path("disk")).unwrap();
    let cluster =
        Cluster::at(site, 1, 1, "[agent]\ndisks = ['disk']\n[agent.health]\ninterval = '1h'");
    fs::remove_dir_all(cluster.path("disk")).unwrap();
    assert!(cluster.run("", "echo $LOCAL_DIRS").ok().contains("/nodes/n/work/"));
}

#[test]
fn gpus_are_detected_unless_they_are_declared() {
    for (flags, shown) in [("", "0,1\n"), ("--gpus 0", "")] {
        let site = Site::new();
        let tool = site.path("nvidia-smi");
        fs::write(site.path("tool"), "#!/bin/sh\necho NVIDIA H100 PCIe; echo NVIDIA H100 PCIe")
            .unwrap();
        // A file that this process has had open for writing may be busy in a child of another test.
        assert!(site.program("cp").args(["tool", "nvidia-smi"]).status().unwrap().success());
        fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
        let path = format!("{}:{}", site.path("").display(), std::env::var("PATH").unwrap());
        let mut up = site.command(&format!("up {flags}")).env("PATH", path).spawn().unwrap();
        eventually("the node", || site.creel("nodes").out.contains("running").then_some(()));
        let ran = site.run("--gpus 2 --gpu-model H100-PCIe", "echo $CUDA_VISIBLE_DEVICES");
        assert_eq!(ran.out, shown, "{ran:?}");
        crate::site::signal(up.id(), rustix::process::Signal::TERM);
        up.wait().unwrap();
    }
}
