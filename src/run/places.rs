//! The nodes and racks on which a job's tasks should run.

use crate::shell::Places;
use anyhow::{Result, ensure};
use creel_client::Client;
use std::collections::HashSet;

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("place").multiple(true))]
pub struct Args {
    /// Prefer these nodes, such as n1,n2
    #[arg(long, value_name = "NODE", value_delimiter = ',', group = "place")]
    host: Vec<String>,
    /// Prefer these racks, such as /r1
    #[arg(long, value_name = "RACK", value_delimiter = ',', group = "place")]
    rack: Vec<String>,
    /// Wait for those nodes and racks, and take no other
    #[arg(long, requires = "place")]
    strict: bool,
}

impl Args {
    /// Refuses a name that the cluster has never had, since a typing error would else go unnoticed.
    pub fn check(&self, client: &mut Client) -> Result<Places> {
        if !self.host.is_empty() || !self.rack.is_empty() {
            let known =
                client.nodes()?.into_iter().map(|node| (node.contact.name, node.contact.rack));
            let (nodes, racks): (HashSet<_>, HashSet<_>) = known.unzip();
            for (kind, names, known) in [("node", &self.host, nodes), ("rack", &self.rack, racks)] {
                for name in names {
                    ensure!(
                        known.contains(name),
                        "there is no {kind} {name:?}; `creel nodes` lists them"
                    );
                }
            }
        }
        Ok(Places { nodes: self.host.clone(), racks: self.rack.clone(), strict: self.strict })
    }
}
