//! Tokens: claims with one short keyed hash (SipHash-2-4, 128 bits) that only key holders can make.
//!
//! The manager alone holds the key of master tokens. It shares a second key with its agents, for
//! node and depot tokens, and one with each agent for its container tokens. Keys roll, so a token is
//! made with a [`Key`] and checked with a [`Keyring`].

mod lanes;

pub use lanes::sign_grants;

use crate::allocate::Grant;
use crate::depot::{Pass, Scope};
use crate::frame::write_cbor;
use crate::{AppId, Code, Error, NodeId, User};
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

/// Whom a container token is for. The name of the application's user is in it as a short hash, so
/// that a node token for another user, which any agent could make, does not go with it.
#[derive(Clone, Copy, Debug)]
pub struct Grantee(u64);

impl Grantee {
    /// The application with this number, which is that user's.
    pub fn new(app: u32, user: &User) -> Self {
        let name = Key(Secret::default()).hash(0, &[user.name.as_bytes()]).0;
        Self(u64::from(u32::from_le_bytes(name.as_chunks().0[0])) << 32 | u64::from(app))
    }
}

/// Keeps a hash made for one kind of token, or a key, from passing as another.
#[derive(Clone, Copy, Debug)]
pub enum Use {
    /// Master tokens.
    Master = 1,
    /// Node tokens.
    Node = 2,
    /// Container tokens.
    Container = 3,
    /// Depot tokens.
    Depot = 4,
    /// The tokens that name Hadoop's clients to masters.
    Client = 5,
}

/// Makes tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key(pub Secret);

impl Key {
    /// A key from the system's random source.
    pub fn generate() -> std::io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
        Ok(Self(Secret(bytes)))
    }

    /// A key that tells nothing of this one, nor of any other made from it. This one must sign no token.
    pub fn derive(&self, purpose: Use, number: u64) -> Self {
        Self(self.prove(purpose, 0, &[&number.to_le_bytes()]))
    }

    /// The key of one node's container tokens. A node that joins anew may have lost the record of
    /// which are used, so it gets another.
    pub fn of_node(&self, node: NodeId, incarnation: u32) -> Self {
        self.derive(Use::Container, u64::from(incarnation) << 32 | u64::from(node.0))
    }

    fn prove(&self, purpose: Use, app: u32, claims: &[&[u8]]) -> Secret {
        self.hash((purpose as u64) << 32 | u64::from(app), claims)
    }

    #[inline(always)]
    fn hash(&self, subject: u64, claims: &[&[u8]]) -> Secret {
        let mut hasher = SipHasher24::new_with_key(&self.0.0);
        hasher.write(&subject.to_le_bytes());
        for claim in claims {
            hasher.write(claim);
        }
        Secret(hasher.finish128().as_bytes())
    }

    /// The token of an attempt's master.
    pub fn master_token(&self, app: AppId, attempt: u16) -> MasterToken {
        let claims: [&[u8]; 2] = [&app.cluster.to_le_bytes(), &attempt.to_le_bytes()];
        MasterToken { app, attempt, proof: self.prove(Use::Master, app.number, &claims) }
    }

    /// A token for agents.
    pub fn node_token(&self, app: AppId, attempt: u16, user: User, expires: u32) -> NodeToken {
        let claims: [&[u8]; 4] = [
            &app.cluster.to_le_bytes(),
            &attempt.to_le_bytes(),
            &expires.to_le_bytes(),
            user.name.as_bytes(),
        ];
        let proof = self.prove(Use::Node, app.number, &claims);
        NodeToken { app, attempt, user, expires, proof }
    }

    /// A token for the depot.
    pub fn depot_token(&self, scope: Scope, expires: u32) -> DepotToken {
        let mut claims = expires.to_le_bytes().to_vec();
        write_cbor(&mut claims, &scope);
        DepotToken { scope, expires, proof: self.prove(Use::Depot, 0, &[&claims]) }
    }

    /// Makes a grant into its own container token. The key must be its node's, and sign nothing else.
    #[inline]
    pub fn sign_grant(&self, grantee: Grantee, grant: &mut Grant) {
        grant.proof = self.hash(grantee.0, &[grant.claims()]);
    }
}

