//! The `creel` command: the daemons, the bundled master and the tools that talk to them.

use clap::{Parser, Subcommand};
use std::path::PathBuf;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Run jobs on a cluster, or on this machine.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The cluster's folder [default: ~/.local/state/creel]
    #[arg(long, global = true, env = "CREEL_DIR")]
    dir: Option<PathBuf>,
    /// Report in JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

fn main() -> ExitCode {
    match Cli::try_parse() {
        Ok(cli) => match cli.command {},
        Err(error) => error.exit(),
    }
}
