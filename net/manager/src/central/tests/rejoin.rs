//! Agents that restart, and keep their containers.

use super::*;
use creel_wire::admin::ResizeNode;
use creel_wire::agent::Enforcement;

#[test]
fn a_restarted_agent_may_change_everything_but_its_containers() {
    on_clusters(config(), |world| {
        let app = world.run(ANN, "default", tasks(16));
        world.start_all(app);
        let (address, capacity) = (([127, 0, 0, 1], 99).into(), Size::new(8192, 6000));
        let (label, enforcement) = (Some("ssd".into()), Enforcement::CgroupV2);
        let join = Join { address, capacity, label, enforcement, ..node("n1") };
        assert!(world.central.join(join, "/elsewhere", |_| true, world.now).unwrap().resumed);
        world.ask(app, tasks(1));
        let told = world.master(app).nodes.pop().unwrap();
        assert_eq!((told.address, told.incarnation, &*told.rack), (address, 1, "/elsewhere"));
        let report = world.node(1);
        assert_eq!((report.capacity, report.enforcement), (capacity, enforcement));
        assert_eq!((report.used, world.held(app)), (Size::new(4096, 4000), 16));

        let labelled = world.submit(BOB, Submit { label: Some("ssd".into()), ..to("default") });
        world.ask(labelled, tasks(9));
        assert_eq!(world.held_on(labelled, 1), 2);
        world.kill(app);
        assert_eq!((world.held_on(labelled, 1), world.held(labelled)), (6, 6));
    });
}

#[test]
fn a_resize_lasts_until_the_agent_offers_something_new() {
    on_clusters(config(), |world| {
        let [resized, new] = [1000, 2000].map(|millicores| Size::new(8192, millicores));
        let call = ResizeNode { node: "n0".into(), capacity: resized };
        world.central.resize_node(call, world.now).unwrap();
        world.settle();
        world.orders.clear();
        world.join(node("n0"));
        assert!(matches!(world.orders[..], [Order::Resize(size)] if size == resized));
        assert_eq!(world.node(0).capacity, resized);
        world.join(Join { capacity: new, ..node("n0") });
        let app = world.run(ANN, "default", tasks(16));
        assert_eq!((world.node(0).capacity, world.held_on(app, 0)), (new, 2));
    });
}

#[test]
fn gpus_and_masters_stay_booked_when_a_closed_node_changes_its_model() {
    let with_gpus = |mut size: Size, gpus: u32| {
        size.0[2] = gpus * 1000;
        size
    };
    let capacity = with_gpus(node("").capacity, 3);
    let join = |model: &str| Join { capacity, gpu_model: Some(model.into()), ..node("only") };
    for placement in [crate::Placement::First, crate::Placement::Pack] {
        let config = Config { resources: vec!["gpu".into()], placement, ..config() };
        on_empty_clusters(config, |world| {
            world.join(join("A100"));
            let app = world.submit(ANN, with_master(Size::new(32, 0), to("default")));
            world.ask(app, Request::new(with_gpus(TASK, 1)).count(2));
            world.join(Join { problem: Some("hot".into()), ..join("H100") });
            world.ask(app, Request::new(with_gpus(TASK, 1)).count(2));
            assert_eq!(world.held(app), 2);
            world.set_health(0, None);
            let devices = world.master(app).held.iter().map(|grant| grant.devices.get());
            assert_eq!(BTreeSet::from_iter(devices), [1, 2, 4].into());
            world.kill(app);
            assert_eq!(world.node(0).used, Size::default());
        });
    }
}
