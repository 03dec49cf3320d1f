//! Client to manager: Hadoop's `ApplicationClientProtocol`.

mod apps;
mod attempts;
mod changes;
mod cluster;
pub mod messages;
mod queues;
mod report;
mod submit;
mod tokens;

pub use attempts::{attempt_report, container_report, is_held_by, list_one};
pub use changes::date_ms;
pub(crate) use cluster::all_nodes;
pub use queues::queue_tree;
pub use report::{Reporter, app_state, final_status, logs_link, native_states};
pub use submit::submission;
pub use tokens::delegation_terms;

use crate::Exception;
use crate::exception::NO_APPLICATION;
use crate::gateway::{Answer, Call};
use crate::records::{ApplicationId, Empty};
use creel_wire::Error;
use creel_wire::client::{AppReport, GetApp};

pub(crate) const KILL: &str = "forceKillApplication";
const NO_CONTAINER: &str = "org.apache.hadoop.yarn.exceptions.ContainerNotFoundException";

pub(crate) async fn serve(call: Call) -> Answer {
    match call.method.as_str() {
        "getNewApplication" => call.answer(submit::reserve).await,
        "submitApplication" => call.answer(submit::submit).await,
        "getApplicationReport" => call.answer(apps::get).await,
        "getApplications" => call.answer(apps::list).await,

        KILL => call.answer(changes::kill).await,
        "failApplicationAttempt" => call.answer(changes::fail_attempt).await,
        "moveApplicationAcrossQueues" => call.answer(changes::move_app).await,
        "updateApplicationPriority" => call.answer(changes::set_priority).await,
        "updateApplicationTimeouts" => call.answer(changes::set_deadline).await,
        "signalToContainer" => call.answer(changes::signal).await,

        "getApplicationAttemptReport" => call.answer(attempts::get).await,
        "getApplicationAttempts" => call.answer(attempts::list).await,
        "getContainerReport" => call.answer(attempts::get_container).await,
        "getContainers" => call.answer(attempts::list_containers).await,

        "getClusterMetrics" => call.answer(cluster::metrics).await,
        "getClusterNodes" => call.answer(cluster::nodes).await,
        "getResourceTypeInfo" => call.answer(cluster::resource_types).await,
        "getClusterNodeLabels" => call.answer(cluster::labels).await,
        "getNodeToLabels" => call.answer(cluster::labels_by_node).await,
        "getLabelsToNodes" => call.answer(cluster::nodes_by_label).await,
        // No node has an attribute.
        "getClusterNodeAttributes" | "getAttributesToNodes" | "getNodesToAttributes" => {
            call.answer(async |_, _: Empty| Ok(Empty {})).await
        }
        "getQueueInfo" => call.answer(queues::get).await,
        "getQueueUserAcls" => call.answer(queues::rights).await,

        "getDelegationToken" => call.answer(tokens::issue).await,
        "renewDelegationToken" => call.answer(tokens::renew).await,
        "cancelDelegationToken" => call.answer(tokens::cancel).await,
        _ => call.not_supported(),
    }
}

/// An application as native calls name it.
fn name(app: ApplicationId) -> String {
    app.native().to_string()
}

/// For a call in which only the application can be missing.
fn or_no_app(error: Error) -> Exception {
    Exception::if_missing(NO_APPLICATION, error)
}

async fn find_app(call: &Call, app: ApplicationId) -> Result<AppReport, Exception> {
    call.native(GetApp { app: name(app) }).await.map_err(or_no_app)
}
