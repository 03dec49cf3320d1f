//! Growing and shrinking a container.
//!
//! Growth is an ask for the difference, on the container's own node, whose grant the container then
//! absorbs. A request waits until its container has started, since the token has the old size.

use super::books::Books;
use super::containers::Stage;
use super::{Desk, Ports};
use crate::bounds::{Bounds, Need, each, totals};
use crate::clock::Now;
use crate::message::{Resizing, Signal};
use creel_engine::{Ask, AskId, ContainerId, Grant, Locality, Resources, Selector, Shard};
use creel_wire::master::MasterNotice;
use creel_wire::{Code, ContainerNumber, Error, NodeId, Size};

/// A size that a container has yet to have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wanted {
    size: Size,
    /// For the difference, once the container has started.
    pub ask: Option<AskId>,
}

impl Desk {
    /// Takes a request, to which the centre has added the `capacity` of the container's node.
    pub(super) fn resize(
        &mut self,
        app: u32,
        Resizing { attempt, container, size, .. }: Resizing,
        capacity: &Size,
        now: Now,
        ports: &mut impl Ports,
    ) {
        let Some(books) = self.shelf.touch(app) else { return };
        let is_current = books.attempt.as_ref().is_some_and(|current| current.number == attempt);
        if !is_current || books.resizable(container).is_err() {
            return;
        }
        books.drop_resize(container, &mut self.shard);
        match books.check_resize(container, &size, capacity, &self.bounds) {
            Ok(()) => {
                books.current().resizes.insert(container, Wanted { size, ask: None });
                books.pursue_resize(container, &mut self.shard, now, ports);
            }
            Err(refusal) => books.tell_size(container, Err(refusal), ports),
        }
    }
}

impl Books {
    /// The node of a container that its master may resize.
    pub(super) fn resizable(&self, number: ContainerNumber) -> Result<NodeId, Error> {
        match self.containers.get(number).filter(|container| container.stage() != Stage::Stopping) {
            Some(container) if !container.is_master() => Ok(container.node),
            Some(_) => Err(Error::new(Code::Invalid, "a master's own container cannot be resized")),
            None => Err(Error::new(
                Code::NotFound,
                "the container has ended, or is not the application's",
            )),
        }
    }

    fn check_resize(
        &self,
        number: ContainerNumber,
        size: &Size,
        capacity: &Size,
        bounds: &Bounds,
    ) -> Result<(), Error> {
        let old = self.size_of(number);
        if bounds.words.gpus(size) != bounds.words.gpus(&old) {
            return Err(Error::new(Code::Invalid, "a container's GPUs cannot change"));
        }
        // A limit that has fallen below a container must not keep it from shrinking.
        if size.fits(&old) && *size != Size::default() {
            return Ok(());
        }
        bounds.words.check_resources(size)?;
        bounds.check_within("a container", &totals(size), "its node has", &totals(capacity))?;
        bounds.check(&Need::one(*size, Selector::ANY), None, &self.berth.limits)
    }

    /// Acts on the size that is wanted for a container, if there is one and that has started.
    pub(super) fn pursue_resize(
        &mut self,
        number: ContainerNumber,
        shard: &mut Shard,
        now: Now,
        ports: &mut impl Ports,
    ) {
        let wanted = self.attempt.as_ref().and_then(|attempt| attempt.resizes.get(&number));
        let Some(&Wanted { size, ask: None }) = wanted else { return };
        let container = *self.containers.get(number).expect("its end drops what is wanted");
        if container.stage() != Stage::Running {
            return;
        }
        let more = each(&size, &self.size_of(number), u32::saturating_sub);
        if more == Size::default() {
            return self.finish_resize(number, None, shard, ports);
        }
        // First among the application's asks, or a backlog of tasks would take all its node frees.
        let ask = Ask {
            priority: i32::MIN,
            locality: Locality::Node(creel_engine::NodeId(container.node.0)),
            relax: false,
            tag: number.0,
            selector: Selector::ANY,
            ..Ask::new(Resources(more.0), 1)
        };
        let ask = Some(shard.ask(self.engine, ask, now.uptime).expect("the size was checked"));
        self.current().resizes.insert(number, Wanted { size, ask });
    }

    /// Takes a grant that no ask of the master's waits for. Returns whether it was for growth.
    #[cold]
    pub(super) fn absorb(
        &mut self,
        grant: &Grant,
        shard: &mut Shard,
        ports: &mut impl Ports,
    ) -> bool {
        let number = ContainerNumber(grant.tag);
        let wanted = self.attempt.as_ref().and_then(|attempt| attempt.resizes.get(&number));
        let is_growth = wanted.is_some_and(|wanted| wanted.ask == Some(grant.ask));
        if is_growth {
            self.finish_resize(number, Some(grant.container), shard, ports);
        }
        is_growth
    }

    /// Forgets any size that is wanted for a container. A grant that is on its way will be released.
    #[inline]
    pub(super) fn drop_resize(&mut self, number: ContainerNumber, shard: &mut Shard) {
        if let Some(attempt) = self.attempt.as_mut().filter(|attempt| !attempt.resizes.is_empty())
            && let Some(Wanted { ask: Some(ask), .. }) = attempt.resizes.remove(&number)
        {
            shard.cancel(ask);
        }
    }

    fn finish_resize(
        &mut self,
        number: ContainerNumber,
        absorbing: Option<ContainerId>,
        shard: &mut Shard,
        ports: &mut impl Ports,
    ) {
        let size = self.current().resizes.remove(&number).expect("it is wanted").size;
        let container = self.containers.get_mut(number).expect("its end drops what is wanted");
        shard.reshape(container.id, Resources(size.0), absorbing);
        container.basics = [size.memory_mib(), size.millicores()];
        ports.signal(self.number, Signal::Resized(container.node, number, size));
        self.wide_sizes.insert(number, size);
        self.tell_size(number, Ok(size), ports);
    }

    pub(super) fn size_of(&self, number: ContainerNumber) -> Size {
        let [memory_mib, millicores] = self.containers.get(number).expect("it is booked").basics;
        self.wide_sizes.get(&number).copied().unwrap_or(Size::new(memory_mib, millicores))
    }

    fn tell_size(
        &mut self,
        container: ContainerNumber,
        size: Result<Size, Error>,
        ports: &mut impl Ports,
    ) {
        self.current().session.notify(&MasterNotice::Resized { container, size }, ports);
    }
}
