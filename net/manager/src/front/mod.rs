//! The front thread: it owns the listeners and the central state machine, and serves clients,
//! admins and agents. Masters it greets and hands to a shard's thread, so their load never delays it.

mod admins;
mod agents;
mod clients;
mod errands;
mod greeting;
mod groups;
mod guests;
mod held;
mod kerberos;
mod looks;
mod managers;
mod snapshot;
mod storing;
mod surveys;
mod tokens;
mod topology;
mod watches;

pub(crate) use kerberos::Verdict;
pub(crate) use storing::{Ending, Writer};

use crate::audit::{AuditLog, Entry};
use crate::central::{Agent, Caller, Central, Command, UserCall};
use crate::clock::{Clock, Now};
use crate::depot::Depot;
use crate::mail::{self, FrontMail, Mailboxes, ShardMail};
use crate::message::{Instruction, home};
use creel_wire::call::{Call, decode_call, encode_reply};
use creel_wire::client::AppReport;
use creel_wire::frame::{Frame, Kind};
use creel_wire::hub::{ConnId, Event, Hub};
use creel_wire::{Code, Error, User};

use hashbrown::HashMap;
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// Who is on a connection.
#[derive(Clone, Debug)]
enum Peer {
    /// It has yet to say hello. The kernel may have named its user.
    Stranger(Option<u32>),
    /// It is to send a Kerberos ticket that is bound to this.
    Negotiating([u8; 32]),
    /// It has sent that, and may send no more.
    Spent,
    Client(Arc<Caller>),
    Agent(Agent),
    Guest,
}

/// Where the answer to a call goes.
#[derive(Clone, Copy, Debug)]
struct Asker {
    conn: ConnId,
    call: u64,
}

#[derive(Debug)]
pub(crate) struct Front {
    hub: Hub,
    central: Central,
    depot: Depot,
    mailboxes: Arc<Mailboxes>,
    clock: Clock,
    peers: HashMap<ConnId, Peer>,
    users: HashMap<u32, User>,
    /// Connections whose tokens, with these ids, have ended.
    dismissed: Vec<(ConnId, u64)>,
    audit: AuditLog,
    /// How many of `peers` are clients.
    clients: usize,
    agents: agents::Agents,
    topology: topology::Resolver,
    lookups: groups::Lookups,
    tickets: kerberos::Tickets,
    reloads: errands::Errands,
    /// One for each reload that is under way, in order.
    refreshes: VecDeque<(admins::Refresh, Option<Entry>)>,
    /// Admins whose new keys have yet to sign.
    rolls: Vec<(Asker, creel_wire::admin::Rolled)>,
    surveys: surveys::Surveys,
    looks: looks::Looks,
    watches: watches::Watches,
    /// By shard.
    instructions: Vec<Vec<(u32, Instruction)>>,
    /// Since when there has been no client, unfinished application or file on its way.
    idle_since: Option<Duration>,
    writer: Writer,
    held: held::Held,
    /// If there are standbys.
    duty: Option<managers::Duty>,
    stopping: bool,
    failure: Option<creel_store::Error>,
}

impl Front {
    pub fn new(
        hub: Hub,
        central: Central,
        depot: Depot,
        writer: Writer,
        mailboxes: Arc<Mailboxes>,
        clock: Clock,
    ) -> io::Result<Self> {
        mailboxes.front.set_waker(mail::waker(&hub)?);
        Ok(Self {
            hub,
            topology: topology::Resolver::new(central.config.topology.clone(), mailboxes.clone())?,
            audit: AuditLog::start(central.config.dir.clone())?,
            dismissed: Vec::new(),
            lookups: groups::Lookups::new(mailboxes.clone()),
            tickets: kerberos::Tickets::new(mailboxes.clone()),
            reloads: errands::Errands::new("creel-reload", mailboxes.clone()),
            refreshes: VecDeque::new(),
            central,
            depot,
            instructions: mailboxes.shards.iter().map(|_| Vec::new()).collect(),
            mailboxes,
            clock,
            peers: HashMap::new(),
            users: HashMap::new(),
            clients: 0,
            agents: agents::Agents::default(),
            rolls: Vec::new(),
            surveys: surveys::Surveys::default(),
            looks: looks::Looks::default(),
            watches: watches::Watches::default(),
            idle_since: None,
            writer,
            held: held::Held::default(),
            duty: None,
            stopping: false,
            failure: None,
        })
    }

