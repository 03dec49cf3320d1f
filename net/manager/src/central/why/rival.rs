//! The words for a full cluster: who has the room, and what would change that.

use super::Wait;
use crate::central::Central;
use crate::central::apps::App;
use creel_engine::{Party, Rival};
use creel_wire::why::Reason;

const MORE_ROOM: &str = "More nodes, or smaller containers, would help.";

impl Central {
    pub(super) fn wait_behind(&self, app: &App, rival: Option<&Rival>) -> Wait {
        let change = rival.and_then(|rival| match rival.is_next {
            true => self.way_past(app, rival),
            false => self.way_to_reclaim(app, rival),
        });
        let change = change.as_deref().unwrap_or(MORE_ROOM);
        let remedy = format!("It goes on as containers end. {change}");
        let Some(Rival { party, used, ours, our_use, is_next }) = rival else {
            return Wait::new(Reason::Full, "the cluster is full").remedy(remedy);
        };
        let (words, theirs, own) =
            (self.nodes.words(), self.party_name(*party), self.party_name(*ours));
        let turn = if *is_next { ", which is served first," } else { "" };
        Wait::new(Reason::Full, format!("behind {theirs}"))
            .detail(format!(
                "Counting reserved room, {own} has {}, and {theirs}{turn} has {}.",
                words.all(our_use),
                words.all(used)
            ))
            .remedy(remedy)
    }

    /// How to be served before a rival that waits too.
    fn way_past(&self, app: &App, rival: &Rival) -> Option<String> {
        match rival.party {
            Party::Queue(_) => {
                Some(format!("Raise the weight or guarantee of {}.", self.party_name(rival.ours)))
            }
            Party::User(..) => Some(format!(
                "Raise users.{}.weight of queue {}, or set its user_maximum.",
                app.user.name,
                self.path(app.seat.queue)
            )),
            Party::App(other) => {
                let other = &self.apps.table[self.apps.by_engine.get(&other)?];
                let needed = other.priority.checked_sub(1).filter(|&needed| needed < app.priority);
                let allowed = app.limits.terms.priority(Some(needed?)).ok()?;
                Some(format!("`creel priority {} {allowed}` would put it first.", app.id))
            }
        }
    }

    /// What helps against a rival that only holds room. Weights and priorities rank those that wait.
    fn way_to_reclaim(&self, app: &App, rival: &Rival) -> Option<String> {
        match rival.party {
            Party::Queue(other) => {
                let mut above = self.queues.lineage(self.queues.by_engine(other)?);
                let can_preempt =
                    self.config.preemption && above.all(|(_, queue)| queue.config.preemptable);
                let (own, theirs) = (self.party_name(rival.ours), self.party_name(rival.party));
                Some(match can_preempt {
                    true => format!("Raise the guarantee of {own}, up to which it preempts."),
                    false => format!("A lower maximum for {theirs} would leave room in future."),
                })
            }
            Party::User(..) => Some(format!(
                "A lower user_maximum for queue {} would leave room in future.",
                self.path(app.seat.queue)
            )),
            Party::App(_) => None,
        }
    }
}
