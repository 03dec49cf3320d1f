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
pub(super) struct Services {}

impl Services {
    pub async fn answer(&self, call: Call) -> Answer {
        match call.protocol {
            Protocol::Client => call.not_supported(),

            Protocol::Admin | Protocol::Ha => call.not_supported(),

            Protocol::Master => call.not_supported(),

            Protocol::Node => crate::node::serve(call).await,
        }
    }
}
