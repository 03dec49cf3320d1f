//! A caller that does not read is slowed, then dropped, and holds up no other.

use super::*;

/// Leaves a slow backlog, whatever the socket's own buffer takes.
const FLOOD_BYTES: usize = 8 * SLOW_BACKLOG_BYTES;

#[track_caller]
fn assert_served(server: &mut Server, caller: &Caller) {
    caller.send(&framed(b"ping"));
    assert_eq!(server.settle(), [caller.said(b"ping")]);
    server.send(caller, b"pong");
    assert_eq!(caller.read(), b"pong");
}

#[test]
fn a_slow_reader_is_not_heard_until_it_catches_up_and_loses_nothing() {
    let mut server = Server::new();
    let (slow, other) = (server.caller(), server.caller());
    let flood = Vec::from_iter(0..251).repeat(FLOOD_BYTES / 251);
    server.send(&slow, &flood);
    slow.send(&framed(b"more"));
    assert_served(&mut server, &other);

    let (mut received, mut seen) = (Vec::new(), Vec::new());
    while received.len() < flood.len() {
        let piece = slow.read();
        assert!(!piece.is_empty(), "the hub writes whenever there is room");
        received.extend(piece);
        seen.extend(server.settle());
        let is_slow = server.hub.backlog(slow.id) > SLOW_BACKLOG_BYTES;
        assert_eq!(seen.contains(&slow.said(b"more")), !is_slow);
    }
    assert!(received == flood);
    assert!(seen.len() == 2 && seen.contains(&Seen::Drained(slow.id)), "{seen:?}");
    assert_eq!(server.pass(STALL_TIMEOUT), []);
}

#[test]
fn a_stalled_reader_is_dropped_and_one_that_reads_a_little_is_not() {
    let mut server = Server::new();
    let (stalled, slow, other) = (server.caller(), server.caller(), server.caller());
    server.send(&stalled, &vec![0; FLOOD_BYTES]);
    server.send(&slow, &vec![0; FLOOD_BYTES]);
    assert_eq!(server.pass(STALL_TIMEOUT / 2), []);
    // More output must not pass for progress.
    server.send(&stalled, b"more");
    slow.read();
    assert_served(&mut server, &other);
    assert_eq!(server.pass(STALL_TIMEOUT / 2), [Seen::Closed(stalled.id, Code::Limit)]);
    assert_served(&mut server, &other);
}

#[test]
fn a_backlog_over_the_limit_drops_its_reader_at_once() {
    let mut server = Server::new();
    let (slow, other) = (server.caller(), server.caller());
    // Zeroed pages take no memory until they are written.
    *server.hub.output(slow.id).unwrap() = vec![0; MAX_BACKLOG_BYTES + FLOOD_BYTES];
    assert_eq!(server.settle(), [Seen::Closed(slow.id, Code::Limit)]);
    assert_served(&mut server, &other);
}

#[test]
fn a_slow_reader_that_hangs_up_is_closed_at_once() {
    let mut server = Server::new();
    let slow = server.caller();
    server.send(&slow, &vec![0; FLOOD_BYTES]);
    slow.send(&framed(b"last"));
    assert_eq!(server.settle(), []);
    let expected = [slow.said(b"last"), Seen::Closed(slow.id, Code::Unavailable)];
    drop(slow);
    assert_eq!(server.settle(), expected);
}

#[test]
fn two_hubs_that_flood_each_other_both_finish() {
    let (mut server, mut client) = (Server::new(), Server::new());
    let dialled = client.hub.connect(&Address::Manager(server.dir.path().into())).unwrap();
    let [Seen::Accepted(accepted)] = server.settle()[..] else { panic!("one caller is accepted") };
    server.hub.trust(accepted);
    let flood = framed(&vec![0; FLOOD_BYTES]);
    server.hub.output(accepted).unwrap().extend_from_slice(&flood);
    client.hub.output(dialled).unwrap().extend_from_slice(&flood);
    let turns = (0..2 * FLOOD_BYTES / 4096).flat_map(|_| [server.turn(), client.turn()]);
    assert_eq!(turns.flatten().filter(|seen| matches!(seen, Seen::Frame(..))).count(), 2);
}
