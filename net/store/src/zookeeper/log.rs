//! The log of changes, in pieces that ZooKeeper can take.

use std::collections::VecDeque;
use std::time::Duration;

use super::HEAD;
use super::piece::{Segment, creation, deletions, path, read};
use super::session::{Outcome, Step};
use super::term::Hold;
use crate::changes::{self, Ledger, numbers, take_number};
use crate::{Batch, Contents, Error, batch};

/// The most bytes of changes in a piece: half of what ZooKeeper allows in a request.
const PIECE_BYTES: usize = 512 << 10;
/// The tail is merged into one piece for good when it has this many bytes,
const TAIL_BYTES: usize = 128 << 10;
/// and for the time being when it has this many pieces. Both keep a load to few requests.
const TAIL_PIECES: u64 = 64;

#[derive(Clone, Copy, Default)]
pub struct Head {
    first: u64,
    next: u64,
    /// Makes each head differ from all before it, so that it shows whether a write was done.
    writes: u64,
}

impl Head {
    pub fn encode(&self) -> Vec<u8> {
        numbers(&[self.first, self.next, self.writes])
    }

    fn decode(mut bytes: &[u8]) -> Option<Self> {
        let mut number = || take_number(&mut bytes);
        Some(Self { first: number()?, next: number()?, writes: number()? })
            .filter(|head| head.first <= head.next)
    }
}

/// What this manager knows of the log. After any error it is out of date.
#[derive(Default)]
pub struct Log {
    head: Head,
    head_version: i32,
    sealed: VecDeque<Segment>,
    /// The changes that follow the sealed segments, and the first of their pieces.
    tail: Vec<u8>,
    tail_first: u64,
    size: u64,
    pub ledger: Ledger,
}

impl Log {
    pub fn load(hold: &Hold) -> Result<(Self, Contents), Error> {
        let session = &hold.session;
        let head = session
            .get(HEAD)?
            .and_then(|(bytes, stat)| Some((Head::decode(&bytes)?, stat.version)));
        let (head, head_version) =
            head.ok_or_else(|| session.damaged("the node `head` is missing or damaged"))?;
        let mut log = Self { head, head_version, tail_first: head.next, ..Self::default() };
        let mut contents = Contents::new();
        read(session, head.first..head.next, |segment, changes| {
            for &change in changes {
                log.ledger.note(segment.pieces.start, change);
                batch::apply(&mut contents, change.0, change.1);
            }
            log.size += segment.size;
            log.sealed.push_back(segment);
        })?;
        // A large batch that was never finished lies past the head.
        let mut end = head.next;
        while session.call(async |client| client.check_stat(&path(end)).await)?.is_some() {
            end += 1;
        }
        log.write(hold, deletions(head.next..end), head)?;
        Ok((log, contents))
    }

    /// Reclaims dead changes, at a pace that outruns commits of `size` bytes.
    pub fn clean(&mut self, hold: &Hold, size: u64) -> Result<(), Error> {
        let mut cleaned = 0;
        while cleaned <= 4 * size && self.ledger.is_wasteful(self.size) {
            let Some(oldest) = self.sealed.pop_front() else { break };
            let mut live = Batch::new();
            read(&hold.session, oldest.pieces.clone(), |_, changes| {
                for &(key, value) in changes {
                    if let Some(value) =
                        value.filter(|_| self.ledger.is_at(oldest.pieces.start, key))
                    {
                        live.put(key, value);
                    }
                }
            })?;
            self.append(hold, &live, oldest.pieces.end)?;
            self.size -= oldest.size;
            cleaned += oldest.size;
        }
        Ok(())
    }

    pub fn commit(&mut self, hold: &Hold, batch: &Batch) -> Result<(), Error> {
        self.append(hold, batch, self.head.first)
    }

    /// Adds `batch` and drops the pieces before `first`, in one step as far as a reader can tell.
    fn append(&mut self, hold: &Hold, batch: &Batch, first: u64) -> Result<(), Error> {
        let bytes = changes::encode(batch);
        if !self.tail.is_empty() && self.tail.len() + bytes.len() > PIECE_BYTES {
            let (steps, next) = self.merge_tail();
            self.write(hold, steps, Head { next, ..self.head })?;
            self.seal();
        }
        let (place, mut next) = (self.tail_first, self.head.next);
        let mut rest = &bytes[..];
        while rest.len() > PIECE_BYTES {
            self.write(hold, vec![creation(next, &rest[..PIECE_BYTES], true)], self.head)?;
            (rest, next) = (&rest[PIECE_BYTES..], next + 1);
        }
        let large = next > self.head.next;
        self.tail.extend_from_slice(&bytes);
        let (mut steps, next) = if large {
            (vec![creation(next, rest, false)], next + 1)
        } else if bytes.is_empty() {
            (vec![], next)
        } else if self.tail.len() >= TAIL_BYTES || next - place >= TAIL_PIECES {
            self.merge_tail()
        } else {
            (vec![creation(next, &bytes, false)], next + 1)
        };
        steps.extend(deletions(self.head.first..first));
        self.write(hold, steps, Head { first, next, ..self.head })?;
        batch.changes().for_each(|change| self.ledger.note(place, change));
        self.size += bytes.len() as u64;
        if self.tail.len() >= TAIL_BYTES {
            self.seal();
        }
        Ok(())
    }

    /// The steps that make the tail one piece, and the number that follows it.
    fn merge_tail(&self) -> (Vec<Step>, u64) {
        let mut steps = deletions(self.tail_first..self.head.next);
        steps.push(creation(self.tail_first, &self.tail, false));
        (steps, self.tail_first + 1)
    }

    fn seal(&mut self) {
        let size = std::mem::take(&mut self.tail).len() as u64;
        self.sealed.push_back(Segment { pieces: self.tail_first..self.head.next, size });
        self.tail_first = self.head.next;
    }

    /// Does `steps` and sets the head, exactly once however often the connection is lost.
    fn write(&mut self, hold: &Hold, mut steps: Vec<Step>, mut head: Head) -> Result<(), Error> {
        head.writes = self.head.writes + 1;
        steps.insert(0, Step::Set(HEAD, head.encode(), Some(self.head_version)));
        self.head_version = match hold.transact(Duration::MAX, steps)? {
            Outcome::Done(version) => version.unwrap_or_default(),
            Outcome::Refused { cause, .. } => match hold.session.get(HEAD)? {
                Some((bytes, stat)) if bytes == head.encode() => stat.version,
                _ => {
                    return Err(hold
                        .session
                        .damaged(format!("something else has changed its log: {cause}")));
                }
            },
        };
        self.head = head;
        Ok(())
    }
}
