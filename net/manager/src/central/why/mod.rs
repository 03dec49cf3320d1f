//! Why an application waits, in the words that every client shows.
//!
//! It waits either to `start`, which the centre knows about, or for `room`, which the engine does.

mod closed;
mod rival;
mod room;
mod start;

use super::Central;
use super::apps::App;
use crate::message::Load;
use creel_engine::Selector;
use creel_wire::client::AttemptState;
use creel_wire::why::{Explanation, Reason};

/// An [`Explanation`], without the application.
#[derive(Debug)]
pub(super) struct Wait {
    reason: Reason,
    pub summary: String,
    details: Vec<String>,
    remedy: String,
}

impl Wait {
    fn new(reason: Reason, summary: impl Into<String>) -> Self {
        Self { reason, summary: summary.into(), details: Vec::new(), remedy: String::new() }
    }

    fn detail(mut self, sentence: impl Into<String>) -> Self {
        self.details.push(sentence.into());
        self
    }

    fn remedy(self, sentence: impl Into<String>) -> Self {
        Self { remedy: sentence.into(), ..self }
    }

    /// Puts a sentence before the others.
    fn after(mut self, sentence: String) -> Self {
        self.details.insert(0, sentence);
        self
    }
}

/// Such as `1 node` or `2 nodes`.
fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Central {
    /// Unless it has been forgotten.
    pub fn explain(&self, number: u32, load: &Load) -> Option<Explanation> {
        let app = self.apps.table.get(&number)?;
        let Wait { reason, summary, details, remedy } = self.wait(app, load);
        Some(Explanation { app: app.id, state: app.state, reason, summary, details, remedy })
    }

    pub(super) fn wait(&self, app: &App, load: &Load) -> Wait {
        let nothing = Wait::new(Reason::NotWaiting, "");
        if app.is_decided() {
            return match app.diagnostics.trim_end_matches('.') {
                "" => nothing,
                cause => nothing.detail(format!("It ended with: {cause}.")),
            };
        }
        if !app.seat.running {
            return self.wait_to_start(app).unwrap_or(nothing);
        }
        if let Some(why) = creel_engine::Why::merge(load.whys.iter().cloned()) {
            return self
                .wait_for_roll()
                .unwrap_or_else(|| self.wait_for_room(app, &why, load.time));
        }
        let attempt = app.attempts.last().expect("an application begins with an attempt");
        if attempt.state == AttemptState::Running {
            let held = self.nodes.words().all(&load.used);
            let containers = counted(load.containers, "container");
            return nothing.detail(format!("It holds {containers}, with {held} in all."));
        }
        let starting = Wait::new(Reason::MasterStarting, "master starting");
        let starting = match (&attempt.node, app.master) {
            (Some(node), _) => starting
                .detail(format!("Its master is starting on node {node}, and has yet to register.")),
            (None, Some(_)) => return starting.detail("Its master is being given a container."),
            (None, None) => {
                starting.detail("Its submitter runs its master, which has yet to register.")
            }
        };
        let (setting, expiry) = match app.polls {
            true => ("polling_expiry", self.config.polling_expiry),
            false => ("master_expiry", self.config.master_expiry),
        };
        let expiry = crate::clock::span(expiry);
        starting.remedy(format!(
            "The attempt fails unless it registers within {setting}, which is {expiry}."
        ))
    }

    /// What to say while nodes have yet to report to a manager that has restarted.
    fn wait_for_roll(&self) -> Option<Wait> {
        let first = self.nodes.names.name(self.roll.absent.first()?.0);
        let nodes = counted(self.roll.absent.len() as u64, "node");
        let expiry = crate::clock::span(self.config.node_expiry);
        let wait = Wait::new(Reason::Restart, "nodes have yet to report after a restart")
            .detail(format!(
                "The manager has restarted, and has yet to hear from {nodes}, such as {first}."
            ))
            .detail("Until then they take no work, and nothing is granted under a hard limit.");
        Some(wait.remedy(format!("They are counted lost after node_expiry, which is {expiry}.")))
    }

    /// What to say if no running node is of the sort that a selector takes.
    fn wait_for_nodes(&self, selector: Selector) -> Option<Wait> {
        let (bounds, words) = (self.nodes.running_bounds(), self.nodes.words());
        let running = counted(bounds.nodes, "running node");
        let labelled = Selector { models: 0, ..selector };
        let count = |selector| bounds.kinds_for(selector).map(|kind| kind.count).sum::<u32>();
        if bounds.nodes == 0 {
            let wait = Wait::new(Reason::NoNodes, "no nodes");
            let wait = match self.nodes.table.len() {
                0 => wait.detail("No node has joined the cluster."),
                known => wait.detail(format!("No node is running, of the {known} that joined.")),
            };
            Some(wait.remedy("Start one with `creel agent`."))
        } else if count(labelled) == 0 {
            Some(match words.label(selector.label) {
                Some(label) => Wait::new(Reason::Label, format!("no node has label {label}"))
                    .detail(format!("The cluster has {running}, and none has the label {label}."))
                    .remedy(format!("Start one with `creel agent --label {label}`, or submit with another --label.")),
                None => Wait::new(Reason::Label, "every node has a label")
                    .detail(format!("It names no label, and the cluster has {running}, each kept for one."))
                    .remedy("Submit with --label, or set the queue's default_label or the manager's shared_labels."),
            })
        } else if count(selector) == 0 {
            let models = words.any_model(selector.models);
            let wait = Wait::new(Reason::GpuModel, format!("no node has GPU model {models}"));
            let usable = counted(count(labelled), "running node");
            let wait = wait.detail(format!(
                "The cluster has {usable}{}, and none has the GPU model {models}.",
                words.qualifier(labelled)
            ));
            Some(wait.remedy(
                "Start one with `creel agent --gpu-model`, or submit with another --gpu-model.",
            ))
        } else {
            None
        }
    }

    fn path(&self, queue: usize) -> &str {
        &self.queues[queue].config.path
    }
}
