//! A ZooKeeper, managers with the folders `m0` and `m1`, two agents, and a user who has logged in.

use crate::site::{Ran, Site, eventually, finish, signal};
use creel_client::{Client, Event, Master, Request};
use creel_manager::zookeeper::{Access, testing::Server};
use creel_wire::Size;
use creel_wire::admin::Audit;
use creel_wire::client::{GetCluster, Submit};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use rustix::process::Signal;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::process::Child;
use std::time::Instant;

const SESSION_TIMEOUT: &str = "6s";

/// A port that stays the test's own while nothing listens on it.
pub fn reserve_port() -> (SocketAddr, OwnedFd) {
    let socket =
        net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)
            .unwrap();
    net::sockopt::set_socket_reuseaddr(&socket, true).unwrap();
    net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    (net::getsockname(&socket).unwrap().try_into().unwrap(), socket)
}

pub struct Rig {
    site: Site,
    pub zookeeper: Server,
    ports: [(SocketAddr, OwnedFd); 2],
    managers: [Option<Child>; 2],
    agents: Vec<Child>,
}

impl std::ops::Deref for Rig {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Rig {
    /// With only manager 0, so no token names the other. Each node has four cores.
    pub fn lone() -> Self {
        Self::lone_at(Site::new())
    }

    pub fn lone_at(site: Site) -> Self {
        let zookeeper = Server::start().unwrap();
        let Access::Credential(credential) = zookeeper.settings().access else { unreachable!() };
        let config = format!(
            "[manager]\nshards = 2\ndepot = 'depot'\n[manager.zookeeper]\nservers = ['{}']\n\
             credential_file = {credential:?}\nsession_timeout = '{SESSION_TIMEOUT}'\n",
            zookeeper.address()
        );
        fs::write(site.path("creel.toml"), config).unwrap();
        fs::create_dir(site.path("depot")).unwrap();
        let (ports, managers) = ([reserve_port(), reserve_port()], [None, None]);
        let mut rig = Self { site, zookeeper, ports, managers, agents: Vec::new() };
        rig.start_manager(0, "active");
        for name in ["n-1", "n-2"] {
            let mut agent =
                rig.command(&format!("agent --join --dir {name} --name {name} --cpus 4 --mem 8G"));
            agent.stdin(rig.token("--agent")).stderr(rig.log(name));
            rig.agents.push(agent.spawn().unwrap());
        }
        finish(
            rig.command("login")
                .stdin(rig.token(&format!("--user {}", creel_wire::User::current().unwrap().name)))
                .spawn()
                .unwrap(),
        )
        .ok();
        eventually("the nodes", || {
            (rig.client().call(GetCluster {}).unwrap().nodes == 2).then_some(())
        });
        rig
    }

    pub fn new() -> Self {
        let mut rig = Self::lone();
        rig.add_standby();
        rig
    }

    /// Starts manager 1, and has the user's saved login learn of it.
    pub fn add_standby(&mut self) {
        self.start_manager(1, "standby");
        assert_eq!(self.roles("cluster"), ["active", "standby"]);
    }

    fn token(&self, flags: &str) -> File {
        let command = self.creel(&format!("admin token --dir m0 {flags}")).ok();
        fs::write(self.path("token"), command.split(' ').nth(1).unwrap()).unwrap();
        let file = File::open(self.path("token")).unwrap();
        fs::remove_file(self.path("token")).unwrap();
        file
    }

    fn log(&self, name: &str) -> File {
        File::create(self.path(format!("{name}.log"))).unwrap()
    }

    pub fn name(&self, manager: usize) -> String {
        self.ports[manager].0.to_string()
    }

    pub fn spawn_manager(&mut self, manager: usize) {
        let (dir, name) = (format!("m{manager}"), self.name(manager));
        let mut command =
            self.command(&format!("manager --config creel.toml --dir {dir} --listen {name}"));
        self.managers[manager] = Some(command.stderr(self.log(&dir)).spawn().unwrap());
    }

    pub fn start_manager(&mut self, manager: usize, role: &str) {
        self.spawn_manager(manager);
        self.await_log(manager, &format!("is ready as {role}"));
    }

    pub fn await_log(&mut self, manager: usize, words: &str) {
        eventually(words, || {
            assert_eq!(self.managers[manager].as_mut().unwrap().try_wait().unwrap(), None);
            self.read(&format!("m{manager}.log")).contains(words).then_some(())
        });
    }

    pub fn pid(&self, manager: usize) -> u32 {
        self.managers[manager].as_ref().unwrap().id()
    }

    pub fn end_manager(&mut self, manager: usize, how: Signal) -> Ran {
        signal(self.pid(manager), how);
        finish(self.managers[manager].take().unwrap())
    }

    /// Each manager's role, as a command with this folder sees it.
    pub fn roles(&self, dir: &str) -> [String; 2] {
        let ran = self.creel(&format!("admin managers --json --dir {dir}"));
        let all: Vec<serde_json::Value> = serde_json::from_str(&ran.out).unwrap_or_default();
        [0, 1].map(|manager| {
            let found = all.iter().find(|it| it["name"] == self.name(manager));
            found.map_or(&*ran.err, |it| it["role"].as_str().unwrap()).into()
        })
    }

    pub fn await_roles(&self, dir: &str, roles: [&str; 2]) {
        eventually("the roles", || (self.roles(dir) == roles).then_some(()));
    }

    pub fn client(&self) -> Client {
        Client::connect(self.dir()).unwrap()
    }

    /// Prints how long it takes from `fault` until a master that was there before has a new grant.
    pub fn time_takeover(&mut self, what: &str, fault: impl FnOnce(&mut Self)) {
        let credentials = self.client().call(Submit::default()).unwrap().credentials.unwrap();
        let mut master = Master::connect(credentials).unwrap();
        let since = Instant::now();
        fault(self);
        master.ask(Request::new(Size::new(1, 1)));
        eventually("a grant", || {
            loop {
                if let Event::Granted(_) = master.poll(Some(Default::default())).unwrap()? {
                    break Some(());
                }
            }
        });
        eprintln!(
            "{what}: a grant after {:.2?}, with a timeout of {SESSION_TIMEOUT}",
            since.elapsed()
        );
        master.unregister(0, "").unwrap();
    }

    pub fn assert_idle(&self) {
        eventually("an idle cluster", || {
            let audit = self.client().call(Audit {}).unwrap();
            assert_eq!(audit.faults, [""; 0]);
            (audit.containers == 0).then_some(())
        });
        let nodes = self.client().nodes().unwrap();
        assert!(
            nodes.iter().all(|node| node.contact.state == creel_wire::client::NodeState::Running)
        );
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for name in ["m0", "m1", "n-1", "n-2"] {
                eprintln!("{name}:\n{}", self.read(&format!("{name}.log")));
            }
        }
        let managers = self.managers.iter_mut().filter_map(Option::take);
        for mut daemon in self.agents.drain(..).chain(managers) {
            if daemon.try_wait().unwrap().is_none() {
                [Signal::TERM, Signal::CONT].into_iter().for_each(|how| signal(daemon.id(), how));
                daemon.wait().unwrap();
            }
        }
    }
}
