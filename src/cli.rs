//! The command line: its commands, and which module serves each.

use crate::{
    admin, bench, cluster, config, daemon, folder, hadoop_conf, help, import, login, man, output,
    rank, report, run, shell, sim, terminal, top,
};
use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use creel_wire::login::Login;
use report::Target;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

const TOKEN_IN_ARGUMENTS: &str =
    "a token goes on standard input, where other users cannot see it: `echo TOKEN | creel login`";

/// Run jobs on a cluster, or on this machine.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Args)]
struct Globals {
    /// The cluster's folder [default: ~/.local/state/creel, or this machine's /var/lib/creel]
    #[arg(long, global = true, env = "CREEL_DIR", help_heading = "Global options")]
    dir: Option<OsString>,
    /// Report in JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Act for this user, if you are a proxy user
    #[arg(long = "as", global = true, value_name = "USER", help_heading = "Global options")]
    acting_for: Option<String>,
}

/// The same with one command, since to build the parsers of all would slow every job.
#[derive(Parser)]
struct RunCli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: RunCommand,
}

#[derive(Subcommand)]
enum RunCommand {
    Run(Box<run::Args>),
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program, on a cluster of your own if none is running
    Run(Box<run::Args>),
    /// List applications
    Apps(report::AppsArgs),
    /// Report on an application
    Status(Target),
    /// Say what an application is waiting for, and what would change it
    Why(Target),
    /// Print an application's output
    Logs(output::Args),
    /// Wait for an application, and exit as `run` would have
    Wait(Target),
    /// End an application and its processes
    Kill(Target),
    /// Move an application to another queue
    Move(report::MoveArgs),
    /// Change an application's priority
    Priority(report::PriorityArgs),
    /// List nodes
    Nodes,
    /// List queues
    Queues,
    /// Show what each shard of the scheduler does with its time
    Profile(report::ProfileArgs),
    /// Watch the cluster's load
    Top(top::Args),
    /// Log in to a cluster on another machine, with a token from standard input
    Login,
    /// Cancel the saved login, and delete it
    Logout(login::Logout),
    /// Print a link that opens the cluster's pages as you
    Web,
    /// Say whom the cluster takes you for
    Whoami,
    /// Print the certificate that curl or Prometheus needs to know an encrypted cluster
    Authority,
    /// List, make, renew and cancel tokens
    #[command(subcommand)]
    Token(login::Command),
    /// Administer a running cluster
    #[command(subcommand)]
    Admin(admin::Command),
    /// List every error in a configuration file, or else its queues
    Check(config::check::Args),
    /// Convert YARN's configuration to Creel's, and report on each setting
    Import(import::Args),
    /// Write the settings and the token with which Hadoop's and Spark's tools use the cluster
    HadoopConf(hadoop_conf::Args),
    /// Replay a workload on the real scheduler, in virtual time
    Sim(sim::Args),
    /// Measure the scheduler, in this process or over the wire
    Bench(Box<bench::Args>),
    /// Print a script that completes commands and options in a shell
    Completions(help::Completions),
    /// Write the man pages into a folder
    Man(man::Args),
    #[command(flatten)]
    Daemon(daemon::Command),
}

/// The whole parser, with its help.
pub fn command() -> clap::Command {
    help::with_examples(Cli::command())
}

/// Does what the process's arguments say.
pub fn main() -> ExitCode {
    // The parser would slow every job's start, and leave holes in the heap across whose pages every
    // keeper would then write.
    let succeed = |ran: Result<()>| ran.map(|()| ExitCode::SUCCESS);
    let internal = match std::env::args_os().nth(1).as_deref().and_then(|word| word.to_str()) {
        Some(creel_agent::keeper::ARGUMENT) => {
            Some(succeed(creel_agent::keeper::run().map_err(Into::into)))
        }
        Some(shell::ARGUMENT) => {
            // It needs one for each node and rank, and a container's limit is often 1,024.
            daemon::raise_open_files();
            Some(succeed(shell::run()))
        }
        Some(creel_hadoop::launch::ARGUMENT) => {
            Some(succeed(creel_hadoop::launch::run().map_err(Into::into)))
        }
        Some(shell::mpi::ARGUMENT) => Some(rank::run()),
        _ => None,
    };
    if let Some(ran) = internal {
        let ran = ran.inspect_err(|error| terminal::say(format_args!("{error:#}")));
        return ran.unwrap_or(ExitCode::FAILURE);
    }
    let cli = parse();
    // These two exit with a job's code, so their own failures need one that jobs seldom use.
    let is_job = matches!(cli.command, Command::Run(_) | Command::Wait(_));
    dispatch(cli).unwrap_or_else(|error| {
        if error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == ErrorKind::BrokenPipe) {
            die_by(signal_hook::consts::SIGPIPE);
        }
        terminal::say(format_args!("{error:#}"));
        if is_job { (shell::FAILURE as u8).into() } else { ExitCode::FAILURE }
    })
}

