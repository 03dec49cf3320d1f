//! Which masters may start. Of a node's 8 GiB and 4 cores, masters get 1 GiB and 2 cores.

use super::*;

fn job(master: Size, task_mib: u32) -> Submit {
    with_master(master, Submit { will_ask: vec![Size::new(task_mib, 1000)], ..Submit::default() })
}

fn mib(amount: u32) -> Size {
    Size::new(amount, 0)
}

impl Rig {
    fn submit_many(&mut self, uid: u32, count: usize, submit: Submit) {
        for _ in 0..count {
            self.submit(uid, submit.clone());
        }
    }

    /// The applications whose attempts have begun since the last call.
    fn begun(&mut self) -> Vec<u32> {
        let begun = |command| match command {
            Command::Instruct(app, Instruction::Begin { .. }) => Some(app),
            _ => None,
        };
        self.central.take_commands().into_iter().filter_map(begun).collect()
    }
}

#[test]
fn masters_keep_to_their_share_which_grows_with_the_cluster() {
    for master in [mib(512), Size::new(1, 1000)] {
        let mut rig = Rig::new(config());
        rig.submit_many(ANN, 6, job(master, 64));
        assert_eq!(rig.begun(), [1, 2]);
        rig.end(2);
        assert_eq!(rig.begun(), [3]);
        rig.join("second");
        assert_eq!(rig.begun(), [4, 5]);
    }
}

#[test]
fn a_users_first_master_may_pass_the_share() {
    let mut rig = Rig::new(config());
    rig.submit_many(ANN, 2, job(mib(2048), 64));
    rig.submit_many(BOB, 2, job(mib(2048), 64));
    assert_eq!(rig.begun(), [1, 3]);
}

#[test]
fn no_master_takes_the_room_that_an_admitted_task_needs() {
    let mut rig = Rig::new(config());
    rig.submit(ANN, job(mib(128), 8000));
    rig.submit_many(BOB, 2, job(mib(64), 64));
    assert_eq!(rig.begun(), [1, 2]);
    rig.end(1);
    assert_eq!(rig.begun(), [3]);
}

#[test]
fn no_room_is_left_for_a_gang_that_the_remaining_nodes_cannot_hold() {
    let mut rig = Rig::new(config());
    rig.join("second");
    rig.submit(ANN, Submit { gang: 2, ..job(mib(128), 8000) });
    rig.central.remove_node(NodeId(1), creel_wire::client::NodeState::Lost);
    rig.submit(BOB, job(mib(64), 64));
    assert_eq!(rig.begun(), [1, 2]);
}

#[test]
fn a_free_place_goes_to_the_user_with_the_fewest() {
    let mut rig = Rig::new(config());
    rig.submit_many(ANN, 6, job(mib(256), 64));
    rig.submit_many(BOB, 2, job(mib(256), 64));
    assert_eq!(rig.begun(), [1, 2, 3, 4, 7]);
    rig.end(1);
    rig.end(2);
    assert_eq!(rig.begun(), [8]);
}

#[test]
fn a_job_that_is_killed_while_it_waits_never_starts() {
    let mut rig = Rig::new(config());
    rig.submit_many(ANN, 3, job(mib(1024), 64));
    assert_eq!(rig.begun(), [1]);
    rig.central.kill(&user(ANN), &creel_wire::client::Kill::new("2")).unwrap();
    rig.end(1);
    rig.end(2);
    assert_eq!(rig.begun(), [3]);
}

#[test]
fn a_second_attempt_keeps_the_firsts_place() {
    let mut rig = Rig::new(config());
    rig.submit_many(ANN, 2, job(mib(1024), 64));
    let silent = Signal::Unresponsive { attempt: 1, why: "silent".into() };
    rig.central.on_signal(1, silent, Now::default());
    assert_eq!(rig.begun(), [1], "the second is not yet stored");
    rig.central.hurry();
    rig.central.save_changes(Now::default());
    rig.central.on_stored(u64::MAX);
    assert_eq!(rig.begun(), [1]);
}

#[test]
fn each_hard_limit_is_a_pool_of_its_own() {
    let half = Some(Quota::Fraction(0.5));
    let queues = vec![
        QueueConfig { maximum: half, ..QueueConfig::new("root.shared") },
        QueueConfig { user_maximum: half, ..QueueConfig::new("root.each") },
    ];
    for (queue, begun) in [("shared", &[1, 2, 4][..]), ("each", &[1, 2, 4, 5])] {
        let mut rig = Rig::new(Config { queues: queues.clone(), ..config() });
        let job = Submit { queue: Some(queue.into()), ..job(mib(256), 64) };
        rig.submit_many(ANN, 3, job.clone());
        rig.submit_many(BOB, 3, job);
        assert_eq!(rig.begun(), begun, "{queue}");
    }
}

#[test]
fn a_masters_share_replaces_the_default_and_one_master_always_starts() {
    for (share, begun) in [(0.0, &[1][..]), (0.125, &[1, 2]), (0.25, &[1, 2, 3, 5])] {
        let default = QueueConfig { masters_share: Some(share), ..queue("default") };
        let mut rig = Rig::new(with_queues([default]));
        rig.submit_many(ANN, 3, job(mib(512), 64));
        rig.submit(ANN, job(mib(1024), 64));
        rig.submit_many(BOB, 2, job(mib(512), 64));
        assert_eq!(rig.begun(), begun, "{share}");
    }
}

