//! Keeps a flood of refusals from pushing the history out of the audit log.

use hashbrown::HashMap;
use std::time::Duration;

/// How many refusals of one caller are logged at once, and how often one is after that.
pub(super) const BURST: u32 = 100;
const INTERVAL: Duration = Duration::from_secs(10);

/// Each user has a ration. All who have not been named share one, as addresses are cheap.
#[derive(Debug, Default)]
pub(super) struct Rations {
    /// By caller: when the ration will be whole again, and how many have been left out.
    spent: HashMap<Option<String>, (Duration, u64)>,
}

impl Rations {
    /// If this refusal is to be logged, how many before it were not.
    pub fn take(&mut self, user: Option<&String>, now: Duration) -> Option<u64> {
        let (whole_at, skipped) = self.spent.entry(user.cloned()).or_default();
        if *whole_at >= now + INTERVAL * BURST {
            *skipped += 1;
            return None;
        }
        *whole_at = now.max(*whole_at) + INTERVAL;
        Some(std::mem::take(skipped))
    }

    /// Who has had refusals left out since their last line, and how many.
    pub fn drain(&mut self) -> impl Iterator<Item = (Option<String>, u64)> {
        self.spent.drain().map(|(user, spent)| (user, spent.1)).filter(|(_, skipped)| *skipped > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_and_takes_nobody_elses_share() {
        let (mut rations, start) = (Rations::default(), Duration::ZERO);
        assert_eq!((0..1000).filter_map(|_| rations.take(None, start)).count(), BURST as usize);
        assert_eq!(rations.take(Some(&"ann".into()), start), Some(0));
        assert_eq!([(); 2].map(|()| rations.take(None, INTERVAL)), [Some(900), None]);
        assert_eq!(Vec::from_iter(rations.drain()), [(None, 1)]);
    }
}
