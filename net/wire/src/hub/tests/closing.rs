//! However a connection ends, its frames come first, and then exactly one `Closed`.

use super::*;

#[test]
fn whole_frames_that_come_with_the_close_are_delivered() {
    let mut server = Server::new();
    let caller = server.caller();
    caller.send(&[&framed(b"whole")[..], &framed(b"cut short")[..10]].concat());
    let expected = [caller.said(b"whole"), Seen::Closed(caller.id, Code::Unavailable)];
    drop(caller);
    assert_eq!(server.settle(), expected);
    assert_eq!(server.settle(), []);
}

#[test]
fn a_peers_reason_is_kept_even_if_a_write_fails_first() {
    let mut server = Server::new();
    let caller = server.caller();
    let (id, mut bytes) = (caller.id, Vec::new());
    let why = Error::new(Code::Denied, "no");
    frame::encode(&mut bytes, Kind::Fatal, |out| frame::write_cbor(out, &why)).unwrap();
    caller.send(&[bytes, framed(b"too late")].concat());
    drop(caller);
    server.hub.output(id).unwrap().push(0);
    assert_eq!(server.settle(), [Seen::Closed(id, Code::Denied)]);
}

#[test]
fn a_rejected_caller_is_told_why_once() {
    let mut server = Server::new();
    let caller = server.caller();
    let why = Error::new(Code::Denied, "no");
    server.hub.reject(caller.id, why.clone());
    server.hub.reject(caller.id, Error::malformed("again"));
    assert_eq!(server.settle(), [Seen::Closed(caller.id, Code::Denied)]);
    assert_eq!(caller.fatal(), why);
}

#[test]
fn an_old_id_cannot_reach_the_connection_that_takes_its_place() {
    let mut server = Server::new();
    let old = server.caller().id;
    assert_eq!(server.settle(), [Seen::Closed(old, Code::Unavailable)]);
    let new = server.caller();
    assert_eq!(new.id.index(), old.index());
    assert!(server.hub.output(old).is_none());
    server.hub.pause(old, true);
    server.hub.close(old, Error::malformed("stale"));
    new.send(&framed(b"new"));
    assert_eq!(server.settle(), [new.said(b"new")]);
}

#[test]
fn a_stranger_is_dropped_in_time_even_if_it_keeps_talking() {
    let mut server = Server::new();
    let (stranger, _known) = (server.stranger(), server.caller());
    stranger.send(&framed(b"hello")[..4]);
    assert_eq!(server.pass(HELLO_TIMEOUT / 10), []);
    stranger.send(&framed(b"hello")[4..9]);
    assert_eq!(server.settle(), []);
    let closed = Seen::Closed(stranger.id, Code::Unauthenticated);
    assert_eq!(server.pass(HELLO_TIMEOUT * 9 / 10), [closed]);
    assert!(stranger.fatal().message.contains("no hello"));
}

#[test]
fn a_crowd_of_strangers_waits_its_turn_and_the_oldest_make_way() {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let limit = rustix::process::Rlimit { current: limit.maximum, ..limit };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
    let mut server = Server::new();
    let known = server.caller();
    let crowd = Vec::from_iter((0..ports::most_strangers() - 1).map(|_| server.stranger()));
    let young = Instant::now() + Duration::from_secs(3600);
    server.hub.ports[0].strangers.iter_mut().for_each(|stranger| stranger.1 = young);
    let _last = server.stranger();
    let _waiting = UnixStream::connect(server.dir.path().join(MANAGER_SOCKET)).unwrap();
    known.send(&framed(b"served"));
    assert_eq!(server.settle(), [known.said(b"served")]);

    server.hub.ports[0].strangers[0].1 = Instant::now() - 2 * CROWDED_HELLO_TIMEOUT;
    server.hub.next_knock = Some(Instant::now());
    let seen = server.settle();
    assert!(
        matches!(seen[..], [Seen::Closed(id, Code::Unavailable), Seen::Accepted(_)] if id == crowd[0].id)
    );
}

#[test]
fn nothing_passes_a_guard_that_says_no() {
    #[derive(Debug)]
    struct Shut;
    impl Guard for Shut {
        fn allows(&self) -> bool {
            false
        }
    }
    let mut server = Server::new();
    let (guarded, free) = (server.caller(), server.caller());
    server.hub.guard(guarded.id, std::sync::Arc::new(Shut));
    server.hub.broadcast(&framed(b"news"));
    server.settle();
    server.hub.reject(guarded.id, Error::new(Code::Denied, "no"));
    assert_eq!((&guarded.stream).read_to_end(&mut Vec::new()).unwrap(), 0);
    assert_eq!(free.read(), framed(b"news"));
}

#[test]
fn a_refused_call_says_so_even_if_a_write_is_first_to_find_out() {
    use rustix::net::{AddressFamily, SocketType, bind, getsockname, socket};
    let deaf = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&deaf, &std::net::SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let address = Address::Tcp(getsockname(&deaf).unwrap().try_into().unwrap());
    let mut hub = Hub::new().unwrap();
    let id = hub.connect(&address).unwrap();
    hub.output(id).unwrap().push(0);
    let why = loop {
        hub.wait(None).unwrap();
        if let Some(Event::Closed(_, why)) = hub.next_event() {
            break why;
        }
    };
    assert!(why.message.contains("refused"), "{why}");
}
