//! The allocation path's way out: the engine's grants, from its output to their masters' frames.
//!
//! They are taken application by application, so that each one's books come into the cache once. The
//! tokens of a few applications are signed together, and sent while those books are still there.

use super::books::{Books, FAR, NEAR};
use super::containers::{Container, Life};
use super::keys::Keys;
use super::{Desk, Ports};
use crate::clock::{Now, next_second};
use crate::message::Signal;
use creel_wire::allocate::Grant;
use creel_wire::prefetch::prefetch;
use creel_wire::token::Grantee;
use creel_wire::{ContainerNumber, NodeId, Size};

/// Enough tokens to leave few of the signer's lanes empty.
const TOKENS_PER_SIGNING: usize = 48;
/// More of one application's would push the first out of the cache before their use.
const FETCHED_GRANTS: usize = 32;
const NONE: u32 = u32::MAX;

/// A turn's grants by application, as lists of their places in the engine's output.
#[derive(Debug, Default)]
pub(super) struct Piles {
    /// The slots of the applications that have any.
    slots: Vec<usize>,
    /// By slot.
    first: Vec<u32>,
    /// By grant.
    next: Vec<u32>,
}

impl Piles {
    fn deal(&mut self, grants: &[creel_engine::Grant]) {
        self.slots.drain(..).for_each(|slot| self.first[slot] = NONE);
        self.next.resize(grants.len(), NONE);
        for (at, grant) in grants.iter().enumerate().rev() {
            let slot = grant.app.index();
            if slot >= self.first.len() {
                self.first.resize(slot + 1, NONE);
            }
            self.next[at] = std::mem::replace(&mut self.first[slot], at as u32);
            if self.next[at] == NONE {
                self.slots.push(slot);
            }
        }
        self.slots.reverse();
    }

    #[inline]
    fn of(&self, slot: usize) -> impl Iterator<Item = usize> {
        let next = |&at: &u32| Some(self.next[at as usize]).filter(|&next| next != NONE);
        std::iter::successors(Some(self.first[slot]), next).map(|at| at as usize)
    }
}

/// Tokens that wait to be signed and sent.
#[derive(Debug, Default)]
pub(super) struct Unsigned {
    tokens: Vec<Grant>,
    grantees: Vec<Grantee>,
    /// Each application's slot, and where its tokens end.
    ends: Vec<(usize, usize)>,
}

impl Unsigned {
    /// Takes out the newest token, which is not for a master to be sent.
    #[cold]
    fn sign_last(&mut self, keys: &Keys) -> Grant {
        let (token, grantee) = self.tokens.pop().zip(self.grantees.pop()).expect("there is one");
        let mut tokens = [token];
        keys.sign(&mut tokens, &[grantee]);
        tokens[0]
    }
}

/// When a container that is granted now must have started.
#[derive(Clone, Copy)]
struct Expiry {
    uptime: u32,
    unix: u32,
}

impl Desk {
    /// Makes each of the engine's grants into a container and a token, and sends those.
    pub(super) fn take_grants(&mut self, now: Now, ports: &mut impl Ports) {
        if self.output.grants.is_empty() {
            return;
        }
        // The two clocks' seconds do not line up, and a container must outlast its token.
        let expiries = [self.container_expiry, self.polling_expiry].map(|expiry| Expiry {
            uptime: next_second(now.uptime + expiry) + 1,
            unix: now.token_expiry(expiry),
        });
        self.piles.deal(&self.output.grants);
        for ahead in 0..self.piles.slots.len() + FAR {
            let [far, near, here] = [0, FAR - NEAR, FAR]
                .map(|by| self.piles.slots.get(ahead.wrapping_sub(by)).copied());
            if let Some(slot) = far {
                self.shelf.prefetch(slot);
                for at in self.piles.of(slot).take(FETCHED_GRANTS) {
                    prefetch(&self.output.grants[at]);
                }
            }
            near.into_iter().for_each(|slot| self.prefetch_pile(slot));
            here.into_iter().for_each(|slot| self.book_pile(slot, &expiries, now, ports));
            if self.unsigned.tokens.len() >= TOKENS_PER_SIGNING {
                self.send_tokens(ports);
            }
        }
        self.send_tokens(ports);
        self.output.grants.clear();
    }

