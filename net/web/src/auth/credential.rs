//! What a request shows of its caller.

use crate::Failure;
use crate::server::{Peer, parameter};
use axum::http::header::AUTHORIZATION;
use axum::http::{Extensions, HeaderMap, request::Parts};
use creel_hadoop::token::{Token, read_delegation};
use creel_wire::Code;
use creel_wire::guest::{Shown, Visitor};
use creel_wire::login::Bearer;

const UNNAMED: &str = "this needs a login. For a browser, `creel web` prints a link; a program \
    sends `Authorization: Bearer TOKEN`, with the token that `creel token new --bearer` prints";
/// Where Hadoop's clients put a delegation token.
const DELEGATION_HEADERS: [&str; 2] =
    ["x-hadoop-delegation-token", "hadoop-yarn-auth-delegation-token"];

/// All that the manager is told of a caller.
#[derive(Clone, Debug)]
pub(crate) struct Credential {
    pub visitor: Visitor,
    pub token: Option<Bearer>,
    /// Whom a proxy user acts for.
    pub acting_for: Option<String>,
}

impl Credential {
    /// A token comes first, then what an earlier step has verified, then a bare name.
    pub fn of(request: &Parts) -> Result<Self, Failure> {
        let delegated = DELEGATION_HEADERS.iter().find_map(|&name| request.headers.get(name));
        let token = match authorization(&request.headers, "Bearer") {
            Some(text) => Some(read_token(text)?),
            None => delegated.map(|text| read_hadoop_token(text.as_bytes())).transpose()?,
        };
        let verified = request.extensions.get::<Shown>().cloned();
        let named = parameter(&request.uri, "user.name");
        let claimed =
            || named.or_else(|| super::hadoop::claimed_name(&request.headers)).map(Shown::Name);
        let shown = match token {
            Some(_) => Shown::Nothing,
            None => (verified.or_else(claimed))
                .ok_or_else(|| Failure::new(Code::Unauthenticated, UNNAMED))?,
        };
        let visitor = Visitor { ends: Some(Peer::of(&request.extensions).ends), shown };
        Ok(Self { visitor, token, acting_for: parameter(&request.uri, "doAs") })
    }

    pub fn with_token(request: &Extensions, token: Bearer) -> Self {
        let visitor = Visitor { ends: Some(Peer::of(request).ends), shown: Shown::Nothing };
        Self { visitor, token: Some(token), acting_for: None }
    }

    /// The same caller, with another token.
    pub fn holding(&self, token: Bearer) -> Self {
        Self { visitor: self.visitor.clone(), token: Some(token), acting_for: None }
    }

    pub fn machine(&self) -> Option<std::net::IpAddr> {
        self.visitor.ends.map(|[_, theirs]| theirs.ip())
    }

    /// Whether the manager would take both for the same caller.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.token, &self.visitor.shown, &self.acting_for, self.machine())
            == (&other.token, &other.visitor.shown, &other.acting_for, other.machine())
    }
}

/// What follows this scheme in the `Authorization` header.
pub(crate) fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, rest) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| rest.trim())
}

pub(super) fn read_token(text: &str) -> Result<Bearer, Failure> {
    Bearer::from_text(text).map_err(|why| Failure::new(Code::Unauthenticated, why.to_string()))
}

/// Reads what Hadoop's `Token.encodeToUrlString` writes.
pub(crate) fn read_hadoop_token(text: &[u8]) -> Result<Bearer, Failure> {
    let token = Token::from_url_string(text);
    let unreadable =
        || Failure::new(Code::Unauthenticated, "that is no delegation token of Creel's");
    token.and_then(|token| read_delegation(&token).ok()).ok_or_else(unreadable)
}
