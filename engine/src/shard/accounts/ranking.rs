//! The accounts' part in each grant: finding the line that ranks first, and ranking its path again.

use super::{Account, Accounts, ROOT};
use crate::bracket::Winner;
use crate::ids::NONE;
use crate::{Policy, Resources, Standing};
use fearless_simd::Simd;
use std::hint::{black_box, cold_path, select_unpredictable};

/// How many stale accounts ahead each link of the chain from one to its seat is fetched.
const LOOKAHEAD: usize = 6;
/// An account that is served once in this many grants leaves time to fetch what it will need.
const RARE: u8 = 32;

/// A line's seat, rank and class.
pub(in crate::shard) type Entry = (u32, u64, u32);

impl<P: Policy> Accounts<P> {
    /// Books a container, ranks its application and ancestors afresh, and picks each one's next
    /// winner. Those picks do not depend on each other, so the processor overlaps them, and the next
    /// descent only follows pointers. Returns the one of them whose winner is most worth fetching.
    #[inline(always)]
    pub fn charge<S: Simd>(
        &mut self,
        simd: S,
        app: u32,
        size: &Resources,
        entry: Option<Entry>,
        open: u32,
    ) -> u32 {
        self.touch(app);
        let Self { table, policy, scale, width, .. } = self;
        let (mut account, mut index, mut branch) = (&mut table[app], app, app);
        let Winner { child: mut choice, .. } = match entry {
            Some((seat, rank, class)) => account.bracket.replay(simd, seat, rank, class, open),
            None => account.bracket.best(simd, open),
        };
        let mut first = choice;
        account.wanted = account.bracket.wanted();
        loop {
            (account.choice, account.chosen_for, account.first) = (choice, open, first);
            width.each(|r| account.used.0[r] += i64::from(size.0[r]));
            let Account { parent, seat, wanted, rank: served, .. } = *account;
            if parent == NONE {
                return branch;
            }
            let child;
            [child, account] = table.pair(index, parent);
            if account.bracket.has_rivals() {
                let Account { used, terms, .. } = &*child;
                child.rank = policy.rank(&Standing { used, terms, cluster: scale, width: *width });
                account.bracket.set_first(seat, first);
                Winner { child: choice, first } =
                    account.bracket.replay(simd, seat, child.rank, wanted, open);
                if choice == NONE {
                    account.wanted = account.bracket.wanted();
                }
                account.served = account.served.max(served);
                branch = if account.spacing >= RARE { parent } else { branch };
            } else {
                (choice, account.wanted) =
                    (select_unpredictable(choice == NONE, NONE, index), wanted);
            }
            index = parent;
        }
    }

    /// Ranks the stale accounts and their ancestors, and picks each one's winner.
    #[inline(always)]
    pub fn settle<S: Simd>(&mut self, simd: S, open: u32) {
        if !self.is_settled() {
            simd.vectorize(
                #[inline(always)]
                || self.rank_stale(simd, open),
            );
        }
    }

    #[inline(always)]
    fn rank_stale<S: Simd>(&mut self, simd: S, open: u32) {
        if std::mem::take(&mut self.unscaled) {
            self.rescale();
        }
        let mut position = 0;
        while let Some(&index) = self.stale.get(position) {
            if let Some(ahead) = self.stale[position..].get(..=3 * LOOKAHEAD) {
                let at = |part: usize| &self.table[ahead[part * LOOKAHEAD]];
                let (soon, later, last) = (at(1), at(2), at(3));
                last.prefetch_front();
                later.prefetch_rest();
                self.table.get(later.parent).map(Account::prefetch_front);
                self.table.get(soon.parent).inspect(|it| it.bracket.prefetch_seat(soon.seat));
            }
            position += 1;
            let account = &mut self.table[index];
            (account.stale, account.chosen_for) = (false, 0);
            let is_idle = account.wanted == 0;
            if account.wanted & open != 0 {
                account.choose(simd, open);
            }
            let Account { parent: above, seat, wanted, .. } = *account;
            if above == NONE {
                continue;
            }
            self.mark_stale(above);
            if is_idle {
                continue;
            }
            let Self { table, policy, scale, width, .. } = self;
            let [account, parent] = table.pair(index, above);
            if parent.bracket.has_rivals() {
                let Account { used, terms, .. } = &*account;
                account.rank =
                    policy.rank(&Standing { used, terms, cluster: scale, width: *width });
            }
            parent.bracket.set_before_search(simd, seat, account.rank, wanted);
            parent.bracket.set_first(seat, account.first);
            parent.wanted |= wanted;
            account.spacing =
                (usize::from(parent.spacing) * parent.bracket.len()).min(RARE.into()) as u8;
        }
        self.stale.clear();
    }

    /// Moves guesses at the winners beneath `branch` one level down each, and fetches them. Returns
    /// a guess at its next line.
    #[inline(always)]
    pub fn foresee(&self, branch: u32, guesses: &mut [u32]) -> u32 {
        let mut account = &self.table[branch];
        let first = account.first;
        for guess in guesses {
            let Some(next) = self.table.get(account.choice).filter(|_| !account.is_app) else {
                break;
            };
            next.prefetch_front();
            account = &self.table[std::mem::replace(guess, account.choice)];
            account.prefetch_rest();
        }
        first
    }

    /// The line that ranks first of all. The descent only confirms the root's guess, so the processor
    /// goes on with that meanwhile, which it could not if the compiler saw that the two are equal.
    #[inline(always)]
    pub fn next_line<S: Simd>(&mut self, simd: S, open: u32) -> Option<u32> {
        let line = self.first_line(simd, ROOT, open)?;
        let guess = self.table[ROOT].first;
        if black_box(line ^ guess) == 0 {
            return Some(guess);
        }
        cold_path();
        Some(black_box(line))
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
        let winner = self.bracket.best(simd, open);
        (self.choice, self.chosen_for) = (winner.child, open);
        self.first = if self.is_app { winner.child } else { winner.first };
        if self.choice == NONE {
            self.wanted = self.bracket.wanted();
        }
    }
}
