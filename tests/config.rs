//! The configuration file, through the daemons that read it and `creel check`.

#[path = "agent/daemon.rs"]
mod daemon;

use creel_client::Client;
use creel_wire::client::{GetCluster, ListQueues};
use daemon::{Daemon, creel};
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use tempfile::TempDir;

/// A folder whose `etc` holds these files. Daemons run outside `etc`, to prove paths relative to it.
fn home(files: &[(&str, &[u8])]) -> TempDir {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("etc")).unwrap();
    files
        .iter()
        .for_each(|(name, bytes)| fs::write(home.path().join("etc").join(name), bytes).unwrap());
    home
}

fn up(home: &TempDir, flags: &str) -> (Daemon, Client) {
    let up = Daemon::start(creel(home.path(), &format!("up --config etc/c.toml{flags}"))).ready();
    (up, Client::connect(home.path().join("cluster")).unwrap())
}

fn racks(client: &mut Client) -> Vec<String> {
    let nodes = client.nodes().unwrap().into_iter().map(|node| node.contact);
    let mut racks: Vec<_> = nodes.map(|node| format!("{} {}", node.name, node.rack)).collect();
    racks.sort();
    racks
}

#[track_caller]
fn assert_refused(files: &[(&str, &[u8])], place: &str, remedy: &str) {
    let home = home(files);
    let mut up = Daemon::start(creel(home.path(), "up --idle-exit 0 --config etc/c.toml"));
    assert_eq!(up.wait().code(), Some(1), "{place} {remedy}");
    let said = up.log();
    assert!(said.contains(&format!("etc/{place}")) && said.contains(remedy), "{place} {remedy}");
    assert!(!home.path().join("cluster").exists());
    let errors = errors(&home);
    assert_eq!(errors.len(), 1, "{errors:#?}");
    assert!(said.contains(&errors[0]), "{errors:?}");
}

/// What `creel check --json` says, whose exit code must agree.
fn check(home: &TempDir) -> Value {
    let output = creel(home.path(), "check --json etc/c.toml").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(i32::from(report["valid"] != true)), "{report}");
    report
}

fn errors(home: &TempDir) -> Vec<String> {
    let line = |error: &Value| {
        let [file, message] = ["file", "message"].map(|key| error[key].as_str().unwrap());
        error["line"].as_u64().map_or(message.into(), |line| format!("{file}:{line}: {message}"))
    };
    check(home)["errors"].as_array().unwrap().iter().map(line).collect()
}

fn manual_example() -> &'static str {
    example(include_str!("../docs/configuration.md"))
}

fn example(page: &str) -> &str {
    page.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0
}

/// The text as editors on Windows and old Macs save it.
fn savings(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.into(),
        text.trim_end().replace('\n', "\r").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
    ]
}

#[test]
fn the_manuals_example_takes_effect_however_it_is_saved() {
    for bytes in savings(manual_example()) {
        let home = home(&[("c.toml", &bytes)]);
        let (_up, mut client) = up(&home, "");
        let cluster = client.call(GetCluster {}).unwrap();
        assert_eq!((cluster.shards, &cluster.capacity[..3]), (2, &[61440, 16000, 4000][..]));
        let queues = client.call(ListQueues {}).unwrap();
        let paths: Vec<_> = queues.iter().map(|queue| queue.path.replace("root.", "")).collect();
        let all = "root production research research.vision research.speech default";
        assert_eq!(paths.join(" "), all);
        assert_eq!(queues[1].guarantee[..3], [30720, 8000, 2000]);
        assert_eq!((queues[2].weight, queues[2].maximum.unwrap()[2]), (2.0, 2000));
        assert_eq!(queues[5].maximum.unwrap()[..3], [15360, 4000, 1000]);
    }
}

#[test]
fn flags_override_the_file_and_given_memory_is_each_nodes() {
    let home = home(&[("c.toml", manual_example().as_bytes())]);
    let (_up, mut client) = up(&home, " --nodes 2 --shards 3 --cpus 0.5");
    let cluster = client.call(GetCluster {}).unwrap();
    assert_eq!((cluster.shards, &cluster.capacity[..3]), (3, &[122880, 1000, 8000][..]));
}

