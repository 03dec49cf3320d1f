//! Metrics, probes and profiles, and `creel bench` on a cluster that is in service.

use crate::cluster::Cluster;
use crate::site::{Site, eventually, finish, signal};
use creel_wire::client::{AppState, ListQueues, Submit};
use creel_wire::metrics::{GetHistory, GetTotals};
use creel_wire::profile::GetProfile;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Stdio};

on_one_shard_and_four! {
    metrics_and_the_profile_count_what_has_happened,
    a_bench_on_a_running_manager_leaves_nothing_behind,
}

const BENCH: &str = "bench --running --nodes 40 --organisations 2 --teams 2 --apps 3 --pending 200";

/// The status and the body.
fn get(address: SocketAddr, path: &str, token: &str) -> (u16, String) {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    let login =
        if token.is_empty() { token.into() } else { format!("Authorization: Bearer {token}\r\n") };
    let request = format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n{login}\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
}

/// The manager's and the first agent's.
fn addresses(cluster: &Cluster) -> [SocketAddr; 2] {
    let mut client = cluster.client();
    [client.welcome().address.unwrap(), client.nodes().unwrap()[0].contact.address]
}

fn token(cluster: &Cluster) -> String {
    cluster.creel("token new --view-only --bearer").ok().trim().into()
}

/// By name and labels, without the prefix.
fn scrape(address: SocketAddr, token: &str) -> HashMap<String, f64> {
    let (status, text) = get(address, "/metrics", token);
    assert_eq!(status, 200, "{text}");
    let series = text.lines().filter_map(|line| line.strip_prefix("creel_")?.rsplit_once(' '));
    series.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
}

fn metrics_and_the_profile_count_what_has_happened(shards: u16) {
    let cluster = Cluster::with_config(shards, 1, "[queues.default]\nmaximum = '100%'");
    cluster.run("-n 5", "true").ok();
    cluster.hold("a", "-n 3 --mem 1G", 2);
    cluster.await_ask("last");
    let ([manager, agent], token) = (addresses(&cluster), token(&cluster));
    let (manager, agent) = (scrape(manager, &token), scrape(agent, &token));
    let of_shards = |name: &str| {
        (0..shards).map(|shard| manager[&format!("shard_{name}{{shard=\"{shard}\"}}")]).sum::<f64>()
    };
    // Each job has a master too.
    let counters = ["asks_total", "grants_total", "wait_seconds_count", "ends_total", "nodes"];
    assert_eq!(counters.map(of_shards), [10.0, 9.0, 9.0, 6.0, 1.0]);
    for (metrics, name, value) in [
        (&manager, "manager_active", 1.0),
        (&manager, "nodes{state=\"running\"}", 1.0),
        (&manager, "apps{state=\"running\"}", 1.0),
        (&manager, "apps_ended_total{state=\"succeeded\"}", 1.0),
        (&manager, "apps_submitted_total", 2.0),
        (&manager, "containers", 3.0),
        (&manager, "used_cores", 2.0),
        (&manager, "capacity_memory_bytes", 4.0 * f64::from(1 << 30)),
        (&manager, "queue_pending_containers{queue=\"root.default\"}", 1.0),
        (&manager, "queue_maximum_cores{queue=\"root.default\"}", 2.0),
        (&agent, "agent_joined", 1.0),
        (&agent, "agent_containers{state=\"running\"}", 3.0),
        (&agent, "agent_containers_ended_total{outcome=\"succeeded\"}", 6.0),
        (&agent, "agent_used_cores", 2.0),
    ] {
        assert_eq!(metrics.get(name), Some(&value), "{name}");
    }

    let profile = cluster.creel("profile --total --json").json();
    let sum = |of: fn(&Value) -> f64| profile.as_array().unwrap().iter().map(of).sum::<f64>();
    assert_eq!(sum(|shard| shard["counts"]["grants"].as_f64().unwrap()), 9.0);
    let whole = sum(|it| it["phases"].as_object().unwrap().values().flat_map(Value::as_f64).sum());
    assert!((whole - f64::from(shards)).abs() < 1e-6, "{profile}");
    assert!(cluster.creel("profile").ok().contains("From ask to grant\nSHARD  P50"));
    let sample = eventually("a sample of the held job", || {
        cluster
            .client()
            .call(GetHistory::default())
            .unwrap()
            .pop()
            .filter(|it| it.containers == 3 && it.pending == 1)
    });
    assert_eq!((sample.used[1], sample.capacity[1]), (2000, 2000));

    let ids = |options: &str| {
        let apps = cluster.creel(&format!("apps --json {options}")).json();
        Vec::from_iter(apps.as_array().unwrap().iter().map(|app| app["state"].clone()))
    };
    for options in ["--state running", "-n 1", "NM_HOST -q default"] {
        assert_eq!(ids(options), ["running"], "{options}");
    }
    cluster.creel("apps --state done").fails(2, &["done", "succeeded"]);
}

