//! Connections: who gets in, with what protection, and what bad ones cost.

use crate::rig::{Rig, TRUSTING};
use crate::site::eventually;
use creel_hadoop::Exception;
use creel_hadoop::exception::{DENIED, INVALID_TOKEN, MALFORMED, NOT_SUPPORTED, STANDBY, YARN};
use creel_hadoop::gateway::{MAX_HELD_BYTES, Protocol, Server, Settings};
use creel_hadoop::ipc::messages::{CONTEXT, Context, Header, Method, PING, ReplyHeader, SASL};
use creel_hadoop::ipc::messages::{Sasl, Step, Users};
use creel_hadoop::ipc::{Auth, Client, MAX_FRAME_BYTES, frame, take};
use creel_hadoop::prost::Message;
use creel_hadoop::prost::bytes::Bytes;
use creel_hadoop::records::{BytesEntry, Empty};
use creel_hadoop::token::{self, Token};
use creel_wire::access::CancelToken;
use creel_wire::client::Submit;
use creel_wire::guest::{Guests, Host, Protection};
use creel_wire::hub::{Hub, MAX_STRANGERS};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// What comes of a method that no protocol has. Only a caller that is let in hears `NOT_SUPPORTED`.
fn probe(client: Result<Client, Exception>) -> Exception {
    client.and_then(|mut client| client.call::<_, Empty>("absent", &Empty {})).err().unwrap()
}

#[track_caller]
fn assert_throws(exception: Exception, class: &str, words: &str) {
    assert!(exception.class == class && exception.message.contains(words), "{exception:?}");
}

fn message(id: i32, messages: &[&[u8]]) -> Vec<u8> {
    frame(&[&[&Header::new(id).encode_to_vec()[..]], messages].concat())
}

fn call(id: i32) -> Vec<u8> {
    let protocol = Protocol::Client.name().into();
    message(id, &[&Method { name: "absent".into(), protocol, version: 1 }.encode_to_vec(), &[]])
}

/// The start of a connection that only says a name.
fn opening() -> Vec<u8> {
    opening_as("ann")
}

fn opening_as(user: &str) -> Vec<u8> {
    let users = Users { effective: Some(user.into()), real: None };
    let context = Context { users, protocol: Protocol::Client.name().into() };
    [&b"hrpc\x09\0\0"[..], &message(CONTEXT, &[&context.encode_to_vec()])].concat()
}

fn dial(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

fn receive(stream: &mut impl Read) -> (ReplyHeader, Bytes) {
    let mut length = [0; 4];
    stream.read_exact(&mut length).unwrap();
    let mut bytes = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut bytes).unwrap();
    let mut frame = Bytes::from(bytes);
    (take(&mut frame).unwrap(), frame)
}

fn negotiate(address: SocketAddr) -> (TcpStream, Sasl) {
    let ask = message(SASL, &[&Sasl::new(Step::Negotiate, None).encode_to_vec()]);
    let mut stream = dial(address, &[&b"hrpc\x09\0\xdf"[..], &ask].concat());
    let offers = take(&mut receive(&mut stream).1).unwrap();
    (stream, offers)
}

#[test]
fn a_token_opens_the_manager_at_every_level_of_protection() {
    let rig = Rig::new("");
    let token = rig.token();
    for level in Protection::ALL {
        let name = Protocol::Client.name();
        let mut client = Client::connect(rig.address(), name, Auth::Token(&token), level).unwrap();
        // Some pieces' worth, and then one that must still be in step.
        for bytes in [200_000, 1] {
            let argument = BytesEntry { key: String::new(), value: vec![7; bytes] };
            let refusal = client.call::<_, Empty>("absent", &argument).err().unwrap();
            assert_throws(refusal, NOT_SUPPORTED, "absent");
        }
    }
}

#[test]
fn the_manager_and_its_agents_offer_nothing_below_the_setting() {
    let rig = Rig::new("[manager.hadoop]\nprotection = 'Integrity'");
    assert_eq!(rig.client().welcome().protection, Protection::Integrity);
    let nodes = rig.client().nodes().unwrap().into_iter().map(|node| node.contact.address);
    for address in nodes.chain([rig.address()]) {
        let (_, Sasl { offers, .. }) = negotiate(address);
        let challenge = str::from_utf8(offers[0].challenge()).unwrap();
        assert!(challenge.contains("qop=\"auth-int,auth-conf\""), "{challenge}");
    }
}

