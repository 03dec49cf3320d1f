//! Whether the node is fit for new work.
//!
//! Each script and disk is checked on a thread of its own, since any of them can hang.

mod disk;
mod settings;
mod verdict;

pub use settings::Settings;

use crate::folder::{Folder, Layout};
use creel_wire::OsText;
use disk::Disk;
use mio::Waker;
use std::io;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use verdict::{Subject, Verdict};

/// Says what is wrong, if anything.
type Probe = Box<dyn FnMut() -> Option<String> + Send>;

#[derive(Debug)]
pub(crate) struct Health {
    pub verdict: Verdict,
    results: mpsc::Receiver<(usize, Option<String>)>,
}

impl Health {
    pub fn start(settings: &Settings, folder: &Folder, waker: &Arc<Waker>) -> io::Result<Self> {
        let disk = |layout: &Layout, subject| {
            let mut disk =
                Disk { layout: layout.clone(), settings: settings.clone(), was_full: false };
            (
                (format!("disk {}", layout.0.display()), subject),
                Box::new(move || disk.check()) as Probe,
            )
        };
        let disks = folder.disks.iter().enumerate();
        let mut checks = Vec::from_iter(disks.map(|(n, layout)| disk(layout, Subject::Disk(n))));
        if folder.disks[0].0 != folder.layout.0 {
            checks.push(disk(&folder.layout, Subject::Node));
        }
        for script in &settings.scripts {
            let (name, words, timeout) = (script[0].0.display(), script.clone(), settings.timeout);
            let probe = Box::new(move || run_script(&words, timeout));
            checks.push(((format!("script {name}"), Subject::Node), probe));
        }
        let (checks, probes): (Vec<_>, Vec<_>) = checks.into_iter().unzip();
        let (sender, results) = mpsc::channel();
        for (index, mut probe) in probes.into_iter().enumerate() {
            let (sender, waker, interval) = (sender.clone(), waker.clone(), settings.interval);
            std::thread::Builder::new().name("health".into()).spawn(move || {
                while sender.send((index, probe())).is_ok() && waker.wake().is_ok() {
                    std::thread::sleep(interval);
                }
            })?;
        }
        Ok(Self { verdict: Verdict::new(settings.clone(), checks, Instant::now()), results })
    }

    /// Takes the results that have come. Returns whether the verdict may have changed.
    pub fn turn(&mut self, now: Instant) -> bool {
        let heard =
            self.results.try_iter().map(|(index, problem)| self.verdict.hear(index, problem, now));
        (heard.count() > 0) | self.verdict.pass_time(now)
    }
}

/// As in YARN, a line that starts with `ERROR` is a failure. Unlike there, so is a script's own.
fn run_script(words: &[OsText], timeout: Duration) -> Option<String> {
    let mut command = Command::new(&words[0].0);
    command.args(words[1..].iter().map(|word| &word.0));
    let (status, output) = match creel_wire::script::run(&mut command, timeout) {
        Ok(ran) => ran,
        Err(cause) => return Some(format!("it failed: {cause}")),
    };
    let mut lines = output.lines().map(|line| line.trim_matches([' ', '\t', '\r', '\u{feff}']));
    let errors = Vec::from_iter(lines.clone().filter(|line| line.starts_with("ERROR")));
    if !errors.is_empty() {
        return Some(errors.join("; "));
    }
    let last = lines.rfind(|line| !line.is_empty()).map(|line| format!(": {line}"));
    (!status.success()).then(|| format!("it failed ({status}){}", last.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_fails_by_a_line_its_status_or_its_time() {
        let run = |script: &str, seconds| {
            run_script(&["sh", "-c", script].map(Into::into), Duration::from_secs_f32(seconds))
        };
        assert_eq!(run("echo no ERROR here; sleep 600 &", 60.0), None);
        assert_eq!(
            run(r"printf 'fine\nERROR fan\r\nERROR heat'", 60.0).unwrap(),
            "ERROR fan; ERROR heat"
        );
        assert_eq!(run("echo no GPU; exit 3", 60.0).unwrap(), "it failed (exit status: 3): no GPU");
        assert!(run("sleep 600", 0.1).unwrap().contains("did not end"));
        assert!(run("yes 2>/dev/null", 60.0).unwrap().ends_with(": y"));
    }
}
