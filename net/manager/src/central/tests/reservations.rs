//! Ids that are given out before their submissions.

use super::*;
use crate::limits::MAX_USER_RESERVED;

fn reserve(world: &mut World, uid: u32) -> AppId {
    let reserved = world.central.reserve(&user(uid), world.now).unwrap();
    assert_eq!(reserved.maximum, node("any").capacity);
    reserved.app
}

fn under(app: AppId) -> Submit {
    with_master(TASK, Submit { app: Some(app), ..Submit::default() })
}

#[test]
fn an_id_is_its_users_alone_and_is_never_given_again() {
    on_clusters(config(), |world| {
        let (first, second) = (reserve(world, ANN), reserve(world, ANN));
        world.settle();
        world.restart();
        assert_eq!(world.submit(BOB, Submit::default()), 3);
        assert_refused(world.central.find_app(&user(ANN), "1"), Code::NotFound, &["not been sub"]);
        assert_refused(world.try_submit(BOB, under(second)), Code::Denied, &["_0002 is"]);
        for id in [AppId { number: 4, ..first }, AppId { cluster: 1, ..first }] {
            assert_refused(world.try_submit(ANN, under(id)), Code::Invalid, &["not reserved"]);
        }
        assert_eq!([second, first].map(|id| world.submit(ANN, under(id))), [2, 1]);
        world.restart();
        assert_eq!(reserve(world, BOB).number, 4);
        assert_eq!(Vec::from_iter(world.central.apps.reserved.table.keys()), [&4]);
        assert_refused(world.try_submit(BOB, under(second)), Code::Denied, &["_0002 is"]);
    });
}

#[test]
fn a_repeated_submit_starts_nothing_even_once_the_first_is_forgotten() {
    on_clusters(Config { max_finished_apps: 1, ..config() }, |world| {
        let id = reserve(world, ANN);
        let app = world.submit(ANN, under(id));
        let repeat = |world: &mut World| world.central.submit(&user(ANN), under(id), world.now);
        assert_eq!(repeat(world).unwrap().app, id);
        world.settle();
        assert_eq!(world.report(app).containers, 1);
        world.kill(app);
        assert_eq!(repeat(world).unwrap().app, id);
        let other = world.submit(ANN, Submit::default());
        world.kill(other);
        assert_refused(repeat(world), Code::Invalid, &["no longer"]);
        assert!(!world.central.has_unfinished_apps());
    });
}

#[test]
fn a_refused_submit_keeps_its_id_and_too_many_ids_cost_only_their_user() {
    on_clusters(config(), |world| {
        let (bobs, oldest) = (reserve(world, BOB), reserve(world, ANN));
        let astray = Submit { queue: Some("nowhere".into()), ..under(bobs) };
        assert_refused(world.try_submit(BOB, astray), Code::NotFound, &["nowhere"]);
        let later = Vec::from_iter((0..MAX_USER_RESERVED).map(|_| reserve(world, ANN)));
        world.settle();
        world.restart();
        assert_refused(world.try_submit(ANN, under(oldest)), Code::Invalid, &["no longer"]);
        assert_eq!(world.submit(ANN, under(later[0])), later[0].number);
        assert_eq!(world.submit(BOB, under(bobs)), bobs.number);
    });
}
