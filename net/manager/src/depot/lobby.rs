//! The thread on which connections rest between calls, and wait for their turn.

use super::{Shared, call};
use crate::mail;
use creel_storage::TIMEOUT;
use creel_storage::depot::line::{Line, unexpected};
use creel_wire::Error;
use creel_wire::call::decode_call;
use creel_wire::depot::{DepotCall, Pass, Scope};
use creel_wire::frame::{self, Frame, Kind};
use creel_wire::hub::{ConnId, Connection, Event, Hub};
use hashbrown::HashMap;
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::thread::Builder;
use std::time::Instant;

/// How many calls run at once.
const MAX_CALLS: usize = 128;
/// How many of them one party has, so that none can keep the others waiting.
const MAX_CALLS_EACH: usize = 32;

pub(super) enum Mail {
    /// A connection that has said hello, or whose call is over.
    Arrived(Box<Connection>, Pass),
    Finished(Party),
    Stop,
}

/// Those whose calls share a limit.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Party {
    Uploader(String),
    Fetchers(String),
    LogReaders(String),
    Agents,
}

impl From<&Pass> for Party {
    fn from(pass: &Pass) -> Self {
        match pass {
            Pass::ReadLogs(token) => Self::LogReaders(token.user.name.clone()),
            Pass::Token(token) => match &token.scope {
                Scope::Uploads(user) => Self::Uploader(user.clone()),
                Scope::Fetch { user, .. } => Self::Fetchers(user.clone()),
                Scope::WriteLogs(_) => Self::Agents,
            },
        }
    }
}

#[derive(Default)]
struct Calls {
    running: usize,
    waiting: VecDeque<(ConnId, u64, DepotCall)>,
}

pub(super) struct Lobby {
    shared: Arc<Shared>,
    hub: Hub,
    passes: HashMap<ConnId, Pass>,
    /// Only the parties that have any.
    calls: HashMap<Party, Calls>,
    running: usize,
    reassured: Instant,
}

impl Lobby {
    pub fn start(shared: Arc<Shared>) -> io::Result<()> {
        let hub = Hub::new()?;
        let waker = mail::waker(&hub)?;
        let (passes, calls, running) = Default::default();
        let reassured = Instant::now();
        let lobby = Self { shared, hub, passes, calls, running, reassured };
        let run = move || {
            lobby.shared.lobby.set_waker(waker);
            lobby.run()
        };
        Builder::new().name("creel-depot".into()).spawn(run).map(drop)
    }

    fn run(mut self) {
        let shared = self.shared.clone();
        loop {
            let was_busy = !self.calls.is_empty();
            for mail in shared.lobby.receive() {
                match mail {
                    Mail::Arrived(connection, pass) => {
                        // One that cannot be watched is closed, which its peer reports.
                        self.passes.extend(self.hub.attach(*connection).map(|conn| (conn, pass)));
                    }
                    Mail::Finished(party) => {
                        self.calls.get_mut(&party).expect("it had a call").running -= 1;
                        self.running -= 1;
                    }
                    Mail::Stop => return,
                }
            }
            while let Some(event) = self.hub.next_event() {
                match event {
                    Event::Frame(conn, frame) => {
                        if let Err(breach) = self.queue(conn, &frame) {
                            self.hub.reject(conn, breach);
                        }
                    }
                    Event::Closed(conn, _) => drop(self.passes.remove(&conn)),
                    _ => {}
                }
            }
            self.start_calls();
            self.reassure();
            let is_busy = !self.calls.is_empty();
            if is_busy != was_busy {
                shared.set_busy(is_busy);
            }
            let patience = is_busy.then_some(TIMEOUT / 4);
            let timeout =
                if shared.lobby.may_sleep() { patience } else { Some(Default::default()) };
            self.hub.wait(timeout).expect("an event loop can always wait");
        }
    }

    fn queue(&mut self, conn: ConnId, frame: &Frame) -> Result<(), Error> {
        if frame.kind != Kind::DepotCall || frame.body.len() > frame::MAX_HELLO_BYTES {
            return Err(unexpected(frame.kind));
        }
        let (id, call) = decode_call(&frame.body)?;
        self.calls
            .entry((&self.passes[&conn]).into())
            .or_default()
            .waiting
            .push_back((conn, id, call));
        self.hub.pause(conn, true);
        Ok(())
    }

    /// The party with the fewest running goes first.
    fn start_calls(&mut self) {
        while self.running < MAX_CALLS {
            let ready = self
                .calls
                .iter_mut()
                .filter(|(_, calls)| calls.running < MAX_CALLS_EACH && !calls.waiting.is_empty());
            let Some((party, calls)) = ready.min_by_key(|(_, calls)| calls.running) else { break };
            let (conn, id, call) = calls.waiting.pop_front().expect("it has one");
            let (Some(connection), Some(pass)) = (self.hub.detach(conn), self.passes.remove(&conn))
            else {
                continue;
            };
            let (shared, party) = (self.shared.clone(), party.clone());
            let serve = move || {
                let served = Hub::new().and_then(|mut hub| {
                    let line = Line { conn: hub.attach(connection)?, hub };
                    Ok(call::serve(&shared, &pass, line, id, call))
                });
                if let Some(connection) = super::warn("serve a file", served).flatten() {
                    shared.lobby.send(Mail::Arrived(Box::new(connection), pass));
                }
                shared.lobby.send(Mail::Finished(party));
            };
            let thread = Builder::new().name("creel-transfer".into()).spawn(serve);
            let started = usize::from(super::warn("serve a file", thread).is_some());
            calls.running += started;
            self.running += started;
        }
        self.calls.retain(|_, calls| calls.running > 0 || !calls.waiting.is_empty());
    }

    /// A thousand nodes that fetch one large file may wait long, and must not take that for silence.
    fn reassure(&mut self) {
        if self.reassured.elapsed() < TIMEOUT / 4 {
            return;
        }
        self.reassured = Instant::now();
        for &(conn, ..) in self.calls.values().flat_map(|calls| &calls.waiting) {
            if let Some(out) = self.hub.output(conn) {
                frame::encode(out, Kind::Data, |_| {}).expect("it is empty");
            }
        }
    }
}
