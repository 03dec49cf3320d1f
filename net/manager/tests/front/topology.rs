//! The racks that joining nodes are given.

use super::*;
use creel_wire::Code;
use creel_wire::client::ListNodes;
use std::path::Path;

/// The script is a committed file: one written here could still be open in another test's child.
fn scripted(name: &str) -> Served {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/front");
    Served::new(Topology::Script(folder.join(name)))
}

#[test]
fn a_table_ignores_case_and_gives_way_to_the_agents_own_rack() {
    let table = [("Alder", "/a"), ("birch", "/b")].map(|(node, rack)| (node.into(), rack.into()));
    let served = Served::new(Topology::Table(table.into()));
    let mut agent = served.connect(Hello::Agent);
    let joins = [join("aLDER"), Join { rack: Some("/own".into()), ..join("birch") }, join("cedar")];
    assert_eq!(joins.map(|join| agent.call(join).unwrap().rack), ["/a", "/own", "/default-rack"]);
}

#[test]
fn a_scripts_first_word_is_the_rack() {
    let served = scripted("racks.sh");
    let mut agent = served.connect(Hello::Agent);
    for (node, rack) in [
        ("padded", "/padded"),
        ("unended", "/unended"),
        ("chatty", "/chatty"),
        ("latin1", "/latin1"),
        ("silent", "/default-rack"),
    ] {
        assert_eq!(agent.call(join(node)).unwrap().rack, rack);
    }
}

#[test]
fn a_node_does_not_join_on_a_guess() {
    for (script, node, cause) in [
        ("racks.sh", "failing", "exit status: 3"),
        ("racks.sh", "slashless", "\"rack1\" cannot name a rack"),
        ("racks.sh", "complaining", "\"warning:\" cannot name a rack"),
        ("racks.sh", "coloured", "\"/a\\u{1b}[0m\" cannot name a rack"),
        ("absent.sh", "any", "absent.sh failed"),
    ] {
        let served = scripted(script);
        let refusal = served.connect(Hello::Agent).call(join(node)).expect_err(node);
        assert!(refusal.code == Code::Unavailable && refusal.message.contains(cause), "{refusal}");
        assert!(served.connect(Hello::Client).call(ListNodes::default()).unwrap().is_empty());
    }
}

#[test]
fn a_slow_script_holds_up_only_those_who_need_it() {
    let served = scripted("racks.sh");
    let fifo = served.dir.path().join("fifo");
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, 0o600.into()).unwrap();
    let mut slow = served.connect(Hello::Agent);
    slow.send(join(fifo.to_str().unwrap()));
    // This returns once the script has opened the other end.
    let mut to_script = std::fs::File::options().write(true).open(&fifo).unwrap();
    let own = Join { rack: Some("/own".into()), ..join("quick") };
    assert_eq!(served.connect(Hello::Agent).call(own).unwrap().rack, "/own");
    to_script.write_all(b"/late\n").unwrap();
    assert_eq!(slow.reply::<Join>().unwrap().rack, "/late");
}
