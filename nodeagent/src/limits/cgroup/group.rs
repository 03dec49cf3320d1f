//! The group in which one keeper's containers run. Files that each of them needs stay open.

use super::lease::{self, Lease};
use super::{Parents, Version, failed, open_to_write, read, unique, write};
use crate::limits::breach::Breach;
use crate::limits::{Settings, field, memory_bytes};
use creel_wire::Size;
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// What a container that books no CPU, such as a master, is treated as having.
const UNBOOKED_MILLICORES: u32 = 500;
/// The kernel's default period for a cap, and the least that it allows in one.
const PERIOD_MICROS: u64 = 100_000;
const MIN_QUOTA_MICROS: u64 = 1000;
/// An empty group is charged about half of this, for what the kernel has yet to free.
const NEARLY_EMPTY_BYTES: u64 = 4 << 20;

/// What the two versions call the same things.
#[derive(Debug)]
struct Names {
    /// On version 1 a thread that moves itself alone takes no lock over the whole machine.
    door: &'static str,
    charge: &'static str,
    events: &'static str,
    anonymous: &'static str,
    shared: &'static str,
}

const V1: Names = Names {
    door: "tasks",
    charge: "memory.usage_in_bytes",
    events: "memory.oom_control",
    anonymous: "total_rss",
    shared: "total_shmem",
};
const V2: Names = Names {
    door: "cgroup.procs",
    charge: "memory.current",
    events: "memory.events",
    anonymous: "anon",
    shared: "shmem",
};

#[derive(Debug)]
pub struct Group {
    place: Parents,
    names: &'static Names,
    cpu_cap: bool,
    limit_bytes: u64,
    millicores: Option<u32>,
    doors: Vec<File>,
    charge: File,
    events: File,
    stat: File,
    refusals: Option<File>,
    /// Version 1 kills a single process, and the keeper must then kill the rest.
    alarm: Option<OwnedFd>,
    leases: Vec<Lease>,
}

impl Group {
    pub fn new(parents: &Parents, settings: &Settings, size: Size) -> io::Result<Self> {
        let place = parents.child(&unique(format_args!("keeper-{}", std::process::id()))?);
        let leases = place.paths().into_iter().map(|path| Lease::new(path.into()));
        let leases = leases.collect::<io::Result<Vec<_>>>()?;
        let (memory, names) = (&place.memory, if place.version == Version::V1 { &V1 } else { &V2 });
        let doors = leases.iter().map(|lease| open_to_write(&lease.path, names.door));
        let events = open(memory, names.events)?;
        if field(&reread(&events), "oom_kill").is_none() {
            return Err(io::Error::other("the kernel does not count kills for want of memory"));
        }
        let alarm = match place.version {
            Version::V1 => {
                write(memory, "memory.swappiness", 0)?;
                // A parent that has turned the killer off passes that on.
                write(memory, names.events, 0)?;
                let alarm = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
                let pair = format!("{} {}", alarm.as_raw_fd(), events.as_raw_fd());
                write(memory, "cgroup.event_control", pair)?;
                Some(alarm)
            }
            Version::V2 => {
                if_present(write(memory, "memory.swap.max", 0))?;
                write(memory, "memory.oom.group", 1)?;
                None
            }
        };
        if let Some(pids) = &place.pids {
            write(pids, "pids.max", settings.max_processes)?;
        }
        let mut group = Self {
            doors: doors.collect::<io::Result<_>>()?,
            charge: open(memory, names.charge)?,
            stat: open(memory, "memory.stat")?,
            refusals: place.pids.as_ref().map(|pids| open(pids, "pids.events")).transpose()?,
            cpu_cap: settings.cpu_cap,
            limit_bytes: u64::MAX,
            millicores: None,
            place,
            names,
            events,
            alarm,
            leases,
        };
        group.hold(size)?;
        Ok(group)
    }

    /// Sets the limits that differ from the last.
    pub fn hold(&mut self, size: Size) -> io::Result<()> {
        if self.millicores != Some(size.millicores()) {
            self.hold_cpu(size.millicores())?;
            self.millicores = Some(size.millicores());
        }
        let bytes = memory_bytes(size);
        if bytes == self.limit_bytes {
            return Ok(());
        }
        let set = |file| write(&self.place.memory, file, bytes);
        let alone = || set("memory.limit_in_bytes");
        let with_swap = || if_present(set("memory.memsw.limit_in_bytes"));
        match self.place.version {
            Version::V2 => set("memory.max"),
            // The limit that includes swap may at no moment be the lower.
            Version::V1 if bytes < self.limit_bytes => alone().and_then(|()| with_swap()),
            Version::V1 => with_swap().and_then(|()| alone()),
        }?;
        self.limit_bytes = bytes;
        Ok(())
    }

