//! The front's part in tokens: random secrets, and closing the connections of those that end.

use super::{Front, Peer};
use crate::central::{Caller, token_ended};
use crate::clock::Now;
use creel_wire::access::{IssueToken, Issued};
use creel_wire::client::NodeState;
use creel_wire::token::{Key, Secret};
use creel_wire::{Code, Error};
use hashbrown::HashSet;

pub(super) fn new_secret() -> Result<Secret, Error> {
    let failed = |cause| Error::new(Code::Unavailable, format!("cannot make a secret: {cause}"));
    Key::generate().map(|key| key.0).map_err(failed)
}

impl Front {
    /// For a caller whose right to it has been checked.
    pub(super) fn issue_token(
        &mut self,
        caller: &Caller,
        call: IssueToken,
        now: Now,
    ) -> Result<Issued, Error> {
        self.central.issue_token(caller, call, new_secret()?, now)
    }

    /// An agent is shut out at once, with its node. A user's calls are refused from now on, and its
    /// connection closes when it has had its replies, since one may be to the cancel itself.
    pub(super) fn on_tokens_ended(&mut self, ids: Vec<u64>) {
        let ids = HashSet::<_>::from_iter(ids);
        for (&conn, peer) in &self.peers {
            match peer {
                Peer::Client(caller) => {
                    let ended = caller.token().filter(|id| ids.contains(id));
                    self.dismissed.extend(ended.map(|id| (conn, id)));
                }
                Peer::Agent(agent) => {
                    let Some(id) = agent.token().filter(|id| ids.contains(id)) else { continue };
                    self.hub.reject(conn, token_ended(id));
                    for node in self.agents.nodes_on(conn) {
                        self.central.remove_node(node, NodeState::Lost);
                    }
                }
                _ => {}
            }
        }
    }

    pub(super) fn close_dismissed(&mut self) {
        let is_answered = |(conn, _): &mut (_, _)| !self.held.has_any(*conn);
        for (conn, id) in self.dismissed.extract_if(.., is_answered) {
            self.hub.reject(conn, token_ended(id));
        }
    }
}
