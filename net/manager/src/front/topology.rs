//! Finding a joining node's rack. A script runs on a thread of its own, since it may be slow.

use super::Asker;
use crate::mail::{FrontMail, Mailboxes};
use crate::{DEFAULT_RACK, Topology, check_rack};
use creel_wire::agent::Join;
use creel_wire::{Code, Error};
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

const SCRIPT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) enum Resolver {
    Table(HashMap<String, String>),
    Script(mpsc::Sender<(Asker, Box<Join>)>),
}

impl Resolver {
    pub fn new(topology: Topology, mailboxes: Arc<Mailboxes>) -> io::Result<Self> {
        let script = match topology {
            Topology::Flat => return Ok(Self::Table(HashMap::new())),
            Topology::Table(table) => {
                return Ok(Self::Table(
                    table.into_iter().map(|(node, rack)| (node.to_lowercase(), rack)).collect(),
                ));
            }
            Topology::Script(script) => script,
        };
        let (sender, joins) = mpsc::channel::<(Asker, Box<Join>)>();
        thread::Builder::new().name("creel-topology".into()).spawn(move || {
            for (Asker { conn, call }, join) in joins {
                // A guess would put the node in the wrong rack for as long as it runs.
                let rack = run(&script, &join.name).map_err(|cause| {
                    let message =
                        format!("the topology script {} failed: {cause}", script.display());
                    tracing::warn!("{message}");
                    Error::new(Code::Unavailable, message)
                });
                mailboxes.front.send(FrontMail::Rack(conn, call, join, rack));
            }
        })?;
        Ok(Self::Script(sender))
    }

    /// Gives back the join with its rack, or keeps it and answers by mail.
    pub fn resolve(&self, asker: Asker, join: Box<Join>) -> Option<(Box<Join>, String)> {
        let rack = match (&join.rack, self) {
            (Some(rack), _) => rack.clone(),
            (None, Self::Table(table)) => {
                table.get(&join.name.to_lowercase()).map_or(DEFAULT_RACK, String::as_str).into()
            }
            (None, Self::Script(script)) => {
                script
                    .send((asker, join))
                    .expect("the script's thread lasts as long as its sender");
                return None;
            }
        };
        Some((join, rack))
    }
}

/// The first word that the script prints.
fn run(script: &Path, node: &str) -> io::Result<String> {
    let (status, text) = creel_wire::script::run(Command::new(script).arg(node), SCRIPT_TIMEOUT)?;
    if !status.success() {
        return Err(io::Error::other(status.to_string()));
    }
    let rack = text.split_whitespace().next().unwrap_or(DEFAULT_RACK);
    check_rack(rack).map(|()| rack.into()).map_err(io::Error::other)
}
