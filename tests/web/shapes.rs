//! Replies have the keys and types that YARN 3.5.0's had, which `yarn_shapes.json` records.

use crate::rig::{API, Web};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The capacity scheduler's settings that Creel has nothing like. `docs/rest.md` lists them too.
const LEFT_OUT: &str = "queueCapacityVectorInfo queueAcls health creationMethod leafQueueTemplate \
    autoCreateChildQueueEnabled autoCreationEligibility autoQueueTemplateProperties \
    autoQueueParentTemplateProperties autoQueueLeafTemplateProperties isAutoCreatedLeafQueue \
    defaultPriority maxApplicationLifetime defaultApplicationLifetime";

fn yarns(name: &str) -> BTreeSet<String> {
    let all: Value = serde_json::from_str(include_str!("yarn_shapes.json")).unwrap();
    let mut lines = BTreeSet::new();
    walk(&all[name], String::new(), &mut |path, kind| match kind.as_str().unwrap() {
        "amount" => lines.extend(yarns("amount").iter().map(|rest| format!("{path}{rest}"))),
        kind => drop(lines.insert(format!("{path}: {kind}"))),
    });
    lines
}

fn ours(reply: &Value) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    walk(reply, String::new(), &mut |path, value| {
        let kind = match value {
            Value::Bool(_) => "switch",
            Value::String(_) => "text",
            Value::Number(number) if number.is_f64() => "real",
            Value::Number(_) => "integer",
            _ => "null",
        };
        lines.insert(format!("{path}: {kind}"));
    });
    lines
}

fn walk(value: &Value, path: String, leaf: &mut dyn FnMut(&str, &Value)) {
    match value {
        Value::Object(keys) => {
            keys.iter().for_each(|(key, value)| walk(value, format!("{path}/{key}"), leaf))
        }
        Value::Array(items) => items.iter().for_each(|item| walk(item, format!("{path}[]"), leaf)),
        value => leaf(&path, value),
    }
}

#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn has_all(&mut self, name: &str, reply: &Value) {
        let is_left_out = |line: &&String| {
            line.split(['/', ':']).any(|key| LEFT_OUT.split_whitespace().any(|it| it == key))
        };
        let (yarns, ours) = (yarns(name), ours(reply));
        let missing = yarns.difference(&ours).filter(|line| !is_left_out(line));
        self.0.extend(missing.map(|line| format!("{name} lacks {line}")));
    }

    fn has_only(&mut self, name: &str, reply: &Value) {
        self.0
            .extend(ours(reply).difference(&yarns(name)).map(|line| format!("{name} adds {line}")));
    }

    fn same(&mut self, name: &str, reply: &Value) {
        self.has_all(name, reply);
        self.has_only(name, reply);
    }
}

#[test]
fn every_reply_has_yarns_keys_and_types() {
    let web = Web::new(
        "[queues.default]\nlabels = ['*']\n[queues.team]\nlabels = ['*']\n[queues.team.a]",
    );
    let (owner, mut found) = (web.owner(), Differences::default());
    let [id, container] = owner.start(json!({}));
    for name in ["info", "metrics", "userinfo", "appstatistics"] {
        found.same(name, &owner.api(&format!("/{name}")));
    }
    for name in ["appattempts", "state", "queue", "priority", "timeouts"] {
        found.same(name, &owner.api(&format!("/apps/{id}/{name}")));
    }
    found.same("timeout", &owner.api(&format!("/apps/{id}/timeouts/LIFETIME")));
    found.same("new_application", &owner.post("/apps/new-application", json!({})).json());
    found.same("app", &owner.api(&format!("/apps/{id}")));
    found.same("app", &json!({ "app": owner.api("/apps")["apps"]["app"][0] }));
    let containers = format!(
        "/apps/{id}/appattempts/{}_000001/containers",
        id.replace("application", "appattempt")
    );
    found.same("container", &owner.api(&format!("{containers}/{container}")));
    found.same("container", &json!({ "container": owner.api(&containers)["container"][0] }));
    found.same("error", &serde_json::from_str(&owner.get(&format!("{API}/apps/x")).text).unwrap());

    let node = &owner.api("/nodes")["nodes"]["node"][0];
    let path = format!("/nodes/{}", node["id"].as_str().unwrap());
    found.same("node", &json!({ "node": node }));
    found.same("node", &owner.api(&path));
    let size = json!({"resource": {"memory": 2048, "vCores": 2}, "overCommitTimeout": -1});
    found.same("resource", &owner.post(&format!("{path}/resource"), size).json());

    let root = &owner.api("/scheduler")["scheduler"]["schedulerInfo"];
    found.has_all("root_queue", root);
    found.same("leaf_queue", &root["queues"]["queue"][0]);
    found.has_all("parent_queue", &root["queues"]["queue"][1]);

    let at_node = |path: &str| owner.get(&format!("{}/ws/v1/node{path}", web.agent)).json();
    found.same("node_info", &at_node("/info"));
    found.same("node_app", &at_node(&format!("/apps/{id}")));
    found.same("node_container", &at_node(&format!("/containers/{container}")));
    found.same(
        "container_logs",
        &at_node(&format!("/containers/{container}/logs"))["containerLogsInfo"][0],
    );

    let bean = |at: &str, name: &str| {
        owner.get(&format!("{at}/jmx?qry=Hadoop:service=*,name={name}")).json()
    };
    for name in
        ["ClusterMetrics", "QueueMetrics,q0=root", "RMNMInfo", "RMInfo", "NodeManagerMetrics"]
    {
        let at = if name.starts_with("Node") { &web.agent } else { &web.manager };
        found.has_only(name, &bean(at, name)["beans"][0]);
    }

    owner.kill(&id);
    found.same("ended_app", &owner.api(&format!("/apps/{id}")));
    assert_eq!(found.0, [""; 0]);
}
