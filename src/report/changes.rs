//! `creel move` and `creel priority`.

use super::{Target, print_app};
use crate::cluster::connect;
use crate::terminal::say;
use anyhow::Result;
use std::path::Path;

#[derive(clap::Args)]
pub struct MoveArgs {
    #[command(flatten)]
    target: Target,
    /// The queue, by path or unique name
    queue: String,
}

#[derive(clap::Args)]
pub struct PriorityArgs {
    #[command(flatten)]
    target: Target,
    /// Among a queue's applications, the smaller is served first
    #[arg(value_name = "N", allow_negative_numbers = true)]
    priority: i16,
}

pub fn move_app(dir: &Path, json: bool, args: MoveArgs) -> Result<()> {
    let mut client = connect(dir)?;
    let app = client.move_app(&args.target.id, &args.queue)?;
    if json {
        return Ok(print_app(&app, client.welcome())?);
    }
    say(format_args!("{} is in {}", app.id, app.queue));
    Ok(())
}

pub fn set_priority(dir: &Path, json: bool, args: PriorityArgs) -> Result<()> {
    let mut client = connect(dir)?;
    let app = client.set_priority(&args.target.id, args.priority)?;
    if json {
        return Ok(print_app(&app, client.welcome())?);
    }
    say(format_args!("{} has priority {}", app.id, app.priority));
    Ok(())
}
