//! Holding containers to their sizes.

mod settings;

pub use settings::Settings;
