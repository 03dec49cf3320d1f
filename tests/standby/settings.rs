//! What a manager refuses before it calls ZooKeeper.

use crate::rig::reserve_port;
use crate::site::Site;
use std::fs;

#[test]
fn settings_that_would_fail_a_takeover_are_refused_at_the_start() {
    let (site, (address, _port), (zookeeper, _also)) =
        (Site::new(), reserve_port(), reserve_port());
    let refuses = |command: &str, manager: &str, rest: &str, words: &[&str]| {
        let config =
            format!("[manager]\n{manager}\n[manager.zookeeper]\nservers = '{zookeeper}'\n{rest}");
        fs::write(site.path("creel.toml"), config).unwrap();
        site.creel(&format!("{command} --config creel.toml")).fails(1, words);
    };
    let (open, manager) = ("open_to_anyone = true", &format!("manager --listen {address}"));
    refuses("manager", "depot = 'local'", open, &["a port that stays"]);
    refuses(manager, "", open, &["would be lost", "depot"]);
    refuses(manager, "depot = 'unmounted'", open, &["unmounted", "No such file"]);
    refuses(manager, "depot = 'local'", "", &["creel.toml", "credential_file"]);
    refuses(manager, "depot = 'local'", "credential_file = 'absent'", &["absent"]);
    refuses(manager, "", "open_to_anyone = true\nmanagers = ['alder']", &["HOST:PORT"]);
    refuses(manager, "", "open_to_anyone = true\nsession_timeout = '1ms'", &["500ms"]);
    refuses(manager, "", "open_to_anyone = true\ncertificate = 'own.pem'", &["set authority"]);
    refuses(
        manager,
        "depot = 'local'",
        &format!("{open}\nauthority = 'absent.pem'"),
        &["absent.pem"],
    );
    refuses("up", "depot = 'local'", open, &["creel manager"]);
}

#[test]
fn a_lone_manager_is_listed_and_cannot_fail_over() {
    let site = Site::new();
    let run = site.start("", "echo >>began; until [ -e go ]; do sleep 0.05; done");
    site.await_lines("began", 1);
    assert_eq!(site.creel("admin managers --json").json()[0]["role"], "active");
    site.creel("admin failover").fails(1, &["no standby", "[manager.zookeeper]"]);
    fs::write(site.path("go"), "").unwrap();
    crate::site::finish(run).ok();
}
