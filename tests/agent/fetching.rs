//! A container whose files are on their way.

#[expect(dead_code, reason = "its requests are not looked at")]
#[path = "../../net/storage/tests/stores/server.rs"]
mod server;

use crate::daemon::{PATIENCE, creel, eventually};
use crate::rig::Home;
use creel_client::Event;
use creel_wire::file::File;
use creel_wire::{Cause, Launch, Size};
use server::{Server, response};
use std::fs;

fn with_file(launch: Launch, source: String) -> Launch {
    let file = File { name: "page".into(), source: source.into(), ..File::default() };
    Launch { files: vec![file], ..launch }
}

/// A launch whose file comes only once `open` exists.
fn delayed(home: &Home, script: &str) -> Launch {
    let open = home.path("open");
    let server = Server::plain(move |_| {
        eventually(|| open.exists().then_some(()));
        response("200 OK", "text")
    });
    with_file(home.script(script), format!("http://{}/page", server.address))
}

/// The agent hears of this run after all that the manager has decided so far.
fn open(home: &Home) {
    assert!(creel(home.root(), "run --mem 64M -- touch open").status().unwrap().success());
}

#[test]
fn it_starts_with_the_size_that_it_has_by_then() {
    let home = Home::new("", "mem = '4G'");
    let (_up, mut job) = (home.start("up"), home.job());
    let container = job.start(&delayed(&home, "head -c 64M /dev/zero | tail -c 64M >/dev/null"));
    job.master.resize(container, Size::new(16, 1000)).unwrap();
    while !matches!(job.master.poll(Some(PATIENCE)).unwrap().unwrap(), Event::Resized(_, Ok(_))) {}
    open(&home);
    let exit = job.wait(container);
    assert!(exit.cause == Cause::OutOfMemory && exit.note.ends_with("limit 16 MiB"), "{exit:?}");
}

#[test]
fn it_does_not_wait_for_a_reader_that_was_given_up_meanwhile() {
    let home = Home::new("", "logs.attach_wait = '1ms'\nlogs.max_per_log = '2M'");
    let (_up, mut job) = (home.start("up"), home.job());
    let container = job.start(&Launch { attached: true, ..delayed(&home, "head -c 8M /dev/zero") });
    open(&home);
    assert_eq!(job.wait(container).code, 0);
}

#[test]
fn a_file_comes_over_https_only_from_a_server_that_the_launch_trusts() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let (server, certificate) = Server::tls(|_| response("200 OK", "text"));
    let url = format!("https://{}/page", server.address);
    let mut launch = with_file(home.script("cat $CREEL_FILES/page"), url);
    let exit = job.run(&launch);
    assert!(exit.code == 126 && exit.note.contains("certificate"), "{exit:?}");

    fs::write(home.path("ca.pem"), certificate).unwrap();
    launch.env.push(("SSL_CERT_FILE".into(), home.path("ca.pem").into()));
    assert_eq!(job.run(&launch).code, 0);
    assert_eq!(home.output(job.app).stdout[&1], "text");
}
