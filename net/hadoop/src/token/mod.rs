//! Creel's tokens in Hadoop's wrapping: the identifier has the claims, and the password is the proof.

mod identifiers;

use crate::records::{AttemptId, ContainerId};
use crate::writable::{Reader, read_base64, write_bytes};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use creel_wire::access::TokenReport;
use creel_wire::allocate::Grant;
use creel_wire::guest::GetSecrets;
use creel_wire::hello::Hello;
use creel_wire::login::Bearer;
use creel_wire::token::{MasterToken, NodeToken, Secret};
use creel_wire::{AppId, Code, Error, User};
use hmac::{Hmac, KeyInit, Mac};
use prost::Message;
use zerocopy::{FromBytes, IntoBytes};

/// The kind that names a master to the manager.
pub const MASTER: &str = "YARN_AM_RM_TOKEN";
/// The kind that names a master to an agent.
pub const NODE: &str = "NMToken";
/// The kind that starts a container.
pub const CONTAINER: &str = "ContainerToken";
/// The kind that names a client to a master.
pub const CLIENT: &str = "YARN_CLIENT_TOKEN";
/// The kind that names a user to the manager.
pub const DELEGATION: &str = "RM_DELEGATION_TOKEN";
/// The kind that names a user to HDFS.
pub const HDFS: &str = "HDFS_DELEGATION_TOKEN";

/// Hadoop's `TokenProto`.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
#[prost(skip_debug)]
pub struct Token {
    /// What it says.
    #[prost(bytes = "vec", required, tag = "1")]
    pub identifier: Vec<u8>,
    /// What proves it.
    #[prost(bytes = "vec", required, tag = "2")]
    pub password: Vec<u8>,
    /// What it is for.
    #[prost(string, required, tag = "3")]
    pub kind: String,
    /// Where its holder shows it.
    #[prost(string, required, tag = "4")]
    pub service: String,
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} for {:?}", self.kind, self.service)
    }
}

impl Token {
    /// Reads the older encoding, which credentials and the shuffle use.
    pub fn read_writable(reader: &mut Reader<'_>) -> Result<Self, Error> {
        Ok(Self {
            identifier: reader.bytes()?.into(),
            password: reader.bytes()?.into(),
            kind: reader.text()?.into(),
            service: reader.text()?.into(),
        })
    }

    /// Appends the older encoding.
    pub fn write_writable(&self, out: &mut Vec<u8>) {
        let Self { identifier, password, kind, service } = self;
        for field in [identifier, password, kind.as_bytes(), service.as_bytes()] {
            write_bytes(out, field);
        }
    }