    pub fn run(mut self) -> io::Result<Ending> {
        self.turn(self.clock.now());
        while !self.stopping {
            let deadlines = [
                self.central.next_deadline(),
                self.watches.next_due(),
                self.idle_deadline(),
                self.duty.as_ref().map(managers::Duty::deadline),
            ];
            let due = deadlines.into_iter().flatten().chain([self.depot.next_sweep()]).min();
            let due = if self.mailboxes.front.may_sleep() { due } else { Some(Duration::ZERO) };
            self.hub.wait(self.clock.until(due))?;
            self.turn(self.clock.now());
        }
        let ending = self.finish();
        self.mailboxes.shards.iter().for_each(|mailbox| mailbox.send(ShardMail::Stop));
        ending
    }

    fn turn(&mut self, now: Now) {
        // After a freeze, timers would count nodes lost and sweep the depot by what is long untrue.
        if self.is_deposed() {
            self.stopping = true;
            return;
        }
        let mailboxes = self.mailboxes.clone();
        for mail in mailboxes.front.receive() {
            match mail {
                FrontMail::Signals(signals) => {
                    signals
                        .into_iter()
                        .for_each(|(app, signal)| self.central.on_signal(app, signal, now));
                }
                FrontMail::Findings(inquiry, found) => self.on_findings(inquiry, found, now),
                FrontMail::Rack(conn, call, join, rack) => {
                    self.finish_join(Asker { conn, call }, *join, rack, now)
                }
                FrontMail::Groups(user, groups) => self.on_groups(&user, groups, now),
                FrontMail::GroupsToTell(conn, call, groups) => {
                    self.on_groups_to_tell(Asker { conn, call }, groups)
                }
                FrontMail::Ticket(verdict) => self.on_ticket(*verdict, now),
                FrontMail::Reloaded(conn, call, new) => {
                    self.on_reloaded(Asker { conn, call }, new, now);
                    self.note_change(conn);
                }
                FrontMail::Stored(report) => self.on_stored(report),
                FrontMail::Managers(found) => self.on_managers(found),
                FrontMail::Stop => self.stopping = true,
            }
        }
        while let Some(event) = self.hub.next_event() {
            self.on_event(event, now);
        }
        self.tend_duty(now);
        self.central.on_time(now);
        self.answer_rolls();
        self.obey(now);
        self.send_due_notices(now);
        self.check_reasons(now);
        self.send_orders();
        self.central.announce_nodes(now);
        self.central.save_changes(now);
        self.obey(now);
        self.release_replies();
        self.close_dismissed();
        self.audit.flush(self.central.security().audit_size);

        if self.depot.next_sweep() <= now.uptime {
            self.depot.sweep(self.central.census(now), now);
        }

        let is_idle = self.clients == 0 && !self.central.has_unfinished_apps();
        self.idle_since =
            is_idle.then(|| self.idle_since.unwrap_or(now.uptime).max(self.depot.quiet_since(now)));
        self.stopping |= self.idle_deadline().is_some_and(|due| due <= now.uptime);
    }

    fn idle_deadline(&self) -> Option<Duration> {
        Some(self.idle_since?.saturating_add(self.central.config.idle_exit?))
    }

    fn on_event(&mut self, event: Event, now: Now) {
        match event {
            Event::Accepted(conn, uid) => {
                self.guard(conn);
                self.peers.insert(conn, Peer::Stranger(uid));
            }
            Event::Frame(conn, frame) => {
                if let Err(breach) = self.on_frame(conn, &frame, now) {
                    self.audit_breach(conn, &breach, now);
                    self.hub.reject(conn, breach);
                }
            }
            Event::Closed(conn, why) => {
                // One that does not read cannot be told why it is dropped.
                if why.code == Code::Limit && matches!(self.peers.get(&conn), Some(Peer::Client(_)))
                {
                    self.audit_breach(conn, &why, now);
                }
                self.held.forget(conn);
                self.watches.catch_up(conn, now);
                if let Some(Peer::Client(caller)) = self.peers.remove(&conn) {
                    self.central.hang_up(&caller, now);
                    self.clients -= 1;
                }
            }
            Event::Drained(conn) => self.watches.catch_up(conn, now),
            Event::Ready(_) => {}
        }
    }

