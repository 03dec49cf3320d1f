//! What the manager tells one session.

use crate::{AskId, Reply};
use bytes::Bytes;
use creel_wire::allocate::Update;
use creel_wire::client::NodeContact;
use creel_wire::master::Registered;
use creel_wire::token::NodeToken;
use creel_wire::{ContainerNumber, Error, Exit, Size};
use std::time::Duration;

/// What has happened to a [`Session`](crate::Session).
#[derive(Debug)]
pub enum SessionEvent {
    /// The manager has accepted the session. Later reconnections raise no event.
    Registered(Box<Registered>),
    /// Grants, completions, the effects of changes, and headroom.
    Update(Batch),
    /// One ask was refused.
    Refused(AskId, Error),
    /// These containers will be preempted after this long, unless they end first or are spared.
    Preempting(Vec<ContainerNumber>, Duration),
    /// These containers will not be preempted after all.
    Spared(Vec<ContainerNumber>),
    /// A container has this new size, or keeps its old one for this reason.
    Resized(ContainerNumber, Result<Size, Error>),
    /// Nodes have left, or come back.
    Nodes(Vec<NodeContact>),
    /// For a master that polls: the application's new priority.
    Priority(i16),
    /// For a master that polls: nodes have joined or changed, and this many take work.
    Census(u32),
    /// The token to show agents from now on.
    NodeToken(NodeToken),
    /// The manager has restarted, and the session is telling it what it holds and waits for.
    Restarted {
        /// The token to show agents from now on.
        node_token: NodeToken,
        /// The application's nodes that have left or closed, of which word may have been lost.
        nodes: Vec<NodeContact>,
        /// The containers that were to be preempted.
        spared: Vec<ContainerNumber>,
    },
    /// The answer to a [`Session::call`](crate::Session::call).
    Reply(Reply),
    /// The session's last event: it unregistered, or was ended for the given reason.
    Ended(Result<(), Error>),
}

/// One update frame, still in the buffer that it was read into. Dropping it before the next wait
/// lets that buffer be reused.
#[derive(Clone)]
pub struct Batch(Bytes);

impl Batch {
    pub(super) fn check(bytes: Bytes) -> Result<Self, Error> {
        Update::read(&bytes)?;
        Ok(Self(bytes))
    }

    /// Its records, in place.
    #[inline]
    pub fn records(&self) -> Update<'_> {
        Update::read(&self.0).expect("a batch is checked when it is made")
    }

    /// Its completions, each with its note.
    pub fn exits(&self) -> impl Iterator<Item = (ContainerNumber, Exit)> {
        let Update { completions, mut notes, .. } = self.records();
        completions.iter().map(move |completion| completion.read(&mut notes))
    }
}

/// Shows the records, whose tokens hide themselves, and not the bytes.
impl std::fmt::Debug for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.records().fmt(f)
    }
}
