//! Bytes become frames, however they arrive.

use super::*;
use crate::frame::{HEADER_BYTES, MAX_BODY_BYTES, MAX_HELLO_BYTES};

#[test]
fn frames_arrive_with_their_last_byte_wherever_they_are_split() {
    let mut server = Server::new();
    let caller = server.caller();
    let bodies: [&[u8]; 3] = [b"one", b"", b"three"];
    let (frames, said) = (bodies.map(framed), bodies.map(|body| caller.said(body)));
    let bytes = frames.concat();
    for cut in 0..=bytes.len() {
        let whole = (1..=3).filter(|&count| frames[..count].concat().len() <= cut).count();
        caller.send(&bytes[..cut]);
        assert_eq!(server.settle(), said[..whole], "cut at {cut}");
        caller.send(&bytes[cut..]);
        assert_eq!(server.settle(), said[whole..], "cut at {cut}");
    }
}

#[test]
fn the_largest_frame_arrives_whole() {
    let mut server = Server::new();
    let caller = server.caller();
    let body = Vec::from_iter(0..251).repeat(MAX_BODY_BYTES / 250)[..MAX_BODY_BYTES].to_vec();
    let mut seen = Vec::new();
    for piece in framed(&body).chunks(50_000) {
        caller.send(piece);
        seen.extend(server.settle());
    }
    assert!(seen == [caller.said(&body)]);
}

#[test]
fn a_long_pipeline_keeps_its_order_and_delays_nobody() {
    let mut server = Server::new();
    // A stranger's reads are small, so its pipeline takes many of them.
    let (busy, quiet) = (server.stranger(), server.caller());
    let bodies = || (0..2000u32).map(u32::to_le_bytes);
    busy.send(&Vec::from_iter(bodies().flat_map(|body| framed(&body))));
    quiet.send(&framed(b"me too"));
    let mut seen = server.turn();
    assert!(seen.len() < 2000 && seen.contains(&quiet.said(b"me too")));
    seen.retain(|event| *event != quiet.said(b"me too"));
    seen.extend(server.settle());
    assert_eq!(seen, Vec::from_iter(bodies().map(|body| busy.said(&body))));
}

#[test]
fn a_large_frame_may_follow_a_hello_before_its_answer() {
    let mut server = Server::new();
    let caller = server.stranger();
    let large = [7; 3 * MAX_HELLO_BYTES];
    caller.send(&[framed(b"hello"), framed(&large)].concat());
    server.hub.wait(Some(Duration::ZERO)).unwrap();
    let hello = server.hub.next_event();
    assert!(matches!(hello, Some(Event::Frame(_, frame)) if frame.body == "hello"));
    server.hub.trust(caller.id);
    assert_eq!(server.settle(), [caller.said(&large)]);
}

#[test]
fn an_oversized_header_costs_only_its_connection() {
    let mut server = Server::new();
    let bystander = server.caller();
    let limits = [(server.stranger(), MAX_HELLO_BYTES), (server.caller(), MAX_BODY_BYTES)];
    for (caller, limit) in limits {
        let mut header = [0; HEADER_BYTES];
        header.copy_from_slice(&framed(b""));
        header[..4].copy_from_slice(&(limit as u32 + 1).to_le_bytes());
        caller.send(&[&framed(b"before")[..], &header, &framed(b"after")].concat());
        assert_eq!(server.settle(), [caller.said(b"before"), Seen::Closed(caller.id, Code::Limit)]);
        assert!(caller.fatal().message.ends_with(&format!("the limit of {limit}")));
        bystander.send(&framed(b"still here"));
        assert_eq!(server.settle(), [bystander.said(b"still here")]);
    }
}

#[test]
fn a_pause_holds_back_even_frames_that_are_already_read() {
    let mut server = Server::new();
    let caller = server.caller();
    caller.send(&[framed(b"1"), framed(b"2")].concat());
    server.hub.wait(Some(Duration::ZERO)).unwrap();
    assert!(matches!(server.hub.next_event(), Some(Event::Frame(..))));
    server.hub.pause(caller.id, true);
    caller.send(&framed(b"3"));
    assert_eq!(server.settle(), []);
    server.hub.pause(caller.id, false);
    assert_eq!(server.settle(), [caller.said(b"2"), caller.said(b"3")]);
}

#[test]
fn a_connection_moves_to_another_hub_with_its_buffers() {
    let (mut first, mut second) = (Server::new(), Server::new());
    let caller = first.caller();
    let bytes = framed(b"in two halves");
    caller.send(&bytes[..12]);
    assert_eq!(first.settle(), []);
    first.hub.output(caller.id).unwrap().extend_from_slice(b"unwritten");
    let id = second.hub.attach(first.hub.detach(caller.id).unwrap()).unwrap();
    caller.send(&bytes[12..]);
    assert_eq!(first.settle(), []);
    assert!(second.settle().contains(&Seen::Frame(id, b"in two halves".into())));
    assert_eq!(caller.read(), b"unwritten");
}
