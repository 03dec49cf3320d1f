//! Admin to manager: what `yarn rmadmin` calls.

mod ha;
pub mod messages;
mod nodes;

use crate::Exception;
use crate::gateway::{Answer, Call, Protocol};
use crate::records::Empty;
use creel_wire::access::GetGroups;
use creel_wire::admin::RefreshQueues;
use messages::{Groups, GroupsRequest};

pub(crate) async fn serve(call: Call) -> Answer {
    match call.method.as_str() {
        _ if call.protocol == Protocol::Ha => ha::serve(&call).await,
        // One file has all of these, and is applied whole or not at all.
        "refreshQueues"
        | "refreshAdminAcls"
        | "refreshServiceAcls"
        | "refreshClusterMaxPriority"
        | "refreshSuperUserGroupsConfiguration"
        | "refreshUserToGroupsMappings" => call.answer(refresh).await,
        "getGroupsForUser" => call.answer(groups).await,
        "refreshNodes" => call.answer(nodes::refresh).await,
        "checkForDecommissioningNodes" => call.answer(nodes::draining).await,
        "updateNodeResource" => call.answer(nodes::resize).await,
        "addToClusterNodeLabels" | "removeFromClusterNodeLabels" | "replaceLabelsOnNodes" => {
            Err(Exception::not_supported("changing labels anywhere but in agents' settings"))
        }
        _ => call.not_supported(),
    }
}

async fn refresh(call: &Call, _: Empty) -> Result<Empty, Exception> {
    warn(call.native(RefreshQueues {}).await?.warnings);
    Ok(Empty {})
}

/// Hadoop's results have no place for these.
fn warn(warnings: Vec<String>) {
    warnings.iter().for_each(|warning| tracing::warn!("{}", warning.escape_debug()));
}

async fn groups(call: &Call, GroupsRequest { user }: GroupsRequest) -> Result<Groups, Exception> {
    Ok(Groups { names: call.native(GetGroups { user }).await? })
}
