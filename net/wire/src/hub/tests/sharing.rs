//! Callers share a hub's time and buffers.

use super::*;
use crate::hub::shares::POOL_BYTES;

fn admitted(server: &mut Server, user: &str) -> Caller {
    let caller = server.caller();
    server.hub.admit(caller.id, Holder::new(user, "commands")).unwrap();
    caller
}

#[test]
fn a_flood_gets_only_its_part_of_a_turn_and_loses_nothing() {
    let mut server = Server::new();
    let (flood, other) = (server.caller(), server.caller());
    flood.send(&framed(b"").repeat(2 * FRAMES_PER_TURN));
    other.send(&framed(b"ping"));
    let first = server.turn();
    assert!(first.contains(&other.said(b"ping")));
    assert_eq!(first.len(), FRAMES_PER_TURN / 2 + 1);
    assert_eq!(first.len() + server.settle().len(), 2 * FRAMES_PER_TURN + 1);
}

#[test]
fn answers_count_against_a_share_before_the_turn_ends() {
    let mut server = Server::new();
    let callers = ["ann", "ann", "ann", "bob"].map(|user| admitted(&mut server, user));
    for caller in &callers {
        // Pages take no memory until they are written.
        server.hub.output(caller.id).unwrap().reserve_exact(POOL_BYTES / 4);
    }
    assert!(callers[2].fatal().message.starts_with("ann's commands have 768 MiB unread"));
    assert_eq!(server.settle(), [Seen::Closed(callers[2].id, Code::Limit)]);
    assert!(server.hub.keep_back(callers[0].id, POOL_BYTES / 4));
    assert!(!server.hub.keep_back(callers[1].id, POOL_BYTES / 2));
}

#[test]
fn a_frame_counts_from_its_first_bytes_until_it_is_whole() {
    const BODY_BYTES: usize = 64 << 10;
    let mut server = Server::new();
    let [hog, whole, first, second] = ["ann"; 4].map(|user| admitted(&mut server, user));
    assert!(server.hub.keep_back(hog.id, POOL_BYTES / 2 - BODY_BYTES));
    let frame = framed(&[0; BODY_BYTES]);
    whole.send(&frame);
    assert_eq!(server.settle(), [whole.said(&[0; BODY_BYTES])]);
    first.send(&frame[..BODY_BYTES]);
    assert_eq!(server.settle(), []);
    second.send(&frame[..BODY_BYTES]);
    assert_eq!(server.settle(), [Seen::Closed(second.id, Code::Limit)]);
}

#[test]
fn a_refusal_never_lands_inside_the_frame_of_a_file() {
    let (mut server, mut file) = (Server::new(), tempfile::tempfile().unwrap());
    file.write_all(b"text").unwrap();
    let [hog, reader] = ["ann"; 2].map(|user| admitted(&mut server, user));
    assert!(server.hub.keep_back(hog.id, POOL_BYTES / 2));
    let out = server.hub.output(reader.id).unwrap();
    out.reserve_exact(64 << 10);
    out.extend_from_slice(&frame::header(Kind::Reply, 4));
    for piece in [0..2, 2..4] {
        server.hub.send_file(reader.id, &file, piece).unwrap();
    }
    server.hub.flush();
    let mut first = vec![0; framed(b"text").len()];
    (&reader.stream).read_exact(&mut first).unwrap();
    assert_eq!((first, reader.fatal().code), (framed(b"text"), Code::Limit));
}
