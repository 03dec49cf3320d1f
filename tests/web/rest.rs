//! `/ws/v1/cluster`: what its calls do.

use crate::rig::{API, Caller, Web, allowing};
use crate::site::eventually;
use serde_json::{Value, json};
use std::os::unix::fs::MetadataExt;

fn listed(caller: &Caller, query: &str) -> Vec<String> {
    let apps = caller.api(&format!("/apps?{query}"))["apps"]["app"].as_array().cloned();
    apps.into_iter().flatten().map(|app| app["id"].as_str().unwrap().into()).collect()
}

#[test]
fn a_submission_runs_with_its_files_variables_and_secrets() {
    let web = Web::new("");
    let (owner, file) = (web.owner(), web.path("a file"));
    std::fs::write(&file, "content").unwrap();
    let stamp = file.metadata().map(|it| it.mtime() * 1000 + it.mtime_nsec() / 1_000_000).unwrap();
    let resource = json!({
        "resource": format!("file://{}", file.display()).replace(' ', "%20"),
        "type": "FILE", "visibility": "APPLICATION", "size": "7", "timestamp": stamp,
    });
    let spec = json!({
        "local-resources": {"entry": {"key": "in", "value": resource}},
        "environment": {"entry": [{"key": "WORD", "value": "word"}, {"key": "NUMBER", "value": 5}]},
        "service-data": {"entry": {"key": "no_such_service", "value": ""}},
        "credentials": {"tokens": null, "secrets": {"entry": [{"key": "k", "value": "aHVudGVyMg=="}]}},
    });
    let script = "echo $WORD $NUMBER $(cat in) $(grep -ao hunter2 $HADOOP_TOKEN_FILE_LOCATION)";
    let more = json!({"am-container-spec": spec, "max-app-attempts": "1", "unmanaged-AM": "false"});
    let id = owner.submit(&format!("{script} >{:?}", web.path("out")), more);
    assert_eq!(web.await_lines("out", 1), ["word 5 content hunter2"]);
    let app = eventually("its end", || {
        Some(owner.api(&format!("/apps/{id}"))).filter(|it| it["app"]["state"] == "FAILED")
    });
    assert_eq!(app["app"]["finalStatus"], "FAILED");
}

#[test]
fn a_master_may_have_a_label_of_its_own() {
    let web = Web::new("");
    let body = json!({
        "application-id": web.owner().new_id(),
        "am-container-spec": {"commands": {"command": "true"}},
        "resource": {"memory": 1024},
        "am-container-node-label-expression": "absent",
    });
    web.owner().post("/apps", body).fails(400, "absent");
}

