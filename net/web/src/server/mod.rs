//! The guest: its threads, and what is done for every connection and request.

mod connection;
mod guards;
mod seat;
mod socket;
mod standby;

pub(crate) use connection::{Local, Peer};
pub(crate) use guards::{Origin, is_browser, is_navigation};
pub(crate) use seat::Seat;
pub(crate) use standby::refer;

use crate::quota::Quotas;
use crate::{Settings, Site};
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::Uri;
use creel_wire::guest::{Arrival, Door, Guest, Protocol};
use creel_wire::hub::MAX_STRANGERS;
use seat::Strangers;
use std::io;
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};

/// A submission has a limit of its own.
const MAX_BODY_BYTES: usize = 64 << 10;
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

/// Serves HTTP and HTTPS on its host's port. It has no thread until its first caller.
#[derive(Debug)]
pub struct Web {
    site: Site,
    strangers: Strangers,
    running: Option<(Runtime, Router)>,
}

impl Web {
    /// For the host behind this door.
    pub fn new(door: &Door, settings: Settings) -> Self {
        Self { site: Site::new(door.clone(), settings), strangers: Strangers::new(), running: None }
    }

    fn start(&self) -> io::Result<(Runtime, Router)> {
        let runtime = Builder::new_multi_thread()
            .thread_name("creel-web")
            .worker_threads(2)
            // Each connection may hold one, as a followed log does, and none is to wait for another.
            .max_blocking_threads(MAX_STRANGERS + Quotas::CONNECTIONS)
            .enable_all()
            .build()?;
        let site = self.site.clone();
        runtime.spawn(async move {
            loop {
                tokio::time::sleep(SWEEP_INTERVAL).await;
                site.pool().sweep();
            }
        });
        let router = crate::routes::routes(self.site.host())
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(axum::middleware::from_fn_with_state(self.site.clone(), guards::admit));
        Ok((runtime, router.with_state(self.site.clone())))
    }
}

impl Guest for Web {
    fn speaks(&self, protocol: Protocol) -> bool {
        matches!(protocol, Protocol::Http | Protocol::Https)
    }

    fn adopt(&mut self, arrival: Arrival) {
        if self.running.is_none() {
            let failed = |cause: &io::Error| tracing::warn!("cannot start the web server: {cause}");
            self.running = self.start().inspect_err(failed).ok();
        }
        if let Some((runtime, router)) = &self.running {
            runtime.spawn(connection::serve(arrival, self.strangers.clone(), router.clone()));
        }
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        if let Some((runtime, _)) = self.running.take() {
            runtime.shutdown_background();
        }
    }
}

/// The first value of a parameter in the query.
pub(crate) fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
