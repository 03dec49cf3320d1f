//! What a master asks for.

use creel_wire::allocate::{self, Ask};
use creel_wire::{NodeId, RackId, Size};
use std::time::Duration;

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
    #[inline]
    fn from(place: Place) -> Self {
        match place {
            Place::Node(node) => Self(node.0.into()),
            Place::Rack(rack) => Self((rack.0 | Self::RACK).into()),
        }
    }
}

/// A place, and the most containers that it should supply: a row of YARN's table of requests.
///
/// A grant on a listed node counts against it and its rack, and one elsewhere in a listed rack against the rack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    /// Where.
    pub place: Place,
    /// How many, up to 2³¹ − 1.
    pub count: u32,
    /// For a rack: whether only its listed nodes will do.
    pub is_closed: bool,
}

impl Row {
    /// The most in one ask.
    pub const MAX: usize = (u16::MAX as usize - 1) / 2;

    pub(crate) fn words(&self) -> [allocate::Place; 2] {
        let closed = if self.is_closed { allocate::Place::CLOSED } else { 0 };
        let count = self.count.min(allocate::Place::CLOSED - 1) | closed;
        [self.place.into(), allocate::Place(count.into())]
    }
}

/// A label of nodes. [`Master::label`](crate::Master::label) finds one by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u16);

impl Label {
    /// The application's label, or else its queue's default.
    pub const DEFAULT: Self = Self(Ask::DEFAULT_LABEL);
    /// No label, whatever the application's default.
    pub const NONE: Self = Self(Ask::NO_LABEL);
}

/// A set of GPU models. [`Master::gpu_models`](crate::Master::gpu_models) finds one by names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GpuModels(pub u32);

impl GpuModels {
    /// Every model, named or not.
    pub const ANY: Self = Self(0);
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
    pub(crate) rows: &'a [Row],
    pub(crate) waited: Duration,
    pub(crate) strict: bool,
    pub(crate) gang: bool,
    pub(crate) label: Label,
    pub(crate) models: GpuModels,
}

impl<'a> Request<'a> {
    /// One container, anywhere, at priority 0.
    #[inline]
    pub const fn new(size: Size) -> Self {
        Self {
            size,
            count: 1,
            priority: 0,
            places: &[],
            rows: &[],
            waited: Duration::ZERO,
            strict: false,
            gang: false,
            label: Label::DEFAULT,
            models: GpuModels::ANY,
        }
    }

    /// This many containers.
    pub const fn count(self, count: u32) -> Self {
        Self { count, ..self }
    }

    /// All the containers together, or none. Such an ask can be cancelled, but not changed.
    pub const fn gang(self) -> Self {
        Self { gang: true, ..self }
    }

    /// On nodes with this label.
    pub const fn label(self, label: Label) -> Self {
        Self { label, ..self }
    }

    /// On nodes whose GPUs are of one of these models.
    pub const fn gpu_models(self, models: GpuModels) -> Self {
        Self { models, ..self }
    }

    /// Among an application's asks, the smaller is served first.
    pub const fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// In these places if they have room within the locality delay, and otherwise anywhere.
    #[inline]
    pub const fn prefer(self, places: &'a [Place]) -> Self {
        Self { places, strict: false, ..self }
    }

    /// In these places and nowhere else: YARN's `relaxLocality = false`.
    pub const fn only(self, places: &'a [Place]) -> Self {
        Self { places, strict: true, ..self }
    }

    /// In place of `prefer` or, if `strict`, of `only`: with a count for each place. The time that
    /// it has `waited` as an earlier ask comes off the locality delay.
    pub const fn table(self, rows: &'a [Row], strict: bool, waited: Duration) -> Self {
        Self { places: &[], rows, strict, waited, ..self }
    }
}
