//! The caller of a request, once the manager has accepted what it has shown.

use super::Credential;
use crate::quota::Permit;
use crate::server::Seat;
use crate::{Failure, Site};
use axum::extract::FromRequestParts;
use axum::http::{Extensions, request::Parts};
use creel_client::Client;
use creel_wire::access::WhoAmI;
use creel_wire::call::Call;
use creel_wire::hello::Welcome;
use creel_wire::login::Bearer;
use std::sync::Arc;

/// Makes native calls to the manager as a request's caller. On an agent they can only look.
///
/// The request counts against its user for as long as any clone lasts.
#[derive(Clone, Debug)]
pub(crate) struct Viewer(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    site: Site,
    credential: Credential,
    welcome: Welcome,
    user: String,
    is_view_only: bool,
    _seat: Arc<Seat>,
    turn: std::sync::OnceLock<Permit>,
}

/// The viewer of a request that may hold megabytes, and so has waited for its turn.
pub(crate) struct Turn(pub Viewer);

impl FromRequestParts<Site> for Viewer {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Failure> {
        Self::new(site, &parts.extensions, Credential::of(parts)?).await
    }
}

impl FromRequestParts<Site> for Turn {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Failure> {
        let viewer = Viewer::from_request_parts(parts, site).await?;
        viewer.take_turn().await;
        Ok(Self(viewer))
    }
}

impl Viewer {
    pub async fn new(
        site: &Site,
        request: &Extensions,
        credential: Credential,
    ) -> Result<Self, Failure> {
        let ask = |client: &mut Client| Ok((client.call(WhoAmI {})?, client.welcome().clone()));
        let (you, welcome) = site.with(credential.clone(), ask).await?;
        let seat = request.get::<Arc<Seat>>().expect("every request is given one");
        seat.name(site, &you.user)?;
        Ok(Self(Arc::new(Shared {
            site: site.clone(),
            credential,
            welcome,
            user: you.user,
            is_view_only: you.token.is_some_and(|token| token.view_only),
            _seat: seat.clone(),
            turn: Default::default(),
        })))
    }

    /// Waits until the request may hold megabytes. It may from then on.
    pub async fn take_turn(&self) {
        if self.0.turn.get().is_none() {
            let permit = self.0.site.quotas().turns.wait(self.user()).await;
            self.0.turn.get_or_init(|| permit);
        }
    }

    /// Whose rights it has.
    pub fn user(&self) -> &str {
        &self.0.user
    }

    /// Whether its token may only look.
    pub fn is_view_only(&self) -> bool {
        self.0.is_view_only
    }

    /// The cluster's start time and the names of its resources.
    pub fn welcome(&self) -> &Welcome {
        &self.0.welcome
    }

    pub fn credential(&self) -> &Credential {
        &self.0.credential
    }

    /// Fails unless the manager accepts another token from the same machine.
    pub async fn try_token(&self, token: Bearer) -> Result<(), Failure> {
        self.0.site.with(self.credential().holding(token), |_| Ok(())).await
    }

    /// Makes one call.
    pub async fn call<C>(&self, call: C) -> Result<C::Reply, Failure>
    where
        C: Call<Reply: Send> + Send + 'static,
    {
        self.with(|client| client.call(call)).await
    }

    /// Does some work on a thread that may block, with a connection that later requests use again.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Client) -> creel_client::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let viewer = self.clone();
        let work = move |client: &mut Client| {
            let _counted = viewer;
            work(client)
        };
        self.0.site.with(self.credential().clone(), work).await
    }

    /// The same with a connection of its own, as [`Client::logs`] needs.
    pub async fn with_own<T: Send + 'static>(
        &self,
        work: impl FnOnce(Client) -> creel_client::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let viewer = self.clone();
        let work = move || work(viewer.0.site.connect(viewer.credential())?);
        Ok(tokio::task::spawn_blocking(work).await??)
    }
}
