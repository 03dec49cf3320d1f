//! `creel import`: YARN's configuration as Creel's, which `docs/migration.md` describes.
//!
//! Every key and element read is a [`Setting`] in one ledger, and ends with a verdict. What is
//! printed has passed the validator that the daemons use; otherwise nothing is.

mod access;
mod capacity;
mod catalogue;
mod draft;
mod fair;
mod kerberos;
mod node_lists;
mod properties;
mod proxies;
mod quota;
mod report;
mod rules;
mod scheduler;
mod setting;
mod site;
mod sources;
mod standby;
#[cfg(test)]
mod tests;
pub mod xml;

pub use properties::read_properties;

use crate::config::{MAX_FILE_MIB, Problems, Settings};
use crate::terminal::printable;
use access::Access;
use anyhow::{Result, bail, ensure};
use draft::{Draft, Line};
use properties::Properties;
use scheduler::Scheduler;
use setting::{Ledger, Setting, Verdict};
use sources::Sources;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

#[derive(clap::Args)]
pub struct Args {
    /// Hadoop's configuration folder, or one XML file from it
    #[arg(value_name = "HADOOP_CONF_DIR")]
    path: PathBuf,
}

pub fn run(json: bool, Args { path }: Args) -> Result<()> {
    let [toml, report] = printed(json, &path)?;
    io::stdout().write_all(toml.as_bytes())?;
    Ok(io::stderr().write_all(report.as_bytes())?)
}

/// The settings, and the report.
pub fn printed(json: bool, path: &Path) -> Result<[String; 2]> {
    let Import { toml, settings } = convert(path)?;
    Ok([toml, if json { report::json(&settings) } else { report::text(&settings) }])
}

struct Import {
    toml: String,
    settings: Vec<Rc<Setting>>,
}

fn convert(path: &Path) -> Result<Import> {
    let (mut sources, ledger, mut draft) = (Sources::read(path)?, Ledger::default(), Draft::new());
    let properties = Properties::new(&sources.properties, sources.core.as_ref(), &ledger);
    let scheduler = Scheduler::choose(&properties, &mut sources, &ledger)?;
    site::convert(&properties, &mut draft);
    node_lists::convert(&properties, &sources.folder, &mut draft.manager);
    kerberos::convert(&properties, sources.core.as_ref(), &ledger, &mut draft.manager);
    proxies::convert(&properties, &mut draft);
    standby::convert(&properties, &mut draft.manager);
    let access = Access::of_cluster(&properties, &mut draft.manager);
    let largest = site::max_container(&properties, &mut draft.root);
    match &scheduler {
        Scheduler::Capacity => {
            capacity::convert(&properties, &sources.folder, access, largest, &mut draft)
        }
        Scheduler::Fair(file) => {
            fair::convert(&properties, file.as_ref(), &ledger, access, largest, &mut draft)
        }
        Scheduler::Fifo => {
            draft.queues.push(draft.root.beneath("default", None));
            draft.queues[0].imply("order", "fifo");
        }
    }
    for setting in properties.rest() {
        match scheduler.ignores(&setting.key) {
            true => setting.not_needed(format_args!("the {scheduler} scheduler is in use")),
            false => catalogue::judge(setting),
        }
    }
    let settings = ledger.settings();
    for setting in settings.iter().filter(|setting| setting.verdict().is_none()) {
        setting.not_needed("no queue takes it");
    }
    refuse_invalid(&settings)?;
    let title = Line {
        text: format!("# Imported from YARN with the {scheduler} scheduler."),
        origin: None,
    };
    let lines = Vec::from_iter([title].into_iter().chain(draft.lines()));
    let toml = validate(&lines, path)?;
    refuse_invalid(&settings)?;
    Ok(Import { toml, settings })
}

fn refuse_invalid(settings: &[Rc<Setting>]) -> Result<()> {
    let invalid = settings.iter().filter(|setting| setting.verdict() == Some(Verdict::Invalid));
    let errors: Vec<_> = invalid.map(|setting| report::line(setting)).collect();
    if !errors.is_empty() {
        bail!("{}", errors.join("\n"));
    }
    Ok(())
}

/// Joins the lines, and fails each setting that gave one which Creel would not accept.
fn validate(lines: &[Line], path: &Path) -> Result<String> {
    let toml: String = lines.iter().map(|line| printable(&line.text) + "\n").collect();
    let fits = toml.len() as u64 <= MAX_FILE_MIB << 20;
    ensure!(fits, "{}: the result is over the limit of {MAX_FILE_MIB} MiB", path.display());
    let odd = lines.iter().zip(1..).filter(|(line, _)| printable(&line.text) != line.text);
    let mut faults: Vec<_> =
        odd.map(|(_, at)| (at, "remove the control character".into())).collect();
    if faults.is_empty()
        && let Err(error) = Settings::from_text(Path::new(""), path, &toml)
    {
        let mut problems = error.downcast::<Problems>()?;
        let own = problems.shown.extract_if(.., |problem| problem.file == path);
        faults.extend(own.map(|problem| (problem.line.unwrap_or(1), problem.message)));
        // The rest are in files that a setting names, and so have their own lines.
        ensure!(problems.shown.is_empty(), problems);
    }
    for (number, fault) in faults {
        match lines.get(number - 1).and_then(|line| line.origin.as_ref()) {
            Some(origin) => origin.fail(fault),
            None => bail!("{}: the result would not be valid: {fault}", path.display()),
        }
    }
    Ok(toml)
}
