//! Passes: what a sandboxed page shows in place of its viewer's login.
//!
//! The page can read its pass, and the browser's history keeps it. So it opens one application's page
//! and nothing else, from one machine, for a short time, and only while the login behind it lasts.

use crate::Failure;
use crate::auth::Credential;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use creel_wire::guest::{Crowd, Place};
use creel_wire::token::Key;
use creel_wire::{AppId, Code};
use hashbrown::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A browser whose pass has ended gets another with its next page.
const LIFE: Duration = Duration::from_secs(30 * 60);
const MAX_PASSES: usize = 10_000;

#[derive(Clone, Debug)]
pub(super) struct Passes(Arc<Mutex<Table>>);

#[derive(Debug)]
struct Table {
    passes: HashMap<String, Pass>,
    by_user: Crowd<String, String>,
}

#[derive(Debug)]
struct Pass {
    holder: Credential,
    app: AppId,
    until: Instant,
    place: Place<String>,
}

impl Passes {
    pub fn new() -> Self {
        Self::with_room(MAX_PASSES)
    }

    fn with_room(room: usize) -> Self {
        Self(Arc::new(Table { passes: HashMap::new(), by_user: Crowd::new(room) }.into()))
    }

    pub fn issue(&self, user: &str, holder: Credential, app: AppId) -> Result<String, Failure> {
        let failed =
            |cause| Failure::new(Code::Unavailable, format!("cannot make a secret: {cause}"));
        let text = BASE64_URL_SAFE_NO_PAD.encode(Key::generate().map_err(failed)?.0.0);
        let (Table { passes, by_user }, now) = (&mut *self.lock(), Instant::now());
        for (_, ended) in passes.extract_if(|_, pass| pass.until < now) {
            by_user.leave(&ended.place);
        }
        let (place, ousted) = by_user.enter(user.into(), text.clone());
        if let Some(ousted) = ousted {
            passes.remove(&ousted);
        }
        passes.insert(text.clone(), Pass { holder, app, until: now + LIFE, place });
        Ok(text)
    }

    pub fn holder(&self, text: &str, app: AppId, from: IpAddr) -> Option<Credential> {
        let table = self.lock();
        let pass = table.passes.get(text).filter(|pass| Instant::now() < pass.until)?;
        (pass.app == app && pass.holder.machine() == Some(from)).then(|| pass.holder.clone())
    }

    fn lock(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use creel_wire::guest::Visitor;

    #[test]
    fn a_user_who_gets_many_passes_ends_only_their_own() {
        let (passes, app) = (Passes::with_room(3), AppId { cluster: 1, number: 1 });
        let from = IpAddr::from([127, 0, 0, 1]);
        let issued = ["vera", "eve", "eve", "eve", "eve"].map(|user| {
            let visitor = Visitor { ends: Some([(from, 1).into(); 2]), ..Visitor::default() };
            passes.issue(user, Credential { visitor, token: None, acting_for: None }, app).unwrap()
        });
        let are_good = issued.map(|pass| passes.holder(&pass, app, from).is_some());
        assert_eq!(are_good, [true, false, false, true, true]);
    }
}