#[test]
fn a_bad_token_is_refused_for_good_and_a_cancelled_one_loses_its_connections() {
    let rig = Rig::new("");
    let good = rig.token();
    let with = |token: &Token| rig.connect(Protocol::Client, Auth::Token(token));
    let forged = Token { password: vec![1; 16], ..good.clone() };
    assert_throws(probe(with(&forged)), INVALID_TOKEN, "token");
    let foreign = Token { identifier: b"\x0a\x03ann".into(), ..good.clone() };
    assert_throws(probe(with(&foreign)), INVALID_TOKEN, "not Creel's");

    let mut open = with(&good).unwrap();
    let mut call = || open.call::<_, Empty>("absent", &Empty {}).err().unwrap();
    assert_throws(call(), NOT_SUPPORTED, "");
    rig.client().call(CancelToken { id: token::read_delegation(&good).unwrap().id }).unwrap();
    eventually("the connection's end", || (call().class != NOT_SUPPORTED).then_some(()));
    assert_throws(probe(with(&good)), INVALID_TOKEN, "cancelled");
    assert_throws(probe(with(&good)), INVALID_TOKEN, "creel hadoop-conf");
}

#[test]
fn each_token_opens_only_its_own_protocol() {
    let rig = Rig::new(TRUSTING);
    let submitted = rig.client().call(Submit::default()).unwrap();
    let (master, user) = (token::master(&submitted.credentials.unwrap().token), rig.token());
    let probe_with = |protocol, token| probe(rig.connect(protocol, Auth::Token(token)));
    assert_throws(probe_with(Protocol::Master, &master), NOT_SUPPORTED, "absent");
    assert_throws(probe_with(Protocol::Client, &master), DENIED, "own kind");
    assert_throws(probe_with(Protocol::Master, &user), DENIED, "own kind");
    assert_throws(probe(rig.connect(Protocol::Master, Auth::Simple("ann"))), DENIED, "own kind");
    let forged = Token { password: vec![0; 16], ..master.clone() };
    assert_throws(probe_with(Protocol::Master, &forged), INVALID_TOKEN, "forged");

    let (agent, least) = (rig.client().nodes().unwrap()[0].contact.address, Protection::default());
    let on_agent = |auth| probe(Client::connect(agent, Protocol::Node.name(), auth, least));
    assert_throws(on_agent(Auth::Token(&master)), INVALID_TOKEN, "node token");
    assert_throws(on_agent(Auth::Simple("ann")), DENIED, "node token");
}

#[test]
fn a_bare_name_is_believed_only_from_a_trusted_network_and_the_kernel_names_admins() {
    let rig = Rig::new("");
    let named = |rig: &Rig, protocol| probe(rig.connect(protocol, Auth::Simple("ann")));
    assert_throws(named(&rig, Protocol::Client), DENIED, "creel hadoop-conf");
    assert_throws(named(&rig, Protocol::Admin), NOT_SUPPORTED, "absent");
    let other = Client::connect(rig.address(), "a.B", Auth::Simple("ann"), Protection::default());
    assert_throws(probe(other), NOT_SUPPORTED, "the protocol a.B");
    drop(rig);
    assert_throws(named(&Rig::new(TRUSTING), Protocol::Client), NOT_SUPPORTED, "absent");
}

#[test]
fn a_malformed_frame_costs_only_its_connection() {
    let rig = Rig::new(TRUSTING);
    let mut bystander = dial(rig.address(), &opening());
    let entered = |rest: &[u8]| [&opening(), rest].concat();
    let mut surplus = [&call(1)[..], &[0]].concat();
    surplus[3] += 1;
    for bad in [
        b"hrpc\x08\0\0".to_vec(),
        b"hrpc\x09\0\x01".to_vec(),
        b"hrpc\x09\0\0\0\x02\0\x01".to_vec(),
        [&b"hrpc\x09\0\0"[..], &call(1)].concat(),
        [&b"hrpc\x09\0\xdf"[..], &opening()[7..]].concat(),
        entered(b"\xff\xff\xff\xff"),
        entered(b"\0\0\0\0"),
        entered(b"\0\0\0\x03\x02\xff\xff"),
        entered(&opening()[7..]),
        entered(&message(1, &[])),
        entered(&surplus),
    ] {
        let mut stream = dial(rig.address(), &bad);
        assert_throws(receive(&mut stream).0.check().unwrap_err(), MALFORMED, "");
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
        bystander.write_all(&[message(PING, &[]), call(5)].concat()).unwrap();
        assert_eq!(receive(&mut bystander).0.id, 5);
    }
}

