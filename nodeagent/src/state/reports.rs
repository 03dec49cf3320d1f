//! The starts, usage and ends that the manager is owed.
//!
//! An end is kept for a while after the manager has acknowledged it, since a manager that dies then
//! may not have passed it on. Every join sends again all that is kept.

use creel_wire::agent::Held;
use creel_wire::allocate::Completion;
use creel_wire::channel::Channel;
use creel_wire::frame::Kind;
use creel_wire::report::{Ended, Report, Started, Used};
use creel_wire::{AppId, ContainerId, Error, Usage};
use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

/// The most records of each kind in one report. With their notes they fit a frame.
const REPORT_RECORDS: usize = 4096;
/// How long an end is kept after it was sent, if it has been acknowledged by then.
const KEPT: Duration = Duration::from_secs(3);

/// Ends that were sent together.
#[derive(Debug)]
struct Batch {
    ends: usize,
    frame: u64,
    sent: Instant,
}

#[derive(Debug, Default)]
pub struct Reports {
    started: Vec<Started>,
    used: BTreeMap<u32, Usage>,
    ends: VecDeque<Held>,
    /// The oldest ends, which have been sent on this connection, and how many they are.
    batches: VecDeque<Batch>,
    sent: usize,
}

impl Reports {
    pub fn started(&mut self, container: ContainerId) {
        let (app, container) = (container.app.number.into(), container.number.0.into());
        self.started.push(Started { app, container });
    }

    pub fn used(&mut self, app: AppId, usage: Usage) {
        self.used.insert(app.number, usage);
    }

    pub fn ended(&mut self, held: Held) {
        self.ends.push_back(held);
    }

    /// Oldest first.
    pub fn ends(&self) -> impl DoubleEndedIterator<Item = &Held> {
        self.ends.iter()
    }

    /// Starts on a new connection, where the caller repeats the starts and the usage.
    pub fn rewind(&mut self) {
        *self = Self { ends: std::mem::take(&mut self.ends), ..Self::default() };
    }

    pub fn drop_oldest(&mut self, count: usize) {
        self.ends.drain(..count.min(self.ends.len()));
    }

    /// Drops the ends that need no longer be kept, and says how many.
    pub fn settle(&mut self, acknowledged: u64, now: Instant) -> usize {
        let is_old = |batch: &mut Batch| batch.frame <= acknowledged && batch.sent + KEPT <= now;
        let count = std::iter::from_fn(|| self.batches.pop_front_if(is_old)).map(|b| b.ends).sum();
        self.drop_oldest(count);
        self.sent -= count;
        count
    }

    /// Appends the frames of all that has not been sent.
    pub fn write(
        &mut self,
        channel: &mut Channel,
        out: &mut Vec<u8>,
        now: Instant,
    ) -> Result<(), Error> {
        while !self.started.is_empty() || !self.used.is_empty() || self.sent < self.ends.len() {
            let started =
                Vec::from_iter(self.started.drain(..self.started.len().min(REPORT_RECORDS)));
            let used = std::iter::from_fn(|| self.used.pop_first()).take(REPORT_RECORDS);
            let used: Vec<_> = used.map(used_record).collect();
            // No end may pass its start, or its usage.
            let is_last = self.started.is_empty() && self.used.is_empty();
            let ends = self.ends.range(self.sent..).take(if is_last { REPORT_RECORDS } else { 0 });
            let mut notes = Vec::new();
            let ended: Vec<_> = ends.map(|held| end_record(held, &mut notes)).collect();
            let report = Report { started: &started, used: &used, ended: &ended, notes: &notes };
            channel.send(out, Kind::Report, |out| report.write(out))?;
            if !ended.is_empty() {
                self.sent += ended.len();
                self.batches.push_back(Batch {
                    ends: ended.len(),
                    frame: channel.sent(),
                    sent: now,
                });
            }
        }
        Ok(())
    }
}

fn used_record((app, Usage { peak_bytes, cpu_micros }): (u32, Usage)) -> Used {
    Used { app: app.into(), peak_bytes: peak_bytes.into(), cpu_micros: cpu_micros.into() }
}

fn end_record(Held { container, exit, .. }: &Held, notes: &mut Vec<u8>) -> Ended {
    let exit = exit.as_ref().expect("only what has ended is owed");
    let completion = Completion::new(container.number, exit, notes);
    Ended { app: container.app.number.into(), completion }
}
