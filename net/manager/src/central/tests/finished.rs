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
