//! Names of applications, containers and places. Their text keeps YARN's spelling.

use crate::{Code, Error};
use serde::{Deserialize, Serialize};
use std::fmt;

/// An application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AppId {
    /// When the cluster started, in milliseconds since 1970.
    pub cluster: u64,
    /// Counts from 1. Fixed-layout records carry this alone.
    pub number: u32,
}

impl AppId {
    /// The application whose id is exactly this name.
    pub fn from_file_name(name: &std::ffi::OsStr) -> Option<Self> {
        let (cluster, number) = name.to_str()?.strip_prefix("application_")?.split_once('_')?;
        let app = Self { cluster: cluster.parse().ok()?, number: number.parse().ok()? };
        (name == app.to_string().as_str()).then_some(app)
    }
}

impl fmt::Display for AppId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster, self.number)
    }
}

/// A container within its application: the attempt that was granted it, the epoch of the manager
/// that granted it, and a counter from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContainerNumber(pub u64);

impl ContainerNumber {
    const COUNTER_BITS: u32 = 38;
    const ATTEMPT_SHIFT: u32 = Self::COUNTER_BITS + u16::BITS;

    /// The `counter`th container of an attempt, which is below 1,024, in epoch 0.
    pub fn new(attempt: u16, counter: u64) -> Self {
        Self(u64::from(attempt) << Self::ATTEMPT_SHIFT | counter)
    }

    /// The same in another epoch, of which it keeps the low 16 bits.
    pub fn in_epoch(self, epoch: u64) -> Self {
        Self::new(self.attempt(), u64::from(epoch as u16) << Self::COUNTER_BITS | self.counter())
    }

    /// The attempt that was granted the container, from 1.
    pub fn attempt(self) -> u16 {
        (self.0 >> Self::ATTEMPT_SHIFT) as u16
    }

    /// How often the manager had restarted when it granted the container.
    pub fn epoch(self) -> u16 {
        (self.0 >> Self::COUNTER_BITS) as u16
    }

    /// The container's place among its attempt's grants in its epoch. A launched master's own is 1,
    /// and in no epoch is another of that attempt's.
    pub fn counter(self) -> u64 {
        self.0 & ((1 << Self::COUNTER_BITS) - 1)
    }
}

impl From<u64> for ContainerNumber {
    #[inline]
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<ContainerNumber> for u64 {
    #[inline]
    fn from(number: ContainerNumber) -> Self {
        number.0
    }
}

/// A container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContainerId {
    /// Its application.
    pub app: AppId,
    /// Its number there.
    pub number: ContainerNumber,
}

impl std::str::FromStr for ContainerId {
    type Err = Error;

    /// Reads exactly what it writes.
    fn from_str(text: &str) -> Result<Self, Error> {
        let read = || {
            let rest = text.strip_prefix("container_")?;
            let (epoch, rest) =
                rest.strip_prefix('e').map_or(Some(("0", rest)), |e| e.split_once('_'))?;
            let [cluster, app, attempt, counter] = *Vec::from_iter(rest.split('_')) else {
                return None;
            };
            let app = AppId { cluster: cluster.parse().ok()?, number: app.parse().ok()? };
            let number = ContainerNumber::new(attempt.parse().ok()?, counter.parse().ok()?);
            Some(Self { app, number: number.in_epoch(epoch.parse().ok()?) })
        };
        let invalid = || Error::new(Code::Invalid, format!("{text:?} is not a container's id"));
        read().filter(|id| id.to_string() == text).ok_or_else(invalid)
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { app, number } = self;
        let (attempt, counter) = (number.attempt(), number.counter());
        match number.epoch() {
            0 => f.write_str("container_")?,
            epoch => write!(f, "container_e{epoch:02}_")?,
        }
        write!(f, "{}_{:04}_{attempt:02}_{counter:06}", app.cluster, app.number)
    }
}

/// The manager's number for a node's name. It outlasts the node leaving and joining again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u32);

/// The manager's number for a rack's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RackId(pub u32);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_spelled_as_in_yarn() {
        let app = AppId { cluster: 1798912000000, number: 7 };
        assert_eq!(app.to_string(), "application_1798912000000_0007");
        let container = ContainerId { app, number: ContainerNumber::new(2, 31) };
        assert_eq!(container.to_string(), "container_1798912000000_0007_02_000031");
        let later = ContainerId { app, number: container.number.in_epoch(17) };
        assert_eq!(later.to_string(), "container_e17_1798912000000_0007_02_000031");
        for id in [container, later] {
            assert_eq!(id.to_string().parse(), Ok(id));
        }
        for text in ["", "container_e", "container_1_0007_02", "container_1_0007_9999_000031"] {
            assert!(text.parse::<ContainerId>().is_err(), "{text}");
        }
    }
}
