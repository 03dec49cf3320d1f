//! A real cluster, and an application whose master is the test.

use crate::daemon::{Daemon, PATIENCE, creel, eventually};
use creel_client::{Client, Event, LogEvent, Logs, Master, Request};
use creel_wire::client::{NodeState, Submit};
use creel_wire::node::{ReadLogs, Start, Stream, TaskKey};
use creel_wire::{AppId, ContainerNumber, Exit, Launch, Size};
use rustix::process::{Pid, Signal};
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub const CORE: Size = Size::new(128, 1000);
/// Leaves processes in the main group, in another session, and orphaned; then names them all.
pub const SPRAWL: &str = r#"
    sleep 300 & echo $! >> new
    setsid sleep 300 & echo $! >> new
    (setsid sh -c 'trap "" TERM; echo $$ > deaf.new; mv deaf.new deaf; exec sleep 300' &)
    until [ -e deaf ]; do sleep 0.01; done
    cat deaf >> new; echo $$ >> new; echo $PPID > keeper; mv new pids
"#;

/// A scratch folder with a configuration for a node `n` of two cores.
pub struct Home(TempDir);

impl Home {
    pub fn new(manager: &str, agent: &str) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        let config = format!("[manager]\n{manager}\n[agent]\nname = 'n'\ncpus = 2\n{agent}\n");
        fs::write(home.path("c.toml"), config).unwrap();
        home
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn spawn(&self, args: &str) -> Daemon {
        Daemon::start(creel(self.root(), &format!("{args} --config c.toml")))
    }

    pub fn start(&self, args: &str) -> Daemon {
        self.spawn(args).ready()
    }

    pub fn client(&self) -> Client {
        Client::connect(self.path("cluster")).unwrap()
    }

    pub fn job(&self) -> Job {
        let submitted = self.client().call(Submit::default()).unwrap();
        let master = Master::connect(submitted.credentials.unwrap()).unwrap();
        Job { app: submitted.app, master, tasks: 0, ended: HashMap::new() }
    }

    /// A shell script that runs in this folder.
    pub fn script(&self, script: &str) -> Launch {
        Launch { grace_ms: Some(100), ..self.launch(&["sh", "-c", script]) }
    }

    pub fn launch(&self, command: &[&str]) -> Launch {
        let command = command.iter().map(Into::into).collect();
        let env = vec![("PATH".into(), std::env::var_os("PATH").unwrap().into())];
        Launch { command, env, dir: Some(self.root().into()), ..Launch::default() }
    }

    /// Waits for a file of process ids.
    pub fn pids(&self, name: &str) -> Vec<Pid> {
        let text = eventually(|| fs::read_to_string(self.path(name)).ok());
        text.lines().map(|line| Pid::from_raw(line.parse().unwrap()).unwrap()).collect()
    }

    pub fn agent(&self, node: &str) -> Pid {
        self.pids(&format!("cluster/nodes/{node}/agent.pid"))[0]
    }

    /// The parent of the keeper that a script has named.
    pub fn launcher(&self) -> Pid {
        let status = format!("/proc/{}/status", self.pids("keeper")[0].as_raw_pid());
        let status = fs::read_to_string(status).unwrap();
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:\t")).unwrap();
        Pid::from_raw(parent.parse().unwrap()).unwrap()
    }

    /// How much one of the node's folders holds.
    pub fn entries(&self, folder: &str) -> usize {
        fs::read_dir(self.path("cluster/nodes/n").join(folder)).unwrap().count()
    }

    pub fn node_states(&self) -> Vec<NodeState> {
        self.client().nodes().unwrap().iter().map(|node| node.contact.state).collect()
    }

    pub fn logs(&self, app: AppId, request: ReadLogs) -> Logs {
        self.client().logs(&app.to_string(), request).unwrap()
    }

    pub fn output(&self, app: AppId) -> Output {
        Output::read(self.logs(app, ReadLogs::default()))
    }
}

pub struct Job {
    pub app: AppId,
    pub master: Master,
    tasks: u64,
    ended: HashMap<ContainerNumber, Exit>,
}

impl Job {
    /// Starts the next task, from 0, on one core.
    pub fn start(&mut self, launch: &Launch) -> ContainerNumber {
        self.master.ask(Request::new(CORE));
        loop {
            match self.next() {
                Event::Granted(grant) => {
                    let task = Some(TaskKey { index: self.tasks, run: 0 });
                    let env = vec![("TASK".into(), self.tasks.to_string().into())];
                    self.tasks += 1;
                    self.master.start(launch, [Start { grant, task, env }]);
                }
                Event::Started(container, result) => return result.map(|()| container).unwrap(),
                _ => {}
            }
        }
    }

    pub fn wait(&mut self, container: ContainerNumber) -> Exit {
        while !self.ended.contains_key(&container) {
            self.next();
        }
        self.ended[&container].clone()
    }

    pub fn run(&mut self, launch: &Launch) -> Exit {
        let container = self.start(launch);
        self.wait(container)
    }

    /// Sends what the master has queued, and keeps it alive, until `probe` holds.
    #[track_caller]
    pub fn until(&mut self, mut probe: impl FnMut() -> bool) {
        eventually(|| {
            self.poll(std::time::Duration::ZERO);
            probe().then_some(())
        });
    }

    fn next(&mut self) -> Event {
        self.poll(PATIENCE).expect("the master hears nothing")
    }

    fn poll(&mut self, timeout: std::time::Duration) -> Option<Event> {
        let event = self.master.poll(Some(timeout)).unwrap();
        if let Some(Event::Completed(container, exit)) = &event {
            self.ended.insert(*container, exit.clone());
        }
        event
    }
}

#[derive(Debug, Default)]
pub struct Output {
    /// By task; a master's is under `u64::MAX`.
    pub stdout: BTreeMap<u64, String>,
    pub stderr: BTreeMap<u64, String>,
    pub warnings: Vec<String>,
}

impl Output {
    pub fn read(mut logs: Logs) -> Self {
        let mut output = Self::default();
        loop {
            match logs.poll(Some(PATIENCE)).unwrap().expect("the logs do not end") {
                LogEvent::Output(chunk) => {
                    let stdout = chunk.stream == Stream::Stdout;
                    let texts = if stdout { &mut output.stdout } else { &mut output.stderr };
                    let text = texts.entry(chunk.task.unwrap_or(u64::MAX)).or_default();
                    text.push_str(str::from_utf8(&chunk.bytes).unwrap());
                }
                LogEvent::Warning { message, .. } => output.warnings.push(message),
                LogEvent::Lost { error, .. } => panic!("{error}"),
                LogEvent::Changed => {}
                LogEvent::End => return output,
            }
        }
    }
}

/// A zombie counts as gone, since the init of a test's machine may be slow to reap it.
pub fn is_alive(pid: Pid) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub fn await_deaths(pids: &[Pid]) {
    eventually(|| (!pids.iter().any(|&pid| is_alive(pid))).then_some(()));
}

pub fn signal(pid: Pid, signal: Signal) {
    rustix::process::kill_process(pid, signal).unwrap();
}
