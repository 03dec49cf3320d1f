//! The clock of a replay. It jumps to whatever is next: a submission, an event, or a shard's step.
//!
//! At one moment, containers end first, then jobs arrive, and then the engine steps.

mod containers;
mod gate;
mod jobs;

use super::meter::Meter;
use super::report::{self, Figures, Reason, Replayed, Setting};
use super::site::Site;
use super::trace::Micros;
use creel_engine::Output;
use creel_manager::queues::Queues;
use creel_manager::{Rule, is_in_word};
use indicatif::ProgressBar;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;
use std::time::Duration;

/// With nothing running and nothing to come, a job will never run once the engine has no timer
/// left, or this many have gone off to no effect.
const MAX_IDLE_TIMERS: u32 = 10_000;

/// Those of one moment happen in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    End(containers::BatchId),
    TimeUp { job: u32 },
    Ask { task: u32 },
}

struct Replay<'a> {
    site: Site<'a>,
    queues: Queues,
    /// What jobs ask for, by the trace's queues.
    queue_names: Vec<String>,
    task_ranges: Vec<Range<usize>>,
    now: Micros,
    events: BinaryHeap<Reverse<(Micros, Event)>>,
    /// By the trace's jobs; those that have been taken in and have not ended.
    jobs: Vec<Option<Box<jobs::Live>>>,
    unfinished: usize,
    /// By [`creel_engine::AppId::index`].
    job_of_app: Vec<u32>,
    gate: gate::Gate,
    running: containers::Running,
    meter: Meter,
    /// How many jobs never ran for each reason, and the first one's line.
    never_ran: BTreeMap<String, (u64, u32)>,
    bar: &'a ProgressBar,
}

pub fn run<'a>(
    mut site: Site<'a>,
    seed: Option<u64>,
    has_timelines: bool,
    bar: &'a ProgressBar,
) -> Replayed {
    let trace = site.trace;
    let mut order: Vec<_> = (0..trace.jobs.len() as u32).collect();
    if let Some(seed) = seed {
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
    }
    order.sort_by_key(|&job| trace.jobs[job as usize].submit);
    let start = trace.jobs[order[0] as usize].submit;
    let queue_names = queue_names(&mut site);
    let mut replay = Replay {
        queues: Queues::new(&site.config, &mut site.cluster),
        queue_names,
        task_ranges: trace.task_ranges().collect(),
        now: start,
        events: BinaryHeap::new(),
        jobs: trace.jobs.iter().map(|_| None).collect(),
        unfinished: 0,
        job_of_app: Vec::new(),
        gate: gate::Gate::default(),
        running: containers::Running::default(),
        meter: Meter::new(start, has_timelines),
        never_ran: trace.skipped.iter().map(|(&why, &count)| (why.into(), count)).collect(),
        site,
        bar,
    };
    let faults = replay.play(&order);
    replay.report(faults)
}

/// A configuration that says nothing of queues gets the trace's own, with equal weights.
fn queue_names(site: &mut Site) -> Vec<String> {
    let (config, names) = (&mut site.config, site.trace.queues.iter());
    if !(config.queues.is_empty() && config.rules.is_empty()) {
        return names.map(Into::into).collect();
    }
    config.rules.push(Rule { queue: Some("{requested}".into()), create: true, ..Rule::default() });
    names.map(as_path).collect()
}

/// Dots nest a queue only if each stands between two names.
fn as_path(name: &str) -> String {
    let nests = !name.split('.').any(str::is_empty);
    name.replace(|c: char| if c == '.' { !nests } else { !is_in_word(c) }, "_")
}

fn micros(time: Duration) -> Micros {
    time.as_micros().try_into().unwrap_or(Micros::MAX)
}

impl Replay<'_> {
    /// Plays the jobs to their end. Returns the faults in an audit after the last submission, when
    /// the engine has the most to show, and in one at the end.
    fn play(&mut self, order: &[u32]) -> Vec<String> {
        let (jobs, mut output) = (&self.site.trace.jobs, Output::default());
        let (mut arrivals, mut oldest) = (order.iter().copied().peekable(), 0);
        let (mut faults, mut idle_timers) = (None, 0);
        loop {
            while let Some(&Reverse((_, event))) = self.events.peek().filter(|e| e.0.0 <= self.now)
            {
                self.events.pop();
                match event {
                    Event::End(batch) => self.end_batch(batch),
                    Event::TimeUp { job } => self.time_up(job),
                    Event::Ask { task } => self.ask_first(task),
                }
            }
            while let Some(job) = arrivals.next_if(|&job| jobs[job as usize].submit <= self.now) {
                self.submit(job);
            }
            self.site.step(self.now, &mut output);
            self.take(&mut output);

            let arrival = arrivals.peek().map(|&job| jobs[job as usize].submit);
            let event = self.events.peek().map(|event| event.0.0).filter(|_| self.unfinished > 0);
            let step = self.site.next_step();
            if arrival.is_none() && step.is_none_or(|step| step > self.now) {
                faults.get_or_insert_with(|| self.site.audit(None));
            }
            let next = match arrival.into_iter().chain(event).min() {
                Some(next) => {
                    idle_timers = 0;
                    Some(step.map_or(next, |step| step.min(next)))
                }
                None => {
                    idle_timers += u32::from(step > Some(self.now));
                    step.filter(|_| idle_timers <= MAX_IDLE_TIMERS)
                }
            };
            match next {
                Some(next) if next > self.now => {
                    self.meter.advance(next, &self.queues, &self.site.cluster);
                    self.now = next;
                }
                Some(_) => {}
                None if self.unfinished == 0 => break,
                None => {
                    oldest += order[oldest..].iter().take_while(|&&job| !self.is_live(job)).count();
                    idle_timers = 0;
                    self.abandon(order[oldest]);
                }
            }
        }
        let overrun =
            (self.now == Micros::MAX).then(|| "the run outlasts the virtual clock".into());
        [faults.unwrap_or_default(), self.site.audit(Some(0)), Vec::from_iter(overrun)].concat()
    }

    fn after(&mut self, delay: Micros, event: Event) {
        self.events.push(Reverse((self.now.saturating_add(delay), event)));
    }

    fn report(self, faults: Vec<String>) -> Replayed {
        let reason = |(reason, (jobs, first_line))| Reason { jobs, first_line, reason };
        let mut reasons: Vec<_> = self.never_ran.into_iter().map(reason).collect();
        reasons.sort_by_key(|reason| (Reverse(reason.jobs), reason.first_line));
        let makespan = self.meter.makespan();
        let figures = |(path, tally)| (path, Figures::new(tally, makespan, &self.site));
        let mut queues = self.meter.by_queue(&self.queues).into_iter().map(figures);
        let (_, mut whole) = queues.next().expect("the root is first");
        let skipped: u64 = self.site.trace.skipped.values().map(|&(jobs, _)| jobs).sum();
        whole.jobs = self.jobs.len() as u64 + skipped;
        whole.never_ran = reasons.iter().map(|reason| reason.jobs).sum();
        Replayed {
            setting: Setting::of(&self.site),
            makespan_s: report::seconds(makespan),
            whole,
            queues: queues.map(|(queue, figures)| report::Queue { queue, figures }).collect(),
            reasons,
            audit: report::verdict(faults),
        }
    }
}
