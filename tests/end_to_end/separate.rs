//! A `creel manager` that can be killed, and two `creel agent`s that outlast it.

use crate::site::{Site, eventually, signal};
use creel_client::Client;
use creel_wire::admin::Audit;
use creel_wire::client::GetCluster;
use rustix::process::Signal;
use std::fs::File;
use std::process::Child;
use std::sync::Arc;
use std::time::Duration;

pub struct Separate {
    site: Arc<Site>,
    shards: u16,
    manager: Option<Child>,
    agents: Vec<Child>,
}

impl std::ops::Deref for Separate {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Separate {
    /// Each node has four cores.
    pub fn new(shards: u16) -> Self {
        Self::with_config(shards, "[manager]\nmax_finished_apps = 100000")
    }

    pub fn with_config(shards: u16, config: &str) -> Self {
        Self::at(Site::new(), shards, config)
    }

    pub fn at(site: Site, shards: u16, config: &str) -> Self {
        let mut cluster = Self { site: site.into(), shards, manager: None, agents: Vec::new() };
        std::fs::write(cluster.path("creel.toml"), config).unwrap();
        cluster.start_manager();
        cluster.agents = vec![cluster.agent(0), cluster.agent(1)];
        eventually("the nodes", || {
            (cluster.client().call(GetCluster {}).unwrap().nodes == 2).then_some(())
        });
        cluster
    }

    fn agent(&self, index: usize) -> Child {
        self.daemon(&format!("agent --config creel.toml --name n-{} --cpus 4 --mem 8G", index + 1))
    }

    /// Kills an agent and starts another, and does not wait for that.
    pub fn restart_agent(&mut self, index: usize) {
        self.restart_agent_after(index, Duration::ZERO);
    }

    pub fn restart_agent_after(&mut self, index: usize, absence: Duration) {
        assert_eq!(self.agents[index].try_wait().unwrap(), None, "the agent has ended by itself");
        signal(self.agents[index].id(), Signal::KILL);
        self.agents[index].wait().unwrap();
        std::thread::sleep(absence);
        self.agents[index] = self.agent(index);
    }

    fn daemon(&self, args: &str) -> Child {
        let log = File::options().create(true).append(true).open(self.path("daemons.log")).unwrap();
        self.command(args).stderr(log).spawn().unwrap()
    }

    /// Starts a manager, and does not wait for it.
    pub fn spawn_manager(&mut self) {
        self.manager =
            Some(self.daemon(&format!("manager --config creel.toml --shards {}", self.shards)));
    }

    pub fn start_manager(&mut self) {
        self.spawn_manager();
        eventually("the manager", || {
            assert_eq!(self.manager.as_mut().unwrap().try_wait().unwrap(), None);
            Client::connect(self.dir()).ok()
        });
    }

    pub fn end_manager(&mut self, how: Signal) {
        let mut manager = self.manager.take().unwrap();
        assert_eq!(manager.try_wait().unwrap(), None, "the manager has ended by itself");
        signal(manager.id(), how);
        manager.wait().unwrap();
    }

    /// For threads that run commands while this one kills daemons.
    pub fn site(&self) -> Arc<Site> {
        self.site.clone()
    }

    /// The manager's process, and then the agents'.
    pub fn pids(&self) -> Vec<u32> {
        self.manager.iter().chain(&self.agents).map(Child::id).collect()
    }

    pub fn client(&self) -> Client {
        Client::connect(self.dir()).unwrap()
    }

    pub fn assert_idle(&self) {
        eventually("an idle cluster", || {
            let audit = self.client().call(Audit {}).unwrap();
            assert_eq!(audit.faults, [""; 0]);
            (audit.containers == 0).then_some(())
        });
    }
}

impl Drop for Separate {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the daemons' log:\n{}", self.read("daemons.log"));
        }
        for mut daemon in self.agents.drain(..).chain(self.manager.take()) {
            signal(daemon.id(), Signal::TERM);
            daemon.wait().unwrap();
        }
    }
}
