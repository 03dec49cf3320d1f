//! The configuration file, which `docs/configuration.md` describes.
//!
//! Every daemon reads and checks all of it, so one file can serve a whole cluster. Each error names
//! a file and a line. The rules of what can work are the manager's, and are only located here.

mod document;
mod queues;
mod text;
mod topology;
pub mod value;

pub use text::read_text;

use anyhow::{Context, Result, anyhow};
use creel_manager::ConfigError;
use creel_wire::units::{self, MAX_AMOUNT};
use document::{Setting, Source, Table};
use std::collections::HashMap;
use std::path::Path;

const MAX_FILE_MIB: u64 = 16;

/// The settings of both daemons.
#[derive(Debug)]
pub struct Settings {
    pub manager: creel_manager::Config,
    pub agent: creel_agent::Config,
    /// Whether the node's memory was given, rather than detected.
    pub memory_given: bool,
}

impl Settings {
    /// The defaults for a cluster in `dir` on this machine, changed by `file`.
    pub fn load(dir: &Path, file: Option<&Path>) -> Result<Self> {
        let agent = creel_agent::Config::detect(dir.into());
        let agent = agent.context("cannot detect this machine's resources")?;
        let manager = creel_manager::Config::new(dir.into());
        let mut settings = Self { manager, agent, memory_given: false };
        if let Some(path) = file {
            settings.read(Source { path, text: &read_text(path, MAX_FILE_MIB)? })?;
        }
        Ok(settings)
    }

    fn read(&mut self, source: Source) -> Result<()> {
        let document = source.parse()?;
        let mut top = Table::new(source, &document);
        let [manager, queues, agent] = ["manager", "queues", "agent"].map(|key| top.take(key));
        if let Some(stray) = top.rest.iter().find(|setting| setting.is_assigned()) {
            return Err(stray.error("a setting goes under [manager], [agent] or [queues.NAME]"));
        }
        top.finish("section")?;
        let mut origins = Origins::default();
        if let Some(section) = &manager {
            let table = section.table("[manager] on a line of its own")?;
            origins.note(None, section, &table);
            self.read_manager(table)?;
        }
        if let Some(section) = &queues {
            queues::read(section, &mut self.manager, &mut origins)?;
        }
        self.manager.check().map_err(|mut errors| origins.locate(errors.0.remove(0)))?;
        if let Some(section) = &agent {
            self.read_agent(section.table("[agent] on a line of its own")?, manager.is_some())?;
        }
        Ok(())
    }

    fn read_manager(&mut self, mut table: Table) -> Result<()> {
        const ADDRESS: &str = r#"an address and port, such as "127.0.0.1:8030""#;
        let config = &mut self.manager;
        let address = |text: &str| {
            text.parse::<std::net::SocketAddr>().map_err(|_| format!("{text:?} is not {ADDRESS}"))
        };
        table.read("listen", &mut config.listen, value::parsed(ADDRESS, address))?;
        table.read("shards", &mut config.shards, value::count::<usize>)?;
        table.read("resources", &mut config.resources, resource_names)?;
        table.read("max_attempts", &mut config.max_attempts, value::count::<u16>)?;
        table.read("max_apps", &mut config.max_apps, value::count::<usize>)?;
        table.read("max_finished_apps", &mut config.max_finished_apps, value::count::<usize>)?;
        for (key, time) in [
            ("locality_delay", &mut config.locality_delay),
            ("heartbeat", &mut config.heartbeat),
            ("node_expiry", &mut config.node_expiry),
            ("master_expiry", &mut config.master_expiry),
            ("container_expiry", &mut config.container_expiry),
        ] {
            table.read(key, time, value::duration)?;
        }
        match (table.take("topology_file"), table.take("topology_script")) {
            (Some(_), Some(script)) => {
                return Err(script.error("topology_file is set too; keep one"));
            }
            (Some(file), None) => config.topology = topology::table(&file)?,
            (None, Some(script)) => config.topology = topology::script(&script)?,
            (None, None) => {}
        }
        table.finish("setting of [manager]")
    }

    fn read_agent(&mut self, mut table: Table, has_manager: bool) -> Result<()> {
        let config = &mut self.agent;
        self.memory_given = table.rest.iter().any(|setting| setting.key == "mem");
        table.read(
            "name",
            &mut config.name,
            value::parsed("a name in quotes", value::node_name),
        )?;
        table.read("rack", &mut config.rack, value::parsed(r#""/rack1""#, value::rack))?;
        table.read(
            "cpus",
            &mut config.millicores,
            value::parsed(value::CORES, value::node_cores),
        )?;
        table.read(
            "mem",
            &mut config.memory_mib,
            value::parsed(value::MEMORY, value::node_memory),
        )?;
        // A file for agents alone cannot know the cluster's resources, which the join then checks.
        let known = has_manager.then_some(&self.manager.resources[..]);
        table.read("resources", &mut config.resources, |setting| offers(setting, known))?;
        table.read("grace", &mut config.grace, value::duration)?;
        table.read("keeper_idle", &mut config.keeper_idle, value::duration)?;
        let size = value::parsed(value::MEMORY, units::parse_memory);
        table.read("max_output", &mut config.max_output_mib, |setting| match size(setting)? {
            0 => Err(setting.error("no task could write anything; give more than 0")),
            mib => Ok(mib),
        })?;
        table.finish("setting of [agent]")
    }
}

fn resource_names(setting: &Setting) -> Result<Vec<String>> {
    const EXAMPLE: &str = r#"a list of names, such as ["gpu"]"#;
    let name = |item: Setting| match item.string(EXAMPLE)? {
        name @ ("mem" | "cpus") => Err(item.error(format!("{name} already counts; remove it"))),
        name => Ok(name.to_owned()),
    };
    setting.list(EXAMPLE)?.map(name).collect()
}

fn offers(setting: &Setting, known: Option<&[String]>) -> Result<Vec<(String, u32)>> {
    let offer = |offer: &Setting| {
        if known.is_some_and(|known| !known.iter().any(|name| name == offer.key)) {
            return Err(offer.error("unknown resource; add it to `resources` under [manager]"));
        }
        match value::count(offer)? {
            amount @ ..=MAX_AMOUNT => Ok((offer.key.to_owned(), amount)),
            _ => Err(offer.error(format!("a node can have at most {MAX_AMOUNT}"))),
        }
    };
    setting.table("amounts by name, such as { gpu = 2 }")?.rest.iter().map(offer).collect()
}

/// Where the manager's settings were written: a heading and its keys, by queue.
#[derive(Default)]
struct Origins<'a>(HashMap<Option<String>, (Setting<'a>, Vec<Setting<'a>>)>);

impl<'a> Origins<'a> {
    fn note(&mut self, queue: Option<&str>, heading: &Setting<'a>, table: &Table<'a>) {
        self.0.insert(queue.map(String::from), (*heading, table.rest.clone()));
    }

    fn locate(&self, error: ConfigError) -> anyhow::Error {
        let queue = match &error.section {
            creel_manager::Section::Queue(path) => Some(path.clone()),
            _ => None,
        };
        let Some((heading, settings)) = self.0.get(&queue) else { return anyhow!(error) };
        match settings.iter().find(|setting| setting.key == error.key) {
            Some(setting) => setting.error(error.message),
            None if error.key == "path" => heading.error(error.message),
            // A default that does not suit what was written.
            None => heading.error(format!("{}: {}", error.key, error.message)),
        }
    }
}
