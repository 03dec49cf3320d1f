//! A `creel manager` and a `creel agent`, their users, and the caps on them.

use super::disks::Mounts;
use super::line::{Line, Port};
use crate::cluster::holding;
use crate::site::{Site, eventually, finish, signal};
use creel_client::Client;
use creel_wire::access::{IssueToken, Issued};
use creel_wire::client::{GetLogAccess, GetUploadAccess, Kill, NodeState, Submit};
use creel_wire::depot::Pass;
use creel_wire::hello::Hello;
use creel_wire::{Code, Error};
use procfs::process::Process;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit, setrlimit};
use std::fs::{self, File};
use std::process::Child;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The daemons' limit on open files, unless a test lowers it. The test itself needs as many.
pub const OPEN_FILES: u64 = 16_384;

/// Together, these tests would need more descriptors and memory than a process may have.
static TURN: Mutex<()> = Mutex::new(());

pub struct Rig {
    /// They go after the daemons, and before their folder.
    pub mounts: Option<Mounts>,
    site: Site,
    /// The manager and the agent.
    daemons: Vec<Child>,
    cap_mib: u64,
    _turn: MutexGuard<'static, ()>,
}

impl std::ops::Deref for Rig {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

#[track_caller]
pub fn assert_says(error: &Error, code: Code, words: &[&str]) {
    let has_words = words.iter().all(|words| error.message.contains(words));
    assert!(error.code == code && has_words, "{error:?}, not {code:?} with {words:?}");
}

impl Rig {
    /// Neither daemon may ever have over `cap_mib` resident. `config` goes under `[manager]`.
    pub fn new(cap_mib: u64, config: &str) -> Self {
        Self::at(Site::new(), cap_mib, config)
    }

    pub fn at(site: Site, cap_mib: u64, config: &str) -> Self {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let maximum = getrlimit(Resource::Nofile).maximum;
        assert!(maximum >= Some(OPEN_FILES), "raise `ulimit -Hn` to {OPEN_FILES}");
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
        let config = format!(
            "[agent]\nhealth.interval = '50ms'\n\
             [manager]\nshards = 2\nmaster_expiry = '1h'\n{config}"
        );
        fs::write(site.path("creel.toml"), config).unwrap();
        let mut rig = Self { mounts: None, site, daemons: Vec::new(), cap_mib, _turn };
        rig.daemons.push(rig.start_manager());
        rig.daemons.push(rig.daemon("agent --name n --cpus 4 --mem 8G"));
        rig.await_node(NodeState::Running);
        rig.limit_open_files(OPEN_FILES);
        rig
    }

    fn daemon(&self, args: &str) -> Child {
        let log = File::options().create(true).append(true).open(self.path("daemons.log")).unwrap();
        self.command(&format!("{args} --config creel.toml")).stderr(log).spawn().unwrap()
    }

    fn start_manager(&self) -> Child {
        let mut manager = self.daemon("manager");
        eventually("the manager", || {
            assert_eq!(manager.try_wait().unwrap(), None);
            Client::connect(self.dir()).ok()
        });
        manager
    }

    pub fn crash_manager(&mut self) {
        self.daemons[0].kill().unwrap();
        self.daemons[0].wait().unwrap();
        self.daemons[0] = self.start_manager();
    }

    pub fn processes(&self) -> impl Iterator<Item = Process> {
        self.daemons.iter().map(|daemon| Process::new(daemon.id() as i32).unwrap())
    }

    pub fn limit_open_files(&self, most: u64) {
        for daemon in &self.daemons {
            let limit = Rlimit { current: Some(most), ..getrlimit(Resource::Nofile) };
            prlimit(Some(Pid::from_child(daemon)), Resource::Nofile, limit).unwrap();
        }
    }

    pub fn admin(&self) -> Client {
        Client::connect(self.dir()).unwrap()
    }

