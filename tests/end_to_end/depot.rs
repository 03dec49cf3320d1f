//! The manager's file service: uploads, log archives, passes and retention.

#[expect(dead_code, reason = "the depot is flat, and keeps a part of it")]
#[path = "../../net/storage/tests/stores/contract.rs"]
mod contract;

use crate::cluster::Cluster;
use crate::depot_rig::{Agent, await_expiry, kill, reader, submit};
use crate::site::{Site, eventually};
use contract::{check_ranges, get, names, pattern, put};
use creel_client::Client;
use creel_manager::{Config, Manager};
use creel_storage::ALL;
use creel_storage::depot::line::Line;
use creel_storage::depot::{self, Pass, Scope, Uploaded};
use creel_wire::client::GetUploadAccess;
use creel_wire::depot::{EndFile, WriteFile};
use creel_wire::hello::Hello;
use creel_wire::socket::Address;
use creel_wire::token::DepotToken;
use std::fs;
use std::io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, QuotaExceeded};
use std::io::{self, Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

const ARCHIVE: &str = "node.creel-logs";

fn cluster(settings: &str) -> Cluster {
    Cluster::with_config(1, 1, &format!("[manager]\nsweep_interval = '20ms'\n{settings}"))
}

fn token(site: &Site) -> DepotToken {
    Client::connect(site.dir()).unwrap().call(GetUploadAccess {}).unwrap()
}

fn upload_as(site: &Site, pass: Pass, content: &[u8]) -> io::Result<Uploaded> {
    depot::upload(Address::Manager(site.dir()), pass, Cursor::new(content))
}

fn upload(site: &Site, content: &[u8]) -> io::Result<Uploaded> {
    upload_as(site, Pass::Token(token(site)), content)
}

/// Offers an upload by hand.
fn offer(site: &Site, name: &str, size: u64) -> Result<Line, creel_wire::Error> {
    let mut line = Line::connect(&Address::Manager(site.dir())).unwrap();
    line.call(Hello::Depot(Pass::Token(token(site))))?;
    assert!(line.call(WriteFile { name: name.into(), size: Some(size) })?);
    Ok(line)
}

/// The names of every user's files, which unlike a call does not mark them as wanted.
fn stored(site: &Site) -> Vec<String> {
    let users = fs::read_dir(site.dir().join("depot/v1/uploads")).unwrap();
    let files = users.flat_map(|user| fs::read_dir(user.unwrap().path()).unwrap());
    files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
}

const HASH_OF_NOTHING: &str = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262";

#[test]
fn an_upload_is_sent_once_and_outlasts_the_manager() {
    let (site, content) = (Site::new(), pattern(3 << 20));
    let sent = [0, 1].map(|_| {
        let _manager = Manager::start(Config::new(site.dir())).unwrap();
        let Uploaded { hash, sent, .. } = upload(&site, &content).unwrap();
        let store = depot::open(Address::Manager(site.dir()), Pass::Token(token(&site)));
        assert!(get(&*store, &hash, ALL).unwrap() == content);
        assert_eq!(store.stat(hash.as_ref()).unwrap().size, Some(3 << 20));
        sent
    });
    assert_eq!(sent, [true, false]);
    assert_eq!(fs::metadata(site.dir().join("depot")).unwrap().permissions().mode() & 0o77, 0);
}

#[test]
fn a_pass_opens_only_what_it_names() {
    let cluster = cluster("");
    let (agent, app, other_app) = (Agent::of(&cluster), submit(&cluster), submit(&cluster));
    let [one, two] = [b"one", b"two"].map(|content| {
        upload_as(&cluster, agent.pass(Scope::Uploads("../ann".into())), content).unwrap().hash
    });
    let fetch = |user: &str| agent.pass(Scope::Fetch { user: user.into(), hash: one.clone() });
    let refusal = |pass, name: &str| get(&*agent.open(pass), name, ALL).unwrap_err().kind();
    assert_eq!(get(&*agent.open(fetch("../ann")), &one, ALL).unwrap(), b"one");
    assert_eq!(refusal(fetch("../ann"), &two), PermissionDenied);
    assert_eq!(refusal(fetch("bob"), &one), NotFound);
    assert_eq!(refusal(Pass::Token(token(&cluster)), &one), NotFound);
    assert_eq!(upload_as(&cluster, fetch("bob"), b"one").unwrap_err().kind(), PermissionDenied);

    let altered = DepotToken { scope: Scope::Uploads("../ann".into()), ..token(&cluster) };
    let expired = agent.0.keys.node.newest.depot_token(altered.scope.clone(), 1);
    let prolonged = DepotToken { expires: u32::MAX, ..expired.clone() };
    for token in [altered, expired, prolonged] {
        assert_eq!(refusal(Pass::Token(token), &one), PermissionDenied);
    }

    put(&*agent.logs(app), ARCHIVE, b"0123456789").unwrap();
    let logs = reader(&cluster, app);
    check_ranges(&*logs, ARCHIVE);
    assert_eq!(put(&*logs, ARCHIVE, b"").unwrap_err().kind(), PermissionDenied);
    assert_eq!(logs.delete(ARCHIVE.as_ref()).unwrap_err().kind(), PermissionDenied);
    assert_eq!(names(&*reader(&cluster, other_app), ""), [""; 0]);

    // The client's library would not send these.
    for scope in [Scope::WriteLogs(other_app), Scope::Uploads("bob".into())] {
        let mut line = Line::connect(&Address::Tcp(agent.0.depot)).unwrap();
        line.call(Hello::Depot(agent.pass(scope))).unwrap();
        for name in [format!("../{app}/{ARCHIVE}"), format!("/{ARCHIVE}"), "..".into(), "".into()] {
            let error = line.call(WriteFile { name, size: Some(1) }).unwrap_err();
            assert_eq!(error.code, creel_wire::Code::Invalid);
        }
    }
}

#[test]
fn an_upload_that_is_wrong_or_cut_short_leaves_nothing() {
    let cluster = cluster("");
    for size in [1, 5] {
        let mut line = offer(&cluster, HASH_OF_NOTHING, size).unwrap();
        let ended = line.send_data(b"wrong").and_then(|()| line.call(EndFile {}));
        assert!(ended.unwrap_err().message.contains("differs from its hash or size"));
    }
    offer(&cluster, HASH_OF_NOTHING, 9).unwrap().send_data(b"part").unwrap();
    eventually("the drafts to go", || stored(&cluster).is_empty().then_some(()));
    assert_eq!(upload(&cluster, b"").unwrap().hash, HASH_OF_NOTHING);
}

#[test]
fn uploads_past_a_limit_or_the_disk_are_refused_before_they_are_sent() {
    let limited = cluster("max_upload = '2M'\nmax_user_uploads = '3M'");
    let refusal = |size| {
        let error = upload(&limited, &pattern(size)).unwrap_err();
        assert_eq!(error.kind(), QuotaExceeded);
        error.to_string()
    };
    assert!(refusal(3 << 20).ends_with("3 MiB is over the manager's max_upload, 2 MiB"));
    let arriving = offer(&limited, HASH_OF_NOTHING, 2 << 20).unwrap();
    assert!(refusal(2 << 20).ends_with("max_user_uploads, 3 MiB"));
    drop(arriving);
    eventually("the room to come back", || upload(&limited, &pattern(2 << 20)).ok());
    assert!(refusal((1 << 20) + 1).contains("has uploaded 2 MiB"));
    assert!(upload(&limited, &pattern(1 << 20)).unwrap().sent);
    assert!(!upload(&limited, &pattern(2 << 20)).unwrap().sent);

    let unlimited = cluster("max_upload = '1000000T'\nmax_user_uploads = '1000000T'");
    let error = offer(&unlimited, HASH_OF_NOTHING, 1 << 59).unwrap_err();
    assert!(error.message.contains("the manager's disk is too full"), "{error}");
}

#[test]
fn an_upload_is_swept_once_no_application_may_need_it() {
    let cluster = cluster("keep_uploads = '100ms'");
    let (agent, app) = (Agent::of(&cluster), submit(&cluster));
    let needed = upload(&cluster, b"needed").unwrap().hash;
    upload_as(&cluster, agent.pass(Scope::Uploads("idle".into())), b"later").unwrap();
    eventually("a sweep", || (stored(&cluster) == [&*needed]).then_some(()));
    kill(&cluster, app);
    eventually("another", || stored(&cluster).is_empty().then_some(()));
}

#[test]
fn a_draft_that_a_crash_left_goes_at_the_next_sweep() {
    let cluster = cluster("");
    let kept = upload(&cluster, b"kept").unwrap().hash;
    let folder =
        fs::read_dir(cluster.dir().join("depot/v1/uploads")).unwrap().next().unwrap().unwrap();
    fs::write(folder.path().join(format!("{}left", creel_storage::DRAFT_PREFIX)), "half").unwrap();
    eventually("a sweep", || (stored(&cluster) == [&*kept]).then_some(()));
}

#[test]
fn an_archive_appears_whole_and_more_calls_than_the_depot_runs_at_once_all_end() {
    let cluster = cluster("");
    let (agent, app, content) = (Agent::of(&cluster), submit(&cluster), pattern(1 << 20));
    let (writer, reader) = (agent.logs(app), reader(&cluster, app));
    let mut draft = writer.create(ARCHIVE.as_ref()).unwrap();
    draft.write_all(&content).unwrap();
    assert_eq!(names(&*reader, ""), [""; 0]);
    draft.finish().unwrap();
    assert_eq!(put(&*writer, "other.txt", b"").unwrap_err().kind(), InvalidInput);
    assert_eq!(names(&*reader, ""), [ARCHIVE]);
    std::thread::scope(|scope| {
        for _ in 0..100 {
            scope.spawn(|| assert!(get(&*reader, ARCHIVE, ALL).unwrap() == content));
        }
    });
}

#[test]
fn the_oldest_finished_logs_go_to_stay_within_the_limit() {
    let cluster = cluster("max_logs = '5M'");
    let agent = Agent::of(&cluster);
    let [running, old, new] = [(); 3].map(|()| submit(&cluster));
    for app in [running, old, new] {
        for name in [ARCHIVE, "second.creel-logs"] {
            put(&*agent.logs(app), name, &pattern(1 << 20)).unwrap();
        }
        if app != running {
            kill(&cluster, app);
        }
    }
    assert!(await_expiry(&cluster, old).ends_with("to stay within max_logs, 5 MiB"));
    let folder = cluster.dir().join(format!("depot/v1/logs/{old}"));
    eventually("its folder to go", || (!folder.exists()).then_some(()));
    assert_eq!([running, new].map(|app| names(&*reader(&cluster, app), "").len()), [2, 2]);
}

#[test]
fn in_a_shared_folder_retention_deletes_only_this_clusters_archives() {
    let site = Site::new();
    let shared = site.path("shared");
    let settings =
        format!("[manager]\nsweep_interval = '20ms'\nkeep_logs = '50ms'\nlog_store = {shared:?}");
    let cluster = Cluster::at(site, 1, 1, &settings);
    let (agent, running, finished) = (Agent::of(&cluster), submit(&cluster), submit(&cluster));
    let kept =
        [format!("application_1_0001/{ARCHIVE}"), format!("{finished}/notes"), ARCHIVE.into()];
    let store = creel_storage::open(&shared, &Default::default()).unwrap();
    kept.iter().for_each(|path| put(&*store, path, b"kept").unwrap());
    for app in [running, finished] {
        let (address, url) = (Address::Tcp(agent.0.depot), agent.0.log_store.as_deref());
        put(
            &*depot::log_writer(address, &agent.0.keys.node.newest, url, app, 0).unwrap(),
            ARCHIVE,
            b"log",
        )
        .unwrap();
    }
    kill(&cluster, finished);
    assert!(await_expiry(&cluster, finished).ends_with("after keep_logs, 0.05s"));
    eventually("the archive to go", || {
        (names(&*store, finished.to_string()) == ["notes"]).then_some(())
    });
    assert!(kept.iter().all(|path| shared.join(path).exists()));
    assert_eq!(get(&*reader(&cluster, running), ARCHIVE, ALL).unwrap(), b"log");
}

#[test]
fn an_idle_manager_stays_for_an_upload_and_then_goes() {
    let start = |site: &Site, seconds| {
        let idle_exit = Some(Duration::from_secs(seconds));
        Manager::start(Config { idle_exit, ..Config::new(site.dir()) }).unwrap()
    };
    let (site, elsewhere) = (Site::new(), Site::new());
    let manager = start(&site, 2);
    let mut line = offer(&site, HASH_OF_NOTHING, 0).unwrap();
    // One with more patience and no upload has gone meanwhile.
    start(&elsewhere, 3).join().unwrap();
    line.call(EndFile {}).unwrap();
    manager.join().unwrap();
    assert_eq!(stored(&site), [HASH_OF_NOTHING]);
}

#[test]
fn a_place_where_no_logs_can_go_is_refused_in_the_settings() {
    let site = Site::new();
    let open = site.path("open");
    fs::create_dir(&open).unwrap();
    fs::set_permissions(&open, std::os::unix::fs::PermissionsExt::from_mode(0o1777)).unwrap();
    for (place, cause) in [
        (open.to_str().unwrap(), "everybody"),
        ("logs", "start with /"),
        ("https://host/", "web server"),
        ("gs://a", "schemes"),
    ] {
        fs::write(site.path("creel.toml"), format!("[manager]\nlog_store = {place:?}")).unwrap();
        site.creel("check creel.toml").fails(1, &["log_store", cause]);
    }
}
