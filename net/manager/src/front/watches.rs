//! Clients that wait to hear of an application.
//!
//! Nothing records why an application waits, so the reasons of watched ones are asked for in rounds.

use super::surveys::Question;
use super::{Asker, Front};
use crate::clock::Now;
use crate::message::Load;
use creel_wire::client::{AppReport, Kill};
use creel_wire::frame::{self, Kind, write_cbor};
use creel_wire::hub::ConnId;
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The least time between notices of progress or nodes. A change of state goes at once.
const NOTICE_INTERVAL: Duration = Duration::from_millis(50);
/// The time between rounds of reasons, and the most applications in one. Together they bound what
/// any number of watchers cost the desks.
const ROUND_INTERVAL: Duration = Duration::from_millis(250);
const APPS_PER_ROUND: usize = 128;
/// The kills of one application that may wait for its end. Any more are answered at once.
const MAX_KILLERS: usize = 1024;

#[derive(Debug, Default)]
struct Watch {
    watchers: Vec<ConnId>,
    killers: Vec<Asker>,
    /// When the next notice of progress or nodes may go.
    rested: Duration,
    due: Option<Duration>,
    /// The last that its watchers were told.
    reason: String,
}

#[derive(Debug, Default)]
pub(super) struct Watches {
    by_app: BTreeMap<u32, Watch>,
    due: BTreeSet<(Duration, u32)>,
    /// The applications whose notices each slow reader has been spared.
    missed: HashMap<ConnId, BTreeSet<u32>>,
    round: Round,
    /// The application at which the next round begins.
    round_from: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Round {
    #[default]
    NobodyWatches,
    Due(Duration),
    Out,
}

impl Watches {
    /// Puts off the answer to a kill until the application is over, unless too many wait.
    pub fn await_end(&mut self, app: u32, asker: Asker) -> bool {
        let killers = &mut self.by_app.entry(app).or_default().killers;
        let has_room = killers.len() < MAX_KILLERS;
        killers.extend(has_room.then_some(asker));
        has_room
    }

    /// Notes that an application's watchers need a notice.
    pub fn schedule(&mut self, app: u32, at_once: bool, now: Now) {
        let Some(watch) = self.by_app.get_mut(&app).filter(|watch| !watch.watchers.is_empty())
        else {
            return;
        };
        let due = if at_once { now.uptime } else { watch.due.unwrap_or(watch.rested) };
        if let Some(earlier) = watch.due.replace(due) {
            self.due.remove(&(earlier, app));
        }
        self.due.insert((due, app));
    }

    /// Makes up for the notices that a connection missed, now that it has read everything or closed.
    pub fn catch_up(&mut self, conn: ConnId, now: Now) {
        for app in self.missed.remove(&conn).unwrap_or_default() {
            self.schedule(app, true, now);
        }
    }

    pub fn next_due(&self) -> Option<Duration> {
        let round = if let Round::Due(due) = self.round { Some(due) } else { None };
        self.due.first().map(|&(due, _)| due).into_iter().chain(round).min()
    }

    /// The applications whose turn it is to have their reasons checked.
    pub fn next_round(&mut self) -> Vec<u32> {
        let from = self.round_from;
        let all = self.by_app.range(from..).chain(self.by_app.range(..from));
        let watched = all.filter(|(_, watch)| !watch.watchers.is_empty());
        let apps: Vec<_> = watched.take(APPS_PER_ROUND).map(|(&app, _)| app).collect();
        self.round_from = apps.last().map_or(0, |last| last.wrapping_add(1));
        apps
    }
}

impl Front {
    /// Adds a watcher, which is about to be sent `report`.
    pub(super) fn add_watcher(&mut self, report: &AppReport, conn: ConnId, now: Now) {
        let watch = self.watches.by_app.entry(report.id.number).or_default();
        watch.watchers.retain(|other| *other != conn && self.peers.contains_key(other));
        let others_are_behind = !watch.watchers.is_empty() && watch.reason != report.reason;
        watch.watchers.push(conn);
        watch.reason.clone_from(&report.reason);
        if others_are_behind {
            self.watches.schedule(report.id.number, false, now);
        }
        if self.watches.round == Round::NobodyWatches {
            self.watches.round = Round::Due(now.uptime + ROUND_INTERVAL);
        }
    }

    pub(super) fn check_reasons(&mut self, now: Now) {
        if matches!(self.watches.round, Round::Due(due) if due <= now.uptime) {
            self.watches.round = Round::Out;
            self.ask(Question::Reasons, now);
        }
    }

    pub(super) fn on_reasons<T>(&mut self, apps: &[(u32, T)], loads: &[Load], now: Now) {
        for (&(app, _), load) in apps.iter().zip(loads) {
            let Some(watch) = self.watches.by_app.get_mut(&app) else { continue };
            watch.watchers.retain(|conn| self.peers.contains_key(conn));
            if self.central.explain(app, load).is_some_and(|why| why.summary != watch.reason)
                && let Some(report) = self.central.app_report(app, load)
            {
                self.send_notice(&report, now);
            }
        }
        self.watches.round = match self.watches.by_app.values().all(|w| w.watchers.is_empty()) {
            true => Round::NobodyWatches,
            false => Round::Due(now.uptime + ROUND_INTERVAL),
        };
    }

    pub(super) fn send_due_notices(&mut self, now: Now) {
        while self.watches.due.first().is_some_and(|&(due, _)| due <= now.uptime)
            && let Some((_, app)) = self.watches.due.pop_first()
        {
            if let Some(watch) = self.watches.by_app.get_mut(&app) {
                watch.due = None;
                self.ask(Question::Notice(app), now);
            }
        }
    }

    pub(super) fn send_notice(&mut self, report: &AppReport, now: Now) {
        if let Some(watch) = self.watches.by_app.get_mut(&report.id.number) {
            watch.rested = now.uptime + NOTICE_INTERVAL;
            watch.reason.clone_from(&report.reason);
            let (ready, slow): (Vec<_>, Vec<_>) =
                watch.watchers.iter().partition(|&&conn| self.hub.backlog(conn) == 0);
            for conn in slow {
                self.watches.missed.entry(conn).or_default().insert(report.id.number);
            }
            self.notify(&ready, report);
        }
    }

    pub(super) fn on_app_over(&mut self, report: AppReport) {
        self.show_changes_to(&report.user);
        let Some(watch) = self.watches.by_app.remove(&report.id.number) else { return };
        watch.killers.iter().for_each(|asker| self.show_changes_on(asker.conn));
        self.notify(&watch.watchers, &report);
        watch.killers.into_iter().for_each(|asker| self.reply::<Kill>(asker, Ok(report.clone())));
    }

    fn notify(&mut self, watchers: &[ConnId], report: &AppReport) {
        for &conn in watchers {
            if let Some(report) = self.censor(conn, report.clone())
                && let Some(out) = self.output(conn)
                && let Err(oversized) =
                    frame::encode(out, Kind::AppNotice, |out| write_cbor(out, &report))
            {
                self.hub.reject(conn, oversized);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_kills_wait_for_one_end() {
        let (mut watches, asker) = (Watches::default(), Asker { conn: ConnId(1), call: 1 });
        assert_eq!(
            (0..2 * MAX_KILLERS).filter(|_| watches.await_end(1, asker)).count(),
            MAX_KILLERS
        );
        assert!(watches.await_end(2, asker));
    }
}
