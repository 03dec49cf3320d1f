//! Takeovers, with a real ZooKeeper.

use crate::rig::{Rig, reserve_port};
use crate::site::{eventually, finish, is_alive, signal, sorted_numbers};
use creel_client::{Client, Error, Request, Session, SessionEvent, registration};
use creel_wire::Size;
use creel_wire::call::encode_call;
use creel_wire::client::{AppState, Credentials, MasterSpec, Submit};
use creel_wire::frame::Kind;
use creel_wire::hello::Hello;
use creel_wire::hub::{ConnId, Event, Hub};
use rustix::process::Signal;
use std::fs;
use std::process::Child;
use std::time::Duration;

/// An attached job of twelve tasks, of which six or more run until it is let go. Those after the
/// takeover fetch a file that was uploaded before it.
struct Job {
    run: Child,
    pids: Vec<u32>,
}

impl Job {
    fn start(rig: &Rig, dir: &str) -> Self {
        fs::write(rig.path("data"), "1").unwrap();
        let script = "echo $$ >>pids; echo $CREEL_TASK_INDEX >>began; \
                      until [ -e go ]; do sleep 0.05; done; \
                      echo $((CREEL_TASK_INDEX * $(cat $CREEL_FILES/data)))";
        let run = rig.start(&format!("--dir {dir} -n 12 --cpus 1.3 --chdir . --file data"), script);
        Self { run, pids: rig.await_pids("pids", 6) }
    }

    fn assert_unharmed(self, rig: &Rig) {
        assert!(self.pids.iter().all(|&pid| is_alive(pid)));
        fs::write(rig.path("go"), "").unwrap();
        let all = Vec::from_iter(0..12);
        assert_eq!(sorted_numbers(&finish(self.run).ok()), all);
        assert_eq!(sorted_numbers(&rig.read("began")), all);
        assert_eq!(rig.client().wait("1").unwrap().attempts.len(), 1);
        rig.assert_idle();
    }
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_standby_that_came_after_the_job_takes_over_from_a_killed_manager() {
    let mut rig = Rig::lone();
    let job = Job::start(&rig, "cluster");
    rig.add_standby();
    rig.time_takeover("SIGKILL", |rig| drop(rig.end_manager(0, Signal::KILL)));
    assert_eq!(rig.roles("cluster"), ["down", "active"]);
    job.assert_unharmed(&rig);
    rig.start_manager(0, "standby");
    rig.time_takeover("SIGTERM", |rig| drop(rig.end_manager(1, Signal::TERM).ok()));
    assert_eq!(rig.roles("cluster"), ["active", "down"]);
}

/// A master that looks for no other manager.
struct Loyal {
    hub: Hub,
    conn: ConnId,
    session: Session,
}

impl Loyal {
    fn connect(Credentials { managers, token, .. }: Credentials) -> Self {
        let mut hub = Hub::new().unwrap();
        let conn = hub.connect(&managers.trust.manager(managers.addresses[0]).unwrap()).unwrap();
        encode_call(hub.output(conn).unwrap(), 0, Hello::Master(token.clone())).unwrap();
        Self { hub, conn, session: Session::new(registration(token)) }
    }

    fn ask(&mut self) {
        self.session.ask(Request::new(Size::new(1, 1)));
        self.flush();
    }

    fn flush(&mut self) {
        self.session.transmit(self.hub.output(self.conn).unwrap()).unwrap();
        self.hub.flush();
    }

    /// Whether a grant comes before the connection ends.
    fn is_granted(&mut self) -> bool {
        loop {
            match self.hub.next_event() {
                Some(Event::Closed(..)) => return false,
                Some(Event::Frame(_, frame))
                    if frame.kind != Kind::Managers && Session::addressee(&frame) != Ok(0) =>
                {
                    match self.session.handle_frame(frame).unwrap() {
                        Some(SessionEvent::Update(it)) if !it.records().grants.is_empty() => {
                            return true;
                        }
                        _ => self.flush(),
                    }
                }
                Some(_) => {}
                None => self.hub.wait(None).unwrap(),
            }
        }
    }
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_frozen_manager_is_left_and_on_waking_grants_and_stores_nothing() {
    let mut rig = Rig::new();
    let job = Job::start(&rig, "cluster");
    let mut client = Client::connect(rig.path("m0")).unwrap();
    let mut master = Loyal::connect(client.call(Submit::default()).unwrap().credentials.unwrap());
    master.ask();
    assert!(master.is_granted());

    rig.time_takeover("SIGSTOP", |rig| {
        signal(rig.pid(0), Signal::STOP);
        let threads = || fs::read_dir(format!("/proc/{}/task", rig.pid(0))).unwrap().flatten();
        let state = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("stat")).unwrap();
        eventually("the stop", || threads().all(|it| state(it).contains(") T ")).then_some(()));
    });
    assert_eq!(rig.roles("cluster"), ["down", "active"]);
    master.ask();
    let ticket =
        client.send(Submit { name: "stale".into(), nonce: 1, ..Submit::default() }).unwrap();
    assert!(client.next_change(Some(Duration::ZERO)).unwrap().is_none());
    signal(rig.pid(0), Signal::CONT);
    assert!(!master.is_granted());
    assert!(matches!(client.receive(ticket), Err(Error::Disconnected(_))));

