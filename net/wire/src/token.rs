//! Tokens: claims with one short keyed hash (SipHash-2-4, 128 bits) that only key holders can make.
//!
//! The manager alone holds the key of master tokens. It shares a second key with its agents, for
//! node, container and depot tokens. Keys are made afresh at each start, so an earlier manager's are void.

use crate::allocate::Grant;
use crate::depot::{Pass, Scope};
use crate::frame::write_cbor;
use crate::{AppId, Code, Error, User};
use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher24};
use std::fmt;
use std::hash::Hasher;
use subtle::ConstantTimeEq;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// Sixteen secret bytes, which no log shows and whose comparison takes constant time.
#[derive(
    Clone,
    Copy,
    Default,
    Serialize,
    Deserialize,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
    Unaligned,
)]
#[repr(transparent)]
pub struct Secret(#[serde(with = "serde_bytes")] pub [u8; 16]);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

/// Lets the holder act as one attempt's master at the manager, while that attempt lasts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MasterToken {
    /// The application.
    pub app: AppId,
    /// The attempt, from 1.
    pub attempt: u16,
    /// The keyed hash.
    pub proof: Secret,
}

/// Names its holder to agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeToken {
    /// The application whose containers the holder may see.
    pub app: AppId,
    /// The attempt whose master holds it, or 0 for a token that only reads.
    pub attempt: u16,
    /// The application's submitter.
    pub user: User,
    /// When it stops opening connections, in seconds since 1970.
    pub expires: u32,
    /// The keyed hash.
    pub proof: Secret,
}

/// Opens a part of the manager's depot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DepotToken {
    /// What the holder may do.
    pub scope: Scope,
    /// When it stops starting calls, in seconds since 1970.
    pub expires: u32,
    /// The keyed hash.
    pub proof: Secret,
}

/// Keeps a hash made for one kind of token from passing as another.
#[derive(Clone, Copy)]
enum Purpose {
    Master = 1,
    Node = 2,
    Container = 3,
    Depot = 4,
}

/// Makes and checks tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key(pub Secret);

impl Key {
    /// A key from the system's random source.
    pub fn generate() -> std::io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|cause| std::io::Error::other(cause.to_string()))?;
        Ok(Self(Secret(bytes)))
    }

    #[inline(always)]
    fn prove(&self, purpose: Purpose, app: u32, claims: &[&[u8]]) -> Secret {
        let mut hasher = SipHasher24::new_with_key(&self.0.0);
        hasher.write(&((purpose as u64) << 32 | u64::from(app)).to_le_bytes());
        for claim in claims {
            hasher.write(claim);
        }
        Secret(hasher.finish128().as_bytes())
    }

    /// The token of an attempt's master.
    pub fn master_token(&self, app: AppId, attempt: u16) -> MasterToken {
        let claims: [&[u8]; 2] = [&app.cluster.to_le_bytes(), &attempt.to_le_bytes()];
        MasterToken { app, attempt, proof: self.prove(Purpose::Master, app.number, &claims) }
    }

    /// Checks that this key made the token. Whether its attempt still lasts is the caller's to check.
    pub fn check_master(&self, token: &MasterToken) -> Result<(), Error> {
        genuine("master", self.master_token(token.app, token.attempt).proof == token.proof)
    }

    /// A token for agents.
    pub fn node_token(&self, app: AppId, attempt: u16, user: User, expires: u32) -> NodeToken {
        let claims: [&[u8]; 4] = [
            &app.cluster.to_le_bytes(),
            &attempt.to_le_bytes(),
            &expires.to_le_bytes(),
            user.name.as_bytes(),
        ];
        let proof = self.prove(Purpose::Node, app.number, &claims);
        NodeToken { app, attempt, user, expires, proof }
    }

    /// Checks a node token at `now`, in seconds since 1970.
    pub fn check_node(&self, token: &NodeToken, now: u32) -> Result<(), Error> {
        let expected = self.node_token(token.app, token.attempt, token.user.clone(), token.expires);
        genuine("node", expected.proof == token.proof)?;
        current("node", token.expires, now)
    }

    /// A token for the depot.
    pub fn depot_token(&self, scope: Scope, expires: u32) -> DepotToken {
        let mut claims = expires.to_le_bytes().to_vec();
        write_cbor(&mut claims, &scope);
        DepotToken { scope, expires, proof: self.prove(Purpose::Depot, 0, &[&claims]) }
    }

    /// Checks a pass to the depot at `now`, in seconds since 1970.
    pub fn check_pass(&self, pass: &Pass, now: u32) -> Result<(), Error> {
        match pass {
            Pass::ReadLogs(token) => self.check_node(token, now),
            Pass::Token(DepotToken { scope, expires, proof }) => {
                genuine("depot", self.depot_token(scope.clone(), *expires).proof == *proof)?;
                current("depot", *expires, now)
            }
        }
    }

    /// Makes a grant to application number `app` into its own container token.
    #[inline]
    pub fn sign_grant(&self, app: u32, grant: &mut Grant) {
        grant.proof = self.prove(Purpose::Container, app, &[grant.claims()]);
    }

    /// Checks a container token at `now`, in seconds since 1970. The agent also checks that it
    /// names this node and has not been used.
    pub fn check_grant(&self, app: u32, grant: &Grant, now: u32) -> Result<(), Error> {
        genuine(
            "container",
            self.prove(Purpose::Container, app, &[grant.claims()]) == grant.proof,
        )?;
        current("container", grant.expires.get(), now)
    }
}

