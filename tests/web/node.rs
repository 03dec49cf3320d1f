//! `/ws/v1/node`, whose agent asks the manager about each caller.

use crate::rig::{API, NAVIGATION, Web, allowing};
use serde_json::json;

#[test]
fn an_agent_lists_what_it_holds_and_shows_logs_only_to_viewers() {
    let web = Web::new("");
    let (ann, bob) = (web.user("ann"), web.user("bob"));
    let url = |path: &str| format!("{}/ws/v1/node{path}", web.agent);
    assert_eq!(bob.get(&url("/containers")).json(), json!({"containers": {}}));
    let [id, container] = web.owner().start(allowing("VIEW_APP", "ann"));
    let user = web.app(&id).user;
    let app = json!({"id": id, "state": "RUNNING", "user": user, "containerids": [container]});
    assert_eq!(bob.get(&url("/apps")).json(), json!({"apps": {"app": [app]}}));
    for query in ["user=bob", "state=FINISHED"] {
        assert_eq!(bob.get(&url(&format!("/apps?{query}"))).json(), json!({"apps": {}}));
    }
    let held = &bob.get(&url("/containers")).json()["containers"]["container"][0];
    assert_eq!(held["totalMemoryNeededMB"], 1024);
    assert_eq!(held["nodeId"], bob.api("/nodes")["nodes"]["node"][0]["id"]);
    assert!(bob.get(&url("/auxiliaryservices")).ok().contains("mapreduce_shuffle"));
    bob.get(&url("/containers/container_1_0001_01_000001")).fails(404, "not on this node");

    let log = url(&format!("/containers/{container}/logs/stdout"));
    for query in ["", "?size="] {
        assert!(ann.get(&format!("{log}{query}")).ok().contains("LogContents:\nhello\n"));
    }
    bob.get(&log).fails(403, "may not read the logs");
    assert_eq!(
        bob.get(&url(&format!("/containers/{container}"))).json()["container"]["containerLogFiles"],
        json!([])
    );

    let link = held["containerLogsLink"].as_str().unwrap().replace("localhost", "127.0.0.1");
    let page = web.stranger().with(&NAVIGATION).get(&link).header("location");
    assert_eq!(page, format!("{}/node/containerlogs/{container}/{user}", web.manager));
}

#[test]
fn the_kernel_names_only_a_program_that_reads_logs() {
    let web = Web::new("");
    let [id, container] = web.owner().start(json!({}));
    let log = format!("{}/ws/v1/node/containers/{container}/logs/stdout", web.agent);
    for url in [log, format!("{API}/apps/{id}/appattempts")] {
        web.stranger().send("OPTIONS", &url, "").ok();
        web.stranger().get(&url).ok();
        for mark in [
            ("sec-fetch-site", "none"),
            ("user-agent", "Mozilla/5.0"),
            ("x-forwarded-for", "192.0.2.1"),
        ] {
            web.stranger().with(&[mark]).get(&url).fails(401, "needs a login");
        }
    }
    for url in [format!("{}/ws/v1/node/containers", web.agent), format!("{API}/apps/{id}")] {
        web.stranger().get(&url).fails(401, "needs a login");
    }
}
