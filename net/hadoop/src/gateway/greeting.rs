//! A connection's start: the preamble, any SASL, and the context. It learns what the caller can
//! show, and leaves to the host what that is worth.

use super::channel::{Channel, End};
use super::{Caller, Gateway, Protocol};
use crate::exception::{DENIED, INVALID_TOKEN};
use crate::ipc::messages::{CONTEXT, Context, Header, Offer, ReplyHeader, SASL, Sasl, Step, Users};
use crate::ipc::{MAGIC, MAX_GREETING_BYTES, NO_SASL, WITH_SASL, frame, take};
use crate::sasl::{digest, gssapi};
use crate::{Exception, token};
use creel_trust::kerberos::Acceptor;
use creel_wire::guest::{GetProtection, GetSecrets, Host, Protection, Shown, Visitor, peer};
use creel_wire::hello::Hello;
use creel_wire::token::Secret;
use creel_wire::{Code, Error};
use prost::Message;
use std::net::SocketAddr;

pub struct Greeting<'a> {
    pub gateway: &'a Gateway,
    pub channel: &'a Channel,
    /// The host's address, and the caller's.
    pub ends: [SocketAddr; 2],
    pub is_encrypted: bool,
}

enum Proof {
    Nothing,
    Token(Caller),
    Ticket(String),
}