    rig.await_log(0, "is ready as standby");
    rig.client().kill("2").unwrap();
    job.assert_unharmed(&rig);
    // The next manager reads all that anyone has stored.
    rig.creel("admin failover").ok();
    assert_eq!(rig.roles("cluster"), ["active", "standby"]);
    let apps = rig.client().apps().unwrap();
    assert!(apps.len() == 3 && apps.iter().all(|app| app.name != "stale"), "{apps:?}");
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn planned_failovers_harm_no_job_and_leave_nothing_behind() {
    let mut rig = Rig::new();
    let held = |rig: &Rig| {
        ["task", "fd"].map(|it| fs::read_dir(format!("/proc/{}/{it}", rig.pid(1))).unwrap().count())
    };
    let at_first = held(&rig);
    // By the first manager's socket, with no login.
    let job = Job::start(&rig, "m0");
    rig.creel("apps --dir m1").fails(1, &["standby", &rig.name(0), "creel admin token"]);
    rig.run("--dir m1", "true").fails(125, &["standby", &rig.name(0)]);
    assert_eq!(rig.roles("m1"), ["active", "standby"]);
    for dir in ["m0", "m1"] {
        rig.creel(&format!("agent --name local --dir {dir}")).fails(1, &["admin token --agent"]);
    }
    rig.creel("admin failover elm").fails(1, &["elm", &rig.name(1)]);

    rig.time_takeover("a planned failover", |rig| drop(rig.creel("admin failover --dir m0").ok()));
    assert_eq!(rig.roles("m0"), ["standby", "active"]);
    for to in [1, 0, 1, 0, 1] {
        let moved = rig.creel(&format!("admin failover {} --json", rig.name(to))).json();
        assert_eq!(moved["name"], rig.name(to));
        rig.await_roles(
            "cluster",
            if to == 0 { ["active", "standby"] } else { ["standby", "active"] },
        );
    }
    job.assert_unharmed(&rig);
    rig.creel("admin failover").ok();
    assert_eq!(rig.creel("logs 1").ok().lines().count(), 12);
    eventually("no leftovers", || {
        held(&rig).iter().zip(at_first).all(|(now, then)| *now <= then).then_some(())
    });
    assert!(!rig.read("m1.log").contains("WARN"), "{}", rig.read("m1.log"));
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_submission_of_several_megabytes_and_uploads_and_logs_outlast_their_manager() {
    let mut rig = Rig::new();
    rig.run("", "echo archived").ok();
    let is_archived = || fs::read_dir(rig.path("depot/depot/v1/logs")).ok()?.next().map(drop);
    eventually("the archive", is_archived);
    // Nothing can start while the nodes are drained.
    rig.creel("admin drain n-1 n-2").ok();
    fs::write(rig.path("data"), "uploaded\n").unwrap();
    let mut run = rig.command("run --detach --file data -- sh -c");
    run.envs((0..15).map(|at| (format!("BIG{at}"), "x".repeat(100_000))));
    finish(run.arg("cat data; echo ${#BIG14}").spawn().unwrap()).ok();
    let mut master = MasterSpec { size: Size::new(32, 0), ..MasterSpec::default() };
    master.launch.command = vec!["true".into()];
    master.launch.env =
        Vec::from_iter((0..35).map(|at| (format!("BIG{at}").into(), "y".repeat(100_000).into())));
    let large = Submit { master: Some(master), name: "large".into(), ..Submit::default() };
    rig.client().call(large).unwrap();

    rig.end_manager(0, Signal::KILL);
    fs::remove_dir_all(rig.path("m0")).unwrap();
    let last = rig.client().kill("3").unwrap();
    assert_eq!((&*last.name, last.state), ("large", AppState::Killed));
    rig.creel("admin resume n-1 n-2").ok();
    rig.creel("wait 2").ok();
    assert_eq!(rig.creel("logs 2").ok(), "uploaded\n100000\n");
    assert_eq!(rig.creel("logs 1").ok(), "archived\n");
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn work_runs_on_while_zookeeper_is_away() {
    let mut rig = Rig::new();
    let job = Job::start(&rig, "cluster");
    rig.zookeeper.restart().unwrap();
    rig.run("--cpus 0.01 --mem 16M", "true").ok();

    rig.zookeeper.kill().unwrap();
    [0, 1]
        .into_iter()
        .for_each(|manager| rig.await_log(manager, "no server answers; still trying"));
    assert!(rig.read("m0.log").contains("no longer active"));
    rig.creel("apps --dir m0").fails(1, &["waiting for ZooKeeper"]);
    rig.zookeeper.restart().unwrap();
    eventually("a manager", || Client::connect(rig.dir()).ok());
    job.assert_unharmed(&rig);
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_standby_with_another_depot_does_not_start() {
    let (rig, (address, _port)) = (Rig::lone(), reserve_port());
    fs::create_dir(rig.path("other")).unwrap();
    fs::write(rig.path("other.toml"), rig.read("creel.toml").replace("'depot'", "'other'"))
        .unwrap();
    let started = rig.creel(&format!("manager --config other.toml --dir m1 --listen {address}"));
    started.fails(1, &["not shared", &rig.name(0)]);
    rig.creel("admin failover").fails(1, &["no standby"]);
}
