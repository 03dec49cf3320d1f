//! What an operator decides about files.

use serde::{Deserialize, Serialize};

/// `[agent.files]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {}
