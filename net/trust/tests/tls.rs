//! Two hubs on loopback, with a cluster's own certificates.

use creel_trust::Certificates;
use creel_wire::frame::{self, Kind};
use creel_wire::hub::{ConnId, Event, Hub};
use creel_wire::socket::Address;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn send(hub: &mut Hub, conn: ConnId, body: &[u8]) {
    frame::encode(hub.output(conn).unwrap(), Kind::Reply, |out| out.extend(body)).unwrap();
}

/// Sends bodies to a server that sends them back. Gives what came, or why the connection ended.
fn echo(
    server: &Certificates,
    call: impl Fn(SocketAddr) -> Address,
    bodies: &[Vec<u8>],
) -> Result<Vec<Vec<u8>>, String> {
    let (mut caller, mut hub) = (Hub::new().unwrap(), Hub::new().unwrap());
    let address = hub.listen_tcp(any_port(), Some(&server.manager)).unwrap();
    let conn = caller.connect(&call(address)).unwrap();
    bodies.iter().for_each(|body| send(&mut caller, conn, body));
    let (mut heard, start) = (Vec::new(), Instant::now());
    while heard.len() < bodies.len() {
        assert!(start.elapsed() < Duration::from_secs(120), "the exchange has stalled");
        for side in [&mut caller, &mut hub] {
            side.wait(Some(Duration::from_millis(1))).unwrap();
        }
        while let Some(event) = hub.next_event() {
            if let Event::Frame(conn, frame) = event {
                hub.trust(conn);
                send(&mut hub, conn, &frame.body);
            }
        }
        while let Some(event) = caller.next_event() {
            match event {
                Event::Frame(_, frame) => heard.push(frame.body.into()),
                Event::Closed(_, why) => return Err(why.message),
                _ => {}
            }
        }
    }
    Ok(heard)
}

#[test]
fn frames_of_every_size_arrive_whole_and_in_order() {
    let cluster = Certificates::generate().unwrap();
    let sizes = [5, 0, 1, 16_376, 16_377, 9 << 20, 3, 300_000];
    let bodies = sizes.map(|size| Vec::from_iter((0..size).map(|at: u32| (at % 251) as u8)));
    assert!(echo(&cluster, |at| cluster.trust.manager(at).unwrap(), &bodies).unwrap() == bodies);
}

#[test]
fn a_caller_believes_only_its_own_cluster_and_only_in_the_role_that_it_calls() {
    let [ours, theirs] = [(); 2].map(|()| Certificates::generate().unwrap());
    let hello = [b"hello".to_vec()];
    let foreign = echo(&theirs, |at| ours.trust.manager(at).unwrap(), &hello).unwrap_err();
    assert!(foreign.contains("invalid peer certificate"), "{foreign}");
    assert!(echo(&ours, Address::Tcp, &hello).is_err());

    let node = ours.node.as_ref().unwrap();
    node.check(&ours.trust.node(any_port(), "alder").unwrap()).unwrap();
    let posing = node.check(&ours.trust.manager(any_port()).unwrap()).unwrap_err();
    assert!(posing.to_string().contains("not valid for name"), "{posing}");
}

#[test]
fn a_clusters_certificates_have_the_extensions_that_strict_clients_require() {
    // Each is named 2.5.29.N.
    let has = |der: &[u8], number| der.windows(5).any(|part| part == [6, 3, 85, 29, number]);
    let (subject_key, key_usage, authority_key) = (14, 15, 35);
    let cluster = Certificates::generate().unwrap();
    let authority = &cluster.trust.authorities()[0];
    assert!(has(authority, subject_key) && has(authority, key_usage));
    for server in [cluster.manager, cluster.node.unwrap()] {
        assert!(has(&server.chain[0], authority_key));
    }
}

#[test]
fn plain_bytes_never_leave_the_machine() {
    let (mut hub, outside) = (Hub::new().unwrap(), SocketAddr::from(([0, 0, 0, 0], 0)));
    assert!(hub.listen_tcp(outside, None).unwrap_err().to_string().contains("loopback"));
    assert!(hub.connect(&Address::Tcp(outside)).unwrap_err().to_string().contains("loopback"));
}