/// The keys whose tokens are good now. Times are in seconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keyring {
    /// The last to be made.
    pub newest: Key,
    /// The others, newest first.
    pub older: Vec<Key>,
}

impl From<Key> for Keyring {
    fn from(newest: Key) -> Self {
        Self { newest, older: Vec::new() }
    }
}

impl Keyring {
    /// Checks a master token. Whether its attempt still lasts is the caller's to check.
    pub fn check_master(&self, token: &MasterToken) -> Result<(), Error> {
        self.genuine("master", token.proof, |key| key.master_token(token.app, token.attempt).proof)
    }

    /// Checks a node token.
    pub fn check_node(&self, token: &NodeToken, now: u32) -> Result<(), Error> {
        let NodeToken { app, attempt, ref user, expires, proof } = *token;
        self.genuine("node", proof, |key| {
            key.node_token(app, attempt, user.clone(), expires).proof
        })?;
        current("node", expires, now)
    }

    /// Checks a pass to the depot.
    pub fn check_pass(&self, pass: &Pass, now: u32) -> Result<(), Error> {
        match pass {
            Pass::ReadLogs(token) => self.check_node(token, now),
            Pass::Token(DepotToken { scope, expires, proof }) => {
                self.genuine("depot", *proof, |key| {
                    key.depot_token(scope.clone(), *expires).proof
                })?;
                current("depot", *expires, now)
            }
        }
    }

    /// Checks a container token. The agent also checks that it has not been used.
    pub fn check_grant(&self, grantee: Grantee, grant: &Grant, now: u32) -> Result<(), Error> {
        self.genuine("container", grant.proof, |key| key.hash(grantee.0, &[grant.claims()]))?;
        current("container", grant.expires.get(), now)
    }

    /// Every key, newest first.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        [&self.newest].into_iter().chain(&self.older)
    }

    fn genuine(
        &self,
        kind: &str,
        shown: Secret,
        proof: impl Fn(&Key) -> Secret,
    ) -> Result<(), Error> {
        if self.keys().any(|key| proof(key) == shown) {
            return Ok(());
        }
        let message =
            format!("the {kind} token is forged or altered, or its key is no longer good");
        Err(Error::new(Code::Unauthenticated, message))
    }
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

    fn ring() -> Keyring {
        Keyring { newest: Key(Secret([9; 16])), older: vec![KEY] }
    }

    fn to(app: u32, user: &str) -> Grantee {
        Grantee::new(app, &User::new(user))
    }

    #[test]
    fn a_container_token_covers_every_claim() {
        let mut grant = Grant { expires: 100.into(), ..Grant::new_zeroed() };
        KEY.sign_grant(to(1, "a"), &mut grant);
        assert_eq!(ring().check_grant(to(1, "a"), &grant, 99), Ok(()));
        assert!(
            ring().check_grant(to(1, "a"), &grant, 100).unwrap_err().message.contains("expired")
        );
        assert!(ring().check_grant(to(2, "a"), &grant, 99).is_err());
        assert!(ring().check_grant(to(1, "root"), &grant, 99).is_err());
        // The first eight bytes are the ask's id, which is the master's own business.
        for byte in 8..size_of::<Grant>() {
            let mut altered = grant;
            altered.as_mut_bytes()[byte] ^= 1;
            assert!(ring().check_grant(to(1, "a"), &altered, 99).is_err(), "byte {byte}");
        }
    }

    #[test]
    fn master_and_node_tokens_cannot_be_altered() {
        let master = KEY.master_token(APP, 1);
        assert_eq!(ring().check_master(&master), Ok(()));
        assert!(Keyring::from(Key(Secret([8; 16]))).check_master(&master).is_err());
        assert!(ring().check_master(&MasterToken { attempt: 2, ..master }).is_err());

        let node = KEY.node_token(APP, 0, User::new("a"), 100);
        assert_eq!(ring().check_node(&node, 99), Ok(()));
        assert!(ring().check_node(&node, 100).is_err());
        assert!(ring().check_node(&NodeToken { attempt: 1, ..node.clone() }, 99).is_err());
        let user = User::new("root");
        assert!(ring().check_node(&NodeToken { user, ..node }, 99).is_err());
    }
}
