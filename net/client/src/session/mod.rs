//! One master's side of its conversation with the manager, with no socket and no clock.

mod event;
mod outbox;
#[cfg(test)]
mod tests;

pub use event::{Batch, SessionEvent};

use crate::{AskId, Reply, Request, Ticket};
use creel_wire::allocate::{self, Allocate, Ask, Change};
use creel_wire::call::{Call, encode_call};
use creel_wire::channel::{Channel, Stamp};
use creel_wire::frame::{Frame, Kind, read_cbor};
use creel_wire::master::{MasterCall, MasterNotice, Register, Unregister};
use creel_wire::token::MasterToken;
use creel_wire::{Code, ContainerNumber, Error};
use outbox::Outbox;
use std::time::Duration;

/// Receiving this much is acknowledged at once, since the manager keeps it until then.
const ACKNOWLEDGE_BYTES: usize = 64 << 10;
// The low half of a call's id. The high half is the session, which is how a reply finds it.
const REGISTER_CALL: u32 = 0;
const UNREGISTER_CALL: u32 = 1;
const FIRST_OTHER_CALL: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Unregistered,
    Registering,
    Open,
    Unregistering,
    Ended,
}

/// A call that is kept until it is answered, to be sent again on a new connection.
#[derive(Debug)]
struct KeptCall {
    id: u64,
    frame: Vec<u8>,
    sent: bool,
}

/// A master's session: its asks, changes, releases and calls, each of which takes effect once
/// however often the connection is lost.
///
/// A [`Driver`](crate::Driver) or a [`Master`](crate::Master) carries it. To carry one yourself,
/// say hello, give [`Session::transmit`] the connection's buffer whenever anything has happened,
/// pass frames to [`Session::handle_frame`], and call [`Session::handle_heartbeat`] and
/// [`Session::handle_disconnect`] when they apply.
#[derive(Debug)]
pub struct Session {
    state: State,
    channel: Channel,
    outbox: Outbox,
    progress: f32,
    owes_frame: bool,
    must_resend: bool,
    unacknowledged_bytes: usize,
    last_ask: u64,
    next_call: u32,
    calls: Vec<KeptCall>,
    heartbeat: Option<Duration>,
    register: Register,
    unregister: Option<Unregister>,
}

impl Session {
    /// A session that has yet to register. It takes asks at once, and holds them until then.
    pub fn new(register: Register) -> Self {
        Self {
            state: State::Unregistered,
            channel: Channel::new(register.token.app.number),
            outbox: Outbox::default(),
            progress: 0.0,
            owes_frame: false,
            must_resend: false,
            unacknowledged_bytes: 0,
            last_ask: 0,
            next_call: FIRST_OTHER_CALL,
            calls: Vec::new(),
            heartbeat: None,
            register,
            unregister: None,
        }
    }

    /// The attempt's token.
    pub fn token(&self) -> &MasterToken {
        &self.register.token
    }

    /// The application's number, which calls give as their `session`.
    pub fn number(&self) -> u32 {
        self.register.token.app.number
    }

    /// The longest gap that the manager wants between frames, once it has said.
    pub fn heartbeat(&self) -> Option<Duration> {
        self.heartbeat
    }

    /// Asks for containers. Ids count from 1.
    ///
    /// # Panics
    /// If the request names more than 65,535 places.
    #[inline]
    pub fn ask(&mut self, request: Request) -> AskId {
        let places = u16::try_from(request.places.len()).expect("at most 65,535 places in an ask");
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        self.last_ask += 1;
        self.outbox.places.extend(request.places.iter().map(|&p| allocate::Place::from(p)));
        self.outbox.asks.push(Ask {
            id: self.last_ask.into(),
            priority: request.priority.into(),
            count: request.count.into(),
            size: request.size.into(),
            places: places.into(),
            flags: (flag(request.strict, Ask::STRICT) | flag(request.gang, Ask::GANG)).into(),
            label: request.label.0.into(),
            models: request.models.0.into(),
        });
        AskId(self.last_ask)
    }

    /// Raises or lowers what an ask still waits for. An update says by how much it really changed.
    #[inline]
    pub fn change(&mut self, ask: AskId, by: i64) {
        self.outbox.changes.push(Change { ask: ask.0.into(), by: by.into() });
    }

