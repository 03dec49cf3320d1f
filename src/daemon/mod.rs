//! The commands that serve: `manager`, `agent`, and `up`, which runs both.

mod agents;
pub mod guests;
mod history;
mod options;
mod process;
mod up;

pub use process::raise_open_files;

use crate::folder;
use anyhow::{Context, Result};
use creel_agent::Agent;
use creel_manager::{Config, Manager, Standby, StartError};
use options::{FileOption, ManagerOptions, NodeOptions};
use process::{Daemon, notify_started};
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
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
    #[command(name = creel_agent::localize::fetcher::ARGUMENT, hide = true)]
    Fetcher,
}

impl Command {
    /// Serves until stopped, in the folder that is `given` or else the default one.
    pub fn run(self, given: Option<OsString>) -> Result<ExitCode> {
        let served = match self {
            Self::Up(args) => up::up(&folder::own(given)?, args),
            Self::Manager(args) => manager(&folder::own(given)?, args),
            Self::Agent(args) => agent(&folder::of_agent(given, args.joins())?, args),
            Self::AttachedAgent { .. } => attached_agent(),
            Self::Fetcher => Ok(creel_agent::localize::fetcher::run()?),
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
    /// Read a join token from stdin, as `creel admin token --agent` prints it, and trade it for the node's own
    #[arg(long)]
    join: bool,
    /// Likewise, and then exit, so that a service can run the agent
    #[arg(long, conflicts_with = "join")]
    join_only: bool,
    #[command(flatten)]
    file: FileOption,
    #[command(flatten)]
    node: NodeOptions,
}

impl AgentArgs {
    fn joins(&self) -> bool {
        self.join || self.join_only
    }
}

/// Runs a manager until a signal or an admin stops it.
fn manager(dir: &Path, args: ManagerArgs) -> Result<()> {
    crate::allocator::ration_huge_pages();
    let mut config = args.file.load(dir)?.manager;
    args.manager.apply(&mut config)?;
    crate::cluster::await_local(dir)?;
    let mut daemon = Daemon::begin(None)?;
    raise_open_files();
    if config.standby.is_some() {
        let standby = std::sync::Arc::new(start_with(Standby::new, config)?);
        let stopper = standby.clone();
        daemon.stop_with(move || stopper.stop());
        notify_started();
        standby.run()?;
        info!("manager has stopped");
        return Ok(());
    }
    let manager = start_manager(config.clone())?;
    history::note(&config)?;
    let stopper = manager.stopper();
    daemon.stop_with(move || stopper.stop());
    info!("manager is ready in {dir:?}; masters reach it at {}", manager.address());
    notify_started();
    manager.join()?;
    info!("manager has stopped");
    Ok(())
}

/// Runs an agent until a signal stops it or the manager refuses it.
fn agent(dir: &Path, args: AgentArgs) -> Result<()> {
    let mut settings = args.file.load(dir)?;
    let joins = args.joins();
    args.node.apply(&mut settings)?;
    let name = &settings.agent.name;
    if joins {
        crate::login::join(dir, name)?;
    }
    if args.join_only {
        crate::terminal::say(format_args!("node {name} has its token, in {}", dir.display()));
        return Ok(());
    }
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
    let guests = guests::of_agent(&config);
    let mut agent = Agent::new(config, vec![Box::new(creel_hadoop::shuffle::Shuffle::default())])?;
    agent.host(&guests)?;
    let stopper = agent.stopper();
    daemon.on_signal(move |first| if first { stopper.stop() } else { stopper.kill() });
    if !attached {
        // A machine's boot must not wait for its manager.
        notify_started();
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

fn start_manager(config: Config) -> Result<Manager> {
    start_with(Manager::start, config)
}

fn start_with<T>(start: fn(Config) -> Result<T, StartError>, mut config: Config) -> Result<T> {
    config.guests = guests::of_manager(&config);
    let dir = config.dir.clone();
    start(config).map_err(|error| match error {
        StartError::AlreadyRunning => anyhow::Error::new(error).context(format!(
            "a cluster is already running in {dir:?}; use it, or name another folder with --dir"
        )),
        error => error.into(),
    })
}
