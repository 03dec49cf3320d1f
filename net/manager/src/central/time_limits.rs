//! Applications' time limits, which count from the first master's start.

use super::saving::Urgency;
use super::{Central, Timer};
use crate::clock::{Now, span};
use creel_wire::client::SetDeadline;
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
    pub fn set_deadline(
        &mut self,
        user: &User,
        call: &SetDeadline,
        now: Now,
    ) -> Result<u32, Error> {
        let number = self.find_changeable(user, &call.app)?;
        let app = self.app(number);
        if call.at_ms <= now.unix_ms() {
            return Err(Error::new(creel_wire::Code::Invalid, "the deadline has passed"));
        }
        let start_ms = app.started.map_or(now.unix_ms(), |start| start.unix_ms);
        let limit = Duration::from_millis(call.at_ms.saturating_sub(start_ms));
        let limit = app.limits.terms.time_limit(Some(limit))?;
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
