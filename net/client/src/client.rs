//! A blocking connection to the manager, for the client and admin protocols.

use crate::resume::{HELLO_AGAIN, Outage, Unanswered, WATCH_AGAIN};
use crate::{Error, Reply, Result, Ticket};
use creel_wire::call::{Call, encode_call};
use creel_wire::client::{
    AppReport, ClientCall, Kill, ListApps, ListNodes, Move, NodeReport, SetPriority, Watch,
};
use creel_wire::frame::{Frame, Kind, read_cbor};
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::{ConnId, Event, Hub};
use creel_wire::login::Role;
use creel_wire::route::Route;
use creel_wire::socket::Address;
use creel_wire::why::{Explanation, Why};
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use std::path::Path;
use std::time::{Duration, Instant};

/// A longer call is no watch of an application that exists, and is not worth decoding.
const WATCH_BYTES: usize = 128;

/// A connection to a cluster's manager. On the manager's machine the kernel tells it who is calling,
/// and elsewhere the token that `creel login` has saved does.
///
/// If the manager crashes, it waits for the next and goes on: watches, and all calls but a stop, a failover, a
/// signal, a submit with no nonce and a change to `last`, which fail as [`Error::Disconnected`].
///
/// ```no_run
/// use creel_client::Client;
/// use creel_client::wire::client::GetCluster;
///
/// let mut client = Client::connect("/srv/creel")?;
/// println!("{} nodes", client.call(GetCluster {})?.nodes);
/// for app in client.apps()?.iter().filter(|app| app.name == "stale") {
///     client.kill(&app.id.to_string())?;
/// }
/// # Ok::<(), creel_client::Error>(())
/// ```
#[derive(Debug)]
pub struct Client {
    pub(crate) hub: Hub,
    pub(crate) route: Route,
    pub(crate) manager: Option<ConnId>,
    pub(crate) welcome: Welcome,
    timeout: Option<Duration>,
    calls: u64,
    pub(crate) unanswered: BTreeMap<u64, Unanswered>,
    /// An error stands for a call that was lost with the manager.
    pub(crate) replies: HashMap<u64, std::result::Result<Reply, creel_wire::Error>>,
    /// The watched applications that are not over.
    pub(crate) watched: BTreeSet<u32>,
    /// Only each application's latest, so that unread notices do not pile up.
    pub(crate) notices: BTreeMap<u32, AppReport>,
    /// The events of the hub's other connections.
    pub(crate) foreign: VecDeque<Event>,
    pub(crate) patience: Duration,
    pub(crate) outage: Option<Outage>,
    pub(crate) closed: Option<creel_wire::Error>,
}

impl Client {
    /// How long a call waits for its reply, unless [`Client::set_timeout`] says otherwise.
    pub const TIMEOUT: Duration = Duration::from_secs(60);
    /// How long a crashed manager is waited for, unless [`Client::set_patience`] says otherwise.
    pub const PATIENCE: Duration = Duration::from_secs(120);

    /// Connects to the manager that the login in `dir` names, or else whose folder `dir` is.
    pub fn connect(dir: impl AsRef<Path>) -> Result<Self> {
        Self::connect_by(Route::find(dir.as_ref(), Role::User)?)
    }

    /// Likewise by a route of the caller's own. Among several managers, it waits out an election.
    pub fn connect_by(route: Route) -> Result<Self> {
        let mut client = Self {
            hub: Hub::new()?,
            route,
            manager: None,
            welcome: Welcome::default(),
            timeout: Some(Self::TIMEOUT),
            calls: 0,
            unanswered: BTreeMap::new(),
            replies: HashMap::new(),
            watched: BTreeSet::new(),
            notices: BTreeMap::new(),
            foreign: VecDeque::new(),
            patience: Self::PATIENCE,
            outage: None,
            closed: None,
        };
        client.greet()?;
        Ok(client)
    }

    /// The address of the manager that has last answered, such as for its depot.
    pub fn address(&self) -> Result<Address> {
        Ok(self.route.address()?)
    }

    /// The cluster's start time and the names of its resources.
    pub fn welcome(&self) -> &Welcome {
        &self.welcome
    }