    #[inline]
    fn prefetch_pile(&self, slot: usize) {
        let Some(Books { attempt: Some(attempt), containers, .. }) = self.shelf.at(slot) else {
            return;
        };
        let mut count = 0;
        for at in self.piles.of(slot).take(FETCHED_GRANTS) {
            let grant = &self.output.grants[at];
            count += 1;
            attempt.asks.prefetch(grant.tag);
            containers.prefetch(ContainerNumber(attempt.granted + count));
            self.keys.prefetch(NodeId(grant.node.0));
        }
        attempt.session.prefetch_output(count as usize);
    }

    #[inline]
    fn book_pile(&mut self, slot: usize, expiries: &[Expiry; 2], now: Now, ports: &mut impl Ports) {
        let Self { output, piles, shelf, shard, keys, unsigned, counts, resources, .. } = self;
        let (mut books, now_us) = (shelf.at_mut(slot), now.uptime_us());
        let expiry = expiries[usize::from(books.as_ref().is_some_and(|books| books.polls))];
        for grant in piles.of(slot).map(|at| &output.grants[at]) {
            let mut books = books.as_deref_mut().filter(|books| books.engine == grant.app);
            let delivered = books.as_deref_mut().and_then(|books| books.deliver(grant));
            let (books, (number, is_master, since_us)) = match (books, delivered) {
                (Some(books), Some(delivered)) => (books, delivered),
                (books, _) => {
                    // Unless it is growth, another shard granted it just before its ask ended.
                    if !books.is_some_and(|books| books.absorb(grant, shard, ports)) {
                        shard.release(grant.container);
                    }
                    continue;
                }
            };
            counts.waits.record(now_us.saturating_sub(since_us));
            // The manager starts a master itself, so an agent will speak of it whatever happens.
            let life = if is_master { Life::running(true) } else { Life::granted(expiry.uptime) };
            let (id, node) = (grant.container, NodeId(grant.node.0));
            let [memory_mib, millicores, named @ ..] = grant.size.0;
            let basics = [memory_mib, millicores];
            books.containers.insert(number, Container { id, node, basics, life });
            if *resources > 2 && named != [0; _] {
                books.wide_sizes.insert(number, Size(grant.size.0));
            }
            books.next_expiry = books.next_expiry.min(expiry.uptime);
            unsigned.grantees.push(books.grantee);
            unsigned.tokens.push(Grant {
                ask: grant.tag.into(),
                container: number.0.into(),
                node: node.0.into(),
                expires: expiry.unix.into(),
                size: Size(grant.size.0).into(),
                devices: grant.devices.into(),
                proof: Default::default(),
            });
            if is_master {
                books.current().heard = Some(now.uptime);
                ports.signal(books.number, Signal::MasterGranted(unsigned.sign_last(keys)));
            }
        }
        if books.is_some_and(|books| books.attempt.is_some()) {
            unsigned.ends.push((slot, unsigned.tokens.len()));
            shelf.untouch(slot);
        }
    }

    fn send_tokens(&mut self, ports: &mut impl Ports) {
        let Unsigned { tokens, grantees, ends } = &mut self.unsigned;
        self.keys.sign(tokens, grantees);
        let mut start = 0;
        for (slot, end) in ends.drain(..) {
            let books = self.shelf.at_mut(slot).expect("they have just taken grants");
            let (own, engine) = (&tokens[std::mem::replace(&mut start, end)..end], books.engine);
            let headroom = || self.shard.headroom(engine).unwrap_or_default();
            books.current().session.flush(own, headroom, self.resources, ports);
        }
        tokens.clear();
        grantees.clear();
    }
}

impl Books {
    /// Counts a grant against the ask that waits for it. Returns the new container's number,
    /// whether it is the master's, and since when it has been waited for.
    #[inline]
    fn deliver(&mut self, grant: &creel_engine::Grant) -> Option<(ContainerNumber, bool, u64)> {
        let attempt = self.attempt.as_mut()?;
        let is_master = attempt.master_ask.take_if(|ask| *ask == grant.ask).is_some();
        let since_us = if is_master {
            attempt.began.as_micros() as u64
        } else {
            let ask = attempt.asks.get_mut(grant.tag).filter(|ask| ask.id == grant.ask)?;
            let since_us = ask.since_us;
            attempt.pending -= 1;
            ask.undelivered -= 1;
            if ask.undelivered == 0 {
                attempt.retire(grant.tag);
            }
            since_us
        };
        attempt.granted += 1;
        Some((ContainerNumber::new(attempt.number, attempt.granted), is_master, since_us))
    }
}
