//! The store, election and fence against a real ZooKeeper.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use creel_store::zookeeper::testing::Server;
use creel_store::zookeeper::{Access, Candidate, Election, Roster, Settings, Term, ZooKeeperStore};
use creel_store::{Batch, Error, Store};
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, Permission};

use crate::link::{MARK, link};
use crate::model::{Model, contents, new_work, put};

struct Active {
    term: Term,
    store: ZooKeeperStore,
    ended: Receiver<()>,
}

fn candidate(name: &str) -> Candidate {
    Candidate { name: name.into(), address: format!("{name}:7000") }
}

fn try_win(settings: &Settings, name: &str) -> Result<Active, Error> {
    let (end, ended) = channel();
    let won = Election::new(settings.clone())?
        .campaign(&candidate(name), move || end.send(()).unwrap_or(()))?;
    let (term, store) = won.unwrap();
    Ok(Active { term, store, ended })
}

fn win(settings: &Settings, name: &str) -> Active {
    try_win(settings, name).unwrap()
}

fn roster(settings: &Settings) -> Roster {
    Election::new(settings.clone()).unwrap().roster().unwrap()
}

/// Returns once the roster shows `name`.
fn stand_by(settings: &Settings, name: &'static str) -> JoinHandle<Active> {
    let own = settings.clone();
    let thread = thread::spawn(move || win(&own, name));
    while !roster(settings).standbys.contains(&candidate(name)) {
        assert!(!thread.is_finished());
    }
    thread
}

fn through(address: SocketAddr, settings: &Settings) -> Settings {
    Settings { address: address.to_string(), ..settings.clone() }
}

