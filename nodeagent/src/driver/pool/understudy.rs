//! Which idle keeper has the next bundled master's process ready. There is at most one.

use super::Pool;
use crate::keeper::is_bundled_master;
use crate::keeper::message::Request;
use creel_wire::{Exit, Launch};
use std::time::{Duration, Instant};

/// The end of the last job goes first, since a user waits for that.
const DELAY: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub struct Understudy {
    keeper: u32,
    /// When it is to be started, if it has not been.
    pub due: Option<Instant>,
}

impl Pool {
    /// A keeper has become idle after this ending.
    pub(super) fn plan_understudy(&mut self, keeper: u32, exit: &Exit, now: Instant) {
        let was_master = || self.keepers[&keeper].loaded.as_deref().is_some_and(is_bundled_master);
        if exit.code == 0 && was_master() && self.place_of_understudy().is_none() {
            self.understudy = Some(Understudy { keeper, due: Some(now + DELAY) });
        }
    }

    pub(super) fn start_understudy(&mut self, now: Instant) {
        if let Some(Understudy { keeper, due }) = &mut self.understudy
            && due.take_if(|due| *due <= now).is_some()
        {
            let keeper = *keeper;
            self.ask(keeper, &Request::Understudy);
        }
    }

    /// Takes the idle keeper that suits a launch best: the newest, but that the understudy's comes
    /// first for a bundled master, and last for any other.
    pub(super) fn take_idle(&mut self, launch: &Launch) -> Option<u32> {
        let newest = self.idle.len().checked_sub(1)?;
        let reserved = self.understudy.as_ref().map(|it| it.keeper);
        let place = match is_bundled_master(launch) {
            true => self.place_of_understudy().unwrap_or(newest),
            false => newest.saturating_sub(usize::from(Some(self.idle[newest].0) == reserved)),
        };
        let (number, _) = self.idle.remove(place)?;
        self.settled -= usize::from(place < self.settled);
        self.understudy.take_if(|it| it.keeper == number);
        Some(number)
    }

    /// None also if its keeper has been retired or has died.
    fn place_of_understudy(&self) -> Option<usize> {
        let keeper = self.understudy.as_ref()?.keeper;
        self.idle.iter().rposition(|&(idle, _)| idle == keeper)
    }
}