fn genuine(kind: &str, matches: bool) -> Result<(), Error> {
    if matches {
        return Ok(());
    }
    let message = format!("the {kind} token is forged, altered, or from an earlier manager");
    Err(Error::new(Code::Unauthenticated, message))
}

fn current(kind: &str, expires: u32, now: u32) -> Result<(), Error> {
    if now < expires {
        return Ok(());
    }
    let message = format!("the {kind} token expired {} s ago", now - expires);
    Err(Error::new(Code::Unauthenticated, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use zerocopy::FromZeros;

    const KEY: Key = Key(Secret([7; 16]));
    const APP: AppId = AppId { cluster: 5, number: 1 };

    #[test]
    fn a_container_token_covers_every_claim() {
        let mut grant = Grant { expires: 100.into(), ..Grant::new_zeroed() };
        KEY.sign_grant(1, &mut grant);
        assert_eq!(KEY.check_grant(1, &grant, 99), Ok(()));
        assert!(KEY.check_grant(1, &grant, 100).unwrap_err().message.contains("expired"));
        assert!(KEY.check_grant(2, &grant, 99).is_err());
        // The first eight bytes are the ask's id, which is the master's own business.
        for byte in 8..size_of::<Grant>() {
            let mut altered = grant;
            altered.as_mut_bytes()[byte] ^= 1;
            assert!(KEY.check_grant(1, &altered, 99).is_err(), "byte {byte}");
        }
    }

    #[test]
    fn master_and_node_tokens_cannot_be_altered() {
        let master = KEY.master_token(APP, 1);
        assert_eq!(KEY.check_master(&master), Ok(()));
        assert!(Key(Secret([8; 16])).check_master(&master).is_err());
        assert!(KEY.check_master(&MasterToken { attempt: 2, ..master }).is_err());

        let node = KEY.node_token(APP, 0, User::new("a"), 100);
        assert_eq!(KEY.check_node(&node, 99), Ok(()));
        assert!(KEY.check_node(&node, 100).is_err());
        assert!(KEY.check_node(&NodeToken { attempt: 1, ..node.clone() }, 99).is_err());
        let user = User::new("root");
        assert!(KEY.check_node(&NodeToken { user, ..node }, 99).is_err());
    }
}
