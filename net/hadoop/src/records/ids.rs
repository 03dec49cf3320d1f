//! Ids. Each converts from Creel's with `into`, and back with `native`.

use creel_wire::{AppId, Code, ContainerNumber, Error};
use prost::Message;

/// Hadoop keeps a container's epoch above this many bits of counter.
const EPOCH_SHIFT: u32 = 40;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct ApplicationId {
    #[prost(int32, required, tag = "1")]
    pub id: i32,
    #[prost(int64, required, tag = "2")]
    pub cluster_timestamp: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct AttemptId {
    #[prost(message, required, tag = "1")]
    pub application: ApplicationId,
    #[prost(int32, required, tag = "2")]
    pub attempt: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct ContainerId {
    #[prost(message, required, tag = "2")]
    pub attempt: AttemptId,
    #[prost(int64, required, tag = "3")]
    pub id: i64,
}

impl From<AppId> for ApplicationId {
    fn from(app: AppId) -> Self {
        Self { id: app.number as i32, cluster_timestamp: app.cluster as i64 }
    }
}

impl ApplicationId {
    pub fn native(self) -> AppId {
        AppId { cluster: self.cluster_timestamp as u64, number: self.id as u32 }
    }
}

impl AttemptId {
    pub fn new(app: AppId, attempt: u16) -> Self {
        Self { application: app.into(), attempt: attempt.into() }
    }

    /// Fails for a number that no attempt can have.
    pub fn native(self) -> Result<(AppId, u16), Error> {
        let missing = |_| Error::new(Code::NotFound, format!("there is no attempt {self}"));
        Ok((self.application.native(), self.attempt.try_into().map_err(missing)?))
    }
}

impl std::fmt::Display for AttemptId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ApplicationId { id, cluster_timestamp } = self.application;
        write!(f, "appattempt_{cluster_timestamp}_{id:04}_{:06}", self.attempt)
    }
}

impl From<creel_wire::ContainerId> for ContainerId {
    fn from(container: creel_wire::ContainerId) -> Self {
        Self::new(container.app, container.number)
    }
}

impl ContainerId {
    pub fn new(app: AppId, number: ContainerNumber) -> Self {
        let id = u64::from(number.epoch()) << EPOCH_SHIFT | number.counter();
        Self { attempt: AttemptId::new(app, number.attempt()), id: id as i64 }
    }

    /// Fails for an id that no container can have.
    pub fn native(self) -> Result<creel_wire::ContainerId, Error> {
        let (app, attempt) = self.attempt.native()?;
        let (epoch, counter) = (self.id >> EPOCH_SHIFT, self.id & ((1 << EPOCH_SHIFT) - 1));
        let number = ContainerNumber::new(attempt, counter as u64).in_epoch(epoch as u64);
        if Self::new(app, number) != self {
            let message = format!("{} has no container {}", self.attempt, self.id);
            return Err(Error::new(Code::NotFound, message));
        }
        Ok(creel_wire::ContainerId { app, number })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const APP: AppId = AppId { cluster: 1798912000000, number: 7 };

    #[test]
    fn a_container_keeps_its_attempt_epoch_and_counter() {
        let number = ContainerNumber::new(2, 31).in_epoch(17);
        let id = ContainerId::new(APP, number);
        assert_eq!(id.id, 17 << 40 | 31);
        assert_eq!(id.attempt.to_string(), "appattempt_1798912000000_0007_000002");
        assert_eq!(id.native(), Ok(creel_wire::ContainerId { app: APP, number }));
    }

    #[test]
    fn an_id_out_of_range_names_no_other_container() {
        for (attempt, id) in [(1, -1), (1, 1 << 39 | 1), (1, 1 << 56 | 1), (1025, 1), (-1, 1)] {
            let attempt = AttemptId { application: APP.into(), attempt };
            assert_eq!(ContainerId { attempt, id }.native().unwrap_err().code, Code::NotFound);
        }
    }
}
