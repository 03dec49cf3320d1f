//! The commands that serve: `manager`, `agent`, and `up`, which runs both.

mod agents;
pub mod guests;
mod history;
mod options;
mod process;
mod up;

pub use process::raise_open_files;

use anyhow::{Context, Result};
use creel_agent::Agent;
use creel_manager::{Config, Manager, Standby, StartError};
use creel_wire::login::Role;
use options::{FileOption, ManagerOptions, NodeOptions};
use process::Daemon;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use tracing::info;

/// The hidden command that runs [`attached_agent`].
const ATTACHED_AGENT: &str = "attached-agent";
const SYSTEM_FOLDER: &str = "/var/lib/creel";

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
    /// Users cannot reach work folders in root's home, so root's agent of a networked cluster has this.
    fn system_folder(&self) -> Option<OsString> {
        let Self::Agent(args) = self else { return None };
        let is_joined = args.join || Role::Agent.file(SYSTEM_FOLDER.as_ref()).exists();
        (is_joined && rustix::process::geteuid().is_root()).then(|| SYSTEM_FOLDER.into())
    }

    /// Serves until stopped, in the folder that is `given` or else the default one.
    pub fn run(self, given: Option<OsString>) -> Result<ExitCode> {
        let given = given.filter(|dir| !dir.is_empty()).or_else(|| self.system_folder());
        let dir = || crate::cluster::folder(given);
        let served = match self {
            Self::Up(args) => up::up(&dir()?, args),
            Self::Manager(args) => manager(&dir()?, args),
            Self::Agent(args) => agent(&dir()?, args),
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
    if config.standby.is_some() {
        let standby = std::sync::Arc::new(start_with(Standby::new, config)?);
        let stopper = standby.clone();
        daemon.stop_with(move || stopper.stop());
        standby.run()?;
        info!("manager has stopped");
        return Ok(());
    }
    let manager = start_manager(config.clone())?;
    history::note(&config)?;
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
    if args.join {
        crate::login::join(dir, &settings.agent.name)?;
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
