//! Errors as Hadoop sends them. The name of the class decides whether a client stops or tries again.

use creel_wire::guest::Host;
use creel_wire::{Code, Error};
use std::borrow::Cow;

/// An ordinary failure, which no client tries again.
pub const YARN: &str = "org.apache.hadoop.yarn.exceptions.YarnException";
/// A kind of [`YARN`], and the only refusal that DistributedShell gets past.
pub const NOT_SUPPORTED: &str = "org.apache.hadoop.yarn.exceptions.YARNFeatureNotEnabledException";
/// A client that has just submitted does so again.
pub const NO_APPLICATION: &str = "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException";
/// A master stops.
pub const NO_ATTEMPT: &str =
    "org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException";
/// A master registers again, and sends all its asks.
pub const NOT_REGISTERED: &str =
    "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException";
/// Final.
pub const DENIED: &str = "org.apache.hadoop.security.AccessControlException";
/// Final.
pub const INVALID_TOKEN: &str = "org.apache.hadoop.security.token.SecretManager$InvalidToken";
/// The client tries the same server again.
pub const RETRIABLE: &str = "org.apache.hadoop.ipc.RetriableException";
/// The client tries the next manager.
pub const STANDBY: &str = "org.apache.hadoop.ipc.StandbyException";
/// A connection has failed.
pub const CONNECTION: &str = "java.net.SocketException";
/// The bytes break the protocol.
pub const MALFORMED: &str = "org.apache.hadoop.ipc.RpcServerException";

/// A Java exception, which the client builds from these two.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Exception {
    /// The class's full name.
    pub class: Cow<'static, str>,
    /// The cause, and the remedy where there is one.
    pub message: String,
}

impl Exception {
    /// An exception of the given class.
    pub fn new(class: &'static str, message: impl Into<String>) -> Self {
        Self { class: class.into(), message: message.into() }
    }

    /// An ordinary failure.
    pub fn yarn(message: impl Into<String>) -> Self {
        Self::new(YARN, message)
    }

    /// A breach of the protocol.
    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(MALFORMED, message)
    }

    /// Sends the client to the next manager.
    pub fn standby() -> Self {
        Self::new(STANDBY, "this manager is a standby")
    }

    /// As this host must send it. A client of several managers gives up at whatever follows a
    /// [`RETRIABLE`], while with one manager or several it waits out any number of [`STANDBY`]s.
    pub(crate) fn sent_by(self, host: Host) -> Self {
        match host != Host::Agent && self.class == RETRIABLE {
            true => Self::new(STANDBY, self.message),
            false => self,
        }
    }

    /// Refuses a method or a feature.
    pub fn not_supported(what: impl std::fmt::Display) -> Self {
        Self::new(NOT_SUPPORTED, format!("{what} is not supported by Creel"))
    }

    /// A native error, with `class` if it says that something is not there.
    pub fn if_missing(class: &'static str, error: Error) -> Self {
        match error.code {
            Code::NotFound | Code::Expired => Self::new(class, error.message),
            _ => error.into(),
        }
    }
}

impl From<Error> for Exception {
    fn from(Error { code, message }: Error) -> Self {
        let class = match code {
            Code::Unauthenticated => INVALID_TOKEN,
            Code::Denied => DENIED,
            Code::Resync => NOT_REGISTERED,
            Code::Shutdown | Code::Unregistered => NO_ATTEMPT,
            Code::Unavailable => RETRIABLE,
            _ => YARN,
        };
        Self::new(class, message)
    }
}

impl From<std::io::Error> for Exception {
    fn from(error: std::io::Error) -> Self {
        Self::new(CONNECTION, error.to_string())
    }
}

impl From<creel_trust::kerberos::Error> for Exception {
    fn from(error: creel_trust::kerberos::Error) -> Self {
        Self::new(DENIED, error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_agent_has_its_client_try_again_in_place() {
        let busy = Exception::from(Error::new(Code::Unavailable, "it has given way"));
        let classes = [Host::Manager, Host::Agent].map(|host| busy.clone().sent_by(host).class);
        assert_eq!(classes, [STANDBY, RETRIABLE]);
    }
}
