//! What an operator decides about health.

use serde::{Deserialize, Serialize};

/// `[agent.health]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {}