    /// As `Token.encodeToUrlString` writes it, for the web.
    pub fn to_url_string(&self) -> String {
        let mut bytes = Vec::new();
        self.write_writable(&mut bytes);
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    /// Reads that.
    pub fn from_url_string(text: &[u8]) -> Option<Self> {
        Self::read_writable(&mut Reader(&read_base64(str::from_utf8(text).ok()?)?)).ok()
    }

    fn new(kind: &str, claims: impl Message, proof: Secret, service: &str) -> Self {
        let mut identifier = claims.encode_to_vec();
        identifier.extend(identifiers::Any { kind: kind.into() }.encode_to_vec());
        Self { identifier, password: proof.0.into(), kind: kind.into(), service: service.into() }
    }

    fn secret(&self) -> Option<Secret> {
        Secret::read_from_bytes(&self.password).ok()
    }
}

/// A master's token. Its service is always empty, so that a new one replaces the last.
pub fn master(token: &MasterToken) -> Token {
    let claims = identifiers::Master { attempt: AttemptId::new(token.app, token.attempt) };
    Token::new(MASTER, claims, token.proof, "")
}

/// A master's token for the agent at `node`, as `HOST:PORT`.
pub fn node(token: &NodeToken, node: &str) -> Token {
    let (attempt, user) = (AttemptId::new(token.app, token.attempt), token.user.name.clone());
    Token::new(NODE, identifiers::Node { attempt, user, expires: token.expires }, token.proof, node)
}

/// The token of a container on the agent at `node`, as `HOST:PORT`.
pub fn container(app: AppId, grant: &Grant, node: &str) -> Token {
    let claims = identifiers::Container {
        id: ContainerId::new(app, grant.container_number()),
        node: node.into(),
        expires_ms: u64::from(grant.expires.get()) * 1000,
        grant: Grant { proof: Secret::default(), ..*grant }.as_bytes().into(),
    };
    Token::new(CONTAINER, claims, grant.proof, node)
}

/// What a container's token says. The agent checks the grant, and so the application.
pub fn read_container(token: &Token) -> Result<(AppId, Grant), Error> {
    let read = || {
        let claims = identifiers::Container::decode(&token.identifier[..]).ok()?;
        let grant = Grant::read_from_bytes(&claims.grant).ok()?;
        Some((claims.id.attempt.application.native(), Grant { proof: token.secret()?, ..grant }))
    };
    read().ok_or_else(foreign)
}

/// Names `user` to an attempt's master, which checks it with the same `key`.
pub fn client(key: &Secret, app: AppId, attempt: u16, user: &str) -> Token {
    let claims = identifiers::Client { attempt: AttemptId::new(app, attempt), user: user.into() };
    // The master hashes the identifier as it would write it, so this one has no field of Creel's.
    let identifier = claims.encode_to_vec();
    let mac = Hmac::<sha1::Sha1>::new_from_slice(&key.0).expect("HMAC takes any key");
    let password = mac.chain_update(&identifier).finalize().into_bytes().to_vec();
    Token { identifier, password, kind: CLIENT.into(), service: String::new() }
}

/// A user's token. A client shows it at each `IP:PORT` that is in `service`.
pub fn delegation(bearer: &Bearer, report: &TokenReport, service: &str) -> Token {
    let claims = identifiers::Delegation {
        owner: report.owner.clone(),
        renewer: report.renewer.clone().unwrap_or_default(),
        real_user: report.real_user.clone().unwrap_or_default(),
        issued_ms: report.issued_ms,
        max_ms: report.max_ms.unwrap_or(i64::MAX as u64),
        id: bearer.id,
    };
    Token::new(DELEGATION, claims, bearer.secret, service)
}

/// The native token in a user's. Nothing has checked it.
pub fn read_delegation(token: &Token) -> Result<Bearer, Error> {
    match (claims(&token.identifier)?, token.secret()) {
        (GetSecrets::Bearer(id), Some(secret)) => Ok(Bearer { id, secret }),
        _ => Err(foreign()),
    }
}

/// What a token that opens connections claims.
pub fn claims(identifier: &[u8]) -> Result<GetSecrets, Error> {
    let read = || match identifiers::Any::decode(identifier).ok()?.kind.as_str() {
        DELEGATION => {
            Some(GetSecrets::Bearer(identifiers::Delegation::decode(identifier).ok()?.id))
        }
        MASTER => {
            let (app, attempt) =
                identifiers::Master::decode(identifier).ok()?.attempt.native().ok()?;
            Some(GetSecrets::Master { app, attempt })
        }
        NODE => {
            let identifiers::Node { attempt, user, expires } = Message::decode(identifier).ok()?;
            let (app, attempt) = attempt.native().ok()?;
            Some(GetSecrets::Node { app, attempt, user: User::new(user), expires })
        }
        _ => None,
    };
    read().ok_or_else(foreign)
}

/// The hello of someone who knows the proof of these claims.
pub fn hello(claims: GetSecrets, proof: Secret) -> Hello {
    match claims {
        GetSecrets::Bearer(id) => Hello::RemoteClient(Bearer { id, secret: proof }),
        GetSecrets::Master { app, attempt } => Hello::Master(MasterToken { app, attempt, proof }),
        GetSecrets::Node { app, attempt, user, expires } => {
            Hello::Node(NodeToken { app, attempt, user, expires, proof })
        }
    }
}

fn foreign() -> Error {
    Error::new(Code::Unauthenticated, "the token is not Creel's, or is of another kind")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_read_from_base64_of_either_alphabet() {
        let token = Token { identifier: vec![0xff, 0xff, 0xf8], ..Token::default() };
        assert_eq!(token.to_url_string(), "A___-AAAAA");
        for text in ["A___-AAAAA", "A///+AAAAA==\r\n"] {
            assert_eq!(Token::from_url_string(text.as_bytes()).as_ref(), Some(&token));
        }
    }
}
