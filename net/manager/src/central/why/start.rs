//! The words for an application that the gate holds.

use super::{Wait, counted};
use crate::bounds::totals;
use crate::central::Central;
use crate::central::apps::App;
use crate::central::gate::Barrier;
use crate::central::pools::{Crowded, Rule};
use crate::queues::{Hold, Scope};
use creel_engine::Selector;
use creel_wire::why::Reason;

impl Central {
    pub(super) fn wait_to_start(&self, app: &App) -> Option<Wait> {
        if let Some(&leader) = app.after.first() {
            let (leader, all) =
                (self.app_id(leader), counted(app.after.len() as u64, "application"));
            let wait = Wait::new(Reason::After, format!("it starts after {leader}"));
            return Some(wait.detail(format!("It follows {all} that must still succeed.")));
        }
        let (first, barrier) = self.barrier_before(app.id.number)?;
        let first = &self.apps.table[&first];
        let wait = match barrier {
            Barrier::Running(hold) => self.wait_for_turn(app, hold),
            // With no nodes the masters' share is nothing, which is not what is wrong.
            Barrier::Masters(pool) => {
                let (selector, master) =
                    (Selector { label: app.label, models: 0 }, app.master.unwrap_or_default());
                match self.wait_for_nodes(selector) {
                    Some(wait) => return Some(self.mention_closed(wait, &master, selector)),
                    None => {
                        self.mention_closed(self.wait_for_share(first, &pool), &master, selector)
                    }
                }
            }
        };
        Some(match first.id == app.id {
            true => wait,
            false => {
                wait.detail(format!("Of {}'s in this queue, {} is next.", app.user.name, first.id))
            }
        })
    }

    fn wait_for_turn(&self, app: &App, Hold { scope, limit, running }: Hold) -> Wait {
        let (user, running) = (&app.user.name, counted(running, "application"));
        let (place, setting) = match scope {
            Scope::Queue(queue) => {
                let path = self.path(queue);
                return Wait::new(Reason::QueueMaxRunning, format!("queue {path} is at its max_running"))
                    .detail(format!("Queue {path} runs {running}, and its max_running is {limit}."))
                    .remedy(format!("It starts in its turn as they end. Raise max_running of queue {path}, or use `creel move`."));
            }
            Scope::UserInQueue(queue) => {
                let queue = format!("queue {}", self.path(queue));
                (queue.clone(), format!("user_max_running of {queue}"))
            }
            Scope::EachUser => ("the cluster".into(), "user_max_running under [manager]".into()),
            Scope::NamedUser => ("the cluster".into(), format!("max_running under [users.{user}]")),
        };
        Wait::new(
            Reason::UserMaxRunning,
            format!("user {user} is at their limit of running applications"),
        )
        .detail(format!("User {user} runs {running} in {place}, and the limit is {limit}."))
        .remedy(format!("It starts in its turn as they end. Raise {setting}."))
    }

    /// `next` is the application whose master the pool refuses.
    fn wait_for_share(&self, next: &App, pool: &Crowded) -> Wait {
        let (words, leaf) = (self.nodes.words(), self.path(next.seat.queue));
        let shown = |amounts| words.some(amounts, &pool.short);
        let whole = match &pool.cap {
            Some(cap) => cap.name.clone(),
            None => {
                format!("the nodes{}", words.qualifier(Selector { label: next.label, models: 0 }))
            }
        };
        let (limit, master) = (shown(&pool.limit), totals(&next.master.unwrap_or_default()));
        let (summary, rule, change) = match (&pool.rule, &next.limits.terms.masters_share) {
            (Rule::Room(room), _) => (
                "another master would leave no room for containers".into(),
                format!(
                    "They may book {limit} of {whole}, to leave {} for the largest container or gang.",
                    shown(room)
                ),
                match &pool.cap {
                    Some(_) => format!("Raise {whole}."),
                    None => "More nodes would let it start sooner.".into(),
                },
            ),
            (Rule::OwnShare, Some(share)) => (
                format!("queue {leaf} is at its masters' share"),
                format!(
                    "Those of queue {leaf} may book {limit}: its masters_share is {}%.",
                    (share.value * 1e6).round() / 1e4
                ),
                format!("Raise masters_share of queue {}.", share.from),
            ),
            _ => (
                "masters hold their share".into(),
                format!(
                    "They may book {limit}: by default, an eighth of the memory of {whole}, and half of all else."
                ),
                format!("Set a masters_share for queue {leaf}."),
            ),
        };
        Wait::new(Reason::MastersShare, summary)
            .detail(rule)
            .after(format!(
                "Masters book {}, for {}, and the next needs {}.",
                shown(&pool.booked),
                counted(pool.masters, "application"),
                shown(&master)
            ))
            .remedy(format!("It starts in its turn as they end. {change}"))
    }
}
