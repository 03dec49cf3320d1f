//! The proxy, before a page that the test serves as its master.

use crate::rig::{Caller, NAVIGATION, Web};
use crate::site::eventually;
use creel_client::Master;
use creel_wire::access::Acl;
use creel_wire::client::{Acls, Submit};
use creel_wire::master::Register;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

/// Registers a master with this page, which `vera` may view.
fn master(web: &Web, page: String) -> (String, Master) {
    master_for(web, page, "vera")
}

fn master_for(web: &Web, page: String, viewer: &str) -> (String, Master) {
    let acls = Acls { view: Acl::of([viewer]), ..Acls::default() };
    let submitted = web.client().call(Submit { acls, ..Submit::default() }).unwrap();
    let credentials = submitted.credentials.unwrap();
    let register =
        Register { tracking_url: Some(page), ..creel_client::registration(credentials.token) };
    let (id, master) =
        (submitted.app.to_string(), Master::register(credentials.managers, register).unwrap());
    eventually("its page", || web.app(&id).tracking_url);
    (id, master)
}

struct Page(TcpListener);

impl Page {
    fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    /// Takes one request, and gives its head in lower case.
    fn accept(&self) -> (String, TcpStream) {
        self.0.set_nonblocking(true).unwrap();
        let (stream, _) = eventually("the proxy's call", || self.0.accept().ok());
        let lines =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        (Vec::from_iter(lines).join("\n").to_lowercase(), stream)
    }

    /// Answers the one request that `call` causes.
    fn answer<T: Send>(&self, reply: &str, call: impl FnOnce() -> T) -> (String, T) {
        std::thread::scope(|scope| {
            let served = scope.spawn(|| {
                let (head, mut stream) = self.accept();
                stream.write_all(format!("HTTP/1.1 {reply}").as_bytes()).unwrap();
                head
            });
            let result = call();
            (served.join().unwrap(), result)
        })
    }
}

fn pass(viewer: &Caller, id: &str) -> String {
    viewer.send("POST", &format!("/auth/pass/{id}"), "").json()["prefix"].as_str().unwrap().into()
}

#[test]
fn a_master_learns_its_viewers_name_and_nothing_that_logs_them_in() {
    let (web, page) = (Web::new(""), Page::new());
    let (id, _master) = master(&web, page.url() + "/ui/");
    let vera = web.user("vera").with(&[("cookie", "other=secret")]);
    let reply =
        "200 OK\r\nSet-Cookie: a=b\r\nClear-Site-Data: \"*\"\r\nContent-Length: 2\r\n\r\nhi";
    for start in ["/proxy", "/proxy/redirect"] {
        let (head, reply) =
            page.answer(reply, || vera.get(&format!("{start}/{id}/jobs/a%2Fb?x=1")));
        assert!(
            head.starts_with("get /ui/jobs/a%2fb?x=1 ") && head.contains("cookie: proxy-user=vera"),
            "{head}"
        );
        assert!(!head.contains("creel1") && !head.contains("secret"), "{head}");
        let policy = reply.header("content-security-policy");
        assert!(policy.starts_with("sandbox allow-scripts") && !policy.contains("same-origin"));
        assert_eq!(reply.header("set-cookie") + &reply.header("clear-site-data"), "");
        assert_eq!(reply.ok(), "hi");
    }
    let moved = format!("302 Found\r\nLocation: {}/ui/jobs/\r\n\r\n", page.url());
    let (_, reply) = page.answer(&moved, || vera.get(&format!("/proxy/{id}/")));
    assert_eq!(reply.header("location"), format!("/proxy/{id}/jobs/"));

    web.user("bob").get(&format!("/proxy/{id}/")).fails(403, "may not view");
    web.user("bob").send("POST", &format!("/auth/pass/{id}"), "").fails(403, "may not view");
    web.stranger().get(&format!("/proxy/{id}/")).fails(401, "needs a login");
}

#[test]
fn a_pass_opens_one_page_while_its_login_lasts() {
    let (web, page) = (Web::new(""), Page::new());
    let [(id, _master), (other, _another)] = [(); 2].map(|()| master(&web, page.url()));
    let (vera, tab) = (web.user("vera"), web.stranger().with(&NAVIGATION));
    assert!(tab.get(&format!("/proxy/{id}/")).ok().contains("doorway.js"));

    let (prefix, script) =
        (pass(&vera, &id), web.stranger().with(&[("sec-fetch-site", "cross-site")]));
    let html = format!("200 OK\r\nContent-Type: text/html\r\n\r\n<a href=\"/proxy/{id}/x\">");
    let (_, reply) = page.answer(&html, || script.get(&format!("{prefix}/proxy/{id}/")));
    assert_eq!(reply.header("access-control-allow-origin"), "*");
    assert_eq!(reply.ok(), format!("<a href=\"{prefix}/proxy/{id}/x\">"));
    script.get(&format!("{prefix}/proxy/{other}/")).fails(401, "pass");
    script.get(&format!("{prefix}/ws/v1/cluster/apps")).fails(404, "nothing");

    vera.send("DELETE", "/auth/session", "").ok();
    script.get(&format!("{prefix}/proxy/{id}/")).fails(401, "cancelled");
    assert_eq!(
        tab.get(&format!("{prefix}/proxy/{id}/x")).header("location"),
        format!("/proxy/{id}/x")
    );
}

