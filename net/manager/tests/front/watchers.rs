//! A watcher that does not read is spared notices, delays nobody, and still learns the latest.

use super::*;
use creel_manager::limits::MAX_TEXT_BYTES;
use creel_wire::allocate::Allocate;
use creel_wire::channel::Channel;
use creel_wire::client::{AppReport, AppState, GetCluster, Kill, ListApps, Submit, Watch};
use creel_wire::frame::read_cbor;
use creel_wire::master::Register;
use std::net::TcpStream;

impl Peer<UnixStream> {
    fn notice(&mut self) -> (AppState, f32) {
        let report: AppReport = read_cbor(&self.receive(Kind::AppNotice)).unwrap();
        (report.state, report.progress)
    }

    /// Asks for more than a socket holds, and leaves it unread. Gives its length.
    fn fall_behind(&mut self) -> usize {
        self.send(ListApps::default());
        self.header(Kind::Reply)
    }
}

#[test]
fn a_slow_watcher_gets_the_latest_news_once_and_never_misses_the_end() {
    let served = Served::new(Topology::Flat);
    let [mut client, mut quick, mut slow] = [(); 3].map(|()| served.connect(Hello::Client));
    let token = client.call(Submit::default()).unwrap().credentials.unwrap().token;
    for _ in 0..200 {
        let (name, kind) = ("n".repeat(MAX_TEXT_BYTES), "k".repeat(MAX_TEXT_BYTES));
        client.call(Submit { name, kind, ..Submit::default() }).unwrap();
    }
    for watcher in [&mut quick, &mut slow] {
        assert_eq!(watcher.call(Watch { app: "1".into() }).unwrap().state, AppState::Accepted);
    }
    let unread = slow.fall_behind();

    let mut master = Peer(TcpStream::connect(served.manager.address()).unwrap());
    master.0.set_read_timeout(PATIENCE).unwrap();
    let mut channel = Channel::new(token.app.number);
    master.call(Hello::Master(token.clone())).unwrap();
    master
        .call(Register { token, host: String::new(), port: 0, tracking_url: None, again: false })
        .unwrap();
    assert_eq!(quick.notice(), (AppState::Running, 0.0));
    for progress in [0.25, 0.5] {
        let (allocate, mut bytes) = (Allocate { progress, ..Allocate::default() }, Vec::new());
        channel.send(&mut bytes, Kind::Allocate, |out| allocate.write(out)).unwrap();
        master.0.write_all(&bytes).unwrap();
        assert_eq!(quick.notice(), (AppState::Running, progress));
    }
    slow.body(unread);
    assert_eq!(slow.notice(), (AppState::Running, 0.5));

    let unread = slow.fall_behind();
    assert_eq!(client.call(Kill::new("1")).unwrap().state, AppState::Killed);
    slow.body(unread);
    assert_eq!(slow.notice(), (AppState::Killed, 0.5));
    // The next frame is this reply, so no other notice was waiting.
    assert_eq!(slow.call(GetCluster {}).unwrap().nodes, 0);
}
