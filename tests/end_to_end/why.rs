//! Each reason for a wait, with its numbers and its remedy.

use crate::cluster::Cluster;
use crate::master::{CORE, granted};
use crate::site::{eventually, finish};
use creel_client::{Event, Request};
use creel_wire::Size;
use creel_wire::admin::ResizeNode;
use creel_wire::why::{Explanation, Reason};
use std::fs::File;
use std::time::Duration;

on_one_shard_and_four! {
    a_job_that_has_all_it_asked_for_is_not_waiting,
    no_node_or_none_large_enough,
    maxima_of_queues_and_users,
    limits_on_running_applications,
    the_masters_share,
    places_and_blacklists,
    a_gathering_gang_is_named,
    a_full_cluster_names_the_queue_ahead,
    a_reserved_node_names_its_holder,
    run_apps_and_status_give_the_reason_too,
}

fn a_job_that_has_all_it_asked_for_is_not_waiting(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let id = cluster.hold("a", "", 1);
    cluster.await_reason(&id, "not_waiting", &["is not waiting", "running"]);
    assert_eq!(cluster.app(&id).reason, "");
    cluster.creel("kill 1").ok();
    cluster.await_reason(&id, "not_waiting", &["killed"]);
    cluster.creel("why 2").fails(1, &["no application"]);
}

fn no_node_or_none_large_enough(shards: u16) {
    let mut cluster = Cluster::new(shards, 1);
    cluster.hold("a", "--cpus 1", 1);
    let id = cluster.hold("b", "--cpus 2 --mem 1G", 0);
    cluster.await_ask(&id);
    cluster
        .client()
        .call(ResizeNode { node: "n".into(), capacity: Size::new(4096, 1500) })
        .unwrap();
    cluster.await_reason(&id, "too_large", &["2 cores", "1.5 cores"]);
    cluster.creel("kill 1").ok();
    cluster.stop_node("n");
    cluster.await_reason(&id, "no_nodes", &["creel agent"]);
    cluster.add_node("late", "");
    assert_eq!(cluster.await_lines("b", 1), ["late"]);
}

fn maxima_of_queues_and_users(shards: u16) {
    let config =
        "[queues.capped]\nmaximum = { cpus = 3 }\n[queues.shared]\nuser_maximum = { cpus = 2 }";
    let cluster = Cluster::with_config(shards, 4, config);
    let capped = cluster.hold("a", "-n 4 -q capped", 3);
    cluster.await_reason(&capped, "queue_maximum", &["root.capped", "3 cores", "maximum"]);
    let shared = cluster.hold("b", "-n 3 -q shared", 2);
    cluster.await_reason(&shared, "user_limit", &["root.shared", "2 cores", "user_maximum"]);
    assert_eq!([capped, shared].map(|id| cluster.app(&id).used[1]), [3000, 2000]);
}

fn limits_on_running_applications(shards: u16) {
    let config = "[queues.few]\nmax_running = 1\n[queues.each]\nuser_max_running = 1";
    let cluster = Cluster::with_config(shards, 2, config);
    for (queue, code, key) in [
        ("few", "queue_max_running", "max_running"),
        ("each", "user_max_running", "user_max_running"),
    ] {
        let (options, next) = (format!("-q {queue}"), format!("{queue}-next"));
        cluster.hold(queue, &options, 1);
        let id = cluster.hold(&next, &options, 0);
        cluster.await_reason(&id, code, &[queue, key]);
        cluster.let_go(queue);
        cluster.await_lines(&next, 1);
    }
}

fn the_masters_share(shards: u16) {
    let cluster = Cluster::with_config(shards, 1, "[queues.q]\nmasters_share = \"0.1%\"");
    // One master starts, though it alone is over the share.
    cluster.hold("a", "", 1);
    let id = cluster.hold("b", "", 0);
    cluster.await_reason(&id, "masters_share", &["32 MiB", "masters_share"]);
    cluster.let_go("a");
    cluster.await_lines("b", 1);
}

