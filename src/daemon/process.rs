//! What every daemon's process needs: a log, signals, room for descriptors, and its free memory returned.

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::time::Duration;
use tracing::Level;
use tracing::span::EnteredSpan;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const GIVE_BACK_INTERVAL: Duration = Duration::from_secs(10);

/// Signals that have been caught since the daemon began, and the name on its lines of log.
pub struct Daemon {
    signals: Option<Signals>,
    _span: Option<EnteredSpan>,
}

impl Daemon {
    /// Starts logging to stderr, as `node` if given, and holds back SIGINT and SIGTERM.
    pub fn begin(node: Option<&str>) -> Result<Self> {
        // Reporting a closed stderr to stderr would panic.
        let log = tracing_subscriber::fmt().with_target(false).log_internal_errors(false);
        // ZooKeeper's client has a line for every try, where the manager has one for the outage.
        let quiet =
            Targets::new().with_default(Level::INFO).with_target("zookeeper_client", Level::ERROR);
        log.with_writer(std::io::stderr).finish().with(quiet).init();
        let signals = Signals::new([SIGINT, SIGTERM]).context("cannot catch signals")?;
        let span = node.map(|name| tracing::info_span!("node", %name).entered());
        std::thread::spawn(|| {
            loop {
                std::thread::sleep(GIVE_BACK_INTERVAL);
                crate::allocator::give_back();
            }
        });
        Ok(Self { signals: Some(signals), _span: span })
    }

    /// Calls `stop` at each SIGINT or SIGTERM, with whether it is the first.
    pub fn on_signal(&mut self, stop: impl Fn(bool) + Send + 'static) {
        let mut signals = self.signals.take().expect("a daemon has one way to stop");
        std::thread::spawn(move || signals.forever().enumerate().for_each(|(n, _)| stop(n == 0)));
    }

    /// Calls `stop` at the first signal, and exits on the spot at a second.
    pub fn stop_with(&mut self, stop: impl Fn() + Send + 'static) {
        self.on_signal(move |first| if first { stop() } else { std::process::exit(1) });
    }
}

/// Tells systemd, if this is its service, that the start has succeeded.
pub fn notify_started() {
    if let Err(cause) = sd_notify::notify(&[sd_notify::NotifyState::Ready]) {
        tracing::warn!("cannot tell systemd of the start: {cause}");
    }
}

/// Raises the soft limit on open files to the hard one, and returns what it was. Programs that use
/// `select` break under a high limit, so containers get the old one.
pub fn raise_open_files() -> Option<u64> {
    let limit = getrlimit(Resource::Nofile);
    if let Err(cause) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!("cannot raise the limit on open files: {cause}");
    }
    limit.current
}
