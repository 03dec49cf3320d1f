//! `creel admin`: changes to a running cluster.

mod managers;
mod nodes;

use crate::cluster::connect_running;
use crate::report::{print_json, word};
use crate::terminal::say;
use anyhow::{Result, bail};
use creel_client::{Client, Error};
use creel_wire::Code;
use creel_wire::admin::{RefreshQueues, Refreshed, RollKeys, Rolled, SetQueueState};
use creel_wire::client::QueueState;
use serde_json::json;
use std::path::Path;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read the manager's configuration file again, and apply all its queues and access lists, or none
    RefreshQueues,
    /// Have a queue take no new application; those that it has run on
    StopQueue(Queue),
    /// Have a stopped queue take applications again
    StartQueue(Queue),
    /// Read the manager's include and exclude lists again, and drain the nodes that they shut out
    RefreshNodes(nodes::Refresh),
    /// Have nodes take no new work, and stop what is left there at a deadline
    Drain(nodes::Drain),
    /// Have drained nodes take work again
    Resume(nodes::Resume),
    /// Replace the keys that sign tokens, without disturbing running work
    RollKeys,
    /// List the managers, and which is active
    Managers,
    /// Have a standby take over from the active manager; jobs run on
    Failover(managers::Failover),
    /// Print a command that joins nodes to the cluster, or logs a user in
    Token(crate::login::Issue),
}

#[derive(clap::Args)]
pub struct Queue {
    /// The queue, by path or unique name
    queue: String,
}

impl Command {
    pub fn run(self, dir: &Path, json: bool) -> Result<()> {
        let client = || connect_running(dir);
        match self {
            Self::Managers => managers::list(dir, json),
            Self::Failover(failover) => failover.run(dir, json),
            Self::RollKeys => roll_keys(client()?, json),
            Self::RefreshQueues => refresh(client()?, json),
            Self::RefreshNodes(refresh) => refresh.run(client()?, json),
            Self::Token(issue) => issue.run(client()?, json),
            Self::Drain(drain) => drain.run(client()?, json),
            Self::Resume(resume) => resume.run(client()?, json),
            Self::StopQueue(Queue { queue }) => {
                set_state(client()?, json, queue, QueueState::Stopped)
            }
            Self::StartQueue(Queue { queue }) => {
                set_state(client()?, json, queue, QueueState::Running)
            }
        }
    }
}

fn refresh(mut client: Client, json: bool) -> Result<()> {
    let Refreshed { added, removed, warnings } = match client.call(RefreshQueues {}) {
        Err(Error::Refused(why)) if why.code == Code::Invalid => {
            bail!("the queues are unchanged:\n{why}")
        }
        refreshed => refreshed?,
    };
    if json {
        return Ok(print_json(&json!({"added": added, "removed": removed, "warnings": warnings}))?);
    }
    warnings.iter().for_each(say);
    let changes = [("added", added), ("removed", removed)].into_iter();
    let changes = changes.filter(|(_, paths)| !paths.is_empty());
    let changes: String =
        changes.map(|(how, paths)| format!("; {how} {}", paths.join(", "))).collect();
    say(format_args!("the queues are refreshed{changes}"));
    Ok(())
}

fn roll_keys(mut client: Client, json: bool) -> Result<()> {
    let Rolled { generation, grace_ms } = client.call(RollKeys {})?;
    if json {
        return Ok(print_json(&json!({"generation": generation, "grace_ms": grace_ms}))?);
    }
    let seconds = grace_ms.div_ceil(1000);
    say(format_args!(
        "the keys have rolled to generation {generation}; the old ones end in {seconds}s"
    ));
    Ok(())
}

fn set_state(mut client: Client, json: bool, queue: String, state: QueueState) -> Result<()> {
    let state = client.call(SetQueueState { queue: queue.clone(), state })?;
    if json {
        return Ok(print_json(&json!({"queue": queue, "state": state}))?);
    }
    say(format_args!("queue {queue} is {}", word(state)));
    Ok(())
}
