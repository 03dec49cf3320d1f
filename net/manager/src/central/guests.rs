//! What the manager believes of its guests' visitors, and tells its guests.

use super::{Agent, Caller, Central, Proof};
use crate::clock::Now;
use creel_trust::kerberos::{self, Principal};
use creel_wire::guest::{GetClientKey, GetSecrets, Protection};
use creel_wire::hello::{Claim, Relay};
use creel_wire::token::{Secret, Use};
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

    /// Names an agent's visitor. `own` is whom the kernel has named, and `at` where the agent is.
    pub fn greet_relayed(
        &self,
        Relay { agent, mut from, claim }: Relay,
        own: impl FnOnce() -> Result<User, Error>,
        at: Option<SocketAddr>,
        now: Now,
    ) -> Result<Caller, Error> {
        match agent.map(|bearer| self.greet_agent(&bearer, now)).transpose()? {
            Some(Agent::Enrolled(_)) => {}
            Some(_) => return Err(Error::new(Code::Denied, "a join token can only enroll a node")),
            None => self.check_agent(&own()?)?,
        }
        // The node's loopback is not the manager's.
        if let Some(at) = at.filter(|_| from.ip().to_canonical().is_loopback()) {
            from.set_ip(at.ip());
        }
        let user = match claim {
            Claim::Account(name) => User::checked(&name)?,
            Claim::Principal(name) => self.greet_principal(&name, Some(from))?.user,
            Claim::Name(name) => self.greet_name(&name, Some(from))?.user,
        };
        Ok(Caller { user, real: None, proof: Proof::Relayed, address: Some(from) })
    }

    pub fn protection(&self) -> Protection {
        self.config.hadoop.protection(self.identity.presence.trust().is_encrypted())
    }

    pub fn client_key(&self, GetClientKey { app, attempt }: GetClientKey) -> Secret {
        let number = u64::from(app.number) << u16::BITS | u64::from(attempt);
        self.identity.ring.clients.derive(Use::Client, number).0
    }

    pub fn unfinished_apps(&self) -> Vec<u32> {
        let unfinished = self.apps.table.iter().filter(|(_, app)| !app.state.is_over());
        unfinished.map(|(&number, _)| number).collect()
    }

    pub fn payload(&self, app: u32) -> Vec<u8> {
        self.apps.table.get(&app).map(|app| app.kit.payload.clone()).unwrap_or_default()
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
