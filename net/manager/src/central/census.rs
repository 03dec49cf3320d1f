//! What the depot must know about applications before it deletes anything.

use super::Central;
use super::apps::App;
use crate::clock::Now;
use crate::depot::{AppLife, Census};

impl Central {
    pub fn census(&self, now: Now) -> Census {
        let life = |app: &App| AppLife {
            user: app.user.name.clone(),
            submitted_ms: app.submitted_ms,
            finished_ms: app.finished_ms.filter(|_| app.state.is_over()),
        };
        Census {
            now_ms: now.unix_ms(),
            last: self.app_id(self.apps.last_number),
            reserved: self.apps.reserved.table.keys().copied().collect(),
            apps: self.apps.table.iter().map(|(&number, app)| (number, life(app))).collect(),
        }
    }
}
