//! The keeper's part: the limits around one container at a time.

use super::Host;
use super::breach::{self, Breach};
use super::census::{self, Census};
use super::cgroup::{Group, Parents};
use super::meter::{Meter, Reading, Work};
use super::oom_score::OomScore;
use super::pace::{Pace, Pauses};
use creel_wire::{Exit, Size, Usage};
use rustix::io::Errno;
use rustix::process::getpid;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

/// The least time between two reports of a running container's usage.
const NEWS_PAUSE: Duration = Duration::from_secs(1);

/// Limits and measures everything beneath this process, which must be a subreaper.
#[derive(Debug)]
pub struct Fence {
    host: Host,
    /// Kept from one container to the next, since making one costs half as much as a process.
    group: Option<Group>,
    score: Option<OomScore>,
    /// The keeper's largest resident size.
    inherited_bytes: u64,
    /// The machine's count of huge pages, when last read.
    huge_bytes: u64,
    watch: Watch,
}

/// What is known of the present container.
#[derive(Debug, Default)]
struct Watch {
    limit_bytes: u64,
    /// The largest limit that it has had.
    widest_bytes: u64,
    census: Census,
    meter: Meter,
    pace: Option<Pace>,
    breach: Option<Breach>,
    /// The last report, and when it was made.
    told: Option<(Usage, Instant)>,
    news: Option<Usage>,
}

impl Fence {
    /// One with no container yet.
    pub fn new(host: Host) -> Self {
        Self {
            host,
            group: None,
            score: OomScore::open().ok(),
            inherited_bytes: 0,
            huge_bytes: census::huge_bytes(),
            watch: Watch::default(),
        }
    }

    /// Gets ready for a container, just before its first process is made.
    pub fn prepare(&mut self, size: Size) -> io::Result<()> {
        self.watch = Watch::default();
        self.watch.allow(size);
        if let Some(parents) = &self.host.parents {
            let kept = self.group.take().and_then(|mut kept| kept.hold(size).ok().map(|()| kept));
            self.group = Some(match kept {
                Some(group) => group,
                None => Group::new(parents, &self.host.settings, size)?,
            });
        }
        self.score.iter().for_each(OomScore::raise);
        Ok(())
    }

    /// Moves the calling process inside, before it gives up its rights. It only makes system
    /// calls, so a child that borrows its parent's memory may call it.
    pub fn enter(&self) -> Result<(), Errno> {
        self.group.as_ref().map_or(Ok(()), Group::enter)
    }

    /// The first process has been made, or could not be.
    pub fn started(&mut self, now: Instant) {
        self.score.iter().for_each(OomScore::restore);
        let pauses = if self.group.is_some() { Pauses::MEASURING } else { Pauses::ENFORCING };
        self.watch.pace = Some(Pace::new(pauses, now));
        self.watch.told = Some((Usage::default(), now));
    }

    /// Changes the limits. A look is then due.
    pub fn resize(&mut self, size: Size, now: Instant) {
        self.watch.allow(size);
        // Even a sleeping container must be measured against its new limit.
        self.watch.census = Census::default();
        if let Some(Err(cause)) = self.group.as_mut().map(|group| group.hold(size)) {
            // Version 1 refuses a limit below what is in use, where version 2 kills.
            if cause.kind() == io::ErrorKind::ResourceBusy {
                self.watch.breach.get_or_insert(Breach::Memory(self.watch.limit_bytes));
            } else {
                tracing::warn!("a container cannot be resized: {cause}");
            }
        }
        if let Some(pace) = &mut self.watch.pace {
            pace.due = now;
        }
    }

