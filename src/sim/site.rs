//! One run's engine, with the nodes joined, and a trace's tasks in that engine's terms.

use super::input::size::Amounts;
use super::names::{Names, composed};
use super::nodes::{Node, split_host, split_models};
use super::trace::{Micros, Task, Trace};
use crate::run::size;
use anyhow::{Context, Result, ensure};
use creel_engine::{Ask, Cluster, Locality, MAX_MODELS, NodeId, Output, RackId, Resources};
use creel_engine::{Role, Selector, Shard, Standard, Traits};
use creel_manager::Config;
use creel_manager::bounds::{Bounds, Kind, Limits, Need, Vocabulary};
use creel_wire::{Size, units};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// How near a container is to the host that it prefers.
#[derive(Clone, Copy, Debug)]
pub enum Nearness {
    Node,
    Rack,
    Elsewhere,
}

pub struct Site<'a> {
    /// The configuration's name.
    pub name: String,
    pub config: Config,
    pub trace: &'a Trace,
    pub cluster: Cluster,
    pub shards: Vec<Shard>,
    bounds: Bounds,
    /// By node.
    pub racks: Vec<RackId>,
    /// The engine's number for a label or model is one more than these, since 0 is none.
    labels: Names,
    /// In upper case, since the manager too takes a model in either.
    models: Names,
    /// By the trace's hosts: the node if the cluster has it, or else its rack.
    preferences: Vec<Locality>,
    /// The memory of a task that gives none, by its thousandths of a core.
    default_mib: HashMap<u32, u32>,
}

fn resources(config: &Config, size: Amounts) -> Resources {
    let mut resources = Resources::new(size.memory_mib.unwrap_or(0), size.millicores);
    if let Some(gpu) = config.gpu() {
        resources.0[gpu] = size.milligpus;
    }
    resources
}

impl<'a> Site<'a> {
    pub fn new(name: &str, mut config: Config, nodes: &[Node], trace: &'a Trace) -> Result<Self> {
        let sizes = nodes.iter().map(|node| node.size).chain(trace.tasks.iter().map(|t| t.size));
        if config.gpu().is_none() && sizes.into_iter().any(|size| size.milligpus > 0) {
            config.resources.push(units::GPU.into());
        }
        let engine = Cluster::new(config.engine(), Standard);
        let (mut cluster, mut shards) = engine.with_context(|| format!("{name}, with GPUs"))?;
        let [mut labels, mut models, mut rack_names] = [(); 3].map(|()| Names::default());
        let (mut kinds, mut racks, mut named) = (HashMap::new(), Vec::new(), HashMap::new());
        for (id, node) in (0..).map(NodeId).zip(nodes) {
            let label = node.label.as_ref().map_or(0, |label| labels.number(label) + 1);
            let model = node
                .model
                .as_ref()
                .map_or(0, |model| models.number(&model.to_ascii_uppercase()) + 1);
            ensure!(label < u16::MAX.into(), "the nodes have over {} labels", u16::MAX - 1);
            ensure!(model < MAX_MODELS.into(), "the nodes have over {} GPU models", MAX_MODELS - 1);
            let shared = label > 0 && config.shared_labels.iter().any(|l| *l == labels[label - 1]);
            let traits =
                Traits { label: label as u16, lent: node.lent || shared, model: model as u8 };
            let (rack, size) =
                (RackId(rack_names.number(&node.rack)), resources(&config, node.size));
            cluster.add_node_with(id, rack, size, traits)?;
            *kinds.entry((Size(size.0), traits)).or_default() += 1;
            racks.push(rack);
            named.extend(node.name.as_deref().map(|name| (composed(name), id)));
            // Keeps the shards' mail short however many nodes there are.
            if id.0 % 1024 == 1023 {
                for shard in &mut shards {
                    shard.step(Duration::ZERO, &mut Output::default());
                }
            }
        }
        let preference = |(rack, node): (Option<String>, &str)| match named.get(node) {
            Some(&node) => Locality::Node(node),
            None => rack
                .and_then(|rack| rack_names.find(&rack))
                .map_or(Locality::Anywhere, |rack| Locality::Rack(RackId(rack))),
        };
        let preferences = trace.hosts.iter().map(split_host).map(preference).collect();
        let kinds = kinds.into_iter().map(|((size, traits), count)| Kind { size, traits, count });
        let words = Vocabulary {
            resources: config.resources.clone(),
            labels: labels.iter().map(Arc::from).collect(),
            models: models.iter().map(Arc::from).collect(),
        };
        let bounds = Bounds::new(kinds.collect(), Arc::new(words));
        let (name, default_mib) = (name.into(), HashMap::new());
        Ok(Self {
            name,
            config,
            trace,
            cluster,
            shards,
            bounds,
            racks,
            labels,
            models,
            preferences,
            default_mib,
        })
    }

