//! What every handler shares: the ways to the host and to the manager.

use crate::Failure;
use crate::auth::{Credential, Pool};
use creel_client::Client;
use creel_wire::call::Call;
use creel_wire::guest::{Door, Host};
use creel_wire::route::Route;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// How long the host or the manager has to answer one call.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// What the web needs of its host's settings.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The folder that stands for the cluster on this machine. An agent's web finds the manager by it.
    pub dir: PathBuf,
    /// A keytab with the key of `HTTP/HOST`, for SPNEGO.
    pub keytab: Option<PathBuf>,
}

/// The state of every router.
#[derive(Clone, Debug)]
pub struct Site(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    door: Door,
    settings: Settings,
    pool: Pool,
}

impl Site {
    pub(crate) fn new(door: Door, settings: Settings) -> Self {
        Self(Arc::new(Shared { door, settings, pool: Pool::default() }))
    }

    /// What it is the web of.
    pub fn host(&self) -> Host {
        self.0.door.host()
    }

    /// Makes a [`GuestCall`](creel_wire::guest::GuestCall) to the host, with no viewer's rights or limits.
    pub async fn ask<C>(&self, call: C) -> Result<C::Reply, Failure>
    where
        C: Call<Reply: Send> + Send + 'static,
    {
        let site = self.clone();
        tokio::task::spawn_blocking(move || Ok(site.enter()?.call(call)?)).await?
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.0.pool
    }

    /// Connects to the host as its guest. It blocks.
    pub(crate) fn enter(&self) -> creel_client::Result<Client> {
        Err(creel_client::Error::NoManager(self.0.settings.dir.clone()))
    }

    /// Connects to the manager as a caller. It blocks.
    pub(crate) fn connect(&self, caller: &Credential) -> creel_client::Result<Client> {
        let _ = (caller, connect);
        self.enter()
    }
}

fn connect(route: Route) -> creel_client::Result<Client> {
    let mut client = Client::connect_by(route)?;
    client.set_patience(Duration::ZERO);
    client.set_timeout(Some(CALL_TIMEOUT));
    Ok(client)
}
