//! Examples for `--help`, and completions for shells.

use anyhow::Result;
use clap::Command;
use std::io::Write;

/// By the command's name.
const EXAMPLES: &[(&str, &[(&str, &str)])] = &[
    (
        "creel",
        &[
            ("run -n 4 -- hostname", "run four tasks, with no set-up"),
            ("up", "start a cluster that stays, with its web pages"),
            ("help run", "more examples"),
        ],
    ),
    (
        "run",
        &[
            ("run -n 100 --mem 2G -- ./render", "each task finds CREEL_TASK_INDEX"),
            (
                "run --each-line files.txt --at-once 8 -- gzip {}",
                "a task for each line, eight at a time",
            ),
            (
                "run --rerun last --each-line files.txt -- gzip {}",
                "only those that did not succeed",
            ),
            ("run --detach --after last --time 2h -- ./merge", "once your last job has succeeded"),
            ("run --rack /r1 --strict -- ./scan", "there, and nowhere else"),
            ("run --mpi -n 16 -- ./solver", "an MPI program"),
        ],
    ),
    (
        "apps",
        &[
            ("apps --state running -q ml train", "those that meet all three"),
            ("apps -n 5 --json", "the latest five, for scripts"),
        ],
    ),
    ("profile", &[("profile", "rates, phases and waits over the last ten seconds")]),
    ("status", &[("status last", "your latest"), ("status 12", "the one whose id ends in 0012")]),
    ("why", &[("why last", "what holds your latest job back")]),
    ("logs", &[("logs last -f", "follow it to its end"), ("logs 12 --task 3", "one task's")]),
    ("wait", &[("wait last", "exits with the job's code")]),
    ("kill", &[("kill last", "returns once its processes are gone")]),
    ("move", &[("move last urgent", "its tasks run on")]),
    ("priority", &[("priority last -5", "ahead of the queue's other jobs")]),
    ("top", &[("top nodes", "the busiest nodes first")]),
    ("up", &[("up --nodes 3 --cpus 8 --mem 16G", "three nodes of that size")]),
    ("manager", &[("manager --config creel.toml", "with its queues and settings")]),
    ("agent", &[("agent --cpus 32 --mem 120G", "offer that much of this machine")]),
    (
        "admin",
        &[
            ("admin drain n7", "take no new work there"),
            ("admin token --agent", "prints the command that joins a node"),
        ],
    ),
    ("check", &[("check creel.toml", "before a start or a refresh")]),
    ("import", &[("import /etc/hadoop/conf > creel.toml", "the report goes to stderr")]),
    ("hadoop-conf", &[("hadoop-conf conf", "then: source conf/env.sh")]),
    ("sim", &[("sim jobs.csv --nodes 100", "waits and usage on such a cluster")]),
    (
        "bench",
        &[
            ("bench", "the engine alone"),
            ("bench --wire --latency", "from ask to grant, over TCP"),
            ("bench --wire --sweep shards=1,2 --html out.html", "latency against throughput"),
            ("bench --running --nodes 1000", "on your own manager, while it is idle"),
        ],
    ),
    (
        "completions",
        &[
            ("completions bash > ~/.local/share/bash-completion/completions/creel", "for bash"),
            ("completions fish > ~/.config/fish/completions/creel.fish", "for fish"),
        ],
    ),
    ("man", &[("man ~/.local/share/man/man1", "then: man creel-run")]),
];

/// A command's examples: the words after `creel`, and what they do.
pub fn examples(name: &str) -> &'static [(&'static str, &'static str)] {
    EXAMPLES.iter().find(|(known, _)| *known == name).map_or(&[], |(_, examples)| examples)
}

pub fn with_examples(command: Command) -> Command {
    let examples = examples(command.get_name());
    if examples.is_empty() {
        return command;
    }
    let width = examples.iter().map(|(words, _)| words.len()).max().unwrap_or(0);
    let lines = examples.iter().map(|(words, what)| format!("\n  creel {words:width$}  # {what}"));
    let command = command.after_help(format!("Examples:{}", String::from_iter(lines)));
    if command.get_name() == "creel" { command.mut_subcommands(with_examples) } else { command }
}

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn print(self, command: Command) -> Result<()> {
        // The generator would offer the hidden commands, and panic at a closed pipe.
        let shown = command.get_subcommands().filter(|it| !it.is_hide_set()).cloned();
        let mut shown =
            Command::new("creel").args(command.get_arguments().cloned()).subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut shown, "creel", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    #[test]
    fn every_example_is_a_command() {
        for (name, examples) in super::EXAMPLES {
            assert!(
                *name == "creel" || crate::cli::Cli::command().find_subcommand(name).is_some(),
                "{name}"
            );
            for (words, _) in examples.iter().filter(|(words, _)| !words.starts_with("help")) {
                let words = words.split(' ').take_while(|&word| word != ">");
                crate::cli::Cli::try_parse_from(["creel"].into_iter().chain(words))
                    .unwrap_or_else(|why| panic!("{why}"));
            }
        }
    }
}
