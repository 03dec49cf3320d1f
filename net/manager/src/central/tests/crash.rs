//! The part of a `World` that outlasts its manager: the disk, and what agents know.

use super::*;
use creel_store::Batch;
use creel_wire::Exit;
use creel_wire::agent::{Held, NodeKeys};
use creel_wire::allocate::Grant;
use creel_wire::report::{Report, Started};
use creel_wire::token::Grantee;
use std::collections::{BTreeMap, VecDeque};

#[derive(Default)]
pub struct Outside {
    pub store: MemoryStore,
    /// Each takes a turn, and a crash loses those that are left.
    pub writes: VecDeque<(u64, Batch)>,
    pub is_disk_stuck: bool,
    pub withdrawn: Vec<(u32, Error)>,
    pub agents: BTreeMap<NodeId, Agent>,
    pub containers: BTreeMap<ContainerId, (NodeId, Held)>,
    pub killed: Vec<ContainerId>,
}

pub struct Agent {
    pub join: Join,
    pub keys: NodeKeys,
    pub is_away: bool,
}

impl Outside {
    pub fn run(&mut self, app: AppId, grant: &Grant) {
        let container = ContainerId { app, number: grant.container_number() };
        let held =
            Held { container, size: grant.size.into(), devices: grant.devices.get(), exit: None };
        assert!(
            self.containers.insert(container, (grant.node_id(), held)).is_none(),
            "{container}"
        );
    }
}

impl World {
    /// Does what the store's writer would. Returns whether there was anything to do.
    pub fn write_once(&mut self) -> bool {
        let Outside { store, writes, is_disk_stuck, .. } = &mut self.outside;
        let Some((number, batch)) = writes.front().filter(|_| !*is_disk_stuck) else {
            return false;
        };
        match store.commit(batch) {
            Ok(()) => self.central.on_stored(*number),
            Err(full) if batch.is_new_work() => self.central.on_refused(*number, &full),
            Err(full) => {
                let Some(at) = writes.iter().position(|(_, batch)| batch.is_new_work()) else {
                    return false;
                };
                self.central.on_refused(writes.remove(at).unwrap().0, &full);
                return true;
            }
        }
        writes.pop_front().is_some()
    }

    pub fn enrol(&mut self, join: Join) {
        let rack = format!("/{}", join.name);
        let joined = self.central.join(join.clone(), &rack, |_| true, self.now).unwrap();
        self.outside.agents.insert(joined.node, Agent { join, keys: joined.keys, is_away: false });
    }

    /// Whether a grant's agent would take it, were it the first time.
    pub fn is_startable(&self, app: u32, grant: &Grant) -> bool {
        let grantee = Grantee::new(app, &self.central.apps.table[&app].user);
        let keys = &self.outside.agents[&grant.node_id()].keys;
        keys.grant.check_grant(grantee, grant, self.now.unix.as_secs() as u32).is_ok()
    }

    pub fn give_keys(&mut self, node: NodeId, keys: NodeKeys) {
        if let Some(agent) = self.outside.agents.get_mut(&node).filter(|agent| !agent.is_away) {
            self.central.on_keys_held(node, keys.serial);
            agent.keys = keys;
        }
    }

    /// An agent starts a container, and says so if it can.
    pub fn launch(&mut self, app: u32, grant: &Grant) {
        self.outside.run(self.central.app_id(app), grant);
        self.report_start(grant.node_id(), app, grant.container_number());
    }

    fn report_start(&mut self, node: NodeId, app: u32, number: ContainerNumber) {
        let started = &[Started { app: app.into(), container: number.0.into() }];
        if !self.outside.agents[&node].is_away {
            self.central.on_report(node, &Report { started, ..Report::default() });
        }
    }

    pub fn report_end(&mut self, node: NodeId, container: ContainerId, exit: Exit) {
        if let Some((_, held)) = self.outside.containers.get_mut(&container) {
            held.exit.get_or_insert(exit.clone());
        }
        if !self.outside.agents[&node].is_away {
            self.central
                .instruct(container.app.number, Instruction::Ended(node, container.number, exit));
        }
    }

    /// A container's program exits.
    pub fn exit(&mut self, app: u32, grant: &Grant, code: i32) {
        let container = self.central.container_id(app, grant.container_number());
        self.report_end(
            grant.node_id(),
            container,
            Exit { cause: Cause::Exited, code, note: String::new() },
        );
    }

    /// Kills the manager and starts another. Nobody has found that yet.
    pub fn try_crash(&mut self, config: Config) -> Result<(), String> {
        self.now.uptime = Duration::ZERO;
        (self.central, self.desks) = boot(config, &mut self.outside.store, self.now)?;
        (self.wires, self.outside.writes) = Default::default();
        self.outside.agents.values_mut().for_each(|agent| agent.is_away = true);
        for master in self.masters.values_mut() {
            master.session.handle_disconnect();
            master.is_away = true;
        }
        Ok(())
    }

    pub fn crash(&mut self) {
        self.try_crash(self.central.config.clone()).unwrap();
    }

    pub fn return_node(&mut self, node: NodeId) {
        let here = self.outside.containers.values().filter(|(on, _)| *on == node);
        let containers: Vec<_> = here.map(|(_, held)| held.clone()).collect();
        self.enrol(Join {
            containers: containers.clone(),
            ..self.outside.agents[&node].join.clone()
        });
        for Held { container, .. } in containers.iter().filter(|held| held.exit.is_none()) {
            self.report_start(node, container.app.number, container.number);
        }
    }

    pub fn return_nodes(&mut self) {
        let away = self.outside.agents.iter().filter(|(_, agent)| agent.is_away);
        Vec::from_iter(away.map(|(&node, _)| node))
            .into_iter()
            .for_each(|node| self.return_node(node));
    }

    pub fn return_masters(&mut self) {
        self.masters.values_mut().for_each(|master| master.is_away = false);
    }

    /// A crash after which everyone comes back.
    pub fn restart(&mut self) {
        self.crash();
        self.recover();
    }

    pub fn recover(&mut self) {
        self.return_nodes();
        self.return_masters();
        self.settle();
    }
}
