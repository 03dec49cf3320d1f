//! The calls that look at applications.

use super::{AppReport, AppState};
use crate::AppId;
use serde::{Deserialize, Serialize};

/// Reports on one application.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetApp {
    /// Its id, a unique tail of its id, or `last` for the caller's latest.
    pub app: String,
}

/// Likewise, but with only its last attempt, as in a list, and only its master's node. It suits a
/// caller who polls, since it costs the same however many nodes the application has used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetSummary {
    /// As in [`GetApp`].
    pub app: String,
}

/// Reports on an application now, and again in a notice when its state, progress or nodes change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    /// As in [`GetApp`].
    pub app: String,
}

/// Gets the last checkpoint of an application that has not succeeded; empty if there is none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetCheckpoint {
    /// As in [`GetApp`].
    pub app: String,
}

/// Gets a token with which agents and the depot serve an application's logs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetLogAccess {
    /// The application.
    pub app: AppId,
}

/// Reports on the applications that meet every condition, without their earlier attempts and nodes.
///
/// An answer is one page, and an empty page is the last.
/// An empty list or text is no condition. A name that the caller may not see counts as empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListApps {
    /// Only those with a higher number.
    pub after: u32,
    /// Only those with a lower number.
    pub before: Option<u32>,
    /// The highest numbers first, and not the lowest.
    pub newest_first: bool,
    /// The most to give.
    pub limit: Option<u32>,
    /// In one of these states.
    pub states: Vec<AppState>,
    /// Submitted by one of these.
    pub users: Vec<String>,
    /// In or beneath one of these queues, by path or by its last parts.
    pub queues: Vec<String>,
    /// Of one of these kinds, in any case.
    pub kinds: Vec<String>,
    /// With one of these tags, in any case.
    pub tags: Vec<String>,
    /// With exactly this name.
    pub name: String,
    /// With each of these words somewhere in its id, name, user, queue, kind or tags, in any case.
    pub search: String,
    /// Submitted from the first of these times to the second, in milliseconds since 1970.
    pub submitted_ms: Option<[u64; 2]>,
    /// Likewise. One that is not over counts as finished at 0, as in YARN.
    pub finished_ms: Option<[u64; 2]>,
}

impl ListApps {
    /// The call for what follows a page of this one's, unless nothing can.
    pub fn next(&self, page: &[AppReport]) -> Option<Self> {
        let last = page.last()?.id.number;
        let limit = self.limit.map(|limit| limit.saturating_sub(page.len() as u32));
        let (after, before) =
            if self.newest_first { (self.after, Some(last)) } else { (last, self.before) };
        (limit != Some(0)).then(|| Self { after, before, limit, ..self.clone() })
    }

    /// Likewise for a caller who has passed over some, and so still lacks its `limit`. The pages
    /// grow, so that few are needed however many are passed over.
    pub fn further(&self, page: &[AppReport]) -> Option<Self> {
        Self { limit: self.limit.map(|limit| limit.saturating_mul(4)), ..self.clone() }.next(page)
    }
}
