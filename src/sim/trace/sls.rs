//! The JSON of YARN's Scheduler Load Simulator: an object for each job. The defaults are YARN's.

use super::{Job, MAX_CONTAINERS, MAX_SECONDS, MAX_TASKS, Micros, Origin, Task, Trace};
use crate::sim::input::Unused;
use crate::sim::input::json::{Document, Object};
use crate::sim::input::size::Amounts;
use crate::sim::nodes::MAX_NODES;
use anyhow::{Context, Result};

const CONTAINER: Amounts = Amounts { memory_mib: Some(1024), millicores: 1000, milligpus: 0 };
const PRIORITY: u64 = 20;

pub fn parse(text: &str, trace: &mut Trace, unused: &mut Unused) -> Result<()> {
    trace.origin = Origin::Sls { nodes: 0, racks: 1 };
    Document::new(text).each_object(|mut object| {
        if let Some(nodes) = object.whole("num.nodes", 1, MAX_NODES.into())? {
            let racks = object.whole("num.racks", 1, MAX_NODES.into())?.unwrap_or(1);
            trace.origin = Origin::Sls { nodes: nodes as u32, racks: racks as u32 };
        }
        if object.has("rack") {
            return Err(object.error("this is a list of nodes; give it with --node-list"));
        }
        if !object.is_empty() {
            job(&mut object, trace, unused)?;
        }
        object.finish(&["am.type", "job.end.ms"], unused);
        Ok(())
    })
}

fn time(object: &mut Object, key: &str) -> Result<Option<Micros>> {
    Ok(object.whole(key, 0, MAX_SECONDS * 1000)?.map(|millis| millis * 1000))
}

fn job(object: &mut Object, trace: &mut Trace, unused: &mut Unused) -> Result<()> {
    let tasks = object.objects("job.tasks")?;
    let submit = time(object, "job.start.ms")?;
    let job = Job {
        line: object.line,
        submit: submit.ok_or_else(|| object.error("job.start.ms is missing"))?,
        user: trace.user(object.text("job.user")?.as_deref()),
        queue: object.text("job.queue.name")?.map(|name| trace.queues.number(&name)),
        name: object.text("job.id")?.map(|name| trace.words.number(&name)),
        ..Job::default()
    };
    let label = object.text("job.label.expression")?.map(|name| trace.labels.number(&name));
    let copies = object.whole("job.count", 1, MAX_TASKS as u64)?.unwrap_or(1);
    let tasks = tasks.into_iter().map(|object| task(object, job.submit, trace, unused));
    let tasks = tasks.collect::<Result<Vec<_>>>()?;
    if tasks.is_empty() {
        trace.skip("it has no task", job.line);
        return Ok(());
    }
    if copies * tasks.len() as u64 > MAX_TASKS as u64 {
        return Err(object.error(format!("a trace has at most {MAX_TASKS} tasks")));
    }
    for _ in 0..copies {
        let job = trace.add_job(job.clone());
        for task in &tasks {
            trace.add_task(Task { job, label, ..task.clone() }).context(task.line)?;
        }
    }
    Ok(())
}

fn task(mut object: Object, start: Micros, trace: &mut Trace, unused: &mut Unused) -> Result<Task> {
    let mut time = |key| time(&mut object, key);
    let given = time("container.duration.ms")?.or(time("duration.ms")?);
    let span = time("container.start.ms")?.zip(time("container.end.ms")?);
    let delay = time("container.request.delay")?.unwrap_or(0);
    let duration = match (given, span) {
        (Some(duration), _) => Ok(duration),
        (None, Some((start, end))) => {
            end.checked_sub(start).ok_or("the task ends before it starts")
        }
        (None, None) => Err("the task needs container.duration.ms, or a start and an end"),
    };
    let is_reduce = match object.text("container.type")?.map(|kind| kind.to_lowercase()).as_deref()
    {
        None | Some("map" | "stream") => false,
        Some("reduce") => true,
        Some(other) => {
            return Err(object.error(format!("container.type is {other:?}, not map or reduce")));
        }
    };
    let task = Task {
        line: object.line,
        submit: start + delay,
        duration: duration.map_err(|problem| object.error(problem))?,
        count: object.whole("count", 1, MAX_CONTAINERS)?.unwrap_or(1) as u32,
        size: object.amounts("container.", CONTAINER)?,
        is_reduce,
        priority: object.whole("container.priority", 0, i32::MAX as u64)?.unwrap_or(PRIORITY)
            as i32,
        host: object.text("container.host")?.map(|name| trace.hosts.number(&name)),
        ..Task::default()
    };
    object.finish(&["container.allocation.id"], unused);
    Ok(task)
}
