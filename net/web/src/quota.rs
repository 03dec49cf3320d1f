//! Limits on how much of something users have at once, each and together.

use crate::Failure;
use creel_wire::Code;
use hashbrown::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// All that a server limits so.
#[derive(Debug)]
pub(crate) struct Quotas {
    pub connections: Quota,
    /// Requests that may hold megabytes: long lists, and submissions.
    pub turns: Quota,
    /// Each has a thread, and a connection to each of its application's agents.
    pub log_readers: Quota,
}

impl Quotas {
    pub const CONNECTIONS: usize = 2048;

    pub fn new() -> Self {
        Self {
            connections: Quota::new("connections", 256, Self::CONNECTIONS),
            turns: Quota::new("large requests", 8, 128),
            log_readers: Quota::new("readers of logs", 32, 256),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Quota {
    what: &'static str,
    each: usize,
    all: usize,
    free: Arc<Semaphore>,
    users: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// One of a user's, until it is dropped.
pub(crate) type Permit = [OwnedSemaphorePermit; 2];

impl Quota {
    fn new(what: &'static str, each: usize, all: usize) -> Self {
        Self { what, each, all, free: Semaphore::new(all).into(), users: Mutex::default() }
    }

    /// Refuses if there is none now.
    pub fn take(&self, user: &str) -> Result<Permit, Failure> {
        let take = |from: Arc<Semaphore>, who: &str, limit: usize| {
            from.try_acquire_owned().map_err(|_| {
                let why = format!("{who} has {limit} {}, which is the limit", self.what);
                Failure::new(Code::Unavailable, why)
            })
        };
        Ok([
            take(self.of(user), user, self.each)?,
            take(self.free.clone(), "this server", self.all)?,
        ])
    }

    /// Waits for one. A user's own come first, so that one who asks for many stands in nobody's way.
    pub async fn wait(&self, user: &str) -> Permit {
        let wait = async |from: Arc<Semaphore>| from.acquire_owned().await.expect("none is closed");
        [wait(self.of(user)).await, wait(self.free.clone()).await]
    }

    fn of(&self, user: &str) -> Arc<Semaphore> {
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        users.get(user).and_then(Weak::upgrade).unwrap_or_else(|| {
            let own = Arc::new(Semaphore::new(self.each));
            users.retain(|_, own| own.strong_count() > 0);
            users.insert(user.into(), Arc::downgrade(&own));
            own
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[test]
    fn one_user_cannot_take_every_place() {
        let quota = Quota::new("things", 2, 3);
        let refusal = |user| quota.take(user).unwrap_err().error.message;
        let eves = [(); 2].map(|()| quota.take("eve").unwrap());
        assert!(refusal("eve").starts_with("eve has 2 things"));
        let mut waiting = std::pin::pin!(quota.wait("eve"));
        assert!(waiting.as_mut().now_or_never().is_none());
        let _veras = quota.take("vera").unwrap();
        assert!(refusal("ann").starts_with("this server has 3 things"));
        drop(eves);
        assert!(waiting.now_or_never().is_some());
    }
}
