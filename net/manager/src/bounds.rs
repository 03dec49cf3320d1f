//! Whether a size could ever be granted, and if not, the two numbers that say why.

pub(crate) use crate::queues::Cap;
use creel_engine::{Quota, Resources, Totals};
use creel_wire::{Code, Error, Size, units};
use std::sync::Arc;

/// What a set of nodes can hold.
#[derive(Debug, Default)]
pub(crate) struct Bounds {
    /// The distinct capacities, with the most memory first.
    pub node_sizes: Vec<Size>,
    pub nodes: u32,
    pub capacity: Totals,
    /// The names of the resources beyond memory and CPU.
    pub resources: Arc<[String]>,
}

impl Bounds {
    /// The bounds of nodes of these sizes, each with how many have it.
    pub fn new(counts: impl Iterator<Item = (Size, u32)>, resources: Arc<[String]>) -> Self {
        let mut bounds = Self { resources, ..Self::default() };
        for (size, count) in counts {
            bounds.node_sizes.push(size);
            bounds.nodes += count;
            let sum = size.0.map(|amount| i64::from(amount) * i64::from(count));
            bounds.capacity = bounds.capacity + Totals(sum);
        }
        bounds.node_sizes.sort_unstable_by_key(|size| std::cmp::Reverse(size.0));
        bounds
    }

    /// The most of each resource that `caps` leave one application.
    pub fn ceiling(&self, caps: &[Cap]) -> Size {
        let limits = caps.iter().map(|cap| self.limit(cap));
        limits.fold(Size([u32::MAX; _]), |least, limit| each(&least, &limit, u32::min))
    }

    /// The most of each resource that one container under `caps` can have.
    pub fn maximum(&self, caps: &[Cap]) -> Size {
        each(&largest(&self.node_sizes), &self.ceiling(caps), u32::min)
    }

    /// With no nodes there is nothing to judge by, so any size may wait for some.
    #[inline]
    pub fn has_node_for(&self, size: &Size) -> bool {
        self.node_sizes.iter().any(|node| size.fits(node)) || self.nodes == 0
    }

    /// Checks that `what`, of this size, could be granted under `caps`.
    pub fn check(&self, what: &str, size: &Size, caps: &[Cap]) -> Result<(), Error> {
        if *size == Size::default() {
            return Err(Error::new(Code::Invalid, format!("{what} must have some of a resource")));
        }
        self.check_resources(size)?;
        if !self.has_node_for(size) {
            let shortfalls =
                |node: &&Size| size.0.iter().zip(node.0).filter(|(a, b)| *a > b).count();
            let nearest = self.node_sizes.iter().min_by_key(shortfalls).expect("there are nodes");
            return Err(self.refusal(what, size, "the largest node has", nearest));
        }
        self.check_caps(what, size, caps)
    }

    /// Checks that a container could be granted while its master holds `master`.
    pub fn check_beside(&self, size: &Size, master: &Size, caps: &[Cap]) -> Result<(), Error> {
        let (what, both) = ("a container with its master", each(size, master, u32::saturating_add));
        if self.nodes == 1 && !self.has_node_for(&both) {
            return Err(self.refusal(what, &both, "the only node has", &self.node_sizes[0]));
        }
        self.check_caps(what, &both, caps)
    }

    /// Checks that a size has only resources that the cluster names, in amounts that it can count.
    pub fn check_resources(&self, size: &Size) -> Result<(), Error> {
        let checked = Resources(size.0).check(2 + self.resources.len());
        checked.map_err(|error| Error::new(Code::Invalid, error.to_string()))
    }

    fn check_caps(&self, what: &str, size: &Size, caps: &[Cap]) -> Result<(), Error> {
        match caps.iter().find(|cap| !size.fits(&self.limit(cap))) {
            Some(cap) => {
                Err(self.refusal(what, size, &format!("{} is", cap.name), &self.limit(cap)))
            }
            None => Ok(()),
        }
    }

    fn limit(&self, cap: &Cap) -> Size {
        if self.nodes == 0 && matches!(cap.quota, Quota::Fraction(_)) {
            return Size([u32::MAX; _]);
        }
        Size(
            cap.quota.ceiling(&self.capacity).0.map(|amount| amount.try_into().unwrap_or(u32::MAX)),
        )
    }

    /// Shows the room only in the resources that it is short of, since others may be unlimited.
    fn refusal(&self, what: &str, size: &Size, holder: &str, room: &Size) -> Error {
        let short = (0..Size::RESOURCES).filter(|&r| size.0[r] > room.0[r]);
        let has: Vec<_> =
            short.map(|r| units::amount(r, room.0[r].into(), &self.resources)).collect();
        let needs = units::describe(&size.0, &self.resources);
        Error::new(Code::Invalid, format!("{what} needs {needs}, but {holder} {}", has.join(", ")))
    }
}

/// The most of each resource that any of these has.
pub(crate) fn largest(sizes: &[Size]) -> Size {
    sizes.iter().fold(Size::default(), |most, size| each(&most, size, u32::max))
}

fn each(a: &Size, b: &Size, pick: fn(u32, u32) -> u32) -> Size {
    Size(std::array::from_fn(|r| pick(a.0[r], b.0[r])))
}
