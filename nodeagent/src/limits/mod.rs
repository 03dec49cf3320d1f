//! Holding containers to their sizes.
//!
//! The agent has one [`Warden`], which decides how. It sends each keeper a [`Host`], of which the
//! keeper makes the [`Fence`] that its containers run in, one after another.

mod fence;
mod settings;
mod warden;

pub use fence::Fence;
pub use settings::Settings;
pub use warden::{Host, Warden};
