//! A reader's connections to agents.

use super::log::Place;
use super::source::Link;
use super::{LogEvent, Logs};
use crate::{Reply, Result};
use creel_wire::Error;
use creel_wire::call::{Call, encode_call};
use creel_wire::client::{GetApp, GetLogAccess};
use creel_wire::frame::{Frame, Kind, read_cbor};
use creel_wire::hello::Hello;
use creel_wire::hub::Event;
use creel_wire::logs::{FetchLogs, Listed, ReadLogs};
use creel_wire::node::NodeNotice;
use std::collections::BTreeMap;
use std::time::Instant;

/// Calls need no numbers of their own, since no reply says anything unless it is a refusal.
const CALL: u64 = 0;

impl Logs {
    /// Calls the nodes whose time has come, with a new token, since a job can outlast one.
    pub(super) fn dial(&mut self, now: Instant) -> Result<()> {
        let is_due = |link| matches!(link, Link::Down(Some(at)) if at <= now);
        let due: Vec<_> =
            (0..self.sources.len()).filter(|&at| is_due(self.sources[at].link)).collect();
        if due.is_empty() {
            return Ok(());
        }
        // Nobody is told of a new address once the application is over.
        if !self.is_following() && due.iter().any(|&at| self.sources[at].failure.is_some()) {
            let report = self.client.call(GetApp { app: self.report.id.to_string() })?;
            for contact in report.nodes {
                if let Some(&at) = self.by_node.get(&contact.id) {
                    self.sources[at].contact = contact;
                }
            }
        }
        let token = self.client.call(GetLogAccess { app: self.report.id })?;
        let follow = self.is_following();
        for at in due {
            let source = &mut self.sources[at];
            let address =
                self.client.welcome.trust.node(source.contact.address, &source.contact.name);
            match address.and_then(|address| self.client.hub.connect(&address)) {
                Ok(conn) => {
                    (source.link, source.listed, source.ending) = (Link::Up(conn), None, !follow);
                    source.silent = Default::default();
                    self.by_conn.insert(conn, at);
                    if let Some(out) = self.client.hub.output(conn) {
                        encode_call(out, CALL, Hello::Node(token.clone()))?;
                    }
                    self.send(at, ReadLogs { follow, ..self.request.clone() })?;
                }
                Err(cause) => source.fail(cause.to_string(), follow, now),
            }
        }
        Ok(())
    }

    pub(super) fn send(&mut self, source: usize, call: impl Call) -> Result<()> {
        if let Link::Up(conn) = self.sources[source].link
            && let Some(out) = self.client.hub.output(conn)
        {
            encode_call(out, CALL, call)?;
        }
        Ok(())
    }

    /// Asks nodes for their parts of the round, and tells them what has been received.
    pub(super) fn fetch(&mut self) -> Result<()> {
        let mut calls = BTreeMap::<usize, FetchLogs>::new();
        for (at, step) in self.round.iter().enumerate().filter(|(_, s)| s.place == Place::Node) {
            let range = (step.name.clone(), step.range.clone());
            calls.entry(step.source).or_default().ranges.push(range);
            self.sources[step.source].owed.push_back(at);
        }
        for (source, name, taken) in self.catalog.taken.drain(..).filter(|_| self.request.attached)
        {
            calls.entry(source).or_default().taken.push((name, taken));
        }
        calls.into_iter().try_for_each(|(source, call)| self.send(source, call))?;
        // The agents then work while the caller deals with the last round.
        self.client.hub.flush();
        Ok(())
    }

    pub(super) fn hear(&mut self, event: Event, now: Instant) {
        let (conn, outcome) = match event {
            Event::Frame(conn, frame) => (conn, Ok(frame)),
            Event::Closed(conn, error) => (conn, Err(error)),
            _ => return,
        };
        let Some(&source) = self.by_conn.get(&conn) else { return };
        if let Err(error) = outcome.and_then(|frame| self.hear_frame(source, frame)) {
            self.fail(source, error.message, now);
        }
    }

    pub(super) fn fail(&mut self, source: usize, why: String, now: Instant) {
        let following = self.is_following();
        self.disconnect(&[source]);
        self.sources[source].fail(why, following, now);
    }

    /// It looks at every log, so many sources, in order, are let go together.
    pub(super) fn disconnect(&mut self, sources: &[usize]) {
        let mut lost = Vec::new();
        for &source in sources {
            if let Link::Up(conn) = self.sources[source].link {
                self.client.hub.detach(conn);
                self.by_conn.remove(&conn);
                lost.push(source);
            }
        }
        if !lost.is_empty() {
            self.catalog.lose_nodes(|source| lost.binary_search(&source).is_ok());
        }
    }

    fn hear_frame(&mut self, at: usize, frame: Frame) -> std::result::Result<(), Error> {
        let source = &mut self.sources[at];
        source.silent = Default::default();
        match frame.kind {
            Kind::Output => {
                let step = source.owed.pop_front().map(|step| &mut self.round[step]);
                let step = step.filter(|s| frame.body.len() as u64 <= s.range.end - s.range.start);
                step.ok_or_else(|| crate::unexpected(frame.kind))?.bytes = Some(frame.body);
            }
            Kind::Reply => Reply::read(frame.body)?.check()?,
            Kind::NodeNotice => match read_cbor(&frame.body)? {
                NodeNotice::Logs(logs) => {
                    logs.into_iter().for_each(|info| self.catalog.hear_node(at, info));
                }
                NodeNotice::Archived(part) => {
                    (source.archived, source.wants_archives) = (Some(part), true)
                }
                NodeNotice::Listed(listed) => self.hear_listed(at, listed),
                NodeNotice::Warning(message) => self.warn(at, message),
                NodeNotice::Ended(_) => {}
            },
            kind => return Err(crate::unexpected(kind)),
        }
        Ok(())
    }

    fn hear_listed(&mut self, at: usize, listed: Listed) {
        let source = &mut self.sources[at];
        // A node that has joined before may have had another folder then.
        let has_past = source.contact.incarnation > 1 && !self.request.attached;
        source.wants_archives |= listed.series.is_none() || has_past && source.listed.is_none();
        (source.listed, source.failure) = (Some(listed), None);
        self.catalog.unpark();
    }

    pub(super) fn warn(&mut self, source: usize, message: String) {
        if self.said.insert((source, message.clone())) {
            let node = self.sources[source].contact.name.clone();
            self.events.push_back(LogEvent::Warning { node, message });
        }
    }
}
