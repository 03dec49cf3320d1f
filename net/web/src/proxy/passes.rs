//! Passes: what a sandboxed page shows in place of its viewer's login.
//!
//! The page can read its pass, and the browser's history keeps it. So it opens one application's page
//! and nothing else, from one machine, for a short time, and only while the login behind it lasts.

use crate::Failure;
use crate::auth::Credential;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use creel_wire::token::Key;
use creel_wire::{AppId, Code};
use hashbrown::HashMap;
use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A browser whose pass has ended gets another with its next page.
const LIFE: Duration = Duration::from_secs(30 * 60);
const MAX_PASSES: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Passes(Arc<Mutex<Table>>);

#[derive(Debug, Default)]
struct Table {
    holders: HashMap<String, (Credential, AppId)>,
    /// Oldest first.
    issued: VecDeque<(Instant, String)>,
}

impl Passes {
    pub fn issue(&self, holder: Credential, app: AppId) -> Result<String, Failure> {
        let failed =
            |cause| Failure::new(Code::Unavailable, format!("cannot make a secret: {cause}"));
        let pass = BASE64_URL_SAFE_NO_PAD.encode(Key::generate().map_err(failed)?.0.0);
        let mut table = self.live();
        table.holders.insert(pass.clone(), (holder, app));
        table.issued.push_back((Instant::now(), pass.clone()));
        Ok(pass)
    }

    pub fn holder(&self, pass: &str, app: AppId, from: IpAddr) -> Option<Credential> {
        let (holder, own) = self.live().holders.get(pass)?.clone();
        (own == app && holder.machine() == Some(from)).then_some(holder)
    }

    fn live(&self) -> MutexGuard<'_, Table> {
        let mut table = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some((at, _)) = table.issued.front()
            && (at.elapsed() > LIFE || table.issued.len() > MAX_PASSES)
            && let Some((_, pass)) = table.issued.pop_front()
        {
            table.holders.remove(&pass);
        }
        table
    }
}
