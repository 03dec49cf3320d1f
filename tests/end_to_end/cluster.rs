//! A running `creel up`.

use crate::site::{Site, eventually, signal};
use creel_client::{Client, Master};
use creel_wire::admin::Audit;
use creel_wire::client::{AppReport, Credentials, GetApp, Submit};
use rustix::process::Signal;
use std::fs::{self, File};
use std::process::Child;

/// Nodes called `n`, or `n-1` and so on, each with two cores and 4 GiB.
pub struct Cluster {
    site: Site,
    up: Child,
}

impl std::ops::Deref for Cluster {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Cluster {
    pub fn new(shards: u16, nodes: u16) -> Self {
        Self::with_config(shards, nodes, "")
    }

    pub fn with_config(shards: u16, nodes: u16, config: &str) -> Self {
        Self::at(Site::new(), shards, nodes, config)
    }

    pub fn at(site: Site, shards: u16, nodes: u16, config: &str) -> Self {
        fs::write(site.path("creel.toml"), config).unwrap();
        let args = format!("up --config creel.toml --name n --cpus 2 --mem 4G --nodes {nodes}");
        let mut command = site.command(&format!("{args} --shards {shards}"));
        let mut up = command.stderr(File::create(site.path("up.log")).unwrap()).spawn().unwrap();
        eventually("the cluster", || {
            assert!(up.try_wait().unwrap().is_none(), "{}", site.read("up.log"));
            site.read("up.log").contains("cluster is ready").then_some(())
        });
        Self { site, up }
    }

    pub fn client(&self) -> Client {
        Client::connect(self.dir()).unwrap()
    }

    pub fn app(&self, id: &str) -> AppReport {
        self.client().call(GetApp { app: id.into() }).unwrap()
    }

    /// Submits an application whose master is the caller.
    pub fn credentials(&self) -> Credentials {
        self.client().call(Submit::default()).unwrap().credentials.unwrap()
    }

    pub fn master(&self) -> Master {
        Master::connect(self.credentials()).unwrap()
    }

    pub fn agent_pid(&self, node: &str) -> u32 {
        self.read(&format!("cluster/nodes/{node}/agent.pid")).trim().parse().unwrap()
    }

    pub fn shell_master_pid(&self) -> u32 {
        let find = || self.processes().into_iter().find(|(_, args)| args.contains(" shell-master"));
        eventually("the master", find).0
    }

    /// Checks that the engine's books are right, and come to hold no container.
    pub fn assert_idle(&self) {
        eventually("an idle cluster", || {
            let audit = self.client().call(Audit {}).unwrap();
            assert_eq!(audit.faults, [""; 0]);
            (audit.containers == 0).then_some(())
        });
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        signal(self.up.id(), Signal::TERM);
        if std::thread::panicking() {
            eprintln!("the cluster's log:\n{}", self.read("up.log"));
        } else {
            self.await_no_process();
            assert!(self.up.wait().unwrap().success(), "{}", self.read("up.log"));
        }
    }
}
