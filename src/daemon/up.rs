//! `creel up`: a manager in this process, and an agent in a child process for each node.

use super::options::{FileOption, ManagerOptions, NodeOptions, override_file};
use super::process::{Daemon, raise_open_files};
use crate::config::Settings;
use anyhow::{Context, Result, anyhow};
use creel_wire::units;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use tracing::{info, warn};

/// The arguments of `creel up`.
#[derive(clap::Args)]
pub struct UpArgs {
    /// How many nodes. Several each offer all the cores and an equal part of the memory
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    nodes: u16,
    #[command(flatten)]
    file: FileOption,
    #[command(flatten)]
    manager: ManagerOptions,
    #[command(flatten)]
    node: NodeOptions,
    /// Exit after this long with no job and no client
    #[arg(long, hide = true, value_name = "SECONDS", value_parser = seconds)]
    idle_exit: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

enum Event {
    Joined,
    /// The agent with this index has exited.
    Exited(usize),
    /// Holds whether it is the first.
    Signal(bool),
    ManagerStopped,
}

/// Runs a whole cluster until a signal, an admin or idleness stops it.
pub fn up(dir: &Path, args: UpArgs) -> Result<()> {
    let mut settings = args.file.load(dir)?;
    args.node.apply(&mut settings)?;
    if settings.agent.gpus() > 0 {
        override_file(&mut settings.manager, |config| {
            if config.gpu().is_none() {
                config.resources.push(units::GPU.into());
            }
        });
    }
    args.manager.apply(&mut settings.manager)?;
    settings.manager.idle_exit = args.idle_exit;
    let nodes = divide(&settings, args.nodes);
    let mut daemon = Daemon::begin(None)?;
    let manager = super::start_manager(settings.manager)?;
    let (sender, events) = mpsc::channel();
    let mut agents = Agents(Vec::new());
    for node in &nodes {
        agents
            .start(node, sender.clone())
            .with_context(|| format!("cannot start {}", node.name))?;
    }
    // Only now, so that agents see the limit that their containers are to have.
    raise_open_files();
    let (signals, stopper) = (sender.clone(), manager.stopper());
    daemon.on_signal(move |first| drop(signals.send(Event::Signal(first))));
    let manager = std::thread::spawn(move || {
        manager.join();
        let _ = sender.send(Event::ManagerStopped);
    });
    let outcome = agents.supervise(&events, dir, args.idle_exit.is_some());
    // The manager goes last, so that those who watch a job hear how its containers ended.
    agents.stop(&events);
    stopper.stop();
    manager.join().expect("the manager aborts rather than panic");
    info!("cluster has stopped");
    outcome
}

/// Cores can be shared, so that any task that fits the machine fits a node. Memory cannot.
fn divide(settings: &Settings, nodes: u16) -> Vec<creel_agent::Config> {
    let mut each = creel_agent::Config { attached: true, ..settings.agent.clone() };
    if nodes == 1 {
        return vec![each];
    }
    if !settings.memory_given {
        each.memory_mib /= u32::from(nodes);
    }
    let node = |n| creel_agent::Config { name: format!("{}-{n}", each.name), ..each.clone() };
    (1..=nodes).map(node).collect()
}

/// Each agent's name, and its process until that is reaped.
struct Agents(Vec<(String, Option<Child>)>);

impl Agents {
    fn start(&mut self, config: &creel_agent::Config, events: Sender<Event>) -> Result<()> {
        let mut command = Command::new(creel_agent::own_program());
        // In a group of its own, Ctrl-C reaches it once, through this process.
        command.arg0("creel").args([super::ATTACHED_AGENT, &config.name]).process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        info!("agent {} has pid {}", config.name, child.id());
        let mut settings = Vec::new();
        creel_wire::frame::write_cbor(&mut settings, config);
        child.stdin.as_mut().expect("piped").write_all(&settings)?;
        let (mut stdout, index) = (child.stdout.take().expect("piped"), self.0.len());
        self.0.push((config.name.clone(), Some(child)));
        std::thread::spawn(move || {
            while stdout.read_exact(&mut [0]).is_ok() {
                let _ = events.send(Event::Joined);
            }
            let _ = events.send(Event::Exited(index));
        });
        Ok(())
    }

    /// Returns when the cluster should stop. One that started by itself is of no use without nodes,
    /// and must make way for the next.
    fn supervise(&mut self, events: &Receiver<Event>, dir: &Path, automatic: bool) -> Result<()> {
        let (nodes, mut joined) = (self.0.len(), 0);
        for event in events {
            match event {
                Event::Joined => {
                    joined += 1;
                    if joined == nodes {
                        let plural = if nodes == 1 { "" } else { "s" };
                        info!("cluster is ready in {dir:?}, with {nodes} node{plural}");
                    }
                }
                Event::Exited(index) => {
                    let ending = self.reap(index);
                    if joined < nodes || automatic && !self.any_left() {
                        return Err(anyhow!(ending));
                    }
                    warn!("{ending}; the cluster goes on without it");
                }
                Event::Signal(_) | Event::ManagerStopped => break,
            }
        }
        Ok(())
    }

    /// Lets the agents stop their containers, unless a second signal says not to wait.
    fn stop(&mut self, events: &Receiver<Event>) {
        self.children().for_each(|child| child.stdin = None);
        while self.any_left() {
            match events.recv().expect("each agent's thread reports its exit") {
                Event::Exited(index) => drop(self.reap(index)),
                Event::Signal(false) => self.children().for_each(|child| drop(child.kill())),
                _ => {}
            }
        }
    }

    /// Says how it ended.
    fn reap(&mut self, index: usize) -> String {
        let (name, child) = &mut self.0[index];
        match child.take().expect("an agent exits once").wait() {
            Ok(status) => format!("agent {name} has ended ({status})"),
            Err(_) => format!("agent {name} has ended"),
        }
    }

    fn children(&mut self) -> impl Iterator<Item = &mut Child> {
        self.0.iter_mut().filter_map(|(_, child)| child.as_mut())
    }

    fn any_left(&mut self) -> bool {
        self.children().next().is_some()
    }
}
