//! Makes room on the node's disk: deletes what archives have, and past the bound cuts the rest.

use super::app::App;
use super::disk::{Key, SEGMENT_BYTES};
use super::{Logs, Now};
use creel_wire::AppId;
use creel_wire::logs::Part;
use std::collections::BinaryHeap;
use std::time::Duration;

/// How soon after the logs pass half their bound they are archived.
const EARLY_ARCHIVE: Duration = Duration::from_secs(1);
const DROPPED: &str = "the node's logs had reached `max_per_node`, or half of their disk's room";

impl Logs {
    pub(super) fn bytes(&self) -> u64 {
        self.apps.values().map(|app| app.bytes).sum()
    }

    pub(super) fn measure_disk(&mut self, now: Now) {
        if self.budget.is_stale(now.instant) {
            // Some network file systems report no size, and a broken disk is the health check's.
            let disk = rustix::fs::statvfs(&self.layout.0).ok().filter(|disk| disk.f_blocks > 0);
            let free = disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
            self.budget.measure(self.bytes(), free, now.instant);
        }
    }

    /// Deletes what is safe and, unless room is `short`, what no reader may still want.
    pub(super) fn sweep(&mut self, id: AppId, short: bool) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let (held, browsed) = (app.hold.is_on(), app.readers.values().any(|r| !r.request.attached));
        // An attached reader that comes after this finds all that it has not taken in the archives.
        if app.sealed && app.readers.is_empty() {
            return self.forget(id);
        }
        let Some(number) = app.next.number.checked_sub(1).filter(|_| short || !browsed) else {
            return;
        };
        let (part, mut untaken) = (Part { number, ..app.next }, false);
        let before = app.containers.len();
        app.containers.retain(|&key, container| {
            let wanted = held && container.is_awaited();
            if !container.safe || wanted && !short {
                return true;
            }
            let mut paths = container.paths(key, &app.shelf);
            let lossy = container.logs.iter().filter(|log| log.info.loss.is_some());
            paths.extend(lossy.map(|log| app.shelf.loss(&log.info.name)));
            paths.into_iter().for_each(|path| self.janitor.discard(path));
            app.bytes -= container.bytes();
            (app.sole_copy, untaken) = (Some(part), untaken || wanted);
            false
        });
        for (&conn, reader) in app.readers.iter_mut().filter(|_| app.containers.len() < before) {
            if untaken || !reader.request.attached {
                reader.archived = app.sole_copy;
                self.due.insert(conn);
            }
        }
    }

    /// Brings the node's logs within their bound, by the means that lose least.
    pub(super) fn make_room(&mut self, now: Now) {
        self.measure_disk(now);
        let bound = self.budget.bound();
        if self.bytes() > bound / 2 {
            for id in self.apps.keys().copied().collect::<Vec<_>>() {
                self.sweep(id, true);
            }
            for app in self.apps.values_mut().filter(|app| app.failures == 0) {
                if app.containers.values().any(|container| container.ended) {
                    app.due = app.due.map(|due| due.min(now.instant + EARLY_ARCHIVE));
                }
            }
        }
        let mut excess = self.bytes().saturating_sub(bound);
        if excess > 0 {
            self.cut_largest(&mut excess);
            self.drop_stranded(excess);
        }
        self.budget.checked(self.bytes());
    }

    fn cut_largest(&mut self, excess: &mut u64) {
        let mut largest = BinaryHeap::new();
        for (&id, app) in &self.apps {
            for (&key, container) in &app.containers {
                let sizes = container.logs.iter().map(|log| log.info.held_bytes()).zip(0..);
                let large = sizes.filter(|&(bytes, _)| bytes > 2 * SEGMENT_BYTES);
                largest.extend(large.map(|(bytes, at): (u64, usize)| (bytes, id, key, at)));
            }
        }
        while *excess > 0
            && let Some((bytes, id, key, at)) = largest.pop()
        {
            let app = self.apps.get_mut(&id).expect("it was just listed");
            let (container, held) = (&app.containers[&key], app.hold.is_on());
            let log = &container.logs[at];
            let limit = if held && container.attached { log.taken } else { u64::MAX };
            let Some(start) = log.middle(limit) else { continue };
            self.janitor.discard(app.shelf.segment(&log.info.name, start));
            app.change(key, |c| c.logs[at].info.cut(&(start..start + SEGMENT_BYTES)));
            self.due.extend(app.readers.keys());
            *excess = excess.saturating_sub(SEGMENT_BYTES);
            largest.push((bytes - SEGMENT_BYTES, id, key, at));
        }
    }

    /// Gives up whole logs, oldest application first, where no archive is about to take them.
    fn drop_stranded(&mut self, mut excess: u64) {
        let is_stranded = |app: &App| !self.settings.aggregate || app.failures > 0;
        let mut apps: Vec<_> = self.apps.iter_mut().filter(|(_, app)| is_stranded(app)).collect();
        apps.sort_unstable_by_key(|&(&id, _)| id);
        for (_, app) in apps {
            for key in app.containers.keys().copied().collect::<Vec<Key>>() {
                let container = &app.containers[&key];
                let wanted = app.hold.is_on() && container.is_awaited();
                if excess == 0 || wanted || !container.ended || container.bytes() == 0 {
                    continue;
                }
                excess = excess.saturating_sub(container.bytes());
                let shelf = app.shelf.clone();
                container.paths(key, &shelf).into_iter().for_each(|p| self.janitor.discard(p));
                app.change(key, |container| {
                    for log in &mut container.logs {
                        if !log.info.name.stream.is_file() {
                            shelf.record_loss(&log.info.name, DROPPED);
                        }
                        (log.info.held, log.info.loss) = (Vec::new(), Some(DROPPED.into()));
                    }
                });
                self.due.extend(app.readers.keys());
            }
        }
    }
}
