//! What a load balancer and a scraper learn from each manager.

use crate::rig::Rig;
use crate::site::eventually;
use rustix::process::Signal;
use std::io::{Read, Write};
use std::net::TcpStream;

/// The whole reply, to a caller with no login and no TLS.
fn get(address: &str, path: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

fn statuses(rig: &Rig, manager: usize) -> [String; 3] {
    ["/healthz", "/readyz", "/metrics"].map(|path| get(&rig.name(manager), path)[9..12].into())
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_standby_is_healthy_and_is_ready_only_once_zookeeper_makes_it_active() {
    let mut rig = Rig::new();
    assert_eq!(
        [statuses(&rig, 0), statuses(&rig, 1)],
        [["200", "200", "307"], ["200", "503", "200"]]
    );
    let metrics = get(&rig.name(1), "/metrics");
    let series = Vec::from_iter(metrics.lines().filter(|line| line.starts_with("creel_")));
    assert!(
        matches!(series[..], ["creel_manager_active 0" | "creel_manager_active 0.0"]),
        "{metrics}"
    );
    rig.end_manager(0, Signal::TERM).ok();
    eventually("the takeover", || rig.read("m1.log").contains("ready as active").then_some(()));
    assert_eq!(statuses(&rig, 1), ["200", "200", "307"]);
}
