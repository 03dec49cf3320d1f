//! An application's JSON. Lists have 10,000 of them, so it is a type and not a tree of values.

use crate::rest::amounts::{Amount, Map, Usages};
use crate::rest::constant;
use crate::rest::ids::node_id;
use creel_hadoop::client::messages::{ApplicationReport, Timeout};
use creel_hadoop::client::{Reporter, app_state, final_status, logs_link};
use creel_hadoop::records::Resource;
use creel_wire::client::{AppReport, NodeContact};
use creel_wire::hello::Welcome;
use creel_wire::{ContainerId, Outcome};
use serde::Serialize;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct App {
    id: String,
    user: String,
    name: String,
    queue: String,
    state: String,
    final_status: String,
    progress: f32,
    #[serde(rename = "trackingUI")]
    tracking_ui: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tracking_url: Option<String>,
    diagnostics: String,
    cluster_id: u64,
    application_type: String,
    application_tags: String,
    priority: i32,
    started_time: i64,
    launch_time: i64,
    finished_time: i64,
    elapsed_time: i64,
    #[serde(flatten)]
    master: Option<Master>,
    #[serde(rename = "allocatedMB")]
    allocated_mb: i64,
    allocated_v_cores: i64,
    #[serde(rename = "reservedMB")]
    reserved_mb: i64,
    reserved_v_cores: i64,
    running_containers: i64,
    memory_seconds: i64,
    vcore_seconds: i64,
    queue_usage_percentage: f32,
    cluster_usage_percentage: f32,
    resource_seconds_map: Map,
    #[serde(rename = "preemptedResourceMB")]
    preempted_resource_mb: i64,
    preempted_resource_v_cores: i64,
    #[serde(rename = "numNonAMContainerPreempted")]
    tasks_preempted: u64,
    #[serde(rename = "numAMContainerPreempted")]
    masters_preempted: u64,
    preempted_memory_seconds: i64,
    preempted_vcore_seconds: i64,
    log_aggregation_status: &'static str,
    unmanaged_application: bool,
    app_node_label_expression: String,
    am_node_label_expression: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_info: Option<Usages>,
    pub timeouts: Timeouts,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Master {
    am_container_logs: String,
    am_host_http_address: String,
    master_node_id: String,
    #[serde(rename = "amRPCAddress", skip_serializing_if = "Option::is_none")]
    rpc_address: Option<String>,
}

#[derive(Default, Serialize)]
pub(super) struct Timeouts {
    pub timeout: [Lifetime; 1],
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Lifetime {
    r#type: &'static str,
    expiry_time: String,
    remaining_time_in_seconds: i64,
}

impl Lifetime {
    pub const TYPE: &str = "LIFETIME";
}

impl App {
    /// `nodes` finds the node with a name.
    pub fn new<'a>(
        app: &AppReport,
        reporter: &Reporter,
        welcome: &Welcome,
        nodes: impl Fn(&str) -> Option<&'a NodeContact>,
    ) -> Self {
        let mut report = reporter.report(app);
        let master = Master::of(app, &report, welcome, nodes);
        let (is_over, usage) = (app.outcome.is_some(), &report.usage);
        // YARN gives -1 for all that an application which has ended holds.
        let held = |amount: i64| if is_over { -1 } else { amount };
        let has_page = !app.is_censored && (is_over || app.tracking_url.is_some());
        let Timeout { date, seconds_left, .. } = report.timeouts.pop().unwrap_or_default().timeout;
        let ended_ms =
            if is_over { report.finished_ms } else { creel_wire::units::now_ms() as i64 };
        let seconds = Resource::total_room(app.booked_seconds, &welcome.resources);
        Self {
            id: app.id.to_string(),
            state: constant(app_state(app)),
            final_status: constant(final_status(app)),
            progress: 100.0 * report.progress,
            tracking_ui: match has_page {
                false => "UNASSIGNED",
                true if is_over => "History",
                true => "ApplicationMaster",
            },
            cluster_id: app.id.cluster,
            application_tags: report.tags.join(","),
            priority: report.priority.priority,
            started_time: report.started_ms,
            launch_time: report.launched_ms,
            finished_time: report.finished_ms,
            elapsed_time: (ended_ms - report.started_ms).max(0),
            master,
            allocated_mb: held(usage.used.memory),
            allocated_v_cores: held(usage.used.virtual_cores.into()),
            reserved_mb: held(0),
            reserved_v_cores: held(0),
            running_containers: held(usage.containers.into()),
            memory_seconds: usage.memory_seconds,
            vcore_seconds: usage.vcore_seconds,
            queue_usage_percentage: usage.queue_percent,
            cluster_usage_percentage: usage.cluster_percent,
            resource_seconds_map: Amount(seconds).entries(),
            tasks_preempted: app.outcomes.get(&Outcome::Preempted).copied().unwrap_or(0),
            log_aggregation_status: if app.state.is_over() { "SUCCEEDED" } else { "NOT_START" },
            unmanaged_application: app.is_unmanaged,
            app_node_label_expression: app.label.clone().unwrap_or_default(),
            am_node_label_expression: app.master_label.clone().unwrap_or_default(),
            resource_info: (!is_over).then(|| Usages::from(&Amount(usage.used.clone()))),
            timeouts: Timeouts {
                timeout: [Lifetime {
                    r#type: Lifetime::TYPE,
                    expiry_time: date,
                    remaining_time_in_seconds: seconds_left,
                }],
            },
            tracking_url: has_page.then_some(report.tracking_url),
            user: report.user,
            name: report.name,
            queue: report.queue,
            diagnostics: report.diagnostics,
            application_type: report.kind,
            ..Self::default()
        }
    }
}

impl Master {
    fn of<'a>(
        app: &AppReport,
        report: &ApplicationReport,
        welcome: &Welcome,
        nodes: impl Fn(&str) -> Option<&'a NodeContact>,
    ) -> Option<Self> {
        let last = app.attempts.last().filter(|_| !app.is_censored)?;
        let node = node_id(nodes(last.node.as_ref()?)?);
        let container = ContainerId { app: app.id, number: last.container? };
        Some(Self {
            am_container_logs: logs_link(welcome, &node, container, &app.user),
            am_host_http_address: node.clone(),
            master_node_id: node,
            rpc_address: (report.port > 0).then(|| format!("{}:{}", report.host, report.port)),
        })
    }
}