impl Greeting<'_> {
    pub async fn run(&self) -> Result<Caller, End> {
        let least = match self.gateway.host() {
            Host::Standby => self.gateway.0.settings.config.protection(self.is_encrypted),
            _ => self.gateway.as_guest(GetProtection {}).await?,
        };
        let [magic @ .., _, way] = self.channel.preamble().await?;
        let proof = match (magic, way) {
            (MAGIC, NO_SASL) => Proof::Nothing,
            (MAGIC, WITH_SASL) => self.negotiate(least).await?,
            _ => return Err(Exception::malformed("this server speaks version 9 of IPC").into()),
        };
        let Context { users: Users { effective, real }, protocol } = self.next(CONTEXT).await?;
        let (shown, acting_for) = match proof {
            Proof::Token(caller) => return Ok(caller),
            Proof::Ticket(principal) => {
                let acting_for = effective.filter(|user| *user != principal);
                (Shown::Principal(principal), acting_for)
            }
            // Which manager is active is no secret, and `yarn rmadmin` asks them all.
            Proof::Nothing if protocol == Protocol::Ha.name() && !peer::is_here(self.ends) => {
                return Ok(Caller {
                    visitor: self.visitor(Shown::Nothing),
                    hello: Hello::Probe.into(),
                    link: None,
                });
            }
            Proof::Nothing => {
                let acting_for = effective.clone().filter(|_| real.is_some());
                let name = real.or(effective).unwrap_or_default();
                (self.without_proof(Protocol::named(&protocol)?, name, least).await?, acting_for)
            }
        };
        let hello = acting_for.map_or(Hello::Client, |user| Hello::Proxy(user, None));
        let denied = |error: Error| match error.code {
            Code::Unauthenticated => Exception::new(DENIED, error.message),
            _ => error.into(),
        };
        Ok(self.enter(shown, hello).await.map_err(denied)?)
    }

    async fn negotiate(&self, least: Protection) -> Result<Proof, End> {
        self.next::<Sasl>(SASL).await?.expect(Step::Negotiate)?;
        let (nonce, acceptor) = (digest::nonce()?, self.gateway.0.settings.kerberos.as_ref());
        let challenge = Some(digest::challenge(&nonce, least));
        let token = Offer::new(Offer::TOKEN, digest::MECHANISM, "", digest::REALM);
        let mut offers = vec![Offer { challenge, ..token }];
        offers.extend(acceptor.and_then(|acceptor| {
            let (service, host) = acceptor.principal().service_and_host()?;
            Some(Offer::new(Offer::KERBEROS, gssapi::MECHANISM, service, host))
        }));
        // A client that lacks every method offered tries for ever, and never learns why.
        offers.push(Offer::new(Offer::SIMPLE, "", "", ""));
        self.say(Sasl { offers, ..Sasl::new(Step::Negotiate, None) });
        let Sasl { token, offers, .. } = self.next::<Sasl>(SASL).await?.expect(Step::Initiate)?;
        let token = token.unwrap_or_default();
        match (offers.first().map(|offer| offer.method.as_str()), acceptor) {
            (Some(Offer::TOKEN), _) => self.check_token(&token, &nonce, least).await,
            (Some(Offer::KERBEROS), Some(keys)) => self.check_ticket(token, keys, least).await,
            (Some(Offer::SIMPLE), _) => Ok(Proof::Nothing),
            _ => Err(Exception::new(DENIED, "that way to authenticate was not offered").into()),
        }
    }

    async fn check_token(&self, said: &[u8], nonce: &str, least: Protection) -> Result<Proof, End> {
        if self.gateway.host() == Host::Standby {
            return Err(Exception::standby().into());
        }
        let response = digest::Response::parse(said, nonce, least)?;
        let claims = token::claims(&response.identifier)?;
        let mut secrets = self.gateway.as_guest(claims.clone()).await.or_else(|error| {
            if error.code == Code::Unauthenticated { Ok(Vec::new()) } else { Err(error) }
        })?;
        let Some((secret, agreed)) =
            secrets.drain(..).find_map(|secret| Some((secret, response.check(&secret.0)?)))
        else {
            // The host words the refusal of a wrong secret, and records it.
            let is_users = matches!(claims, GetSecrets::Bearer(_));
            let with_remedy = |mut error: Error| {
                if is_users && error.code == Code::Unauthenticated {
                    error.message += ". For Hadoop's tools, run `creel hadoop-conf DIR` again";
                }
                error
            };
            let hello = token::hello(claims, Secret::default());
            self.gateway.open(self.visitor(Shown::Nothing), hello).await.map_err(with_remedy)?;
            return Err(Exception::new(INVALID_TOKEN, "the token's password is wrong").into());
        };
        let caller = self.enter(Shown::Nothing, token::hello(claims, secret)).await?;
        self.say(Sasl::new(Step::Success, agreed.proof));
        self.channel.protect(agreed.layer);
        Ok(Proof::Token(caller))
    }

    async fn check_ticket(
        &self,
        ticket: Vec<u8>,
        acceptor: &Acceptor,
        least: Protection,
    ) -> Result<Proof, End> {
        let acceptor = acceptor.clone();
        let check = self.gateway.blocking(move || acceptor.accept(&ticket, None));
        let (mut context, proof) = check.await??;
        if !proof.is_empty() {
            self.challenge(proof).await?;
        }
        let choice = self.challenge(gssapi::offer(&mut context, least)?).await?;
        let principal = context.peer().to_string();
        let layer = gssapi::accept(context, &choice, least)?;
        self.say(Sasl::new(Step::Success, None));
        self.channel.protect(layer);
        Ok(Proof::Ticket(principal))
    }

    async fn without_proof(
        &self,
        protocol: Protocol,
        name: String,
        least: Protection,
    ) -> Result<Shown, End> {
        let is_here = peer::is_here(self.ends);
        if is_here && protocol.is_for_admins() {
            let stream = std::os::fd::AsFd::as_fd(&self.channel.stream).try_clone_to_owned()?;
            let uid = self.gateway.blocking(move || peer::uid(&stream.into())).await?;
            return Ok(Shown::Uid(uid.map_err(|why| Exception::new(DENIED, why.to_string()))?));
        }
        if !is_here && least > Protection::Authentication {
            let message = format!(
                "this cluster requires hadoop.rpc.protection = {}, which needs a token or a \
                 Kerberos ticket. Run `creel hadoop-conf DIR` and source DIR/env.sh; without \
                 Kerberos, run `yarn rmadmin` on the manager's machine",
                least.name()
            );
            return Err(Exception::new(DENIED, message).into());
        }
        Ok(Shown::Name(name))
    }

    async fn enter(&self, shown: Shown, hello: Hello) -> Result<Caller, Error> {
        let visitor = self.visitor(shown);
        let link = match (self.gateway.host(), &hello) {
            (Host::Standby, _) | (_, Hello::Master(_)) => None,
            _ => Some(self.gateway.open(visitor.clone(), hello.clone()).await?),
        };
        Ok(Caller { visitor, hello: hello.into(), link })
    }

    fn visitor(&self, shown: Shown) -> Visitor {
        Visitor { ends: Some(self.ends), shown }
    }

    async fn challenge(&self, challenge: Vec<u8>) -> Result<Vec<u8>, End> {
        self.say(Sasl::new(Step::Challenge, challenge));
        Ok(self.next::<Sasl>(SASL).await?.expect(Step::Response)?.token.unwrap_or_default())
    }

    fn say(&self, sasl: Sasl) {
        let header = ReplyHeader::success(SASL).encode_to_vec();
        self.channel.send(&frame(&[&header, &sasl.encode_to_vec()]));
    }

    async fn next<M: Message + Default>(&self, id: i32) -> Result<M, End> {
        let mut frame = self.channel.frame(MAX_GREETING_BYTES).await?;
        if take::<Header>(&mut frame)?.id != id {
            return Err(
                Exception::malformed("a connection's first messages are out of order").into()
            );
        }
        Ok(take(&mut frame)?)
    }
}