#[test]
fn each_mistake_names_its_line_and_remedy() {
    for (text, line, remedy) in [
        ("[manager]\n\nshard = 2", 3, "did you mean shards?"),
        ("[manager]\nzzz = 2", 2, "use listen, advertise"),
        ("[Agent]", 1, "did you mean agent?"),
        ("shards = 2", 1, "goes under [manager]"),
        ("[[queues]]\nname = 'a'", 1, "[queues.research]"),
        ("[manager]\nshards = 2\nshards = 3", 3, "duplicate"),
        ("[agent]\nmem = 4G", 2, "not TOML"),
        ("[agent]\nmem = “4G”", 2, "straight quotes"),
        ("[queues.a]\norder = fifo", 2, "needs quotes"),
        ("[queues.a]\nweight = 1\n[queues.b\nweight = 1", 3, "not TOML"),
        ("[manager]\nresources = ['gpu'\nshards = 2\n[agent]", 3, "not TOML"),
        ("[manager]\nshards = 0", 2, "from 1 to 64"),
        ("[manager]\nshards = 1.5", 2, "whole number"),
        ("[manager]\nmax_attempts = 99999999", 2, "too large"),
        ("[manager]\ncertificate = 'm.pem'", 2, "needs private_key"),
        ("[manager]\nheartbeat = 5", 2, "with a unit"),
        ("[manager]\nheartbeat = '-5s'", 2, "with a unit"),
        ("\n[manager]\nheartbeat = '11s'", 2, "node_expiry: use at least 22s"),
        ("[manager]\nresources = [\n'gpu',\n7]", 4, "list of names"),
        ("[manager]\nresources = ['mem']", 2, "already counts"),
        ("[manager]\ntopology_file = 'absent'", 2, "cannot read"),
        ("[manager]\ntopology_script = 'c.toml'", 2, "chmod +x"),
        ("[manager]\ntopology_file = 'a'\ntopology_script = 'b'", 3, "keep one"),
        ("[agent]\nmem = 4096", 2, "with a unit"),
        ("[agent]\ncpus = 0", 2, "more than 0"),
        ("[agent]\nname = '../x'", 2, "letters, digits"),
        ("[agent]\nrack = 'r1'", 2, "/rack1"),
        ("[manager]\n[agent]\nresources = { gpu = 1 }", 3, "under [manager]"),
        ("[queues]\nweight = 2", 2, "[queues.research]"),
        ("[queues.root.a]", 1, "beneath root already"),
        ("[queues.a]\n[queues.'b c']", 2, "letters, digits"),
        ("[queues.a]\n[queues.'a.b']", 2, "no dot"),
        ("[queues.a]\nweight = 0", 2, "0.001"),
        ("[queues.a]\nmaximum = 25", 2, "\"25%\""),
        ("[queues.a]\nmaximum = '125%'", 2, "100%"),
        ("[queues.a]\nmaximun = { cpus = 1 }", 2, "did you mean maximum?"),
        ("[queues.a]\nmaximum = {}", 2, "\"25%\""),
        ("[queues.a]\nmaximum = { gpu = 1 }", 2, "`resources`"),
        (
            "[queues.a]\n[queues.a.b]\nmaximum = '1%'\nguarantee = '2%'",
            4,
            "above the queue's maximum",
        ),
        ("[queues.a]\nguarantee = '60%'\n[queues.b]\nguarantee = '60%'", 2, "120.0%"),
        ("[queues.a]\nuser_maximum = '5%'\n[queues.a.b]", 2, "beneath it"),
        ("[queues.a]\norder = 'fifo'\ntemplate = {}", 2, "only a leaf"),
        ("[queues.a]\norder = 'lifo'", 2, r#""drf" or "fair" or "fifo""#),
        ("[queues.a]\npreemptable = 'no'", 2, "true or false"),
        ("[queues.a]\nmasters_share = 0.1", 2, "\"10%\""),
        ("[queues.a]\nmax_running = -1", 2, "whole number"),
        ("[queues.a]\nbest_priority = 40000", 2, "32767"),
        ("[queues.a]\nbest_priority = 0\ndefault_priority = -1", 3, "smaller is first"),
        ("[queues.a]\nmax_time = '1h'\ndefault_time = '2h'", 3, "above max_time"),
        ("[queues.a]\nlabels = []\ndefault_label = 'ssd'", 3, "add ssd"),
        ("[queues.a]\nsubmit = ['alice']", 2, "{ users = [\"alice\"]"),
        ("[queues.a]\nsubmit = { user = ['alice'] }", 2, "did you mean users?"),
        ("[queues.a]\nadmin = { users = 'alice,bob' }", 2, "not one name"),
        ("[queues.a]\nusers = { bo = { weight = 0 } }", 2, "bo: a weight"),
        ("[queues.a.users.bo]\nweight = 2", 1, "users = { alice"),
        ("[queues.a.template]\n\nweight = 0", 3, "0.001"),
        ("[queues.'root.a.b']", 1, "define root.a"),
        ("[manager]\nplacement = 'best'", 2, "\"pack\""),
        ("[manager]\nshared_labels = ['a b']", 2, "letters, digits"),
        ("[manager]\ngroups_file = 'absent'", 2, "cannot read"),
        ("[agent]\nresources = { gpu = 1.5 }", 2, "whole number of GPUs"),
        ("[agent]\nlabel = '*'", 2, "cannot name a label"),
        ("[users.bo]\nmax_apps = 1", 2, "max_running"),
        ("[placement]\nqueue = 'default'", 1, "[[placement]]"),
        ("[[placement]]\nreject = true\n[[placement]]\nusers = 'bo'", 3, "give a queue"),
        ("[[placement]]\nqueue = 7", 2, "a path in quotes"),
        ("[[placement]]\nqueue = '%user'", 2, "{user}"),
        ("[[placement]]\nqueue = 'nowhere'", 2, "create = true"),
        ("[[placement]]\nreject = true\nusers = []", 3, "all or none"),
    ] {
        assert_refused(&[("c.toml", text.as_bytes())], &format!("c.toml:{line}: "), remedy);
    }
}

#[test]
fn what_is_not_a_text_file_of_sane_size_is_refused() {
    assert_refused(&[], "c.toml", "cannot read");
    assert_refused(&[("c.toml", b"[agent]\n# caf\xe9\n")], "c.toml:2", "save the file as UTF-8");
    assert_refused(&[("c.toml", b"[\0a\0]\0")], "c.toml:1", "save the file as UTF-8");
    assert_refused(&[("c.toml", &vec![b'\n'; 17 << 20])], "c.toml", "limit of 16 MiB");
    let deep = format!("[queues{}]", ".a".repeat(100_000));
    assert_refused(&[("c.toml", deep.as_bytes())], "c.toml:1", "");
}

const WITH_TABLE: &[u8] = b"[manager]\ntopology_file = 'racks'\n[agent]\nname = 'n'\n";

#[test]
fn a_table_places_nodes_however_it_is_saved() {
    for bytes in savings("# node rack\nN-1\t/a # new\n\n \"n-2\";\"/b/c\";\n,,\n::1 /d\n/a,n-1\n") {
        let home = home(&[("c.toml", WITH_TABLE), ("racks", &bytes)]);
        let (_up, mut client) = up(&home, " --nodes 3");
        assert_eq!(racks(&mut client), ["n-1 /a", "n-2 /b/c", "n-3 /default-rack"]);
    }
}

#[test]
fn a_table_that_could_misplace_a_node_is_refused() {
    for (table, place, remedy) in [
        ("a /r\nb\n", "racks:2", "a host and its rack"),
        ("a b /r\n", "racks:1", "a host and its rack"),
        ("host rack\na /r\n", "racks:1", "start a heading with #"),
        ("/r /s\n", "racks:1", "cannot name a node"),
        ("# none\n", "c.toml:2", "places no node"),
        ("a /r\nA /s\n", "racks:2", "in /r already"),
    ] {
        assert_refused(&[("c.toml", WITH_TABLE), ("racks", table.as_bytes())], place, remedy);
    }
}

#[test]
fn a_script_places_nodes_whose_agents_name_no_rack() {
    let config = b"[manager]\ntopology_script = 'racks'\n[agent]\nname = 'n'\n";
    let home = home(&[("c.toml", config), ("racks", b"#!/bin/sh\necho /of-$1\n")]);
    fs::set_permissions(home.path().join("etc/racks"), PermissionsExt::from_mode(0o755)).unwrap();
    let (_up, mut client) = up(&home, "");
    let _own = Daemon::start(creel(home.path(), "agent --name m --rack /own")).ready();
    assert_eq!(racks(&mut client), ["m /own", "n /of-n"]);
}

#[test]
fn every_error_is_listed_at_once_in_the_files_order() {
    let config = "[queues.a]\nweight = 0\nmaximun = '5%'\nmax_time = 1h\nguarantee = '200%'\n\
        [[placement]]\nqueue = 'b'\n[agent]\ncpus = 0\n[manager]\nshards = 0\ngroups_file = 'g'\n";
    let home = home(&[("c.toml", config.as_bytes()), ("g", b"ml\nops:x:1:bo\nml:x:y:z\n")]);
    let errors = errors(&home);
    let places = errors.iter().map(|error| error.split(": ").next().unwrap().rsplit('/').next());
    assert_eq!(
        Vec::from_iter(places.flatten()).join(" "),
        "c.toml:2 c.toml:3 c.toml:4 c.toml:5 c.toml:7 c.toml:9 c.toml:11 g:1 g:3"
    );
    for command in ["check etc/c.toml", "manager --config etc/c.toml"] {
        let output = creel(home.path(), command).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &[][..]));
        assert!(String::from_utf8(output.stderr).unwrap().contains(&errors.join("\n")));
    }
}

