//! What a cluster holds of its machine: memory, descriptors, processes, cgroups and disk.

use crate::separate::Separate;
use procfs::process::Process;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const DAEMONS: [&str; 3] = ["manager", "first agent", "second agent"];
/// Each agent has a launcher.
const QUIET_PROCESSES: u64 = 5;

/// A level, and how far above its start it may end.
struct Level {
    now: u64,
    slack: u64,
}

pub struct Levels {
    levels: BTreeMap<String, Level>,
    /// Of the cluster's folder, by their paths with no digits.
    entries: BTreeMap<String, u64>,
}

impl Levels {
    pub fn of(cluster: &Separate) -> Self {
        let mut levels = BTreeMap::new();
        let mut note = |name: String, now, slack| levels.insert(name, Level { now, slack });
        for (name, pid) in DAEMONS.into_iter().zip(cluster.pids()) {
            let process = Process::new(pid as i32).unwrap();
            let heap = process.status().unwrap().rssanon.unwrap();
            // An allocator keeps some pages.
            note(format!("{name} KiB"), heap, heap / 4 + 2048);
            note(format!("{name} descriptors"), process.fd_count().unwrap() as u64, 0);
        }
        note("processes".into(), cluster.processes().len() as u64, 0);
        note("cgroups".into(), cgroups(&cluster.read("daemons.log")), 0);

        let (mut entries, mut bytes) = (BTreeMap::<_, u64>::new(), 0);
        for path in beneath(&cluster.dir()) {
            bytes += fs::symlink_metadata(&path).map_or(0, |found| found.blocks() * 512);
            let name = path.strip_prefix(cluster.dir()).unwrap().to_string_lossy();
            *entries.entry(name.replace(|c: char| c.is_ascii_digit(), "")).or_default() += 1;
        }
        // The audit log and the daemons' state each swing between empty and their limit.
        note("disk KiB".into(), bytes / 1024, 6 * 1024);
        note("files".into(), entries.values().sum(), 20);
        Self { levels, entries }
    }

    /// Whether the keepers have gone, and all that the depot and the caches had.
    pub fn is_quiet(&self) -> bool {
        self.levels["processes"].now <= QUIET_PROCESSES && self.leftovers().is_empty()
    }

    pub fn leftovers(&self) -> Vec<&str> {
        // Higher up are a folder for each user, and a note for each remembered job whose logs expired.
        let is_stored = |name: &str| name.starts_with("depot/") && name.split('/').count() > 4;
        let names = self.entries.keys().map(String::as_str);
        names.filter(|name| is_stored(name) || name.starts_with("nodes/n-/files/")).collect()
    }

    pub fn excess_over(&self, start: &Self) -> Vec<String> {
        let mut excess = Vec::new();
        for (name, level) in &self.levels {
            let Level { now: then, slack } = start.levels[name];
            if level.now > then + slack {
                let detail = if name == "files" { self.new_entries(start) } else { Vec::new() };
                excess.push(format!("{name}: from {then} to {} {detail:?}", level.now));
            }
        }
        excess
    }

    fn new_entries(&self, start: &Self) -> Vec<(&String, &u64)> {
        self.entries
            .iter()
            .filter(|(name, count)| Some(*count) > start.entries.get(*name))
            .collect()
    }
}

impl std::fmt::Display for Levels {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_map().entries(self.levels.iter().map(|(name, level)| (name, level.now))).finish()
    }
}

/// Counts the groups, in every hierarchy, of any agent that has named its own in the log.
fn cgroups(log: &str) -> u64 {
    let words = log.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let names = BTreeSet::from_iter(words.filter(|word| word.starts_with("creel-node-")));
    let is_ours = |path: &PathBuf| path.iter().any(|part| names.contains(&*part.to_string_lossy()));
    beneath(Path::new("/sys/fs/cgroup"))
        .into_iter()
        .filter(is_ours)
        .filter(|path| path.is_dir())
        .count() as u64
}

/// Everything in a folder that may be changing, with no link followed.
fn beneath(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(beneath(&entry.path()));
        }
        found.push(entry.path());
    }
    found
}
