//! The check of one disk: it takes a file, and has room.

use super::Settings;
use crate::folder::Layout;
use creel_wire::units;
use std::{fs, io};

/// By default a disk needs a hundredth of its size free, and no more than this.
const DEFAULT_MIN_FREE_MIB: u64 = 256;
/// How far below `max_used_percent` a full disk must come.
const MARGIN_PERCENT: u64 = 2;

#[derive(Debug)]
pub struct Disk {
    pub layout: Layout,
    pub settings: Settings,
    /// If so it needs a margin, or each task's files would tip it back.
    pub was_full: bool,
}

impl Disk {
    /// What is wrong with it, if anything.
    pub fn check(&mut self) -> Option<String> {
        match self.measure() {
            Ok((used_mib, free_mib)) => self.judge(used_mib, free_mib).or_else(|| {
                let probe = self.layout.0.join("probe");
                let written = fs::write(&probe, "?").and_then(|()| fs::remove_file(&probe));
                written.err().map(|cause| format!("it cannot be written: {cause}"))
            }),
            Err(cause) => Some(format!("it cannot be used: {cause}")),
        }
    }

    fn measure(&self) -> io::Result<(u64, u64)> {
        // A disk that has been replaced is empty.
        self.layout.prepare_disk()?;
        let disk = rustix::fs::statvfs(&self.layout.0)?;
        let mib = |blocks: u64| blocks.saturating_mul(disk.f_frsize) >> 20;
        Ok((mib(disk.f_blocks.saturating_sub(disk.f_bfree)), mib(disk.f_bavail)))
    }

    fn judge(&mut self, used_mib: u64, free_mib: u64) -> Option<String> {
        let (total, was_full) = (used_mib + free_mib, u64::from(self.was_full));
        let default = (total / 100).clamp(1, DEFAULT_MIN_FREE_MIB);
        let least = self.settings.min_free_mib.unwrap_or(default);
        let least = least.saturating_add(was_full * least / 4);
        let most = match self.settings.max_used_percent.into() {
            100 => 100,
            most => u64::saturating_sub(most, was_full * MARGIN_PERCENT),
        };
        let problem = if free_mib < least {
            Some(format!("it is full: under {} is free", units::memory(least)))
        } else {
            (used_mib * 100 > total * most).then(|| format!("it is full: over {most}% is used"))
        };
        self.was_full = problem.is_some();
        problem
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fullness(settings: Settings, total: u64, free: &[u64]) -> Vec<bool> {
        let mut disk = Disk { layout: Layout("/".into()), settings, was_full: false };
        free.iter().map(|&free| disk.judge(total - free, free).is_some()).collect()
    }

    #[test]
    fn a_full_disk_needs_a_margin_to_recover() {
        let expected = [false, true, true, false];
        assert_eq!(fullness(Settings::default(), 1 << 20, &[256, 255, 319, 320]), expected);
        assert_eq!(fullness(Settings::default(), 800, &[8, 7, 9, 10]), expected);
        assert_eq!(fullness(Settings::default(), 40, &[1, 0]), [false, true]);
        let settings = Settings { max_used_percent: 90, ..Settings::default() };
        assert_eq!(fullness(settings, 100_000, &[10_000, 9_999, 11_999, 12_000]), expected);
    }
}
