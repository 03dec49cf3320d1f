//! Sharing a server's descriptors and buffers among those who call it.
//!
//! One rule serves for both: a holder may have no more than it leaves free. So one alone gets half,
//! and there is room for a newcomer however many came first.

use super::{ConnId, Hub};
use crate::socket::Socket;
use crate::{Code, Error};
use hashbrown::HashMap;
use rustix::process::{Resource, getrlimit};
use std::os::fd::AsRawFd;
use std::sync::Arc;
// Each count stands alone, and one that is a moment old does no harm.
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The buffers of all holders together.
pub(super) const POOL_BYTES: usize = 1 << 30;
/// Buffers count in whole steps, so the usual connection never touches a shared count.
const STEP_BYTES: usize = 16 << 10;

/// Those whose connections have one share between them.
#[derive(Debug)]
pub struct Holder {
    /// Tells it from others, and names it in refusals.
    pub name: String,
    /// Its limit however many descriptors there are.
    pub max_connections: usize,
    /// Whether it may have the descriptors that other holders must leave free.
    pub is_admin: bool,
}

impl Holder {
    /// One kind of a user's programs, such as `"masters"`. A user can then still stop those of
    /// another kind that have run wild.
    pub fn new(user: &str, kind: &str) -> Self {
        Self { name: format!("{user}'s {kind}"), max_connections: usize::MAX, is_admin: false }
    }
}

/// Each connection that it counts has a reference to it, and so has [`Shares`].
#[derive(Debug, Default)]
struct Tally {
    name: String,
    bytes: AtomicUsize,
}

fn connections(tally: &Arc<Tally>) -> usize {
    Arc::strong_count(tally) - 1
}

#[derive(Debug, Default)]
pub(super) struct Shares {
    all: Arc<Tally>,
    by_holder: HashMap<String, Arc<Tally>>,
}

/// One connection's part, which goes with it to any other hub.
#[derive(Debug)]
pub(super) struct Share {
    own: Arc<Tally>,
    all: Arc<Tally>,
    bytes: usize,
}

/// The process's limit as it is now, so that an operator can raise it with no restart.
pub(super) fn open_files() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

impl Shares {
    /// A new `descriptor` is the lowest that was free, so it shows how many are in use for any purpose.
    fn take(&mut self, holder: Holder, descriptor: usize, limit: usize) -> Result<Share, Error> {
        let Holder { name, max_connections, is_admin } = holder;
        let pool = limit - limit / if is_admin { 16 } else { 4 };
        let held = self.by_holder.get(&name).map_or(0, connections);
        if held >= max_connections {
            let message = format!("{name} have {held} connections, which is the limit");
            return Err(Error::new(Code::Limit, message));
        }
        if descriptor >= pool {
            let message = format!("the server has {descriptor} open files, of a limit of {limit}");
            return Err(Error::new(Code::Unavailable, message));
        }
        if !is_admin && held > 0 && held + connections(&self.all) >= pool {
            let message = format!(
                "{name} have {held} connections, which is their share of the server's limit of \
                 {limit} open files"
            );
            return Err(Error::new(Code::Limit, message));
        }
        if self.by_holder.len() == self.by_holder.capacity() {
            self.by_holder.retain(|_, tally| connections(tally) > 0);
            self.by_holder.reserve(self.by_holder.len());
        }
        let new = |name: &String| Arc::new(Tally { name: name.clone(), bytes: 0.into() });
        let own = self.by_holder.entry(name).or_insert_with_key(new).clone();
        Ok(Share { own, all: self.all.clone(), bytes: 0 })
    }
}

impl Share {
    /// Notes the size of its buffers. Only growth is refused.
    #[inline]
    pub fn hold(&mut self, bytes: usize) -> Result<(), Error> {
        let bytes = bytes - bytes % STEP_BYTES;
        if bytes == self.bytes { Ok(()) } else { self.change(bytes) }
    }

    /// Whether it should give up buffers that it is not using.
    #[inline]
    pub fn is_scarce(&self) -> bool {
        self.bytes > 0 && self.all.bytes.load(Relaxed) > POOL_BYTES / 8
    }

