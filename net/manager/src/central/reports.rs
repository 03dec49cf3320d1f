//! Reports. The centre knows states and the desks know loads, so each report is a [`Survey`] of
//! the desks and then a method that joins the two.

use super::Central;
use super::apps::App;
use crate::Order;
use crate::bounds::narrow;
use crate::message::{Load, Survey};
use crate::queues::Queue;
use creel_engine::{QueueId, Totals};
use creel_wire::client::{
    AppReport, ClusterReport, NodeReport, NodeState, QueueOrder, QueueReport, Total,
};
use creel_wire::client::{AttemptReport, QueueTerms};
use creel_wire::{NodeId, User};
use hashbrown::HashMap;

pub(super) fn total(amounts: &Totals) -> Total {
    amounts.0.map(|amount| amount.max(0) as u64)
}

impl Central {
    pub fn is_over(&self, number: u32) -> bool {
        self.apps.table.get(&number).is_none_or(|app| app.state.is_over())
    }

    /// Of those that are remembered.
    pub fn engine_ids(&self, numbers: &[u32]) -> Vec<(u32, creel_engine::AppId)> {
        let app = |&number: &u32| Some((number, self.apps.table.get(&number)?.engine));
        numbers.iter().filter_map(app).collect()
    }

    pub fn survey_some(&self, numbers: &[u32]) -> Survey {
        Survey::Apps(self.engine_ids(numbers))
    }

    pub fn survey_queues(&self) -> Survey {
        Survey::Queues(self.queues.iter().map(|(_, queue)| queue.engine).collect())
    }

    /// With its attempts and nodes, unless it has been forgotten.
    pub fn app_report(&self, number: u32, load: &Load) -> Option<AppReport> {
        self.apps.table.get(&number).map(|app| self.full_report(app, load))
    }

    /// Without its earlier attempts and its nodes, unless it has been forgotten.
    pub fn app_summary(&self, number: u32, load: &Load) -> Option<AppReport> {
        self.apps.table.get(&number).map(|app| self.summary(app, load))
    }

    /// Likewise, but with its master's node.
    pub fn app_summary_with_master(&self, number: u32, load: &Load) -> Option<AppReport> {
        let app = self.apps.table.get(&number)?;
        let name = app.attempts.last().and_then(|last| last.node.as_deref());
        let node = name.and_then(|name| self.nodes.names.find(name)).map(NodeId);
        let node =
            node.filter(|node| app.nodes.contains(node)).map(|node| self.nodes.contact(node));
        Some(AppReport { nodes: Vec::from_iter(node), ..self.summary(app, load) })
    }

    pub(super) fn full_report(&self, app: &App, load: &Load) -> AppReport {
        let nodes = app.nodes.iter().map(|&node| self.nodes.contact(node)).collect();
        AppReport { attempts: app.attempts.clone(), nodes, ..self.summary(app, load) }
    }

    fn summary(&self, app: &App, load: &Load) -> AppReport {
        // It may have ended since the survey.
        let load = if app.state.is_over() { &Load::default() } else { load };
        let brief =
            |last: &AttemptReport| AttemptReport { diagnostics: String::new(), ..last.clone() };
        AppReport {
            id: app.id,
            name: app.name.clone(),
            kind: app.kind.clone(),
            tags: app.tags.clone(),
            is_censored: false,
            is_unmanaged: app.master.is_none(),
            user: app.user.name.clone(),
            queue: self.queues[app.seat.queue].config.path.clone(),
            state: app.state,
            outcome: app.is_decided().then_some(app.outcome),
            label: self.nodes.words().label(app.ask_label.unwrap_or(app.label)).map(String::from),
            master_label: self.nodes.words().label(app.label).map(String::from),
            priority: app.priority,
            reason: self.wait(app, load).summary,
            progress: app.progress,
            exit_code: app.exit_code,
            diagnostics: app.diagnostics.clone(),
            submitted_ms: app.submitted_ms,
            started_ms: app.started.map(|start| start.unix_ms),
            time_limit_ms: app
                .time_limit
                .or(app.asked.time_limit)
                .map(|limit| limit.as_millis() as u64),
            finished_ms: app.finished_ms,
            submitted_from: app.submitted_from,
            tracking_url: app.tracking_url.clone(),
            containers: load.containers,
            used: total(&load.used),
            pending: load.pending,
            tasks: app.tasks,
            usage: app.meter.total,
            booked_seconds: app.booked.seconds(load.time),
            outcomes: app.outcomes.clone(),
            attempts: app.attempts.last().map(brief).into_iter().collect(),
            nodes: Vec::new(),
        }
    }

