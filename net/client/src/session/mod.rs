//! One master's side of its conversation with the manager, with no socket and no clock.

mod calls;
mod event;
mod ledger;
mod outbox;
#[cfg(test)]
mod tests;

pub use event::{Batch, SessionEvent};

use crate::{AskId, Reply, Request, Row, Ticket};
use calls::{Calls, Kept};
use creel_wire::allocate::{self, Allocate, Ask, Change, Update};
use creel_wire::call::{Call, encode_call};
use creel_wire::channel::{Channel, Stamp};
use creel_wire::frame::{Frame, Kind, read_cbor};
use creel_wire::master::{MasterCall, MasterNotice, Register, Registered, Unregister};
use creel_wire::prefetch::{prefetch, prefetch_front};
use creel_wire::token::MasterToken;
use creel_wire::{Code, ContainerNumber, Error};
use ledger::Ledger;
use outbox::Outbox;
use std::time::Duration;

/// Receiving this much is acknowledged at once, since the manager keeps it until then.
const ACKNOWLEDGE_BYTES: usize = 64 << 10;
/// More than the manager keeps, and less than would make an unregister too large to send.
const DIAGNOSTICS_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Unregistered,
    Registering,
    Open,
    Unregistering,
    Ended,
}

/// A master's session: its asks, changes, releases and calls, each of which takes effect once
/// however often the connection is lost or the manager restarts.
///
/// A [`Driver`](crate::Driver) or a [`Master`](crate::Master) carries it. To carry one yourself,
/// say hello, give [`Session::transmit`] the connection's buffer whenever anything has happened,
/// pass frames to [`Session::handle_frame`], and call [`Session::handle_heartbeat`] and
/// [`Session::handle_disconnect`] when they apply.
#[derive(Debug)]
// What every ask and frame touches comes first, and so lies together.
#[repr(C)]
pub struct Session {
    last_ask: u64,
    outbox: Outbox,
    state: State,
    owes_frame: bool,
    must_resend: bool,
    progress: f32,
    unacknowledged_bytes: usize,
    channel: Channel,
    calls: Calls,
    unregister: Option<Box<Unregister>>,
    ledger: Ledger,
    /// That of the manager with which it last registered.
    epoch: Option<u64>,
    heartbeat: Option<Duration>,
    register: Register,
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
            calls: Calls::default(),
            epoch: None,
            ledger: Ledger::default(),
            heartbeat: None,
            register,
            unregister: None,
        }
    }

    /// The attempt's token, which changes when the manager's keys roll.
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
    /// If the request names more than 65,535 places, or has more than [`Row::MAX`] rows.
    #[inline]
    pub fn ask(&mut self, request: Request) -> AskId {
        let (first, is_table) = (self.outbox.places.len(), !request.rows.is_empty());
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        self.last_ask += 1;
        self.outbox.places.extend(request.places.iter().map(|&p| allocate::Place::from(p)));
        if is_table {
            let waited = request.waited.as_millis().try_into().unwrap_or(u32::MAX);
            self.outbox.places.truncate(first);
            self.outbox.places.push(allocate::Place(waited.into()));
            self.outbox.places.extend(request.rows.iter().flat_map(Row::words));
        }
        let places = self.outbox.places.len() - first;
        let places = u16::try_from(places).expect("at most 65,535 places in an ask");
        let flags = flag(request.strict, Ask::STRICT)
            | flag(request.gang, Ask::GANG)
            | flag(is_table, Ask::TABLE);
        let ask = Ask {
            id: self.last_ask.into(),
            priority: request.priority.into(),
            count: request.count.into(),
            size: request.size.into(),
            places: places.into(),
            flags: flags.into(),
            label: request.label.0.into(),
            models: request.models.0.into(),
        };
        self.outbox.asks.push(ask);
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

    /// Notes that a node has started a container, so that a manager that restarts is told where the
    /// logs are. A [`Master`](crate::Master) does this itself.
    pub fn note_host(&mut self, node: creel_wire::NodeId) {
        self.ledger.hosts.insert(node);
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
        self.calls.push(self.number(), calls::envelope(call)).map(Ticket::new)
    }

    /// Ends the application. [`SessionEvent::Ended`] confirms it.
    pub fn unregister(&mut self, exit_code: i32, mut diagnostics: String) {
        diagnostics.truncate(diagnostics.floor_char_boundary(DIAGNOSTICS_BYTES));
        self.unregister =
            Some(Unregister { session: self.number(), exit_code, diagnostics }.into());
    }

    /// Appends all that is ready to be sent. An error ends the session.
    pub fn transmit(&mut self, out: &mut Vec<u8>) -> Result<(), Error> {
        if self.state == State::Unregistered {
            self.state = State::Registering;
            let register = Register { again: self.epoch.is_some(), ..self.register.clone() };
            encode_call(out, calls::id(self.number(), calls::REGISTER), register)?;
        }
        if self.state != State::Open {
            return Ok(());
        }
        self.calls.transmit(out);
        if std::mem::take(&mut self.must_resend) {
            out.extend_from_slice(self.channel.unacknowledged());
        }
        let Self { channel, outbox, progress, ledger, .. } = self;
        if !outbox.is_empty() {
            ledger.note(outbox.take_news());
            outbox
                .drain(*progress, |frame| channel.send(out, Kind::Allocate, |o| frame.write(o)))?;
            (self.owes_frame, self.unacknowledged_bytes) = (false, 0);
        } else if self.owes_frame || self.unregister.is_some() {
            let empty = Allocate { progress: *progress, ..Allocate::default() };
            channel.beat(out, Kind::Allocate, |out| empty.write(out))?;
            (self.owes_frame, self.unacknowledged_bytes) = (false, 0);
        }
        if let Some(unregister) = &self.unregister {
            encode_call(
                out,
                calls::id(self.number(), calls::UNREGISTER),
                Unregister::clone(unregister),
            )?;
            self.state = State::Unregistering;
        }
        Ok(())
    }

    /// Whether the manager has taken every ask, change and release that has been transmitted.
    pub fn is_acknowledged(&self) -> bool {
        self.channel.unacknowledged().is_empty()
    }

    /// Whether [`Session::transmit`] would append anything.
    #[inline]
    pub fn wants_transmit(&self) -> bool {
        let has_news = || {
            self.owes_frame
                || !self.outbox.is_empty()
                || self.unregister.is_some()
                || self.calls.has_unsent()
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
                if fresh {
                    self.ledger.update(&batch.records());
                }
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
            self.calls.unsend();
        }
    }

    /// Starts to bring the session itself into the cache.
    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch_front(self, std::mem::offset_of!(Self, ledger) + Ledger::BUSY_BYTES);
    }

    /// Starts to bring what the next transmit touches.
    #[inline]
    pub(crate) fn prefetch_transmit(&self) {
        let Outbox { releases, asks, .. } = &self.outbox;
        self.channel
            .prefetch(size_of::<Ask>() + size_of_val(&asks[..]) + size_of_val(&releases[..]));
        self.ledger.prefetch(&self.outbox);
    }

    /// Starts to bring the records that [`Session::prefetch_transmit`] reads.
    #[inline]
    pub(crate) fn prefetch_outbox(&self) {
        prefetch(&self.outbox.releases[..]);
        prefetch(&self.outbox.asks[..]);
        prefetch(&self.outbox.places[..]);
    }

    /// Starts to bring what taking in an update touches.
    #[inline]
    pub(crate) fn prefetch_update(&self, frame: &Frame) {
        self.channel.prefetch(0);
        if let Ok(update) = Stamp::split(&frame.body).and_then(|(_, rest)| Update::read(rest)) {
            self.ledger.prefetch_update(&update);
        }
    }

    pub(crate) fn end(&mut self, how: Result<(), Error>) -> SessionEvent {
        self.state = State::Ended;
        // A driver keeps an ended session for as long as it runs, so its buffers go now.
        (self.outbox, self.calls, self.ledger) = Default::default();
        self.channel = Channel::new(self.number());
        // The answer to an unregister may have gone with a connection, or with a manager.
        let took_effect = |why: &Error| why.code == Code::Unregistered && self.unregister.is_some();
        SessionEvent::Ended(how.or_else(|why| took_effect(&why).then_some(()).ok_or(why)))
    }

    fn receive(&mut self, stamp: &Stamp, length: usize) -> Result<bool, Error> {
        self.unacknowledged_bytes += length;
        self.owes_frame |= self.unacknowledged_bytes >= ACKNOWLEDGE_BYTES;
        self.channel.receive(stamp)
    }

    fn handle_reply(&mut self, reply: Reply) -> Option<SessionEvent> {
        match reply.id as u32 {
            calls::REGISTER => {
                let opened =
                    reply.decode::<Register>().and_then(|registered| self.open(registered));
                Some(opened.unwrap_or_else(|refusal| self.end(Err(refusal))))
            }
            _ if reply.check().is_err_and(|error| error.code == Code::Resync) => {
                self.resync();
                None
            }
            calls::UNREGISTER => Some(self.end(reply.decode::<Unregister>())),
            _ => {
                let Kept { lasting, is_own, .. } = self.calls.answer(reply.id)?;
                if let Some(call) = lasting
                    && reply.check().is_ok()
                {
                    self.ledger.accept(call);
                }
                (!is_own).then_some(SessionEvent::Reply(reply))
            }
        }
    }

    fn open(&mut self, registered: Registered) -> Result<SessionEvent, Error> {
        self.state = State::Open;
        self.register.token.clone_from(&registered.master_token);
        self.owes_frame |= self.must_resend;
        self.heartbeat = Some(Duration::from_millis(registered.heartbeat_ms.max(1).into()));
        let (session, ledger) = (self.number(), &mut self.ledger);
        match self.epoch.replace(registered.epoch) {
            None => {
                registered.survivors.iter().for_each(|s| ledger.hold(s.container, s.node));
                Ok(SessionEvent::Registered(Box::new(registered)))
            }
            Some(epoch) if epoch == registered.epoch => {
                Ok(SessionEvent::NodeToken(registered.node_token))
            }
            Some(_) => {
                ledger.note(self.outbox.take_news());
                (self.channel, self.outbox) = (Channel::new(session), ledger.outbox());
                self.calls.begin_with(session, ledger.calls(session))?;
                let Registered { node_token, nodes, .. } = registered;
                Ok(SessionEvent::Restarted { node_token, nodes, spared: ledger.take_preempting() })
            }
        }
    }

    fn handle_notice(&mut self, notice: MasterNotice) -> Option<SessionEvent> {
        self.ledger.notice(&notice);
        Some(match notice {
            MasterNotice::Refused { ask, error } => SessionEvent::Refused(AskId(ask), error),
            MasterNotice::Preempting { containers, notice_ms } => {
                SessionEvent::Preempting(containers, Duration::from_millis(notice_ms.into()))
            }
            MasterNotice::Spared { containers } => SessionEvent::Spared(containers),
            MasterNotice::Resized { container, size } => SessionEvent::Resized(container, size),
            MasterNotice::Nodes(nodes) => SessionEvent::Nodes(nodes),
            MasterNotice::Priority(priority) => SessionEvent::Priority(priority),
            MasterNotice::Census(nodes) => SessionEvent::Census(nodes),
            MasterNotice::MasterToken(token) => {
                self.register.token = token;
                return None;
            }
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
