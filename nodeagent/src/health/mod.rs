//! Whether the node is fit for new work.

mod settings;

pub use settings::Settings;