    pub fn await_node(&self, state: NodeState) {
        let is_so = || self.admin().nodes().unwrap().pop().filter(|it| it.contact.state == state);
        eventually(&format!("a node that is {state:?}"), is_so);
    }

    pub fn socket(&self) -> Port {
        Port::Socket(self.dir())
    }

    pub fn manager_port(&self) -> Port {
        Port::Tcp(self.admin().welcome().address.unwrap())
    }

    pub fn agent_port(&self) -> Port {
        Port::Tcp(self.admin().nodes().unwrap()[0].contact.address)
    }

    fn issue(&self, user: &str) -> Issued {
        self.admin().call(IssueToken { user: Some(user.into()), ..IssueToken::default() }).unwrap()
    }

    /// The hello of a user's commands.
    pub fn login(&self, user: &str) -> Hello {
        Hello::RemoteClient(self.issue(user).login.token.unwrap())
    }

    pub fn client(&self, user: &str) -> Line {
        self.socket().greet(&self.login(user)).unwrap()
    }

    /// Every kind of connection that a user can have, by its holder's name. The agent's is last.
    pub fn ways_in(&self, user: &str) -> [(String, Port, Hello); 4] {
        let mut client = self.client(user);
        let master = client.call(Submit::default()).unwrap().credentials.unwrap().token;
        let uploads = Pass::Token(client.call(GetUploadAccess {}).unwrap());
        let logs = client.call(GetLogAccess { app: master.app }).unwrap();
        [
            ("commands", self.socket(), self.login(user)),
            ("masters", self.socket(), Hello::Master(master)),
            ("transfers", self.socket(), Hello::Depot(uploads)),
            ("readers of logs", self.agent_port(), Hello::Node(logs)),
        ]
        .map(|(kind, port, hello)| (format!("{user}'s {kind}"), port, hello))
    }

    /// Starts a job that prints `done` once it is let go, and waits until it runs.
    pub fn hold(&self, name: &str) -> Child {
        let job = self.start("", &format!("{}; echo done", holding(name)));
        self.await_lines(name, 1);
        job
    }

    pub fn let_go(&self, name: &str, job: Child) {
        fs::write(self.path(format!("{name}.go")), "").unwrap();
        assert_eq!(finish(job).ok(), "done\n");
        assert_eq!(self.read(name), "n\n", "it has run once");
    }

    /// Checks that Bob, who has no privilege, can submit and gets every kind of connection, that a real
    /// job runs from start to end, and that an admin's change takes effect. The job is the tester's
    /// own, since the node has no account for Bob.
    pub fn assert_others_are_served(&self) {
        for (holder, port, hello) in self.ways_in("bob") {
            port.greet(&hello).expect(&holder);
        }
        self.client("bob").call(Kill { app: "last".into(), reason: Default::default() }).unwrap();
        fs::write(self.path("note"), "sent\n").unwrap();
        assert_eq!(self.run("--file note", "cat note").ok(), "sent\n");
        self.assert_admin_is_served();
    }

    pub fn assert_admin_is_served(&self) {
        self.creel("admin refresh-queues").ok();
        assert!(!self.read("daemons.log").contains("is lost"));
    }

    /// Waits for a line of the audit log that has these words.
    pub fn await_audit(&self, words: &str) {
        eventually(words, || self.read("cluster/audit.log").contains(words).then_some(()));
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let peak = |daemon: Process| daemon.status().ok()?.vmhwm.map(|kib| kib >> 10);
        let peaks = Vec::from_iter(self.processes().map(peak));
        for mut daemon in self.daemons.drain(..).rev() {
            signal(daemon.id(), if std::thread::panicking() { Signal::KILL } else { Signal::TERM });
            daemon.wait().unwrap();
        }
        eprintln!("peaks in MiB: {peaks:?}; the daemons' log:\n{}", self.read("daemons.log"));
        let is_under = |peak: &Option<u64>| peak.is_some_and(|peak| peak <= self.cap_mib);
        assert!(std::thread::panicking() || peaks.iter().all(is_under));
    }
}
