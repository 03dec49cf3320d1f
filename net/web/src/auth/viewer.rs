//! The caller of a request, once the manager has accepted what it has shown.

use super::Credential;
use crate::{Failure, Site};
use axum::extract::FromRequestParts;
use axum::http::{Extensions, request::Parts};
use creel_client::Client;
use creel_wire::call::Call;
use creel_wire::hello::Welcome;
use creel_wire::login::Bearer;
use tokio::task::spawn_blocking;

/// Makes native calls to the manager as a request's caller. On an agent they can only look.
#[derive(Clone, Debug)]
pub struct Viewer {
    site: Site,
    credential: Credential,
    welcome: Welcome,
}

impl FromRequestParts<Site> for Viewer {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Failure> {
        Self::new(site, Credential::of(parts)?).await
    }
}

impl Viewer {
    pub(crate) async fn new(site: &Site, credential: Credential) -> Result<Self, Failure> {
        let viewer = Self { site: site.clone(), credential, welcome: Welcome::default() };
        let welcome = viewer.with(|client| Ok(client.welcome().clone())).await?;
        Ok(Self { welcome, ..viewer })
    }

    /// The holder of a token that a request has carried in some other way.
    pub async fn with_token(
        site: &Site,
        request: &Extensions,
        token: Bearer,
    ) -> Result<Self, Failure> {
        Self::new(site, Credential::with_token(request, token)).await
    }

    /// The same caller, with another token.
    pub(crate) async fn holding(&self, token: Bearer) -> Result<Self, Failure> {
        Self::new(
            &self.site,
            Credential { token: Some(token), acting_for: None, ..self.credential.clone() },
        )
        .await
    }

    /// The cluster's start time and the names of its resources.
    pub fn welcome(&self) -> &Welcome {
        &self.welcome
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
        let (site, caller) = (self.site.clone(), self.credential.clone());
        Ok(spawn_blocking(move || site.pool().lend(&caller, || site.connect(&caller), work))
            .await??)
    }

    /// A connection to keep, such as for [`Client::logs`]. Use it on a thread that may block.
    pub async fn client(&self) -> Result<Client, Failure> {
        let (site, caller) = (self.site.clone(), self.credential.clone());
        Ok(spawn_blocking(move || site.connect(&caller)).await??)
    }

    pub(crate) fn credential(&self) -> &Credential {
        &self.credential
    }
}