/// Works on the nodes directly, with no credential.
fn directly<T>(server: &Server, work: impl AsyncFnOnce(Client) -> T) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        work(Client::connect(&server.address().to_string()).await.unwrap()).await
    })
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn state_of_any_shape_passes_from_term_to_term_and_stays_compact() {
    let (server, mut model) = (Server::start().unwrap(), Model::new(2));
    let settings = Settings { access: Access::Anyone, ..server.settings() };
    for (epoch, (count, largest)) in
        (1..).zip([(400, 100), (200, 20_000), (30, 1_500_000), (400, 100_000)])
    {
        let mut active = win(&settings, "a");
        assert_eq!(active.term.epoch(), epoch);
        model.check(&mut active.store);
        model.churn(&mut active.store, count, largest);
    }
    let (pieces, bytes) = directly(&server, async |client| {
        let (names, mut bytes) = (client.list_children("/creel/log").await.unwrap(), 0);
        for name in &names {
            bytes += client
                .check_stat(&format!("/creel/log/{name}"))
                .await
                .unwrap()
                .unwrap()
                .data_length;
        }
        (names.len(), bytes)
    });
    assert!(
        pieces < 200 && bytes < 20 << 20,
        "{pieces} pieces and {bytes} bytes are left of about 50 MB"
    );

    let mut large = put("large", vec![1; 5 << 20]);
    (0..100_000).for_each(|n| _ = large.put(format!("application/{n}"), "x"));
    model.commit(&mut win(&settings, "a").store, &large);
    model.check(&mut win(&settings, "a").store);
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn the_role_moves_to_the_named_standby_and_the_old_store_is_fenced() {
    let server = Server::start().unwrap();
    let settings = server.settings();
    assert_eq!(roster(&settings), Roster::default());
    let mut a = win(&settings, "a");
    a.store.commit(&put("k", "a")).unwrap();
    let (b, c) = (stand_by(&settings, "b"), stand_by(&settings, "c"));
    let expected = Roster {
        active: Some(candidate("a")),
        standbys: vec![candidate("b"), candidate("c")],
        remembered: vec![],
    };
    assert_eq!(roster(&settings), expected);

    assert_eq!(a.term.hand_over(Some("nobody")), Ok(None));
    assert!(a.term.lease().holds());
    assert_eq!(a.term.hand_over(Some("c")), Ok(Some(candidate("c"))));
    assert!(!a.term.lease().holds());
    a.ended.recv().unwrap();
    let mut c = c.join().unwrap();
    assert!(matches!(a.store.commit(&put("k", "late")), Err(Error::Fenced { .. })));
    assert_eq!((c.term.epoch(), c.store.load().unwrap()), (2, contents(&[("k", "a")])));
    assert_eq!(
        roster(&settings),
        Roster { active: Some(candidate("c")), standbys: vec![candidate("b")], remembered: vec![] }
    );

    drop(c);
    assert_eq!(b.join().unwrap().term.epoch(), 3);
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_silent_manager_has_lost_its_lease_before_another_takes_over() {
    let server = Server::start().unwrap();
    // Less than the 4 s that the server grants, so that the old session outlives the takeover.
    let settings = Settings { session_timeout: Duration::from_secs(2), ..server.settings() };
    let (address, faults) = link(server.address());
    let mut a = win(&through(address, &settings), "a");
    a.store.commit(&put("k", "a")).unwrap();
    let b = stand_by(&settings, "b");
    faults.silent.store(true, SeqCst);
    let mut b = b.join().unwrap();
    assert!(!a.term.lease().holds());
    faults.silent.store(false, SeqCst);
    assert!(matches!(a.store.commit(&put("k", "late")), Err(Error::Fenced { .. })));
    a.ended.recv().unwrap();
    assert_eq!(b.store.load().unwrap(), contents(&[("k", "a")]));
    assert_eq!(
        roster(&settings),
        Roster { active: Some(candidate("b")), standbys: vec![], remembered: vec![] }
    );
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn zookeeper_itself_refuses_a_write_from_a_manager_that_has_not_noticed_its_end() {
    let server = Server::start().unwrap();
    let settings = Settings {
        access: Access::Anyone,
        session_timeout: Duration::from_secs(40),
        ..server.settings()
    };
    let mut a = win(&settings, "a");
    a.store.commit(&put("k", "a")).unwrap();
    directly(&server, async |client| client.delete("/creel/active", None).await.unwrap());
    let mut b = win(&settings, "b");
    assert!(matches!(a.store.commit(&put("k", "late")), Err(Error::Fenced { .. })));
    assert!(!a.term.lease().holds());
    assert_eq!(b.store.load().unwrap(), contents(&[("k", "a")]));
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_commit_is_done_once_whether_its_request_its_reply_or_the_server_is_lost() {
    let (mut server, mut model) = (Server::start().unwrap(), Model::new(3));
    let settings = Settings { session_timeout: Duration::from_secs(40), ..server.settings() };
    let (address, faults) = link(server.address());
    let mut a = win(&through(address, &settings), "a");
    for (n, fault) in
        [&faults.lose_requests, &faults.lose_replies].into_iter().cycle().take(8).enumerate()
    {
        fault.store(2 - n / 4, SeqCst);
        model.commit(
            &mut a.store,
            &put(&n.to_string(), MARK.repeat(if n < 4 { 200_000 } else { 1 })),
        );
        assert_eq!(fault.load(SeqCst), 0);
    }
    drop(a);
    let mut b = win(&settings, "b");
    server.restart().unwrap();
    model.commit(&mut b.store, &put("after", "restart"));
    model.check(&mut b.store);
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_large_batch_that_is_cut_off_leaves_nothing() {
    let server = Server::start().unwrap();
    let settings = server.settings();
    let (address, faults) = link(server.address());
    let mut a = win(&through(address, &settings), "a");
    a.store.commit(&put("a", "old")).unwrap();
    faults.lose_requests.store(usize::MAX, SeqCst);
    assert!(a.store.commit(put("a", vec![0; 2 << 20]).put("z", MARK)).is_err());
    drop(a);
    let mut b = win(&settings, "b");
    b.store.commit(&put("b", "new")).unwrap();
    assert_eq!(b.store.load().unwrap(), contents(&[("a", "old"), ("b", "new")]));
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn the_limit_refuses_only_new_work_and_damage_names_its_node() {
    let server = Server::start().unwrap();
    let settings = Settings { access: Access::Anyone, limit: 1000, ..server.settings() };
    let mut a = win(&settings, "a");
    a.store.commit(&put("a", [0; 2000])).unwrap();
    assert!(matches!(a.store.commit(&new_work("b", "1")), Err(Error::Full { .. })));
    a.store.commit(Batch::new().delete("a")).unwrap();
    a.store.commit(&new_work("b", "1")).unwrap();

    let mut failure = || a.store.load().unwrap_err().to_string();
    directly(&server, async |client| client.delete("/creel/log/2", None).await.unwrap());
    assert!(failure().ends_with("/creel: the node `log/2` is missing or damaged"));
    directly(&server, async |client| {
        client.set_data("/creel/log/1", b"other bytes", None).await.unwrap()
    });
    assert!(failure().ends_with("/creel: the node `log/1` is missing or damaged"));
    directly(&server, async |client| {
        client.set_data("/creel/fence", &2u64.to_le_bytes(), None).await.unwrap()
    });
    let newer = try_win(&settings, "b").err().unwrap().to_string();
    assert!(newer.ends_with("it has format 2, and this Creel reads format 1"));
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn private_state_is_closed_to_others_and_is_never_put_in_an_open_place() {
    let server = Server::start().unwrap();
    let private =
        Settings { address: format!("{}/some/where/", server.address()), ..server.settings() };
    let mut a = win(&private, "a");
    a.store.commit(&put("key", "secret")).unwrap();
    let read = directly(&server, async |client| client.get_data("/some/where/log/0").await);
    assert_eq!(read.unwrap_err(), zookeeper_client::Error::NoAuth);
    let failure = |settings: &Settings| try_win(settings, "b").err().unwrap().to_string();
    assert!(failure(&Settings { access: Access::Anyone, ..private }).contains("access is denied"));

    win(&Settings { access: Access::Anyone, ..server.settings() }, "a");
    assert!(failure(&server.settings()).contains("anyone has access to it"));
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_root_that_an_admin_has_made_needs_no_right_to_its_parent() {
    let server = Server::start().unwrap();
    directly(&server, async |client| {
        client.auth("digest", b"creel:test").await.unwrap();
        let private = CreateMode::Persistent.with_acls(Acls::creator_all());
        client.create("/creel", &[], &private).await.unwrap();
        client.set_acl("/", &[Acl::new(Permission::READ, AuthId::anyone())], None).await.unwrap();
    });
    let mut a = win(&server.settings(), "a");
    a.store.commit(&put("k", "a")).unwrap();
    assert_eq!(a.store.load().unwrap(), contents(&[("k", "a")]));
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn a_standby_can_withdraw() {
    let server = Server::start().unwrap();
    let settings = server.settings();
    let (_a, election) = (win(&settings, "a"), Election::new(settings.clone()).unwrap());
    thread::scope(|scope| {
        let campaign = scope.spawn(|| election.campaign(&candidate("b"), || {}).unwrap().is_none());
        while election.roster().unwrap().standbys.is_empty() {}
        election.withdraw();
        assert!(campaign.join().unwrap());
    });
    assert_eq!(roster(&settings).standbys, []);
}

#[test]
fn a_credential_must_be_private_and_well_formed_and_is_never_shown() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let failure = |text: &str| {
        fs::write(&file, text).unwrap();
        Election::new(Settings::new("127.0.0.1:1", Access::Credential(file.path().into())))
            .err()
            .map(|e| e.to_string())
    };
    assert_eq!(failure("\u{feff}creel:hunter2\r\n\r\n"), None);
    for text in ["", "hunter2", "creel:", "creel:hunter2\ncreel:hunter2"] {
        let failure = failure(text).unwrap();
        assert!(
            failure.ends_with("it must have one line, USER:PASSWORD")
                && !failure.contains("hunter2")
        );
    }
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    assert!(failure("creel:hunter2").unwrap().ends_with("give it mode 0600"));
}
