//! Bad bytes and bad tokens get a clear error, and cost only their own connection.

use crate::cluster::Cluster;
use crate::master::{CORE, granted, shell, start};
use crate::site::{PATIENCE, finish};
use creel_wire::agent::{Join, Leave};
use creel_wire::call::{Call, encode_call};
use creel_wire::client::{GetCluster, GetLogAccess};
use creel_wire::frame::{Kind, read_cbor};
use creel_wire::hello::Hello;
use creel_wire::token::{MasterToken, NodeToken, Secret};
use creel_wire::{Code, Error, Size};
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

on_one_shard_and_four! {
    bad_frames_cost_only_their_connection,
    bad_tokens_cost_only_their_connection,
    an_altered_container_token_starts_nothing,
}

/// A connection that takes any bytes, to the manager's socket or to a port.
pub fn connect(cluster: &Cluster, port: Option<SocketAddr>) -> Box<dyn Stream> {
    let Some(address) = port else {
        // By way of the folder's descriptor, since its path may be too long for a socket's.
        let folder = std::fs::File::open(cluster.dir()).unwrap();
        let path =
            format!("/proc/self/fd/{}/manager.sock", std::os::fd::AsRawFd::as_raw_fd(&folder));
        let stream = std::os::unix::net::UnixStream::connect(path).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        return Box::new(stream);
    };
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    Box::new(stream)
}

pub trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// The next frame's kind and body.
pub fn receive(stream: &mut dyn Stream) -> (u8, Vec<u8>) {
    let mut header = [0; 8];
    stream.read_exact(&mut header).unwrap();
    assert_eq!((header[4], &header[6..]), (1, &b"cr"[..]));
    let mut body = vec![0; u32::from_le_bytes(*header.first_chunk().unwrap()) as usize];
    stream.read_exact(&mut body).unwrap();
    (header[5], body)
}

fn call(call: impl Call) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_call(&mut bytes, 1, call).unwrap();
    bytes
}

fn raw(length: u32, version: u8, kind: u8, body: &[u8]) -> Vec<u8> {
    [&length.to_le_bytes()[..], &[version, kind], b"cr", body].concat()
}

/// Says hello if there is one, sends the bytes, and expects a fatal frame and then the end.
fn fatal(mut stream: Box<dyn Stream>, hello: Option<Hello>, bytes: &[u8]) -> Error {
    if let Some(hello) = hello {
        stream.write_all(&call(hello)).unwrap();
        assert_eq!(receive(&mut stream).0, Kind::Reply as u8);
    }
    stream.write_all(bytes).unwrap();
    let (kind, body) = receive(&mut stream);
    assert_eq!(kind, Kind::Fatal as u8, "after {bytes:?}");
    let end = stream.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(end, Ok(0) | Err(ErrorKind::ConnectionReset)), "{end:?}");
    read_cbor(&body).unwrap()
}

#[track_caller]
fn assert_says(error: Error, code: Code, words: &str) {
    assert!(error.code == code && error.message.contains(words), "{error:?}, not {words:?}");
}

/// Runs `trouble` while a job runs and a master is connected, and checks that neither notices.
fn undisturbed(cluster: &Cluster, trouble: impl FnOnce()) {
    let run = cluster
        .start("", "echo before; echo >began; until [ -e go ]; do sleep 0.01; done; echo after");
    cluster.await_lines("began", 1);
    let mut bystander = cluster.master();
    trouble();
    bystander.ask(CORE);
    granted(&mut bystander);
    std::fs::write(cluster.path("go"), "").unwrap();
    let ran = finish(run);
    assert_eq!((ran.code, &*ran.out, &*ran.err), (Some(0), "before\nafter\n", ""));
}

