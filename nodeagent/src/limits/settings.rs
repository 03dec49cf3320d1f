//! What an operator decides about limits.

use serde::{Deserialize, Serialize};

/// `[agent.limits]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {}
