//! One allocate call, from its request to its response.
//!
//! Its new names are looked up, it takes effect, and the manager's next update brings what could be
//! granted at once. Usually there is no new name, so the whole is one exchange with one thread.

use super::attempt::Attempt;
use super::messages::{AllocateRequest, AllocateResponse};
use super::request::{BAD_ASK, BAD_CALL, BAD_LABEL, Checked, MAX_ROWS, Sizing};
use super::table::{Key, Kind};
use crate::Exception;
use crate::gateway::Answer;
use crate::records::{Priority, Resource};
use creel_client::{Reply, Ticket};
use creel_wire::master::{Collected, Find, Locate, Resolve};
use creel_wire::{Error, Size};
use prost::Message;
use std::collections::BTreeSet;
use std::mem::take;
use std::time::Duration;

/// A call that changes nothing is answered from an update as recent as this.
const RECENT: Duration = Duration::from_millis(10);
/// How long a call waits for other shards to grant what its own has not.
const LINGER: Duration = Duration::from_millis(10);
/// Past this many names, those that are no longer in use are forgotten.
const KEPT_NAMES: usize = 1 << 17;

/// The time since any fixed moment, and since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub uptime: Duration,
    pub unix_ms: u64,
}

/// How far a call has come.
#[derive(Debug)]
pub enum Progress {
    Done(Answer),
    /// It waits for a frame, or at most until this uptime.
    Waiting(Option<Duration>),
}

/// A native call that must be answered before an allocate call can go on.
#[derive(Debug)]
enum Question {
    Places(Ticket<Find>, Find),
    Labels(Ticket<Resolve>, Vec<String>),
    Nodes(Ticket<Locate>),
}

#[derive(Debug, Default)]
pub struct Turn {
    response_id: i32,
    /// For a master that did not get it.
    last_response: Option<Vec<u8>>,
    /// Whether that has a new token for the master.
    pub gave_token: bool,
    /// The call, until it has taken effect.
    request: Option<Checked>,
    question: Option<Question>,
    pub awaits_update: bool,
    /// Whether names have been looked up afresh since asks and the blacklist were last made.
    has_new_meanings: bool,
    /// The keys that it has asked for, and until when it waits for them.
    raised: Vec<Key>,
    linger_until: Duration,
}

/// Response ids wrap to 0.
pub fn next_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}

impl Attempt {
    /// Takes a call. If that gives no answer, [`Attempt::advance`] must be called until it does.
    pub fn begin(&mut self, call: AllocateRequest, out: &mut Vec<u8>) -> Option<Answer> {
        let answer = self.check(call).transpose()?;
        // Even a call that is refused shows life.
        self.session.handle_heartbeat();
        Some(self.session.transmit(out).map_err(Exception::from).and(answer))
    }

    fn check(&mut self, call: AllocateRequest) -> Result<Option<Vec<u8>>, Exception> {
        let (given, expected) = (call.response_id, self.turn.response_id);
        if given != expected {
            let repeat = self.turn.last_response.clone().filter(|_| next_id(given) == expected);
            let message = format!("the response id is {given}, where {expected} was expected");
            return repeat.map(Some).ok_or_else(|| Exception::new(BAD_CALL, message));
        }
        self.session.set_progress(call.progress);
        let sizing = Sizing { resources: &self.containers.resources, maximum: self.maximum };
        let request = Checked::new(call, self.containers.app, &sizing)?;
        let totals = request.totals.iter().filter(|total| total.count.left > 0);
        let rows = self.asks.rows() + self.places.blacklisted().len();
        let more = totals.count() + request.names().count();
        if more > 0 && rows + more > MAX_ROWS {
            let message = format!("a master's asks and blacklist have at most {MAX_ROWS} rows");
            return Err(Exception::new(BAD_ASK, message));
        }
        if take(&mut self.has_stale_names) || self.places.len() > KEPT_NAMES {
            self.places.forget();
            self.turn.has_new_meanings = true;
        }
        self.turn.request = Some(request);
        Ok(None)
    }

    /// Takes the call as far as it can go, and appends what the manager is to be sent.
    pub fn advance(&mut self, now: Now, out: &mut Vec<u8>) -> Progress {
        let progress = self.step(now, out).unwrap_or_else(|refusal| Progress::Done(Err(refusal)));
        match self.session.transmit(out) {
            Ok(()) => progress,
            Err(error) => Progress::Done(Err(error.into())),
        }
    }

    fn step(&mut self, now: Now, out: &mut Vec<u8>) -> Result<Progress, Exception> {
        const WAITING: Progress = Progress::Waiting(None);
        if self.turn.question.is_some() || self.turn.awaits_update {
            return Ok(WAITING);
        }
        if let Some(refusal) = self.refusal.take() {
            // The master sends the call again, and no part of it does harm the second time.
            self.session.handle_heartbeat();
            return Err(refusal);
        }
        self.turn.question = self.question()?;
        if self.turn.question.is_some() {
            return Ok(WAITING);
        }
        let request = self.turn.request.take();
        let is_new = request.is_some();
        request.map_or(Ok(()), |request| self.apply(request))?;
        let Self { asks, places, nodes, session, turn, .. } = self;
        self.containers.settle(asks, places, nodes, session);
        let raised = asks.reconcile(session, places, now.uptime);
        if is_new {
            (turn.raised, turn.linger_until) = (raised, now.uptime + LINGER);
            let is_recent = self.updated.is_some_and(|at| now.uptime < at + RECENT);
            if session.wants_transmit() || !is_recent || !session.is_acknowledged() {
                // Only a heartbeat is sure of an answer, which comes after all that went before.
                session.transmit(out)?;
                session.handle_heartbeat();
                turn.awaits_update = true;
                return Ok(WAITING);
            }
        }
        let room = Size(self.headroom.map(|amount| amount.try_into().unwrap_or(u32::MAX)));
        let lingers = self.has_several_shards && now.uptime < turn.linger_until;
        if lingers && asks.could_have(&turn.raised, &room) {
            return Ok(Progress::Waiting(Some(turn.linger_until)));
        }
        Ok(Progress::Done(Ok(self.respond(now)?)))
    }