    /// What becomes readable when a look is due before its time.
    pub fn alarm(&self) -> Option<BorrowedFd<'_>> {
        self.group.as_ref()?.alarm()
    }

    /// When the next look is due.
    pub fn deadline(&self) -> Option<Instant> {
        self.watch.pace.as_ref().map(|pace| pace.due)
    }

    /// Measures the container. Returns whether it has broken a limit, and must be killed at once.
    pub fn look(&mut self, now: Instant) -> bool {
        let own_time = || census::cpu_time(getpid()).unwrap_or_default();
        let before = own_time();
        let rang = self.group.as_ref().is_some_and(Group::silence);
        let busy = !self.watch.census.is_current() && self.measure();
        self.judge();
        let (usage, watch) = (self.usage(), &mut self.watch);
        if let Some(pace) = &mut watch.pace {
            pace.looked(busy, own_time().saturating_sub(before), now);
            // The alarm comes just before the kill.
            if rang {
                pace.rouse(now);
            }
        }
        if watch.told.is_some_and(|(told, when)| told != usage && now >= when + NEWS_PAUSE) {
            (watch.told, watch.news) = (Some((usage, now)), Some(usage));
        }
        watch.breach.is_some()
    }

    /// Takes what `wait4` said of one of the container's processes.
    pub fn reaped(&mut self, used: &libc::rusage) {
        let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
        let work = Work {
            faulted_bytes: used.ru_minflt as u64 * procfs::page_size(),
            cpu_micros: micros(used.ru_utime) + micros(used.ru_stime),
            system_micros: micros(used.ru_stime),
        };
        self.watch.meter.reaped((used.ru_maxrss as u64) << 10, work);
    }

    /// What the container has used, if that is worth telling since this was last asked.
    pub fn news(&mut self) -> Option<Usage> {
        self.watch.news.take()
    }

    /// Kills all inside in one step, where the kernel can. The caller must still walk the tree.
    pub fn kill(&self) {
        self.group.iter().for_each(Group::kill);
    }

    /// No process is left. Corrects `exit` if a limit was broken, and gives the final usage.
    pub fn finish(&mut self, exit: &mut Exit) -> Usage {
        let held_bytes = self.group.as_ref().map_or(0, Group::left_bytes);
        let is_huge = self.outgrew_keeper() && self.watch.meter.hints_at_huge_pages();
        let huge_bytes = if is_huge { self.new_huge_bytes() } else { 0 };
        self.watch.meter.record(Reading { held_bytes, huge_bytes, ..Reading::default() });
        self.judge();
        let usage = self.usage();
        let refused = self.group.as_ref().is_some_and(Group::has_refused_a_process);
        let breach = std::mem::take(&mut self.watch).breach;
        match breach {
            Some(breach) => breach.explain(usage.peak_bytes, exit),
            None if refused => breach::mention_refusal(self.host.settings.max_processes, exit),
            None => {}
        }
        // A group's counters cannot be reset, nor its files in memory be charged to another.
        self.group.take_if(|group| {
            breach.is_some() || refused || held_bytes > 0 || !group.is_nearly_empty()
        });
        usage
    }

    /// Returns whether the container has run since it was last measured.
    fn measure(&mut self) -> bool {
        let (huge_bytes, watch) = (self.new_huge_bytes(), &mut self.watch);
        let busy = watch.census.retake();
        let reading = watch.census.reading;
        let held_bytes = match &self.group {
            Some(group) => group.held_bytes(),
            // The cheap sum is too high if pages are shared, which matters only above these.
            None if reading.held_bytes <= watch.meter.seen_bytes.min(watch.limit_bytes) => {
                reading.held_bytes
            }
            None => watch.census.distinct_bytes(),
        };
        watch.meter.record(Reading { held_bytes, huge_bytes, ..reading });
        busy
    }

    fn judge(&mut self) {
        let memory = if let Some(group) = &self.group { group.breach() } else { self.overrun() };
        let most = self.host.settings.max_processes;
        let crowd = (self.watch.census.threads > most.into()).then_some(Breach::Processes(most));
        let kernel_counts = self.group.as_ref().is_some_and(Group::counts_processes);
        self.watch.breach = self.watch.breach.or(memory).or(crowd.filter(|_| !kernel_counts));
    }

    /// The monitor's judgement.
    fn overrun(&mut self) -> Option<Breach> {
        let Watch { limit_bytes, widest_bytes, .. } = self.watch;
        if self.watch.meter.held_bytes > limit_bytes {
            return Some(Breach::Memory(limit_bytes));
        }
        let burst = self.outgrew_keeper()
            && self.watch.meter.burst_bytes(self.inherited_bytes) > widest_bytes;
        burst.then_some(Breach::Memory(widest_bytes))
    }

    fn usage(&self) -> Usage {
        let mut usage = self.watch.meter.usage(self.inherited_bytes);
        if self.group.is_some() {
            usage.peak_bytes = usage.peak_bytes.min(self.watch.widest_bytes);
        }
        if let Some(Breach::Memory(limit_bytes)) = self.watch.breach {
            usage.peak_bytes = usage.peak_bytes.max(limit_bytes);
        }
        usage
    }

    fn outgrew_keeper(&mut self) -> bool {
        if self.watch.meter.outgrew(self.inherited_bytes) {
            self.inherited_bytes = census::own_resident_bytes();
        }
        self.watch.meter.outgrew(self.inherited_bytes)
    }

    fn new_huge_bytes(&mut self) -> u64 {
        let last = std::mem::replace(&mut self.huge_bytes, census::huge_bytes());
        self.huge_bytes.saturating_sub(last)
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        self.group = None;
        self.host.parents.iter().for_each(Parents::remove_if_abandoned);
    }
}

impl Watch {
    fn allow(&mut self, size: Size) {
        self.limit_bytes = super::memory_bytes(size);
        self.widest_bytes = self.widest_bytes.max(self.limit_bytes);
    }
}
