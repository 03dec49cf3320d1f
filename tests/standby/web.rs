//! A standby's web server, with a real ZooKeeper.

use crate::rig::Rig;
use reqwest::blocking::Client;

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn zookeepers_standby_says_what_it_is_and_sends_callers_to_the_active_manager() {
    let rig = Rig::new();
    let _ = std::sync::Arc::unwrap_or_clone(creel_wire::tls::provider()).install_default();
    let http = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let (http, standby) = (http.build().unwrap(), rig.name(1));
    let get = |path: &str| {
        let request = http.get(format!("http://{standby}{path}"));
        request.header("host", "standby.example").send().unwrap()
    };
    assert!(get("/ws/v1/cluster/info").text().unwrap().contains(r#""haState":"STANDBY""#));
    assert_eq!(get("/cluster").status(), 503);
    let moved = get("/ws/v1/cluster/apps?limit=1");
    assert_eq!(moved.status(), 307);
    assert_eq!(
        moved.headers()["location"],
        format!("https://{}/ws/v1/cluster/apps?limit=1", rig.name(0))
    );
}
