//! Loom runs each protocol in every order that the memory model allows.

use super::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use super::mailbox::Doorbell;
use super::*;
use crate::ids::Handle;
use crate::resources::Width;
use crate::{AskId, Resources, Totals};
use loom::sync::Arc;
use loom::thread::{JoinHandle, spawn};

fn on<T: Send + Sync + 'static, R: 'static>(shared: &Arc<T>, run: fn(&T) -> R) -> JoinHandle<R> {
    let shared = shared.clone();
    spawn(move || run(&shared))
}

/// Two asks that have the same slot, one after the other.
const ASK: AskId = AskId(Handle(1 << 40));
const NEXT_ASK: AskId = AskId(Handle(2 << 40));

fn ticket(count: u32) -> Arc<AtomicU64> {
    let word = AtomicU64::default();
    Ticket::new(&word, ASK).open(count);
    Arc::new(word)
}

fn take(word: &AtomicU64) -> Option<u32> {
    Ticket::new(word, ASK).take()
}

fn memory(amount: u32) -> Totals {
    Resources::new(amount, 0).into()
}

fn allowance(limit: u32) -> Arc<Allowance> {
    let allowance = Allowance::default();
    allowance.set_limit(&memory(limit));
    Arc::new(allowance)
}

#[test]
fn grants_and_a_cancel_add_up_to_the_count() {
    loom::model(|| {
        let ticket = ticket(2);
        let holders = [(); 2].map(|()| on(&ticket, take));
        let cancelled = -Ticket::new(&ticket, ASK).change(i64::MIN).by;
        let granted = holders.into_iter().filter_map(|holder| holder.join().unwrap()).count();
        assert_eq!(granted as i64 + cancelled, 2);
    });
}

#[test]
fn an_ask_that_was_used_up_cannot_grow() {
    loom::model(|| {
        let ticket = ticket(1);
        let holder = on(&ticket, take);
        let grown = Ticket::new(&ticket, ASK).change(5).by;
        assert!(matches!((holder.join().unwrap(), grown), (Some(0), 0) | (Some(5), 5)));
    });
}

#[test]
fn a_late_copy_takes_nothing_from_the_slots_next_ask() {
    loom::model(|| {
        let ticket = ticket(1);
        let holder = on(&ticket, take);
        let cancelled = -Ticket::new(&ticket, ASK).change(i64::MIN).by;
        Ticket::new(&ticket, NEXT_ASK).open(5);
        assert_eq!(i64::from(holder.join().unwrap().is_some()) + cancelled, 1);
        assert_eq!(Ticket::new(&ticket, NEXT_ASK).remaining(), 5);
    });
}

#[test]
fn a_row_supplies_no_more_than_its_count() {
    loom::model(|| {
        let row = Arc::new(Countdown::new(2));
        let shards = [(); 3].map(|()| on(&row, Countdown::take));
        assert_eq!(shards.into_iter().filter_map(|shard| shard.join().unwrap()).count(), 2);
    });
}

#[test]
fn leases_never_pass_the_limit() {
    loom::model(|| {
        let allowance = allowance(10);
        let shards = [(); 2].map(|()| on(&allowance, |allowance| allowance.draw(0, 4, 2)));
        allowance.set_limit(&memory(12));
        let drawn: i64 = shards.into_iter().map(|shard| shard.join().unwrap()).sum();
        assert!((4..=12).contains(&drawn));
        assert_eq!(allowance.pool().0[0] + drawn, 12);
    });
}

#[test]
fn a_blocked_shard_sees_new_headroom_or_is_woken() {
    let givers: [fn(&Allowance) -> u64; 2] =
        [|a| a.give(&memory(1), 63), |a| a.set_limit(&memory(1))];
    for give in givers {
        loom::model(move || {
            let allowance = allowance(0);
            let giver = on(&allowance, give);
            let seen = allowance.watch(3).0[0];
            assert!(giver.join().unwrap() == 1 << 3 || seen == 1);
        });
    }
}

#[test]
fn a_receiver_sees_the_mail_or_is_woken() {
    loom::model(|| {
        // Loom cannot see inside crossbeam's queue, so the weakest possible flag stands for it.
        let mailbox = Arc::new((Doorbell::default(), AtomicBool::new(false)));
        let sender = on(&mailbox, |(bell, queue)| {
            queue.store(true, Relaxed);
            bell.ring()
        });
        mailbox.0.set(false);
        mailbox.0.set(true);
        let seen = mailbox.1.load(Relaxed);
        assert!(sender.join().unwrap() || seen);
    });
}

#[test]
fn a_tally_loses_no_change() {
    loom::model(|| {
        let (tally, width) = (Arc::new(Tally::default()), Width::new(2).unwrap());
        let other = on(&tally, |tally| tally.add(&memory(2), Width::new(2).unwrap()));
        tally.add(&memory(3), width);
        assert!(tally.get(width).0[0] >= 3);
        other.join().unwrap();
        assert_eq!(tally.get(width), memory(5));
    });
}

#[test]
fn hints_hold_only_what_was_written() {
    loom::model(|| {
        let hints = Arc::new((WaterLine::default(), Vacancy::default()));
        let other = on(&hints, |(line, vacancy)| {
            line.record(7, 1);
            vacancy.set(&Resources::new(4, 0));
        });
        hints.0.record(9, 1);
        assert!(hints.1.get().fits(&Resources::new(4, 0)));
        other.join().unwrap();
        assert!([7, 9].contains(&hints.0.get()));
    });
}

#[test]
fn nothing_is_drawn_until_every_shard_has_reported_what_it_holds() {
    loom::model(|| {
        let allowance = allowance(10);
        allowance.await_reports(2);
        let reporters =
            [(); 2].map(|()| on(&allowance, |allowance| allowance.report(&memory(4), 0)));
        assert_eq!(allowance.draw(0, 3, 1), 0);
        reporters.into_iter().for_each(|reporter| _ = reporter.join().unwrap());
        assert_eq!(allowance.draw(0, 2, 1), 2);
    });
}

#[test]
fn shards_claim_no_more_than_an_ask_needs() {
    loom::model(|| {
        let word = Arc::new(AtomicU64::default());
        let shards = [(); 2].map(|()| on(&word, |word| Ticket::new(word, ASK).add_one(1)));
        assert_eq!(
            shards.into_iter().map(|shard| u32::from(shard.join().unwrap())).sum::<u32>(),
            1
        );
    });
}

#[test]
fn a_turn_is_held_by_one_who_sees_what_the_last_did() {
    loom::model(|| {
        let shared = Arc::new((Turns::default(), AtomicU64::default()));
        let count = |(turns, done): &(Turns, AtomicU64)| {
            let has_turn = turns.eviction.take();
            if has_turn {
                done.store(done.load(Relaxed) + 1, Relaxed);
                turns.eviction.give_back();
            }
            u64::from(has_turn)
        };
        let shards = [(); 2].map(|()| on(&shared, count));
        let turns: u64 = shards.into_iter().map(|shard| shard.join().unwrap()).sum();
        assert!(turns > 0 && shared.1.load(Relaxed) == turns);
    });
}

#[test]
fn a_listener_is_woken_or_sees_the_news() {
    loom::model(|| {
        let shared = Arc::new((Turns::default(), AtomicBool::default()));
        let ringer = on(&shared, |(turns, news)| {
            news.store(true, Relaxed);
            turns.stir.ring_others(0)
        });
        shared.0.stir.listen(3);
        assert!(shared.1.load(Relaxed) | (ringer.join().unwrap() == 1 << 3));
    });
}