#[test]
fn a_flood_of_errors_is_counted_and_cut_short() {
    let config = String::from_iter((0..5000).map(|n| format!("key{n} = 1\n")));
    let report = check(&home(&[("c.toml", config.as_bytes())]));
    assert_eq!(
        (report["errors"].as_array().unwrap().len(), &report["omitted"]),
        (200, &json!(4800))
    );
}

#[test]
fn a_clean_file_gets_a_summary_of_its_queues() {
    let home = home(&[("c.toml", manual_example().as_bytes())]);
    let research = json!({
        "path": "root.research", "weight": 2.0, "guarantee": null, "maximum": "2 gpu",
        "order": "drf", "state": "running",
    });
    assert_eq!(check(&home)["queues"][1], research);
    fs::rename(home.path().join("etc/c.toml"), home.path().join("creel.toml")).unwrap();
    let table = String::from_utf8(creel(home.path(), "check").output().unwrap().stdout).unwrap();
    let first = Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace());
    assert_eq!(first, ["root.production", "1", "50%", "-", "drf", "running"]);
}

#[test]
fn the_example_on_the_page_about_queues_is_valid() {
    let example = example(include_str!("../docs/queues.md"));
    let report = check(&home(&[("c.toml", example.as_bytes())]));
    assert_eq!(report["queues"][1]["guarantee"], "weight", "{report}");
}
