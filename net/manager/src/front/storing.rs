//! The front's end of the store: its reports, and the last writes before a stop.

use super::{Front, Peer};
use crate::mail::{FrontMail, Mailboxes};
use creel_store::{Report, Store};
use creel_wire::{Code, Error};
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// The thread that commits, whose reports come to the front as mail.
pub(crate) struct Writer(pub creel_store::Writer);

impl Writer {
    pub fn spawn(store: Box<dyn Store>, mailboxes: Arc<Mailboxes>) -> io::Result<Self> {
        creel_store::Writer::spawn(store, Self::reporter(mailboxes)).map(Self)
    }

    pub fn reporter(mailboxes: Arc<Mailboxes>) -> impl FnMut(Report) + Send {
        move |report| mailboxes.front.send(FrontMail::Stored(report))
    }
}

impl std::fmt::Debug for Writer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Writer")
    }
}

/// How a manager's front ended.
#[derive(Debug)]
pub(crate) struct Ending {
    pub failure: Option<creel_store::Error>,
    /// Whether the next manager has work to go on with.
    pub has_work: bool,
}

impl Front {
    pub(super) fn on_stored(&mut self, report: Report) {
        match report {
            Report::Durable(batch) => self.central.on_stored(batch),
            Report::Refused(batch, cause) => self.central.on_refused(batch, &cause),
            Report::Stopped(cause) => (self.failure, self.stopping) = (Some(cause), true),
        }
    }

    /// Stores what has changed, answers what can be answered, and tells clients not to wait.
    pub(super) fn finish(&mut self) -> io::Result<Ending> {
        let (last, mailboxes) = (self.central.hurry(), self.mailboxes.clone());
        while self.failure.is_none() && !self.is_deposed() {
            self.central.save_changes(self.clock.now());
            self.obey(self.clock.now());
            self.release_replies();
            if self.central.is_durable(last) || self.central.is_blocked() {
                break;
            }
            let pause = if mailboxes.front.may_sleep() {
                Duration::from_millis(100)
            } else {
                Duration::ZERO
            };
            self.hub.wait(Some(pause))?;
            while self.hub.next_event().is_some() {}
            for mail in mailboxes.front.receive() {
                if let FrontMail::Stored(report) = mail {
                    self.on_stored(report);
                }
            }
        }
        let farewell = match &self.failure {
            Some(cause) => Error::new(Code::Unavailable, cause.to_string()),
            None if self.duty.is_some() => Error::new(Code::Unavailable, "it has given way"),
            None => Error::new(Code::Shutdown, "it was stopped"),
        };
        for (&conn, _) in self.peers.iter().filter(|(_, peer)| !matches!(peer, Peer::Agent(_))) {
            // A guest's callers must wait for the next manager, as they would for YARN's.
            let code =
                if self.hub.visitor(conn).is_some() { Code::Unavailable } else { farewell.code };
            self.hub.reject(conn, Error { code, ..farewell.clone() });
        }
        self.hub.flush();
        Ok(Ending { failure: self.failure.take(), has_work: self.central.has_unfinished_apps() })
    }
}
