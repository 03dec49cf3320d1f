//! Carries any number of sessions, over any number of connections, on one thread.
//!
//! A turn costs one clock read, one write for each connection with something to say, and one
//! lookup for each frame. Only sessions that were touched are visited, except to show life.

mod link;

use crate::{Reply, Session, SessionEvent};
use creel_wire::call::encode_call;
use creel_wire::client::Managers;
use creel_wire::frame::{Frame, Kind};
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::{ConnId, Event, Hub};
use creel_wire::master::Register;

use creel_wire::{Code, Error};
use link::{Link, UNANSWERED_HEARTBEATS, UNANSWERED_HELLO};
use std::collections::VecDeque;
use std::io;

use std::time::{Duration, Instant};

/// The gap between heartbeats, unless a manager wants a shorter one.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How many sessions' frames take as long as a wait for memory.
const AHEAD: usize = 2;

/// A connection of one [`Driver`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkId(usize);

/// A session of one [`Driver`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(u32);

impl SessionId {
    /// Counts from 0 in the order of opening, for the caller's own tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
#[repr(C, align(64))]
struct Slot {
    /// In `Driver::touched`.
    touched: bool,
    link: LinkId,
    session: Session,
}

/// Many masters' sessions on one thread. For a single master that also starts its containers,
/// [`Master`](crate::Master) is easier.
///
/// A turn is [`Driver::wait`], then [`Driver::next_event`] until it gives `None`. Heartbeats and
/// reconnections happen only inside `wait`.
///
/// ```no_run
/// use creel_client::wire::client::Submit;
/// use creel_client::wire::Size;
/// use creel_client::{Client, Driver, Request, SessionEvent, registration};
/// use std::collections::HashMap;
///
/// let (mut client, mut driver) = (Client::connect("/srv/creel")?, Driver::new()?);
/// let mut links = HashMap::new();
/// for _ in 0..100 {
///     let credentials = client.call(Submit::default())?.credentials.expect("no master was given");
///     // Sessions of one shard share a connection, and so cross no thread in the manager.
///     let link = links.entry(credentials.shard).or_insert_with(|| driver.link(credentials.managers));
///     let id = driver.open(*link, registration(credentials.token));
///     driver.session(id).ask(Request::new(Size::new(1024, 1000)).count(10));
/// }
/// let mut granted = 0;
/// while granted < 1000 {
///     driver.wait(None)?;
///     while let Some((id, event)) = driver.next_event() {
///         let SessionEvent::Update(batch) = event else { continue };
///         let session = driver.session(id);
///         for grant in batch.records().grants {
///             session.release(grant.container_number());
///             granted += 1;
///         }
///     }
/// }
/// # Ok::<(), creel_client::Error>(())
/// ```
#[derive(Debug)]
pub struct Driver {
    pub(crate) hub: Hub,
    links: Vec<Link>,
    /// By [`ConnId::index`].
    link_of: Vec<Option<(ConnId, LinkId)>>,
    slots: Vec<Slot>,
    touched: Vec<SessionId>,
    /// Events that have been read ahead, so that their sessions can be fetched meanwhile.
    coming: VecDeque<Event>,
    pub(crate) ended: VecDeque<(SessionId, SessionEvent)>,
    welcome: Welcome,
    heartbeat: Duration,
    next_heartbeat: Instant,
    next_redial: Option<Instant>,
    /// Whether any link's cluster has. If not, no lookout is consulted.
    has_standbys: bool,
}

impl Driver {
    /// A driver with no connection.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            hub: Hub::new()?,
            links: Vec::new(),
            link_of: Vec::new(),
            slots: Vec::new(),
            touched: Vec::new(),
            coming: VecDeque::new(),
            ended: VecDeque::new(),
            welcome: Welcome::default(),
            heartbeat: HEARTBEAT,
            next_heartbeat: Instant::now() + HEARTBEAT,
            next_redial: None,
            has_standbys: false,
        })
    }

    /// Adds a connection to a manager. It is made once a session rides it.
    pub fn link(&mut self, managers: impl Into<Managers>) -> LinkId {
        let managers = managers.into();
        self.has_standbys |= !managers.names.is_empty();
        self.links.push(Link::new(managers));
        LinkId(self.links.len() - 1)
    }

    /// Adds a session to a connection. The next wait registers it.
    pub fn open(&mut self, link: LinkId, register: Register) -> SessionId {
        let id = SessionId(self.slots.len() as u32);
        let session = Session::new(register);
        if let Some(earlier) = self.links[link.0].sessions.get(&session.number()) {
            self.end(*earlier, Error::new(Code::Shutdown, "a later session took its place"));
        }
        self.links[link.0].sessions.insert(session.number(), id);
        self.slots.push(Slot { session, link, touched: false });
        self.session(id);
        id
    }

    /// A session, to ask and release on. The next wait or flush sends what it is given.
    #[inline]
    pub fn session(&mut self, id: SessionId) -> &mut Session {
        let slot = &mut self.slots[id.index()];
        if !std::mem::replace(&mut slot.touched, true) {
            self.touched.push(id);
        }
        &mut slot.session
    }

    /// The cluster's start time and the names of its resources, once a session has registered.
    pub fn welcome(&self) -> &Welcome {
        &self.welcome
    }

    /// Sends what sessions have been given, without waiting.
    pub fn flush(&mut self) {
        let mut touched = std::mem::take(&mut self.touched);
        for (at, &id) in touched.iter().enumerate() {
            // Each fetch needs what the one before it has brought.
            let later = |steps: usize| {
                touched.get(at + steps * AHEAD).map(|id| &self.slots[id.index()].session)
            };
            later(3).into_iter().for_each(Session::prefetch);
            later(2).into_iter().for_each(Session::prefetch_outbox);
            later(1).into_iter().for_each(Session::prefetch_transmit);
            self.transmit(id);
        }
        touched.clear();
        self.touched = touched;
        self.hub.flush();
    }

    /// Flushes, then sleeps until something happens, `timeout` passes or a heartbeat is due.
    pub fn wait(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        let now = Instant::now();
        if self.next_heartbeat <= now {
            self.beat(now);
        }
        if self.next_redial.is_some_and(|at| at <= now) {
            self.redial(now);
        }
        self.flush();
        let mut timer =
            self.next_redial.map_or(self.next_heartbeat, |at| at.min(self.next_heartbeat));
        if self.has_standbys {
            for Link { lookout, .. } in &mut self.links {
                lookout.look(&mut self.hub, now);
                timer = lookout.deadline().map_or(timer, |at| at.min(timer));
            }
        }
        let sleep = timer.saturating_duration_since(now).min(timeout.unwrap_or(Duration::MAX));
        let is_idle = self.ended.is_empty() && self.coming.is_empty();
        self.hub.wait(Some(if is_idle { sleep } else { Duration::ZERO }))
    }

    /// The turn's next event.
    pub fn next_event(&mut self) -> Option<(SessionId, SessionEvent)> {
        loop {
            if let Some(ended) = self.ended.pop_front() {
                return Some(ended);
            }
            self.read_ahead();
            let event = self.coming.pop_front()?;
            if let Some(event) = self.handle(event) {
                return Some(event);
            }
        }
    }

    /// Any other event than an update may close its connection, so nothing is read past one.
    fn read_ahead(&mut self) {
        let is_update =
            |event: &Event| matches!(event, Event::Frame(_, it) if it.kind == Kind::Update);
        while self.coming.len() <= 2 * AHEAD
            && self.coming.back().is_none_or(is_update)
            && let Some(event) = self.hub.next_event()
        {
            self.addressee(&event).into_iter().for_each(|(session, _)| session.prefetch());
            self.coming.push_back(event);
        }
        if let Some((session, frame)) = self.coming.get(AHEAD).and_then(|it| self.addressee(it)) {
            session.prefetch_update(frame);
        }
    }

    /// The session that an update is for.
    #[inline]
    fn addressee<'a>(&self, event: &'a Event) -> Option<(&Session, &'a Frame)> {
        let Event::Frame(conn, frame @ Frame { kind: Kind::Update, .. }) = event else {
            return None;
        };
        let sessions = &self.links[self.find(*conn)?.0].sessions;
        Some((&self.slots[sessions.get(&Session::addressee(frame).ok()?)?.index()].session, frame))
    }

    pub(crate) fn handle(&mut self, mut event: Event) -> Option<(SessionId, SessionEvent)> {
        if self.has_standbys {
            let own = if let Event::Frame(conn, _) = event { self.find(conn) } else { None };
            let links = own.map_or(0..self.links.len(), |LinkId(at)| at..at + 1);
            for link in &mut self.links[links] {
                event = link.lookout.filter(&mut self.hub, event)?;
            }
        }
        match event {
            Event::Frame(conn, frame) => {
                self.handle_frame(self.find(conn)?, frame).unwrap_or_else(|breach| {
                    self.hub.reject(conn, breach);
                    None
                })
            }
            Event::Closed(conn, why) => {
                self.handle_loss(self.find(conn)?, why);
                None
            }
            _ => None,
        }
    }

    fn find(&self, conn: ConnId) -> Option<LinkId> {
        match self.link_of.get(conn.index()) {
            Some(&Some((known, link))) if known == conn => Some(link),
            // A closed connection's index can be reused before its last event is read.
            _ => self.links.iter().position(|link| link.conn == Some(conn)).map(LinkId),
        }
    }

    fn handle_frame(
        &mut self,
        link: LinkId,
        frame: Frame,
    ) -> Result<Option<(SessionId, SessionEvent)>, Error> {
        let link = &mut self.links[link.0];
        link.unanswered = 0;
        let number = Session::addressee(&frame)?;
        if number == 0 {
            self.welcome = Reply::read(frame.body)?.decode::<Hello>()?;
            link.lookout.welcomed(&self.welcome)?;
            self.has_standbys |= !self.welcome.managers.is_empty();
            (link.greeter, link.down_since, link.is_patient) = (None, None, true);
            return Ok(None);
        }
        let Some(&id) = link.sessions.get(&number) else { return Ok(None) };
        let session = &mut self.slots[id.index()].session;
        session.prefetch();
        let event = session.handle_frame(frame)?;
        match event {
            Some(SessionEvent::Ended(_)) => drop(link.sessions.remove(&number)),
            Some(SessionEvent::Registered(_) | SessionEvent::Restarted { .. }) => {
                // A little early, so that a late wake-up still keeps the promise.
                let wanted = session.heartbeat().unwrap_or(HEARTBEAT) * 9 / 10;
                self.heartbeat = self.heartbeat.min(wanted);
                self.next_heartbeat = self.next_heartbeat.min(Instant::now() + wanted);
            }
            _ => {}
        }
        if session.wants_transmit() {
            self.session(id);
        }
        Ok(event.map(|event| (id, event)))
    }

    fn transmit(&mut self, id: SessionId) {
        let slot = &mut self.slots[id.index()];
        slot.touched = false;
        if !slot.session.wants_transmit() {
            return;
        }
        let link = slot.link;
        if let Link { conn: None, redial_at: None, .. } = self.links[link.0]
            && let Err(cause) = self.dial(link, id)
        {
            self.handle_loss(link, Error::new(Code::Unavailable, cause.to_string()));
        }
        if let Some(out) = self.links[link.0].conn.and_then(|conn| self.hub.output(conn))
            && let Err(error) = self.slots[id.index()].session.transmit(out)
        {
            self.end(id, error);
        }
    }

    fn dial(&mut self, id: LinkId, greeter: SessionId) -> io::Result<()> {
        let link = &mut self.links[id.0];
        let address = link.address().ok_or_else(|| io::Error::other("it has no known address"))?;
        let conn = self.hub.connect(&link.managers.trust.manager(address)?)?;
        link.lookout.dialled(conn, address);
        (link.conn, link.greeter, link.unanswered) = (Some(conn), Some(greeter), 0);
        self.link_of.resize(self.link_of.len().max(conn.index() + 1), None);
        self.link_of[conn.index()] = Some((conn, id));
        let hello = Hello::Master(self.slots[greeter.index()].session.token().clone());
        self.hub
            .output(conn)
            .map_or(Ok(()), |out| encode_call(out, 0, hello))
            .map_err(io::Error::other)
    }

    fn handle_loss(&mut self, id: LinkId, why: Error) {
        let link = &mut self.links[id.0];
        link.conn = None;
        let hopeless =
            matches!(why.code, Code::Malformed | Code::Version) && !link.may_be_stranger();
        let refused = matches!(
            why.code,
            Code::Unauthenticated | Code::Shutdown | Code::Unregistered | Code::NotFound
        );
        let greeter = link.greeter.take().filter(|_| refused);
        let limit = link.limit();
        let redial_at = if hopeless { None } else { link.plan_redial(&why, Instant::now()) };
        self.next_redial = self.next_redial.into_iter().chain(redial_at).min();
        let sessions: Vec<_> = link.sessions.values().copied().collect();
        for session in sessions {
            if hopeless || greeter == Some(session) {
                self.end(session, why.clone());
            } else if redial_at.is_none() {
                let message = format!("the manager was out of reach for {limit:?}: {why}");
                self.end(session, Error::new(Code::Unavailable, message));
            } else {
                self.slots[session.index()].session.handle_disconnect();
            }
        }
    }

    fn end(&mut self, id: SessionId, why: Error) {
        let Slot { session, link, .. } = &mut self.slots[id.index()];
        self.links[link.0].sessions.remove(&session.number());
        self.ended.push_back((id, session.end(Err(why))));
    }

    fn beat(&mut self, now: Instant) {
        self.next_heartbeat = now + self.heartbeat;
        for link in self.links.iter_mut().filter(|link| !link.sessions.is_empty()) {
            link.unanswered += 1;
            let most =
                if link.may_be_stranger() { UNANSWERED_HELLO } else { UNANSWERED_HEARTBEATS };
            if let Some(conn) = link.conn.filter(|_| link.unanswered > most) {
                self.hub.close(conn, Error::new(Code::Unavailable, "the manager fell silent"));
            }
            for &id in link.sessions.values() {
                self.slots[id.index()].session.handle_heartbeat();
                self.touched.push(id);
            }
        }
    }

    fn redial(&mut self, now: Instant) {
        for link in &mut self.links {
            if link.redial_at.take_if(|at| *at <= now).is_some() {
                self.touched.extend(link.sessions.values());
            }
        }
        self.next_redial = self.links.iter().filter_map(|link| link.redial_at).min();
    }
}
