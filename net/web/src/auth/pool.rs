//! Connections to the manager that rest between requests, so that a page's polling is one login.

use super::Credential;
use creel_client::{Client, Error, Result};
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MAX_RESTING: usize = 64;
const LONGEST_REST: Duration = Duration::from_secs(60);
/// The manager checks a token at every call, but a name or a principal only at the hello.
const LIFE_WITHOUT_TOKEN: Duration = Duration::from_secs(10);

/// The one that has rested longest is first.
#[derive(Debug, Default)]
pub(crate) struct Pool(Mutex<VecDeque<Resting>>);

#[derive(Debug)]
struct Resting {
    caller: Credential,
    client: Client,
    until: Instant,
}

impl Pool {
    /// Runs `work` on a connection of this caller's. It blocks.
    pub fn lend<T>(
        &self,
        caller: &Credential,
        connect: impl FnOnce() -> Result<Client>,
        work: impl FnOnce(&mut Client) -> Result<T>,
    ) -> Result<T> {
        let (mut client, until) = match self.take(caller) {
            Some(resting) => (resting.client, resting.until),
            None => (connect()?, Instant::now() + LIFE_WITHOUT_TOKEN),
        };
        let result = work(&mut client);
        if matches!(result, Ok(_) | Err(Error::Refused(_))) {
            let until = if caller.token.is_some() { Instant::now() + LONGEST_REST } else { until };
            let mut all = self.lock();
            all.push_back(Resting { caller: caller.clone(), client, until });
            if all.len() > MAX_RESTING {
                all.pop_front();
            }
        }
        result
    }

    /// Closes those whose time is up.
    pub fn sweep(&self) {
        let now = Instant::now();
        self.lock().retain(|resting| resting.until > now);
    }

    fn take(&self, caller: &Credential) -> Option<Resting> {
        self.sweep();
        let mut all = self.lock();
        let index = all.iter().rposition(|resting| resting.caller.is_same(caller))?;
        let mut resting = all.remove(index)?;
        drop(all);
        // The manager closes it when its token ends.
        resting.client.next_change(Some(Duration::ZERO)).is_ok().then_some(resting)
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Resting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
