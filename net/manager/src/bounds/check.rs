//! Whether an ask could ever be granted, and if not, the two numbers that say why.

use super::{Bounds, Kind, Limits, Vocabulary, each, shortfalls, times, totals};
use crate::queues::Cap;
use creel_engine::{Resources, Selector, Totals};
use creel_wire::units::{self, MAX_NODE_GPUS, WHOLE_GPU};
use creel_wire::{Code, Error, Size};

/// Containers that must all be held at once.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    /// The size of each.
    pub size: Size,
    /// The nodes that they may be on.
    pub selector: Selector,
    /// More than one is a gang.
    pub count: u32,
}

impl Need {
    pub(crate) fn one(size: Size, selector: Selector) -> Self {
        Self { size, selector, count: 1 }
    }

    pub(crate) fn total(&self) -> Totals {
        times(&self.size, self.count)
    }

    fn name(&self) -> String {
        match self.count {
            ..=1 => "a container".into(),
            count => format!("a gang of {count}"),
        }
    }
}

fn invalid(message: String) -> Error {
    Error::new(Code::Invalid, message)
}

impl Bounds {
    /// Checks that a master could be granted.
    pub(crate) fn check_master(&self, master: &Need, limits: &Limits) -> Result<(), Error> {
        self.check_size("the master", master, limits)?;
        self.check_caps("the master", &master.total(), &limits.caps)
    }

    /// Checks that containers could be granted, while their `master` holds its own.
    pub fn check(&self, need: &Need, master: Option<&Need>, limits: &Limits) -> Result<(), Error> {
        self.check_size("a container", need, limits)?;
        let what = need.name();
        self.check_caps(&what, &need.total(), &limits.caps)?;
        self.check_places(need, master)?;
        master.map_or(Ok(()), |master| {
            let both = need.total() + master.total();
            self.check_caps(&format!("{what} with its master"), &both, &limits.caps)
        })
    }

    /// Refuses `needed` if it is more than `room`, which `holder` introduces.
    pub(crate) fn check_within(
        &self,
        what: &str,
        needed: &Totals,
        holder: &str,
        room: &Totals,
    ) -> Result<(), Error> {
        let short = shortfalls(needed, room);
        if short.is_empty() {
            return Ok(());
        }
        let (needs, has) = (self.words.all(needed), self.words.some(room, &short));
        Err(invalid(format!("{what} needs {needs}, but {holder} {has}")))
    }

    /// The node that comes nearest to holding a size, of those that a selector takes.
    pub(crate) fn nearest(&self, size: &Size, selector: Selector) -> Option<&Kind> {
        let short = |kind: &&Kind| {
            let short = shortfalls(&totals(size), &totals(&kind.size));
            // One with too few GPUs is nearer than one with none.
            (short.iter().filter(|&&r| kind.size.0[r] == 0).count(), short.len())
        };
        self.kinds_for(selector).min_by_key(short)
    }

    /// Where no node is of the right sort there is nothing to judge by, so any size may wait.
    fn check_size(&self, what: &str, need: &Need, limits: &Limits) -> Result<(), Error> {
        let Need { size, selector, .. } = need;
        if *size == Size::default() {
            return Err(invalid(format!("{what} must have some of a resource")));
        }
        self.words.check_resources(size)?;
        let gpus = self.words.gpus(size);
        if gpus > WHOLE_GPU && !gpus.is_multiple_of(WHOLE_GPU) {
            let gpus = units::gpus(gpus.into());
            let rule = "it takes whole ones, or a fraction of one";
            return Err(invalid(format!("{what} cannot have {gpus} GPUs: {rule}")));
        }
        if !self.has_node_for(size, *selector)
            && let Some(nearest) = self.nearest(size, *selector)
        {
            let holder = format!("the largest node{} has", self.words.qualifier(*selector));
            let fits = self.check_within(what, &totals(size), &holder, &totals(&nearest.size));
            fits.map_err(|refusal| match self.label_that_fits(size, *selector) {
                Some(label) => {
                    invalid(format!("{refusal}; one with label {label} is large enough"))
                }
                None => refusal,
            })?;
        }
        self.check_caps(what, &totals(size), limits.terms.max_container.as_slice())
    }

    fn label_that_fits(&self, size: &Size, selector: Selector) -> Option<&str> {
        let kinds = self.kinds_for(Selector { models: selector.models, ..Selector::ANY });
        let mut large = kinds.filter(|kind| size.fits(&kind.size));
        large.find_map(|kind| self.words.label(kind.traits.label))
    }

