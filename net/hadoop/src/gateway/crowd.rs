//! Limits on how many are connected. The manager has its own limit for each user.

use super::channel::Channel;
use creel_wire::hub::MAX_STRANGERS;
use creel_wire::{AppId, Code, Error};
use hashbrown::HashMap;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::rc::Rc;

/// The most connections of one application's masters. A stock one has up to 500 threads for nodes.
const MAX_MASTER_CONNECTIONS: usize = 1024;

#[derive(Default)]
pub struct Crowd {
    /// By where they are, and then by when they came.
    strangers: RefCell<HashMap<IpAddr, BTreeMap<u64, Rc<Channel>>>>,
    stranger_count: Cell<usize>,
    last: Cell<u64>,
    masters: RefCell<HashMap<AppId, usize>>,
}

/// A connection's place, which it gives up when this is dropped.
pub enum Place<'a> {
    Stranger(&'a Crowd, IpAddr, u64),
    Master(&'a Crowd, AppId),
}

impl Crowd {
    /// At the limit, this cuts off the oldest stranger of the address that has the most.
    pub fn stranger(&self, from: IpAddr, channel: &Rc<Channel>) -> Place<'_> {
        if self.stranger_count.get() >= MAX_STRANGERS {
            let strangers = self.strangers.borrow();
            let oldest = strangers.iter().filter_map(|(&from, there)| {
                let (&came, channel) = there.first_key_value()?;
                Some((there.len(), came, from, channel.clone()))
            });
            let worst = oldest.max_by_key(|&(count, came, ..)| (count, std::cmp::Reverse(came)));
            drop(strangers);
            if let Some((_, came, from, channel)) = worst {
                channel.cut();
                self.forget(from, came);
            }
        }
        let came = self.last.replace(self.last.get() + 1);
        self.strangers.borrow_mut().entry(from).or_default().insert(came, channel.clone());
        self.stranger_count.set(self.stranger_count.get() + 1);
        Place::Stranger(self, from, came)
    }

    pub fn master(&self, app: AppId) -> Result<Place<'_>, Error> {
        let mut masters = self.masters.borrow_mut();
        let count = masters.entry(app).or_default();
        if *count == MAX_MASTER_CONNECTIONS {
            let message = format!("{app} has {count} connections here, which is the limit");
            return Err(Error::new(Code::Limit, message));
        }
        *count += 1;
        Ok(Place::Master(self, app))
    }

    fn forget(&self, from: IpAddr, came: u64) {
        let mut strangers = self.strangers.borrow_mut();
        let Some(there) = strangers.get_mut(&from) else { return };
        let gone = there.remove(&came);
        self.stranger_count.set(self.stranger_count.get() - usize::from(gone.is_some()));
        if there.is_empty() {
            strangers.remove(&from);
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        match *self {
            Self::Stranger(crowd, from, came) => crowd.forget(from, came),
            Self::Master(crowd, app) => {
                let mut masters = crowd.masters.borrow_mut();
                match masters.get_mut(&app) {
                    Some(count @ 2..) => *count -= 1,
                    _ => drop(masters.remove(&app)),
                }
            }
        }
    }
}
