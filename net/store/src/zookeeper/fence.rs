//! The node that says whose term it is.

use super::FENCE;
use super::session::Session;
use crate::Error;
use crate::changes::{numbers, take_number};

const VERSION: u64 = 1;
/// Stands for a session where there is none.
pub const NOBODY: u64 = 0;

#[derive(Clone, Copy, Default)]
pub struct Fence {
    pub epoch: u64,
    /// The session of the manager that began this epoch, until it hands over.
    pub holder: u64,
    /// The session that has the first claim to the next epoch.
    pub successor: u64,
}

impl Fence {
    pub fn encode(&self) -> Vec<u8> {
        numbers(&[VERSION, self.epoch, self.holder, self.successor])
    }

    /// The fence, and the version of its node.
    pub fn read(session: &Session) -> Result<(Self, i32), Error> {
        let (bytes, stat) =
            session.get(FENCE)?.ok_or_else(|| session.damaged("the node `fence` is missing"))?;
        let mut rest = &bytes[..];
        let mut number = || {
            take_number(&mut rest).ok_or_else(|| session.damaged("the node `fence` is not Creel's"))
        };
        let version = number()?;
        if version != VERSION {
            return Err(session.damaged(format!(
                "it has format {version}, and this Creel reads format {VERSION}"
            )));
        }
        Ok((Self { epoch: number()?, holder: number()?, successor: number()? }, stat.version))
    }
}
