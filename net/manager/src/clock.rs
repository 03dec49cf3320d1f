//! The time, which the threads read and the state machines are told.

use std::time::{Duration, Instant, SystemTime};

/// One moment, on two clocks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Now {
    /// Since the manager started. It never jumps, so every deadline is on this clock.
    pub uptime: Duration,
    /// Since 1970, for reports and for the tokens that other processes check.
    pub unix: Duration,
}

impl Now {
    pub fn unix_ms(&self) -> u64 {
        self.unix.as_millis() as u64
    }

    #[inline]
    pub fn uptime_us(&self) -> u64 {
        self.uptime.as_micros() as u64
    }

    /// When a token that must last `lifetime` expires.
    pub fn token_expiry(&self, lifetime: Duration) -> u32 {
        next_second(self.unix + lifetime)
    }
}

/// The first whole second after `time`.
pub(crate) fn next_second(time: Duration) -> u32 {
    time.as_secs() as u32 + 1
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(&self) -> Now {
        Now { uptime: self.0.elapsed(), unix: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() }
    }

    /// [`Now::uptime`] alone.
    #[inline]
    pub fn uptime(&self) -> Duration {
        self.0.elapsed()
    }

    /// How long to sleep for a deadline.
    pub fn until(&self, deadline: Option<Duration>) -> Option<Duration> {
        deadline.map(|deadline| deadline.saturating_sub(self.0.elapsed()))
    }
}

/// A length of time for people, such as `1h 30m` or `1.5s`.
pub(crate) fn span(time: Duration) -> String {
    let (minutes, milliseconds) = (time.as_secs() / 60, time.as_millis() % 60_000);
    let parts = [(minutes / 60, 'h'), (minutes % 60, 'm')].into_iter().filter(|part| part.0 > 0);
    let mut parts: Vec<_> = parts.map(|(count, unit)| format!("{count}{unit}")).collect();
    if milliseconds > 0 || parts.is_empty() {
        parts.push(format!("{}s", milliseconds as f64 / 1000.0));
    }
    parts.join(" ")
}