    /// Sets how long a call waits for its reply. `None` is for ever.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Sets how long a crashed manager is waited for.
    pub fn set_patience(&mut self, patience: Duration) {
        self.patience = patience;
    }

    /// Makes any call of [`creel_wire::client`] or [`creel_wire::admin`], and waits for its reply.
    pub fn call<C: Call>(&mut self, call: C) -> Result<C::Reply> {
        let ticket = self.send(call)?;
        self.receive(ticket)
    }

    /// Queues a call, so that many can share one round trip. The next wait sends them.
    pub fn send<C: Call>(&mut self, call: C) -> Result<Ticket<C>> {
        self.check_open()?;
        self.calls += 1;
        let mut frame = Vec::new();
        encode_call(&mut frame, self.calls, call)?;
        let conn = self.manager.filter(|_| self.outage.is_none());
        if let Some(out) = conn.and_then(|conn| self.hub.output(conn)) {
            out.extend_from_slice(&frame);
        }
        self.unanswered.insert(self.calls, Unanswered { kind: C::KIND, frame });
        Ok(Ticket::new(self.calls))
    }

    /// Waits for the reply to a call made with [`Client::send`].
    pub fn receive<C: Call>(&mut self, ticket: Ticket<C>) -> Result<C::Reply> {
        let timeout = self.timeout;
        let reply = self.wait_for(timeout, |client| client.take_reply(&ticket))?;
        reply.ok_or(Error::Timeout(timeout.unwrap_or_default()))?
    }

    /// Every application that the manager remembers, oldest first.
    pub fn apps(&mut self) -> Result<Vec<AppReport>> {
        self.find_apps(ListApps::default())
    }

    /// Every page of a list of applications.
    pub fn find_apps(&mut self, list: ListApps) -> Result<Vec<AppReport>> {
        self.pages(list, ListApps::next)
    }

    /// Every node, in order of number.
    pub fn nodes(&mut self) -> Result<Vec<NodeReport>> {
        self.find_nodes(ListNodes::default())
    }

    /// Every page of a list of nodes.
    pub fn find_nodes(&mut self, list: ListNodes) -> Result<Vec<NodeReport>> {
        self.pages(list, ListNodes::next)
    }

    /// Reports on an application, and has its changes sent to [`Client::next_change`]. `app` is an
    /// id, a unique tail of one, or `last`.
    pub fn watch(&mut self, app: &str) -> Result<AppReport> {
        self.call(Watch { app: app.into() })
    }

    /// The latest report of a watched application that has changed, or `None` after `timeout`.
    pub fn next_change(&mut self, timeout: Option<Duration>) -> Result<Option<AppReport>> {
        self.wait_for(timeout, |client| client.notices.pop_first().map(|(_, report)| report))
    }

    /// Waits until an application is over, and gives its last report.
    pub fn wait(&mut self, app: &str) -> Result<AppReport> {
        let mut report = self.watch(app)?;
        while !report.state.is_over() {
            let number = report.id.number;
            let change = self.wait_for(None, |client| client.notices.remove(&number))?;
            report = change.unwrap_or(report);
        }
        Ok(report)
    }

    /// Kills an application, and waits until its containers have ended, however long their grace.
    pub fn kill(&mut self, app: &str) -> Result<AppReport> {
        let timeout = self.timeout.take();
        let report = self.call(Kill::new(app));
        self.timeout = timeout;
        report
    }

    /// What an application is waiting for.
    pub fn why(&mut self, app: &str) -> Result<Explanation> {
        self.call(Why { app: app.into() })
    }

    /// Moves an application to another queue.
    pub fn move_app(&mut self, app: &str, queue: &str) -> Result<AppReport> {
        self.call(Move { app: app.into(), queue: queue.into() })
    }

    /// Changes an application's priority. The smaller is served first.
    pub fn set_priority(&mut self, app: &str, priority: i16) -> Result<AppReport> {
        self.call(SetPriority { app: app.into(), priority })
    }

    fn pages<T, C: Call<Reply = Vec<T>> + Clone>(
        &mut self,
        first: C,
        next: impl Fn(&C, &[T]) -> Option<C>,
    ) -> Result<Vec<T>> {
        let (mut all, mut call) = (Vec::new(), Some(first));
        while let Some(this) = call {
            let page = self.call(this.clone())?;
            call = next(&this, &page);
            all.extend(page);
        }
        Ok(all)
    }

