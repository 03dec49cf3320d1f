//! Who a caller is: links, tokens and bare names.

use crate::rig::{API, Web, allowing};
use crate::site::{Site, eventually};
use serde_json::json;

fn code(link: &str) -> &str {
    link.split_once("/#login=").unwrap().1.split_whitespace().next().unwrap()
}

fn redeem(web: &Web, code: &str) -> String {
    web.holding(code).send("POST", "/auth/login", "").json()["token"].as_str().unwrap().into()
}

#[test]
fn a_link_logs_its_user_in_once_and_does_nothing_else() {
    let web = Web::new("");
    let log =
        eventually("the hint", || Some(web.read("up.log")).filter(|it| it.contains("a link")));
    assert!(!log.contains("#login"), "others may read a log");
    let (you, link) = (web.creel("whoami").ok(), web.creel("web").ok());
    assert!(link.starts_with(&format!("{}/#login=", web.manager)));
    web.holding(code(&link)).get(&format!("{API}/apps")).fails(403, "only log a browser in");
    let token = redeem(&web, code(&link));
    web.holding(code(&link)).send("POST", "/auth/login", "").fails(401, "expired");
    web.holding(code(&link)).get("/auth/session").fails(401, "expired");

    let browser = web.holding(&token);
    let session = browser.get("/auth/session");
    assert_eq!(session.header("set-cookie"), "");
    assert_eq!(session.json()["user"], you.trim());
    assert!(!(web.read("up.log") + &web.read("cluster/audit.log")).contains(&token));
    browser.send("DELETE", "/auth/session", "").ok();
    browser.get("/auth/session").fails(401, "cancelled");
}

#[test]
fn a_pasted_token_is_traded_for_one_that_ends_with_it() {
    let web = Web::new("");
    let issued = web.creel("admin token --user ann --json").json();
    let browser = web.holding(&redeem(&web, issued["token"].as_str().unwrap()));
    assert_eq!(browser.api("/userinfo")["requestedUser"], "ann");
    web.creel(&format!("token cancel {}", issued["id"])).ok();
    browser.get("/auth/session").fails(401, "cancelled");
}

/// Another user could have had the port meanwhile.
#[test]
fn without_tls_a_browsers_login_ends_with_the_manager() {
    let first = Web::new("");
    let browser = redeem(&first, code(&first.creel("web").ok()));
    let program = first.creel("token new --bearer").ok();
    let site = Site::new();
    std::fs::create_dir(site.dir()).unwrap();
    std::fs::copy(first.dir().join("manager.state"), site.dir().join("manager.state")).unwrap();
    drop(first);
    let second = Web::at(site, "");
    second.holding(program.trim()).get("/auth/session").ok();
    second.holding(&browser).get("/auth/session").fails(401, "cancelled");
}

#[test]
fn a_view_only_token_and_a_nodes_link_change_nothing() {
    let web = Web::new("");
    let ann = web.user("ann");
    let [id, container] = web.owner().start(allowing("MODIFY_APP", "ann"));
    let fragment =
        ann.send("POST", "/auth/node-link", "").json()["fragment"].as_str().unwrap().to_owned();
    let link = web.holding(code(&format!("/{fragment}")));
    let at_node = link.send("POST", &format!("{}/auth/login", web.agent), "").json();
    for viewer in [web.user("ann --view-only"), web.holding(at_node["token"].as_str().unwrap())] {
        assert_eq!(viewer.get("/auth/session").json(), json!({"user": "ann", "view_only": true}));
        viewer.get(&format!("{}/ws/v1/node/containers/{container}/logs/stdout", web.agent)).ok();
        viewer
            .put(&format!("/apps/{id}/state"), json!({"state": "KILLED"}))
            .fails(403, "only look");
        viewer.post("/apps/new-application", json!({})).fails(403, "only look");
        viewer.send("POST", "/auth/login", "").fails(403, "only look");
    }
}

#[test]
fn a_bare_name_counts_only_from_a_trusted_network() {
    let web = Web::new("");
    let [manager, agent] = [&web.manager, &web.agent].map(|at| format!("{at}/auth/session"));
    for url in [&manager, &agent] {
        web.stranger().get(url).fails(401, "creel web");
        web.holding("nonsense").get(url).fails(401, "a token starts with");
        web.stranger().get(&format!("{url}?user.name=ann")).fails(401, "trusted_networks");
    }
    drop(web);
    let web = Web::new("trusted_networks = ['127.0.0.1']");
    for url in [&web.manager, &web.agent].map(|at| format!("{at}/auth/session")) {
        assert_eq!(web.stranger().get(&format!("{url}?user.name=ann")).json()["user"], "ann");
        // Hadoop's own client names itself only in its first request.
        let cookie = web
            .stranger()
            .send("OPTIONS", &format!("{url}?user.name=bob"), "")
            .header("set-cookie");
        let hadoop = web.stranger().with(&[("cookie", cookie.split(';').next().unwrap())]);
        assert_eq!(hadoop.get(&url).json()["user"], "bob");
        hadoop.with(&[("sec-fetch-site", "none")]).get(&url).fails(401, "needs a login");
    }
}

#[test]
fn only_a_proxy_user_acts_for_another() {
    let web = Web::new("[proxies.hue]\nusers = ['ann']\nhosts = ['127.0.0.1']");
    assert_eq!(web.user("hue").api("/userinfo?doAs=ann")["requestedUser"], "ann");
    web.user("bob").get(&format!("{API}/userinfo?doAs=ann")).fails(403, "may not act for");
}

#[test]
fn an_encrypted_cluster_serves_only_https() {
    let web = Web::new("tls = true");
    assert!(web.creel("web").ok().starts_with("https://"));
    let ann = web.user("ann");
    let [_, container] = web.owner().start(allowing("VIEW_APP", "ann"));
    let logs = format!("{}/ws/v1/node/containers/{container}/logs", web.agent);
    ann.get(&logs).ok();
    web.stranger().get(&logs).ok();
    for url in [format!("{}/cluster?a=b", web.manager), logs] {
        let plain = url.replace("https:", "http:");
        assert_eq!(web.stranger().get(&plain).header("location"), url);
        ann.get(&plain).fails(400, "https://");
    }
}