fn bad_frames_cost_only_their_connection(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    undisturbed(&cluster, || {
        let credentials = cluster.credentials();
        let reader = cluster.client().call(GetLogAccess { app: credentials.token.app }).unwrap();
        let agent = cluster.client().nodes().unwrap()[0].contact.address;
        for (port, hello, kind) in [
            (None, Hello::Client, Kind::ClientCall),
            (
                Some(credentials.managers.addresses[0]),
                Hello::Master(credentials.token),
                Kind::MasterCall,
            ),
            (Some(agent), Hello::Node(reader), Kind::NodeCall),
        ] {
            let kind = kind as u8;
            for greeted in [None, Some(hello)] {
                let limit: u32 = if greeted.is_some() { 16 << 20 } else { 4 << 10 };
                let kind = if greeted.is_some() { kind } else { Kind::Hello as u8 };
                for (bytes, code, words) in [
                    (b"\x01\x02\x03 some other protocol".to_vec(), Code::Malformed, "not Creel's"),
                    (raw(0, 2, kind, b""), Code::Version, "version 2"),
                    (raw(0, 1, 200, b""), Code::Malformed, "kind 200"),
                    (raw(limit + 1, 1, kind, b""), Code::Limit, &*limit.to_string()),
                    (raw(3, 1, kind, b"abc"), Code::Malformed, "no number"),
                    (raw(9, 1, kind, &[0xff; 9]), Code::Malformed, "message"),
                ] {
                    assert_says(
                        fatal(connect(&cluster, port), greeted.clone(), &bytes),
                        code,
                        words,
                    );
                }
            }
            let unnamed = call(GetCluster {});
            assert_says(
                fatal(connect(&cluster, port), None, &unnamed),
                Code::Unauthenticated,
                "hello",
            );
        }
        let credentials = cluster.credentials();
        let mut short = raw(40, 1, Kind::Allocate as u8, &[0; 40]);
        short[8..12].copy_from_slice(&credentials.token.app.number.to_le_bytes());
        short[8 + 28] = 9;
        let (stream, hello) = (
            connect(&cluster, Some(credentials.managers.addresses[0])),
            Hello::Master(credentials.token),
        );
        assert_says(fatal(stream, Some(hello), &short), Code::Malformed, "cut short");
    });
}

fn bad_tokens_cost_only_their_connection(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    undisturbed(&cluster, || {
        let (live, over) = (cluster.credentials(), cluster.credentials());
        cluster.creel(&format!("kill {}", over.token.app)).ok();
        let reader = cluster.client().call(GetLogAccess { app: live.token.app }).unwrap();
        let (manager, agent) =
            (live.managers.addresses[0], cluster.client().nodes().unwrap()[0].contact.address);
        let forged = MasterToken { proof: Secret([1; 16]), ..live.token.clone() };
        let promoted = NodeToken { attempt: 1, ..reader.clone() };
        let expired = expired_token(&cluster, &reader);
        let refused = Code::Unauthenticated;
        for (port, hello, code, words) in [
            (manager, Hello::Master(forged.clone()), refused, "forged"),
            (manager, Hello::Master(over.token), Code::Shutdown, "expired"),
            (manager, Hello::Client, refused, "needs a token"),
            (manager, Hello::Agent, refused, "needs a token"),
            (manager, Hello::Node(reader), refused, "this is the manager"),
            (agent, Hello::Node(promoted), refused, "forged"),
            (agent, Hello::Node(expired), refused, "expired"),
            (agent, Hello::Master(live.token.clone()), refused, "node token"),
        ] {
            assert_says(fatal(connect(&cluster, Some(port)), None, &call(hello)), code, words);
        }
        let register = call(creel_client::registration(forged));
        let hello = Some(Hello::Master(live.token));
        assert_says(fatal(connect(&cluster, Some(manager)), hello, &register), refused, "forged");
    });
}

/// Node tokens last a day. The cluster's owner may join as an agent, and so sign one that is older.
fn expired_token(cluster: &Cluster, like: &NodeToken) -> NodeToken {
    fn exchange<C: Call>(stream: &mut dyn Stream, request: C) -> C::Reply {
        stream.write_all(&call(request)).unwrap();
        creel_wire::call::decode_reply::<C>(&receive(stream).1[8..]).unwrap()
    }
    let (mut stream, address) = (connect(cluster, None), ([127, 0, 0, 1], 9).into());
    exchange(&mut stream, Hello::Agent);
    let (name, capacity) = ("spare".into(), Size::new(1, 1));
    let join = Join::new(name, 1, address, capacity);
    let joined = exchange(&mut stream, join);
    exchange(&mut stream, Leave { node: joined.node });
    joined.keys.node.newest.node_token(like.app, like.attempt, like.user.clone(), 1)
}

fn an_altered_container_token_starts_nothing(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let (mut master, mut other) = (cluster.master(), cluster.master());
    master.ask(CORE);
    let (grant, launch) = (granted(&mut master), shell(&cluster, "echo >>ran"));
    let larger = creel_wire::allocate::Grant { size: Size::new(4096, 2000).into(), ..grant };
    for (master, grant) in [(&mut master, larger), (&mut other, grant)] {
        let refusal = start(master, &launch, grant, None).unwrap_err();
        assert!(
            refusal.code == Code::Unauthenticated && refusal.message.contains("forged"),
            "{refusal}"
        );
    }
    start(&mut master, &launch, grant, None).unwrap();
    cluster.assert_idle();
    assert_eq!(cluster.read("ran"), "\n");
}