#[test]
fn a_standby_sends_a_call_of_any_size_to_the_next_manager() {
    let guests = Guests::new(|door| vec![Box::new(Server::new(door, Settings::default()))]);
    let mut hub = Hub::new().unwrap();
    hub.host(Host::Standby, &guests).unwrap();
    let address = hub.listen_tcp(([127, 0, 0, 1], 0).into(), None).unwrap();
    let submit = move |bytes: usize| {
        let (name, least) = (Protocol::Client.name(), Protection::default());
        let mut client = Client::connect(address, name, Auth::Simple("ann"), least).unwrap();
        let argument = BytesEntry { key: String::new(), value: vec![7; bytes] };
        client.call::<_, Empty>("submitApplication", &argument).unwrap_err().class
    };
    let caller = std::thread::spawn(move || [1, 200_000].map(submit));
    while !caller.is_finished() {
        hub.wait(Some(Duration::from_millis(10))).unwrap();
        while hub.next_event().is_some() {}
    }
    assert_eq!(caller.join().unwrap(), [STANDBY, STANDBY]);
}

#[test]
fn a_host_of_empty_records_is_refused_from_a_stranger_and_from_a_user() {
    let rig = Rig::new(TRUSTING);
    let (mut stranger, _) = negotiate(rig.address());
    stranger.write_all(&message(SASL, &[&b"\x22\0".repeat(60_000)])).unwrap();
    assert_throws(receive(&mut stranger).0.check().unwrap_err(), MALFORMED, "over the limit");

    let (name, protocol) = ("getApplications".into(), Protocol::Client.name().into());
    let method = Method { name, protocol, version: 1 }.encode_to_vec();
    let large = message(1, &[&method, &b"\x0a\0".repeat(4_000_000)]);
    let mut user = dial(rig.address(), &[opening(), large, call(2)].concat());
    assert_throws(receive(&mut user).0.check().unwrap_err(), YARN, "over the limit");
    assert_eq!(receive(&mut user).0.id, 2);
}

#[test]
fn a_caller_that_reads_late_holds_up_nobody_and_loses_no_answer() {
    const CALLS: i32 = 60_000;
    let rig = Rig::new(TRUSTING);
    let late = dial(rig.address(), &opening());
    let mut writer = late.try_clone().unwrap();
    let calls = Vec::from_iter((0..CALLS).flat_map(call));
    let writing = std::thread::spawn(move || writer.write_all(&calls).unwrap());
    for _ in 0..20 {
        assert_throws(probe(rig.connect(Protocol::Client, Auth::Simple("bob"))), NOT_SUPPORTED, "");
    }
    let mut reader = BufReader::new(late);
    let mut ids = Vec::from_iter((0..CALLS).map(|_| receive(&mut reader).0.id as i32));
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..CALLS));
    writing.join().unwrap();
}

#[test]
fn idle_strangers_make_way_for_a_caller_with_a_token() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let rig = Rig::new("");
    let address = rig.address();
    let mut idle = Vec::from_iter((0..MAX_STRANGERS).map(|_| negotiate(address).0));
    let known = rig.connect(Protocol::Client, Auth::Token(&rig.token()));
    assert_throws(probe(known), NOT_SUPPORTED, "absent");
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn whoever_fills_the_buffers_loses_its_connections_and_nobody_else_does() {
    let rig = Rig::new(TRUSTING);
    let method =
        Method { name: "absent".into(), protocol: Protocol::Client.name().into(), version: 1 };
    let large = message(1, &[&method.encode_to_vec(), &vec![0; MAX_FRAME_BYTES - 1024]]);
    let (most, last) = large.split_at(large.len() - 1);
    let begin = |user| {
        let mut stream = dial(rig.address(), &opening_as(user));
        // The server may hang up meanwhile.
        let _ = stream.write_all(most);
        stream
    };
    let (mut bobs, mut idle) = (begin("bob"), dial(rig.address(), &opening()));
    let anns = Vec::from_iter((0..MAX_HELD_BYTES / MAX_FRAME_BYTES).map(|_| begin("ann")));
    assert!(!matches!((&anns[0]).read(&mut [0]), Ok(1)));
    bobs.write_all(last).unwrap();
    idle.write_all(&call(2)).unwrap();
    assert_eq!([bobs, idle].map(|mut stream| receive(&mut stream).0.id), [1, 2]);
}
