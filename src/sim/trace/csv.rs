//! A table with a row for each task. Beside plain names, it has those of Alibaba's traces.

use super::{Job, MAX_CONTAINERS, MAX_SECONDS, Micros, SECOND, Task, Times, Trace, micros};
use crate::config::value;
use crate::sim::input::Unused;
use crate::sim::input::size::{CPUS, GPU_PART, GPUS, MEMORY, SizeColumns};
use crate::sim::input::table::{Column, Names, Row, Table};
use crate::sim::nodes::STANDARD_MIB;
use anyhow::{Context, Result, ensure};
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use std::collections::HashMap;
use std::ops::Range;

const SUBMIT: Names = &["submit", "submit_time", "submit_s", "submit_time_s", "creation_time"];
const DURATION: Names = &["duration", "duration_s", "runtime", "run_time", "elapsed"];
const START: Names = &["start", "start_time", "scheduled_time"];
const END: Names = &["end", "end_time", "deletion_time"];
const COUNT: Names = &["count", "instances_num"];
const JOB: Names = &["job", "job_id"];
const NAME: Names = &["name"];
const USER: Names = &["user"];
const GROUP: Names = &["group"];
const QUEUE: Names = &["queue"];
const PRIORITY: Names = &["priority"];
const GANG: Names = &["gang"];
const LABEL: Names = &["label"];
const MODELS: Names = &["gpu_model", "gpu_spec"];
const HOST: Names = &["host"];
const KNOWN: &[Names] = &[
    SUBMIT, DURATION, CPUS, MEMORY, GPUS, COUNT, JOB, NAME, USER, GROUP, QUEUE, PRIORITY, GANG,
    LABEL, MODELS, HOST, START, END, GPU_PART,
];

/// The years 2000 to 2049, as a spreadsheet counts days.
const SPREADSHEET_DAYS: Range<Micros> = 36_526 * SECOND..54_789 * SECOND;

pub fn parse(text: &str, times: Times, trace: &mut Trace, unused: &mut Unused) -> Result<()> {
    let table = Table::new(text, KNOWN, unused)?;
    let (mut clock, mut size) = (Clock::find(&table, times)?, SizeColumns::find(&table)?);
    let [count, id, name, user, group, queue, priority, gang, label, models, host] =
        [COUNT, JOB, NAME, USER, GROUP, QUEUE, PRIORITY, GANG, LABEL, MODELS, HOST]
            .map(|names| table.column(names));
    let (count, id, name, user, group, queue) = (count?, id?, name?, user?, group?, queue?);
    let (priority, gang, label, models, host) = (priority?, gang?, label?, models?, host?);
    // Alibaba's batch trace, which this column marks, gives memory as a fraction of a machine.
    size.whole_mib = count.filter(|count| count.name == "instances_num").map(|_| STANDARD_MIB);

    let mut jobs = HashMap::new();
    table.each_row(|row| {
        let (line, (submit, duration)) = (row.line, clock.read(row)?);
        let priority = row.filled(priority).map(|c| row.whole(c, i16::MIN.into(), i16::MAX.into()));
        let job = Job {
            line,
            submit,
            user: trace.user(row.text(user)),
            group: row.text(group).map(|name| trace.words.number(name)),
            queue: row.text(queue).map(|name| trace.queues.number(name)),
            name: row.text(name).map(|name| trace.words.number(name)),
            priority: priority.transpose()?.map(|priority| priority as i16),
        };
        let job = match id.map(|id| row.cell(id)) {
            None => trace.add_job(job),
            Some(id) => join(trace, &mut jobs, id, job)?,
        };
        let count = count.map_or(Ok(1), |count| row.whole(count, 1, MAX_CONTAINERS as i64))?;
        let task = Task {
            line,
            job,
            submit,
            duration,
            count: count as u32,
            size: size.read(row)?,
            gang: row.filled(gang).map_or(Ok(false), |gang| yes_or_no(row, gang))?,
            label: row.text(label).map(|name| trace.labels.number(name)),
            models: row.text(models).map(|names| trace.models.number(names)),
            host: row.text(host).map(|name| trace.hosts.number(name)),
            ..Task::default()
        };
        trace.add_task(task)
    })?;
    let is_in_seconds = clock.submit.is_none_or(|submit| submit.name.ends_with("_s"));
    ensure!(
        is_in_seconds || clock.has_dates == Some(true) || !may_be_days(&trace.tasks),
        "{}: the submit times could be seconds or a spreadsheet's days; name the column submit_s, \
         or format its cells as 2024-01-31 13:00:00",
        table.line
    );
    Ok(())
}

