//! DIGEST-MD5 (RFC 2831), by which a token's holder proves it without sending its password.

use super::directives::Directives;
use super::seal::{Cipher, Seal, Way};
use super::{BUFFER_BYTES, Keys, Layer, levels, too_weak};
use crate::Exception;
use crate::exception::DENIED;
use crate::token::Token;
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use creel_wire::guest::Protection;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

/// The mechanism's name.
pub const MECHANISM: &str = "DIGEST-MD5";
/// What Hadoop calls both its realm and its server.
pub const REALM: &str = "default";
/// Each connection has a new nonce, so every response is its first.
const COUNT: &str = "00000001";
const URI: &str = "/default";

fn qop(level: Protection) -> &'static str {
    match level {
        Protection::Authentication => "auth",
        Protection::Integrity => "auth-int",
        Protection::Privacy => "auth-conf",
    }
}

/// A value that is never used again.
pub fn nonce() -> Result<String, Exception> {
    Ok(hex::encode(creel_wire::token::Key::generate()?.0.0))
}

/// A server's first message, which offers no protection below `least`.
pub fn challenge(nonce: &str, least: Protection) -> Vec<u8> {
    let qops = Vec::from_iter(levels(least).map(qop)).join(",");
    let ciphers = Cipher::ALL.map(Cipher::name).join(",");
    format!(
        "realm=\"{REALM}\",nonce=\"{nonce}\",qop=\"{qops}\",cipher=\"{ciphers}\",charset=utf-8,\
         algorithm=md5-sess"
    )
    .into()
}

/// What both sides hash, besides the password.
struct Terms {
    user: String,
    nonce: String,
    client_nonce: String,
    uri: String,
    level: Protection,
    /// Present for privacy.
    cipher: Option<Cipher>,
    /// The peer's.
    buffer_bytes: usize,
}

/// The terms, with the key that a password makes of them.
struct Session<'a>(&'a Terms, [u8; 16]);

impl Terms {
    fn with(&self, password: &[u8]) -> Session<'_> {
        let secret = Md5::digest(format!("{}:{REALM}:{}", self.user, BASE64.encode(password)));
        let nonces = format!(":{}:{}", self.nonce, self.client_nonce);
        Session(self, Md5::new_with_prefix(secret).chain_update(nonces).finalize().into())
    }
}

impl Session<'_> {
    fn proof(&self, verb: &str) -> String {
        let Terms { nonce, client_nonce, uri, level, .. } = self.0;
        let body = if *level == Protection::Authentication { "" } else { ":" };
        let request = Md5::digest(format!("{verb}:{uri}{body}{}", "0".repeat(32 * body.len())));
        let (key, request, qop) = (hex::encode(self.1), hex::encode(request), qop(*level));
        hex::encode(Md5::digest(format!("{key}:{nonce}:{COUNT}:{client_nonce}:{qop}:{request}")))
    }

    fn agree(&self, [sending, receiving]: [Way; 2]) -> Agreed {
        let seal = |way| Box::new(Seal::new(&self.1, way, self.0.cipher));
        let layer = (self.0.level != Protection::Authentication).then(|| {
            let keys = Keys::Digest { sending: seal(sending), receiving: seal(receiving) };
            Layer::new(keys, self.0.buffer_bytes)
        });
        Agreed { proof: format!("rspauth={}", self.proof("")).into(), layer }
    }
}

/// What comes of a good response.
pub struct Agreed {
    /// The server's last message, which shows that it knows the password too.
    pub proof: Vec<u8>,
    /// The protection, unless there is none.
    pub layer: Option<Layer>,
}

impl Agreed {
    /// For a client: checks the server's last message.
    pub fn check(self, proof: &[u8]) -> Result<Option<Layer>, Exception> {
        let false_server = || Exception::new(DENIED, "the server does not know the token");
        bool::from(self.proof.ct_eq(proof)).then_some(self.layer).ok_or_else(false_server)
    }
}

/// A client's response, as a server reads it.
pub struct Response {
    /// The identifier of the token that it claims to hold.
    pub identifier: Vec<u8>,
    terms: Terms,
    proof: String,
}

impl Response {
    /// Reads the response to our [`challenge`].
    pub fn parse(bytes: &[u8], nonce: &str, least: Protection) -> Result<Self, Exception> {
        let said = Directives::parse(bytes)?;
        let chosen = said.get("qop").unwrap_or("auth");
        let level = levels(least).find(|&level| qop(level) == chosen);
        let level = level.ok_or_else(|| too_weak(least))?;
        let terms = Terms {
            user: said.require("username")?.into(),
            nonce: nonce.into(),
            client_nonce: said.require("cnonce")?.into(),
            uri: said.require("digest-uri")?.into(),
            level,
            cipher: cipher(&said, level)?,
            buffer_bytes: buffer_bytes(&said),
        };
        let identifier = BASE64.decode(&terms.user);
        let identifier =
            identifier.map_err(|_| Exception::malformed("a token is not in base64"))?;
        Ok(Self { identifier, terms, proof: said.require("response")?.into() })
    }

    /// Whether the client knows this password.
    pub fn check(&self, password: &[u8]) -> Option<Agreed> {
        let session = self.terms.with(password);
        let is_right = session.proof("AUTHENTICATE").as_bytes().ct_eq(self.proof.as_bytes());
        bool::from(is_right).then(|| session.agree([Way::ToClient, Way::ToServer]))
    }
}

/// A client's response to a challenge, with the lowest protection offered that is at least `least`.
pub fn respond(
    challenge: &[u8],
    token: &Token,
    least: Protection,
) -> Result<(Vec<u8>, Agreed), Exception> {
    let said = Directives::parse(challenge)?;
    let level = levels(least).find(|&level| said.lists("qop", qop(level)));
    let level = level.ok_or_else(|| too_weak(least))?;
    let terms = Terms {
        user: BASE64.encode(&token.identifier),
        nonce: said.require("nonce")?.into(),
        client_nonce: nonce()?,
        uri: URI.into(),
        level,
        cipher: cipher(&said, level)?,
        buffer_bytes: buffer_bytes(&said),
    };
    let (session, Terms { user, nonce, client_nonce, .. }) = (terms.with(&token.password), &terms);
    let response = format!(
        "charset=utf-8,username=\"{user}\",realm=\"{REALM}\",nonce=\"{nonce}\",nc={COUNT},\
         cnonce=\"{client_nonce}\",digest-uri=\"{URI}\",response={},qop={}{}",
        session.proof("AUTHENTICATE"),
        qop(level),
        terms.cipher.map(|cipher| format!(",cipher={}", cipher.name())).unwrap_or_default(),
    );
    Ok((response.into(), session.agree([Way::ToServer, Way::ToClient])))
}

fn cipher(said: &Directives, level: Protection) -> Result<Option<Cipher>, Exception> {
    let named = Cipher::ALL.into_iter().find(|cipher| said.lists("cipher", cipher.name()));
    let none = || Exception::new(DENIED, "privacy needs the cipher 3des or rc4");
    (level == Protection::Privacy).then(|| named.ok_or_else(none)).transpose()
}

fn buffer_bytes(said: &Directives) -> usize {
    said.get("maxbuf").and_then(|bytes| bytes.parse().ok()).unwrap_or(BUFFER_BYTES)
}

#[cfg(test)]
mod tests;
