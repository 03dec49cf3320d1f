//! A container's usage, from the looks at it and from what it did between them.
//!
//! The kernel keeps each process's largest resident size, which no burst escapes. But that counts
//! mapped files too, so it is believed only as far as the work between two looks bears it out.

use creel_wire::Usage;

/// One fault on a file maps this many pages, where one on real memory maps a single page.
const FAULT_AROUND: u64 = 16;
/// More than a core can clear, as the kernel must do with each new huge page.
const CLEARED_BYTES_PER_MICRO: u64 = 40_000;

/// What some processes have done so far, with the children that they have reaped.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// A page for each fault.
    pub faulted_bytes: u64,
    pub cpu_micros: u64,
    /// The part of that time that was spent in the kernel.
    pub system_micros: u64,
}

impl Work {
    pub fn add(&mut self, more: Self) {
        *self = self.zip(more, u64::saturating_add);
    }

    fn zip(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            faulted_bytes: join(self.faulted_bytes, other.faulted_bytes),
            cpu_micros: join(self.cpu_micros, other.cpu_micros),
            system_micros: join(self.system_micros, other.system_micros),
        }
    }
}

/// What one look found in the living processes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// The real memory of them all.
    pub held_bytes: u64,
    /// The most that any one has mapped of files.
    pub mapped_bytes: u64,
    /// The largest resident size that any one has had.
    pub resident_bytes: u64,
    /// The huge pages that the whole machine has given out since the last look.
    pub huge_bytes: u64,
    pub work: Work,
}

#[derive(Debug, Default)]
pub struct Meter {
    /// The real memory at the last look.
    pub held_bytes: u64,
    /// The most at any look.
    pub seen_bytes: u64,
    /// The most that it could have reached between two, in ordinary pages.
    possible_bytes: u64,
    /// The most that was faulted between two, and that could have been given in huge pages.
    faulted_bytes: u64,
    huge_bytes: u64,
    mapped_bytes: u64,
    resident_bytes: u64,
    total: Work,
    reaped: Work,
}

impl Meter {
    /// Takes the totals of a process that the keeper has reaped.
    pub fn reaped(&mut self, resident_bytes: u64, work: Work) {
        self.resident_bytes = self.resident_bytes.max(resident_bytes);
        self.reaped.add(work);
    }

    pub fn record(&mut self, mut reading: Reading) {
        reading.work.add(self.reaped);
        // A process that ends during a look can be missed, so totals are never let fall.
        let new = reading.work.zip(self.total, u64::saturating_sub);
        self.total.add(new);
        let huge_bytes = reading.huge_bytes.min(new.system_micros * CLEARED_BYTES_PER_MICRO);
        self.huge_bytes = self.huge_bytes.max(huge_bytes);
        self.faulted_bytes = self.faulted_bytes.max(new.faulted_bytes);
        self.possible_bytes = self.possible_bytes.max(self.held_bytes + new.faulted_bytes);
        self.held_bytes = reading.held_bytes;
        self.seen_bytes = self.seen_bytes.max(reading.held_bytes);
        self.mapped_bytes = self.mapped_bytes.max(reading.mapped_bytes);
        self.resident_bytes = self.resident_bytes.max(reading.resident_bytes);
    }

    /// Whether any process has been larger than `inherited_bytes`: the keeper's own largest size,
    /// at which the kernel starts the count for its child.
    pub fn outgrew(&self, inherited_bytes: u64) -> bool {
        self.resident_bytes > inherited_bytes
    }

    /// Whether a process has been larger than the faults of the reaped can explain with ordinary pages.
    pub fn hints_at_huge_pages(&self) -> bool {
        let new = self.reaped.faulted_bytes.saturating_sub(self.total.faulted_bytes);
        self.resident_bytes > self.faulted_bytes.max(new) * FAULT_AROUND
    }

    /// The most real memory that one process has held, even if no look saw it.
    pub fn burst_bytes(&self, inherited_bytes: u64) -> u64 {
        let most = self.resident_bytes.saturating_sub(self.mapped_bytes);
        let beyond_faults =
            |bytes: u64| bytes.saturating_sub(inherited_bytes + self.possible_bytes);
        // The rest is huge pages or a file, and a doubt is settled in the container's favour.
        let rest = beyond_faults(most);
        if rest > self.faulted_bytes * FAULT_AROUND && rest <= self.huge_bytes / 8 * 9 {
            return self.possible_bytes + rest.min(self.huge_bytes);
        }
        let on_files = beyond_faults(self.resident_bytes) / (FAULT_AROUND - 1);
        self.possible_bytes.saturating_sub(on_files).min(most)
    }

    pub fn usage(&self, inherited_bytes: u64) -> Usage {
        let peak_bytes = self.seen_bytes.max(self.burst_bytes(inherited_bytes));
        Usage { peak_bytes, cpu_micros: self.total.cpu_micros }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;
    const KEEPER: u64 = 4 * MIB;

    fn work(faulted_mib: u64, system_ms: u64) -> Work {
        Work { faulted_bytes: faulted_mib * MIB, cpu_micros: 0, system_micros: system_ms * 1000 }
    }

    /// The peak of one process that ends after these looks. Sizes are in MiB.
    fn peak(looks: &[Reading], resident: u64, work: Work, machines_huge: u64) -> u64 {
        let mut meter = Meter::default();
        looks.iter().for_each(|&look| meter.record(look));
        meter.reaped(resident * MIB, work);
        meter.record(Reading { huge_bytes: machines_huge * MIB, ..Reading::default() });
        meter.usage(KEEPER).peak_bytes / MIB
    }

    #[test]
    fn a_burst_that_no_look_saw_counts() {
        assert_eq!(peak(&[], 402, work(400, 200), 0), 400);
        assert_eq!(peak(&[], 402, work(1, 40), 400), 398);
    }

    #[test]
    fn the_keepers_size_does_not() {
        assert_eq!(peak(&[], 4, work(1, 1), 4000), 1);
    }

    #[test]
    fn a_mapped_file_does_not() {
        assert_eq!(peak(&[], 1024 + 4, work(1024 / 16, 50), 0), 0);
        let seen = Reading { mapped_bytes: 1024 * MIB, ..Reading::default() };
        assert_eq!(peak(&[seen], 1024 + 10, work(5000, 50), 0), 10);
    }

    #[test]
    fn nor_does_one_while_other_programs_take_huge_pages() {
        assert_eq!(peak(&[], 1024 + 4, work(1024 / 16, 50), 4000), 0);
        assert_eq!(peak(&[], 1024 + 4, work(2, 5), 4000), 0, "the file too is in huge pages");
    }

    #[test]
    fn nor_after_long_use_of_a_little_memory() {
        let look = |index: u64| Reading { work: work(index * 10, 0), ..Reading::default() };
        let looks = Vec::from_iter((1..=500).map(look));
        assert_eq!(peak(&looks, 1024 + 4, work(5000 + 1024 / 16, 50), 0), 0);
    }
}
