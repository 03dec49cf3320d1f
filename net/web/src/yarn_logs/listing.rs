//! An application's logs, as the files that YARN would show.

use crate::{Failure, Viewer};
use creel_client::{Client, LogEvent, Logs};
use creel_wire::logs::{LogInfo, LogName, ReadLogs, Stream, cut_mark};
use creel_wire::{AppId, ContainerNumber, NodeId};
use std::ops::Range;

/// Some of an application's logs.
#[derive(Clone, Copy)]
pub struct Selection {
    pub app: AppId,
    pub node: Option<NodeId>,
    pub container: Option<ContainerNumber>,
}

/// A stretch of a file.
pub enum Part {
    /// Creel's own words.
    Text(String),
    /// These bytes of its log.
    Held(Range<u64>),
}

impl Part {
    pub fn length(&self) -> u64 {
        match self {
            Self::Text(text) => text.len() as u64,
            Self::Held(range) => range.end - range.start,
        }
    }
}

pub struct File {
    pub name: String,
    pub node: NodeId,
    pub log: LogName,
    pub is_complete: bool,
    pub parts: Vec<Part>,
}

impl File {
    fn new(node: NodeId, info: LogInfo, has_namesake: bool) -> Self {
        let name = match &info.name.stream {
            Stream::File(path) => path.0.to_string_lossy().into_owned(),
            standard if has_namesake => format!("creel.{standard}"),
            standard => standard.to_string(),
        };
        let (mut parts, mut end) = (Vec::new(), 0);
        for held in info.held.into_iter().chain(std::iter::once(info.length..info.length)) {
            parts.extend((held.start > end).then(|| Part::Text(cut_mark(held.start - end))));
            end = held.end;
            parts.push(Part::Held(held));
        }
        Self { name, node, log: info.name, is_complete: info.ended, parts }
    }

    pub fn length(&self) -> u64 {
        self.parts.iter().map(Part::length).sum()
    }

    /// Leaves out its first bytes.
    pub fn skip(&mut self, mut length: u64) {
        for part in &mut self.parts {
            let skipped = length.min(part.length());
            length -= skipped;
            match part {
                Part::Text(text) => drop(text.drain(..skipped as usize)),
                Part::Held(range) => range.start += skipped,
            }
        }
    }
}

pub struct Listing {
    /// In the order in which they are read, so that a container's are together.
    pub files: Vec<File>,
    /// The names of the nodes that have lost some logs.
    pub lacking: Vec<String>,
}

impl Selection {
    /// It blocks.
    pub fn open(self, client: Client) -> creel_client::Result<Logs> {
        let (container, all) = (self.container, ReadLogs::default());
        let request = ReadLogs { container, everyone: true, files: true, ..all };
        let logs = client.logs(&self.app.to_string(), request)?;
        Ok(if let Some(node) = self.node { logs.on_node(node) } else { logs })
    }

    pub async fn list(self, viewer: &Viewer) -> Result<Listing, Failure> {
        let (logs, events) =
            viewer.with_own(move |client| self.open(client)?.list_by_node()).await?;
        let names =
            hashbrown::HashSet::<_>::from_iter(logs.iter().map(|(_, log)| log.name.clone()));
        let file = |(node, info): (_, LogInfo)| {
            let stream =
                Stream::File(std::path::PathBuf::from(info.name.stream.to_string()).into());
            let has_namesake = names.contains(&LogName { stream, ..info.name.clone() });
            File::new(node, info, has_namesake)
        };
        let lacking = events.into_iter().filter_map(|event| match event {
            LogEvent::Lost { node, .. } => Some(node),
            _ => None,
        });
        Ok(Listing { files: logs.into_iter().map(file).collect(), lacking: lacking.collect() })
    }
}
