//! What makes asks alike, so that they wait in one line.

use crate::locality::Radius;
use crate::{Locality, Role};

/// Which nodes a line's asks can take.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Reach {
    /// Any, though each ask may prefer some.
    #[default]
    Anywhere,
    /// Only those within a radius of these places.
    Near(Box<Near>),
    /// None here: other shards hold these asks, and this one is only their home.
    Away { relax: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Near {
    pub locality: Locality,
    pub radius: Radius,
    pub relax: bool,
}

/// A [`Role`], with a gang told apart from the ask that gathers its members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Duty {
    #[default]
    Task,
    Member,
    Master,
    Gang,
}

impl Duty {
    #[inline(always)]
    pub fn of(role: Role) -> Self {
        match role {
            Role::Task => Self::Task,
            Role::Master => Self::Master,
            Role::Gang => Self::Gang,
        }
    }

    pub fn role(self) -> Role {
        match self {
            Self::Task => Role::Task,
            Self::Master => Role::Master,
            Self::Member | Self::Gang => Role::Gang,
        }
    }
}

/// What the asks of one line have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Kind {
    pub app: u32,
    pub shape: u32,
    pub priority: i32,
    pub duty: Duty,
    pub reach: Reach,
}

impl Kind {
    #[inline(always)]
    pub fn is_away(&self) -> bool {
        matches!(self.reach, Reach::Away { .. })
    }

    /// Whether its asks may go anywhere in the end.
    pub fn relaxes(&self) -> bool {
        match &self.reach {
            Reach::Anywhere => true,
            Reach::Near(near) => near.relax,
            Reach::Away { relax } => *relax,
        }
    }
}
