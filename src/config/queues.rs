//! The tree of queues: `[queues.research]`, and `[queues.research.vision]` beneath it.

use super::document::{Result, Setting, Table};
use super::origins::Origins;
use super::quota::{fraction, guarantee, quota};
use super::value;
use creel_manager::{Config, Order, QueueConfig, Section, UserConfig};
use std::collections::BTreeMap;

pub const ORDERS: [(&str, Order); 3] =
    [("drf", Order::Drf), ("fair", Order::Memory), ("fifo", Order::Fifo)];
const HEADING: &str = "a heading for each queue, such as [queues.research]";

pub fn read<'a>(
    section: &Setting<'a>,
    config: &mut Config,
    origins: &mut Origins<'a>,
) -> Result<()> {
    let mut reader = Reader { resources: &config.resources, origins, queues: Vec::new() };
    reader.queue("root".into(), section, section.table(HEADING)?);
    let mut queues = reader.queues;
    config.root = queues.remove(0);
    config.queues = queues;
    Ok(())
}

struct Reader<'r, 'a> {
    resources: &'r [String],
    origins: &'r mut Origins<'a>,
    queues: Vec<QueueConfig>,
}

impl<'a> Reader<'_, 'a> {
    /// The parser limits how deep tables nest, and so this recursion.
    fn queue(&mut self, path: String, heading: &Setting<'a>, mut table: Table<'a>) {
        let mut children: Vec<_> = table.rest.extract_if(.., |setting| is_queue(setting)).collect();
        self.origins.note(Section::Queue(path.clone()), heading, &table);
        let queue = self.settings(&path, table);
        self.queues.push(queue);
        // One that is given by its whole path must come after its parent.
        children.sort_by_key(|child| child.key.matches('.').count());
        for child in children {
            let read = child_path(&path, &child).and_then(|path| Ok((path, child.table(HEADING)?)));
            if let Some((path, table)) = child.source.accept(read) {
                self.queue(path, &child, table);
            }
        }
    }

    fn settings(&mut self, path: &str, mut table: Table<'a>) -> QueueConfig {
        let mut queue = QueueConfig::new(path);
        let resources = self.resources;
        let quota = |setting: &Setting| quota(setting, resources);
        table.read("weight", &mut queue.weight, weight);
        table.read("guarantee", &mut queue.guarantee, |setting| guarantee(setting, resources));
        table.read("maximum", &mut queue.maximum, quota);
        table.read("user_maximum", &mut queue.user_maximum, quota);
        table.read("max_container", &mut queue.max_container, quota);
        table.read("order", &mut queue.order, value::choice(&ORDERS));
        table.read("by_user", &mut queue.by_user, value::switch);
        table.read("preemptable", &mut queue.preemptable, value::switch);
        table.read("max_apps", &mut queue.max_apps, value::count::<u32>);
        table.read("max_running", &mut queue.max_running, value::count::<u32>);
        table.read("user_max_running", &mut queue.user_max_running, value::count::<u32>);
        table.read("masters_share", &mut queue.masters_share, |s| {
            fraction(s, r#"a share such as "10%""#)
        });
        table.read("default_priority", &mut queue.default_priority, priority);
        table.read("best_priority", &mut queue.best_priority, priority);
        table.read("default_time", &mut queue.default_time, value::duration);
        table.read("max_time", &mut queue.max_time, value::duration);
        table.read("labels", &mut queue.labels, value::names(r#"["ssd"]"#));
        table.read(
            "default_label",
            &mut queue.default_label,
            value::text(r#"a label such as "ssd""#),
        );
        table.read("submit", &mut queue.submit, value::acl);
        table.read("admin", &mut queue.admin, value::acl);
        table.read(
            "state",
            &mut queue.stopped,
            value::choice(&[("running", false), ("stopped", true)]),
        );
        table.read("users", &mut queue.users, |setting| users(setting, resources));
        table.read("template", &mut queue.template, |setting| {
            let table = setting.table(r#"settings such as { maximum = "10%" }"#)?;
            self.origins.note(Section::Template(path.into()), setting, &table);
            Ok(Box::new(self.settings(path, table)))
        });
        table.finish("setting of a queue");
        queue
    }
}

/// Tells a queue from a setting whose value is a table. YARN's users often call a queue `users` or
/// `admin`, so a heading with such a name is a queue unless it holds what only the setting can.
fn is_queue(setting: &Setting) -> bool {
    // An inline table is never one, or a misspelt quota would pass for a queue.
    let Some(table) = setting.value.as_table().filter(|_| !setting.is_assigned()) else {
        return false;
    };
    match setting.key {
        "guarantee" | "maximum" | "user_maximum" | "max_container" | "template" => false,
        "submit" | "admin" => !table.iter().any(|(key, value)| {
            ["users", "groups"].contains(&&**key.get_ref()) && !value.get_ref().is_table()
        }),
        "users" => setting.is_in_heading(),
        _ => true,
    }
}

fn child_path(parent: &str, child: &Setting) -> Result<String> {
    let problem = match child.key {
        "root" if parent == "root" => "every queue is beneath root already; write [queues.NAME]",
        whole if parent == "root" && whole.starts_with("root.") => return Ok(whole.into()),
        name if name.contains('.') => "a queue's name has no dot; to nest queues, drop the quotes",
        "users" if parent != "root" && !child.ends_heading() => {
            "for users' own terms write users = { alice = { weight = 2 } }; \
             for a queue of this name, first give it a heading of its own"
        }
        name => return Ok(format!("{parent}.{name}")),
    };
    Err(child.error(problem))
}

fn weight(setting: &Setting) -> Result<f64> {
    let number = |text: &str| text.trim().parse().map_err(|_| format!("{text:?} is not a number"));
    value::parsed("a number, such as 2", number)(setting)
}

fn priority(setting: &Setting) -> Result<i16> {
    const RANGE: &str = "a whole number from -32768 to 32767";
    let number = |text: &str| text.trim().parse().map_err(|_| format!("{text:?} is not {RANGE}"));
    value::parsed(RANGE, number)(setting)
}

fn users(setting: &Setting, resources: &[String]) -> Result<BTreeMap<String, UserConfig>> {
    const EXAMPLE: &str = r#"terms by user, such as { alice = { weight = 2, maximum = "20%" } }"#;
    let read = |user: &Setting| {
        let mut table = user.source.accept(user.table(EXAMPLE))?;
        let mut own = UserConfig::default();
        table.read("weight", &mut own.weight, weight);
        table.read("maximum", &mut own.maximum, |setting| quota(setting, resources));
        table.finish("setting of a user in a queue");
        Some((user.key.into(), own))
    };
    Ok(setting.table(EXAMPLE)?.rest.iter().filter_map(read).collect())
}
