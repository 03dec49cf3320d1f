//! The clients who are connected. One who leaks connections must not take every descriptor, since
//! then not even an admin could come to stop it.

use crate::central::Caller;
use crate::limits::{MAX_USER_CONNECTIONS, within};
use creel_wire::{Error, User};
use hashbrown::HashMap;

/// How many connections each user has. A proxy user's are its own, whomever they act for.
#[derive(Debug, Default)]
pub(super) struct Crowd(HashMap<User, usize>);

fn holder(caller: &Caller) -> &User {
    caller.real.as_ref().unwrap_or(&caller.user)
}

impl Crowd {
    pub fn enter(
        &mut self,
        caller: &Caller,
        is_exempt: impl Fn(&User) -> bool,
    ) -> Result<(), Error> {
        let user = holder(caller);
        let count = self.0.get(user).map_or(1, |count| count + 1);
        if !is_exempt(user) {
            within(&format!("{}'s connections", user.name), count, MAX_USER_CONNECTIONS)?;
        }
        self.0.insert(user.clone(), count);
        Ok(())
    }

    pub fn leave(&mut self, caller: &Caller) {
        match self.0.get_mut(holder(caller)) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(self.0.remove(holder(caller))),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_at_the_limit_keeps_out_nobody_else_and_gains_nothing_by_another_name() {
        let [ann, bob, root] = ["ann", "bob", "root"].map(|name| Caller::local(User::new(name)));
        let mut crowd = Crowd::default();
        let mut admitted = |caller: &Caller| {
            (0..5000).filter(|_| crowd.enter(caller, User::is_root).is_ok()).count()
        };
        let callers = [&ann, &ann.acting_for("bob").unwrap(), &bob, &root];
        let counts = callers.map(&mut admitted);
        assert_eq!(counts, [MAX_USER_CONNECTIONS, 0, MAX_USER_CONNECTIONS, 5000]);
        for (caller, count) in callers.into_iter().zip(counts) {
            assert!(!crowd.is_empty());
            (0..count).for_each(|_| crowd.leave(caller));
        }
        assert!(crowd.is_empty());
    }
}