    /// Withdraws what an ask still waits for. Grants that are already on their way still arrive.
    #[inline]
    pub fn cancel(&mut self, ask: AskId) {
        self.change(ask, i64::MIN);
    }

    /// Gives a container back, killing it if it runs. Its completion follows.
    #[inline]
    pub fn release(&mut self, container: ContainerNumber) {
        self.outbox.releases.push(container.0.into());
    }

    /// Sets the progress, from 0 to 1. Each new hundredth is sent at once, and less than that with
    /// the next frame or heartbeat.
    pub fn set_progress(&mut self, progress: f32) {
        self.owes_frame |= (progress * 100.0) as u8 != (self.progress * 100.0) as u8;
        self.progress = progress;
    }

    /// Makes a call of [`creel_wire::master`], other than to register or unregister. It goes ahead
    /// of asks that have not left yet, and its answer is a [`SessionEvent::Reply`].
    pub fn call<C: Call<Envelope = MasterCall>>(&mut self, call: C) -> Result<Ticket<C>, Error> {
        let (id, mut frame) = (self.call_id(self.next_call), Vec::new());
        encode_call(&mut frame, id, call)?;
        self.next_call = self.next_call.checked_add(1).unwrap_or(FIRST_OTHER_CALL);
        self.calls.push(KeptCall { id, frame, sent: false });
        Ok(Ticket::new(id))
    }

    /// Ends the application. [`SessionEvent::Ended`] confirms it.
    pub fn unregister(&mut self, exit_code: i32, diagnostics: String) {
        self.unregister = Some(Unregister { session: self.number(), exit_code, diagnostics });
    }

    /// Appends all that is ready to be sent. An error ends the session.
    pub fn transmit(&mut self, out: &mut Vec<u8>) -> Result<(), Error> {
        if self.state == State::Unregistered {
            self.state = State::Registering;
            encode_call(out, self.call_id(REGISTER_CALL), self.register.clone())?;
        }
        if self.state != State::Open {
            return Ok(());
        }
        for call in self.calls.iter_mut().filter(|call| !call.sent) {
            out.extend_from_slice(&call.frame);
            call.sent = true;
        }
        if std::mem::take(&mut self.must_resend) {
            out.extend_from_slice(self.channel.unacknowledged());
        }
        let Self { channel, outbox, progress, .. } = self;
        if !outbox.is_empty() {
            outbox
                .drain(*progress, |frame| channel.send(out, Kind::Allocate, |o| frame.write(o)))?;
            (self.owes_frame, self.unacknowledged_bytes) = (false, 0);
        } else if self.owes_frame || self.unregister.is_some() {
            let empty = Allocate { progress: *progress, ..Allocate::default() };
            channel.beat(out, Kind::Allocate, |out| empty.write(out))?;
            (self.owes_frame, self.unacknowledged_bytes) = (false, 0);
        }
        if let Some(unregister) = &self.unregister {
            encode_call(out, self.call_id(UNREGISTER_CALL), unregister.clone())?;
            self.state = State::Unregistering;
        }
        Ok(())
    }

    /// Whether [`Session::transmit`] would append anything.
    pub fn wants_transmit(&self) -> bool {
        let has_news = || {
            self.owes_frame
                || !self.outbox.is_empty()
                || self.unregister.is_some()
                || self.calls.last().is_some_and(|call| !call.sent)
        };
        self.state == State::Unregistered || self.state == State::Open && has_news()
    }

    /// The number of the session that a frame from the manager is for; 0 for the hello's reply.
    pub fn addressee(frame: &Frame) -> Result<u32, Error> {
        match frame.kind {
            Kind::Update | Kind::MasterNotice => Ok(Stamp::split(&frame.body)?.0.session.get()),
            Kind::Reply => Ok((creel_wire::call::split(&frame.body)?.0 >> 32) as u32),
            kind => Err(crate::unexpected(kind)),
        }
    }

