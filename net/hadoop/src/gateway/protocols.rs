//! The protocols that are served, and what answers each.

use super::{Answer, Call};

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
    pub(super) fn named(name: &str) -> Result<Self, crate::Exception> {
        let all = [Self::Master, Self::Node, Self::Client, Self::Admin, Self::Ha];
        let unknown = || crate::Exception::not_supported(format_args!("the protocol {name:.200}"));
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

/// What the protocols keep between calls.
#[derive(Default)]
pub(super) struct Services {
    masters: crate::master::Masters,
}

impl Services {
    pub async fn answer(&self, call: Call) -> Answer {
        match call.protocol {
            Protocol::Client => crate::client::serve(call).await,

            Protocol::Admin | Protocol::Ha => crate::admin::serve(call).await,

            Protocol::Master => self.masters.serve(call).await,

            Protocol::Node => crate::node::serve(call).await,
        }
    }
}
