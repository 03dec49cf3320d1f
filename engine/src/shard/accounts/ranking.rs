//! The accounts' part in each grant: finding the line that ranks first, and ranking its path again.

use super::{Account, Accounts};
use crate::ids::NONE;
use crate::prefetch::{prefetch, prefetch_front};
use crate::{Policy, Resources, Standing};
use fearless_simd::Simd;

impl<P: Policy> Accounts<P> {
    /// Books a container, ranks its application and ancestors afresh, and picks each one's next
    /// winner. Those picks do not depend on each other, so the processor overlaps them, and the next
    /// descent only follows pointers. Returns the highest of them that has siblings.
    #[inline(always)]
    pub fn charge<S: Simd>(&mut self, simd: S, app: u32, size: &Resources, open: u32) -> u32 {
        self.touch(app);
        let Self { table, policy, scale, width, .. } = self;
        let (mut account, mut index, mut branch) = (&mut table[app], app, app);
        loop {
            width.each(|r| account.used.0[r] += i64::from(size.0[r]));
            account.choose(simd, open);
            if account.parent == NONE {
                return branch;
            }
            let Account { parent, seat, wanted, rank: served, ref used, ref terms, .. } = *account;
            let rank = policy.rank(&Standing { used, terms, cluster: scale, width: *width });
            account.rank = rank;
            account = &mut table[parent];
            account.bracket.set_before_search(simd, seat, rank, wanted);
            account.served = account.served.max(served);
            branch = if account.bracket.has_rivals() { index } else { branch };
            index = parent;
        }
    }

    #[inline(always)]
    pub fn prefetch_next_app(&self, app: u32) {
        if let Some(next) = self.table.get(self.table[self.table[app].parent].choice) {
            prefetch(&next.choice);
        }
    }

    /// A guess at the next line to be served beneath an account, whose application it fetches.
    #[inline(always)]
    pub fn likely_line(&self, mut index: u32) -> u32 {
        while let Some(account) = self.table.get(index) {
            if account.is_app {
                prefetch_front(account, std::mem::offset_of!(Account, sharing));
                return account.choice;
            }
            index = account.choice;
        }
        NONE
    }

    /// The line beneath `top` that the policy ranks first among those of an open class. Accounts must be settled.
    #[inline(always)]
    pub fn first_line<S: Simd>(&mut self, simd: S, top: u32, open: u32) -> Option<u32> {
        if self.table.get(top)?.wanted & open == 0 {
            return None;
        }
        let mut index = top;
        loop {
            let account = &mut self.table[index];
            if account.chosen_for != open {
                account.choose(simd, open);
            }
            let Account { parent, seat, wanted, rank, choice, .. } = *account;
            if choice != NONE {
                if account.is_app {
                    return Some(choice);
                }
                index = choice;
            } else if index == top {
                return None;
            } else {
                // The parent's mask promised more than was there.
                self.table[parent].bracket.set(seat, rank, wanted);
                self.table[parent].chosen_for = 0;
                index = parent;
            }
        }
    }
}

impl Account {
    #[inline(always)]
    fn choose<S: Simd>(&mut self, simd: S, open: u32) {
        (self.choice, self.chosen_for) = (self.bracket.best(simd, open), open);
        if self.choice == NONE {
            self.wanted = self.bracket.wanted();
        }
    }
}
