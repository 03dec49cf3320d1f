//! What an operator decides about logs.

use serde::{Deserialize, Serialize};

/// `[agent.logs]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {}
