//! Reports. The centre knows states and the desks know loads, so each report is a [`Survey`] of
//! the desks and then a method that joins the two.

use super::Central;
use super::apps::App;
use crate::message::{Load, Survey};
use creel_engine::Totals;
use creel_wire::client::{
    AppReport, ClusterReport, NodeReport, QueueOrder, QueueReport, QueueState, Total,
};
use creel_wire::{NodeId, Size};
use std::ops::Bound;

/// At their longest, this many fit one frame.
const APPS_PER_PAGE: usize = 500;
const NODES_PER_PAGE: usize = 10_000;

fn total(amounts: &Totals) -> Total {
    amounts.0.map(|amount| amount.max(0) as u64)
}

impl Central {
    pub fn is_over(&self, number: u32) -> bool {
        self.apps.table.get(&number).is_none_or(|app| app.state.is_over())
    }

    pub fn survey_app(&self, number: u32) -> Survey {
        Survey::Apps(
            self.apps.table.get(&number).map(|app| (number, app.engine)).into_iter().collect(),
        )
    }

    pub fn survey_apps(&self, after: u32) -> Survey {
        let page =
            self.apps.table.range((Bound::Excluded(after), Bound::Unbounded)).take(APPS_PER_PAGE);
        Survey::Apps(page.map(|(&number, app)| (number, app.engine)).collect())
    }

    pub fn survey_nodes(&self, from: u32) -> Survey {
        Survey::Nodes(
            self.nodes
                .table
                .range(NodeId(from)..)
                .take(NODES_PER_PAGE)
                .map(|(&id, _)| id)
                .collect(),
        )
    }

    pub fn survey_queues(&self) -> Survey {
        Survey::Queues(self.queues.iter().map(|(_, queue)| queue.engine).collect())
    }

    /// With its attempts and nodes, unless it has been forgotten.
    pub fn app_report(&self, number: u32, load: &Load) -> Option<AppReport> {
        self.apps.table.get(&number).map(|app| self.full_report(app, load))
    }

    /// Without its attempts and nodes, unless it has been forgotten.
    pub fn app_summary(&self, number: u32, load: &Load) -> Option<AppReport> {
        self.apps.table.get(&number).map(|app| self.summary(app, load))
    }

    pub(super) fn full_report(&self, app: &App, load: &Load) -> AppReport {
        let nodes = app.nodes.iter().map(|&node| self.nodes.contact(node)).collect();
        AppReport { attempts: app.attempts.clone(), nodes, ..self.summary(app, load) }
    }

    fn summary(&self, app: &App, load: &Load) -> AppReport {
        // It may have ended since the survey.
        let load = if app.state.is_over() { &Load::default() } else { load };
        AppReport {
            id: app.id,
            name: app.name.clone(),
            kind: app.kind.clone(),
            user: app.user.name.clone(),
            queue: self.queues[app.seat.queue].config.path.clone(),
            state: app.state,
            priority: 0,
            reason: String::new(),
            progress: app.progress,
            exit_code: app.exit_code,
            diagnostics: app.diagnostics.clone(),
            submitted_ms: app.submitted_ms,
            finished_ms: app.finished_ms,
            tracking_url: app.tracking_url.clone(),
            containers: load.containers,
            used: total(&load.used),
            pending: load.pending,
            attempts: Vec::new(),
            nodes: Vec::new(),
        }
    }

    pub fn node_report(&self, node: NodeId, load: &Load) -> NodeReport {
        let used = Size(load.used.0.map(|amount| amount as u32));
        NodeReport {
            contact: self.nodes.contact(node),
            capacity: self.nodes.table[&node].capacity,
            label: None,
            gpu_model: None,
            used,
        }
    }

    pub fn queue_reports(&self, loads: &[Load]) -> Vec<QueueReport> {
        let (queues, capacity) = (Vec::from_iter(self.queues.iter()), self.engine.capacity());
        let report = |((_, queue), load): (&(usize, &crate::queues::Queue), &Load)| QueueReport {
            path: queue.config.path.clone(),
            state: QueueState::Running,
            order: QueueOrder::Drf,
            weight: queue.config.weight,
            guarantee: queue
                .config
                .spec()
                .guarantee
                .fixed()
                .map_or_else(Total::default, |quota| total(&quota.floor(capacity))),
            maximum: queue.config.maximum.map(|quota| {
                let ceiling = quota.ceiling(capacity);
                total(&Totals(std::array::from_fn(|r| ceiling.0[r].min(capacity.0[r]))))
            }),
            used: total(&load.used),
            pending: load.pending,
            apps: queue.apps.into(),
            running: 0,
        };
        let mut reports: Vec<_> = queues.iter().zip(loads).map(report).collect();
        // A parent is guaranteed at least the sum of its children's.
        let mut promised = vec![Total::default(); queues.len()];
        for (index, (_, queue)) in queues.iter().enumerate().rev() {
            let own = reports[index].guarantee;
            let guarantee: Total = std::array::from_fn(|r| own[r].max(promised[index][r]));
            reports[index].guarantee = guarantee;
            if let Some(parent) = queues.iter().position(|&(at, _)| Some(at) == queue.parent) {
                promised[parent] =
                    std::array::from_fn(|r| promised[parent][r].saturating_add(guarantee[r]));
                reports[parent].pending += reports[index].pending;
            }
        }
        reports
    }

    pub fn cluster_report(&mut self) -> ClusterReport {
        let bounds = self.nodes.running_bounds();
        ClusterReport {
            nodes: bounds.nodes,
            shards: self.config.shards as u16,
            capacity: total(&bounds.capacity),
            node_sizes: bounds.node_sizes.clone(),
        }
    }
}
