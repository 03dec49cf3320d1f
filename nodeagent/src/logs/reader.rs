//! What one reader has yet to be told.

use super::container::Container;
use super::disk::Key;
use crate::state::encode_notice;
use creel_wire::logs::{Listed, Part, ReadLogs, Role};
use creel_wire::node::NodeNotice;
use std::collections::{BTreeMap, BTreeSet};

/// About the most logs in one notice, and so the most that wait in memory for a slow reader.
const NOTICE_LOGS: usize = 1024;

#[derive(Debug)]
pub struct Reader {
    pub request: ReadLogs,
    /// Containers whose logs it has not heard of as they now are.
    stale: BTreeSet<Key>,
    /// What to say once none is left.
    pub listed: Option<Listed>,
    /// An archive that it must read, since the node has deleted what it may want.
    pub archived: Option<Part>,
    warnings_sent: usize,
}

impl Reader {
    pub fn new(request: ReadLogs, containers: &BTreeMap<Key, Container>) -> Self {
        let (first, last) = request.roles().into_inner();
        let keys = containers.range((first, creel_wire::ContainerNumber(0))..).map(|(&key, _)| key);
        let stale = keys.take_while(|key| key.0 <= last).collect();
        Self { request, stale, listed: None, archived: None, warnings_sent: 0 }
    }

    pub fn note(&mut self, key: Key) {
        if self.request.follow && self.request.roles().contains(&key.0) {
            self.stale.insert(key);
        }
    }

    pub fn send_archived(&mut self, out: &mut Vec<u8>) {
        if let Some(part) = self.archived.take() {
            encode_notice(out, &NodeNotice::Archived(part));
        }
    }

    /// Appends a bounded amount, and returns whether there is more.
    pub fn send(
        &mut self,
        containers: &BTreeMap<Key, Container>,
        warnings: &[(Role, String)],
        out: &mut Vec<u8>,
    ) -> bool {
        self.send_archived(out);
        for (role, warning) in &warnings[self.warnings_sent..] {
            if self.request.wants_warning(*role) {
                encode_notice(out, &NodeNotice::Warning(warning.clone()));
            }
        }
        self.warnings_sent = warnings.len();
        let mut logs = Vec::new();
        while logs.len() < NOTICE_LOGS
            && let Some(key) = self.stale.pop_first()
        {
            let all = containers.get(&key).into_iter().flat_map(|container| &container.logs);
            logs.extend(all.map(|log| &log.info).filter(|i| self.request.wants(&i.name)).cloned());
        }
        if !logs.is_empty() {
            encode_notice(out, &NodeNotice::Logs(logs));
        }
        if let Some(listed) = self.listed.take_if(|_| self.stale.is_empty()) {
            encode_notice(out, &NodeNotice::Listed(listed));
        }
        !self.stale.is_empty()
    }
}
