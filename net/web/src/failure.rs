//! A request that was not served, in the JSON that YARN's clients expect.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use creel_wire::{Code, Error};
use serde_json::json;

/// Why a request was not served.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    /// The reply's status.
    pub status: StatusCode,
    /// The cause.
    pub error: Error,
}

impl Failure {
    /// With the status that suits the code.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Error::new(code, message).into()
    }

    /// A request that is wrong as it stands.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::Invalid, message)
    }

    /// The same with another status.
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// The reply from which a client builds an exception of this class.
    pub fn thrown_as(self, class: &str) -> Response {
        let (exception, message) = (class.rsplit('.').next(), self.error.message);
        let remote = json!({ "exception": exception, "message": message, "javaClassName": class });
        (self.status, Json(json!({ "RemoteException": remote }))).into_response()
    }

    /// The same, where YARN names Java's own exception for a bad argument.
    pub fn illegal(self) -> Self {
        Error::malformed(self.error.message).into()
    }

    /// For a call in which what is missing or expired was named by the request, and is neither its
    /// path nor its caller.
    pub fn about_body(self) -> Self {
        match self.status {
            StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED => {
                self.with_status(StatusCode::BAD_REQUEST)
            }
            _ => self,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.code {
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::Denied => StatusCode::FORBIDDEN,
            Code::NotFound | Code::Expired => StatusCode::NOT_FOUND,
            Code::Invalid | Code::Malformed | Code::Limit => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self { status, error }
    }
}

impl From<creel_client::Error> for Failure {
    fn from(error: creel_client::Error) -> Self {
        use creel_client::Error::{Disconnected, Refused};
        match error {
            Refused(why) | Disconnected(why) => why.into(),
            other => Self::new(Code::Unavailable, other.to_string()),
        }
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::new(Code::Unavailable, "the server is stopping")
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let class = match self.status {
            _ if self.error.code == Code::Malformed => "java.lang.IllegalArgumentException",
            StatusCode::UNAUTHORIZED => {
                "org.apache.hadoop.security.authorize.AuthorizationException"
            }
            StatusCode::FORBIDDEN => "org.apache.hadoop.yarn.webapp.ForbiddenException",
            StatusCode::NOT_FOUND => "org.apache.hadoop.yarn.webapp.NotFoundException",
            status if status.is_client_error() => {
                "org.apache.hadoop.yarn.webapp.BadRequestException"
            }
            _ => "org.apache.hadoop.yarn.exceptions.YarnRuntimeException",
        };
        self.thrown_as(class)
    }
}
