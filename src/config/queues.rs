//! The tree of queues: `[queues.research]`, and `[queues.research.vision]` beneath it.

use super::document::{Setting, Table};
use super::{Origins, value};
use anyhow::Result;
use creel_manager::{Config, Guarantee, QueueConfig, Quota};
use creel_wire::{Size, units};

const QUOTA: &str = r#"a share such as "25%", or amounts such as { cpus = 8, mem = "32G" }"#;

pub fn read<'a>(
    section: &Setting<'a>,
    config: &mut Config,
    origins: &mut Origins<'a>,
) -> Result<()> {
    let queues = section.table("a heading for each queue, such as [queues.research]")?.rest;
    if let Some(root) = queues.iter().find(|queue| queue.key == "root") {
        return Err(root.error("every queue is beneath root already; write [queues.NAME]"));
    }
    queues.iter().try_for_each(|queue| read_queue("root", queue, config, origins))
}

/// The parser limits how deep tables nest, and so this recursion.
fn read_queue<'a>(
    parent: &str,
    heading: &Setting<'a>,
    config: &mut Config,
    origins: &mut Origins<'a>,
) -> Result<()> {
    let mut table = heading.table("it under a queue's heading, such as [queues.research]")?;
    if heading.key.contains('.') {
        return Err(heading.error("a queue's name has no dot; to nest queues, drop the quotes"));
    }
    let mut queue = QueueConfig::new(format!("{parent}.{}", heading.key));
    let path = queue.path.clone();
    origins.note(Some(&path), heading, &table);
    let number = |text: &str| text.parse::<f64>().map_err(|_| format!("{text:?} is not a number"));
    table.read("weight", &mut queue.weight, value::parsed("a number, such as 2", number))?;
    let quota = |setting: &Setting| quota(setting, &config.resources);
    table.read("guarantee", &mut queue.guarantee, |s| quota(s).map(Guarantee::Fixed))?;
    table.read("maximum", &mut queue.maximum, quota)?;
    table.read("user_maximum", &mut queue.user_maximum, quota)?;
    config.queues.push(queue);
    // An inline table is left out, or a misspelt quota would pass for a queue.
    let is_queue = |setting: &mut Setting| setting.value.is_table() && !setting.is_assigned();
    let children: Vec<_> = table.rest.extract_if(.., is_queue).collect();
    table.finish("setting of a queue")?;
    children.iter().try_for_each(|child| read_queue(&path, child, config, origins))
}

fn quota(setting: &Setting, resources: &[String]) -> Result<Quota> {
    if let Ok(table) = setting.table(QUOTA) {
        if table.rest.is_empty() {
            return Err(setting.error(format!("it is empty; write {QUOTA}")));
        }
        return amounts(table, resources);
    }
    let text = setting.scalar(QUOTA)?;
    let percent = text.trim().strip_suffix('%').and_then(|n| n.trim().parse::<f64>().ok());
    let percent = percent.ok_or_else(|| setting.error(format!("{text:?} is not {QUOTA}")))?;
    Ok(Quota::Fraction(percent / 100.0))
}

fn amounts<'a>(mut table: Table<'a>, resources: &'a [String]) -> Result<Quota> {
    let mut amounts = [None; Size::RESOURCES];
    let [memory, cores, named @ ..] = &mut amounts;
    table.read("mem", memory, value::parsed(value::MEMORY, units::parse_memory))?;
    table.read("cpus", cores, value::parsed(value::CORES, units::parse_cores))?;
    for (name, amount) in resources.iter().zip(named) {
        table.read(name, amount, value::count::<u64>)?;
    }
    table.finish("resource (others need a place in the manager's `resources`)")?;
    Ok(Quota::Amounts(amounts))
}
