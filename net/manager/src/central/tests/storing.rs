//! What waits for the store, and what happens when that is full or cannot be read.

use super::*;
use creel_store::Batch;
use creel_wire::master::Checkpoint;

const MASTER: Size = Size::new(32, 0);

#[test]
fn launches_and_answers_wait_for_the_disk_and_grants_do_not() {
    on_clusters(config(), |world| {
        let old = world.submit(ANN, Submit::default());
        world.outside.is_disk_stuck = true;
        let new = world.submit(BOB, with_master(MASTER, Submit::default()));
        world.master(old).session.call(Checkpoint { session: old, state: vec![1].into() }).unwrap();
        world.ask(old, tasks(2));
        let grant = world.master(old).held[0];
        world.start(old, &grant);
        world.release(old, 1);
        assert_eq!((world.held(old), world.master(old).reply.is_some()), (1, false));
        assert!(!world.masters.contains_key(&new));
        world.outside.is_disk_stuck = false;
        world.settle();
        assert!(world.masters.contains_key(&new) && world.master(old).reply.is_some());
    });
}

#[test]
fn one_write_serves_a_submission_and_its_launch() {
    on_clusters(config(), |world| {
        let before = world.central.saving.durable;
        let app = world.submit(ANN, with_master(MASTER, Submit::default()));
        assert_eq!(
            (world.report(app).state, world.central.saving.durable),
            (AppState::Running, before + 1)
        );
    });
}

#[test]
fn a_full_disk_refuses_submissions_and_lets_the_old_work_end() {
    on_clusters(config(), |world| {
        let old = world.run(ANN, "default", tasks(1));
        world.outside.store.set_full(true);
        let submit = Submit { nonce: 9, ..with_master(MASTER, Submit::default()) };
        let refused = world.submit(ANN, submit.clone());
        let (app, error) = world.outside.withdrawn.pop().unwrap();
        assert_eq!((app, world.masters.contains_key(&refused)), (refused, false));
        assert_says(&error.message, &["refused", "no room"]);
        assert_eq!(world.central.find_app(&user(ANN), "last"), Ok(old));
        world.master(old).session.unregister(0, String::new());
        world.settle();
        assert!(!world.central.has_unfinished_apps());
        world.restart();
        assert_eq!(
            (world.report(old).state, world.central.apps.table.len()),
            (AppState::Succeeded, 1)
        );
        world.outside.store.set_full(false);
        let app = world.submit(ANN, submit);
        assert_eq!(world.report(app).state, AppState::Running);
    });
}

#[test]
fn with_even_the_reserve_spent_an_ending_waits_and_submissions_are_refused_at_once() {
    on_clusters(config(), |world| {
        let old = world.run(ANN, "default", tasks(1));
        let full = creel_store::Error::Full { place: "here".into(), cause: "ENOSPC".into() };
        world.outside.store.set_fault(Some(full));
        world.kill(old);
        let early = world.submit(BOB, Submit::default());
        world.pass(SECOND);
        assert_eq!(
            (world.outside.withdrawn[0].0, world.report(old).state),
            (early, AppState::Finishing)
        );
        assert_refused(world.try_submit(BOB, Submit::default()), Code::Unavailable, &["ENOSPC"]);
        world.outside.store.set_fault(None);
        world.settle();
        assert_eq!(
            (world.report(old).state, world.central.apps.table.len()),
            (AppState::Killed, 1)
        );
        world.submit(BOB, Submit::default());
    });
}

#[test]
fn a_forgotten_application_leaves_no_record_and_its_number_is_not_used_again() {
    on_clusters(Config { max_finished_apps: 1, ..config() }, |world| {
        let first = world.submit(ANN, Submit::default());
        let records = |world: &mut World| {
            let keys = world
                .outside
                .store
                .load()
                .unwrap()
                .into_keys()
                .map(|key| String::from_utf8(key).unwrap());
            keys.filter(|key| {
                ["app/", "kit/", "checkpoint/"].iter().any(|kind| key.starts_with(kind))
            })
            .count()
        };
        let app = world.submit(ANN, with_master(MASTER, Submit::default()));
        world.call(app, Checkpoint { session: app, state: vec![1].into() }).unwrap();
        assert_eq!(records(world), 5);
        world.kill(app);
        world.kill(first);
        assert_eq!(records(world), 1);
        world.restart();
        assert_eq!(world.submit(ANN, Submit::default()), app + 1);
    });
}

#[test]
fn a_record_that_cannot_be_used_is_named() {
    on_clusters(config(), |world| {
        world.submit(ANN, with_master(MASTER, Submit::default()));
        let changes: [(&str, Option<&[u8]>, &str); 4] = [
            ("app/0000000001", Some(&[2]), "version 2"),
            ("novelty", Some(&[1]), "no such record"),
            ("kit/0000000001", None, "app/0000000001"),
            ("node-name/0000000000", None, "missing"),
        ];
        for (key, value, words) in changes {
            let (mut store, mut batch) = (MemoryStore::new(), Batch::new());
            world.outside.store.load().unwrap().into_iter().for_each(|(k, v)| _ = batch.put(k, v));
            match value {
                Some(value) => batch.put(key, value),
                None => batch.delete(key),
            };
            store.commit(&batch).unwrap();
            assert_says(&boot(config(), &mut store, Now::default()).unwrap_err(), &[words]);
        }
    });
}

#[test]
fn every_part_of_a_launch_counts_against_its_limit() {
    on_clusters(config(), |world| {
        let mut submit = with_master(MASTER, Submit::default());
        let service = ("shuffle".into(), vec![0; crate::limits::MAX_BLOB_BYTES].into());
        submit.master.as_mut().unwrap().launch.services.push(service);
        assert_refused(world.try_submit(ANN, submit), Code::Limit, &["services"]);
    });
}
