//! Idle connections, and descriptors that run out.

use super::line::encoded;
use super::rig::{Rig, assert_says};
use crate::site::eventually;
use creel_wire::Code;
use creel_wire::client::GetCluster;
use creel_wire::hello::Hello;
use creel_wire::hub::MAX_STRANGERS;

const CROWD: usize = 10_000;

#[test]
fn ten_thousand_who_never_say_hello_make_way() {
    let rig = Rig::new(128, "");
    let job = rig.hold("before");
    let ports = [rig.socket(), rig.manager_port(), rig.agent_port()];
    let mut crowds = ports.each_ref().map(|_| Vec::new());
    for turn in (0..ports.len()).cycle().take(CROWD) {
        crowds[turn].push(ports[turn].connect());
    }
    rig.assert_others_are_served();
    rig.let_go("before", job);
    // The last have nobody behind them, and so get the whole time for a hello.
    for line in crowds.iter_mut().flat_map(|crowd| crowd.iter_mut().rev().skip(MAX_STRANGERS)) {
        let refusal = line.farewell();
        assert!(refusal.message.contains("no hello came"), "{refusal}");
    }
}

#[test]
fn ten_thousand_who_say_hello_and_no_more_get_only_their_users_share() {
    let rig = Rig::new(256, "");
    let job = rig.hold("before");
    let ways = rig.ways_in("ann");
    for ways in ways.chunks(3) {
        let crowds = Vec::from_iter(ways.iter().map(|(holder, port, hello)| {
            let (lines, refusal) = port.crowd(hello, CROWD);
            let words = format!("{holder} have {} connections", lines.len());
            assert_says(&refusal, Code::Limit, &[&words]);
            assert!(lines.len() > 2000, "{refusal}");
            lines
        }));
        rig.assert_others_are_served();
        drop(crowds);
        for (holder, port, hello) in ways {
            eventually(holder, || port.greet(hello).ok());
        }
    }
    rig.let_go("before", job);
}

#[test]
fn many_users_together_leave_descriptors_for_an_admin_and_for_running_work() {
    let rig = Rig::new(128, "");
    let job = rig.hold("before");
    let users = Vec::from_iter((0..20).map(|user| rig.ways_in(&format!("ann{user}"))));
    rig.limit_open_files(256);
    let mut crowds = Vec::new();
    for way in [0, 3] {
        let refusals = users.iter().map(|ways| {
            let (lines, refusal) = ways[way].1.crowd(&ways[way].2, 256);
            crowds.push(lines);
            refusal
        });
        let refusal = { refusals }.find(|refusal| refusal.code != Code::Limit).unwrap();
        assert_says(&refusal, Code::Unavailable, &["open files, of a limit of 256"]);
    }
    rig.assert_admin_is_served();
    rig.let_go("before", job);
    drop(crowds);
    for (holder, port, hello) in &users[0] {
        eventually(holder, || port.greet(hello).ok());
    }
    rig.assert_others_are_served();
}

#[test]
fn a_daemon_with_no_descriptor_at_all_sleeps_and_then_takes_those_who_waited() {
    let rig = Rig::new(128, "");
    let (job, mut admin, ways) = (rig.hold("before"), rig.admin(), rig.ways_in("ann"));
    rig.limit_open_files(0);
    let waiting = ways.map(|(_, port, hello)| {
        let mut line = port.connect();
        line.send(&encoded(hello)).unwrap();
        line
    });
    admin.call(GetCluster {}).unwrap();
    // Callers have woken both. A thread that kept trying to accept them would never be found asleep.
    for thread in rig.processes().flat_map(|daemon| daemon.tasks().unwrap()).flatten() {
        eventually("sleep", || (!thread.stat().is_ok_and(|it| it.state == 'R')).then_some(()));
    }
    rig.limit_open_files(1024);
    for mut line in waiting {
        line.reply::<Hello>().unwrap();
    }
    rig.let_go("before", job);
    rig.assert_others_are_served();
}
