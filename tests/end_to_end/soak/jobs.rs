//! A user who runs one job after another, and checks that each did exactly what it should.

use super::Tally;
use crate::site::{Ran, Site, eventually, sorted_numbers};
use fastrand::Rng;
use std::fs;
use std::time::Instant;

/// Runs a job, and gives nothing if the manager did not acknowledge it.
type Kind = fn(&mut User) -> Option<()>;

const KINDS: [(&str, Kind); 9] = [
    ("array", array),
    ("attached", attached),
    ("slow", slow),
    ("retried", retried),
    ("failing", failing),
    ("with files", with_files),
    ("gang", gang),
    ("chatty", chatty),
    ("killed", killed),
];

/// The file shows what ran, and the logs what was kept.
const RECORD: &str = "echo $CREEL_TASK_INDEX >>$JOB/ran; echo $CREEL_TASK_INDEX";

pub struct User<'a> {
    site: &'a Site,
    number: u64,
    random: Rng,
    /// The present job's own folder.
    job: String,
}

impl<'a> User<'a> {
    pub fn new(site: &'a Site, number: u64, seed: u64) -> Self {
        Self { site, number, random: Rng::with_seed(seed), job: String::new() }
    }

    pub fn work_until(mut self, end: Instant) -> Tally {
        let mut done = Tally::new();
        while Instant::now() < end {
            self.job = format!("job-{}-{:x}", self.number, self.random.u64(..));
            fs::create_dir(self.site.path(&self.job)).unwrap();
            let (name, kind) = self.random.choice(KINDS).unwrap();
            // One that was not acknowledged may yet run, and so keeps its folder.
            if kind(&mut self).is_some() {
                fs::remove_dir_all(self.site.path(&self.job)).unwrap();
                *done.entry(name).or_default() += 1;
            } else {
                self.ask("queues").ok();
            }
        }
        done
    }

    pub fn run_trifle(&self) {
        assert_eq!(self.ask("run -- echo hi").ok(), "hi\n");
    }

    /// Fetches to both nodes a file that is larger than a cache, which pushes out all else and then itself.
    pub fn empty_caches(&self) {
        fs::write(self.site.path("large"), vec![1; 2 << 20]).unwrap();
        self.ask("run -n 2 --gang --cpus 3 --file large -- true").ok();
    }

    fn run(&self, options: &str, script: &str) -> Option<Ran> {
        let job = self.site.path(&self.job);
        let options = format!("{options} --cpus 0.5 --env JOB={}", job.display());
        Some(self.site.run(&options, script)).filter(|ran| !found_no_manager(ran))
    }

    fn submit(&self, options: &str, script: &str) -> Option<String> {
        Some(self.run(&format!("--detach {options}"), script)?.ok().trim().into())
    }

    /// Gives a command again until it finds a manager.
    fn ask(&self, args: &str) -> Ran {
        eventually(args, || Some(self.site.creel(args)).filter(|ran| !found_no_manager(ran)))
    }

    /// Waits for a job that must exit with `code`, and gives its output.
    fn finish(&self, id: &str, code: i32) -> String {
        let waited = self.ask(&format!("wait {id}"));
        assert_eq!(waited.code, Some(code), "{id}: {waited:?}");
        // While a node's agent is away, so is what it has yet to archive.
        let logs = || Some(self.ask(&format!("logs {id}"))).filter(|ran| ran.code == Some(0));
        eventually(&format!("the logs of {id}"), logs).out
    }

    /// Checks that each index ran and was shown so many times.
    fn assert_ran(&self, shown: &str, tasks: u32, times: usize) {
        let all = Vec::from_iter((0..tasks).flat_map(|index| vec![index; times]));
        let ran = sorted_numbers(&self.site.read(&format!("{}/ran", self.job)));
        assert_eq!(ran, all, "what {} ran", self.job);
        assert_eq!(sorted_numbers(shown), all, "what {} showed", self.job);
    }
}

/// Whether a command failed at its start, when the manager was away or died under its hello.
fn found_no_manager(ran: &Ran) -> bool {
    let said = |words| ran.err.contains(words);
    ran.out.is_empty() && (said("Its manager has crashed") || said("lost the manager"))
}

fn array(user: &mut User) -> Option<()> {
    let tasks = user.random.u32(1..200);
    let id = user.submit(&format!("-n {tasks}"), RECORD)?;
    user.assert_ran(&user.finish(&id, 0), tasks, 1);
    Some(())
}

fn attached(user: &mut User) -> Option<()> {
    let tasks = user.random.u32(1..40);
    let shown = user.run(&format!("-n {tasks}"), &format!("sleep 0.1; {RECORD}"))?.ok();
    user.assert_ran(&shown, tasks, 1);
    Some(())
}

fn slow(user: &mut User) -> Option<()> {
    let seconds = user.random.u8(1..5);
    let id = user.submit("-n 3", &format!("{RECORD}; sleep {seconds}"))?;
    user.assert_ran(&user.finish(&id, 0), 3, 1);
    Some(())
}

fn retried(user: &mut User) -> Option<()> {
    let script = format!("{RECORD}; ! mkdir $JOB/tried-$CREEL_TASK_INDEX 2>/dev/null");
    let id = user.submit("-n 10 --retries 1", &script)?;
    user.assert_ran(&user.finish(&id, 0), 10, 2);
    Some(())
}

fn failing(user: &mut User) -> Option<()> {
    let id = user.submit("-n 10", &format!("{RECORD}; exit $((CREEL_TASK_INDEX / 9 * 7))"))?;
    user.assert_ran(&user.finish(&id, 7), 10, 1);
    Some(())
}

fn with_files(user: &mut User) -> Option<()> {
    let mut content = vec![0; user.random.usize(..300_000)];
    user.random.fill(&mut content);
    fs::write(user.site.path(&user.job).join("input"), content).unwrap();
    let script = format!("cmp input $JOB/input || exit 3; {RECORD}");
    let id = user.submit(&format!("-n 6 --file {}/input", user.job), &script)?;
    user.assert_ran(&user.finish(&id, 0), 6, 1);
    Some(())
}

fn gang(user: &mut User) -> Option<()> {
    let id = user.submit("-n 4 --gang", &format!("sleep 0.2; {RECORD}"))?;
    let mut shown = sorted_numbers(&user.finish(&id, 0));
    // A gang that a kill leaves partly started runs again as a whole.
    shown.dedup();
    assert_eq!(shown, [0, 1, 2, 3], "{id}");
    Some(())
}

fn chatty(user: &mut User) -> Option<()> {
    let lines = user.random.u32(1..300_000);
    let id = user.submit("", &format!("seq {lines}"))?;
    let shown = user.finish(&id, 0);
    let numbers = shown.lines().map(|line| line.parse::<u32>().ok());
    assert!(numbers.eq((1..=lines).map(Some)), "{id} showed other than its {lines} lines");
    Some(())
}

fn killed(user: &mut User) -> Option<()> {
    // The sleeps are bounded for the sake of a job that was not acknowledged, and so is never killed.
    let id = user.submit("-n 2", "setsid sleep 60 & echo $! >>$JOB/pids; sleep 60")?;
    let pids = user.site.await_pids(&format!("{}/pids", user.job), 2);
    user.ask(&format!("kill {id}")).ok();
    for pid in pids {
        // Its number may be another process's by now.
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&variables).contains(&user.job), "{id} left {pid}");
    }
    user.finish(&id, 143);
    Some(())
}
