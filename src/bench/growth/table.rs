//! Timing one operation at both sizes in turn, and the table of all the times.

use crate::report::{print_list, print_pretty};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// An operation is repeated for about this long, within these bounds.
const BUDGET: Duration = Duration::from_millis(250);
const ROUNDS: RangeInclusive<usize> = 3..=25;

/// How much more there is to do at ten times the size.
#[derive(Clone, Copy)]
pub enum Work {
    Same = 1,
    Tenfold = 10,
}

#[derive(Serialize)]
struct Row {
    part: String,
    operation: String,
    interface: &'static str,
    usual_ms: f64,
    tenfold_ms: f64,
    ratio: f64,
    work: u8,
}

#[derive(Default)]
pub struct Table {
    /// That of the rows to come.
    pub part: String,
    rows: Vec<Row>,
}

impl Table {
    /// Adds the median times of `ask`. `check` gets each answer, and is not timed.
    pub fn time<S, T>(
        &mut self,
        (operation, interface, work): (&str, &'static str, Work),
        subjects: &mut [S; 2],
        mut ask: impl FnMut(&mut S) -> Result<T>,
        mut check: impl FnMut(&mut S, T) -> Result<()>,
    ) -> Result<()> {
        let (start, mut times) = (Instant::now(), [Vec::new(), Vec::new()]);
        for round in 1..=*ROUNDS.end() {
            for (subject, times) in subjects.iter_mut().zip(&mut times) {
                let asked = Instant::now();
                let answer = ask(subject);
                times.push(asked.elapsed());
                let checked = answer.and_then(|answer| check(subject, answer));
                checked.with_context(|| format!("{}: {operation} by {interface}", self.part))?;
            }
            if ROUNDS.contains(&round) && start.elapsed() > BUDGET {
                break;
            }
        }
        let [usual_ms, tenfold_ms] = times.map(|mut times| {
            times.sort_unstable();
            times[times.len() / 2].as_micros() as f64 / 1000.0
        });
        let (part, operation, work) = (self.part.clone(), operation.into(), work as u8);
        let ratio = (100.0 * tenfold_ms / usual_ms).round() / 100.0;
        self.rows.push(Row { part, operation, interface, usual_ms, tenfold_ms, ratio, work });
        Ok(())
    }

    pub fn print(self, json: bool) -> Result<()> {
        if json {
            return Ok(print_pretty(&self.rows)?);
        }
        let cells = self.rows.into_iter().map(|row| {
            let [usual, tenfold] = [row.usual_ms, row.tenfold_ms].map(|ms| format!("{ms:8.2} ms"));
            let (ratio, work) = (format!("{:5.1}", row.ratio), format!("{:4}", row.work));
            [row.part, row.operation, row.interface.into(), usual, tenfold, ratio, work]
        });
        Ok(print_list(["PART", "OPERATION", "BY", "USUAL", "TENFOLD", "RATIO", "WORK"], cells)?)
    }
}

/// Checks that an answer has `mark` in it so many times.
pub fn has(answer: &str, mark: &str, times: usize) -> Result<()> {
    let found = answer.matches(mark).count();
    ensure!(found == times, "{mark:?} comes {found} times, and not {times}, in {answer:.500}");
    Ok(())
}

pub fn same<T: PartialEq + std::fmt::Debug>(found: T, expected: T) -> Result<()> {
    ensure!(found == expected, "the answer is {found:?}, and not {expected:?}");
    Ok(())
}
