//! What a request shows of its caller.

use crate::Failure;
use crate::server::{Peer, parameter};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, request::Parts};
use creel_wire::Code;
use creel_wire::guest::{Shown, Visitor};
use creel_wire::login::{Bearer, Login};

const UNNAMED: &str = "this needs a login. For a browser, `creel web` prints a link; a program \
    sends `Authorization: Bearer TOKEN`, with the token that `creel token new --bearer` prints";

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
        let token = authorization(&request.headers, "Bearer").map(read_token).transpose()?;
        let verified = request.extensions.get::<Shown>().cloned();
        let claimed = || parameter(&request.uri, "user.name").map(Shown::Name);
        let shown = match token {
            Some(_) => Shown::Nothing,
            None => (verified.or_else(claimed))
                .ok_or_else(|| Failure::new(Code::Unauthenticated, UNNAMED))?,
        };
        let visitor = Visitor { ends: Some(Peer::of(&request.extensions).ends), shown };
        Ok(Self { visitor, token, acting_for: parameter(&request.uri, "doAs") })
    }

    /// Whether the manager would take both for the same caller.
    pub fn is_same(&self, other: &Self) -> bool {
        let machine = |it: &Self| it.visitor.ends.map(|[_, theirs]| theirs.ip());
        (&self.token, &self.visitor.shown, &self.acting_for, machine(self))
            == (&other.token, &other.visitor.shown, &other.acting_for, machine(other))
    }
}

/// What follows this scheme in the `Authorization` header.
pub(crate) fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, rest) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| rest.trim())
}

pub(super) fn read_token(text: &str) -> Result<Bearer, Failure> {
    let unreadable = |why: String| Failure::new(Code::Unauthenticated, why);
    let login = Login::read(text.as_bytes()).map_err(|why| unreadable(why.to_string()))?;
    login.token.ok_or_else(|| unreadable("that login has no token".into()))
}