    pub(crate) fn wait_for<T>(
        &mut self,
        timeout: Option<Duration>,
        mut found: impl FnMut(&mut Self) -> Option<T>,
    ) -> Result<Option<T>> {
        let start = Instant::now();
        let mut expired = false;
        loop {
            if let Some(found) = found(self) {
                return Ok(Some(found));
            }
            self.check_open()?;
            if expired {
                return Ok(None);
            }
            let left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
            expired = left == Some(Duration::ZERO);
            self.wait_once(left)?;
        }
    }

    /// Waits once, and takes in all that has arrived. It fails once the manager is given up on.
    pub(crate) fn turn(&mut self, timeout: Option<Duration>) -> Result<()> {
        self.check_open()?;
        self.wait_once(timeout)
    }

    fn wait_once(&mut self, timeout: Option<Duration>) -> Result<()> {
        self.sleep(timeout)?;
        while let Some(event) = self.hub.next_event() {
            let foreign = self.handle(event);
            self.foreign.extend(foreign);
        }
        Ok(())
    }

    /// Waits for the hub's next events, and no longer than until the manager is to be tried again.
    pub(crate) fn sleep(&mut self, timeout: Option<Duration>) -> Result<()> {
        self.redial();
        let redial_at = self.outage.as_ref().and_then(|outage| outage.redial_at);
        let now = Instant::now();
        let due = redial_at.into_iter().chain(self.route.look(&mut self.hub, now)).min();
        let redial = due.map(|at| at.saturating_duration_since(now));
        // Having just given up is news too.
        let news = self.outage.take_if(|_| self.closed.is_some()).map(|_| Duration::ZERO);
        Ok(self.hub.wait([timeout, redial, news].into_iter().flatten().min())?)
    }

    pub(crate) fn take_reply<C: Call>(&mut self, ticket: &Ticket<C>) -> Option<Result<C::Reply>> {
        let reply = self.replies.remove(&ticket.id)?.map_err(Error::Disconnected);
        Some(reply.and_then(|reply| Ok(reply.decode::<C>()?)))
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        self.closed.clone().map_or(Ok(()), |why| Err(Error::Disconnected(why)))
    }

    /// Takes in an event of the manager's connection, and gives back any other.
    pub(crate) fn handle(&mut self, event: Event) -> Option<Event> {
        match self.route.filter(&mut self.hub, event)? {
            Event::Frame(id, frame) if Some(id) == self.manager => {
                if let Err(breach) = self.handle_frame(frame) {
                    self.hub.reject(id, breach);
                }
            }
            Event::Closed(id, why) if Some(id) == self.manager => self.handle_loss(why),
            other => return Some(other),
        }
        None
    }

    fn handle_frame(&mut self, frame: Frame) -> std::result::Result<(), creel_wire::Error> {
        match frame.kind {
            Kind::Reply => self.handle_reply(Reply::read(frame.body)?)?,
            Kind::AppNotice => self.handle_notice(read_cbor(&frame.body)?),
            // It has come by the Unix socket, which leads to no other manager.
            Kind::Managers => {}
            kind => return Err(crate::unexpected(kind)),
        }
        Ok(())
    }

    fn handle_reply(&mut self, reply: Reply) -> std::result::Result<(), creel_wire::Error> {
        match reply.id {
            HELLO_AGAIN => self.resume(reply.decode::<Hello>()?)?,
            WATCH_AGAIN => self.handle_notice(reply.decode::<Watch>()?),
            id => {
                let call =
                    self.unanswered.remove(&id).filter(|call| call.frame.len() < WATCH_BYTES);
                if let Some(ClientCall::Watch(_)) = call.and_then(|call| call.client_call())
                    && let Ok(report) = reply.decode::<Watch>()
                    && !report.state.is_over()
                {
                    self.watched.insert(report.id.number);
                }
                self.replies.insert(id, Ok(reply));
            }
        }
        Ok(())
    }

    fn handle_notice(&mut self, report: AppReport) {
        if report.state.is_over() {
            self.watched.remove(&report.id.number);
        }
        self.notices.insert(report.id.number, report);
    }
}
