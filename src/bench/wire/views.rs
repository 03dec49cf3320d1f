//! What viewers look at, and how each is fetched.
//!
//! A viewer stands for another machine, so it reads an answer to its end and does nothing with it.

use crate::bench::rest::Rest;
use anyhow::{Context, Result, bail};
use creel_client::Client;
use creel_wire::call::{decode_reply, encode_call, split};
use creel_wire::client::{ListApps, ListNodes, ListQueues};
use creel_wire::hello::Hello;
use creel_wire::hub::{Event, Hub};
use creel_wire::socket::Address;
use std::path::Path;
use std::process::{Command, Stdio};

/// No refusal is this long.
const LONG_REPLY_BYTES: usize = 1 << 16;

pub enum View {
    /// Its requests, one after another.
    Page(&'static [&'static str]),
    Apps,
    Nodes,
    Queues,
    /// Its arguments. It runs on this machine, from start to exit.
    Command(&'static str),
}

pub const POLLED: [(&str, View); 12] = [
    ("page: overview", View::Page(&["/api/totals", "/api/history", "/api/apps?limit=8"])),
    ("page: applications", View::Page(&["/api/totals", "/api/apps"])),
    ("page: search", View::Page(&["/api/totals", "/api/apps?search=run-7.toml"])),
    ("page: application", View::Page(&["/api/apps/last", "/api/apps/last/containers"])),
    ("page: queues", View::Page(&["/api/totals", "/api/queues"])),
    ("page: nodes", View::Page(&["/api/totals", "/api/nodes"])),
    ("page: node", View::Page(&["/api/totals", "/api/nodes/creel-bench-0"])),
    ("page: profile", View::Page(&["/api/totals", "/api/profile"])),
    ("metrics", View::Page(&["/metrics"])),
    ("call: list_apps", View::Apps),
    ("call: list_nodes", View::Nodes),
    ("call: list_queues", View::Queues),
];

/// These print every row, which would charge the workload with a viewer's own work if they were polled.
pub const TIMED: [(&str, View); 6] = [
    ("creel apps", View::Command("apps")),
    ("creel apps --json", View::Command("apps --json")),
    ("creel nodes", View::Command("nodes")),
    ("creel nodes --json", View::Command("nodes --json")),
    ("creel queues", View::Command("queues")),
    ("creel queues --json", View::Command("queues --json")),
];

/// The bench's own manager.
pub struct Target<'a> {
    dir: &'a Path,
    rest: Rest,
}

impl<'a> Target<'a> {
    pub fn new(dir: &'a Path, client: &mut Client) -> Result<Self> {
        Ok(Self { dir, rest: Rest::new(client)? })
    }

    pub fn look(&self, view: &View) -> Result<()> {
        match view {
            View::Page(paths) => paths.iter().try_for_each(|path| self.rest.get(path).map(drop)),
            View::Apps => self.call(ListApps::default()),
            View::Nodes => self.call(ListNodes::default()),
            View::Queues => self.call(ListQueues {}),
            View::Command(words) => {
                let mut command = Command::new(std::env::current_exe()?);
                command.args(words.split(' ')).arg("--dir").arg(self.dir).stdout(Stdio::null());
                let status = command.status()?;
                status.success().then_some(()).with_context(|| format!("it failed ({status})"))
            }
        }
    }

    /// On a connection of its own, as a command's is.
    fn call<C: creel_wire::call::Call>(&self, call: C) -> Result<()> {
        let mut hub = Hub::new()?;
        let conn = hub.connect(&Address::Manager(self.dir.into()))?;
        let out = hub.output(conn).context("the manager closed the connection")?;
        encode_call(out, 0, Hello::Client).and_then(|()| encode_call(out, 1, call))?;
        loop {
            hub.wait(None)?;
            while let Some(event) = hub.next_event() {
                match event {
                    Event::Frame(_, frame) => match split(&frame.body)? {
                        (1, reply) if reply.len() > LONG_REPLY_BYTES => return Ok(()),
                        (1, reply) => return Ok(decode_reply::<C>(reply).map(drop)?),
                        _ => {}
                    },
                    Event::Closed(_, why) => bail!("{why}"),
                    _ => {}
                }
            }
        }
    }
}
