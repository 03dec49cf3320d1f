//! Ids that are given out before their submissions, for clients that name files after them.

use super::Central;
use super::saving::Urgency;
use crate::bounds::Limits;
use crate::clock::Now;
use crate::limits::{MAX_RESERVED, MAX_USER_RESERVED, within};
use creel_wire::client::Reserved;
use creel_wire::{AppId, Code, Error, User};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// How long a reservation is sure to be kept, unless its user makes too many.
const LIFETIME_MS: u64 = 7 * 24 * 3600 * 1000;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Reservation {
    user: User,
    made_ms: u64,
}

#[derive(Debug, Default)]
pub(super) struct Reservations {
    pub table: BTreeMap<u32, Reservation>,
    by_user: HashMap<User, BTreeSet<u32>>,
}

impl Reservations {
    pub fn insert(&mut self, number: u32, reservation: Reservation) {
        self.by_user.entry(reservation.user.clone()).or_default().insert(number);
        self.table.insert(number, reservation);
    }

    pub fn remove(&mut self, number: u32) {
        let Some(Reservation { user, .. }) = self.table.remove(&number) else { return };
        let theirs = self.by_user.get_mut(&user).expect("they are inserted together");
        theirs.remove(&number);
        if theirs.is_empty() {
            self.by_user.remove(&user);
        }
    }

    /// One that must go before this user makes another.
    fn stale(&self, user: &User, now: Now) -> Option<u32> {
        let oldest = self.table.first_key_value();
        let lapsed = oldest.filter(|(_, oldest)| oldest.made_ms + LIFETIME_MS < now.unix_ms());
        let too_many = self.by_user.get(user).filter(|theirs| theirs.len() >= MAX_USER_RESERVED);
        lapsed.map(|(number, _)| number).or_else(|| too_many?.first()).copied()
    }
}

impl Central {
    pub fn reserve(&mut self, user: &User, now: Now) -> Result<Reserved, Error> {
        self.saving.blocked.clone().map_or(Ok(()), Err)?;
        while let Some(stale) = self.apps.reserved.stale(user, now) {
            self.apps.reserved.remove(stale);
            self.save(stale, Urgency::Leisurely);
        }
        within("reserved ids", self.apps.reserved.table.len() + 1, MAX_RESERVED)?;
        let number = self.next_number()?;
        self.apps.last_number = number;
        let reservation = Reservation { user: user.clone(), made_ms: now.unix_ms() };
        self.apps.reserved.insert(number, reservation);
        self.save(number, Urgency::Public);
        let maximum = self.nodes.joined_bounds().maximum(&Limits::default());
        Ok(Reserved { app: self.app_id(number), maximum })
    }

    pub(super) fn next_number(&self) -> Result<u32, Error> {
        // Hadoop's ids are signed.
        let number = self.apps.last_number as usize + 1;
        within("applications since the start", number, i32::MAX as usize).map(|()| number as u32)
    }

    /// Checks that an id is this user's. Returns whether they have already submitted it.
    pub(super) fn is_submitted(&self, user: &User, id: AppId) -> Result<bool, Error> {
        let app = self.apps.table.get(&id.number);
        let app = app.filter(|_| !self.saving.withdrawn.contains(&id.number));
        let reserver = self.apps.reserved.table.get(&id.number).map(|reserved| &reserved.user);
        match app.map(|app| &app.user).or(reserver).filter(|_| id == self.app_id(id.number)) {
            Some(owner) if owner == user => Ok(app.is_some()),
            Some(owner) => Err(Error::new(Code::Denied, format!("{id} is {}'s", owner.name))),
            None => Err(Error::new(
                Code::Invalid,
                format!("{id} is not reserved, or no longer; get a new id and submit again"),
            )),
        }
    }
}