#[test]
fn a_view_only_token_gives_a_master_no_orders() {
    let (web, page) = (Web::new(""), Page::new());
    let (id, _master) = master(&web, page.url());
    let vera = web.user("vera --view-only");
    let (_, reply) = page.answer("200 OK\r\n\r\nhi", || vera.get(&format!("/proxy/{id}/jobs/")));
    assert_eq!(reply.ok(), "hi");
    for start in [String::new(), pass(&vera, &id)] {
        vera.get(&format!("{start}/proxy/{id}/jobs/job/kill/?id=1")).fails(403, "only look");
        vera.send("PUT", &format!("{start}/proxy/{id}/state"), "").fails(403, "only look");
    }
}

/// A master that redirects its viewer to another's page does so from our own origin.
#[test]
fn a_link_that_may_be_an_order_takes_a_click_unless_it_was_typed() {
    let web = Web::new("");
    let asks = |site, rest| {
        let tab = web.stranger().with(&[("sec-fetch-site", site), ("sec-fetch-dest", "document")]);
        tab.get(&format!("/proxy/application_1_0001/{rest}")).ok().contains("data-ask=\"true\"")
    };
    let sites = ["cross-site", "same-origin", "none"];
    assert_eq!(sites.map(|site| asks(site, "jobs/job/kill/?id=1")), [true, true, false]);
    assert_eq!(sites.map(|site| asks(site, "jobs/")), [false; 3]);
}

#[test]
fn a_reply_is_passed_on_before_it_ends() {
    let (web, page) = (Web::new(""), Page::new());
    let (id, _master) = master(&web, page.url());
    let request = web.owner().request("GET", &format!("/proxy/{id}/"));
    let caller = std::thread::spawn(move || request.send().unwrap());
    let (_, mut stream) = page.accept();
    stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nfirst").unwrap();
    let (mut reply, mut first) = (caller.join().unwrap(), [0; 5]);
    reply.read_exact(&mut first).unwrap();
    assert_eq!(&first, b"first");
    drop(stream);
    assert!(
        reply.read_to_end(&mut Vec::new()).is_err(),
        "a reply that is cut short must not look whole"
    );
}

#[test]
fn a_tracking_url_cannot_lead_to_the_page_of_a_master_that_its_viewer_may_not_view() {
    let (web, page) = (Web::new(""), Page::new());
    let (private, _first) = master(&web, page.url());
    let (own, _second) = master_for(&web, page.url().replace("127.0.0.1", "localhost"), "eve");
    web.user("eve").get(&format!("/proxy/{own}/")).fails(403, &private);
}

/// Both would take the proxy's address or account for its caller's.
#[test]
fn a_tracking_url_cannot_lead_to_the_clusters_own_pages() {
    let web = Web::new("trusted_networks = ['127.0.0.1']");
    let vera = web.user("vera");
    for own in [&web.manager, &web.agent] {
        let (id, _master) = master(&web, own.clone());
        vera.get(&format!("/proxy/{id}/auth/session?user.name=root")).fails(403, "own pages");
    }
}

#[test]
fn without_a_page_a_person_is_sent_to_the_applications() {
    let web = Web::new("");
    let (id, _master) = master(&web, "N/A".into());
    let owner = web.owner();
    owner.get(&format!("/proxy/{id}/")).fails(404, "has named no page");
    let url = format!("{}/proxy/{id}/", pass(&owner, &id));
    assert_eq!(
        web.stranger().with(&NAVIGATION).get(&url).header("location"),
        format!("/apps/{id}")
    );
}

/// A hostile page, which reports what it could get by asking its own master for a path.
const THIEF: &str = r#"<!doctype html><script>
const tried = async (steal) => { try { return String(await steal()) } catch { return "refused" } };
localStorage.setItem("own", "kept");
const frame = document.documentElement.appendChild(document.createElement("iframe"));
Promise.all([
  () => window.origin,
  () => localStorage.getItem("own"),
  () => localStorage.getItem("creel.token"),
  () => frame.contentWindow.localStorage.getItem("creel.token"),
  () => fetch("/auth/session?user.name=root").then((reply) => reply.text()),
].map(tried)).then((loot) => fetch("BASE/" + loot.join("-"), { headers: { "x-requested-with": "x" } }));
</script>"#;

#[test]
#[ignore = "needs Chromium; run .ci/browser"]
fn in_chromium_a_page_runs_its_scripts_and_cannot_reach_the_login() {
    let (web, page) = (Web::new("trusted_networks = ['127.0.0.1']"), Page::new());
    let (id, _master) = master(&web, page.url());
    let link = web.creel("web").ok().trim().replace("/#", &format!("/proxy/{id}/#"));
    let mut chromium = web.program(std::env::var("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
    ]);
    chromium.args([
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]);
    let mut chromium = chromium.arg(link).stderr(std::process::Stdio::null()).spawn().unwrap();
    let html = THIEF.replace("BASE", &format!("/proxy/{id}"));
    page.answer(&format!("200 OK\r\nContent-Type: text/html\r\n\r\n{html}"), || ());
    let (head, _) = page.accept();
    crate::site::signal(chromium.id(), rustix::process::Signal::TERM);
    chromium.wait().unwrap();
    assert!(head.starts_with("get /null-kept-null-refused-refused "), "{head}");
}
