//! Finding a manager, and riding out its restart: connecting again, and repeating what is safe to repeat.

use crate::Client;
use creel_wire::admin::AdminCall;
use creel_wire::call::{decode_call, encode_call};
use creel_wire::client::{ClientCall, Watch};
use creel_wire::frame::{HEADER_BYTES, Kind};
use creel_wire::hello::Welcome;
use creel_wire::{AppId, Code, Error};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// How long a manager on another machine has to answer a hello.
const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a new client waits for one of several managers to become the active one.
const ELECTION_PATIENCE: Duration = Duration::from_secs(20);
/// The ids of calls that the client makes by itself. The caller's count up from 1.
pub(crate) const HELLO_AGAIN: u64 = u64::MAX;
pub(crate) const WATCH_AGAIN: u64 = u64::MAX - 1;

/// A time without a manager. It lasts until a hello is answered.
#[derive(Debug)]
pub(crate) struct Outage {
    since: Instant,
    why: Error,
    /// When to call again, or to give up on a call whose hello is unanswered.
    pub redial_at: Option<Instant>,
}

/// A call with no answer yet.
#[derive(Debug)]
pub(crate) struct Unanswered {
    pub kind: Kind,
    pub frame: Vec<u8>,
}

impl Unanswered {
    pub fn client_call(&self) -> Option<ClientCall> {
        let body = (self.kind == Kind::ClientCall).then(|| &self.frame[HEADER_BYTES..])?;
        Some(decode_call(body).ok()?.1)
    }

    /// `last` may have come to name another application.
    fn is_repeatable(&self) -> bool {
        match self.client_call() {
            Some(ClientCall::Submit(call)) => call.nonce != 0 || call.app.is_some(),
            Some(ClientCall::SetDeadline(call)) => call.app != "last",
            Some(ClientCall::FailAttempt(call)) => call.app != "last",
            Some(ClientCall::Kill(call)) => call.app != "last",
            Some(ClientCall::Move(call)) => call.app != "last",
            Some(ClientCall::SetPriority(call)) => call.app != "last",
            Some(ClientCall::SignalContainer(_)) => false,
            Some(_) => true,
            None => {
                let call = decode_call::<AdminCall>(&self.frame[HEADER_BYTES..]);
                self.kind == Kind::AdminCall
                    && !matches!(call, Ok((_, AdminCall::Stop(_) | AdminCall::Failover(_))))
            }
        }
    }
}

impl Client {
    /// Makes the first connection.
    pub(crate) fn greet(&mut self) -> crate::Result<()> {
        let place = self.route.to_string();
        if self.route.login().is_none() {
            self.manager =
                Some(self.route.dial(&mut self.hub).map_err(|cause| match cause.kind() {
                    ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
                        crate::Error::NoManager(self.route.dir().into())
                    }
                    _ => crate::Error::Connect { place, cause },
                })?);
            self.welcome = self.call(self.route.hello())?;
            return self
                .welcome
                .referral
                .take()
                .map_or(Ok(()), |to| Err(crate::Error::Standby(to)));
        }
        let (since, why) = (Instant::now(), Error::new(Code::Unavailable, ""));
        self.outage = Some(Outage { since, why, redial_at: Some(since) });
        self.patience = if self.has_standby() { ELECTION_PATIENCE } else { Duration::ZERO };
        let greeted = self.wait_for(None, |client| (client.welcome.cluster != 0).then_some(()));
        self.patience = Self::PATIENCE;
        greeted.map(drop).map_err(|error| match error {
            crate::Error::Disconnected(why) if why.code == Code::Unavailable => {
                crate::Error::Connect { place, cause: io::Error::other(why) }
            }
            crate::Error::Disconnected(why) => crate::Error::Refused(why),
            error => error,
        })
    }

    fn has_standby(&self) -> bool {
        self.route.login().is_some_and(|login| login.managers.len() > 1)
    }

    /// The connection to the manager has ended, or could not be made again.
    pub(crate) fn handle_loss(&mut self, why: Error) {
        let now = Instant::now();
        let is_crash = why.code == Code::Unavailable;
        if self.manager.take().is_some() && self.outage.is_none() {
            let lost = self.unanswered.extract_if(.., |_, call| !call.is_repeatable());
            self.replies.extend(lost.map(|(id, _)| (id, Err(why.clone()))));
        }
        let outage = self.outage.get_or_insert_with(|| Outage {
            since: now,
            why: why.clone(),
            redial_at: None,
        });
        let down = now - outage.since;
        let is_expected = self.route.outlasts_manager();
        if !is_crash || !is_expected || self.welcome.cluster == 0 && down >= self.patience {
            self.closed = Some(why);
        } else if down >= self.patience {
            let message = format!("{}, and it was not back within {:?}", outage.why, self.patience);
            self.closed = Some(Error::new(Code::Unavailable, message));
        } else {
            outage.redial_at = Some(now + down.min(LONGEST_PAUSE));
        }
    }

    /// Connects, if that is due, and says hello.
    pub(crate) fn redial(&mut self) {
        let is_due = |at: &mut Instant| *at <= Instant::now();
        if self.outage.as_mut().and_then(|outage| outage.redial_at.take_if(is_due)).is_none() {
            return;
        }
        if let Some(conn) = self.manager {
            return self.hub.close(conn, Error::new(Code::Unavailable, "it did not answer"));
        }
        match self.route.dial(&mut self.hub) {
            Ok(conn) => {
                let outage = self.outage.as_mut().expect("a call was due");
                outage.redial_at = self.route.login().map(|_| Instant::now() + HELLO_TIMEOUT);
                self.manager = Some(conn);
                if let Some(out) = self.hub.output(conn) {
                    encode_call(out, HELLO_AGAIN, self.route.hello()).expect("a hello is short");
                }
            }
            Err(cause) => self.handle_loss(Error::new(Code::Unavailable, cause.to_string())),
        }
    }

    /// Repeats the watches and the unanswered calls, for a manager that has answered the new hello.
    pub(crate) fn resume(&mut self, welcome: Welcome) -> Result<(), Error> {
        if let Some(referral) = welcome.referral {
            return Err(Error::new(Code::Shutdown, referral.to_string()));
        }
        self.route.welcomed(&welcome)?;
        let cluster = welcome.cluster;
        if ![0, cluster].contains(&self.welcome.cluster) {
            return Err(Error::new(Code::Shutdown, "another cluster has taken its folder"));
        }
        (self.outage, self.welcome) = (None, welcome);
        let Some(out) = self.manager.and_then(|conn| self.hub.output(conn)) else { return Ok(()) };
        for &number in &self.watched {
            encode_call(out, WATCH_AGAIN, Watch { app: AppId { cluster, number }.to_string() })?;
        }
        self.unanswered.values().for_each(|call| out.extend_from_slice(&call.frame));
        Ok(())
    }
}
