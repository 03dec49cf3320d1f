//! Taking new settings while applications run: all of them, or none.

use super::{Queue, Queues};
use crate::{Config, ConfigError, ConfigErrors, QueueConfig, Section};
use creel_engine::Cluster;
use creel_wire::admin::Refreshed;
use hashbrown::HashMap;

/// A queue of the tree to be.
struct Wanted {
    config: QueueConfig,
    is_leaf: bool,
    /// For one that a rule made, the place in the plan of the queue whose template serves it.
    anchor: Option<usize>,
}

/// The tree to be, parents first.
#[derive(Default)]
struct Plan {
    queues: Vec<Wanted>,
    by_path: HashMap<String, usize>,
}

impl Plan {
    fn push(&mut self, wanted: Wanted) {
        self.by_path.insert(wanted.config.path.clone(), self.queues.len());
        self.queues.push(wanted);
    }

    fn get(&self, path: &str) -> Option<&Wanted> {
        self.by_path.get(path).map(|&place| &self.queues[place])
    }
}

impl Queues {
    /// Takes the queues, rules, groups, admins and users' limits of `new`, or changes nothing and
    /// gives every reason. Made queues take their template anew, and the idle ones go.
    ///
    /// The caller then reads each application's terms again, and starts those that no longer have a
    /// [`Hold`](super::Hold).
    pub fn refresh(
        &mut self,
        new: &Config,
        engine: &mut Cluster,
    ) -> Result<Refreshed, ConfigErrors> {
        new.check()?;
        let plan = self.plan(new);
        self.check_plan(&plan, new)?;
        let is_gone = |queue: &&Queue| plan.get(&queue.config.path).is_none();
        let gone = self.iter().map(|(_, queue)| queue).filter(is_gone);
        let added = plan.queues.iter().filter(|wanted| self.at(&wanted.config.path).is_none());
        let refreshed = Refreshed {
            added: added.map(|wanted| wanted.config.path.clone()).collect(),
            removed: gone.map(|queue| queue.config.path.clone()).collect(),
            warnings: (self.config.refresh(new).into_iter())
                .map(|key| format!("{key} has changed, which takes a restart of the manager"))
                .collect(),
        };
        self.rules = super::rules::Index::new(&self.config.rules);
        engine.together(|engine| self.apply(plan, engine));
        Ok(refreshed)
    }

    fn plan(&self, new: &Config) -> Plan {
        let (mut plan, configs) = (Plan::default(), new.all_queues());
        let parents = QueueConfig::parents(&configs);
        for config in &configs {
            let is_leaf = !parents.contains(config.path.as_str());
            plan.push(Wanted { config: config.clone(), is_leaf, anchor: None });
        }
        for (number, queue) in self.iter().filter(|(_, queue)| queue.is_made) {
            let path = &queue.config.path;
            if let Some(&parent) = plan.by_path.get(queue.config.parent())
                && !plan.queues[parent].is_leaf
                && plan.get(path).is_none()
                && self.is_in_use(number)
            {
                let anchor = plan.queues[parent].anchor.unwrap_or(parent);
                let config = match queue.is_leaf {
                    true => plan.queues[anchor].config.made_leaf(path),
                    false => queue.config.clone(),
                };
                plan.push(Wanted { config, is_leaf: queue.is_leaf, anchor: Some(anchor) });
            }
        }
        plan
    }

    /// A made queue that an admin has stopped must stay, or the next submission would make it anew.
    fn is_in_use(&self, queue: usize) -> bool {
        let queue = &self[queue];
        queue.apps > 0
            || queue.stopped != queue.config.stopped
            || queue.children.iter().any(|&child| self.is_in_use(child))
    }

    fn check_plan(&self, plan: &Plan, new: &Config) -> Result<(), ConfigErrors> {
        let mut errors = Vec::new();
        // Quotas are kept by each resource's place.
        if self.config.resources != new.resources {
            let message = format!("changing them from {:?} takes a restart", self.config.resources);
            errors.push(ConfigError { section: Section::Manager, key: "resources", message });
        }
        for (_, queue) in self.iter().filter(|(_, queue)| queue.is_leaf && queue.apps > 0) {
            let path = &queue.config.path;
            let change = match plan.get(path) {
                None => "be removed",
                Some(wanted) if !wanted.is_leaf => "become a parent",
                Some(_) => continue,
            };
            let message = format!(
                "it cannot {change} while it has {} unfinished; stop it and let them end, or move them",
                queue.apps
            );
            errors.push(ConfigError {
                section: Section::Queue(path.clone()),
                key: "applications",
                message,
            });
        }
        if errors.is_empty() { Ok(()) } else { Err(ConfigErrors(errors)) }
    }

    fn apply(&mut self, plan: Plan, engine: &mut Cluster) {
        let old = Vec::from_iter(self.iter().map(|(number, _)| number));
        for number in old.into_iter().rev() {
            let queue = &mut self.table[number];
            queue.removed = plan.get(&queue.config.path).is_none();
            if queue.removed {
                engine.remove_queue(queue.engine).expect("it has no application or child left");
            }
            queue.children.clear();
            queue.made = 0;
        }
        for Wanted { config, is_leaf, anchor } in plan.queues {
            let number = match self.at(&config.path) {
                Some(number) => self.update(number, config, is_leaf, engine),
                None => self.add(config, is_leaf, engine),
            };
            self.table[number].is_made = anchor.is_some();
            let configured = self.anchor(number);
            self.table[configured].made += usize::from(anchor.is_some());
        }
    }

    fn update(
        &mut self,
        number: usize,
        config: QueueConfig,
        is_leaf: bool,
        engine: &mut Cluster,
    ) -> usize {
        let parent = self[number].parent;
        if config != self[number].config {
            let spec = self.spec(&config);
            engine.set_queue(self[number].engine, spec).expect("the settings are checked");
        }
        let terms = self.terms_beneath(parent, &config, number);
        let queue = &mut self.table[number];
        if config.stopped != queue.config.stopped {
            queue.stopped = config.stopped;
        }
        (queue.config, queue.terms, queue.is_leaf) = (config, terms, is_leaf);
        if let Some(parent) = parent {
            self.table[parent].children.push(number);
        }
        number
    }
}
