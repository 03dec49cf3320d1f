//! `creel up`: a manager in this process, and an agent in a child process for each node.

use super::agents::{Agents, Event};
use super::history;
use super::options::{FileOption, ManagerOptions, NodeOptions, override_file};
use super::process::{Daemon, raise_open_files};
use crate::config::Settings;
use anyhow::Result;
use creel_wire::units;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use tracing::info;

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

/// Runs a whole cluster until a signal, an admin or idleness stops it.
pub fn up(dir: &Path, args: UpArgs) -> Result<()> {
    let mut settings = match args.idle_exit.and_then(|_| history::noted(dir)) {
        Some(noted) => Settings::load(dir, Some(&noted))?,
        None => args.file.load(dir)?,
    };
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
    settings.manager.ends_with_nodes = true;
    // Agents inherit the raised limit, and containers are to have the old one.
    settings.agent.container_open_files = raise_open_files();
    let nodes = divide(&settings, args.nodes);
    if args.idle_exit.is_none() {
        crate::cluster::await_local(dir)?;
    }
    let mut daemon = Daemon::begin(None)?;
    let manager = super::start_manager(settings.manager.clone())?;
    if args.idle_exit.is_none() {
        history::note(&settings.manager)?;
    }
    let (sender, events) = mpsc::channel();
    let mut agents = Agents::new(sender.clone());
    for node in nodes {
        agents.add(node)?;
    }

    let (signals, stopper) = (sender.clone(), manager.stopper());
    daemon.on_signal(move |first| drop(signals.send(Event::Signal(first))));
    let manager = std::thread::spawn(move || {
        let ending = manager.join();
        let _ = sender.send(Event::ManagerStopped);
        ending
    });
    let outcome = agents.supervise(&events, dir, args.idle_exit.is_some());
    // The manager goes last, so that those who watch a job hear how its containers ended.
    agents.stop(&events);
    stopper.stop();
    manager.join().expect("the manager aborts rather than panic")?;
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
    let node = |n| {
        let mut node = creel_agent::Config { name: format!("{}-{n}", each.name), ..each.clone() };
        // Two nodes must not hand out one real device.
        if n > 1 && node.gpus_detected {
            node.set_gpus(0);
        }
        node
    };
    (1..=nodes).map(node).collect()
}
