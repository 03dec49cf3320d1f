//! An admin's changes to queues.

use super::Central;
use crate::Config;
use crate::bounds::Limits;
use crate::clock::Now;
use crate::message::Instruction;
use creel_wire::admin::{Refreshed, SetQueueState};
use creel_wire::client::QueueState;
use creel_wire::{Code, Error};

impl Central {
    /// Takes new settings for queues, users and placement: all of them, or none.
    ///
    /// An application keeps its priority, label and time limit, and whatever it holds.
    pub fn refresh(&mut self, new: &Config, now: Now) -> Result<Refreshed, Error> {
        let refreshed = self.queues.refresh(new, &mut self.engine);
        let refreshed =
            refreshed.map_err(|errors| Error::new(Code::Invalid, errors.to_string()))?;
        self.memberships.refresh(self.queues.config());
        let unfinished = self.apps.table.iter().filter(|(_, app)| !app.state.is_over());
        // Every place may have changed, so they are given anew.
        self.gate = Default::default();
        for number in Vec::from_iter(unfinished.map(|(&number, _)| number)) {
            self.take_terms(number);
            self.enter_gate(number);
        }
        self.open_gate(now);
        self.saving.queues = true;
        Ok(refreshed)
    }

    /// Holds an application, and its desk, to what its queue says now.
    pub(super) fn take_terms(&mut self, number: u32) {
        let app = self.apps.table.get_mut(&number).expect("it is unfinished");
        app.limits = Limits::new(&self.queues[app.seat.queue].terms, &app.user.name);
        let berth = self.berth(number);
        self.instruct(number, Instruction::Reseat(berth));
    }

    /// Stops or starts a queue.
    pub fn set_queue_state(&mut self, call: &SetQueueState) -> Result<QueueState, Error> {
        let queue = self.queues.find(&call.queue)?;
        self.queues.set_stopped(queue, call.state != QueueState::Running)?;
        self.saving.queues = true;
        Ok(self.queues.state(queue))
    }
}