#[test]
fn metrics_need_a_login_and_probes_say_only_yes_or_no() {
    let site = Site::new();
    let fault = site.path("fault");
    fs::write(&fault, "").unwrap();
    let config = format!("[agent.health]\ninterval = '50ms'\nscripts = [['/bin/cat', {fault:?}]]");
    let cluster = Cluster::at(site, 1, 1, &config);
    let [manager, agent] = addresses(&cluster);
    for address in [manager, agent] {
        assert_eq!([get(address, "/metrics", "").0, get(address, "/metrics", "guess").0], [401; 2]);
        for probe in ["/healthz", "/readyz"] {
            assert_eq!(get(address, probe, ""), (200, "ok\n".into()));
        }
    }
    fs::write(cluster.path("fault"), "ERROR a private reason\n").unwrap();
    let unready =
        eventually("the fault", || Some(get(agent, "/readyz", "")).filter(|it| it.0 != 200));
    assert_eq!((unready, get(agent, "/healthz", "").0), ((503, "no\n".into()), 200));
    assert_eq!(scrape(agent, &token(&cluster))["agent_healthy"], 0.0);
}

#[test]
fn an_idle_shard_wakes_only_to_be_asked() {
    let cluster = Cluster::new(1, 1);
    let mut client = cluster.client();
    let mut profile = || client.call(GetProfile {}).unwrap().remove(0).total;
    // Past whatever the node's join has set going, and then past the end of a tick of the history.
    let first = eventually("a second", || Some(profile()).filter(|it| it.seconds() > 1.0));
    let mut looks = 0;
    let last = eventually("three more", || {
        looks += 1;
        Some(profile()).filter(|it| it.seconds() > first.seconds() + 3.0)
    });
    assert!(last.since(&first).turns.count() <= looks + 1, "{looks} looks, {last:?}");
}

fn assert_no_trace_of_a_bench(cluster: &Cluster, apps: usize) {
    assert_eq!(cluster.creel("nodes --json").json().as_array().unwrap().len(), 1);
    assert_eq!(cluster.creel("apps --json").json().as_array().unwrap().len(), apps);
    let totals = cluster.client().call(GetTotals {}).unwrap();
    assert_eq!((totals.nodes.len(), totals.capacity[1]), (1, 2000));
    assert!(!totals.ended.contains_key(&AppState::Killed));
    cluster.assert_idle();
}

/// One that is measuring, and would go on for long.
fn start_bench(cluster: &Cluster) -> Child {
    let grants = || cluster.client().call(GetTotals {}).unwrap().grants;
    let (before, bench) = (grants(), cluster.command(&format!("{BENCH} --seconds 300")).spawn());
    eventually("the bench's grants", || (grants() > before).then_some(()));
    bench.unwrap()
}

fn a_bench_on_a_running_manager_leaves_nothing_behind(shards: u16) {
    let cluster = Cluster::with_config(shards, 1, "[manager]\nmax_finished_apps = 3");
    cluster.hold("a", "", 1);
    cluster.creel(BENCH).fails(1, &["not idle"]);
    cluster.let_go("a");
    cluster.creel("wait 1").ok();

    let report = cluster.creel(&format!("{BENCH} --seconds 0.05 --json")).json();
    let shown = json!([report["mode"], report["shards"], report["audit"]]);
    assert_eq!(shown, json!(["running", shards, "clean"]));
    cluster.creel(&format!("{BENCH} -q absent")).fails(1, &["absent"]);
    let bench = start_bench(&cluster);
    signal(bench.id(), Signal::INT);
    finish(bench).fails(1, &["interrupted"]);
    assert_eq!(cluster.app("last").id.number, 1);
    assert_no_trace_of_a_bench(&cluster, 1);

    let bench = start_bench(&cluster);
    let own = cluster.credentials();
    finish(bench).fails(1, &["gave way"]);
    creel_client::Master::connect(own).unwrap().unregister(0, "").unwrap();
    assert_eq!(cluster.run("-n 6", "echo $NM_HOST").ok(), "n\n".repeat(6));
    assert_no_trace_of_a_bench(&cluster, 3);
}