fn places_and_blacklists(shards: u16) {
    let cluster = Cluster::with_config(shards, 2, "[manager]\nlocality_delay = \"1h\"");
    let mut holder = cluster.master();
    let both = holder.places(&["n-1", "n-2"], &[]).unwrap();
    holder.ask(Request::new(Size::new(128, 2000)).only(&both[..1]));
    granted(&mut holder);
    for (request, blacklist, code, word) in [
        (CORE.only(&both[..1]), &[][..], "strict_locality", "1 core"),
        (CORE.prefer(&both[..1]), &[], "locality_delay", "locality_delay"),
        (CORE, &both, "blacklisted", "blacklist"),
    ] {
        let mut master = cluster.master();
        master.blacklist(blacklist).unwrap();
        master.ask(request);
        master.poll(Some(Duration::ZERO)).unwrap();
        cluster.await_reason("last", code, &[word]);
        master.unregister(0, "").unwrap();
    }
}

fn a_full_cluster_names_the_queue_ahead(shards: u16) {
    let config = "[manager]\nreservations = false\n[queues.heavy]\nweight = 100\n[queues.light]";
    let cluster = Cluster::with_config(shards, 1, config);
    cluster.hold("a", "-q light", 1);
    cluster.hold("b", "-n 2 -q heavy", 1);
    let id = cluster.hold("c", "-q light", 0);
    cluster.await_reason(&id, "full", &["root.heavy", "1 core"]);
}

/// Has one-core asks overtake a job that needs the whole node, until each is told its reason.
fn overtaken(shards: u16, options: &str, reasons: [Reason; 2], words: &str) -> [Explanation; 2] {
    let cluster = Cluster::new(shards, 1);
    let mut holder = cluster.master();
    holder.ask(Request::new(Size::new(1, 1)).count(1000));
    let mut specks: Vec<_> = (0..1000).map(|_| granted(&mut holder).container_number()).collect();
    cluster.hold("big", options, 0);
    cluster.await_ask("2");
    let (mut small, mut client) = (cluster.master(), cluster.client());
    small.ask(CORE);
    eventually("both reasons", || {
        // Room is held only for as long as something keeps ending.
        holder.release(specks.pop().expect("the reasons come before the node is empty"));
        while holder.poll(Some(Duration::ZERO)).unwrap().is_some() {}
        while let Some(event) = small.poll(Some(Duration::ZERO)).unwrap() {
            if let Event::Granted(grant) = event {
                small.release(grant.container_number());
                small.ask(CORE);
                break;
            }
        }
        let told = ["2", "3"].map(|id| client.why(id).unwrap());
        // Room can be taken or let go between the two questions.
        let is_told = told.each_ref().map(|why| why.reason) == reasons;
        (is_told && told[0].details.concat().contains(words)).then_some(told)
    })
}

fn a_reserved_node_names_its_holder(shards: u16) {
    let [big, small] = overtaken(
        shards,
        "--cpus 2 --mem 64M",
        [Reason::Reserving, Reason::ReservedForOther],
        "2 cores",
    );
    assert!(small.details.concat().contains(&big.app.to_string()), "{small:?}");
}

fn a_gathering_gang_is_named(shards: u16) {
    let [gang, small] = overtaken(
        shards,
        "--gang -n 2 --mem 64M",
        [Reason::Gang, Reason::BehindGang],
        "1 of the 2",
    );
    assert!(small.details.concat().contains(&gang.app.to_string()), "{small:?}");
}

fn run_apps_and_status_give_the_reason_too(shards: u16) {
    let cluster = Cluster::with_config(shards, 1, "[queues.q]\nmaximum = { cpus = 1 }");
    cluster.hold("a", "", 1);
    let mut command = cluster.command("run -- echo ran");
    let run = command.stderr(File::create(cluster.path("said")).unwrap()).spawn().unwrap();
    cluster.await_lines("said", 1);
    let why = cluster.creel("why 2 --json").json();
    assert_eq!(why["code"], "queue_maximum");
    let reason = why["reason"].as_str().unwrap();
    assert_eq!(cluster.creel("apps --json").json()[1]["reason"], reason);
    for text in [cluster.creel("apps").ok(), cluster.creel("status 2").ok()] {
        assert!(text.contains(reason), "{reason} in {text}");
    }
    let told = format!("creel: {}", cluster.creel("why 2").ok());
    cluster.let_go("a");
    assert_eq!(finish(run).ok(), "ran\n");
    assert_eq!(cluster.read("said"), told);
}
