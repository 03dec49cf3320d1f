//! What makes asks alike, so that they wait in one line.

use crate::Role;
use crate::locality::Radius;

/// Which nodes a line's asks can take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Reach {
    /// Any, though each ask may prefer some.
    #[default]
    Anywhere,
    /// Only those within a radius of the places that they all prefer.
    Near(Near),
    /// None here: other shards hold these asks, and this one is only their home.
    Away { relax: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Near {
    /// Their locality's identity. A line of these is closed with its last ask, which has the rest.
    pub places: u64,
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

    /// Whether its asks can take only certain nodes or racks, for now.
    #[inline(always)]
    pub fn is_bound(&self) -> bool {
        matches!(self.reach, Reach::Near(near) if near.radius < Radius::Any)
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
