//! The commands that serve: `manager`, `agent`, and `up`, which runs both.

mod agents;
mod options;
mod process;
mod up;

pub use process::raise_open_files;

use anyhow::{Context, Result};
use creel_agent::Agent;
use creel_manager::{Manager, StartError};
use options::{FileOption, ManagerOptions, NodeOptions};
use process::Daemon;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tracing::info;

/// The hidden command that runs [`attached_agent`].
const ATTACHED_AGENT: &str = "attached-agent";

/// The commands that serve.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a whole cluster on this machine, in the foreground
    Up(up::UpArgs),
    /// Run a cluster's manager
    Manager(ManagerArgs),
    /// Offer this machine to a cluster's manager
    Agent(AgentArgs),
    #[command(name = ATTACHED_AGENT, hide = true)]
    AttachedAgent {
        /// Only for `ps` to show
        name: String,
    },
    #[command(name = creel_agent::keeper::ARGUMENT, hide = true)]
    Keeper,
    #[command(name = creel_agent::localize::fetcher::ARGUMENT, hide = true)]
    Fetcher,
}

impl Command {
    /// Serves until stopped. `dir` finds the cluster's folder, for the commands that need it.
    pub fn run(self, dir: impl FnOnce() -> Result<PathBuf>) -> Result<ExitCode> {
        let served = match self {
            Self::Up(args) => up::up(&dir()?, args),
            Self::Manager(args) => manager(&dir()?, args),
            Self::Agent(args) => agent(&dir()?, args),
            Self::AttachedAgent { .. } => attached_agent(),
            Self::Fetcher => Ok(creel_agent::localize::fetcher::run()?),
            Self::Keeper => Ok(creel_agent::keeper::run()?),
        };
        match served {
            Err(error) if matches!(error.downcast_ref(), Some(StartError::AlreadyRunning)) => {
                crate::terminal::say(format_args!("{error}"));
                Ok(crate::cluster::FOLDER_IN_USE.into())
            }
            served => served.map(|()| ExitCode::SUCCESS),
        }
    }
}

/// The arguments of `creel manager`.
#[derive(clap::Args)]
pub struct ManagerArgs {
    #[command(flatten)]
    file: FileOption,
    #[command(flatten)]
    manager: ManagerOptions,
}

/// The arguments of `creel agent`.
#[derive(clap::Args)]
pub struct AgentArgs {
    #[command(flatten)]
    file: FileOption,
    #[command(flatten)]
    node: NodeOptions,
}

/// Runs a manager until a signal or an admin stops it.
fn manager(dir: &Path, args: ManagerArgs) -> Result<()> {
    let mut config = args.file.load(dir)?.manager;
    args.manager.apply(&mut config)?;
    let mut daemon = Daemon::begin(None)?;
    raise_open_files();
    let manager = start_manager(config)?;
    let stopper = manager.stopper();
    daemon.stop_with(move || stopper.stop());
    info!("manager is ready in {dir:?}; masters reach it at {}", manager.address());
    manager.join()?;
    info!("manager has stopped");
    Ok(())
}

/// Runs an agent until a signal stops it or the manager refuses it.
fn agent(dir: &Path, args: AgentArgs) -> Result<()> {
    let mut settings = args.file.load(dir)?;
    args.node.apply(&mut settings)?;
    serve_node(settings.agent)
}

/// Runs one of the agents of `up`. It reads its settings from stdin, writes a line to stdout once it
/// has joined, and stops when stdin ends: as it does when `up` dies, in whatever way.
fn attached_agent() -> Result<()> {
    serve_node(ciborium::from_reader(std::io::stdin()).context("only `creel up` starts this")?)
}

fn serve_node(mut config: creel_agent::Config) -> Result<()> {
    let mut daemon = Daemon::begin(Some(&config.name))?;
    config.container_open_files = config.container_open_files.or(raise_open_files());
    let attached = config.attached;
    let agent = Agent::new(config, Vec::new())?;
    let stopper = agent.stopper();
    daemon.on_signal(move |first| if first { stopper.stop() } else { stopper.kill() });
    if !attached {
        agent.run(|| info!("agent is ready"))?;
        info!("agent has stopped");
        return Ok(());
    }
    let stopper = agent.stopper();
    std::thread::spawn(move || {
        // An error ends it as surely as the end of the stream.
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        stopper.stop();
    });
    // If `up` is not there to read this, the thread above is about to stop the agent.
    Ok(agent.run(|| drop(writeln!(std::io::stdout())))?)
}

fn start_manager(config: creel_manager::Config) -> Result<Manager> {
    let dir = config.dir.clone();
    Manager::start(config).map_err(|error| match error {
        StartError::AlreadyRunning => anyhow::Error::new(error).context(format!(
            "a cluster is already running in {dir:?}; use it, or name another folder with --dir"
        )),
        error => error.into(),
    })
}
