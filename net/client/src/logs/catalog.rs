//! Every log that a reader knows of, and which bytes it reads next. No I/O.
//!
//! Reading goes in rounds of bounded size. A reader that does not follow takes whole logs in the
//! order of their names, wherever they are. One that follows takes them in turn as they grow.

use super::Chunk;
use super::log::{Log, Place};
use bytes::Bytes;
use creel_storage::archive::Record;
use creel_wire::logs::{LogInfo, LogName, MAX_FETCH_BYTES, MAX_FETCH_RANGES};
use hashbrown::HashMap;
use std::collections::VecDeque;
use std::ops::Range;

/// Some bytes to read in a round.
#[derive(Debug)]
pub struct Step {
    pub name: LogName,
    pub source: usize,
    pub range: Range<u64>,
    pub place: Place,
    /// What the place gave. Nothing, from a node that failed, leaves the range for a later round.
    pub bytes: Option<Bytes>,
    /// Where the log stood, since a file may be begun again while the round is out.
    position: u64,
}

#[derive(Debug, Default)]
pub struct Catalog {
    follow: bool,
    logs: HashMap<LogName, Log>,
    /// A bit for each stream that has been read to its end, so that a job of millions costs little.
    finished: HashMap<u64, u128>,
    queue: VecDeque<LogName>,
    /// Logs whose tails are to be found before any is read.
    searching: VecDeque<LogName>,
    /// Logs that cannot go on until their node is heard from, or given up.
    parked: Vec<LogName>,
    /// How far each source's logs have been received, since it was last told.
    pub taken: Vec<(usize, LogName, u64)>,
    /// Each source's logs of which something is lost, and why.
    pub losses: Vec<(usize, LogName, String)>,
}

impl Catalog {
    pub fn new(follow: bool) -> Self {
        Self { follow, ..Self::default() }
    }

    pub fn hear_node(&mut self, source: usize, info: LogInfo) {
        let (name, length, is_new) = (info.name.clone(), info.length, !self.holds(&info.name));
        // A new agent does not know what its predecessor was told.
        let taken = self.entry(source, &info).map_or(length, |log| {
            log.hear_node(info);
            log.position
        });
        self.taken.extend((is_new && taken > 0).then_some((source, name, taken)));
    }

    pub fn hear_archive(&mut self, source: usize, archive: usize, record: Record) {
        if let Some(log) = self.entry(source, &record.log) {
            log.hear_archive(archive, record);
        }
    }

    fn holds(&self, name: &LogName) -> bool {
        self.logs.get(name).is_some_and(|log| !log.info.held.is_empty())
    }

    /// The log that `info` is about, queued, unless it is finished.
    fn entry(&mut self, source: usize, info: &LogInfo) -> Option<&mut Log> {
        let name = &info.name;
        if bit(name).is_some_and(|(word, bit)| self.finished.get(&word).unwrap_or(&0) & bit != 0) {
            return None;
        }
        let new = || Log::new(source, LogInfo::new(name.clone()));
        let log = self.logs.entry(name.clone()).or_insert_with(new);
        if let (None, Some(why)) = (&log.info.loss, &info.loss) {
            self.losses.push((source, name.clone(), log.info.loss.insert(why.clone()).clone()));
        }
        if !std::mem::replace(&mut log.queued, true) {
            self.queue.push_back(name.clone());
        }
        Some(log)
    }

    pub fn lose_nodes(&mut self, is_lost: impl Fn(usize) -> bool) {
        let logs = self.logs.values_mut().filter(|log| is_lost(log.source));
        logs.for_each(|log| log.info.held.clear());
    }

    /// A node has been heard from, or given up.
    pub fn unpark(&mut self) {
        for name in std::mem::take(&mut self.parked) {
            self.enqueue(name);
        }
    }

    fn enqueue(&mut self, name: LogName) {
        if self.logs.get_mut(&name).is_some_and(|log| !std::mem::replace(&mut log.queued, true)) {
            self.queue.push_back(name);
        }
    }

    /// Every node has said what it has. What is heard of after this is read from its start.
    pub fn start(&mut self, tail: Option<u64>) {
        self.queue.make_contiguous().sort_unstable();
        if let Some(lines) = tail {
            self.logs.values_mut().for_each(|log| log.start_at_tail(lines));
            self.searching = self.queue.clone();
        }
    }

    /// Describes the logs, each with its source, in place of reading them.
    pub fn list(&mut self) -> Vec<(usize, LogInfo)> {
        let logs = self.queue.drain(..).map(|name| &self.logs[&name]);
        logs.map(|log| (log.source, log.describe())).collect()
    }

    /// The next round, which is empty if nothing can be read now. `is_known` says whether all that a
    /// source has is known, so that what is not among it is nowhere.
    pub fn plan(&mut self, is_known: impl Fn(usize) -> bool) -> Vec<Step> {
        let (mut steps, mut budget, mut searches) = (Vec::new(), MAX_FETCH_BYTES, false);
        while budget > 0 && steps.len() < MAX_FETCH_RANGES {
            let search = self.searching.pop_front();
            let is_search = search.is_some();
            let Some(name) = search.or_else(|| self.queue.pop_front_if(|_| !searches)) else {
                break;
            };
            let Some(log) = self.logs.get_mut(&name) else { continue };
            if is_search && !log.is_searching() {
                continue;
            }
            log.queued &= is_search;
            let (range, place) = log.next(budget);
            if place == Place::Nowhere && !range.is_empty() && !is_known(log.source) {
                self.parked.push(name);
                continue;
            }
            budget -= if place == Place::Nowhere { 0 } else { range.end - range.start };
            searches |= is_search;
            let has_more = !is_search && range.end < log.info.length;
            let (source, position) = (log.source, log.position);
            steps.push(Step { name, source, range, place, bytes: None, position });
            if has_more && !self.follow {
                break;
            }
        }
        steps
    }

