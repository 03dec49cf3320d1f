//! The agent and the daemons, with real processes against the real manager.

mod adoption;
mod daemon;
mod daemons;
mod fetching;
mod hadoop;
mod launch;
mod limits;
mod logs;
mod processes;
mod rig;
mod shortages;
mod stalls;
mod users;
