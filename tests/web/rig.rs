//! A cluster, and callers of its web servers.

use crate::cluster::Cluster;
use crate::site::{Site, eventually};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use reqwest::{Method, redirect::Policy};
use serde_json::{Value, json};

pub const API: &str = "/ws/v1/cluster";
/// What a browser sends when it opens a page.
pub const NAVIGATION: [(&str, &str); 2] =
    [("sec-fetch-site", "none"), ("sec-fetch-dest", "document")];

/// The keys of a submission that give one user `VIEW_APP` or `MODIFY_APP`.
pub fn allowing(right: &str, user: &str) -> Value {
    json!({"am-container-spec": {"application-acls": {"entry": [{"key": right, "value": user}]}}})
}

pub struct Web {
    cluster: Cluster,
    /// As `SCHEME://HOST:PORT`.
    pub manager: String,
    pub agent: String,
    http: Client,
}

impl std::ops::Deref for Web {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Web {
    /// With one node. `config` starts inside `[manager]`.
    pub fn new(config: &str) -> Self {
        Self::at(Site::new(), &format!("[manager]\n{config}"))
    }

    pub fn at(site: Site, config: &str) -> Self {
        let cluster = Cluster::at(site, 1, 1, config);
        let mut client = cluster.client();
        let (agent, welcome) = (client.nodes().unwrap()[0].contact.address, client.welcome());
        let scheme = if welcome.trust.is_encrypted() { "https" } else { "http" };
        let [manager, agent] =
            [welcome.address.unwrap(), agent].map(|at| format!("{scheme}://{at}"));
        let _ = std::sync::Arc::unwrap_or_clone(creel_wire::tls::provider()).install_default();
        // The certificates name roles, and not addresses.
        let http = Client::builder()
            .no_proxy()
            .redirect(Policy::none())
            .tls_danger_accept_invalid_certs(true);
        Self { cluster, manager, agent, http: http.timeout(crate::site::PATIENCE).build().unwrap() }
    }

    pub fn stranger(&self) -> Caller<'_> {
        Caller { web: self, headers: Vec::new() }
    }

    pub fn holding(&self, token: &str) -> Caller<'_> {
        self.stranger().with(&[("authorization", &format!("Bearer {token}"))])
    }

    /// With a token from `creel admin token --user NAME`, after which `name` may have more flags.
    pub fn user(&self, name: &str) -> Caller<'_> {
        self.holding(self.creel(&format!("admin token --bearer --user {name}")).ok().trim())
    }

    /// Whoever runs the cluster, and so is sure to have an account on its node.
    pub fn owner(&self) -> Caller<'_> {
        self.holding(self.creel("token new --bearer").ok().trim())
    }
}

#[derive(Clone)]
pub struct Caller<'a> {
    web: &'a Web,
    headers: Vec<(String, String)>,
}

impl Caller<'_> {
    pub fn with(&self, headers: &[(&str, &str)]) -> Self {
        let more = headers.iter().map(|&(name, value)| (name.into(), value.into()));
        Self { web: self.web, headers: self.headers.iter().cloned().chain(more).collect() }
    }

    /// A path alone is the manager's.
    pub fn request(&self, method: &str, to: &str) -> RequestBuilder {
        let url = if to.starts_with('/') { self.web.manager.clone() + to } else { to.into() };
        let request = self.web.http.request(method.parse::<Method>().unwrap(), url);
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    pub fn send(&self, method: &str, to: &str, body: impl ToString) -> Reply {
        let reply = self.request(method, to).body(body.to_string()).send().unwrap();
        Reply {
            status: reply.status().into(),
            headers: reply.headers().clone(),
            text: reply.text().unwrap(),
        }
    }

    pub fn get(&self, to: &str) -> Reply {
        self.send("GET", to, "")
    }

    /// What a path beneath `/ws/v1/cluster` gives.
    #[track_caller]
    pub fn api(&self, path: &str) -> Value {
        self.get(&format!("{API}{path}")).json()
    }

    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.send("PUT", &format!("{API}{path}"), body)
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", &format!("{API}{path}"), body)
    }

    pub fn new_id(&self) -> String {
        self.post("/apps/new-application", json!({})).json()["application-id"]
            .as_str()
            .unwrap()
            .into()
    }

    /// Submits a master that runs this command, with any more keys, and gives its id.
    #[track_caller]
    pub fn submit(&self, command: &str, more: Value) -> String {
        let (id, mut body) = (self.new_id(), more);
        body["application-id"] = id.clone().into();
        body["am-container-spec"]["commands"] = json!({ "command": command });
        body["resource"] = json!({ "memory": 1024, "vCores": 1 });
        let reply = self.post("/apps", body);
        assert_eq!((reply.status, &*reply.text), (202, ""));
        assert_eq!(reply.header("location"), format!("{}{API}/apps/{id}", self.web.manager));
        id
    }

    /// Submits a master that prints `hello` and stays. Gives its id and its container's, once it runs.
    pub fn start(&self, more: Value) -> [String; 2] {
        let mark = self.web.path(format!("started-{}", self.new_id()));
        let id = self
            .submit(&format!("echo hello ><LOG_DIR>/stdout; touch {mark:?}; exec sleep 600"), more);
        eventually("the master", || mark.exists().then_some(()));
        let container = eventually("its report", || {
            let attempts = self.api(&format!("/apps/{id}/appattempts"));
            let attempt = &attempts["appAttempts"]["appAttempt"][0];
            (attempt["nodeId"] != "").then(|| attempt["containerId"].as_str().unwrap().to_owned())
        });
        [id, container]
    }

    #[track_caller]
    pub fn kill(&self, id: &str) {
        let kill = || self.put(&format!("/apps/{id}/state"), json!({ "state": "KILLED" }));
        assert_eq!(
            eventually("the kill", || Some(kill()).filter(|it| it.status != 202)).json()["state"],
            "KILLED"
        );
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 200, "{self:?}");
        self.text
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// All its values, with commas between.
    pub fn header(&self, name: &str) -> String {
        Vec::from_iter(self.headers.get_all(name).iter().map(|it| it.to_str().unwrap())).join(", ")
    }

    #[track_caller]
    pub fn fails(self, status: u16, words: &str) {
        assert!(self.status == status && self.text.contains(words), "{status} {words}: {self:?}");
    }
}