    fn check_caps(&self, what: &str, needed: &Totals, caps: &[Cap]) -> Result<(), Error> {
        caps.iter().try_for_each(|cap| {
            self.check_within(what, needed, &format!("{} is", cap.name), &self.limit(cap))
        })
    }

    /// Counts the places on empty nodes, with the master on the node where it costs the fewest.
    fn check_places(&self, need: &Need, master: Option<&Need>) -> Result<(), Error> {
        if self.nodes == 0 || need.count <= 1 && self.kinds_for(need.selector).next().is_none() {
            return Ok(());
        }
        // With a node for each and one for the master, the other kinds need not be counted.
        let mut fitting = self.kinds_for(need.selector).filter(|kind| need.size.fits(&kind.size));
        if fitting.try_fold(need.count, |left, kind| left.checked_sub(kind.count)).is_none() {
            return Ok(());
        }
        let on = |kind: &Kind, room: &Size| match need.selector.accepts(&kind.traits) {
            true => self.places(&need.size, room),
            false => 0,
        };
        let all = self.all_places(&need.size, need.selector);
        let cost = master.and_then(|master| {
            let hosts = self.kinds_for(master.selector).filter(|kind| master.size.fits(&kind.size));
            let rest = |kind: &Kind| each(&kind.size, &master.size, u32::saturating_sub);
            hosts.map(|kind| on(kind, &kind.size) - on(kind, &rest(kind))).min()
        });
        let places = all - cost.unwrap_or(0);
        if places >= u64::from(need.count) {
            return Ok(());
        }
        let qualifier = self.words.qualifier(need.selector);
        if let (1, Some(master), Some(node)) =
            (need.count, master, self.nearest(&need.size, need.selector))
        {
            let holder = match self.nodes {
                1 => "the only node has".into(),
                _ => format!("the only node{qualifier} that fits them has"),
            };
            let (what, both) = ("a container with its master", need.total() + master.total());
            return self.check_within(what, &both, &holder, &totals(&node.size));
        }
        Err(invalid(format!(
            "{} needs {} containers of {} at once, but the nodes{qualifier} have room for {places}{}",
            need.name(),
            need.count,
            self.words.all(&totals(&need.size)),
            if places < all { " beside its master" } else { "" },
        )))
    }

    /// How many containers of a size the nodes that a selector takes would hold, were they empty.
    pub(crate) fn all_places(&self, size: &Size, selector: Selector) -> u64 {
        let kinds = self.kinds_for(selector);
        kinds.map(|kind| self.places(size, &kind.size) * u64::from(kind.count)).sum()
    }

    fn places(&self, size: &Size, room: &Size) -> u64 {
        places(&size.0, &room.0, units::gpu_place(&self.words.resources)).into()
    }
}

/// How many containers of a size fit in `room`. No fraction of a GPU, the resource at `gpu`, spans two.
pub fn places(size: &[u32], room: &[u32], gpu: Option<usize>) -> u32 {
    let fitting = (0..size.len()).filter(|&r| size[r] > 0).map(|r| {
        let (each, room) = (size[r], room[r]);
        match Some(r) == gpu && each < WHOLE_GPU {
            true => room / WHOLE_GPU * (WHOLE_GPU / each) + room % WHOLE_GPU / each,
            false => room / each,
        }
    });
    fitting.min().unwrap_or(0)
}

impl Vocabulary {
    /// Checks that a node can offer this.
    pub(crate) fn check_capacity(&self, capacity: &Size) -> Result<(), Error> {
        self.check_resources(capacity)?;
        let gpus = self.gpus(capacity);
        if gpus.is_multiple_of(WHOLE_GPU) && gpus <= MAX_NODE_GPUS * WHOLE_GPU {
            return Ok(());
        }
        let gpus = units::gpus(gpus.into());
        Err(invalid(format!(
            "a node cannot have {gpus} GPUs: it has up to {MAX_NODE_GPUS} whole ones"
        )))
    }

    pub(crate) fn gpus(&self, size: &Size) -> u32 {
        units::gpu_place(&self.resources).map_or(0, |place| size.0[place])
    }

    /// Checks that a size has only resources that the cluster names, in amounts that it can count.
    pub(crate) fn check_resources(&self, size: &Size) -> Result<(), Error> {
        let checked = Resources(size.0).check(2 + self.resources.len());
        checked.map_err(|error| invalid(error.to_string()))
    }
}

// Agents and clients count GPUs as the engine does, though they do not link it.
const _: () =
    assert!(WHOLE_GPU == creel_engine::DEVICE && MAX_NODE_GPUS == creel_engine::MAX_DEVICES);