    pub fn node_report(&self, id: NodeId, load: &Load) -> NodeReport {
        let (node, words) = (&self.nodes.table[&id], self.nodes.words());
        let mut contact = self.nodes.contact(id);
        if contact.state == NodeState::Draining && load.used == Totals::default() {
            contact.state = NodeState::Drained;
        }
        NodeReport {
            contact,
            capacity: node.capacity,
            label: words.label(node.traits.label).map(String::from),
            gpu_model: words.model(node.traits.model).map(String::from),
            used: narrow(&load.used),
            containers: self.roster.running_on(id) as u32,
            enforcement: node.enforcement,
            problem: node.problem.clone(),
            drain: node.settings.drain_in_force().cloned(),
        }
    }

    /// A queue that was made after the survey has no load yet.
    pub fn queue_reports(&self, surveyed: &[QueueId], loads: &[Load]) -> Vec<QueueReport> {
        let loads: HashMap<_, _> = surveyed.iter().zip(loads).collect();
        let mut pending = HashMap::<usize, u64>::new();
        for (number, queue) in self.queues.iter() {
            let own = loads.get(&queue.engine).map_or(0, |load| load.pending);
            self.queues.lineage(number).for_each(|(at, _)| *pending.entry(at).or_default() += own);
        }
        let capacity = self.engine.capacity();
        let guarantees = self.engine.guarantees();
        let report = |(number, queue): (usize, &Queue)| QueueReport {
            path: queue.config.path.clone(),
            state: self.queues.state(number),
            order: match queue.config.order {
                Order::Drf => QueueOrder::Drf,
                Order::Memory => QueueOrder::Fair,
                Order::Fifo => QueueOrder::Fifo,
            },
            weight: queue.config.weight,
            guarantee: total(&guarantees[queue.engine.index()]),
            maximum: queue.config.maximum.map(|quota| {
                let ceiling = quota.ceiling(capacity);
                total(&Totals(std::array::from_fn(|r| ceiling.0[r].min(capacity.0[r]))))
            }),
            used: loads.get(&queue.engine).map_or_else(Total::default, |load| total(&load.used)),
            pending: pending[&number],
            apps: queue.apps.into(),
            running: queue.running.into(),
        };
        self.queues.iter().map(report).collect()
    }

    pub fn queue_terms(&self, user: &User) -> Vec<QueueTerms> {
        let person = self.person(user);
        let terms = |(number, Queue { config, terms, .. }): (usize, &Queue)| QueueTerms {
            path: config.path.clone(),
            may_submit: self.queues.admits(&person, number),
            may_administer: self.queues.administers(&person, number),
            labels: terms.labels.as_ref().map_or_else(|| vec!["*".into()], |it| it.value.to_vec()),
            default_label: terms.label(None).unwrap_or_default(),
            max_running: config.max_running,
            masters_share: terms.masters_share.as_ref().map(|share| share.value),
            preemptable: self.config.preemption
                && self.queues.lineage(number).all(|(_, queue)| queue.config.preemptable),
        };
        self.queues.iter().map(terms).collect()
    }

    pub fn cluster_report(&self) -> ClusterReport {
        let bounds = self.nodes.joined_bounds();
        ClusterReport {
            nodes: bounds.nodes,
            shards: self.config.shards as u16,
            capacity: total(&bounds.capacity),
            node_sizes: bounds.node_sizes(),
            shared_labels: self.config.shared_labels.clone(),
        }
    }
}
