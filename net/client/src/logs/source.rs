//! A reader's dealings with one node. No I/O.

use super::archives::Shelf;
use creel_wire::client::{NodeContact, NodeState};
use creel_wire::hub::ConnId;
use creel_wire::logs::{Listed, Part};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// How long an agent may send nothing while it owes something.
const SILENCE: Duration = Duration::from_secs(10);
/// The same, for a node that the manager has given up.
const ABSENT_SILENCE: Duration = Duration::from_secs(2);
const REDIAL: Duration = Duration::from_millis(200);
/// How long a node that the manager counts on is called for the end of its logs: by a reader that
/// has followed them, and by one that has just come.
const FOLLOWER_PATIENCE: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// To be called then, or else once the manager has news of it.
    Down(Option<Instant>),
    Up(ConnId),
    /// It has given all that it will.
    Done,
}

#[derive(Debug)]
pub struct Source {
    pub contact: NodeContact,
    pub link: Link,
    /// What it last said on this link, or on one that ended well.
    pub listed: Option<Listed>,
    /// Whether its last listing has been asked for.
    pub ending: bool,
    /// The last archive that may have what the node has not.
    pub archived: Option<Part>,
    /// Whether archives are to be looked for.
    pub wants_archives: bool,
    pub shelf: Shelf,
    /// Why it cannot be reached, and since when.
    pub failure: Option<(String, Instant)>,
    /// Counts only time spent waiting, since a caller that is busy elsewhere hears nothing.
    pub silent: Duration,
    /// The steps of the round that it has yet to answer.
    pub owed: VecDeque<usize>,
}

impl Source {
    pub fn new(contact: NodeContact, now: Instant) -> Self {
        let (listed, ending, archived, wants_archives, shelf, failure, silent, owed) =
            Default::default();
        let link = Link::Down(Some(now));
        Self {
            contact,
            link,
            listed,
            ending,
            archived,
            wants_archives,
            shelf,
            failure,
            silent,
            owed,
        }
    }

    pub fn hear_manager(&mut self, contact: &NodeContact, following: bool, now: Instant) {
        if let Link::Down(_) = self.link {
            // What it listed as it left was all, until it joins again.
            self.listed.take_if(|_| contact.incarnation != self.contact.incarnation);
            if !following && self.listed.is_some_and(|listed| listed.leaving) {
                self.link = Link::Done;
            } else if !following || *contact != self.contact {
                self.link = Link::Down(Some(now));
            }
        }
        self.contact = contact.clone();
    }

    /// Whether it has answered or failed, once.
    pub fn has_been_tried(&self) -> bool {
        self.listed.is_some() || self.failure.is_some()
    }

    /// Whether all that it and its archives have is known.
    pub fn is_known(&self) -> bool {
        self.listed.is_some() || self.link == Link::Done
    }

    /// How much longer it may stay silent, if it owes anything.
    pub fn patience(&self) -> Option<Duration> {
        let limit = if self.contact.state.is_joined() { SILENCE } else { ABSENT_SILENCE };
        let owes = !self.owed.is_empty() || self.listed.is_none_or(|l| self.ending && !l.last);
        (owes && matches!(self.link, Link::Up(_))).then(|| limit.saturating_sub(self.silent))
    }

    pub fn fail(&mut self, why: String, following: bool, now: Instant) {
        let since = self.failure.take().map_or(now, |(_, since)| since);
        (self.failure, self.listed, self.owed) = (Some((why, since)), None, VecDeque::new());
        let joined = self.contact.state.is_joined();
        self.link = Link::Down(joined.then_some(now + REDIAL));
        self.wants_archives |= !following || !joined;
    }

    /// All that it listed has been fetched, and it will list no more on this link.
    pub fn hang_up(&mut self, following: bool, now: Instant) {
        let stays = self.listed.is_some_and(|listed| !listed.leaving);
        self.link =
            if following { Link::Down(stays.then_some(now + 5 * REDIAL)) } else { Link::Done };
    }

    /// Stops calling a node that has failed, once its archives have everything or it is not coming.
    pub fn may_give_up(&mut self, followed: bool, now: Instant) -> bool {
        let (Link::Down(retry), Some((_, since))) = (self.link, &self.failure) else {
            return false;
        };
        let patience = if followed { FOLLOWER_PATIENCE } else { PATIENCE };
        if retry.is_none() || now >= *since + patience || self.lack().is_none() {
            self.link = Link::Done;
        }
        self.link == Link::Done
    }

    /// Why some of its logs cannot be had, if that is so.
    pub fn lack(&self) -> Option<String> {
        let live = self.listed.and_then(|listed| listed.series);
        let unheard = self.listed.is_none() && self.contact.state != NodeState::Shutdown;
        let lack = self.shelf.lack(live, self.archived.filter(|_| live.is_some()), unheard)?;
        Some(match (&self.failure, self.listed) {
            (Some((why, _)), None) => format!("its agent cannot be reached ({why}), and {lack}"),
            _ => format!("the node no longer has it, and {lack}"),
        })
    }
}
