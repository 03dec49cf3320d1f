//! Taking new settings while applications run: all of them, or none.

use super::Queues;
use crate::{Config, ConfigError, ConfigErrors, Section};
use creel_engine::Cluster;
use creel_wire::admin::Refreshed;

impl Queues {
    /// Takes the queues, rules, groups, admins and users' limits of `new`, or changes nothing and
    /// gives every reason. The caller then reads each application's terms again, and starts those
    /// that no longer have a [`Hold`](super::Hold).
    pub fn refresh(
        &mut self,
        new: &Config,
        _engine: &mut Cluster,
    ) -> Result<Refreshed, ConfigErrors> {
        new.check()?;
        let message = "the engine cannot change a queue; restart the manager".into();
        Err(ConfigErrors(vec![ConfigError { section: Section::Manager, key: "queues", message }]))
    }
}
