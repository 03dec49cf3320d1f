//! What is refused before any handler runs.

use crate::rig::{API, Web};
use creel_wire::hub::MAX_STRANGERS;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use std::io::{Read, Write};
use std::net::TcpStream;

#[test]
fn another_site_may_link_here_and_no_more() {
    let web = Web::new("trusted_networks = ['127.0.0.1']");
    let (new, apps) =
        (format!("{API}/apps/new-application?user.name=a"), format!("{API}/apps?user.name=a"));
    // Another port of the same host is the same site, and may be any user's server.
    for mark in
        [("sec-fetch-site", "cross-site"), ("sec-fetch-site", "same-site"), ("origin", "null")]
    {
        let page = web.stranger().with(&[mark]);
        page.send("POST", &new, "").fails(403, "another site");
        page.get(&apps).fails(403, "another site");
        page.send("OPTIONS", &apps, "").fails(403, "another site");
        let form = page.with(&[("sec-fetch-dest", "document")]);
        form.send("POST", &new, "").fails(403, "another site");
        form.get("/cluster").ok();
    }
    for mark in [("sec-fetch-site", "same-origin"), ("origin", &web.manager)] {
        web.stranger().with(&[mark]).send("POST", &new, "").ok();
    }
}

#[test]
fn a_name_that_is_pointed_at_this_machine_is_refused() {
    let web = Web::new("");
    for at in [&web.manager, &web.agent] {
        let called = |host| web.stranger().with(&[("host", host)]).get(&format!("{at}/"));
        called("rebound.example:80").fails(421, "localhost or an IP address");
        called("localhost.example").fails(421, "localhost or an IP address");
        // As through a tunnel.
        let page = called("localhost:1234");
        assert!(
            page.header("content-security-policy")
                .starts_with("default-src 'none'; script-src 'self';")
        );
        assert_eq!(page.header("x-content-type-options"), "nosniff");
        assert_eq!(page.header("x-frame-options"), "DENY");
        page.ok();
    }
}

fn dial(web: &Web) -> TcpStream {
    let stream = TcpStream::connect(web.manager.strip_prefix("http://").unwrap()).unwrap();
    stream.set_read_timeout(Some(crate::site::PATIENCE)).unwrap();
    stream
}

/// Sends these bytes, and reads until the server hangs up.
fn raw(web: &Web, bytes: &str) -> String {
    let mut stream = dial(web);
    let mut reply = Vec::new();
    // The server may hang up on the rest of what it has refused.
    let _ = stream.write_all(bytes.as_bytes());
    let read = stream.read_to_end(&mut reply);
    assert!(!read.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock));
    String::from_utf8(reply).unwrap()
}

#[test]
fn long_and_slow_requests_are_cut_off() {
    let web = Web::new("");
    let long = raw(
        &web,
        &format!("GET / HTTP/1.1\r\nHost: localhost\r\nX: {}\r\n\r\n", "x".repeat(400 << 10)),
    );
    assert!(long.starts_with("HTTP/1.1 431"), "{long}");
    assert_eq!(raw(&web, "GET / HTTP/1.1\r\nHost: loc"), "");
    assert!(raw(&web, "GET / HTTP/1.0\r\n\r\n").contains("no valid Host"));
    web.owner().post("/apps", json!("x".repeat(4 << 20))).fails(413, "length limit");
}

/// Begins a request whose body never comes, and gives the first status: 100 once that is awaited.
fn stall(web: &Web, call: &str, token: &str) -> (TcpStream, String) {
    let (mut stream, mut start) = (dial(web), [0; 12]);
    let head = format!(
        "{call} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\
         Expect: 100-continue\r\nConnection: close\r\nContent-Length: 2\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream.read_exact(&mut start).unwrap();
    (stream, str::from_utf8(&start[9..]).unwrap().into())
}

#[test]
fn strangers_and_a_greedy_user_keep_nobody_else_out() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let web = Web::new("");
    let eve = web.creel("admin token --bearer --user eve").ok();
    let call = format!("POST {API}/delegation-token");
    let (mut eves, statuses): (Vec<_>, Vec<_>) =
        (0..257).map(|_| stall(&web, &call, eve.trim())).unzip();
    assert_eq!(statuses[255..], ["100", "503"]);

    let idle = |_| {
        let mut stream = dial(&web);
        stream.write_all(b"GET / HT").unwrap();
        stream
    };
    let _strangers = Vec::from_iter((0..MAX_STRANGERS + 100).map(idle));
    assert_eq!(web.user("ann").api("/userinfo")["requestedUser"], "ann");
    let mut reply = String::new();
    eves[0].write_all(b"{}").unwrap();
    eves[0].read_to_string(&mut reply).unwrap();
    assert!(reply.contains("RM_DELEGATION_TOKEN"), "{reply}");
}
