//! Why the engine refuses a call. A refused call changes nothing.

use crate::{MAX_AMOUNT, MAX_DEPTH, MAX_DEVICES, MAX_MODELS, MAX_PLACES, MAX_SHARDS, RESOURCES};

/// A refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message is its documentation")]
pub enum Error {
    #[error("there must be from 1 to {MAX_SHARDS} shards")]
    ShardCount,
    #[error("there must be from 2 to {RESOURCES} resources, memory and CPU included")]
    ResourceCount,
    #[error("a size has some of a resource that the cluster does not name")]
    UnknownResource,
    #[error("an amount is over the limit of {MAX_AMOUNT}")]
    AmountTooLarge,
    #[error("an ask must be for at least one container, with some of at least one resource")]
    EmptyAsk,
    #[error("a strict ask must name a node or rack")]
    StrictWithoutPlace,
    #[error("node and rack numbers must be below {MAX_PLACES}")]
    PlaceNumber,
    #[error("the node has already joined")]
    NodeJoined,
    #[error("the node has not joined")]
    UnknownNode,
    #[error("there is no such queue")]
    UnknownQueue,
    #[error("a queue holds either queues or applications, not both")]
    MixedQueue,
    #[error("queues nest at most {MAX_DEPTH} deep")]
    TooDeep,
    #[error("a weight must be from 0.001 to 1000000")]
    Weight,
    #[error("a fraction must be from 0 to 1")]
    Fraction,
    #[error(
        "the root queue cannot be removed, and no other while it holds a queue or an application"
    )]
    QueueInUse,
    #[error("the resource that counts GPUs must be one of those beyond memory and CPU")]
    GpuResource,
    #[error("a container takes whole GPUs, or a fraction of one")]
    GpuAmount,
    #[error("a node has whole GPUs, and at most {MAX_DEVICES}")]
    GpuCount,
    #[error("a node's label must be below {} and its GPU model below {MAX_MODELS}", u16::MAX)]
    Traits,
    #[error("there is no such application")]
    UnknownApp,
}
