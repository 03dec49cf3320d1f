//! Growing and shrinking a container.

use super::labels::{gpu_node, gpus, labelled, with_gpus};
use super::*;
use creel_wire::allocate::Grant;
use creel_wire::client::NodeState;
use creel_wire::master::Resize;

const DOUBLE: Size = Size::new(2048, 2000);

fn call(app: u32, grant: &Grant, size: Size) -> Resize {
    Resize { session: app, container: grant.container_number(), size }
}

impl World {
    /// Asks for a size, and gives the outcome if there is one yet.
    fn resize(&mut self, app: u32, grant: &Grant, size: Size) -> Option<Result<Size, Error>> {
        self.call(app, call(app, grant, size)).unwrap();
        self.outcome(app)
    }

    fn outcome(&mut self, app: u32) -> Option<Result<Size, Error>> {
        match self.master(app).notices.pop()? {
            SessionEvent::Resized(_, size) => Some(size),
            other => panic!("{other:?}"),
        }
    }

    /// An application of `count` tasks, and its first, which has started.
    fn started(&mut self, count: u32) -> (u32, Grant) {
        let app = self.run(ANN, "default", tasks(count));
        let grant = self.master(app).held[0];
        self.start(app, &grant);
        (app, grant)
    }

    /// Has a master release another container on the same node.
    fn release_beside(&mut self, app: u32, grant: &Grant) {
        let master = self.master(app);
        let beside = master
            .held
            .iter()
            .find(|other| other.node == grant.node && other.container != grant.container);
        master.session.release(beside.unwrap().container_number());
    }

    fn used(&mut self) -> [u64; 2] {
        *self.queue("root").used.first_chunk().unwrap()
    }
}

#[test]
fn a_container_grows_shrinks_or_does_both_and_its_agent_is_told() {
    on_clusters(config(), |world| {
        let (app, grant) = world.started(1);
        for size in [DOUBLE, Size::new(512, 500), Size::new(4096, 100), Size::new(4096, 100)] {
            assert_eq!(world.resize(app, &grant, size), Some(Ok(size)));
            assert_eq!(world.used(), [size.memory_mib(), size.millicores()].map(u64::from));
            let told = world.orders.pop();
            assert!(
                matches!(told, Some(Order::ResizeContainer(id, new)) if new == size && id.number == grant.container_number())
            );
        }
        assert_eq!(world.report(app).containers, 1);
        world.release(app, 1);
        assert_eq!(world.used(), [0, 0]);
    });
}

#[test]
fn growth_waits_for_the_start_and_then_for_room_ahead_of_the_backlog() {
    on_clusters(config(), |world| {
        let app = world.run(ANN, "default", tasks(20));
        let grant = world.master(app).held[0];
        assert_eq!(world.resize(app, &grant, Size::new(1, 1)), None);
        assert_eq!(world.resize(app, &grant, DOUBLE), None);
        world.start(app, &grant);
        assert_eq!(world.outcome(app), None);
        assert_says(&world.why(app).details[0], &["to grow by 1 GiB, 1 core"]);
        world.release_beside(app, &grant);
        world.settle();
        assert_eq!((world.outcome(app), world.held(app)), (Some(Ok(DOUBLE)), 15));
    });
}

#[test]
fn a_size_that_cannot_be_is_refused_and_the_old_one_stays() {
    let default = QueueConfig {
        max_container: Some(Quota::Amounts([Some(6000), None, None, None, None, None, None, None])),
        ..queue("default")
    };
    on_empty_clusters(with_gpus(with_queues([default])), |world| {
        world.join(gpu_node("gpu", "T4"));
        world.join(Join { capacity: Size::new(8192, 9000), ..labelled("large", "big") });
        let app = world.run(ANN, "default", Request::new(gpus(500)));
        let grant = world.master(app).held[0];
        world.start(app, &grant);
        let size = |memory_mib, millicores| Size([memory_mib, millicores, 500, 0, 0, 0, 0, 0]);
        for (size, cause) in [
            (gpus(1000), "GPUs cannot change"),
            (size(7000, 1), "max_container"),
            (size(64, 5000), "has 4 cores"),
            (Size([64, 10, 500, 1, 0, 0, 0, 0]), "does not name"),
        ] {
            assert_refused(world.resize(app, &grant, size).unwrap(), Code::Invalid, &[cause]);
        }
        assert_eq!(world.used(), [64, 10]);
        assert_eq!(world.resize(app, &grant, size(128, 20)), Some(Ok(size(128, 20))));
        assert_eq!(world.queue("root").used[..3], [128, 20, 500]);
        let other = world.submit(BOB, to("default"));
        assert_refused(
            world.call(other, call(other, &grant, TASK)),
            Code::NotFound,
            &["container"],
        );
    });
}

#[test]
fn nothing_leaks_whenever_and_however_a_growing_container_goes() {
    type Ending = fn(&mut World, u32, &Grant);
    let endings: [(Ending, u64); 4] = [
        (|world, app, grant| world.master(app).session.release(grant.container_number()), 14),
        (|world, app, grant| drop(world.master(app).session.call(call(app, grant, TASK))), 15),
        (
            |world, app, _| {
                drop(
                    world
                        .central
                        .kill(&user(ROOT), &creel_wire::client::Kill::new(app.to_string())),
                )
            },
            0,
        ),
        (|world, _, grant| world.central.remove_node(grant.node_id(), NodeState::Lost), 12),
    ];
    for ((ending, cores), turns) in
        endings.into_iter().flat_map(|ending| (0..6).map(move |turns| (ending, turns)))
    {
        on_clusters(config(), |world| {
            let app = world.run(ANN, "default", tasks(16));
            // On a node that another shard than its desk's owns.
            let grant = *world.master(app).held.iter().find(|grant| grant.node.get() == 3).unwrap();
            world.start(app, &grant);
            assert_eq!(world.resize(app, &grant, DOUBLE), None);
            world.release_beside(app, &grant);
            (0..turns).for_each(|_| _ = world.turn());
            ending(world, app, &grant);
            world.settle();
            assert_eq!(world.used(), [cores * 1024, cores * 1000], "after {turns} turns");
            assert_eq!(world.why(app).reason, Reason::NotWaiting);
        });
    }
}
