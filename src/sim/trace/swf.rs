//! The Standard Workload Format of the Parallel Workloads Archive: a line of numbers for each job.

use super::{Job, MAX_SECONDS, Origin, Task, Trace, micros};
use crate::sim::input::size::Amounts;
use anyhow::{Context, Result, ensure};
use creel_engine::MAX_AMOUNT;
use std::collections::HashMap;

const FIELDS: [&str; 18] = [
    "the job's number",
    "the submit time",
    "the wait",
    "the run time",
    "the processors allocated",
    "the CPU time",
    "the memory used",
    "the processors requested",
    "the time requested",
    "the memory requested",
    "the status",
    "the user",
    "the group",
    "the executable",
    "the queue",
    "the partition",
    "the preceding job",
    "the think time",
];
const SUBMIT: usize = 1;
const RUN_TIME: usize = 3;
const PROCESSORS: [usize; 2] = [4, 7];
/// In KiB for each processor.
const MEMORY: [usize; 2] = [9, 6];
const STATUS: usize = 10;
const USER: usize = 11;
const GROUP: usize = 12;
const QUEUE: usize = 14;

/// A job that was swapped out has a record of each part, beside the one of the whole.
const PARTS: [f64; 3] = [2.0, 3.0, 4.0];

struct Reader<'a> {
    trace: &'a mut Trace,
    /// From the header's comments.
    queue_names: HashMap<u64, String>,
    /// Each name's number, by field and value, to spare spelling it on every line.
    numbers: HashMap<(usize, u64), u32>,
}

pub fn parse(text: &str, trace: &mut Trace) -> Result<()> {
    let mut reader = Reader { trace, queue_names: HashMap::new(), numbers: HashMap::new() };
    for (line, text) in (1..).zip(text.lines().map(str::trim)) {
        match text.strip_prefix(';') {
            Some(comment) => drop(reader.comment(comment)),
            None if text.is_empty() => {}
            None => fields(text).and_then(|fields| reader.job(line, fields)).context(line)?,
        }
    }
    Ok(())
}

/// A line's numbers. A negative one is unknown, and any after the last are some tool's own.
fn fields(text: &str) -> Result<[Option<f64>; FIELDS.len()]> {
    let count = text.split_whitespace().count();
    ensure!(
        count >= FIELDS.len(),
        "a job is {} numbers with spaces between them, and this line has {count}; a comment starts with `;`",
        FIELDS.len()
    );
    let mut fields = [None; FIELDS.len()];
    for (place, word) in text.split_whitespace().take(FIELDS.len()).enumerate() {
        let number = word.parse::<f64>().ok().filter(|number| number.is_finite());
        let number = number.with_context(|| {
            format!("field {}, {}, is {word:?}, but must be a number", place + 1, FIELDS[place])
        })?;
        fields[place] = (number >= 0.0).then_some(number);
    }
    Ok(fields)
}

impl Reader<'_> {
    /// Comments are free text, so one that does not parse says nothing.
    fn comment(&mut self, comment: &str) -> Option<()> {
        let (key, value) = comment.split_once(':')?;
        let mut words = value.split_whitespace();
        let number = words.next()?.parse::<u32>().ok()?;
        match (key.trim().to_lowercase().as_str(), self.trace.origin) {
            ("maxprocs", _) | ("maxnodes", Origin::Unknown) if number > 0 => {
                self.trace.origin = Origin::Cores(number);
            }
            ("queue", _) => drop(self.queue_names.insert(number.into(), words.next()?.into())),
            _ => {}
        }
        Some(())
    }

    fn job(&mut self, line: u32, fields: [Option<f64>; FIELDS.len()]) -> Result<()> {
        let at_most = |place: usize, most: u64| {
            let (value, name) = (fields[place].unwrap_or(0.0), FIELDS[place]);
            ensure!(value <= most as f64, "field {}, {name}, is over {most}", place + 1);
            Ok(fields[place])
        };
        let first = |places: [usize; 2], most| {
            let place = places.into_iter().find(|&place| fields[place].is_some_and(|n| n > 0.0));
            place.map_or(Ok(None), |place| at_most(place, most))
        };
        if fields[STATUS].is_some_and(|status| PARTS.contains(&status)) {
            return Ok(());
        }
        let (submit, duration) = (at_most(SUBMIT, MAX_SECONDS)?, at_most(RUN_TIME, MAX_SECONDS)?);
        let (Some(submit), Some(duration), Some(processors)) =
            (submit.map(micros), duration.map(micros), first(PROCESSORS, u32::MAX.into())?)
        else {
            self.trace.skip("the log lacks its submit time, run time or processors", line);
            return Ok(());
        };
        ensure!(processors.fract() == 0.0, "{processors} is not a whole number of processors");
        let memory_kib = first(MEMORY, u64::from(MAX_AMOUNT) * 1024)?;
        let memory_mib = memory_kib.map(|kib| (kib / 1024.0).ceil() as u32);
        let [user, group, queue] =
            [USER, GROUP, QUEUE].map(|place| fields[place].map(|n| self.name(place, n as u64)));
        let user = user.unwrap_or_else(|| self.trace.user(None));
        let job = self.trace.add_job(Job { line, submit, user, group, queue, ..Job::default() });
        self.trace.add_task(Task {
            line,
            job,
            submit,
            duration,
            count: processors as u32,
            size: Amounts { memory_mib, millicores: 1000, milligpus: 0 },
            gang: processors > 1.0,
            ..Task::default()
        })
    }

    fn name(&mut self, place: usize, number: u64) -> u32 {
        let Trace { words, queues, .. } = self.trace;
        *self.numbers.entry((place, number)).or_insert_with(|| match place {
            USER => words.number(&format!("user{number}")),
            GROUP => words.number(&format!("group{number}")),
            _ => queues.number(self.queue_names.get(&number).unwrap_or(&format!("queue{number}"))),
        })
    }
}
