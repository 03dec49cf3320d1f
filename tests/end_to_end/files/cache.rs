//! What a node fetches by itself, and how long it keeps it.

use super::web::{SLOW, Web};
use super::{await_entries, entries, write};
use crate::cluster::Cluster;
use crate::site::{eventually, finish, signal};
use rustix::process::Signal;
use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

#[test]
fn a_node_downloads_once_for_all_tasks_and_applications() {
    let (cluster, web) = (Cluster::new(1, 1), Web::start());
    let options = format!("-n 20 --cpus 0.25 --file {}?key=1", web.put("a%20b", "hello\n"));
    let runs = [(); 3].map(|()| cluster.start(&options, "cat 'a b'"));
    runs.into_iter().for_each(|run| assert_eq!(finish(run).ok(), "hello\n".repeat(20)));
    assert_eq!(cluster.run(&format!("--file {}?signed", web.put("c", "d")), "cat c").ok(), "d");
    assert_eq!([web.downloads("a%20b"), web.downloads("c")], [1, 1]);
}

#[test]
fn a_later_application_never_gets_a_stale_page() {
    let (cluster, web) = (Cluster::new(1, 1), Web::start());
    let run = || cluster.run(&format!("--file {}", web.url("a")), "cat a");
    for text in ["one", "two"] {
        web.put("a", text);
        assert_eq!(run().ok(), text);
    }
    for headers in ["", "Last-Modified: Thu, 01 Jan 2015 00:00:00 GMT\r\n"] {
        for text in ["six", "ten"] {
            web.put_with("a", headers, text);
            assert_eq!(run().ok(), text);
        }
    }
    web.remove("a");
    run().fails(126, &["cannot fetch \"a\"", "404"]);
    web.put("a", "back");
    assert_eq!(run().ok(), "back");
}

#[test]
fn nor_a_stale_folder_even_if_sizes_and_times_are_kept() {
    let cluster = Cluster::new(1, 1);
    let run =
        || cluster.run(&format!("--file file://{}", cluster.path("d").display()), "cat d/e/a");
    for text in ["one", "two"] {
        write(&cluster, "d/e/a", text, 0o644);
        let then = UNIX_EPOCH + Duration::from_secs(1 << 30);
        File::open(cluster.path("d/e/a")).unwrap().set_modified(then).unwrap();
        assert_eq!(run().ok(), text);
        await_entries(&cluster, 1);
        let first = entries(&cluster);
        assert_eq!(run().ok(), text);
        assert!(first[0].exists());
    }
    fs::remove_dir_all(cluster.path("d")).unwrap();
    run().fails(126, &["No such file"]);
}

#[test]
fn an_applications_own_files_go_with_it() {
    let (cluster, web) = (Cluster::new(1, 1), Web::start());
    let options = format!("-n 3 --visibility application --file {}", web.put("a", ""));
    for count in [1, 2] {
        cluster.run(&options, "cat a").ok();
        assert_eq!(web.downloads("a"), count);
        await_entries(&cluster, 0);
    }
}

#[test]
fn a_public_file_must_be_readable_by_all_and_is_fetched_without_the_users_variables() {
    let (cluster, web, proxy) = (Cluster::new(1, 1), Web::start(), Web::start());
    let (url, proxy) = (web.put("d.zip", super::archives::zip()), proxy.url(""));
    let options = format!("--visibility public --env http_proxy={proxy} --archive {url}");
    assert_eq!(cluster.run(&options, "stat -c %a d.zip/bin/tool").ok(), "555\n");
    write(&cluster, "secret", "", 0o600);
    let options = format!("--visibility public --file file://{}", cluster.path("secret").display());
    cluster.run(&options, "true").fails(126, &["cannot fetch \"secret\""]);
}

#[test]
fn the_cache_is_trimmed_of_the_least_recently_used() {
    let (cluster, web) =
        (Cluster::with_config(1, 1, "[agent.files]\ncache_size = \"5M\""), Web::start());
    let noise = Vec::from_iter((0..2 << 20).map(|_| fastrand::u8(..)));
    ["a", "b", "c"].into_iter().for_each(|name| drop(web.put(name, &noise)));
    for name in ["a", "b", "a", "c", "a", "b"] {
        cluster.run(&format!("--file {}", web.url(name)), &format!("test -s {name}")).ok();
    }
    assert_eq!(["a", "b", "c"].map(|name| web.downloads(name)), [1, 2, 1]);
    await_entries(&cluster, 2);
}

#[test]
fn a_slow_source_holds_up_no_other_and_is_abandoned_with_its_job() {
    let (cluster, web) = (Cluster::new(1, 1), Web::start());
    cluster.run(&format!("--detach --file {}", web.url(SLOW)), "true").ok();
    eventually("the download", || (web.downloads(SLOW) == 1).then_some(()));
    assert_eq!(cluster.run(&format!("--file {}", web.put("a", "hello")), "cat a").ok(), "hello");
    cluster.creel("kill 1").ok();
    eventually("the hang-up", || (web.hang_ups() == 1).then_some(()));
    await_entries(&cluster, 1);
    cluster.assert_idle();
}

#[test]
fn the_cache_outlasts_a_killed_agent_and_a_half_done_fetch_does_not() {
    let (site, web) = (crate::site::Site::new(), Web::start());
    let mut manager = site.command("manager").spawn().unwrap();
    let start_agent = || site.command("agent --name n --cpus 2 --mem 4G").spawn().unwrap();
    let mut agent = start_agent();
    eventually("the node", || site.creel("nodes").out.contains("running").then_some(()));
    let options = format!("--file {}", web.put("a", "hello"));
    assert_eq!(site.run(&options, "cat a").ok(), "hello");
    site.run(&format!("--detach --file {}", web.url(SLOW)), "true").ok();
    eventually("the download", || (web.downloads(SLOW) == 1).then_some(()));

    agent.kill().and_then(|()| agent.wait()).unwrap();
    eventually("the hang-up", || (web.hang_ups() == 1).then_some(()));
    agent = start_agent();
    site.creel("kill 2").ok();
    assert_eq!(site.run(&options, "cat a").ok(), "hello");
    assert_eq!(web.downloads("a"), 1);
    await_entries(&site, 1);
    for daemon in [&mut agent, &mut manager] {
        signal(daemon.id(), Signal::TERM);
        daemon.wait().unwrap();
    }
    site.await_no_process();
}
