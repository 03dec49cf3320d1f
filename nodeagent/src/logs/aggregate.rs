//! When an application's logs are archived: now and then while it runs, at its end, and when the
//! agent stops.

use super::uploader::{Order, Uploader};
use super::{Logs, Now};
use creel_storage::archive::{Ending, Summary};
use creel_wire::AppId;
use std::io;
use std::time::Duration;

/// A long job's archives come further apart, so that its readers have fewer to open: the time
/// grows by `roll` with every so many, up to so many times.
const PARTS_PER_STEP: u32 = 30;
const MAX_STEPS: u32 = 10;
/// A user waits for a reader to finish, and archiving would compete with it.
const READERS_FIRST: Duration = Duration::from_millis(10);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const MAX_RETRY: Duration = Duration::from_secs(60);

impl Logs {
    /// Writes an application's next archive, if there is anything to say and anywhere to say it.
    pub(super) fn archive(&mut self, id: AppId, now: Now) {
        let Some(app) = self.apps.get_mut(&id).filter(|app| !app.uploading && !app.sealed) else {
            return;
        };
        app.due = None;
        let Some(destination) = self.destination.clone().filter(|_| self.settings.aggregate) else {
            return;
        };
        app.scan_writers(|_| true, self.settings.half_log());
        self.due.extend(app.readers.keys());
        let ending = match (app.closed, self.leaving && app.writers.is_empty()) {
            (true, _) => Ending::Closed,
            (false, true) => Ending::Stopped,
            (false, false) if app.changed => Ending::Rolling,
            (false, false) => return self.schedule(id, now),
        };
        let mut logs = Vec::new();
        for container in app.containers.values_mut() {
            if std::mem::take(&mut container.changed) {
                logs.extend(container.logs.iter().map(|log| log.unarchived()));
            }
        }
        (app.uploading, app.changed) = (true, false);
        let (node, part, shelf) = (self.node.clone(), app.next, app.shelf.clone());
        let summary = Summary { ending, warnings: app.warnings.clone() };
        let order = Order { destination, node, app: id, part, shelf, summary, logs };
        match self.uploader.take().map_or_else(|| Uploader::start(self.waker.clone()), Ok) {
            Ok(uploader) => self.uploader.insert(uploader).order(order),
            Err(cause) => self.archived(order, Err(cause), now),
        }
    }

    pub(super) fn archived(&mut self, order: Order, outcome: io::Result<()>, now: Now) {
        let id = order.app;
        let Some(app) = self.apps.get_mut(&id) else { return };
        app.uploading = false;
        for (info, archived) in order.logs {
            let key = (info.name.role, info.name.container);
            let Some(container) = app.containers.get_mut(&key) else { continue };
            if outcome.is_err() {
                container.changed = true;
            } else if let Ok(at) = container.find(&info.name.stream) {
                (container.logs[at].archived, container.safe) = (archived, info.ended);
            }
        }
        let ending = order.summary.ending;
        match &outcome {
            Ok(()) => {
                (app.next.number, app.failures) = (app.next.number + 1, 0);
                app.sealed = ending == Ending::Closed;
            }
            Err(cause) => {
                if app.failures == 0 {
                    tracing::warn!(
                        "the logs of {id} stay here until they can be archived: {cause}"
                    );
                }
                (app.changed, app.failures) = (true, app.failures + 1);
            }
        }
        // A stopping agent tries once, and leaves the rest to the next.
        match (self.leaving, ending) {
            (true, Ending::Rolling) => self.archive(id, now),
            (true, _) => {}
            (false, _) => self.schedule(id, now),
        }
        self.sweep(id, false);
    }

    pub(super) fn schedule(&mut self, id: AppId, now: Now) {
        let app = self.apps.get_mut(&id).filter(|app| !app.uploading && !app.sealed);
        let Some(app) = app.filter(|_| self.settings.aggregate) else { return };
        let wait = match app.failures.checked_sub(1) {
            Some(earlier) => (FIRST_RETRY * (1 << earlier.min(16))).min(MAX_RETRY),
            None if app.closed && app.readers.is_empty() => Duration::ZERO,
            None if app.closed => READERS_FIRST,
            None => self.settings.roll * (1 + app.next.number / PARTS_PER_STEP).min(MAX_STEPS),
        };
        app.due = Some(now.instant + wait);
        self.wake_at(now.instant + wait);
    }

    pub fn is_uploading(&self) -> bool {
        self.apps.values().any(|app| app.uploading)
    }
}
