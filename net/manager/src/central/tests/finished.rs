//! The bounds on how many applications the centre keeps.

use super::*;

#[test]
fn the_earliest_to_finish_is_forgotten_and_never_one_that_runs() {
    let mut rig = Rig::new(Config { max_finished_apps: 2, ..config() });
    let with_nonce = |nonce| Submit { nonce, ..Submit::default() };
    for nonce in 1..=4 {
        rig.submit(ANN, with_nonce(nonce));
    }
    for app in [4, 2, 3] {
        rig.end(app);
    }
    assert!(rig.central.apps.table.keys().eq(&[1, 2, 3]));
    for name in ["4", "last"] {
        let refusal =
            rig.central.kill(&user(ANN), &creel_wire::client::Kill::new(name)).unwrap_err();
        assert!(refusal.message.contains("application_7_0004 is forgotten"), "{refusal}");
    }
    assert_eq!([2, 4].map(|nonce| rig.submit(ANN, with_nonce(nonce))), [2, 5]);
}

#[test]
fn only_unfinished_applications_count_against_max_apps() {
    let mut rig = Rig::new(Config { max_apps: 1, ..config() });
    let first = rig.submit(ANN, Submit::default());
    let refusal = rig.central.submit(&user(BOB), Submit::default(), Now::default()).unwrap_err();
    assert_eq!(refusal.code, Code::Limit);
    rig.end(first);
    assert_eq!(rig.submit(BOB, Submit::default()), 2);
}

#[test]
fn no_user_takes_the_last_of_max_apps() {
    let mut rig = Rig::new(Config { max_apps: 100, ..config() });
    let taken = [ANN, BOB, ANN, ROOT].map(|uid| {
        let submit = |_: &_| rig.central.submit(&user(uid), to("default"), Now::default()).is_ok();
        (0..100).filter(submit).count()
    });
    assert_eq!(taken, [90, 9, 0, 1]);
}

#[test]
fn a_users_state_is_limited_through_a_restart_and_checkpoints_have_room_beyond() {
    const MIB: usize = 1 << 20;
    on_clusters(Config { max_user_state: Some(MIB as u64), ..config() }, |world| {
        let session = world.run(ANN, "default", tasks(1));
        let large = Submit { payload: vec![0; MIB].into(), ..to("default") };
        let waiting = world.submit(ANN, large.clone());
        let words = ["u1001's unfinished applications have", "max_user_state is 1 MiB"];
        assert_refused(world.try_submit(ANN, to("default")), Code::Limit, &words);
        world.submit(BOB, large);
        let mut checkpoint = |bytes| {
            let state = vec![0; bytes].into();
            world.call(session, creel_wire::master::Checkpoint { session, state })
        };
        checkpoint(MIB / 2).unwrap();
        assert_refused(checkpoint(MIB), Code::Limit, &words);
        world.restart();
        assert_refused(world.try_submit(ANN, to("default")), Code::Limit, &words);
        world.kill(waiting);
        world.submit(ANN, to("default"));
    });
}

#[test]
fn large_checkpoints_of_finished_applications_push_out_only_their_users_own() {
    let mut rig = Rig::new(Config { max_user_state: Some(2500), ..config() });
    for uid in [BOB, ANN, ANN, ANN] {
        let app = rig.submit(uid, Submit { checkpoint: vec![0; 1000].into(), ..to("default") });
        rig.end(app);
    }
    assert!(rig.central.apps.table.keys().eq(&[1, 3, 4]));
}
