//! Applications' time limits, which count from the first master's start.

use super::{Central, Timer};
use crate::clock::{Now, span};
use creel_wire::Cause;
use std::time::Duration;

impl Central {
    /// Only the first call for an application counts.
    pub(super) fn start_clock(&mut self, number: u32, now: Now) {
        self.app(number).started.get_or_insert(now.uptime);
        self.timers.extend(self.time_limit_timer(number));
    }

    pub(super) fn set_time_limit(&mut self, number: u32, limit: Option<Duration>) {
        if let Some(timer) = self.time_limit_timer(number) {
            self.timers.remove(&timer);
        }
        self.app(number).time_limit = limit;
        self.timers.extend(self.time_limit_timer(number));
    }

    pub(super) fn on_time_limit(&mut self, number: u32) {
        let limit = self.app(number).time_limit.expect("its timer goes with it");
        self.stop_app(
            number,
            Cause::TimedOut,
            format!("it ran past its time limit of {}", span(limit)),
        );
    }

    fn time_limit_timer(&self, number: u32) -> Option<(Duration, Timer)> {
        let app = &self.apps.table[&number];
        Some((app.started?.saturating_add(app.time_limit?), Timer::TimeLimit { app: number }))
    }
}
