//! What the manager believes of its guests' visitors, and tells its guests.

use super::{Caller, Central, Proof};
use crate::clock::Now;
use creel_trust::kerberos::{self, Principal};
use creel_wire::guest::GetSecrets;
use creel_wire::token::Secret;
use creel_wire::{Code, Error, User};
use std::net::SocketAddr;

impl Central {
    /// Names a visitor whose Kerberos ticket a guest has checked.
    pub fn greet_principal(
        &self,
        name: &str,
        address: Option<SocketAddr>,
    ) -> Result<Caller, Error> {
        let refused = |why: kerberos::Error| Error::new(Code::Unauthenticated, why.to_string());
        let (acceptor, rules) = self.kerberos()?;
        let principal: Principal = name.parse().map_err(refused)?;
        let mapped = rules.map(&principal, acceptor.principal().realm()).map_err(refused)?;
        let user = self.principals_user(&principal, &mapped, None)?;
        Ok(Caller { user, real: None, proof: Proof::Ticket, address })
    }

    /// Names a visitor who has only said a name.
    pub fn greet_name(&self, name: &str, address: Option<SocketAddr>) -> Result<Caller, Error> {
        let (user, networks) = (User::checked(name)?, &self.security().trusted_networks);
        let from = address.map(|address| address.ip().to_canonical());
        if from.is_some_and(|from| networks.iter().any(|network| network.contains(&from))) {
            return Ok(Caller { user, real: None, proof: Proof::Network, address });
        }
        let message = format!(
            "{name} has shown no token or Kerberos ticket. For Hadoop's tools, run `creel hadoop-conf DIR` \
             and source DIR/env.sh. A bare name is believed only from the manager's `trusted_networks`"
        );
        Err(Error::new(Code::Unauthenticated, message))
    }

    pub fn secrets(&self, claims: GetSecrets, now: Now) -> Result<Vec<Secret>, Error> {
        match claims {
            GetSecrets::Bearer(id) => Ok(vec![self.live_token(id, now)?.secret]),
            GetSecrets::Master { app, attempt } => {
                let ring = self.identity.ring.master_keys();
                Ok(ring.keys().map(|key| key.master_token(app, attempt).proof).collect())
            }
            GetSecrets::Node { .. } => Err(Error::new(
                Code::Unauthenticated,
                "a node token opens an agent, and this is the manager",
            )),
        }
    }
}
