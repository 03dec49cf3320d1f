//! `top`, help and completions, and how every report behaves in a pipe.

use crate::cluster::Cluster;
use crate::site::{Site, finish};
use rustix::pty::{self, OpenptFlags};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;

const REPORTS: [&str; 10] = [
    "apps",
    "nodes",
    "queues",
    "top",
    "status 1",
    "why 1",
    "profile",
    "whoami",
    "completions bash",
    "run --help",
];

#[test]
fn a_pipe_gets_no_colour_and_a_closed_one_no_complaint() {
    let cluster = Cluster::new(1, 1);
    cluster.hold("a", "--name x\x1b[31m", 1);
    for report in REPORTS {
        let out = cluster.creel(report).ok();
        assert!(!out.is_empty() && !out.contains('\x1b'), "{report}: {out}");
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let closed = cluster.command(report).stdout(writer).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&closed.stderr), "", "{report}");
        assert!(closed.status.success() || closed.status.signal() == Some(13), "{report}");
    }
    assert_eq!(cluster.creel("top --json").json()["containers"], 2);
    cluster.let_go("a");
}

#[test]
fn top_draws_each_list_on_a_terminal_and_leaves_it_as_it_was() {
    let cluster = Cluster::new(1, 1);
    cluster.hold("a", "--name rendering", 1);
    let screen =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&screen).unwrap();
    let name = pty::ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
    // It reads its keys and its size from its controlling terminal.
    let script = format!("exec <{name} >{name}; stty rows 24 cols 120; exec ./creel top");
    let top = cluster.program("setsid").args(["-w", "sh", "-c", &script]).spawn().unwrap();
    let (mut screen, mut seen) = (File::from(screen), Vec::new());
    for (word, key) in [("rendering", "\t\t"), ("PROBLEM", "q"), ("\x1b[?1049l", "")] {
        while !String::from_utf8_lossy(&seen).contains(word) {
            let mut buffer = [0; 4096];
            let length = screen.read(&mut buffer).expect(word);
            seen.extend(&buffer[..length]);
        }
        screen.write_all(key.as_bytes()).unwrap();
    }
    finish(top).ok();
    cluster.let_go("a");
}

#[test]
fn bash_completes_commands_and_options() {
    let site = Site::new();
    let complete = |words: &str| {
        let script = format!(
            "source <(./creel completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _creel creel ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        finish(site.program("bash").args(["-c", &script]).spawn().unwrap()).ok()
    };
    assert_eq!(complete("creel run --each"), "--each-line\n");
    assert_eq!(complete("creel at"), "\n", "hidden commands stay so");
    assert_eq!(complete("creel wh"), "why whoami\n");
}
