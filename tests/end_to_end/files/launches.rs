//! Files as a master of the user's own states them, which is how YARN's applications do.

use super::write;
use crate::cluster::Cluster;
use crate::master::{CORE, completed, granted, shell};
use creel_wire::client::{MasterSpec, Submit};
use creel_wire::file::{File, Kind};
use creel_wire::node::Start;
use creel_wire::{Cause, Launch, Size};
use std::fs;
use std::time::{Duration, UNIX_EPOCH};

const MODIFIED_MS: u64 = 1_500_000_000_123;

fn jar(cluster: &Cluster) -> File {
    write(cluster, "job.jar", super::archives::zip(), 0o644);
    let jar = fs::File::open(cluster.path("job.jar")).unwrap();
    jar.set_modified(UNIX_EPOCH + Duration::from_millis(MODIFIED_MS)).unwrap();
    File {
        name: "lib/job".into(),
        source: cluster.path("job.jar").into(),
        kind: Kind::Pattern("(?:bin/|lib/).*".into()),
        size: Some(jar.metadata().unwrap().len()),
        modified_ms: Some(MODIFIED_MS),
        ..File::default()
    }
}

#[test]
fn a_master_gets_its_files_and_a_pattern_keeps_the_jar() {
    let cluster = Cluster::new(1, 1);
    let script = r#"echo $(ls "$CREEL_FILES/lib/job/") >seen"#;
    let launch = Launch { files: vec![jar(&cluster)], ..shell(&cluster, script) };
    let size = Size::new(64, 0);
    let master = MasterSpec {
        launch,
        size,
        max_attempts: Some(1),
        keep_containers: false,
        ..Default::default()
    };
    cluster.client().call(Submit { master: Some(master), ..Submit::default() }).unwrap();
    assert_eq!(cluster.await_lines("seen", 1), ["bin job.jar"]);
}

#[test]
fn a_source_that_is_not_as_stated_fails_the_container() {
    let cluster = Cluster::new(1, 1);
    let (mut master, jar) = (cluster.master(), jar(&cluster));
    for (files, words) in [
        (vec![File { modified_ms: Some(MODIFIED_MS + 1), ..jar.clone() }], "has changed"),
        (vec![File { size: Some(5), ..jar.clone() }], "bytes, not 5"),
        (vec![File { source: "job.jar".into(), ..jar.clone() }], "not an absolute path"),
        (vec![File { name: "../job".into(), ..jar.clone() }], "cannot name"),
        (vec![jar.clone(), jar.clone()], "two files"),
    ] {
        master.ask(CORE);
        let start = Start { grant: granted(&mut master), task: None, env: Vec::new() };
        master.start(&Launch { files, ..shell(&cluster, "true") }, [start]);
        let (_, exit) = completed(&mut master);
        assert!(exit.cause == Cause::LaunchFailed && exit.note.contains(words), "{exit:?}");
    }
}