/// A date in a cell that has lost its format is saved as a number such as 45322.5.
fn may_be_days(tasks: &[Task]) -> bool {
    tasks.iter().all(|task| SPREADSHEET_DAYS.contains(&task.submit))
        && tasks.iter().any(|task| !task.submit.is_multiple_of(SECOND))
}

/// Rows with one id are one job, which is submitted with the earliest of them.
fn join(trace: &mut Trace, jobs: &mut HashMap<String, u32>, id: &str, row: Job) -> Result<u32> {
    ensure!(!id.is_empty(), "the job's id is empty");
    let number = *jobs.entry(id.into()).or_insert_with(|| trace.add_job(row.clone()));
    let job = &mut trace.jobs[number as usize];
    let terms = |job: &Job| (job.user, job.group, job.queue, job.priority);
    ensure!(
        terms(job) == terms(&row),
        "job {id:?} has another user, group, queue or priority on line {}",
        job.line
    );
    job.submit = job.submit.min(row.submit);
    Ok(number)
}

fn yes_or_no(row: &Row, column: Column) -> Result<bool> {
    match row.cell(column).to_lowercase().as_str() {
        "true" | "yes" | "y" | "1" => Ok(true),
        "false" | "no" | "n" | "0" => Ok(false),
        _ => Err(row.refuse(column, "true or false")),
    }
}

/// The columns that give times. Those that the caller does not need are not read.
#[derive(Default)]
struct Clock {
    submit: Option<Column>,
    duration: Option<Column>,
    start: Option<Column>,
    end: Option<Column>,
    /// Whether moments are dates or seconds, once one has shown it.
    has_dates: Option<bool>,
}

impl Clock {
    fn find(table: &Table, times: Times) -> Result<Self> {
        let mut clock = Self::default();
        if times >= Times::Submit {
            clock.submit = Some(table.required(SUBMIT)?);
        }
        if times >= Times::SubmitAndDuration {
            match (table.column(DURATION)?, table.column(END)?) {
                (None, Some(end)) => (clock.start, clock.end) = (table.column(START)?, Some(end)),
                _ => clock.duration = Some(table.required(DURATION)?),
            }
        }
        Ok(clock)
    }

    /// When a row is submitted, and how long it runs.
    fn read(&mut self, row: &Row) -> Result<(Micros, Micros)> {
        let submit = self.submit.map_or(Ok(0), |submit| self.moment(row, submit))?;
        let Some(end) = self.end else {
            return Ok((submit, self.duration.map_or(Ok(0), |duration| length(row, duration))?));
        };
        let start = row.filled(self.start).map_or(Ok(submit), |start| self.moment(row, start))?;
        let duration = self.moment(row, end)?.checked_sub(start);
        Ok((submit, duration.context("the task ends before it starts")?))
    }

    fn moment(&mut self, row: &Row, column: Column) -> Result<Micros> {
        let cell = row.cell(column);
        let is_date = cell.contains(['/', ':']) || cell.matches('-').count() > 1;
        if *self.has_dates.get_or_insert(is_date) != is_date {
            return Err(row.refuse(column, "like the times before it: all dates, or all seconds"));
        }
        if !is_date {
            return row.number(column, MAX_SECONDS as f64).map(micros);
        }
        let in_utc = |_| Offset::UTC.to_timestamp(cell.parse::<DateTime>()?);
        let date = cell.parse::<Timestamp>().or_else(in_utc).ok();
        date.and_then(|date| in_range(date.as_microsecond()))
            .ok_or_else(|| row.refuse(column, "seconds, or a date such as 2024-01-31 13:00:00"))
    }
}

fn length(row: &Row, column: Column) -> Result<Micros> {
    let text = row.decimal(column)?;
    if text.parse::<f64>().is_ok() {
        return row.number(column, MAX_SECONDS as f64).map(micros);
    }
    let length = value::time(&text).ok();
    length
        .and_then(|length| in_range(length.as_micros()))
        .ok_or_else(|| row.refuse(column, "seconds, or a time such as 90s, 2h or 01:30:00"))
}

fn in_range(micros: impl TryInto<Micros>) -> Option<Micros> {
    micros.try_into().ok().filter(|&micros| micros <= MAX_SECONDS * SECOND)
}
