//! Client to manager: submit, watch and kill applications, and look at the cluster.

mod app_report;
mod apps;
mod changes;
mod containers;
mod nodes;
mod queues;
mod submit;

pub use app_report::*;
pub use apps::*;
pub use changes::*;
pub use containers::*;
pub use nodes::*;
pub use queues::*;
pub use submit::*;

use crate::Size;
use crate::access::{CancelToken, GetGroups, IssueToken, Issued, ListTokens, RenewToken};
use crate::access::{TokenReport, WhoAmI, You};
use crate::call::protocol;
use crate::metrics::{GetHistory, GetTotals, Sample, TotalsReport};
use crate::profile::{GetProfile, ShardProfile};
use crate::standby::{ListManagers, ManagerReport};
use crate::token::{DepotToken, NodeToken};
use crate::why::{Explanation, Why};
use serde_bytes::ByteBuf;

protocol! {
    /// A client's call.
    ClientCall {
        Reserve -> Reserved,
        Submit -> Submitted,
        GetCredentials -> Credentials,
        Kill -> AppReport,
        Move -> AppReport,
        SetPriority -> AppReport,
        SetDeadline -> AppReport,
        FailAttempt -> (),
        SignalContainer -> (),
        Why -> Explanation,
        GetApp -> AppReport,
        GetSummary -> AppReport,
        ListApps -> Vec<AppReport>,
        Watch -> AppReport,
        ListContainers -> Containers,
        ListNodeContainers -> Vec<ContainerReport>,
        GetCheckpoint -> ByteBuf,
        GetLogAccess -> NodeToken,
        GetUploadAccess -> DepotToken,
        ListNodes -> Vec<NodeReport>,
        ListQueues -> Vec<QueueReport>,
        ListQueueTerms -> Vec<QueueTerms>,
        GetCluster -> ClusterReport,
        GetTotals -> TotalsReport,
        GetHistory -> Vec<Sample>,
        GetProfile -> Vec<ShardProfile>,
        ListManagers -> Vec<ManagerReport>,
        IssueToken -> Issued,
        RenewToken -> TokenReport,
        CancelToken -> Vec<u64>,
        ListTokens -> Vec<TokenReport>,
        WhoAmI -> You,
        GetGroups -> Vec<String>,
    }
}

/// A sum of sizes.
pub type Total = [u64; Size::RESOURCES];
