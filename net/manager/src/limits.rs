//! The most that a manager takes from one caller. Past any of these, the call is refused.

use creel_wire::{Code, Error};

/// The length of an application's name or kind, or of a master's host or tracking URL.
pub const MAX_TEXT_BYTES: usize = 4 << 10;
/// The length of a node's or rack's name.
pub const MAX_NAME_BYTES: usize = 255;
/// The length of a master's whole launch, of a payload, and of a checkpoint.
pub const MAX_BLOB_BYTES: usize = 4 << 20;
/// The length of diagnostics. More is cut off, not refused, since it must not fail an ending.
pub const MAX_DIAGNOSTICS_BYTES: usize = 16 << 10;
/// The length of the note on a container's ending, or of a node's problem or the reason for its
/// drain, which are cut off likewise.
pub const MAX_NOTE_BYTES: usize = 1 << 10;
/// The names in one access list, and the sizes that one submission announces.
pub const MAX_LIST_ENTRIES: usize = 1 << 10;
/// An application's tags, each of which may be as long as a node's name.
pub const MAX_TAGS: usize = 16;
/// The ids that one user has reserved and not submitted. One more ends the oldest.
pub const MAX_USER_RESERVED: usize = 1000;
/// Those of all users.
pub const MAX_RESERVED: usize = 100_000;
/// The ended containers that are remembered for one application. One more replaces the oldest.
pub const MAX_APP_ENDINGS: usize = 5000;
/// Those for all. One more, and the oldest application's are forgotten.
pub const MAX_ENDINGS: usize = 100_000;
/// The failures that an application may allow its master, and its attempts for any reason.
pub const MAX_ATTEMPTS: u16 = creel_wire::client::MasterSpec::MAX_ATTEMPTS;
/// The containers that one application holds and waits for, together.
pub const MAX_APP_CONTAINERS: u64 = 1 << 24;
/// The node names, and the rack names, that masters may add beyond one for each known node. They
/// are stored for good, so at their longest they must leave most of ZooKeeper's room free.
pub const MAX_RESOLVED_NAMES: usize = 1 << 16;
/// The labels that the cluster's nodes can have.
pub const MAX_LABELS: usize = 1 << 10;
/// The labels, and the GPU models, that callers may name before any node has joined.
pub const MAX_UNSEEN_NAMES: usize = 8;
/// What a master that its submitter runs may send while its application waits to start.
pub const MAX_EARLY_BYTES: usize = 4 << 20;
/// What one shard keeps for all of a user's masters: asks, and updates that they have not acknowledged.
pub const MAX_USER_DESK_BYTES: usize = 512 << 20;
/// The registrations of one attempt that await their answers, each of which has its payload.
pub const MAX_REGISTRATIONS: u8 = 4;
/// The connections of one user's commands, unless that is root or the manager's own.
pub const MAX_USER_CONNECTIONS: usize = 4096;
/// The tokens that name one user.
pub const MAX_USER_TOKENS: usize = 1000;
/// The tokens of all users, and apart from those, of all agents.
pub const MAX_TOKENS: usize = 100_000;

/// Refuses an amount that is over its limit.
pub(crate) fn within(what: &str, amount: usize, limit: usize) -> Result<(), Error> {
    let refusal =
        || Error::new(Code::Limit, format!("{what}: {amount} is over the limit of {limit}"));
    (amount <= limit).then_some(()).ok_or_else(refusal)
}

/// Cuts text to at most `limit` bytes, ending it with an ellipsis if it was longer.
pub(crate) fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit - '…'.len_utf8())])
}