    /// A task's ask, or why no node would take it.
    pub fn ask(&mut self, task: &Task, label: Option<&str>) -> Result<Ask, String> {
        let Amounts { memory_mib, millicores, .. } = task.size;
        let memory_mib = memory_mib.unwrap_or_else(|| {
            *self.default_mib.entry(millicores).or_insert_with(|| {
                size::of_task(millicores, None, &self.bounds.node_sizes()).memory_mib()
            })
        });
        let mut selector = Selector::default();
        if let Some(label) = label {
            let number = self.labels.find(label);
            selector.label =
                1 + number.ok_or_else(|| format!("no node has the label {label:?}"))? as u16;
        }
        if let Some(models) = task.models.map(|models| &self.trace.models[models]) {
            let numbers = split_models(models)
                .filter_map(|model| self.models.find(&model.to_ascii_uppercase()));
            selector.models = numbers.fold(0, |mask, number| mask | 2 << number);
            if selector.models == 0 {
                return Err(format!("no node has the GPU model {models:?}"));
            }
        }
        let size = resources(&self.config, Amounts { memory_mib: Some(memory_mib), ..task.size });
        Ok(Ask {
            priority: task.priority,
            locality: task
                .host
                .map_or(Locality::Anywhere, |h| self.preferences[h as usize].clone()),
            selector,
            role: if task.gang && task.count > 1 { Role::Gang } else { Role::Task },
            ..Ask::new(size, task.count)
        })
    }

    /// Whether an ask could ever be granted, as the manager judges it.
    pub fn check(&self, ask: &Ask, limits: &Limits) -> Result<(), String> {
        // The manager would wait for such a node to join, but here none ever does.
        if self.bounds.kinds_for(ask.selector).next().is_none() {
            return Err(match ask.selector.models {
                0 => "a task has no label, and every node has an exclusive one".into(),
                _ => "no node has both the label and the GPU model of a task".into(),
            });
        }
        let count = if ask.role == Role::Gang { ask.count } else { 1 };
        let need = Need { size: Size(ask.size.0), selector: ask.selector, count };
        self.bounds.check(&need, None, limits).map_err(|error| error.message)
    }

    pub fn nearness(&self, host: u32, node: NodeId) -> Nearness {
        let rack_of = |node: NodeId| self.racks[node.0 as usize];
        match self.preferences[host as usize] {
            Locality::Node(preferred) if preferred == node => Nearness::Node,
            Locality::Node(preferred) if rack_of(preferred) == rack_of(node) => Nearness::Rack,
            Locality::Rack(preferred) if preferred == rack_of(node) => Nearness::Rack,
            _ => Nearness::Elsewhere,
        }
    }

    /// Steps each shard that is due.
    pub fn step(&mut self, now: Micros, output: &mut Output) {
        let now = Duration::from_micros(now);
        for shard in &mut self.shards {
            if shard.next_step().is_some_and(|due| due <= now) {
                shard.step(now, output);
            }
        }
    }

    pub fn next_step(&self) -> Option<Micros> {
        let due = self.shards.iter().filter_map(Shard::next_step).min()?;
        Some(due.as_nanos().div_ceil(1000).try_into().unwrap_or(Micros::MAX))
    }

    /// What is wrong with the engine, which should have `containers` booked if that is known.
    pub fn audit(&self, containers: Option<u64>) -> Vec<String> {
        let parts: Vec<_> = self.shards.iter().map(Shard::audit).collect();
        let booked = parts.iter().map(|part| part.containers).sum::<u64>();
        let miscount = containers.filter(|&containers| containers != booked);
        let faults = creel_engine::audit(parts).into_iter().map(|fault| fault.to_string());
        faults.chain(miscount.map(|n| format!("{booked} containers are booked, not {n}"))).collect()
    }
}
