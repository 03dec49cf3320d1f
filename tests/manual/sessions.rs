//! The everyday pages, typed into a shell from top to bottom in an empty folder.
//!
//! A command of an `sh` block must succeed, and one of a `console` block must print what is shown.
//! A block with `sketch` after its language needs something that a newcomer lacks, and is only parsed.

use crate::page::{Page, Step};
use crate::site::{Site, finish};
use std::fmt::Write;

fn is_daemon(line: &str) -> bool {
    ["creel up", "creel manager", "creel agent"].iter().any(|start| line.starts_with(start))
}

/// Each step leaves its output and its exit code in files. A daemon has its own terminal, so the
/// next step begins once it is ready.
fn script(steps: &[Step]) -> String {
    let mut script = String::new();
    for (number, Step { line, .. }) in steps.iter().enumerate() {
        let (out, code) = (format!("~/.{number}.out"), format!("~/.{number}.code"));
        let written = if is_daemon(line) {
            let daemon = line.split(['&', '#']).next().unwrap();
            let is_ready = format!("grep -qs 'is ready' {out}");
            writeln!(
                script,
                "{daemon} >{out} 2>&1 & daemons=\"$! $daemons\"\n\
                 until {is_ready} || ! kill -0 $!; do sleep 0.01; done; {is_ready}; echo $? >{code}"
            )
        } else {
            writeln!(script, "{{ {line}\n}} >{out} 2>&1; echo $? >{code}")
        };
        written.unwrap();
    }
    script + "for daemon in $daemons; do kill $daemon; wait $daemon; done"
}

/// Tasks' lines come in any order, and ids have the time of their cluster's start.
fn comparable(output: &str) -> Vec<String> {
    let timeless = |word| if str::starts_with(word, "application_") { "ID" } else { word };
    let line = |line| Vec::from_iter(str::split_whitespace(line).map(timeless)).join(" ");
    let mut lines = Vec::from_iter(output.lines().map(line));
    lines.sort();
    lines
}

fn follow(path: &str) {
    let mut site = Site::new();
    site.1.push(("PATH", format!("{}:/usr/bin:/bin", site.path("").display())));
    let blocks = Page::read(path).blocks;
    let steps = blocks.iter().filter(|it| !it.kind.ends_with(" sketch")).flat_map(|it| it.steps());
    // Cargo has built the program, and is running the tests.
    let steps = Vec::from_iter(steps.filter(|step| !step.line.starts_with("cargo ")));
    assert!(!steps.is_empty(), "{path} has nothing to run");
    finish(site.program("bash").args(["-o", "pipefail", "-c", &script(&steps)]).spawn().unwrap());
    for (number, Step { line, shown }) in steps.iter().enumerate() {
        let [out, code] = ["out", "code"].map(|kind| site.read(&format!(".{number}.{kind}")));
        match shown.as_ref().filter(|shown| !shown.is_empty()) {
            Some(shown) => assert_eq!(comparable(&out), comparable(shown), "{line}"),
            None => assert_eq!(code, "0\n", "{line}\n{out}"),
        }
    }
    site.await_no_process();
}

macro_rules! pages {
    ($($test:ident: $path:literal,)*) => {$(
        #[test]
        fn $test() {
            follow($path);
        }
    )*};
}

pages! {
    readme: "README.md",
    running_jobs: "docs/running-jobs.md",
    files: "docs/files.md",
    logs: "docs/logs.md",
    nodes: "docs/nodes.md",
    agent: "docs/agent.md",
    simulator: "docs/simulator.md",
    web: "docs/web.md",
}
