//! Starting a container's command again, as its retry policy asks.

use crate::records::RetryContext;
use std::time::{Duration, Instant};

const FOREVER: i32 = -1;
/// YARN's, whatever the policy says. So a command that fails at once cannot spin.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
/// Success, and the two codes of a container that was killed.
const FINAL_CODES: [i32; 3] = [0, 137, 143];

pub struct Retries {
    policy: RetryContext,
    /// The failures that count.
    failures: Vec<Instant>,
}

impl Retries {
    pub fn new(policy: RetryContext) -> Self {
        Self { policy, failures: Vec::new() }
    }

    /// Takes an exit, and gives the pause before the next start, if there is to be one.
    pub fn on_exit(&mut self, code: i32, now: Instant) -> Option<Duration> {
        let RetryContext { policy, exit_codes, max_retries, interval_ms, window_ms } = &self.policy;
        if FINAL_CODES.contains(&code) || *policy == 2 && !exit_codes.contains(&code) {
            return None;
        }
        if *max_retries != FOREVER {
            if let Ok(window_ms @ 1..) = u64::try_from(*window_ms) {
                self.failures.retain(|&at| now - at <= Duration::from_millis(window_ms));
            }
            self.failures.push(now);
            if self.failures.len() as i64 > i64::from(*max_retries) {
                return None;
            }
        }
        Some(LEAST_PAUSE.max(Duration::from_millis((*interval_ms).max(0) as u64)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_started_again_as_often_as_yarn_would() {
        // It fails with the code 3 every 10 s, ten times over.
        let pauses = |policy: RetryContext| {
            let (mut retries, start) = (Retries::new(policy), Instant::now());
            let exit = |nth: u64| retries.on_exit(3, start + Duration::from_secs(10 * nth));
            Vec::from_iter((0..10).map_while(exit).map(|pause| pause.as_secs()))
        };
        let twice = || RetryContext { policy: 1, max_retries: 2, ..RetryContext::default() };
        assert_eq!(pauses(twice()), [1, 1]);
        assert_eq!(pauses(RetryContext { interval_ms: 5000, ..twice() }), [5, 5]);
        for (policy, count) in [
            (RetryContext { max_retries: FOREVER, ..twice() }, 10),
            (RetryContext { max_retries: -1000, ..twice() }, 0),
            (RetryContext { window_ms: 15_000, ..twice() }, 10),
            (RetryContext { window_ms: 20_000, ..twice() }, 2),
            (RetryContext { policy: 2, exit_codes: vec![3], ..twice() }, 2),
            (RetryContext { policy: 2, exit_codes: vec![4], ..twice() }, 0),
        ] {
            assert_eq!(pauses(policy.clone()).len(), count, "{policy:?}");
        }
    }
}
