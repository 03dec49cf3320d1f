//! A running `creel up`.

use crate::site::{Site, eventually, signal};
use creel_client::{Client, Master};
use creel_wire::admin::Audit;
use creel_wire::client::{AppReport, AppState, Credentials, GetApp, NodeReport, NodeState, Submit};
use rustix::process::Signal;
use serde_json::Value;
use std::fs::{self, File};
use std::process::Child;

const NODE: &str = "--cpus 2 --mem 4G";

/// Nodes called `n`, or `n-1` and so on, each with two cores and 4 GiB.
pub struct Cluster {
    site: Site,
    up: Child,
    /// Those that are not `up`'s.
    agents: Vec<Child>,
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
        Self::with_flags(site, shards, &format!("--config creel.toml --nodes {nodes}"))
    }

    pub fn with_flags(site: Site, shards: u16, flags: &str) -> Self {
        let mut command = site.command(&format!("up --name n {NODE} --shards {shards} {flags}"));
        let mut up = command.stderr(File::create(site.path("up.log")).unwrap()).spawn().unwrap();
        eventually("the cluster", || {
            assert!(up.try_wait().unwrap().is_none(), "{}", site.read("up.log"));
            site.read("up.log").contains("cluster is ready").then_some(())
        });
        Self { site, up, agents: Vec::new() }
    }

    pub fn add_node(&mut self, name: &str, flags: &str) {
        let (mut command, log) =
            (self.command(&format!("agent --name {name} {NODE} {flags}")), format!("{name}.log"));
        let mut agent = command.stderr(File::create(self.path(&log)).unwrap()).spawn().unwrap();
        eventually("the node", || {
            assert!(agent.try_wait().unwrap().is_none(), "{}", self.read(&log));
            self.read(&log).contains("is ready").then_some(())
        });
        self.agents.push(agent);
    }

    /// Signals an agent of [`Self::add_node`], and waits for its end.
    pub fn end_agent(&mut self, name: &str, how: Signal) {
        let pid = self.agent_pid(name);
        signal(pid, how);
        self.agents.extract_if(.., |agent| agent.id() == pid).next().unwrap().wait().unwrap();
    }

    /// Shuts a node down, and waits until the manager knows.
    pub fn stop_node(&self, name: &str) {
        signal(self.agent_pid(name), Signal::TERM);
        let is_gone = |node: &NodeReport| {
            node.contact.name == name && node.contact.state != NodeState::Running
        };
        eventually("the node to leave", || {
            self.client().nodes().unwrap().into_iter().find(is_gone)
        });
    }

    /// Submits a job whose tasks each add a line to the file `name`, and run until [`Self::let_go`].
    /// Waits until `running` of them have, and gives its id.
    pub fn hold(&self, name: &str, options: &str, running: usize) -> String {
        let id = self.run(&format!("--detach {options}"), &holding(name)).ok();
        if running > 0 {
            self.await_lines(name, running);
        }
        id.trim().into()
    }

    /// Waits until a job's master runs, and has asked for tasks that it has not got.
    pub fn await_ask(&self, id: &str) -> AppReport {
        let has_asked = |app: &AppReport| app.state == AppState::Running && app.pending > 0;
        eventually("the ask", || Some(self.app(id)).filter(has_asked))
    }

    pub fn let_go(&self, name: &str) {
        fs::write(self.path(format!("{name}.go")), "").unwrap();
    }

    /// Waits until `creel why` gives this code, and checks that its text has all these words.
    #[track_caller]
    pub fn await_reason(&self, id: &str, code: &str, words: &[&str]) {
        let mut last = Value::Null;
        eventually(code, || {
            let why = self.creel(&format!("why {id} --json")).json();
            if why != last {
                eprintln!("{why}");
                last = why;
            }
            (last["code"] == code).then_some(())
        });
        let text = self.creel(&format!("why {id}")).ok();
        assert!(words.iter().all(|word| text.contains(word)), "{words:?} in {text}");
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
        eventually("the master", || self.shell_masters(true).pop())
    }

    /// The bundled masters that have an application, or else those that wait for one.
    pub fn shell_masters(&self, at_work: bool) -> Vec<u32> {
        let has_socket = |pid: u32| {
            let open = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
            let mut open = open.flat_map(|entry| fs::read_link(entry.path()));
            open.any(|target| target.to_string_lossy().starts_with("socket:"))
        };
        let masters = self.processes().into_iter().filter(|it| it.1.contains(" shell-master"));
        masters.map(|(pid, _)| pid).filter(|&pid| has_socket(pid) == at_work).collect()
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

/// The script of [`Cluster::hold`]. Its line is the node's name.
pub fn holding(name: &str) -> String {
    format!("echo $NM_HOST >>{name}; until [ -e {name}.go ]; do sleep 0.05; done")
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.agents.iter().for_each(|agent| signal(agent.id(), Signal::TERM));
        signal(self.up.id(), Signal::TERM);
        if std::thread::panicking() {
            eprintln!("the cluster's log:\n{}", self.read("up.log"));
        } else {
            self.await_no_process();
            self.agents.iter_mut().for_each(|agent| assert!(agent.wait().unwrap().success()));
            assert!(self.up.wait().unwrap().success(), "{}", self.read("up.log"));
        }
    }
}
