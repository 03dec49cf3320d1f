//! Changes of usage other than grants, and how they reach an application's ancestors.

use super::{Account, Accounts};
use crate::ids::NONE;
use crate::{Policy, RESOURCES, Resources, Totals};

/// How many accounts ahead a parent is fetched.
const LOOKAHEAD: usize = 8;

impl<P: Policy> Accounts<P> {
    /// Changes what an application holds, outside a grant or a release.
    pub fn shift(&mut self, app: u32, change: Totals) {
        self.book(app, |account| account.used = account.used + change);
    }

    /// As `shift`, for a reservation or a victim. It may count twice in shares, though not in the root's total.
    pub fn promise(&mut self, app: u32, change: Totals, twice: bool) {
        self.book(app, |account| {
            let change = if twice && account.parent != NONE { change + change } else { change };
            (account.used, account.promised) = (account.used + change, account.promised + change);
        });
    }

    fn book(&mut self, app: u32, change: impl Fn(&mut Account)) {
        self.post();
        self.mark_stale(app);
        self.touch(app);
        let mut index = app;
        while index != NONE {
            let account = &mut self.table[index];
            change(account);
            index = account.parent;
        }
    }

    /// Takes a container off its application's books. Its ancestors' follow at the next `post`.
    #[inline(always)]
    pub fn credit(&mut self, app: u32, size: &Resources) {
        let width = self.width;
        let account = self.open_posting(app);
        width.each(|r| account.used.0[r] -= i64::from(size.0[r]));
    }

    #[inline(always)]
    fn open_posting(&mut self, index: u32) -> &mut Account {
        let account = &mut self.table[index];
        if !std::mem::replace(&mut account.unposted, true) {
            self.unposted.push(index);
            self.width.each(|r| self.posted.push(account.used.0[r]));
        }
        account
    }

    /// Passes credits up the tree, once for each account however many it has had.
    pub fn post(&mut self) {
        let (width, mut position) = (self.width, 0);
        while let Some(&index) = self.unposted.get(position) {
            if let Some(&later) = self.unposted.get(position + LOOKAHEAD) {
                self.table.get(self.table[later].parent).map(Account::prefetch_front);
            }
            let (account, mut change) = (&mut self.table[index], [0; RESOURCES]);
            width.each(|r| change[r] = account.used.0[r] - self.posted[position * width.get() + r]);
            (account.unposted, position) = (false, position + 1);
            let Account { parent, is_app, wanted, .. } = *account;
            if is_app {
                self.mark_stale(if wanted == 0 { parent } else { index });
                self.touch(index);
            }
            if parent != NONE {
                let parent = self.open_posting(parent);
                width.each(|r| parent.used.0[r] += change[r]);
            }
        }
        self.unposted.clear();
        self.posted.clear();
    }
}