    fn hold_cpu(&self, millicores: u32) -> io::Result<()> {
        let Some(cpu) = &self.place.cpu else { return Ok(()) };
        let millicores = if millicores == 0 { UNBOOKED_MILLICORES } else { millicores };
        self.place.version.weigh(cpu, millicores)?;
        let quota = (u64::from(millicores) * PERIOD_MICROS / 1000).max(MIN_QUOTA_MICROS);
        match self.place.version {
            _ if !self.cpu_cap => Ok(()),
            Version::V2 => write(cpu, "cpu.max", format_args!("{quota} {PERIOD_MICROS}")),
            Version::V1 => match write(cpu, "cpu.cfs_quota_us", quota) {
                // A group above has a tighter cap, which then serves.
                Err(cause) if cause.kind() == ErrorKind::InvalidInput => {
                    write(cpu, "cpu.cfs_quota_us", -1)
                }
                outcome => outcome,
            },
        }
    }

    /// Moves the caller, which must have one thread, into the group. It allocates nothing.
    pub fn enter(&self) -> Result<(), Errno> {
        self.doors.iter().try_for_each(|door| rustix::io::write(door, b"0").map(drop))
    }

    pub fn alarm(&self) -> Option<BorrowedFd<'_>> {
        self.alarm.as_ref().map(AsFd::as_fd)
    }

    /// Resets the alarm, and returns whether it had rung.
    pub fn silence(&self) -> bool {
        self.alarm().is_some_and(|alarm| rustix::io::read(alarm, &mut [0; 8]).is_ok())
    }

    pub fn kill(&self) {
        if self.place.version == Version::V2 {
            // The file came with Linux 5.14.
            let _ = write(&self.place.memory, "cgroup.kill", 1);
        }
    }

    /// Why the kernel has killed one of its processes, if it has.
    pub fn breach(&self) -> Option<Breach> {
        let events = reread(&self.events);
        field(&events, "oom_kill").filter(|&kills| kills > 0)?;
        let was_full = match self.place.version {
            Version::V2 => field(&events, "oom") > Some(0),
            Version::V1 => {
                let peak = read(&self.place.memory, "memory.max_usage_in_bytes").ok();
                // The charge that failed may have been for several pages.
                peak.and_then(|peak| peak.trim().parse().ok()) >= Some(self.limit_bytes / 16 * 15)
            }
        };
        Some(if was_full { Breach::Memory } else { Breach::Shortage }(self.limit_bytes))
    }

    pub fn counts_processes(&self) -> bool {
        self.refusals.is_some()
    }

    pub fn has_refused_a_process(&self) -> bool {
        self.refusals.as_ref().is_some_and(|file| field(&reread(file), "max") > Some(0))
    }

    /// Its real memory: all but the page cache and the kernel's own.
    pub fn held_bytes(&self) -> u64 {
        let stat = reread(&self.stat);
        [self.names.anonymous, self.names.shared].iter().filter_map(|key| field(&stat, key)).sum()
    }

    /// The part of that which outlasts its processes, such as files in `/dev/shm`.
    pub fn left_bytes(&self) -> u64 {
        field(&reread(&self.stat), self.names.shared).unwrap_or(0)
    }

    pub fn is_nearly_empty(&self) -> bool {
        reread(&self.charge).trim().parse().is_ok_and(|bytes: u64| bytes <= NEARLY_EMPTY_BYTES)
            && !self.leases.iter().any(Lease::has_subgroups)
    }
}

impl Drop for Group {
    /// Removes any groups that a container has made inside, so that the leases can remove the rest.
    fn drop(&mut self) {
        for lease in self.leases.iter().filter(|lease| lease.has_subgroups()) {
            for inner in lease::with_subgroups(lease.path.clone())[1..].iter().rev() {
                let _ = fs::remove_dir(inner);
            }
        }
    }
}

fn open(group: &Path, file: &str) -> io::Result<File> {
    let path = group.join(file);
    File::open(&path).map_err(failed("read", &path))
}

/// A file's present content, or nothing if someone has removed the group.
fn reread(file: &File) -> String {
    let mut buffer = [0; 4096];
    let length = file.read_at(&mut buffer, 0).unwrap_or(0);
    String::from_utf8_lossy(&buffer[..length]).into_owned()
}

/// A kernel that does not account for swap has no file for it.
fn if_present(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}
