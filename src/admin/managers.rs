//! `creel admin managers` and `creel admin failover`.

use crate::cluster::connect_running;
use crate::report::{print_json, print_list, word};
use crate::terminal::say;
use anyhow::{Result, bail};
use creel_client::Error;
use creel_wire::standby::{self, ListManagers, ManagerReport, ManagerRole};
use serde_json::json;
use std::path::Path;
use std::time::{Duration, Instant};

/// How long the standby has to take over.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Failover {
    /// A standby, as `creel admin managers` names it, or its host [default: the longest waiting]
    name: Option<String>,
}

pub fn list(dir: &Path, json: bool) -> Result<()> {
    let managers = ask(dir)?;
    if json {
        return Ok(print_json(&json!(managers))?);
    }
    let rows = managers.into_iter().map(|manager| [manager.name, word(manager.role)]);
    Ok(print_list(["MANAGER", "ROLE"], rows)?)
}

/// A standby's socket knows too.
fn ask(dir: &Path) -> Result<Vec<ManagerReport>> {
    match connect_running(dir) {
        Ok(mut client) => Ok(client.call(ListManagers {})?),
        Err(error) => match error.downcast_ref() {
            Some(Error::Standby(to)) if !to.managers.is_empty() => Ok(to.managers.clone()),
            _ => Err(error),
        },
    }
}

impl Failover {
    pub fn run(self, dir: &Path, json: bool) -> Result<()> {
        let chosen = connect_running(dir)?.call(standby::Failover { to: self.name })?;
        let (since, wanted) =
            (Instant::now(), ManagerReport { name: chosen, role: ManagerRole::Active });
        // The old manager's socket is closed for a moment, so an error is no answer yet.
        while !ask(dir).is_ok_and(|managers| managers.contains(&wanted)) {
            if since.elapsed() > PATIENCE {
                bail!(
                    "{} has not taken over; see its log, and `creel admin managers`",
                    wanted.name
                );
            }
            std::thread::sleep(POLL);
        }
        if json {
            return Ok(print_json(&json!(wanted))?);
        }
        say(format_args!("{} is active", wanted.name));
        Ok(())
    }
}
