//! What `/proc` says of the processes beneath this one. Any of them may vanish at any step.

use super::field;
use super::meter::{Reading, Work};
use crate::process::{children, with_descendants};
use procfs::FromRead;
use procfs::process::Stat;
use rustix::process::{Pid, getpid};
use std::fs::{self, File};
use std::io::Read;
use std::time::Duration;

/// The size of a transparent huge page, where the ordinary one is 4 KiB.
const HUGE_PAGE_BYTES: u64 = 2 << 20;
/// Room for any of the files that are read here.
const TEXT_BYTES: usize = 8 << 10;
/// From `linux/kcmp.h`.
const KCMP_VM: libc::c_long = 1;

#[derive(Debug)]
struct Member {
    pid: Pid,
    parent: i32,
    cpu: Duration,
    /// The thread to ask about its memory.
    thread: i32,
    held_bytes: u64,
}

/// One count of a container's processes.
#[derive(Debug, Default)]
pub struct Census {
    members: Vec<Member>,
    /// Whether none had run since the count before, so that none can have been born unseen.
    settled: bool,
    pub threads: u64,
    /// Its `held_bytes` counts a shared page once for each process that has it.
    pub reading: Reading,
}

impl Census {
    /// Whether another count would find the same: a process that has not run has not changed.
    pub fn is_current(&self) -> bool {
        self.settled && self.members.iter().all(|member| cpu_time(member.pid) == Some(member.cpu))
    }

    /// Counts again. Returns whether anything has run since the last count.
    pub fn retake(&mut self) -> bool {
        let last = std::mem::take(self);
        for pid in with_descendants(children(getpid())) {
            self.count(pid);
        }
        let mark = |member: &Member| (member.pid, member.cpu);
        self.settled = self.members.iter().map(mark).eq(last.members.iter().map(mark));
        !self.settled
    }

    fn count(&mut self, pid: Pid) -> Option<()> {
        let cpu = cpu_time(pid)?;
        let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
        // A first thread that has ended before the others shows no memory.
        let thread = if stat.state == 'Z' { last_thread(pid)? } else { stat.pid };
        let status = read(thread, "status");
        let (reading, held_bytes) = (&mut self.reading, held_bytes(&status));
        let micros = |ticks: u64| ticks * 1_000_000 / procfs::ticks_per_second();
        reading.held_bytes += held_bytes;
        reading.mapped_bytes = reading.mapped_bytes.max(bytes(&status, "RssFile:"));
        reading.resident_bytes = reading.resident_bytes.max(bytes(&status, "VmHWM:"));
        reading.work.add(Work {
            faulted_bytes: (stat.minflt + stat.cminflt) * procfs::page_size(),
            cpu_micros: cpu.as_micros() as u64 + micros((stat.cutime + stat.cstime) as u64),
            system_micros: micros(stat.stime + stat.cstime as u64),
        });
        self.threads += stat.num_threads as u64;
        self.members.push(Member { pid, parent: stat.ppid, cpu, thread, held_bytes });
        Some(())
    }

    /// Their real memory, with each shared page counted once. The kernel walks their page tables.
    pub fn distinct_bytes(&self) -> u64 {
        if self.members.len() < 2 {
            return self.reading.held_bytes;
        }
        let owners = self.members.iter().filter(|member| !member.borrows_memory());
        let shares = Vec::from_iter(owners.map(|member| (member.thread, member.share_bytes())));
        // One that has ended meanwhile has left its share to those that were read after it.
        let still_held = |(thread, share): (_, u64)| share.min(held_bytes(&read(thread, "status")));
        shares.into_iter().map(still_held).sum()
    }
}

impl Member {
    fn share_bytes(&self) -> u64 {
        let totals = read(self.thread, "smaps_rollup");
        match bytes(&totals, "Pss:") {
            // Some programs, such as those that keep keys, forbid the reading.
            0 => self.held_bytes,
            all => all.saturating_sub(bytes(&totals, "Pss_File:")) + bytes(&totals, "SwapPss:"),
        }
    }

    /// Whether it is between `vfork` and `exec`, and so shows all its parent's memory as its own.
    fn borrows_memory(&self) -> bool {
        let [child, parent] = [self.pid.as_raw_pid(), self.parent].map(libc::c_long::from);
        // SAFETY: the call takes only numbers, and compares two processes.
        unsafe { libc::syscall(libc::SYS_kcmp, child, parent, KCMP_VM, 0usize, 0usize) == 0 }
    }
}

/// The CPU time of all of a process's threads.
pub fn cpu_time(pid: Pid) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only to the variable that it is given.
    let found = unsafe {
        libc::clock_getcpuclockid(pid.as_raw_pid(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    found.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// The largest resident size that this process has had.
pub fn own_resident_bytes() -> u64 {
    bytes(&read(getpid().as_raw_pid(), "status"), "VmHWM:")
}

/// All that faults have been given in huge pages since the machine started.
pub fn huge_bytes() -> u64 {
    field(&text("/proc/vmstat"), "thp_fault_alloc").unwrap_or(0) * HUGE_PAGE_BYTES
}

fn last_thread(pid: Pid) -> Option<i32> {
    let last = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten().last()?;
    last.file_name().to_str()?.parse().ok()
}

fn read(thread: i32, file: &str) -> String {
    text(&format!("/proc/{thread}/{file}"))
}

/// Empty if the file has gone. A process's name, which some files give, may hold any byte.
fn text(path: &str) -> String {
    // A buffer that grew would leave each keeper with a page of the allocator's for every size.
    let mut content = Vec::with_capacity(TEXT_BYTES);
    let _ = File::open(path).and_then(|mut file| file.read_to_end(&mut content));
    String::from_utf8(content).unwrap_or_else(|raw| String::from_utf8_lossy(raw.as_bytes()).into())
}

fn held_bytes(status: &str) -> u64 {
    ["RssAnon:", "RssShmem:", "VmSwap:"].iter().map(|key| bytes(status, key)).sum()
}

fn bytes(text: &str, key: &str) -> u64 {
    field(text, key).unwrap_or(0) << 10
}