    /// Asks for the first thing that is needed and not known.
    fn question(&mut self) -> Result<Option<Question>, Error> {
        let session = self.session.number();
        if let Some(request) = &self.turn.request {
            let old = || self.asks.names().chain(self.places.blacklisted());
            let old = self.turn.has_new_meanings.then(old).into_iter().flatten();
            if let Some(find) = self.places.question(session, request.names().chain(old)) {
                return Ok(Some(Question::Places(self.session.call(find.clone())?, find)));
            }
            let labels = request.totals.iter().filter_map(|total| total.label.as_deref());
            let labels = labels.filter(|&label| self.places.label(Some(label)).is_none());
            let labels = Vec::from_iter(BTreeSet::from_iter(labels.map(|l| l.trim().to_owned())));
            if !labels.is_empty() {
                let resolve = Resolve { session, labels: labels.clone(), ..Resolve::default() };
                return Ok(Some(Question::Labels(self.session.call(resolve)?, labels)));
            }
        }
        let nodes = self.containers.strange_nodes(&self.nodes);
        let locate = (!nodes.is_empty()).then(|| self.session.call(Locate { session, nodes }));
        Ok(locate.transpose()?.map(Question::Nodes))
    }

    pub(super) fn on_reply(&mut self, reply: &Reply) {
        let answered = match &mut self.turn.question {
            Some(Question::Places(ticket, find)) => ticket.redeem(reply).map(|found| {
                found.map(|found| self.places.learn(take(find), found)).map_err(refusal(BAD_ASK))
            }),
            Some(Question::Labels(ticket, names)) => ticket.redeem(reply).map(|resolved| {
                let resolved = resolved.map_err(refusal(BAD_LABEL));
                resolved.map(|resolved| self.places.learn_labels(take(names), resolved.labels))
            }),
            Some(Question::Nodes(ticket)) => ticket.redeem(reply).map(|nodes| {
                nodes?.into_iter().for_each(|node| self.nodes.learn(node));
                Ok(())
            }),
            None => None,
        };
        if let Some(answered) = answered {
            self.turn.question = None;
            self.refusal = self.refusal.take().or(answered.err());
        }
    }

    fn apply(&mut self, request: Checked) -> Result<(), Error> {
        let Checked { totals, places, releases, blacklist, updates, tracking_url } = request;
        let has_new_meanings = take(&mut self.turn.has_new_meanings);
        if has_new_meanings {
            self.asks.reconsider();
        }
        if self.places.amend_blacklist(blacklist.additions, &blacklist.removals)
            || has_new_meanings && self.places.blacklisted().len() > 0
        {
            self.session.call(self.places.native_blacklist(self.session.number()))?;
        }
        for total in totals {
            let label = self.places.label(total.label.as_deref()).expect("it has been resolved");
            self.asks.set_total(total.key, Kind { size: total.size, label }, total.count);
        }
        places.into_iter().for_each(|(key, name, count)| self.asks.set_place(key, name, count));
        releases.into_iter().for_each(|container| self.session.release(container));
        let sizing = Sizing { resources: &self.containers.resources, maximum: self.maximum };
        self.updates.request(updates, &sizing, &self.containers, &mut self.session)?;
        self.track(tracking_url)
    }

    fn respond(&mut self, now: Now) -> Result<Vec<u8>, Error> {
        let granted = self.containers.take_granted(&self.nodes);
        let (ended, collected) = self.containers.take_ended();
        if !collected.is_empty() {
            self.session
                .call(Collected { session: self.session.number(), containers: collected })?;
        }
        self.turn.gave_token = self.token != *self.session.token();
        self.token.clone_from(self.session.token());
        self.turn.response_id = next_id(self.turn.response_id);
        let response = AllocateResponse {
            response_id: self.turn.response_id,
            granted,
            ended,
            headroom: Resource::total_room(self.headroom, &self.containers.resources),
            changed_nodes: self.nodes.take_news(now.unix_ms),
            cluster_nodes: self.cluster_nodes as i32,
            preemption: self.containers.preemption(),
            node_tokens: self.nodes.take_tokens(),
            master_token: self.turn.gave_token.then(|| crate::token::master(&self.token)),
            priority: Priority::of_app(self.priority),
            update_errors: take(&mut self.updates.errors),
            updated: take(&mut self.updates.done),
        };
        Ok(self.turn.last_response.insert(response.encode_to_vec()).clone())
    }
}

fn refusal(class: &'static str) -> impl Fn(Error) -> Exception {
    move |error| Exception::new(class, error.message)
}
