//! Control groups, of either version.
//!
//! Beneath the agent's own group, in each hierarchy, is a *branch* for this run of the agent. In
//! that is a *group* for each keeper, which holds the keeper's container and not the keeper.

mod branch;
mod group;
mod home;
mod lease;

pub use branch::{Branch, Parents};
pub use group::Group;
pub use lease::clear_abandoned;

use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    V1,
    V2,
}

impl Version {
    /// Gives a group a share of the CPU, in which one core weighs as much as one usual process.
    fn weigh(self, group: &Path, millicores: u32) -> io::Result<()> {
        let millicores = u64::from(millicores);
        match self {
            Self::V1 => write(group, "cpu.shares", (millicores * 1024 / 1000).clamp(2, 1 << 18)),
            Self::V2 => write(group, "cpu.weight", (millicores / 10).clamp(1, 10_000)),
        }
    }
}

/// A name for a new group, which no earlier one has had.
fn unique(stem: impl Display) -> io::Result<String> {
    let number = getrandom::u32().map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(format!("{stem}-{number:08x}"))
}

/// Adds to an error what was being done.
fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{path:?} cannot be {verb}: {cause}"))
}

fn read(group: &Path, file: &str) -> io::Result<String> {
    let path = group.join(file);
    fs::read_to_string(&path).map_err(failed("read", &path))
}

fn open_to_write(group: &Path, file: &str) -> io::Result<File> {
    let path = group.join(file);
    File::options().write(true).open(&path).map_err(failed("written", &path))
}

fn write(group: &Path, file: &str, value: impl Display) -> io::Result<()> {
    let written = open_to_write(group, file)?.write_all(value.to_string().as_bytes());
    written.map_err(failed("written", &group.join(file)))
}

/// The processes directly in a group. One that is outside this namespace of ids is `None`.
fn members(group: &Path) -> io::Result<Vec<Option<Pid>>> {
    let list = read(group, "cgroup.procs")?;
    Ok(list.lines().map(|line| Pid::from_raw(line.parse().ok()?)).collect())
}
