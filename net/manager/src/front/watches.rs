//! Clients that wait to hear of an application.

use super::surveys::Question;
use super::{Asker, Front};
use crate::clock::Now;
use creel_wire::client::{AppReport, Kill};
use creel_wire::frame::{self, Kind, write_cbor};
use creel_wire::hub::ConnId;
use hashbrown::HashMap;
use std::collections::BTreeSet;
use std::time::Duration;

/// The least time between notices of progress or nodes. A change of state goes at once.
const NOTICE_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
struct Watch {
    watchers: Vec<ConnId>,
    killers: Vec<Asker>,
    /// When the next notice of progress or nodes may go.
    rested: Duration,
    due: Option<Duration>,
}

#[derive(Debug, Default)]
pub(super) struct Watches {
    by_app: HashMap<u32, Watch>,
    due: BTreeSet<(Duration, u32)>,
    /// The applications whose notices each slow reader has been spared.
    missed: HashMap<ConnId, BTreeSet<u32>>,
}

impl Watches {
    /// Puts off the answer to a kill until the application is over.
    pub fn await_end(&mut self, app: u32, asker: Asker) {
        self.by_app.entry(app).or_default().killers.push(asker);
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
        self.due.first().map(|&(due, _)| due)
    }
}

impl Front {
    pub(super) fn add_watcher(&mut self, app: u32, conn: ConnId) {
        let watchers = &mut self.watches.by_app.entry(app).or_default().watchers;
        watchers.retain(|other| *other != conn && self.peers.contains_key(other));
        watchers.push(conn);
    }

    pub(super) fn send_due_notices(&mut self, now: Now) {
        while self.watches.next_due().is_some_and(|due| due <= now.uptime)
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
            let (ready, slow): (Vec<_>, Vec<_>) =
                watch.watchers.iter().partition(|&&conn| self.hub.backlog(conn) == 0);
            for conn in slow {
                self.watches.missed.entry(conn).or_default().insert(report.id.number);
            }
            self.notify(&ready, report);
        }
    }

    pub(super) fn on_app_over(&mut self, report: AppReport) {
        let Some(watch) = self.watches.by_app.remove(&report.id.number) else { return };
        self.notify(&watch.watchers, &report);
        watch.killers.into_iter().for_each(|asker| self.reply::<Kill>(asker, Ok(report.clone())));
    }

    fn notify(&mut self, watchers: &[ConnId], report: &AppReport) {
        let mut notice = Vec::new();
        let encoded = frame::encode(&mut notice, Kind::AppNotice, |out| write_cbor(out, report));
        for &conn in watchers {
            match (&encoded, self.hub.output(conn)) {
                (Ok(()), Some(out)) => out.extend_from_slice(&notice),
                (Err(oversized), _) => self.hub.reject(conn, oversized.clone()),
                (Ok(()), None) => {}
            }
        }
    }
}
