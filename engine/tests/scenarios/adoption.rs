//! Containers that an earlier engine granted.

use crate::world::*;
use creel_engine::*;

impl World {
    fn rejoin(
        &mut self,
        node: u32,
        size: Resources,
        apps: &[(AppId, Resources, u32)],
    ) -> Vec<bool> {
        let running = |&(app, size, devices): &(AppId, _, _)| {
            let home = app.index() % self.shards.len();
            Running { app, size, devices, role: Role::Task, tag: 0, home }
        };
        let running: Vec<_> = apps.iter().map(running).collect();
        self.cluster.together(|cluster| {
            cluster.add_node(NodeId(node), RackId(node), size).unwrap();
            cluster.adopt(NodeId(node), &running).iter().map(Result::is_ok).collect()
        })
    }
}

#[test]
fn what_runs_is_booked_before_anything_is_granted_and_ends_like_any_other() {
    on_1_and_4(|shards| {
        let mut world = World::new(shards, 0, 0);
        let (old, new) = (world.app(QueueSpec::default()), world.app(QueueSpec::default()));
        world.ask(new, Ask::new(CORE, 10));
        world.settle();
        world.rejoin(0, cores(4), &[(old, cores(3), 0)]);
        world.rejoin(1, cores(2), &[(old, cores(2), 0), (old, CORE, 0)]);
        world.settle();
        assert_eq!((world.booked(old), world.count(new)), (6.0, 1));

        let large = world.held.iter().position(|grant| grant.size == cores(3)).unwrap();
        world.release(large);
        assert_eq!(world.settle(), [0, 0, 0]);
        world.cluster.remove_node(NodeId(1)).unwrap();
        world.settle();
        assert_eq!((world.booked(old), world.lost.len()), (0.0, 2));
    });
}

#[test]
fn only_hard_limits_wait_for_the_last_adoption() {
    on_1_and_4(|shards| {
        let mut world = World::new(shards, 0, 0);
        let limited = || QueueSpec { maximum: at_most(3), ..QueueSpec::default() };
        let early = world.app(limited());
        world.cluster.await_adoptions(true);
        let (late, free) = (world.app(limited()), world.app(QueueSpec::default()));
        world.rejoin(0, cores(16), &[]);
        [early, late, free].into_iter().for_each(|app| _ = world.ask(app, Ask::new(CORE, 4)));
        world.settle();
        assert_eq!([early, late, free].map(|app| world.count(app)), [0, 0, 4]);

        world.rejoin(1, cores(16), &[(early, cores(2), 0), (late, cores(4), 0)]);
        world.cluster.await_adoptions(false);
        world.settle();
        assert_eq!([early, late].map(|app| world.booked(app)), [3.0, 4.0]);
    });
}

#[test]
fn gpus_stay_with_their_containers_and_impossible_ones_are_refused() {
    let config = Config { resources: 3, gpu: Some(2), ..Config::default() };
    let mut world = World::with(config, 0, 0);
    let app = world.app(QueueSpec::default());
    let with_gpus = |mut size: Resources, gpus| {
        size.0[2] = gpus;
        size
    };
    let one = with_gpus(CORE, DEVICE);
    let claimed = [(app, one, 0b01), (app, one, 0b01), (app, one, 0), (app, cores(0), 0)];
    let adopted = world.rejoin(0, with_gpus(cores(8), 2 * DEVICE), &claimed);
    assert_eq!(adopted, [true, false, false, false]);
    world.settle();
    world.ask(app, Ask::new(one, 2));
    world.settle();
    assert_eq!(Vec::from_iter(world.held.iter().map(|grant| grant.devices)), [0b01, 0b10]);
}
