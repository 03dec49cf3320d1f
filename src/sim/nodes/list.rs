//! Reading a list of nodes.

use super::{DEFAULT_RACK, MAX_NODES, Node, SLS_NODE, rack_path};
use crate::sim::input::json::Document;
use crate::sim::input::size::{CPUS, GPUS, MEMORY, SizeColumns};
use crate::sim::input::table::{Names, Table};
use crate::sim::input::{self, Format, Unused};
use anyhow::{Context, Result, bail, ensure};
use creel_engine::{DEVICE, MAX_DEVICES};
use std::collections::HashMap;
use std::path::Path;

const NAME: Names = &["name", "node", "host", "hostname", "sn"];
const RACK: Names = &["rack"];
const LABEL: Names = &["label"];
const MODEL: Names = &["gpu_model", "model"];
const COUNT: Names = &["count"];

#[derive(Default)]
struct List {
    nodes: Vec<Node>,
    /// The line that gives each name.
    lines: HashMap<String, u32>,
}

pub fn read(path: &Path) -> Result<Vec<Node>> {
    input::read(path, |text, unused| {
        let mut list = List::default();
        match Format::of(path) {
            Some(Format::Sls) => list.topology(text, unused),
            _ => list.table(text, unused),
        }?;
        ensure!(!list.nodes.is_empty(), "1: the file has no node");
        Ok(list.nodes)
    })
}

impl List {
    fn table(&mut self, text: &str, unused: &mut Unused) -> Result<()> {
        let known = [NAME, CPUS, MEMORY, GPUS, MODEL, RACK, LABEL, COUNT];
        let table = Table::new(text, &known, unused)?;
        table.required(CPUS).and(table.required(MEMORY))?;
        let (size, count) = (SizeColumns::find(&table)?, table.column(COUNT)?);
        let (name, rack) = (table.column(NAME)?, table.column(RACK)?);
        let (label, model) = (table.column(LABEL)?, table.column(MODEL)?);
        table.each_row(|row| {
            let node = Node {
                name: row.text(name).map(Into::into),
                rack: rack_path(row.text(rack).unwrap_or(DEFAULT_RACK)),
                size: size.read(row)?,
                label: row.text(label).map(Into::into),
                lent: false,
                model: row.text(model).map(Into::into),
            };
            match row.filled(count).map_or(Ok(1), |count| row.whole(count, 0, MAX_NODES.into()))? {
                1 => self.add(node, row.line),
                count => (1..=count).try_for_each(|number| {
                    let name = node.name.as_ref().map(|name| format!("{name}{number}"));
                    self.add(Node { name, ..node.clone() }, row.line)
                }),
            }
        })
    }

    fn topology(&mut self, text: &str, unused: &mut Unused) -> Result<()> {
        Document::new(text).each_object(|mut object| {
            let rack = rack_path(object.text("rack")?.as_deref().unwrap_or(DEFAULT_RACK));
            for mut entry in object.objects("nodes")? {
                let (name, size) = (entry.text("node")?, entry.amounts("", SLS_NODE)?);
                let labels = entry.text("labels")?.unwrap_or_default().replace(' ', "");
                let mut labels = labels.split(',').filter(|label| !label.is_empty());
                let (label, lent) = labels.next().map(exclusivity).unzip();
                unused.extend(labels.next().map(|_| "labels after a node's first".into()));
                let (rack, lent) = (rack.clone(), lent.unwrap_or(false));
                let node = Node { name, rack, size, label, lent, model: None };
                self.add(node, entry.line).context(entry.line)?;
                entry.finish(&[], unused);
            }
            object.finish(&[], unused);
            Ok(())
        })
    }

    fn add(&mut self, node: Node, line: u32) -> Result<()> {
        ensure!(self.nodes.len() < MAX_NODES as usize, "a list has at most {MAX_NODES} nodes");
        let size = node.size;
        ensure!(size.millicores > 0 && size.memory_mib > Some(0), "a node needs CPU and memory");
        ensure!(
            size.milligpus.is_multiple_of(DEVICE) && size.milligpus <= MAX_DEVICES * DEVICE,
            "a node has a whole number of GPUs, up to {MAX_DEVICES}"
        );
        if let Some(name) = &node.name
            && let Some(first) = self.lines.insert(name.clone(), line)
        {
            bail!("node {name:?} is also on line {first}");
        }
        self.nodes.push(node);
        Ok(())
    }
}

/// The name in `ssd(exclusive=false)`, and whether the label is lent.
fn exclusivity(label: &str) -> (String, bool) {
    let (name, option) = label.split_once('(').unwrap_or((label, ""));
    (name.into(), option.eq_ignore_ascii_case("exclusive=false)"))
}
