//! Files from the submitter's machine.

use super::{await_entries, entries, write};
use crate::cluster::Cluster;
use crate::site::{Site, finish};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

#[test]
fn tasks_on_any_node_run_beside_their_files() {
    let cluster = Cluster::new(1, 2);
    // Like Python, it looks for its neighbours where it really is.
    write(&cluster, "src/job.sh", "#!/bin/sh\n. \"$(dirname \"$(realpath $0)\")/lib\"", 0o755);
    write(&cluster, "words", "test -x lib || cat data/sub/a", 0o644);
    write(&cluster, "data/sub/a", "hello\n", 0o644);
    let ran = cluster.creel("run -n 6 --file src/job.sh --file words#lib --file data/ -- ./job.sh");
    assert!(ran.err.contains("deleted"), "{ran:?}");
    assert_eq!(ran.ok(), "hello\n".repeat(6));
}

#[test]
fn with_a_folder_to_run_in_the_files_are_under_a_variable() {
    let site = Site::new();
    write(&site, "a", "hello", 0o644);
    let ran = site.run("--chdir . --file a#in/b", r#"cat "$CREEL_FILES/in/b" >out"#);
    assert!(!ran.err.contains("deleted"), "{ran:?}");
    assert_eq!((ran.ok(), site.read("out")), ("".into(), "hello".into()));
    site.await_no_process();
}

#[test]
fn a_folder_keeps_its_modes_and_links_and_is_read_only() {
    let cluster = Cluster::new(1, 1);
    write(&cluster, "d/bin/tool", "", 0o755);
    write(&cluster, "d/plain", "", 0o644);
    write(&cluster, "outside", "sent\n", 0o644);
    fs::create_dir(cluster.path("d/empty")).unwrap();
    symlink(cluster.path("d/plain"), cluster.path("d/bin/inner")).unwrap();
    symlink("../outside", cluster.path("d/outer")).unwrap();
    let script = "cd d; stat -c %A . empty bin/tool plain; readlink bin/inner; cat outer";
    let seen = "dr-x------\ndr-x------\n-r-x------\n-r--------\n../plain\nsent\n";
    assert_eq!(cluster.run("--file d", script).ok(), seen);
}

#[test]
fn tools_see_folders_and_large_files_as_such_and_a_vast_folder_is_a_link() {
    let cluster = Cluster::new(1, 1);
    let large = vec![b'x'; 1 << 20];
    for name in ["large", "d/sub/large"] {
        write(&cluster, name, &large, 0o644);
    }
    write(&cluster, "d/a", "hello\n", 0o644);
    let script = "find . -type f | sort; cp -r d ~/saved";
    assert_eq!(
        cluster.run("--file d --file large", script).ok(),
        "./d/a\n./d/sub/large\n./large\n"
    );
    assert!(!cluster.path("saved").is_symlink());
    assert_eq!(cluster.read("saved/a"), "hello\n");

    (0..1001).for_each(|number| write(&cluster, format!("vast/{number}"), "", 0o644));
    assert_eq!(cluster.run("--file vast", "test -L vast && ls vast/ | wc -l").ok(), "1001\n");
}

#[test]
fn unchanged_content_is_fetched_once_and_changed_or_spoilt_content_again() {
    let cluster = Cluster::new(1, 1);
    let run = |script| cluster.run("--file d", script).ok();
    write(&cluster, "d/a", "one", 0o644);
    assert_eq!(run("cat d/a"), "one");
    let first = entries(&cluster);
    write(&cluster, "d/a", "one", 0o644);
    assert_eq!(run("cat d/a; chmod u+w d/a; echo spoilt >d/a"), "one");
    await_entries(&cluster, 1);
    assert_eq!(entries(&cluster), first);
    assert_eq!(run("cat d/a"), "one");
    write(&cluster, "d/a", "two", 0o644);
    assert_eq!(run("cat d/a"), "two");
}

#[test]
fn names_may_hold_any_byte() {
    let cluster = Cluster::new(1, 1);
    let mut command = cluster.command("run");
    for (path, option) in [
        (&b"a#b"[..], &b"a#b"[..]),
        (b"c#d", b"c#d#e f"),
        (b"g h", b"g h#"),
        (b"\xff", b"\xff"),
        (b"i", b"i#./\xfe"),
    ] {
        write(&cluster, OsStr::from_bytes(path), path.escape_ascii().to_string(), 0o644);
        command.arg("--file").arg(OsStr::from_bytes(option));
    }
    command
        .args(["--", "cat", "a#b", "e f", "g h"])
        .args([b"\xff", b"\xfe"].map(|n| OsStr::from_bytes(n)));
    assert_eq!(finish(command.spawn().unwrap()).ok(), r"a#bc#dg h\xffi");
}

#[test]
fn what_cannot_work_is_refused_before_a_cluster_is_needed() {
    let site = Site::new();
    ["a", "d/a", "a#b"].into_iter().for_each(|name| write(&site, name, "", 0o644));
    for (options, words) in [
        ("--file missing", &["missing", "No such file"][..]),
        ("--file a --file d/a", &["two files", "#NAME"]),
        ("--file a#../b", &["cannot name"]),
        ("--file a#b", &["both", "a#./b"]),
        ("--file /dev/null", &["not a file or a folder"]),
        ("--file unknown://a", &["known schemes"]),
        ("--archive a", &["tar.gz"]),
        ("--archive d", &["--file"]),
    ] {
        site.run(options, "true").fails(125, words);
    }
    assert!(!site.dir().exists());
}
