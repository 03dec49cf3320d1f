//! Callers who send too much, read too little, or ask for too much.

use super::line::{Line, encoded};
use super::rig::{Rig, assert_says};
use crate::master::next;
use crate::site::{PATIENCE, eventually};
use creel_client::{Event, Master, Request, registration};
use creel_wire::allocate::Allocate;
use creel_wire::channel::Channel;
use creel_wire::client::{AppState, GetCheckpoint, GetCluster, Submit};
use creel_wire::frame::{self, Kind, MAX_BODY_BYTES};
use creel_wire::hello::Hello;
use creel_wire::{Code, Size};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

/// The largest payload or checkpoint.
const BLOB_BYTES: usize = 4 << 20;

#[test]
fn a_flood_of_calls_on_many_connections_keeps_nobody_waiting() {
    const CALLS: usize = 2000;
    let rig = Rig::new(256, "");
    let (hello, calls) = (rig.login("ann"), encoded(GetCluster {}).repeat(CALLS));
    let mut lines = Vec::from_iter((0..32).map(|_| rig.socket().greet(&hello).unwrap()));
    let (is_over, began) = (AtomicBool::new(false), Instant::now());
    lines.iter_mut().for_each(|line| line.send(&calls).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) && began.elapsed() < PATIENCE {
                for line in &mut lines {
                    line.reply::<GetCluster>().unwrap();
                    line.send(&calls[..calls.len() / CALLS]).unwrap();
                }
            }
        });
        rig.assert_others_are_served();
        is_over.store(true, Relaxed);
    });
}

#[test]
fn a_flood_of_submissions_leaves_room_for_others() {
    let rig = Rig::new(256, "max_apps = 100\nmax_user_state = '8M'");
    let large = Submit { payload: vec![0; BLOB_BYTES / 2].into(), ..Submit::default() };
    for (submit, taken, words) in [
        (large, 4, ["ann's unfinished applications have 8 MiB", "max_user_state"]),
        (Submit::default(), 90, ["ann has 90 unfinished", "max_apps, 100"]),
    ] {
        let mut ann = rig.client("ann");
        let apps = Vec::from_iter((0..taken).map(|_| ann.call(submit.clone()).unwrap().app));
        assert_says(&ann.call(submit).unwrap_err(), Code::Limit, &words);
        rig.assert_others_are_served();
        let mut admin = rig.admin();
        apps.iter().for_each(|app| drop(admin.kill(&app.to_string()).unwrap()));
    }
}

#[test]
fn clients_that_never_read_are_dropped_once_they_have_their_users_share() {
    let rig = Rig::new(900, "");
    let submit = Submit { checkpoint: vec![7; BLOB_BYTES].into(), ..Submit::default() };
    let get = GetCheckpoint { app: rig.client("ann").call(submit).unwrap().app.to_string() };
    let (hello, calls) = (rig.login("ann"), encoded(get.clone()).repeat(10));
    // Their first answers alone come to 1.6 GiB.
    let mut lines = Vec::from_iter((0..400).map(|_| rig.socket().greet(&hello).unwrap()));
    lines.iter_mut().for_each(|line| line.send(&calls).unwrap());
    lines.iter().for_each(Line::await_answer);
    rig.await_audit("MiB unread or half sent, which is over their share");
    rig.assert_others_are_served();

    let is_answered =
        |line: &mut Line| matches!(line.try_receive(), Ok(Ok(body)) if body.len() > BLOB_BYTES);
    assert!(lines.iter_mut().any(is_answered), "those within the share have lost nothing");
    drop(lines);
    eventually("room", || {
        let mut line = rig.socket().greet(&hello).unwrap();
        line.send(&encoded(get.clone())).unwrap();
        line.try_receive().ok()?.ok()
    });
}