#[test]
fn lists_are_filtered_counted_and_censored() {
    let web = Web::new("[queues.default]\n[queues.other]");
    let (ann, bob) = (web.user("ann"), web.user("bob"));
    assert_eq!(ann.get(&format!("{API}/apps")).ok(), r#"{"apps":{}}"#);
    let more = json!({"application-name": "secret", "application-type": "SPARK", "unmanaged-AM": true, "application-tags": {"tag": ["A", "b"]}});
    let first = ann.submit("true", more);
    ann.kill(&first);
    let [second, _] = web.owner().start(json!({"queue": "other"}));
    let later = bob.api(&format!("/apps/{second}"))["app"]["startedTime"].clone();
    let (one, two, both) = (&[&*first][..], &[&*second][..], &[&*second, &*first][..]);
    for (query, ids) in [
        ("", both),
        ("states=killed,ACCEPTED&deSelects=resourceRequests", both),
        ("states=FINISHED&states=killed", one),
        ("state=NEW", &[]),
        ("finalStatus=UNDEFINED", two),
        ("finalStatus=KILLED&limit=1", one),
        ("limit=1", two),
        ("user=ann", one),
        ("queue=other", two),
        ("queue=root.other&user=ann", &[]),
        ("applicationTypes=spark,x", one),
        ("applicationTags=a", one),
        ("name=secret", one),
        (&format!("startedTimeBegin={later}"), two),
        ("finishedTimeBegin=1", one),
    ] {
        assert_eq!(listed(&ann, query), ids, "{query}");
    }
    assert_eq!(listed(&bob, "name=secret"), [""; 0]);
    let seen = bob.get(&format!("{API}/apps/{first}")).ok() + &bob.get(&format!("{API}/apps")).ok();
    assert!(seen.contains("ann") && !seen.contains("secret"), "{seen}");

    let counts =
        &bob.api("/appstatistics?states=killed,accepted&applicationTypes=SPARK")["appStatInfo"];
    let item = |state, count| json!({"state": state, "type": "spark", "count": count});
    assert_eq!(counts["statItem"], json!([item("KILLED", 1), item("ACCEPTED", 0)]));
    let metrics = &bob.api("/metrics")["clusterMetrics"];
    let numbers = ["appsKilled", "appsPending", "allocatedMB", "availableMB", "activeNodes"]
        .map(|key| &metrics[key]);
    assert_eq!(json!(numbers), json!([1, 1, 1024, 3072, 1]));
    let queue = &bob.api("/scheduler")["scheduler"]["schedulerInfo"]["queues"]["queue"][1];
    assert_eq!(
        (&queue["numContainers"], &queue["users"]["user"][0]["username"]),
        (&json!(1), &json!(web.app(&second).user))
    );
    let bean = bob.get("/jmx?get=Hadoop:name=QueueMetrics,q1=other,*::AllocatedMB").json();
    assert_eq!(bean["beans"][0]["AllocatedMB"], 1024);
    assert_eq!(bob.api("/nodes?states=lost"), json!({"nodes": {}}));
}

#[test]
fn only_those_with_the_right_change_an_application() {
    let web = Web::new("[queues.default]\n[queues.other]");
    let (bob, max) = (web.user("bob"), web.user("max"));
    let [id, container] = web.owner().start(allowing("MODIFY_APP", "max"));
    let deadline =
        json!({"timeout": {"type": "LIFETIME", "expiryTime": "2099-01-01T05:30:00.000+0530"}});
    for (part, body, pointer, result) in [
        ("queue", json!({"queue": "other"}), "/queue", "\"root.other\""),
        ("priority", json!({"priority": "3"}), "/priority", "3"),
        ("timeout", deadline, "/timeout/expiryTime", "\"2099-01-01T00:00:00.000+0000"),
    ] {
        let path = format!("/apps/{id}/{part}");
        bob.put(&path, body.clone()).fails(403, "ForbiddenException");
        let changed = max.put(&path, body).json().pointer(pointer).unwrap().to_string();
        assert!(changed.starts_with(result), "{changed}");
    }
    let app = web.app(&id);
    assert_eq!((&*app.queue, app.priority), ("root.other", -3));
    let kill = json!({"state": "KILLED", "diagnostics": "by hand"});
    bob.put(&format!("/apps/{id}/state"), kill.clone()).fails(403, "may not change");
    bob.post(&format!("/containers/{container}/signal/FORCEFUL_SHUTDOWN"), json!({}))
        .fails(403, "may not");
    assert!([200, 202].contains(&max.put(&format!("/apps/{id}/state"), kill).status));
    assert!(web.client().wait(&id).unwrap().diagnostics.contains("by hand"));

    // Once it has ended it keeps what it had, with no error.
    let path = format!("/apps/{id}/priority");
    bob.put(&path, json!({"priority": 4})).fails(403, "may not change");
    assert_eq!(max.put(&path, json!({"priority": 4})).json(), json!({"priority": 3}));
    let later = json!({"type": "LIFETIME", "expiryTime": "2100-01-01T00:00:00.000+0000"});
    let kept = max.put(&format!("/apps/{id}/timeout"), json!({"timeout": later})).json();
    assert!(kept["timeout"]["expiryTime"].as_str().unwrap().starts_with("2099"), "{kept}");
}

#[test]
fn mistakes_get_yarns_statuses_and_name_their_cause() {
    let web = Web::new("");
    let owner = web.owner();
    let [id, _] = owner.start(json!({}));
    for (path, status, words) in [
        ("/apps/last", 400, "BadRequestException"),
        ("/apps/application_1_0009", 404, "NotFoundException"),
        ("/apps?states=foo", 400, "NEW, NEW_SAVING, SUBMITTED"),
        ("/apps?finalStatus=foo", 400, "java.lang.IllegalArgumentException"),
        ("/apps?limit=0", 400, "limit"),
        ("/apps?queue=foo", 400, "no queue"),
        ("/apps?startedTimeBegin=5&startedTimeEnd=2", 400, "startedTimeEnd"),
        ("/nodes/foo", 400, "IllegalArgumentException"),
        ("/nodes/foo:1", 404, "no node"),
        ("/nodes?states=foo", 400, "IllegalArgumentException"),
        ("/reservation/list", 501, "not supported"),
        ("/scheduler-conf/version", 501, "not supported"),
        ("/queues/default/access", 501, "not supported"),
        ("/foo", 404, "nothing"),
    ] {
        owner.get(&format!("{API}{path}")).fails(status, words);
    }
    owner.put(&format!("/apps/{id}/state"), json!({"state": "RUNNING"})).fails(400, "KILLED");
    owner.put(&format!("/apps/{id}/queue"), json!({"queue": "foo"})).fails(400, "foo");
    owner.send("PUT", &format!("{API}/apps/{id}/state"), "{\"sta").fails(400, "EOF");
    owner
        .send("PUT", &format!("{API}/apps/{id}/state"), "\u{feff}{\"state\":\r\n\"accepted\"}")
        .ok();

    let submit = |key: &str, value: Value| {
        let spec = json!({"commands": {"command": "true"}});
        let mut body = json!({"application-id": owner.new_id(), "am-container-spec": spec, "resource": {"memory": 1}});
        body[key] = value;
        owner.post("/apps", body)
    };
    submit("application-id", json!("")).fails(400, "not an id");
    submit("queue", json!("foo")).fails(400, "foo");
    submit("resource", json!({"memory": 1 << 20})).fails(400, "");
    submit("am-container-spec", json!({})).fails(400, "no commands");
    submit("am-container-spec", json!({"environment": {"A": "b"}})).fails(400, "expected `entry`");
    web.stranger().get(&format!("{API}/apps")).fails(401, "AuthorizationException");
    assert_eq!(web.stranger().api("")["clusterInfo"]["haState"], "ACTIVE");
}

#[test]
fn a_delegation_token_is_issued_used_renewed_and_cancelled() {
    let web = Web::new("");
    let (ann, yarn) = (web.user("ann"), web.user("yarn"));
    let issued = ann.post("/delegation-token", json!({"renewer": "yarn/host@REALM"})).json();
    assert_eq!((&issued["owner"], &issued["renewer"]), (&json!("ann"), &json!("yarn")));
    let token = issued["token"].as_str().unwrap();
    let job = web.stranger().with(&[("X-Hadoop-Delegation-Token", token)]);
    assert_eq!(job.api("/userinfo")["requestedUser"], "ann");

    let about = [("Hadoop-YARN-RM-Delegation-Token", token)];
    let renew =
        |caller: &Caller| caller.with(&about).post("/delegation-token/expiration", json!({}));
    renew(&job).fails(403, "cannot renew");
    assert!(renew(&yarn).json()["expiration-time"].as_u64() >= issued["expiration-time"].as_u64());
    ann.with(&about).send("DELETE", &format!("{API}/delegation-token"), "").ok();
    job.get(&format!("{API}/userinfo")).fails(401, "cancelled");
    renew(&yarn).fails(400, "cancelled");
}