    #[cold]
    fn change(&mut self, bytes: usize) -> Result<(), Error> {
        let before = std::mem::replace(&mut self.bytes, bytes);
        let by = bytes.wrapping_sub(before);
        let [own, all] =
            [&self.own, &self.all].map(|tally| tally.bytes.fetch_add(by, Relaxed).wrapping_add(by));
        if bytes < before || own + all <= POOL_BYTES {
            return Ok(());
        }
        let message = format!(
            "{} have {} MiB unread or half sent, which is over their share of the server's buffers",
            self.own.name,
            own >> 20
        );
        Err(Error::new(Code::Limit, message))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.hold(0).expect("that is no growth");
    }
}

impl Hub {
    /// Counts a caller's connection and buffers against its holder's share, unless that is used up.
    /// One whose buffers later pass the share is closed.
    pub fn admit(&mut self, id: ConnId, holder: Holder) -> Result<(), Error> {
        let slot = Some(&mut self.slots[id.index()]).filter(|slot| slot.id == id);
        let Some(connection) = slot.and_then(|slot| slot.connection.as_mut()) else {
            return Ok(());
        };
        let descriptor = match &connection.socket {
            Socket::Tcp(stream) => stream.as_raw_fd(),
            Socket::Unix(stream) => stream.as_raw_fd(),
            Socket::Simulated(_) => 0,
        };
        connection.share = Some(self.shares.take(holder, descriptor as usize, open_files())?);
        Ok(())
    }

    /// Notes how many bytes the server keeps for a connection beside its buffers, which count as
    /// those do. Returns whether the connection is still open.
    pub fn keep_back(&mut self, id: ConnId, bytes: usize) -> bool {
        if let Some((connection, _)) = self.open(id) {
            connection.kept_back = bytes;
            self.settle(id);
        }
        self.open(id).is_some()
    }

    #[inline]
    pub(super) fn settle(&mut self, id: ConnId) {
        if let Some(Err(excess)) = self.open(id).map(|(connection, _)| connection.settle()) {
            self.reject(id, excess);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 1024;

    /// As many connections as a holder is given, and the words with which the next is refused.
    fn fill(shares: &mut Shares, holder: impl Fn() -> Holder) -> (Vec<Share>, String) {
        let mut taken = Vec::new();
        loop {
            match shares.take(holder(), connections(&shares.all), LIMIT) {
                Ok(share) => taken.push(share),
                Err(refusal) => return (taken, refusal.message),
            }
        }
    }

    #[test]
    fn each_holder_takes_half_of_the_connections_that_are_left_and_an_admin_some_more() {
        let mut shares = Shares::default();
        let users = ["ann", "bob"].map(|user| fill(&mut shares, || Holder::new(user, "masters")));
        assert_eq!([users[0].0.len(), users[1].0.len()], [384, 192]);
        assert!(users[1].1.starts_with("bob's masters have 192 connections"), "{}", users[1].1);
        let admin = || Holder { is_admin: true, ..Holder::new("root", "commands") };
        assert_eq!(fill(&mut shares, admin).1, "the server has 960 open files, of a limit of 1024");
        drop(users);
        let few = || Holder { max_connections: 400, ..admin() };
        assert_eq!(fill(&mut shares, few).0.len(), 400);
    }

    #[test]
    fn buffers_are_shared_likewise_and_given_back() {
        let mut shares = Shares::default();
        let mut take = |user| shares.take(Holder::new(user, "masters"), 0, LIMIT).unwrap();
        let [mut ann, mut again, mut bob] = ["ann", "ann", "bob"].map(&mut take);
        ann.hold(POOL_BYTES / 2).unwrap();
        again.hold(STEP_BYTES - 1).unwrap();
        bob.hold(POOL_BYTES / 4).unwrap();
        assert!(again.hold(STEP_BYTES).unwrap_err().message.starts_with("ann's masters have 512"));
        ann.hold(POOL_BYTES / 2 - STEP_BYTES).unwrap();
        drop((ann, again));
        bob.hold(POOL_BYTES / 2).unwrap();
    }

    #[test]
    fn holders_who_have_left_are_forgotten() {
        let mut shares = Shares::default();
        for user in 0..1000 {
            shares.take(Holder::new(&user.to_string(), "commands"), 0, LIMIT).unwrap();
        }
        assert!(shares.by_holder.len() < 16);
    }
}