#[test]
fn frames_that_never_end_are_refused_once_they_have_their_users_share() {
    let rig = Rig::new(1400, "");
    let mut half = frame::header(Kind::Data, MAX_BODY_BYTES as u32).to_vec();
    half.resize(MAX_BODY_BYTES, 0);
    let mut kept = Vec::new();
    for (holder, port, hello) in rig.ways_in("ann") {
        let lines = (0..64).map(|_| port.greet(&hello).unwrap());
        let refusal = { lines }.find_map(|mut line| match line.send(&half) {
            Ok(()) => {
                kept.push(line);
                None
            }
            Err(_) => Some(line.farewell()),
        });
        assert_says(&refusal.expect(&holder), Code::Limit, &[&holder, "half sent"]);
    }
    rig.assert_others_are_served();
}

#[test]
fn an_ask_for_two_billion_containers_is_refused_and_the_largest_costs_nothing() {
    let rig = Rig::new(128, "");
    let credentials = rig.client("ann").call(Submit::default()).unwrap().credentials.unwrap();
    let mut master = Master::connect(credentials).unwrap();
    let nowhere = master.places(&["absent"], &[]).unwrap();
    let tiny = Request::new(Size::new(1, 0));
    for count in [1 << 31, u32::MAX] {
        master.ask(tiny.count(count));
        let refusal = next!(&mut master, Event::Refused(_, why) => why);
        assert_says(&refusal, Code::Limit, &[&count.to_string(), "limit of 16777216"]);
    }
    let ask = master.ask(tiny.only(&nowhere));
    master.change(ask, i64::MAX);
    assert_eq!(next!(&mut master, Event::Changed(_, by) => by), (1 << 24) - 1);
    rig.creel("run -n 2147483648 -- true").fails(2, &["10000000"]);
    rig.assert_others_are_served();
}

#[test]
fn a_master_cannot_multiply_its_payload_by_registering_again_and_again() {
    let rig = Rig::new(256, "");
    let submit = Submit { payload: vec![0; BLOB_BYTES].into(), ..Submit::default() };
    let token = rig.client("ann").call(submit).unwrap().credentials.unwrap().token;
    let mut master = rig.socket().greet(&Hello::Master(token.clone())).unwrap();
    master.send(&encoded(registration(token)).repeat(250)).unwrap();
    assert_says(&master.farewell(), Code::Limit, &["4 registrations await their answers"]);
    rig.assert_others_are_served();
}

#[test]
fn masters_that_are_each_within_their_limits_fail_when_together_they_hold_too_much() {
    const MASTERS: usize = 140;
    // Until its application may start, all that a master sends is kept.
    let rig = Rig::new(900, "[users.ann]\nmax_running = 1");
    let mut ann = rig.client("ann");
    let mut submit = || ann.call(Submit::default()).unwrap().credentials.unwrap();
    let running = submit();
    let mut records = Vec::new();
    let ask = creel_wire::allocate::Ask {
        id: 1.into(),
        priority: 0.into(),
        count: 1.into(),
        size: Size::new(1, 0).into(),
        places: 0.into(),
        flags: 0.into(),
        label: 0.into(),
        models: 0.into(),
    };
    let asks = vec![ask; BLOB_BYTES / size_of_val(&ask) - 1];
    Allocate { asks: &asks, ..Allocate::default() }.write(&mut records);
    let on_one_shard = std::iter::repeat_with(submit).filter(|it| it.shard == running.shard);
    let masters = Vec::from_iter(on_one_shard.take(MASTERS).map(|credentials| {
        let (token, mut frame) = (credentials.token, Vec::new());
        let mut channel = Channel::new(token.app.number);
        channel.send(&mut frame, Kind::Allocate, |out| out.extend_from_slice(&records)).unwrap();
        let mut master = rig.socket().greet(&Hello::Master(token.clone())).unwrap();
        master.call(registration(token)).unwrap();
        master.send(&frame).unwrap();
        master
    }));
    let failed = eventually("the failures", || {
        let mut apps = rig.admin().apps().unwrap();
        apps.retain(|app| app.state == AppState::Failed);
        Some(apps).filter(|apps| apps.len() >= MASTERS - 128)
    });
    assert_eq!(failed.len(), masters.len() - 128, "those that fit go on");
    let report = rig.creel(&format!("status {}", failed[0].id)).ok();
    assert!(report.contains("masters had over 512 MiB of asks"), "{report}");
    rig.assert_others_are_served();
}