    /// Takes in a frame. An error is the manager's breach of the protocol.
    pub fn handle_frame(&mut self, frame: Frame) -> Result<Option<SessionEvent>, Error> {
        if self.state == State::Ended {
            return Ok(None);
        }
        if frame.kind == Kind::Reply {
            return Ok(self.handle_reply(Reply::read(frame.body)?));
        }
        let (&stamp, rest) = Stamp::split(&frame.body)?;
        let numbered = stamp.sequence.get() != 0;
        match frame.kind {
            Kind::Update => {
                let mut records = frame.body;
                bytes::Buf::advance(&mut records, size_of::<Stamp>());
                let length = records.len();
                let batch = Batch::check(records)?;
                let fresh = self.receive(&stamp, length)?;
                Ok((fresh || !numbered).then_some(SessionEvent::Update(batch)))
            }
            Kind::MasterNotice => {
                let notice = read_cbor(rest)?;
                // An unnumbered notice may come from a thread that does not know the channel.
                let fresh = !numbered || self.receive(&stamp, rest.len())?;
                Ok(if fresh { self.handle_notice(notice) } else { None })
            }
            kind => Err(crate::unexpected(kind)),
        }
    }

    /// It is time to show life.
    pub fn handle_heartbeat(&mut self) {
        self.owes_frame = true;
    }

    /// The connection is gone. The next transmit registers again.
    pub fn handle_disconnect(&mut self) {
        if self.state != State::Ended {
            self.state = State::Unregistered;
            self.must_resend = true;
            self.calls.iter_mut().for_each(|call| call.sent = false);
        }
    }

    pub(crate) fn end(&mut self, how: Result<(), Error>) -> SessionEvent {
        self.state = State::Ended;
        // A driver keeps an ended session for as long as it runs, so its buffers go now.
        (self.channel, self.outbox, self.calls) =
            (Channel::new(self.number()), Outbox::default(), Vec::new());
        SessionEvent::Ended(how)
    }

    fn call_id(&self, call: u32) -> u64 {
        u64::from(self.number()) << 32 | u64::from(call)
    }

    fn receive(&mut self, stamp: &Stamp, length: usize) -> Result<bool, Error> {
        self.unacknowledged_bytes += length;
        self.owes_frame |= self.unacknowledged_bytes >= ACKNOWLEDGE_BYTES;
        self.channel.receive(stamp)
    }

    fn handle_reply(&mut self, reply: Reply) -> Option<SessionEvent> {
        match reply.id as u32 {
            REGISTER_CALL => match reply.decode::<Register>() {
                Ok(registered) => {
                    self.state = State::Open;
                    self.owes_frame |= self.must_resend;
                    let heartbeat = Duration::from_millis(registered.heartbeat_ms.max(1).into());
                    Some(match self.heartbeat.replace(heartbeat) {
                        None => SessionEvent::Registered(Box::new(registered)),
                        Some(_) => SessionEvent::NodeToken(registered.node_token),
                    })
                }
                Err(refusal) => Some(self.end(Err(refusal))),
            },
            _ if reply.decode::<Unregister>().is_err_and(|error| error.code == Code::Resync) => {
                self.resync();
                None
            }
            UNREGISTER_CALL => Some(self.end(reply.decode::<Unregister>())),
            _ => {
                self.calls.remove(self.calls.iter().position(|call| call.id == reply.id)?);
                Some(SessionEvent::Reply(reply))
            }
        }
    }

    fn handle_notice(&mut self, notice: MasterNotice) -> Option<SessionEvent> {
        Some(match notice {
            MasterNotice::Refused { ask, error } => SessionEvent::Refused(AskId(ask), error),
            MasterNotice::Preempting { containers, notice_ms } => {
                SessionEvent::Preempting(containers, Duration::from_millis(notice_ms.into()))
            }
            MasterNotice::Spared { containers } => SessionEvent::Spared(containers),
            MasterNotice::Resized { container, size } => SessionEvent::Resized(container, size),
            MasterNotice::Nodes(nodes) => SessionEvent::Nodes(nodes),
            MasterNotice::NodeToken(token) => SessionEvent::NodeToken(token),
            // The reply to the unregister says whether it was that which ended the attempt.
            MasterNotice::Shutdown(_) if self.state == State::Unregistering => return None,
            MasterNotice::Shutdown(why) => self.end(Err(Error::new(Code::Shutdown, why))),
            MasterNotice::Resync => {
                self.resync();
                return None;
            }
        })
    }

    /// Every ignored frame draws a resync, and one new registration answers them all.
    fn resync(&mut self) {
        if self.state != State::Registering {
            self.handle_disconnect();
        }
    }
}
