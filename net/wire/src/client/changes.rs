//! The calls that change or end an application.

use crate::ContainerId;
use serde::{Deserialize, Serialize};

/// Ends an application, and answers once it has ended. One that is already over stays as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kill {
    /// As in [`GetApp`](super::GetApp).
    pub app: String,
    /// Why, for its diagnostics.
    #[serde(default)]
    pub reason: String,
}

impl Kill {
    /// With no reason.
    pub fn new(app: impl Into<String>) -> Self {
        Self { app: app.into(), reason: String::new() }
    }
}

/// Ends an attempt as if its master had failed. One that is already over stays as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailAttempt {
    /// As in [`GetApp`](super::GetApp).
    pub app: String,
    /// From 1.
    pub attempt: u16,
}

/// Has a running container's agent send its program a signal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignalContainer {
    /// The container.
    pub container: ContainerId,
    /// The signal's number.
    pub signal: i32,
}

/// Changes an application's time limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetDeadline {
    /// As in [`GetApp`](super::GetApp).
    pub app: String,
    /// When it is to end, in milliseconds since 1970. Any further wait for its master puts that off.
    pub at_ms: u64,
}

/// Moves an application, with all that it holds and asks for, to another queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    /// As in [`GetApp`](super::GetApp).
    pub app: String,
    /// A leaf queue's path or unique name.
    pub queue: String,
}

/// Changes an application's priority.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetPriority {
    /// As in [`GetApp`](super::GetApp).
    pub app: String,
    /// As in [`Submit`](super::Submit).
    pub priority: i16,
}
