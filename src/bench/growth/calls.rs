//! The calls to a manager, by each interface that has them.

use super::cluster::Cluster;
use super::shape::OPEN;
use super::table::Work::{Same, Tenfold};
use super::table::{Table, has, same};
use crate::bench::bulk::job;
use crate::bench::program::CONFIG;
use anyhow::{Context, Result};
use creel_hadoop::client::messages as rpc;
use creel_hadoop::records::{ContainerLaunchContext, Empty, Resource};
use creel_wire::AppId;
use creel_wire::admin::RefreshQueues;
use creel_wire::client::{AppState, GetApp, ListQueues, Submit};
use creel_wire::why::Reason;
use serde_json::{Value, json};

const API: &str = "/ws/v1/cluster";
/// How each application starts in a list of REST's.
const REST_APP: &str = r#""id":"application_"#;

pub fn by_sdk(both: &mut [Cluster; 2], table: &mut Table) -> Result<()> {
    table.time(
        ("submit", "SDK", Same),
        both,
        |c| Ok(c.sdk.call(Submit { queue: Some(OPEN.into()), ..job() })?),
        |c, submitted| c.has_taken(submitted.app.to_string()),
    )?;
    table.time(
        ("status", "SDK", Same),
        both,
        |c| Ok(c.sdk.call(GetApp { app: c.running[0].to_string() })?),
        |c, app| same((app.id, app.state), (c.running[0], AppState::Running)),
    )?;
    table.time(
        ("why, for room", "SDK", Same),
        both,
        |c| Ok(c.sdk.why(&c.running[0].to_string())?),
        |_, why| same(why.reason, Reason::Full),
    )?;
    table.time(
        ("why, at the gate", "SDK", Same),
        both,
        |c| Ok(c.sdk.why(&c.at_gate.to_string())?),
        |_, why| same(why.reason, Reason::QueueMaxRunning),
    )?;
    table.time(
        ("list apps", "SDK", Tenfold),
        both,
        |c| Ok(c.sdk.apps()?),
        |c, apps| same(apps.len(), c.apps).and(c.outdate_lists()),
    )?;
    table.time(
        ("list queues", "SDK", Tenfold),
        both,
        |c| Ok(c.sdk.call(ListQueues {})?),
        |c, queues| same(queues.len(), c.shape.queues()).and(c.outdate_lists()),
    )?;
    table.time(
        ("refresh", "SDK", Tenfold),
        both,
        |c| Ok(c.sdk.call(RefreshQueues {})?),
        |c, _| c.has_refreshed(),
    )
}

pub fn by_others(both: &mut [Cluster; 2], table: &mut Table) -> Result<()> {
    table.time(
        ("list nodes", "SDK", Tenfold),
        both,
        |c| Ok(c.sdk.nodes()?),
        |c, nodes| same(nodes.len(), c.shape.nodes).and(c.outdate_lists()),
    )?;
    table.time(
        ("status, on every node", "SDK", Tenfold),
        both,
        |c| Ok(c.sdk.call(GetApp { app: c.wide.to_string() })?),
        |c, app| same(app.nodes.len(), c.shape.nodes),
    )?;
    by_cli(both, table)?;
    by_rest(both, table)?;
    by_rpc(both, table)
}

/// Each lets another through the gate. They come last, since they use up those that run.
pub fn kills(both: &mut [Cluster; 2], table: &mut Table) -> Result<()> {
    let kill = |c: &mut Cluster| {
        // Where few hold the whole cluster, the others that run are the next by number.
        let app = c.running.pop_front().context("none runs")?;
        if c.running.is_empty() {
            c.running.push_back(AppId { number: app.number + 1, ..app });
        }
        Ok(c.sdk.kill(&app.to_string())?)
    };
    table.time(("kill", "SDK", Same), both, kill, |_, app| same(app.state, AppState::Killed))
}

type Count = fn(&Cluster) -> usize;

