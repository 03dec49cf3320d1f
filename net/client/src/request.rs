//! What a master asks for.

use creel_wire::allocate;
use creel_wire::{NodeId, RackId, Size};

/// An ask's name within its session. Each grant carries it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AskId(pub u64);

/// A node or a rack. [`Master::places`](crate::Master::places) finds them by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// One node.
    Node(NodeId),
    /// Any node of one rack.
    Rack(RackId),
}

impl From<Place> for allocate::Place {
    fn from(place: Place) -> Self {
        match place {
            Place::Node(node) => Self(node.0.into()),
            Place::Rack(rack) => Self((rack.0 | Self::RACK).into()),
        }
    }
}

/// A number of containers of one size.
///
/// ```
/// use creel_client::wire::{NodeId, Size};
/// use creel_client::{Place, Request};
///
/// let near_the_data = [Place::Node(NodeId(3))];
/// let request = Request::new(Size::new(1024, 500)).count(8).priority(-1).prefer(&near_the_data);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Request<'a> {
    pub(crate) size: Size,
    pub(crate) count: u32,
    pub(crate) priority: i32,
    pub(crate) places: &'a [Place],
    pub(crate) strict: bool,
}

impl<'a> Request<'a> {
    /// One container, anywhere, at priority 0.
    pub const fn new(size: Size) -> Self {
        Self { size, count: 1, priority: 0, places: &[], strict: false }
    }

    /// This many containers.
    pub const fn count(self, count: u32) -> Self {
        Self { count, ..self }
    }

    /// Among an application's asks, the smaller is served first.
    pub const fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// In these places if they have room within the locality delay, and otherwise anywhere.
    pub const fn prefer(self, places: &'a [Place]) -> Self {
        Self { places, strict: false, ..self }
    }

    /// In these places and nowhere else: YARN's `relaxLocality = false`.
    pub const fn only(self, places: &'a [Place]) -> Self {
        Self { places, strict: true, ..self }
    }
}