fn parse() -> Cli {
    // Help and errors are left to the whole parser.
    if std::env::args_os().any(|word| word == "run")
        && let Ok(RunCli { globals, command: RunCommand::Run(args) }) = RunCli::try_parse()
    {
        return Cli { globals, command: Command::Run(args) };
    }
    let matches = command().try_get_matches();
    matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)).unwrap_or_else(
        |error| {
            // The parser's message would repeat the token.
            let is_token = |argument: OsString| Login::is_text(argument.as_encoded_bytes());
            if std::env::args_os().any(is_token) {
                terminal::say(TOKEN_IN_ARGUMENTS);
                std::process::exit(2);
            }
            error.exit()
        },
    )
}

fn dispatch(Cli { globals: Globals { dir, json, acting_for }, command }: Cli) -> Result<ExitCode> {
    if let Some(user) = acting_for {
        let is_for_cluster =
            !matches!(command, Command::Daemon(_) | Command::Login | Command::Logout(_));
        anyhow::ensure!(is_for_cluster, "this command cannot be run for another user");
        cluster::ACTING_FOR.get_or_init(|| user);
    }
    let given = dir.filter(|dir| !dir.is_empty());
    let dir = || folder::find(given.clone());
    match command {
        Command::Run(args) => return run::run(&dir()?, json, *args),
        Command::Logs(args) => return output::logs(&dir()?, json, args),
        Command::Wait(target) => return report::wait(&dir()?, json, target),
        Command::Bench(args) => return bench::run(dir, json, *args),
        Command::Check(args) => return config::check::run(json, args),
        Command::Sim(args) => sim::run(json, args)?,
        Command::Apps(args) => report::apps(&dir()?, json, args)?,
        Command::Status(target) => report::status(&dir()?, json, target)?,
        Command::Kill(target) => report::kill(&dir()?, json, target)?,
        Command::Why(target) => report::why(&dir()?, json, target)?,
        Command::Move(args) => report::move_app(&dir()?, json, args)?,
        Command::Priority(args) => report::set_priority(&dir()?, json, args)?,
        Command::Admin(command) => command.run(&dir()?, json)?,
        Command::Login => login::log_in(&folder::own(given)?, json)?,
        Command::Logout(args) => args.run(&folder::own(given)?, json)?,
        Command::Web => login::web::print_link(&dir()?, json)?,
        Command::Authority => login::authority(&dir()?)?,
        Command::Whoami => login::who_am_i(&dir()?, json)?,
        Command::Token(command) => command.run(&dir()?, json)?,
        Command::HadoopConf(args) => hadoop_conf::run(&dir()?, json, args)?,
        Command::Import(args) => import::run(json, args)?,
        Command::Nodes => report::nodes(&dir()?, json)?,
        Command::Top(args) => top::run(&dir()?, json, args)?,
        Command::Completions(args) => args.print(Cli::command())?,
        Command::Man(args) => args.write(Cli::command())?,
        Command::Profile(args) => report::profile(&dir()?, json, args)?,
        Command::Queues => report::queues(&dir()?, json)?,
        Command::Daemon(command) => return command.run(given),
    }
    Ok(ExitCode::SUCCESS)
}

/// Ends as an unhandled signal would have, which is how a shell knows to keep quiet or stop a loop.
pub fn die_by(signal: i32) -> ! {
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    std::process::exit(128 + signal)
}