fn by_cli(both: &mut [Cluster; 2], table: &mut Table) -> Result<()> {
    table.time(
        ("submit", "CLI", Same),
        both,
        |c| c.folder.run(&format!("run --detach -q {OPEN} -- true")),
        |c, id| c.has_taken(id.trim().into()),
    )?;
    for (command, mark) in [("status", " running\n"), ("why", "It waits for")] {
        let ask = |c: &mut Cluster| c.folder.run(&format!("{command} {}", c.running[0]));
        let check = |_: &mut _, text: String| same(text.contains(mark), true);
        table.time((command, "CLI", Same), both, ask, check)?;
    }
    let lists: [(_, _, _, _, Count); 6] = [
        ("list 20 apps", Same, "apps -n 20", "\napplication_", |_| 20),
        ("list apps", Tenfold, "apps", "\napplication_", |c| c.apps),
        ("list apps, JSON", Tenfold, "apps --json", r#""id":"#, |c| c.apps),
        ("list nodes", Tenfold, "nodes", " running ", |c| c.shape.nodes),
        ("list nodes, JSON", Tenfold, "nodes --json", r#""name":"#, |c| c.shape.nodes),
        ("list queues", Tenfold, "queues", "\nroot", |c| c.shape.queues()),
    ];
    for (operation, work, command, mark, count) in lists {
        let check = |c: &mut _, text: String| has(&text, mark, count(c)).and(c.outdate_lists());
        table.time((operation, "CLI", work), both, |c| c.folder.run(command), check)?;
    }
    table.time(
        ("refresh", "CLI", Tenfold),
        both,
        |c| c.folder.run("admin refresh-queues"),
        |c, _| c.has_refreshed(),
    )
}

fn by_rest(both: &mut [Cluster; 2], table: &mut Table) -> Result<()> {
    let submit = |c: &mut Cluster| {
        let reserved = c.rest.send("POST", &format!("{API}/apps/new-application"), "")?;
        let id = serde_json::from_str::<Value>(&reserved)?["application-id"].take();
        let job = json!({
            "application-id": id,
            "queue": OPEN,
            "am-container-spec": {"commands": {"command": "true"}},
            "resource": {"memory": 1024, "vCores": 1},
        });
        c.rest.send("POST", &format!("{API}/apps"), &job.to_string())?;
        Ok(serde_json::from_value(id)?)
    };
    table.time(("submit", "REST", Same), both, submit, Cluster::has_taken)?;
    table.time(
        ("status", "REST", Same),
        both,
        |c| c.rest.get(&format!("{API}/apps/{}", c.running[0])),
        |_, text| has(&text, r#""state":"RUNNING""#, 1),
    )?;
    table.time(
        ("status, on every node", "REST", Same),
        both,
        |c| c.rest.get(&format!("{API}/apps/{}", c.wide)),
        |_, text| has(&text, r#""state":"ACCEPTED""#, 1),
    )?;
    table.time(
        ("why, for room", "REST", Same),
        both,
        |c| c.rest.get(&format!("/api/apps/{}", c.running[0])),
        |_, text| has(&text, r#""reason":"full""#, 1),
    )?;
    let lists: [(_, _, _, _, Count); 4] = [
        ("list 100 apps", Same, "apps?limit=100", REST_APP, |_| 100),
        ("list apps", Tenfold, "apps", REST_APP, |c| c.apps),
        ("list nodes", Tenfold, "nodes", r#""nodeHostName""#, |c| c.shape.nodes),
        ("list queues", Tenfold, "scheduler", r#""queuePath""#, |c| c.shape.queues()),
    ];
    for (operation, work, path, mark, count) in lists {
        let check = |c: &mut _, text: String| has(&text, mark, count(c)).and(c.outdate_lists());
        table.time(
            (operation, "REST", work),
            both,
            |c| c.rest.get(&format!("{API}/{path}")),
            check,
        )?;
    }
    Ok(())
}

fn by_rpc(both: &mut [Cluster; 2], table: &mut Table) -> Result<()> {
    let submit = |c: &mut Cluster| {
        let rpc::NewApplication { id, .. } = c.rpc.call("getNewApplication", Empty {})?;
        let context = rpc::SubmissionContext {
            id: Some(id),
            queue: OPEN.into(),
            master: ContainerLaunchContext { command: vec!["true".into()], ..Default::default() },
            resource: Some(Resource::default()),
            ..Default::default()
        };
        let Empty {} = c.rpc.call("submitApplication", rpc::SubmitRequest { context })?;
        Ok(id.native().to_string())
    };
    table.time(("submit", "RPC", Same), both, submit, Cluster::has_taken)?;
    table.time(
        ("status", "RPC", Same),
        both,
        |c| c.rpc.call("getApplicationReport", rpc::AppRequest { id: c.running[0].into() }),
        |_, rpc::OneApp { report }| same(report.state(), rpc::AppState::Running),
    )?;
    table.time(
        ("status, on every node", "RPC", Same),
        both,
        |c| c.rpc.call("getApplicationReport", rpc::AppRequest { id: c.wide.into() }),
        |_, rpc::OneApp { report }| same(report.state(), rpc::AppState::Accepted),
    )?;
    let lists: [(_, _, _, Count); 2] =
        [("list 100 apps", Same, Some(100), |_| 100), ("list apps", Tenfold, None, |c| c.apps)];
    for (operation, work, limit, count) in lists {
        table.time(
            (operation, "RPC", work),
            both,
            |c| c.rpc.call("getApplications", rpc::AppsRequest { limit, ..Default::default() }),
            |c, rpc::Apps { reports }| same(reports.len(), count(c)).and(c.outdate_lists()),
        )?;
    }
    table.time(
        ("list nodes", "RPC", Tenfold),
        both,
        |c| c.rpc.call("getClusterNodes", rpc::NodesRequest::default()),
        |c, rpc::Nodes { reports }| same(reports.len(), c.shape.nodes).and(c.outdate_lists()),
    )?;
    let (name, with_children, is_recursive) = ("root".into(), true, true);
    let tree = rpc::QueueRequest { name, with_apps: false, with_children, is_recursive };
    table.time(
        ("list queues", "RPC", Tenfold),
        both,
        |c| c.rpc.call("getQueueInfo", tree.clone()),
        |c, rpc::OneQueue { info }| {
            same(info.as_ref().map(queues_in), Some(c.shape.queues())).and(c.outdate_lists())
        },
    )?;
    table.time(
        ("refresh", "RPC", Tenfold),
        both,
        |c| c.admin_rpc.call("refreshQueues", Empty {}),
        |c, Empty {}| c.has_refreshed(),
    )
}

fn queues_in(queue: &rpc::QueueInfo) -> usize {
    1 + queue.children.iter().map(queues_in).sum::<usize>()
}

impl Cluster {
    fn has_taken(&mut self, app: String) -> Result<()> {
        self.apps += 1;
        let app = self.sdk.call(GetApp { app })?;
        same((app.id.number as usize, app.queue), (self.apps, format!("root.{OPEN}")))
    }

    /// Checks the last leaf's weight, and writes the file for the next refresh.
    fn has_refreshed(&mut self) -> Result<()> {
        let last = self.sdk.call(ListQueues {})?.pop();
        same(last.map(|leaf| leaf.weight), Some(self.weight.into()))?;
        self.weight += 1;
        self.folder.write(CONFIG, &self.shape.config(self.weight))
    }

    /// After a change of the caller's own, the manager cannot answer from what it found last time.
    fn outdate_lists(&mut self) -> Result<()> {
        Ok(self.sdk.set_priority(&self.at_gate.to_string(), 0).map(drop)?)
    }
}