    fn on_frame(
        &mut self,
        conn: ConnId,
        Frame { kind, body }: &Frame,
        now: Now,
    ) -> Result<(), Error> {
        fn numbered<C>(conn: ConnId, (call, content): (u64, C)) -> (Asker, C) {
            (Asker { conn, call }, content)
        }
        match (self.peers[&conn].clone(), kind) {
            (Peer::Stranger(uid), Kind::Hello) => {
                let (asker, hello) = numbered(conn, decode_call(body)?);
                self.greet(asker, uid, hello, now)?;
            }
            (Peer::Negotiating(binding), Kind::Hello) => {
                let (asker, call) = numbered(conn, decode_call(body)?);
                self.check_ticket(asker, binding, call)?;
            }
            (Peer::Stranger(_), _) => {
                return Err(Error::new(Code::Unauthenticated, "the first frame must be a hello"));
            }
            (Peer::Client(caller), Kind::ClientCall) => {
                let (asker, call) = numbered(conn, decode_call(body)?);
                self.on_user_call(asker, caller, UserCall::Client(call), now);
            }
            (Peer::Client(caller), Kind::AdminCall) => {
                let (asker, call) = numbered(conn, decode_call(body)?);
                self.on_user_call(asker, caller, UserCall::Admin(call), now);
            }
            (Peer::Agent(agent), Kind::AgentCall) => {
                let (asker, call) = numbered(conn, decode_call(body)?);
                self.on_agent_call(asker, agent, call, now);
            }
            (Peer::Guest, Kind::GuestCall) => {
                let (asker, call) = numbered(conn, decode_call(body)?);
                self.on_guest_call(asker, call, now);
            }
            (Peer::Agent(Agent::Local | Agent::Enrolled(_)), Kind::Report) => {
                self.on_report(conn, body, now)?
            }
            _ => {
                return Err(Error::malformed(format!(
                    "this connection may not send a frame of kind {kind:?}"
                )));
            }
        }
        Ok(())
    }

    fn audit_breach(&mut self, conn: ConnId, breach: &Error, now: Now) {
        let from = self.hub.ends(conn).map(|[_, theirs]| theirs);
        let entry = match self.peers.get(&conn) {
            Some(Peer::Client(caller)) => Entry::new("call").by(caller),
            Some(Peer::Agent(agent)) => Entry { token: agent.token(), ..Entry::new("call") },
            Some(Peer::Stranger(Some(uid))) => Entry {
                user: self.users.get(uid).map(|user| user.name.clone()),
                ..Entry::new("login")
            },
            _ => Entry::new("login"),
        };
        self.audit.record(Entry { from, ..entry }.with::<()>(&Err(breach.clone())), now);
    }

    /// Leaves out of a report what the user on a connection may not see.
    fn censor(&self, conn: ConnId, report: AppReport) -> Option<AppReport> {
        let Some(Peer::Client(caller)) = self.peers.get(&conn) else { return None };
        Some(self.central.censor(&caller.user, report))
    }

    /// Carries out the centre's commands.
    fn obey(&mut self, now: Now) {
        for command in self.central.take_commands() {
            match command {
                Command::Instruct(app, instruction) => {
                    self.instructions[home(app, self.mailboxes.shards.len())]
                        .push((app, instruction));
                }
                Command::Announce(bulletin) => {
                    self.send_instructions();
                    self.mailboxes
                        .shards
                        .iter()
                        .for_each(|to| to.send(ShardMail::Bulletin(bulletin.clone())));
                }
                Command::Order(node, order) => self.agents.order(node, order),
                Command::Connect(node) => self.agents.connect(node),
                Command::Disconnect(node) => self.agents.disconnect(node),
                Command::AppMoved(app) => self.watches.schedule(app, true, now),
                Command::AppProgressed(app) => self.watches.schedule(app, false, now),
                Command::Store(number, batch) => self.writer.0.send(number, batch),
                Command::Withdrawn(app, error) => self.held.refuse(app, &error),
                Command::TokensEnded(ids) => self.on_tokens_ended(ids),
                Command::DepotKeys(keys) => self.depot.set_keys(keys),
                Command::AppOver(report) => self.on_app_over(*report),
            }
        }
        self.send_instructions();
    }

    fn send_instructions(&mut self) {
        for (instructions, mailbox) in self.instructions.iter_mut().zip(&self.mailboxes.shards) {
            if !instructions.is_empty() {
                mailbox.send(ShardMail::Instructions(std::mem::take(instructions)));
            }
        }
    }

    fn reply<C: Call>(&mut self, asker: Asker, reply: Result<C::Reply, Error>) {
        if let Some(out) = self.output(asker.conn) {
            encode_reply::<C>(out, asker.call, &reply);
        }
    }
}
