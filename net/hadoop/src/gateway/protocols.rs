//! The protocols that are served, and what answers each.

use super::{Answer, Call};
use crate::Exception;
use crate::exception::DENIED;
use creel_wire::guest::{Host, Shown};
use creel_wire::hello::Hello;

/// One of Hadoop's RPC protocols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Client to manager.
    Client,
    /// Master to manager.
    Master,
    /// Admin to manager.
    Admin,
    /// Admin to a manager or a standby.
    Ha,
    /// Master to agent.
    Node,
}

impl Protocol {
    pub(super) fn named(name: &str) -> Result<Self, Exception> {
        let all = [Self::Master, Self::Node, Self::Client, Self::Admin, Self::Ha];
        let unknown = || Exception::not_supported(format_args!("the protocol {name:.200}"));
        all.into_iter().find(|protocol| protocol.name() == name).ok_or_else(unknown)
    }

    /// Whether its stock clients never show a token.
    pub(super) fn is_for_admins(self) -> bool {
        matches!(self, Self::Admin | Self::Ha)
    }

    /// What the wire calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
            Self::Master => "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB",
            Self::Admin => {
                "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB"
            }
            Self::Ha => "org.apache.hadoop.ha.HAServiceProtocol",
            Self::Node => "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB",
        }
    }
}

impl Call {
    /// Has its protocol answer it, if that is one which its caller may speak here.
    pub(super) async fn serve(self) -> Answer {
        let protocol = self.protocol;
        if self.gateway.host() == Host::Standby && protocol != Protocol::Ha {
            return Err(Exception::standby());
        }
        let fits = match (&*self.caller.hello.borrow(), &self.caller.visitor.shown) {
            (Hello::Master(_), _) => protocol == Protocol::Master,
            (Hello::Node(_), _) => protocol == Protocol::Node,
            (Hello::Probe, _) => protocol == Protocol::Ha,
            (_, Shown::Uid(_)) => protocol.is_for_admins(),
            _ => protocol.is_for_admins() || protocol == Protocol::Client,
        };
        if !fits {
            let message = format!("{} needs a token of its own kind", protocol.name());
            return Err(Exception::new(DENIED, message));
        }
        match protocol {
            Protocol::Client => crate::client::serve(self).await,
            Protocol::Admin | Protocol::Ha => crate::admin::serve(self).await,
            Protocol::Master => self.gateway.0.masters.serve(&self).await,
            Protocol::Node => crate::node::serve(self).await,
        }
    }
}
