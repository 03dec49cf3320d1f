//! `creel man`: a page for each command, from the parser's own definitions.

use crate::{folder, help};
use anyhow::{Context, Result};
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use std::path::{Path, PathBuf};
use std::{fs, io};

type Entries = &'static [(&'static str, &'static str)];

const DESCRIPTION: &str = "\
Creel is a cluster resource manager with the design of Hadoop YARN. A manager shares the machines \
that agents offer among queues of jobs. This one program is both daemons and their command line.

A command goes to the cluster that --dir or CREEL_DIR names. Otherwise it goes to the one that you \
have logged in to or are running, or else to this machine's. With none of these, creel run starts \
a cluster of your own, which exits when idle.

The manual begins at README.md, which the Debian package has in /usr/share/doc/creel.";

const ENVIRONMENT: Entries = &[
    ("CREEL_DIR", "The cluster's folder, unless --dir gives it."),
    ("XDG_STATE_HOME", "Holds your own cluster's folder, in place of ~/.local/state."),
];

const TASKS_ENVIRONMENT: Entries = &[
    ("CREEL_TASK_INDEX", "Set in each task to its number, from 0. It also has your environment."),
    ("CREEL_TASK_COUNT", "How many tasks the job has."),
    ("CREEL_TASK_LINE", "With --each-line, the task's line."),
    ("CREEL_FILES", "With --file or --archive, the folder that holds them."),
    ("CUDA_VISIBLE_DEVICES", "On a node with GPUs, those that are the task's."),
    ("NM_HOST", "The name of the task's node."),
];

const FILES: Entries = &[
    ("~/.local/state/creel", "Your saved login, or the state and logs of your own cluster."),
    (folder::SYSTEM, "The state and logs of this machine's manager and agent."),
    (folder::SYSTEM_CONFIG, "Their settings and queues."),
];

const WRONG_COMMAND_LINE: (&str, &str) = ("2", "The command line is wrong.");

const EXIT_CODES: Entries = &[
    ("0", "It was done."),
    ("1", "It failed, and stderr says why."),
    WRONG_COMMAND_LINE,
    ("75", "From up and manager: another manager has the folder."),
    ("others", "run and wait exit with their job's code; see creel-run(1)."),
];

const JOBS_EXIT_CODES: Entries = &[
    ("0", "Every task succeeded."),
    ("a task's", "That of the failed task with the lowest index, or 128 plus its signal."),
    WRONG_COMMAND_LINE,
    ("74", "The job succeeded, but some of its output was lost."),
    ("124", "The job ran past its time limit."),
    ("125", "Creel could not run the job."),
    ("126, 127", "The program could not be run, or was not found."),
    ("137", "A task ran out of memory."),
    ("143", "The job was ended by creel kill."),
];

#[derive(clap::Args)]
pub struct Args {
    /// Where they go. It is made if need be
    folder: PathBuf,
}

impl Args {
    pub fn write(self, command: Command) -> Result<()> {
        let mut command = command.long_about(DESCRIPTION).disable_help_subcommand(true);
        command.build();
        fs::create_dir_all(&self.folder)
            .and_then(|()| write_pages(&command, &self.folder))
            .with_context(|| format!("cannot write the pages in {:?}", self.folder))
    }
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    fs::write(folder.join(format!("{name}.1")), page(command, name)?)?;
    let mut shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| write_pages(command, folder))
}

fn page(command: &Command, name: &str) -> io::Result<Vec<u8>> {
    let (man, mut page, mut rest) = (Man::new(command.clone()), Vec::new(), Roff::new());
    // The library's title drops an empty date, and so shifts the fields after it.
    let (title, version) = (name.to_uppercase(), env!("CARGO_PKG_VERSION"));
    page.extend(format!(".TH {title} 1 \"\" \"Creel {version}\" \"Creel Manual\"\n").bytes());
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    let examples = help::examples(name.strip_prefix("creel-").unwrap_or(name)).iter();
    list(&mut rest, "EXAMPLES", examples.map(|&(words, what)| (format!("creel {words}"), what)));
    let sections: &[(&str, Entries)] = match name {
        "creel" => &[("EXIT STATUS", EXIT_CODES), ("ENVIRONMENT", ENVIRONMENT), ("FILES", FILES)],
        "creel-run" => &[("EXIT STATUS", JOBS_EXIT_CODES), ("ENVIRONMENT", TASKS_ENVIRONMENT)],
        "creel-wait" => &[("EXIT STATUS", JOBS_EXIT_CODES)],
        "creel-up" | "creel-manager" | "creel-agent" => &[("FILES", FILES)],
        _ => &[],
    };
    for (heading, entries) in sections {
        list(&mut rest, heading, entries.iter().map(|&(term, text)| (term.into(), text)));
    }
    if name != "creel" {
        rest.control("SH", ["SEE ALSO"]).text([bold("creel"), roman("(1)")]);
    }
    rest.to_writer(&mut page).map(|()| page)
}

fn list<'a>(roff: &mut Roff, heading: &str, entries: impl Iterator<Item = (String, &'a str)>) {
    for (index, (term, text)) in entries.enumerate() {
        if index == 0 {
            roff.control("SH", [heading]);
        }
        roff.control("TP", []).text([bold(term)]).text([roman(text)]);
    }
}
