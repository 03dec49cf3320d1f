//! Applications that wait, before the gate, for others to succeed.

use crate::central::Central;
use crate::central::saving::Urgency;
use crate::limits::{MAX_LIST_ENTRIES, within};
use creel_wire::client::AppState;
use creel_wire::{Code, Error, User};
use std::collections::BTreeSet;

impl Central {
    /// Those of the named applications that have yet to end. Refuses to follow one that has failed.
    pub(in crate::central) fn leaders(
        &self,
        user: &User,
        names: &[String],
    ) -> Result<BTreeSet<u32>, Error> {
        within("the applications to follow", names.len(), MAX_LIST_ENTRIES)?;
        let found = names.iter().map(|name| self.find_app(user, name)).collect::<Result<_, _>>()?;
        self.unfinished_of(&found).map_err(|why| Error::new(Code::Invalid, why))
    }

    fn unfinished_of(&self, leaders: &BTreeSet<u32>) -> Result<BTreeSet<u32>, String> {
        let mut unfinished = BTreeSet::new();
        for &leader in leaders {
            match self.apps.table.get(&leader).map(|app| app.state) {
                Some(AppState::Succeeded) => {}
                Some(state) if !state.is_over() => drop(unfinished.insert(leader)),
                _ => {
                    let leader = self.app_id(leader);
                    return Err(format!("it was to start after {leader}, which did not succeed"));
                }
            }
        }
        Ok(unfinished)
    }

    /// Has an application hear when its leaders end, or else lets it go on or fails it.
    pub(in crate::central) fn follow(&mut self, number: u32) {
        let Some(app) = self.apps.table.get(&number) else { return };
        if app.after.is_empty() || app.is_decided() {
            return;
        }
        match self.unfinished_of(&app.after) {
            Err(why) => self.fail_unstarted(number, why),
            Ok(unfinished) => {
                self.apps.followers.extend(unfinished.iter().map(|&leader| (leader, number)));
                self.app(number).after = unfinished;
                self.enter_gate(number);
                self.save(number, Urgency::Prompt);
            }
        }
    }

    pub(in crate::central) fn tell_followers(&mut self, leader: u32) {
        let theirs = self.apps.followers.extract_if((leader, 0)..=(leader, u32::MAX), |_| true);
        for (_, follower) in Vec::from_iter(theirs) {
            let has_succeeded = self.apps.table[&leader].state == AppState::Succeeded;
            match self.apps.table.get_mut(&follower).filter(|app| !app.is_decided()) {
                Some(app) if has_succeeded => {
                    app.after.remove(&leader);
                    self.enter_gate(follower);
                    self.save(follower, Urgency::Prompt);
                }
                _ => self.follow(follower),
            }
        }
    }
}
