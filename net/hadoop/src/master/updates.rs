//! A master's requests to resize containers. Each that fails has its own error, in YARN's words.

use super::containers::{Containers, PER_RESPONSE};
use super::messages::{UpdateError, UpdateKind, UpdateRequest, Updated};
use super::nodes::Nodes;
use super::request::Sizing;
use creel_client::{Reply, Session, Ticket};
use creel_wire::master::Resize;
use creel_wire::{Code, ContainerNumber, Error, Size};
use hashbrown::HashSet;
use std::collections::{BTreeMap, VecDeque};

const NO_CONTAINER: &str = "INVALID_CONTAINER_ID";
const WRONG_VERSION: &str = "INCORRECT_CONTAINER_VERSION_ERROR";
const REPEATED: &str = "UPDATE_OUTSTANDING_ERROR";
const OUT_OF_RANGE: &str = "RESOURCE_OUTSIDE_ALLOWED_RANGE";
const NO_PROMOTION: &str = "Creel has only guaranteed containers";

#[derive(Debug, Default)]
pub struct Updates {
    /// The last request for each container, until its outcome is known.
    pending: BTreeMap<ContainerNumber, UpdateRequest>,
    tickets: VecDeque<(Ticket<Resize>, ContainerNumber)>,
    pub done: Vec<Updated>,
    pub errors: Vec<UpdateError>,
}

impl Updates {
    pub fn request(
        &mut self,
        requests: Vec<UpdateRequest>,
        sizing: &Sizing<'_>,
        containers: &Containers,
        session: &mut Session,
    ) -> Result<(), Error> {
        let mut seen = HashSet::new();
        for request in requests {
            let id = request.container.native().ok().filter(|id| id.app == containers.app);
            let Some(held) = id.and_then(|id| containers.held.get(&id.number)) else {
                self.fail(request, NO_CONTAINER, -1);
                continue;
            };
            let (container, old) = (held.grant.container_number(), Size::from(held.grant.size));
            let version = held.version.unwrap_or(request.version);
            let size = request.capability.as_ref().and_then(|size| sizing.size(size).ok());
            let size = match UpdateKind::try_from(request.kind) {
                _ if version != request.version => Err(WRONG_VERSION),
                _ if !seen.insert(container) => Err(REPEATED),
                Ok(UpdateKind::Increase) => size.filter(|new| old.fits(new)).ok_or(OUT_OF_RANGE),
                Ok(UpdateKind::Decrease) => {
                    size.filter(|new| new.fits(&old) || old == Size::default()).ok_or(OUT_OF_RANGE)
                }
                _ => Err(NO_PROMOTION),
            };
            match size {
                Ok(size) => {
                    let resize = Resize { session: session.number(), container, size };
                    self.tickets.push_back((session.call(resize)?, container));
                    self.pending.insert(container, request);
                }
                Err(reason) => self.fail(request, reason, version),
            }
        }
        Ok(())
    }

    /// A desk answers these in order.
    pub fn on_reply(&mut self, reply: &Reply) {
        let Some(taken) = self.tickets.front().and_then(|(ticket, _)| ticket.redeem(reply)) else {
            return;
        };
        let (_, container) = self.tickets.pop_front().expect("it was just seen");
        taken.err().into_iter().for_each(|error| self.refuse(container, &error));
    }

    pub fn on_resized(
        &mut self,
        container: ContainerNumber,
        size: Result<Size, Error>,
        containers: &mut Containers,
        nodes: &Nodes,
    ) {
        match (size, containers.held.get_mut(&container)) {
            (Err(error), _) => self.refuse(container, &error),
            (Ok(size), Some(held)) => {
                // If a later request has crossed this outcome, that has one of its own to come.
                let request = self.pending.get(&container);
                let version = held.version.or(request.map(|request| request.version)).unwrap_or(0);
                let grows = Size::from(held.grant.size).fits(&size);
                let kind = if grows { UpdateKind::Increase } else { UpdateKind::Decrease };
                (held.grant.size, held.version) = (size.into(), Some(version.wrapping_add(1)));
                let held = *held;
                let container = containers.record(&held, nodes);
                self.done.push(Updated { kind: kind.into(), container });
            }
            (Ok(_), None) => {}
        }
    }

    pub fn on_end(&mut self, container: ContainerNumber) {
        self.pending.remove(&container);
    }

    fn refuse(&mut self, container: ContainerNumber, error: &Error) {
        if let Some(request) = self.pending.remove(&container) {
            let reason = if error.code == Code::NotFound { NO_CONTAINER } else { OUT_OF_RANGE };
            let version = request.version;
            self.fail(request, reason, version);
        }
    }

    fn fail(&mut self, request: UpdateRequest, reason: &str, current_version: i32) {
        if self.errors.len() < PER_RESPONSE {
            self.errors.push(UpdateError { reason: reason.into(), request, current_version });
        }
    }
}
