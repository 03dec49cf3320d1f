//! Which uploads and logs have had their time. Times are in milliseconds since 1970.

use crate::DepotConfig;
use creel_wire::AppId;
use hashbrown::HashMap;
use std::path::PathBuf;
use std::time::Duration;

/// The manager's applications at one moment.
pub(crate) struct Census {
    pub now_ms: u64,
    /// The latest. Any with a higher number came after the census.
    pub last: AppId,
    /// The numbers, in order, that may have been submitted since.
    pub reserved: Vec<u32>,
    /// Those that it remembers, by number.
    pub apps: HashMap<u32, AppLife>,
}

pub(crate) struct AppLife {
    pub user: String,
    pub submitted_ms: u64,
    pub finished_ms: Option<u64>,
}

impl Census {
    pub(super) fn remembers(&self, app: AppId) -> bool {
        app.cluster == self.last.cluster && self.apps.contains_key(&app.number)
    }

    /// When an application finished, if it has: 0 for one that is forgotten.
    pub(super) fn finished_ms(&self, app: AppId) -> Option<u64> {
        match self.remembers(app) {
            true => self.apps[&app.number].finished_ms,
            false if app.cluster != self.last.cluster => Some(0),
            false if self.reserved.binary_search(&app.number).is_ok() => None,
            false => (app <= self.last).then_some(0),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Upload {
    pub path: PathBuf,
    /// What it counts for against its user's limit.
    pub charge: u64,
    pub came_ms: u64,
    pub wanted_ms: u64,
}

/// Those of one user's uploads that can go. `submitted` has that user's unfinished applications.
///
/// Any master may name any upload, so an application may need all that were fresh at its submission
/// or came later. But a service that never ends must not use up its user's limit, so beyond half of
/// that it holds only the former.
pub(super) fn unneeded_uploads<'a>(
    uploads: &'a [Upload],
    mut submitted: Vec<u64>,
    config: &DepotConfig,
    now_ms: u64,
) -> Vec<&'a Upload> {
    let keep = ms(config.keep_uploads);
    let total: u64 = uploads.iter().map(|upload| upload.charge).sum();
    let is_crowded = total > config.max_user_uploads / 2;
    submitted.sort_unstable();
    let is_unneeded = |upload: &&Upload| {
        let from = if is_crowded { upload.came_ms.saturating_sub(keep) } else { 0 };
        let until = upload.wanted_ms.saturating_add(keep);
        let first = submitted.get(submitted.partition_point(|&time| time < from));
        until < now_ms && first.is_none_or(|&time| time > until)
    };
    uploads.iter().filter(is_unneeded).collect()
}

/// One application's logs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Archives {
    pub app: AppId,
    pub bytes: u64,
    pub written_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Expiry {
    Age,
    Size,
}

/// The applications whose logs must go, oldest first.
pub(super) fn expired_logs(
    all: &[Archives],
    census: &Census,
    config: &DepotConfig,
) -> Vec<(AppId, Expiry)> {
    let mut total: u64 = all.iter().map(|archives| archives.bytes).sum();
    let dated = |&Archives { app, bytes, written_ms }: &Archives| {
        Some((census.finished_ms(app)?.max(written_ms), app, bytes))
    };
    let mut finished: Vec<_> = all.iter().filter_map(dated).collect();
    finished.sort_unstable();
    let expire = |(since, app, bytes): (u64, AppId, u64)| {
        let expiry = match census.now_ms.saturating_sub(since) > ms(config.keep_logs) {
            true => Expiry::Age,
            false if total > config.max_logs && bytes > 0 => Expiry::Size,
            false => return None,
        };
        total -= bytes;
        Some((app, expiry))
    };
    finished.into_iter().filter_map(expire).collect()
}

fn ms(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config() -> DepotConfig {
        let keep = Duration::from_millis(100);
        let limits = DepotConfig { max_user_uploads: 10, max_logs: 10, ..Default::default() };
        DepotConfig { keep_uploads: keep, keep_logs: keep, ..limits }
    }

    #[test]
    fn an_upload_stays_while_it_is_fresh_or_an_application_may_need_it() {
        for (charge, came_ms, wanted_ms, submitted, stays, case) in [
            (1, 0, 950, vec![], true, "wanted lately"),
            (1, 0, 500, vec![], false, "stale"),
            (9, 0, 500, vec![900, 501], true, "offered for an application that still runs"),
            (1, 0, 500, vec![601], false, "stale before the submission"),
            (1, 500, 500, vec![10], true, "sent later by a master"),
            (9, 500, 500, vec![10, 900], false, "crowding the limit beside an old service"),
        ] {
            let uploads = [Upload { path: PathBuf::new(), charge, came_ms, wanted_ms }];
            let unneeded = unneeded_uploads(&uploads, submitted, &config(), 1000);
            assert_eq!(unneeded.is_empty(), stays, "{case}");
        }
    }

    #[test]
    fn logs_go_by_age_and_then_oldest_first_but_never_an_unfinished_applications() {
        let app = |number| AppId { cluster: 7, number };
        let life = |finished_ms| AppLife { user: String::new(), submitted_ms: 0, finished_ms };
        let apps =
            [(2, life(None)), (3, life(Some(990))), (4, life(Some(950))), (5, life(Some(0)))];
        let census = Census {
            now_ms: 1000,
            last: app(5),
            reserved: Vec::new(),
            apps: apps.into_iter().collect(),
        };
        let earlier = AppId { cluster: 6, number: 9 };
        let all = [
            (earlier, 1, 1),
            (app(1), 1, 2),
            (app(2), 3, 0),
            (app(3), 3, 0),
            (app(4), 3, 0),
            (app(5), 3, 999),
            (app(6), 1, 0),
        ];
        let all = all.map(|(app, bytes, written_ms)| Archives { app, bytes, written_ms });
        assert_eq!(
            expired_logs(&all, &census, &config()),
            [(earlier, Expiry::Age), (app(1), Expiry::Age), (app(4), Expiry::Size)]
        );
    }
}