    /// Takes in a round's bytes, and hands over those that come next.
    pub fn settle(&mut self, steps: Vec<Step>, mut deliver: impl FnMut(Chunk)) {
        let mut unfinished = Vec::new();
        for step in steps {
            let name = step.name.clone();
            let Some(log) = self.logs.get_mut(&name) else { continue };
            let (was_searching, in_turn) =
                (log.is_searching(), self.follow || unfinished.is_empty());
            let chunk = in_turn.then(|| apply(log, step, self.follow)).flatten();
            let last = chunk.as_ref().is_some_and(|chunk| chunk.last);
            let is_behind = !self.follow || log.info.ended || log.position < log.info.length;
            self.taken.extend(chunk.is_some().then(|| (log.source, name.clone(), log.position)));
            chunk.into_iter().for_each(&mut deliver);
            if last {
                self.finish(&name);
            } else if log.is_searching() {
                self.searching.push_back(name);
            } else if was_searching || self.follow {
                if is_behind {
                    self.enqueue(name);
                }
            } else if !std::mem::replace(&mut log.queued, true) {
                unfinished.push(name);
            }
        }
        unfinished.into_iter().rev().for_each(|name| self.queue.push_front(name));
    }

    /// A file has no bit, and so keeps its place at its end.
    fn finish(&mut self, name: &LogName) {
        if let Some((word, bit)) = bit(name) {
            *self.finished.entry(word).or_default() |= bit;
            self.logs.remove(name);
        }
    }
}

fn apply(log: &mut Log, step: Step, growing: bool) -> Option<Chunk> {
    let Step { mut range, place, bytes, position, .. } = step;
    if position != log.position || place == Place::Node && bytes.is_none() {
        return None;
    }
    if let Some(bytes) = &bytes
        && (bytes.len() as u64) < range.end - range.start
    {
        // The node has cut or deleted the rest since it listed it.
        let end = range.start + bytes.len() as u64;
        log.info.cut(&(end..range.end));
        if bytes.is_empty() || log.is_searching() {
            return None;
        }
        range.end = end;
    }
    log.advance(range, bytes, growing)
}

fn bit(name: &LogName) -> Option<(u64, u128)> {
    let number = name.container.0;
    Some((number / 64, 1 << (number % 64 * 2 + name.stream.index()? as u64)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use creel_wire::ContainerNumber;
    use creel_wire::logs::{Role, Stream};

    fn info(task: u64, length: u64, cut: Range<u64>) -> LogInfo {
        let (role, container) = (Role::Task(task), ContainerNumber(task));
        let name = LogName { role, container, stream: Stream::Stdout };
        let mut info = LogInfo { length, ended: true, ..LogInfo::new(name) };
        info.hold(0..length);
        info.cut(&cut);
        info
    }

    /// Reads logs that each hold `text`. Gives what came, with each cut's size in brackets, and how
    /// many bytes were fetched.
    fn read(catalog: &mut Catalog, text: &[u8]) -> (String, u64) {
        let (mut shown, mut fetched) = (String::new(), 0);
        while let mut steps = catalog.plan(|_| true)
            && !steps.is_empty()
        {
            for step in steps.iter_mut().filter(|step| step.place != Place::Nowhere) {
                let bytes = &text[step.range.start as usize..step.range.end as usize];
                fetched += bytes.len() as u64;
                step.bytes = Some(Bytes::copy_from_slice(bytes));
            }
            catalog.settle(steps, |chunk| {
                shown.extend((chunk.cut > 0).then(|| format!("[{}]", chunk.cut)));
                shown.push_str(str::from_utf8(&chunk.bytes).unwrap());
            });
        }
        (shown, fetched)
    }

    #[test]
    fn a_node_and_an_archive_that_overlap_give_each_byte_once() {
        let mut catalog = Catalog::new(false);
        catalog.hear_node(0, info(1, 10, 0..3));
        catalog.hear_archive(0, 0, Record { log: info(1, 6, 0..0), at: 0 });
        catalog.hear_node(1, info(0, 10, 2..8));
        catalog.start(None);
        assert_eq!(read(&mut catalog, b"0123456789").0, "01[6]890123456789");
        catalog.hear_node(0, info(1, 10, 0..0));
        assert_eq!(read(&mut catalog, b"0123456789").0, "");
    }

    #[test]
    fn a_tail_fetches_little_more_than_its_lines() {
        let text: String = (0..1_000_000).map(|line| format!("{line}\n")).collect();
        for (lines, length, tail) in [
            (2, text.len(), "999998\n999999\n"),
            (2, text.len() - 1, "999998\n999999"),
            (0, text.len(), ""),
            (9, 4, "0\n1\n"),
        ] {
            let mut catalog = Catalog::new(false);
            (0..2).for_each(|task| catalog.hear_node(0, info(task, length as u64, 0..0)));
            catalog.start(Some(lines));
            let (shown, fetched) = read(&mut catalog, text.as_bytes());
            assert!(shown == tail.repeat(2) && fetched < 10_000, "{shown:?}, {fetched}");
        }
    }
}
