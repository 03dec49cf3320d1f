//! The workload with and without viewers, by turns, and how long the viewers wait.

use super::masters::Masters;
use super::views::{POLLED, TIMED, Target, View};
use crate::bench::Args;
use crate::bench::report::{Answers, Report, rounded};
use crate::bench::script::Player;
use anyhow::{Context, Result};
use creel_client::Client;
use creel_wire::metrics::GetTotals;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

/// As often as an open page asks.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How many times the rate is measured each way, and each view is timed at least.
const ROUNDS: usize = 5;

struct Audience<'a> {
    target: Target<'a>,
    is_watching: AtomicBool,
    times: Mutex<Vec<(&'static str, Duration)>>,
}

fn median(mut numbers: Vec<f64>) -> f64 {
    numbers.sort_by(f64::total_cmp);
    numbers[numbers.len() / 2]
}

impl Audience<'_> {
    fn time(&self, (name, view): &(&'static str, View)) -> Result<()> {
        let start = Instant::now();
        self.target.look(view).with_context(|| format!("cannot look at `{name}`"))?;
        let time = start.elapsed();
        self.times.lock().expect("nothing panics with it").push((name, time));
        Ok(())
    }

    /// One viewer, who goes on to the next view at each poll. Viewers are spread over the interval.
    fn poll(&self, (viewer, of): (u16, u16), end: mpsc::Receiver<()>) -> Result<()> {
        let mut due = Instant::now() + POLL_INTERVAL * u32::from(viewer) / u32::from(of);
        for view in POLLED.iter().cycle().skip(viewer.into()) {
            let pause = due.saturating_duration_since(Instant::now());
            if end.recv_timeout(pause) != Err(mpsc::RecvTimeoutError::Timeout) {
                break;
            }
            if self.is_watching.load(Relaxed) {
                self.time(view)?;
            }
            due = Instant::now().max(due + POLL_INTERVAL);
        }
        Ok(())
    }

    /// The first report without viewers, with the medians of all the rounds.
    fn compare(&self, masters: &mut Masters, args: &Args) -> Result<Report> {
        let mut pairs = Vec::new();
        for round in 0..ROUNDS {
            let mut pair = <[Report; 2]>::default();
            // Each way is first in turn, so that a drift favours neither.
            for is_watching in [round % 2 == 1, round % 2 == 0] {
                self.is_watching.store(is_watching, Relaxed);
                pair[usize::from(is_watching)] = masters.measure(args)?;
            }
            pairs.push(pair);
        }
        let over = |figure: fn([f64; 2]) -> f64| {
            let rates = pairs.iter().map(|pair| pair.each_ref().map(|it| it.asks_per_s as f64));
            median(rates.map(figure).collect())
        };
        let (alone, viewed) = (over(|[alone, _]| alone) as u64, over(|[_, viewed]| viewed) as u64);
        let loss = rounded(over(|[alone, viewed]| 1.0 - viewed / alone));
        let [first, _] = pairs.swap_remove(0);
        Ok(Report {
            asks_per_s: alone,
            viewed_asks_per_s: Some(viewed),
            viewed_loss: Some(loss),
            ..first
        })
    }

    /// Times every view, with the workload and the viewers going on.
    fn time_all(&self, masters: &mut Masters) -> Result<()> {
        self.is_watching.store(true, Relaxed);
        std::thread::scope(|scope| {
            let mut views = (0..ROUNDS).flat_map(|_| POLLED.iter().chain(&TIMED));
            let timer = scope.spawn(move || views.try_for_each(|view| self.time(view)));
            masters.play(|_, _| timer.is_finished())?;
            timer.join().expect("it does not panic")
        })
    }

    fn answers(&self) -> Vec<Answers> {
        let times = self.times.lock().expect("nothing panics with it");
        let answers = |(view, _): &(&str, View)| {
            let own = times.iter().filter(|(name, _)| name == view);
            let ms = Vec::from_iter(own.map(|(_, time)| (time.as_secs_f64() * 1e4).round() / 10.0));
            let (count, longest_ms) = (ms.len(), ms.iter().copied().fold(0.0, f64::max));
            Answers { view: view.to_string(), count, median_ms: median(ms), longest_ms }
        };
        POLLED.iter().chain(&TIMED).map(answers).collect()
    }
}

pub fn compare(
    dir: &Path,
    client: &mut Client,
    masters: &mut Masters,
    viewers: u16,
    args: &Args,
) -> Result<Report> {
    let (is_watching, times) = Default::default();
    let audience = &Audience { target: Target::new(dir, client)?, is_watching, times };
    masters.fill()?;
    masters.warm_up(args)?;
    let report = std::thread::scope(|scope| {
        let viewer = |viewer| {
            let (stay, end) = mpsc::channel();
            (stay, scope.spawn(move || audience.poll((viewer, viewers), end)))
        };
        let (stays, threads): (Vec<_>, Vec<_>) = (0..viewers).map(viewer).unzip();
        let report = audience.compare(masters, args)?;
        audience.time_all(masters)?;
        drop(stays);
        threads.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))?;
        anyhow::Ok(report)
    })?;
    let apps = client.call(GetTotals {})?.apps.values().sum();
    Ok(Report {
        apps: Some(apps),
        viewers: Some(viewers),
        answers: Some(audience.answers()),
        ..report
    })
}