#[test]
fn one_queues_large_share_leaves_the_others_theirs() {
    let large = QueueConfig { masters_share: Some(0.5), ..queue("large") };
    let mut rig = Rig::new(with_queues([large, queue("default")]));
    rig.submit_many(ANN, 5, with_master(mib(1024), to("large")));
    rig.submit_many(ANN, 3, job(mib(512), 64));
    assert_eq!(rig.begun(), [1, 2, 3, 4, 6, 7]);
}

#[test]
fn masters_leave_room_for_a_whole_gang() {
    let mut rig = Rig::new(config());
    rig.submit(ANN, Submit { gang: 4, ..job(mib(128), 2000) });
    rig.submit_many(BOB, 2, job(mib(64), 64));
    assert_eq!(rig.begun(), [1, 2]);
}

#[test]
fn masters_share_the_nodes_of_their_label() {
    let mut rig = Rig::new(config());
    let labelled = Join { label: Some("ssd".into()), ..node("second") };
    rig.central.join(labelled, "/rack", |_| true, Now::default()).unwrap();
    rig.submit_many(ANN, 3, Submit { label: Some("ssd".into()), ..job(mib(512), 64) });
    rig.submit_many(ANN, 3, job(mib(512), 64));
    assert_eq!(rig.begun(), [1, 2, 4, 5]);
}

#[test]
fn the_best_priority_starts_next_and_a_fifo_queue_ignores_users() {
    let limited = QueueConfig { max_running: Some(2), ..queue("default") };
    let fifo = QueueConfig { order: crate::Order::Fifo, ..limited.clone() };
    for (queue, order) in [(limited, [5, 4, 3]), (fifo, [4, 3, 5])] {
        let mut rig = Rig::new(with_queues([queue]));
        rig.submit_many(ANN, 3, job(mib(1), 64));
        rig.submit(ANN, Submit { priority: Some(-1), ..job(mib(1), 64) });
        rig.submit(BOB, job(mib(1), 64));
        assert_eq!(rig.begun(), [1, 2]);
        let mut last = 2;
        for next in order {
            rig.end(last);
            assert_eq!(rig.begun(), [next]);
            last = next;
        }
    }
}

#[test]
fn a_small_master_passes_large_ones_that_still_do_not_fit() {
    let mut rig = Rig::new(config());
    rig.submit(ANN, job(mib(512), 7000));
    rig.submit(BOB, job(mib(512), 64));
    for (uid, master) in [(2001, 1024), (2002, 1024), (2003, 256), (2004, 256), (2005, 256)] {
        rig.submit(uid, job(mib(master), 64));
    }
    assert_eq!(rig.begun(), [1, 2]);
    rig.end(2);
    assert_eq!(rig.begun(), [5, 6]);
}

#[test]
fn under_every_kind_of_limit_at_once_none_waits_that_could_start() {
    let guarantee = Guarantee::Fixed(Quota::Fraction(0.2));
    let queues = [
        QueueConfig { max_running: Some(5), user_max_running: Some(2), ..queue("org") },
        QueueConfig { max_running: Some(3), order: crate::Order::Fifo, ..queue("org.fifo") },
        QueueConfig { guarantee, user_maximum: fraction(0.5), ..queue("org.owed") },
        QueueConfig { masters_share: Some(0.1), ..queue("share") },
        QueueConfig { maximum: fraction(0.6), ..queue("capped") },
    ];
    let mut rig = Rig::new(Config { user_max_running: Some(3), ..with_queues(queues) });
    let (mut unfinished, mut held) = (Vec::new(), 0);
    for step in 0..3000_u32 {
        let mut digits = u64::from(step).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24;
        let mut pick = |among: usize| {
            let digit = digits as usize % among;
            digits /= among as u64;
            digit
        };
        if step % 1000 == 999 {
            rig.join(&format!("node-{step}"));
        } else if pick(60) < unfinished.len() {
            rig.end(unfinished.swap_remove(pick(unfinished.len())));
        } else {
            let queue = Some(["fifo", "owed", "share", "capped"][pick(4)].into());
            let job = Submit { queue, ..job(mib(256 << pick(3)), 750 << pick(3)) };
            let job = Submit { master: job.master.filter(|_| pick(5) > 0), ..job };
            unfinished.push(rig.submit(2000 + pick(6) as u32, job));
        }
        for &app in unfinished.iter().filter(|app| !rig.central.apps.table[*app].seat.running) {
            assert!(rig.central.barrier_before(app).is_some(), "{app}, at step {step}");
            held += 1;
        }
    }
    assert!(held > 30_000, "{held}");
}

#[test]
fn a_follower_starts_when_its_last_leader_succeeds_and_fails_when_any_does_not() {
    let mut rig = Rig::new(config());
    rig.submit_many(ANN, 3, job(mib(1), 64));
    for leaders in [["1", "2"], ["1", "3"]] {
        rig.submit(ANN, Submit { after: leaders.map(String::from).into(), ..job(mib(1), 64) });
    }
    assert_eq!(rig.begun(), [1, 2, 3]);
    for (leader, begun) in [(1, &[][..]), (2, &[4])] {
        let done =
            creel_wire::master::Unregister { session: 0, exit_code: 0, diagnostics: String::new() };
        rig.central.unregister(leader, &done, Now::default());
        rig.central.on_signal(leader, Signal::Drained, Now::default());
        rig.central.hurry();
        rig.central.save_changes(Now::default());
        rig.central.on_stored(u64::MAX);
        assert_eq!(rig.begun(), begun);
    }
    rig.end(3);
    assert_eq!(rig.central.apps.table[&5].outcome, AppState::Failed);
    assert_says(&rig.central.apps.table[&5].diagnostics, &["_0003, which did not succeed"]);
}