#[test]
fn a_benchs_nodes_take_no_other_work_and_go_even_if_it_is_killed() {
    let config = "[manager]\nheartbeat = '200ms'\nnode_expiry = '5s'\nmaster_expiry = '5s'";
    let cluster = Cluster::with_config(1, 1, config);
    let mut bench = start_bench(&cluster);
    bench.kill().and_then(|()| bench.wait()).unwrap();
    assert_eq!(cluster.run("-n 6", "echo $NM_HOST").ok(), "n\n".repeat(6));
    cluster.run("--label creel-bench", "true").fails(125, &["kept for `creel bench`"]);
    let route = creel_wire::route::Route::find(&cluster.dir(), creel_wire::login::Role::User);
    let mut ann =
        creel_client::Client::connect_by(route.unwrap().acting_for(Some("ann".into()))).unwrap();
    let refusal = ann.call(Submit { label: Some("creel-bench".into()), ..Submit::default() });
    assert!(refusal.unwrap_err().to_string().contains("neither the manager's user nor root"));
    eventually("the bench's nodes and applications to expire", || {
        let mut client = cluster.client();
        (client.nodes().unwrap().len() == 1 && client.call(ListQueues {}).unwrap()[0].apps == 0)
            .then_some(())
    });
    assert_no_trace_of_a_bench(&cluster, 1);
}

/// It uses the settings that the manual gives, on an encrypted cluster.
#[test]
#[ignore = "needs Prometheus; run .ci/prometheus"]
fn prometheus_scrapes_a_manager_and_an_agent_and_promtool_finds_no_fault() {
    let config = "[manager]\ntls = true\n[queues.default]\nmaximum = '50%'";
    let cluster = Cluster::with_config(2, 1, config);
    cluster.run("", "true").ok();
    let [manager, agent] = addresses(&cluster).map(|address| address.to_string());
    fs::write(cluster.path("creel.token"), token(&cluster)).unwrap();
    fs::write(cluster.path("creel.pem"), cluster.creel("authority").ok()).unwrap();
    let manual = include_str!("../../docs/monitoring.md").split_once("```yaml\n").unwrap().1;
    let settings = manual.split_once("```").unwrap().0;
    let settings =
        settings.replace("m1:7400, m2:7400", &manager).replace("n1:7401, n2:7401", &agent);
    assert_eq!(settings.matches("127.0.0.1").count(), 2, "{settings}");
    fs::write(
        cluster.path("prometheus.yml"),
        format!("global: {{scrape_interval: 1s}}\n{settings}"),
    )
    .unwrap();

    for (address, name) in [(&manager, "manager"), (&agent, "node")] {
        let (port, name) = (address.rsplit_once(':').unwrap().1, format!("{name}.creel.internal"));
        let script = format!(
            "curl -fsS --noproxy '*' --cacert creel.pem --resolve {name}:{port}:127.0.0.1 -o scraped \
             --oauth2-bearer $(cat creel.token) https://{name}:{port}/metrics && promtool check metrics <scraped"
        );
        finish(cluster.program("sh").args(["-c", &script]).spawn().unwrap()).ok();
    }

    let mut command = cluster.program("prometheus");
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        "--web.listen-address=127.0.0.1:0",
    ]);
    let log = fs::File::create(cluster.path("prometheus.log")).unwrap();
    let _server = Server(command.stdout(Stdio::null()).stderr(log).spawn().unwrap());
    let address = eventually("Prometheus", || {
        let log = cluster.read("prometheus.log");
        log.split_once("msg=\"Listening on\" address=")?.1.split_once('\n')?.0.parse().ok()
    });
    for (query, value) in [("sum(creel_shard_grants_total)", "2"), ("creel_agent_joined", "1")] {
        let found = eventually(query, || {
            let (_, body) = get(address, &format!("/api/v1/query?query={query}"), "");
            let found = serde_json::from_str::<Value>(&body).ok()?;
            found["data"]["result"][0]["value"][1].as_str().map(String::from)
        });
        assert_eq!(found, value);
    }
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
