//! A master's event loop: moves bytes between its sockets and its two state machines.

use super::agents::Command;
use super::{Event, Master};
use crate::{AskId, Batch, Reply, SessionEvent};
use creel_wire::client::Total;
use creel_wire::hub::Event as HubEvent;
use creel_wire::master::Locate;

use creel_wire::{Code, Error, NodeId};
use std::io;
use std::time::{Duration, Instant};

impl Master {
    /// Sends what is queued, waits once, and takes in all that has arrived.
    pub(super) fn turn(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        let now = Instant::now();
        let queued = self.events.len();
        self.run_commands(now);
        let timer = self.agents.next_timeout.map(|at| at.saturating_duration_since(now));
        let has_news = (self.events.len() > queued).then_some(Duration::ZERO);
        self.driver.wait([timeout, timer, has_news].into_iter().flatten().min())?;
        let now = Instant::now();
        while let Some(event) = self.driver.hub.next_event() {
            match event {
                HubEvent::Frame(conn, frame) if self.node_of.contains_key(&conn) => {
                    if let Err(breach) = self.agents.handle_frame(self.node_of[&conn], frame, now) {
                        self.driver.hub.reject(conn, breach);
                    }
                }
                HubEvent::Closed(conn, why) if self.node_of.contains_key(&conn) => {
                    let node = self.node_of[&conn];
                    self.hang_up(node);
                    self.agents.handle_loss(node, &why, now);
                }
                other => {
                    if let Some((_, event)) = self.driver.handle(other) {
                        self.handle_session(event, now);
                    }
                }
            }
            self.run_commands(now);
        }
        while let Some((_, event)) = self.driver.ended.pop_front() {
            self.handle_session(event, now);
        }
        // After reading, so that an answer that came while the caller was busy is not late.
        self.agents.handle_timeout(now);
        self.run_commands(now);
        Ok(())
    }

    fn run_commands(&mut self, now: Instant) {
        while let Some(command) = self.agents.commands.pop_front() {
            match command {
                Command::Locate(node) => {
                    let session = self.session();
                    match session.call(Locate { session: session.number(), nodes: vec![node] }) {
                        Ok(ticket) => drop(self.locating.insert(ticket.id, node)),
                        Err(error) => self.agents.handle_loss(node, &error, now),
                    }
                }
                Command::Connect(node, address, name) => {
                    self.hang_up(node);
                    let address = self.welcome().trust.node(address, &name);
                    match address.and_then(|address| self.driver.hub.connect(&address)) {
                        Ok(conn) => {
                            self.conn_of.insert(node, conn);
                            self.node_of.insert(conn, node);
                        }
                        Err(cause) => {
                            let error = Error::new(Code::Unavailable, cause.to_string());
                            self.agents.handle_loss(node, &error, now);
                        }
                    }
                }
                Command::Send(node, frames) => {
                    let conn = self.conn_of.get(&node);
                    if let Some(out) = conn.and_then(|&conn| self.driver.hub.output(conn)) {
                        out.extend_from_slice(&frames);
                    }
                }
                Command::Close(node) => self.hang_up(node),
                Command::NoteHost(node) => self.session().note_host(node),
                Command::Tell(_) if self.ended.is_some() => {}
                Command::Tell(event) => self.events.push_back(event),
            }
        }
    }

    fn hang_up(&mut self, node: NodeId) {
        if let Some(conn) = self.conn_of.remove(&node) {
            self.node_of.remove(&conn);
            self.driver.hub.detach(conn);
        }
    }

    fn handle_session(&mut self, event: SessionEvent, now: Instant) {
        match event {
            SessionEvent::Update(batch) => self.handle_update(&batch),
            SessionEvent::Refused(ask, error) => self.events.push_back(Event::Refused(ask, error)),
            SessionEvent::Preempting(containers, notice) => {
                self.events.extend(containers.into_iter().map(|c| Event::Preempting(c, notice)));
            }
            SessionEvent::Spared(containers) => {
                self.events.extend(containers.into_iter().map(Event::Spared))
            }
            SessionEvent::Resized(container, size) => {
                self.events.push_back(Event::Resized(container, size))
            }
            SessionEvent::Nodes(nodes) => {
                for node in nodes {
                    self.agents.handle_contact(&node, now);
                    self.events.extend(Event::draining(&node));
                    self.events.push_back(Event::Node(node));
                }
            }
            SessionEvent::Priority(_) | SessionEvent::Census(_) => {}
            SessionEvent::NodeToken(token) => self.agents.token = token,
            SessionEvent::Restarted { node_token, nodes, spared } => {
                self.agents.token = node_token;
                self.handle_session(SessionEvent::Nodes(nodes), now);
                self.handle_session(SessionEvent::Spared(spared), now);
            }
            SessionEvent::Reply(reply) => match self.locating.remove(&reply.id) {
                Some(node) => self.handle_located(node, &reply, now),
                None => self.reply = Some(reply),
            },
            SessionEvent::Ended(how) => {
                self.events.extend(how.clone().err().map(Event::Shutdown));
                self.ended = Some(how);
            }
            SessionEvent::Registered(_) => {}
        }
    }

    fn handle_located(&mut self, node: NodeId, reply: &Reply, now: Instant) {
        let unknown = || Error::new(Code::NotFound, "the manager does not know the node");
        let found = reply
            .decode::<Locate>()
            .and_then(|all| all.into_iter().find(|contact| contact.id == node).ok_or_else(unknown));
        match found {
            Ok(contact) => self.agents.handle_contact(&contact, now),
            Err(error) => self.agents.handle_loss(node, &error, now),
        }
    }

    fn handle_update(&mut self, batch: &Batch) {
        let update = batch.records();
        self.events.extend(update.grants.iter().copied().map(Event::Granted));
        let changes = update.changes.iter();
        self.events.extend(changes.map(|c| Event::Changed(AskId(c.ask.get()), c.by.get())));
        self.events.extend(batch.exits().map(|(number, exit)| Event::Completed(number, exit)));
        let mut headroom = Total::default();
        headroom.iter_mut().zip(update.headroom).for_each(|(to, from)| *to = from.get());
        if !update.headroom.is_empty() && self.headroom.replace(headroom) != Some(headroom) {
            self.events.push_back(Event::Headroom(headroom));
        }
    }
}
