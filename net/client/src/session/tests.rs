//! A session against the manager's end of its channel, played by hand.

use super::*;
use crate::Place;
use bytes::BytesMut;
use creel_wire::allocate::{Grant, Update};
use creel_wire::call::{decode_call, encode_reply};
use creel_wire::frame::{self, MAX_BODY_BYTES, write_cbor};
use creel_wire::master::{Checkpoint, Registered};
use creel_wire::token::{Key, Secret};
use creel_wire::{AppId, NodeId, Size, User};
use zerocopy::FromZeros;

const KEY: Key = Key(Secret([7; 16]));
const APP: AppId = AppId { cluster: 5, number: 9 };
const REQUEST: Request = Request::new(Size::new(1, 1));

fn frames(bytes: &[u8]) -> Vec<Frame> {
    let mut input = BytesMut::from(bytes);
    std::iter::from_fn(|| frame::decode(&mut input, MAX_BODY_BYTES).unwrap()).collect()
}

fn sent(session: &mut Session) -> Vec<Frame> {
    let (wanted, mut out) = (session.wants_transmit(), Vec::new());
    session.transmit(&mut out).unwrap();
    assert_eq!(wanted, !out.is_empty());
    frames(&out)
}

fn deliver(session: &mut Session, bytes: &[u8]) -> Vec<SessionEvent> {
    frames(bytes).into_iter().filter_map(|frame| session.handle_frame(frame).unwrap()).collect()
}

fn accept(session: &mut Session) {
    accept_in(0, session);
}

fn accept_in(epoch: u64, session: &mut Session) {
    let [frame] = &sent(session)[..] else { panic!("a session registers before anything else") };
    let (id, MasterCall::Register(_)) = decode_call(&frame.body).unwrap() else { panic!() };
    let registered = Registered {
        epoch,
        queue: "root.default".into(),
        maximum: Size::default(),
        acls: Default::default(),
        payload: Default::default(),
        checkpoint: Default::default(),
        survivors: Vec::new(),
        nodes: Vec::new(),
        master_token: KEY.master_token(APP, 1),
        node_token: KEY.node_token(APP, 1, User::new("a"), 0),
        heartbeat_ms: 1000,
        briefing: Default::default(),
    };
    let mut out = Vec::new();
    encode_reply::<Register>(&mut out, id, &Ok(registered));
    deliver(session, &out);
}

fn open() -> (Session, Channel) {
    let token = KEY.master_token(APP, 1);
    let mut session = Session::new(Register {
        token,
        host: String::new(),
        port: 0,
        tracking_url: None,
        again: false,
    });
    accept(&mut session);
    (session, Channel::new(APP.number))
}

/// The ids of the asks that the manager would act on.
fn fresh_asks(manager: &mut Channel, frames: &[Frame]) -> Vec<u64> {
    let mut ids = Vec::new();
    for frame in frames.iter().filter(|frame| frame.kind == Kind::Allocate) {
        let (stamp, rest) = Stamp::split(&frame.body).unwrap();
        if manager.receive(stamp).unwrap() {
            ids.extend(Allocate::read(rest).unwrap().asks.iter().map(|ask| ask.id.get()));
        }
    }
    ids
}

fn grant(manager: &mut Channel, count: usize) -> Vec<u8> {
    let (grants, mut out) = (vec![Grant::new_zeroed(); count], Vec::new());
    let update = Update { grants: &grants, ..Update::default() };
    manager.send(&mut out, Kind::Update, |out| update.write(out)).unwrap();
    out
}

fn notice(notice: MasterNotice) -> Vec<u8> {
    let mut out = Vec::new();
    let stranger = Channel::new(APP.number);
    stranger.beat(&mut out, Kind::MasterNotice, |out| write_cbor(out, &notice)).unwrap();
    out
}

#[test]
fn a_batch_over_the_frame_limit_is_cut_with_changes_after_their_asks() {
    let (mut session, _) = open();
    let places = [Place::Node(NodeId(1)); 3];
    for number in 0..300_000 {
        let ask = session.ask(REQUEST.prefer(&places[..number % 4]));
        session.cancel(ask);
        session.release(ContainerNumber(1));
    }
    let (mut asks, mut changes, mut releases) = (0, 0, 0);
    for frame in sent(&mut session) {
        let allocate = Allocate::read(Stamp::split(&frame.body).unwrap().1).unwrap();
        asks += allocate.asks.len() as u64;
        assert!(allocate.changes.iter().all(|change| change.ask.get() <= asks));
        changes += allocate.changes.len();
        releases += allocate.releases.len();
    }
    assert_eq!((asks, changes, releases), (300_000, 300_000, 300_000));
    assert!(sent(&mut session).is_empty());
}

