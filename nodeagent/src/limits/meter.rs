//! A container's usage, from the looks at it and from what it did between them.
//!
//! The kernel keeps each process's largest resident size, which no burst escapes. But that counts
//! mapped files too, so it is believed only as far as the page faults between two looks bear it out.

use creel_wire::Usage;

/// One fault on a file maps this many pages, where one on real memory maps a single page.
const FAULT_AROUND: u64 = 16;

/// What one look found in the living processes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// The real memory of them all.
    pub held_bytes: u64,
    /// The most that any one has mapped of files.
    pub mapped_bytes: u64,
    /// The largest resident size that any one has had.
    pub resident_bytes: u64,
    /// A page for each fault so far, of theirs and of the children that they have reaped.
    pub faulted_bytes: u64,
    /// Their CPU time, and those children's.
    pub cpu_micros: u64,
    /// The huge pages that the whole machine has given out since the last look.
    pub huge_bytes: u64,
}

#[derive(Debug, Default)]
pub struct Meter {
    /// The real memory at the last look.
    pub held_bytes: u64,
    /// The most at any look.
    pub seen_bytes: u64,
    /// The most that it could have reached between two.
    possible_bytes: u64,
    mapped_bytes: u64,
    resident_bytes: u64,
    faulted_bytes: u64,
    cpu_micros: u64,
    reaped_faulted_bytes: u64,
    reaped_cpu_micros: u64,
}

impl Meter {
    /// Takes the totals of a process that the keeper has reaped.
    pub fn reaped(&mut self, resident_bytes: u64, faulted_bytes: u64, cpu_micros: u64) {
        self.resident_bytes = self.resident_bytes.max(resident_bytes);
        self.reaped_faulted_bytes += faulted_bytes;
        self.reaped_cpu_micros += cpu_micros;
    }

    pub fn record(&mut self, reading: Reading) {
        // A process that ends during a look can be missed, so totals are never let fall.
        let faulted = (self.reaped_faulted_bytes + reading.faulted_bytes).max(self.faulted_bytes);
        let growth = faulted - self.faulted_bytes + reading.huge_bytes;
        self.possible_bytes = self.possible_bytes.max(self.held_bytes + growth);
        self.faulted_bytes = faulted;
        self.cpu_micros = self.cpu_micros.max(self.reaped_cpu_micros + reading.cpu_micros);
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

    /// The most real memory that one process has held, even if no look saw it.
    pub fn burst_bytes(&self, inherited_bytes: u64) -> u64 {
        let of_files = self.resident_bytes.saturating_sub(inherited_bytes + self.possible_bytes);
        let by_faults = self.possible_bytes.saturating_sub(of_files / (FAULT_AROUND - 1));
        by_faults.min(self.resident_bytes.saturating_sub(self.mapped_bytes))
    }

    pub fn usage(&self, inherited_bytes: u64) -> Usage {
        let peak_bytes = self.seen_bytes.max(self.burst_bytes(inherited_bytes));
        Usage { peak_bytes, cpu_micros: self.cpu_micros }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;
    const KEEPER: u64 = 4 * MIB;

    /// The peak in MiB of one process that ends after these looks, with these totals in MiB.
    fn peak(looks: &[Reading], resident: u64, faulted: u64, huge: u64) -> u64 {
        let mut meter = Meter::default();
        looks.iter().for_each(|&look| meter.record(look));
        meter.reaped(resident * MIB, faulted * MIB, 0);
        meter.record(Reading { huge_bytes: huge * MIB, ..Reading::default() });
        meter.usage(KEEPER).peak_bytes / MIB
    }

    #[test]
    fn a_burst_that_no_look_saw_counts() {
        assert_eq!(peak(&[], 402, 400, 0), 400);
        assert_eq!(peak(&[], 402, 1, 400), 401);
    }

    #[test]
    fn the_keepers_size_and_other_programs_huge_pages_do_not() {
        assert_eq!(peak(&[], 4, 1, 0), 1);
        assert_eq!(peak(&[], 20, 20, 4000), 20);
    }

    #[test]
    fn a_mapped_file_does_not() {
        assert_eq!(peak(&[], 1024 + 4, 1024 / 16, 0), 0);
        let seen = Reading { mapped_bytes: 1024 * MIB, ..Reading::default() };
        assert_eq!(peak(&[seen], 1024 + 10, 5000, 0), 10);
    }

    #[test]
    fn nor_does_one_after_long_use_of_a_little_memory() {
        let look = |index: u64| Reading { faulted_bytes: index * 10 * MIB, ..Reading::default() };
        assert_eq!(peak(&Vec::from_iter((1..=500).map(look)), 1024 + 4, 5000 + 1024 / 16, 0), 0);
    }
}
