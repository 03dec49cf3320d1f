//! `creel admin drain`, `resume` and `refresh-nodes`.

use crate::config::value;
use crate::report::{local_time, print_json, print_nodes, word};
use crate::terminal::say;
use anyhow::{Result, bail};
use creel_client::{Client, Error};
use creel_wire::Code;
use creel_wire::admin::{DrainNodes, NodesRefreshed, RefreshNodes, ResumeNodes};
use creel_wire::client::{NodeReport, NodeState};
use serde_json::json;
use std::collections::HashSet;
use std::time::Duration;

/// How often `--wait` looks at the nodes.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Drain {
    /// The nodes, by name
    #[arg(value_name = "NODE", required = true, value_delimiter = ',')]
    nodes: Vec<String>,
    /// Stop what still runs after this long, such as 30m or 0s; it runs again elsewhere [default: never]
    #[arg(long, value_name = "T", value_parser = milliseconds)]
    deadline: Option<u64>,
    /// Why, for `creel nodes` and `creel why`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Return only when nothing runs there
    #[arg(long)]
    wait: bool,
}

#[derive(clap::Args)]
pub struct Resume {
    /// The nodes, by name
    #[arg(value_name = "NODE", required = true, value_delimiter = ',')]
    nodes: Vec<String>,
}

#[derive(clap::Args)]
pub struct Refresh {
    /// Stop what still runs on excluded nodes after this long [default: exclude_deadline]
    #[arg(long, value_name = "T", value_parser = milliseconds)]
    deadline: Option<u64>,
}

fn milliseconds(text: &str) -> Result<u64, String> {
    let time = if text == "0" { Duration::ZERO } else { value::time(text)? };
    Ok(time.as_millis().try_into().unwrap_or(u64::MAX))
}

impl Drain {
    pub fn run(self, mut client: Client, json: bool) -> Result<()> {
        let Self { nodes: names, deadline: within_ms, reason, wait } = self;
        client.call(DrainNodes {
            nodes: names.clone(),
            within_ms,
            reason: reason.unwrap_or_default(),
        })?;
        let mut nodes = look(&mut client, &names)?;
        let is_draining = |node: &&NodeReport| node.contact.state == NodeState::Draining;
        if wait {
            nodes.iter().filter(is_draining).for_each(say_state);
            while nodes.iter().any(|node| is_draining(&node)) {
                std::thread::sleep(LOOK_INTERVAL);
                nodes = look(&mut client, &names)?;
                if let Some(node) = nodes.iter().find(|node| node.drain.is_none()) {
                    bail!("node {} has been resumed", node.contact.name);
                }
            }
        }
        report(&client, nodes, json)
    }
}

impl Resume {
    pub fn run(self, mut client: Client, json: bool) -> Result<()> {
        client.call(ResumeNodes { nodes: self.nodes.clone() })?;
        let nodes = look(&mut client, &self.nodes)?;
        report(&client, nodes, json)
    }
}

impl Refresh {
    pub fn run(self, mut client: Client, json: bool) -> Result<()> {
        let NodesRefreshed { excluded, admitted, warnings } =
            match client.call(RefreshNodes { within_ms: self.deadline }) {
                Err(Error::Refused(why)) if why.code == Code::Invalid => {
                    bail!("the lists of nodes are unchanged:\n{why}")
                }
                refreshed => refreshed?,
            };
        if json {
            return Ok(print_json(
                &json!({"excluded": excluded, "admitted": admitted, "warnings": warnings}),
            )?);
        }
        warnings.iter().for_each(say);
        say("the lists of nodes are refreshed");
        look(&mut client, &[excluded, admitted].concat())?.iter().for_each(say_state);
        Ok(())
    }
}

fn look(client: &mut Client, names: &[String]) -> Result<Vec<NodeReport>> {
    let (mut nodes, names) = (client.nodes()?, HashSet::<_>::from_iter(names));
    nodes.retain(|node| names.contains(&node.contact.name));
    Ok(nodes)
}

fn report(client: &Client, nodes: Vec<NodeReport>, json: bool) -> Result<()> {
    if json {
        return Ok(print_nodes(nodes, client.welcome(), json)?);
    }
    nodes.iter().for_each(say_state);
    Ok(())
}

fn say_state(NodeReport { contact, .. }: &NodeReport) {
    let until = match (contact.state, contact.deadline_ms) {
        (NodeState::Draining, Some(ms)) => format!(", until {}", local_time(ms)),
        (NodeState::Draining, None) => ", with no deadline".into(),
        _ => String::new(),
    };
    say(format_args!("node {} is {}{until}", contact.name, word(contact.state)));
}
