//! Applications' time limits, which count from the first master's start.

use super::saving::Urgency;
use super::{Central, Timer};
use crate::clock::{Now, span};
use creel_wire::client::SetTimeLeft;
use creel_wire::{Cause, Error, User};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// When an application's first master started. Time without a manager counts too.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Start {
    pub unix_ms: u64,
    /// An uptime of this manager's, and how long the application had run by then.
    #[serde(skip)]
    mark: (Duration, Duration),
}

impl Start {
    pub fn resume(&mut self, now: Now) {
        self.mark = (now.uptime, now.unix.saturating_sub(Duration::from_millis(self.unix_ms)));
    }

    pub fn elapsed(&self, now: Now) -> Duration {
        now.uptime - self.mark.0 + self.mark.1
    }
}

impl Central {
    /// Only the first call for an application counts.
    pub(super) fn start_clock(&mut self, number: u32, now: Now) {
        self.app(number)
            .started
            .get_or_insert(Start { unix_ms: now.unix_ms(), mark: (now.uptime, Duration::ZERO) });
        self.timers.extend(self.time_limit_timer(number));
    }

    /// Returns the application's number.
    pub fn set_time_left(
        &mut self,
        user: &User,
        call: &SetTimeLeft,
        now: Now,
    ) -> Result<u32, Error> {
        let number = self.find_changeable(user, &call.app)?;
        let app = self.app(number);
        let ran = app.started.map_or(Duration::ZERO, |start| start.elapsed(now));
        let limit = app.limits.terms.time_limit(Some(ran + Duration::from_millis(call.left_ms)))?;
        app.asked.time_limit = limit;
        self.set_time_limit(number, limit);
        self.save(number, Urgency::Public);
        Ok(number)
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
        let (then, ran) = app.started?.mark;
        Some((
            then.saturating_add(app.time_limit?.saturating_sub(ran)),
            Timer::TimeLimit { app: number },
        ))
    }
}
