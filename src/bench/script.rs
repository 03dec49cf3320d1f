//! The course of a run, for the engine and the wire alike: fill, warm up, and measure at each load.

use super::Args;
use super::demand::{Demand, Flow};
use super::report::Report;
use anyhow::Result;
use creel_engine::Traffic;
use std::time::Duration;

/// The rates of a curve, as parts of the highest.
const CURVE: [f64; 6] = [0.02, 0.1, 0.25, 0.5, 0.75, 0.9];

/// What passes demand to a scheduler.
pub trait Player<'a> {
    type Container: Copy;

    fn demands(&mut self) -> Vec<&mut Demand<'a, Self::Container>>;

    /// Plays rounds until every demand `is_done`, given the time so far. Returns that time.
    fn play(
        &mut self,
        is_done: impl Fn(&Demand<'a, Self::Container>, Duration) -> bool + Sync,
    ) -> Result<Duration>;

    /// What the shards have done so far, if they are in this process.
    fn traffic(&self) -> Option<Traffic> {
        None
    }

    fn fill(&mut self) -> Result<()> {
        self.play(|demand, _| demand.has_filled).map(drop)
    }

    fn warm_up(&mut self, args: &Args) -> Result<()> {
        self.play(|_, time| time >= args.warm_up()).map(drop)
    }

    fn measure(&mut self, args: &Args) -> Result<Report> {
        self.demands().into_iter().for_each(Demand::reset_meter);
        let before = self.traffic();
        // A short run on a busy machine could otherwise end before its first round.
        let time = self.play(|demand, time| time >= args.seconds && demand.meter.grants > 0)?;
        let report = Report::of_demand(args, self.demands(), time);
        Ok(match before.zip(self.traffic()) {
            Some((before, after)) => report.with_traffic(before, after),
            None => report,
        })
    }

    /// One report for each load.
    fn run(&mut self, args: &Args) -> Result<Vec<Report>> {
        self.fill()?;
        let (mut reports, mut rates) = (Vec::new(), args.rate.clone());
        if rates.is_empty() {
            self.warm_up(args)?;
            reports.push(self.measure(args)?);
            let part = |part: &f64| ((reports[0].asks_per_s as f64 * part) as u32).max(1);
            rates.extend(CURVE.iter().filter(|_| args.wants_curve()).map(part));
        }
        for rate in rates {
            self.demands().into_iter().for_each(|demand| demand.flow = Flow::Stopped);
            self.play(|demand, _| demand.pending == 0)?;
            self.demands().into_iter().for_each(|demand| demand.pace_at(rate));
            self.warm_up(args)?;
            reports.push(Report { offered_per_s: Some(rate), ..self.measure(args)? });
        }
        Ok(reports)
    }
}
