//! What every handler shares: the ways to the host and to the manager.

use crate::Failure;
use crate::auth::{Credential, Pool};
use crate::quota::Quotas;
use creel_client::Client;
use creel_wire::call::Call;
use creel_wire::guest::{Door, GetNode, Host, Shown, Visitor};
use creel_wire::hello::{Claim, Hello, Relay};
use creel_wire::login::{Login, Role};
use creel_wire::route::Route;
use creel_wire::{Code, Error, User};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// How long the host or the manager has to answer one call.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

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
pub(crate) struct Site(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    door: Door,
    settings: Settings,
    pool: Pool,
    quotas: Quotas,
    started_ms: u64,
}

impl Site {
    pub fn new(door: Door, settings: Settings) -> Self {
        Self(Arc::new(Shared {
            door,
            settings,
            pool: Pool::default(),
            quotas: Quotas::new(),
            started_ms: creel_wire::units::now_ms(),
        }))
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

    /// On an agent, the manager's `HOST:PORT`, by the name that the agent calls it.
    pub async fn manager(&self) -> Result<String, Failure> {
        let login = Login::load(&self.settings().dir, Role::Agent).ok().flatten();
        let name = match login {
            Some(login) => login.managers.into_iter().next(),
            None => self.ask(GetNode {}).await?.manager,
        };
        name.ok_or_else(|| Failure::new(Code::Unavailable, "this node has yet to find its manager"))
    }

    /// When the host started, in milliseconds since 1970.
    pub fn started_ms(&self) -> u64 {
        self.0.started_ms
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub fn pool(&self) -> &Pool {
        &self.0.pool
    }

    pub fn quotas(&self) -> &Quotas {
        &self.0.quotas
    }

    /// Does some work as a caller, on a thread that may block, with a connection to the manager that
    /// later requests use again.
    pub async fn with<T: Send + 'static>(
        &self,
        caller: Credential,
        work: impl FnOnce(&mut Client) -> creel_client::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let site = self.clone();
        let lend = move || site.pool().lend(&caller, || site.connect(&caller), work);
        Ok(tokio::task::spawn_blocking(lend).await??)
    }

    /// Connects to the host as its guest. It blocks.
    pub fn enter(&self) -> creel_client::Result<Client> {
        connect(Route::through(self.0.door.clone(), Visitor::default(), None).saying(Hello::Guest))
    }

    /// Connects to the manager as a caller. It blocks.
    pub fn connect(&self, caller: &Credential) -> creel_client::Result<Client> {
        let Credential { visitor, token, acting_for } = caller.clone();
        if self.host() != Host::Agent {
            return connect(
                Route::through(self.0.door.clone(), visitor, token).acting_for(acting_for),
            );
        } else if acting_for.is_some() {
            return Err(Error::new(Code::Denied, "only the manager takes `doAs`").into());
        }
        let route = Route::find(&self.settings().dir, Role::Agent)?;
        let hello = match token {
            Some(token) => Hello::RemoteClient(token),
            None => Hello::Relayed(relay(visitor, route.login())?.into()),
        };
        connect(route.saying(hello))
    }
}

/// The manager cannot see a node's visitor, and so takes the node's word, for looking only.
fn relay(visitor: Visitor, login: Option<&Login>) -> creel_client::Result<Relay> {
    let claim = match visitor.shown {
        Shown::Uid(uid) => Claim::Account(User::of_uid(uid)?.name),
        Shown::Principal(name) => Claim::Principal(name),
        Shown::Name(name) => Claim::Name(name),
        Shown::Nothing => unreachable!("a credential has a token or shows something"),
    };
    let [_, from] = visitor.ends.expect("a request has a connection");
    Ok(Relay { agent: login.and_then(|login| login.token.clone()), from, claim })
}

fn connect(route: Route) -> creel_client::Result<Client> {
    let mut client = Client::connect_by(route)?;
    client.set_patience(Duration::ZERO);
    client.set_timeout(Some(CALL_TIMEOUT));
    Ok(client)
}