#[test]
fn asks_grants_and_calls_take_effect_once_across_a_lost_connection() {
    let (mut session, mut manager) = open();
    session.ask(REQUEST);
    assert_eq!(fresh_asks(&mut manager, &sent(&mut session)), [1]);
    assert_eq!(deliver(&mut session, &grant(&mut manager, 1)).len(), 1);
    session.ask(REQUEST);
    session.call(Checkpoint { session: APP.number, state: Default::default() }).unwrap();
    sent(&mut session);
    grant(&mut manager, 2);

    session.handle_disconnect();
    session.ask(REQUEST);
    accept(&mut session);
    let events = deliver(&mut session, manager.unacknowledged());
    let [SessionEvent::Update(batch)] = &events[..] else { panic!("{events:?}") };
    assert_eq!(batch.records().grants.len(), 2);
    let again = sent(&mut session);
    assert_eq!(again[0].kind, Kind::MasterCall);
    assert_eq!(fresh_asks(&mut manager, &again), [2, 3]);
}

#[test]
fn each_new_manager_gets_every_waiting_ask_once_with_its_places_whether_or_not_it_had_left() {
    let (mut session, _) = open();
    let places = [3, 4, 5].map(|node| Place::Node(NodeId(node)));
    for count in [2, 0, 1] {
        session.ask(REQUEST.prefer(&places[..count]));
    }
    sent(&mut session);
    let unsent = session.ask(REQUEST.prefer(&places));
    session.change(unsent, 7);
    for epoch in [1, 2] {
        session.handle_disconnect();
        accept_in(epoch, &mut session);
        let frame = sent(&mut session).into_iter().find(|it| it.kind == Kind::Allocate).unwrap();
        let Allocate { asks, places, changes, .. } =
            Allocate::read(Stamp::split(&frame.body).unwrap().1).unwrap();
        let asks = Vec::from_iter(asks.iter().map(|ask| (ask.id.get(), ask.places.get())));
        assert_eq!(asks, [(1, 2), (2, 0), (3, 1), (4, 3)]);
        assert_eq!(Vec::from_iter(places.iter().map(|place| place.0.get())), [3, 4, 3, 3, 4, 5]);
        assert_eq!(Vec::from_iter(changes.iter().map(|it| (it.ask.get(), it.by.get()))), [(4, 7)]);
    }
}

#[test]
fn many_resyncs_cause_one_registration() {
    let (mut session, mut manager) = open();
    session.ask(REQUEST);
    sent(&mut session);
    deliver(&mut session, &notice(MasterNotice::Resync));
    assert_eq!(sent(&mut session).len(), 1);
    deliver(&mut session, &notice(MasterNotice::Resync));
    assert!(sent(&mut session).is_empty());
    session.handle_disconnect();
    accept(&mut session);
    assert_eq!(fresh_asks(&mut manager, &sent(&mut session)), [1]);
}

#[test]
fn much_is_acknowledged_at_once_and_little_by_the_heartbeat() {
    let (mut session, mut manager) = open();
    deliver(&mut session, &grant(&mut manager, 1));
    assert!(sent(&mut session).is_empty());
    session.handle_heartbeat();
    fresh_asks(&mut manager, &sent(&mut session));
    assert!(manager.unacknowledged().is_empty());
    deliver(&mut session, &grant(&mut manager, 1000));
    fresh_asks(&mut manager, &sent(&mut session));
    assert!(manager.unacknowledged().is_empty());
}

#[test]
fn a_shutdown_is_the_last_event() {
    let (mut session, mut manager) = open();
    let events = deliver(&mut session, &notice(MasterNotice::Shutdown("killed".into())));
    assert!(matches!(&events[..], [SessionEvent::Ended(Err(why))] if why.message == "killed"));
    session.ask(REQUEST);
    assert!(sent(&mut session).is_empty());
    assert!(deliver(&mut session, &grant(&mut manager, 1)).is_empty());
}
