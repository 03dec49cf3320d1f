//! Labels, GPUs and their models.

use super::*;
use creel_client::{GpuModels, Label};
use creel_wire::client::NodeState;
use creel_wire::master::Resolve;

pub fn with_gpus(config: Config) -> Config {
    Config { resources: vec!["gpu".into()], ..config }
}

pub fn gpus(thousandths: u32) -> Size {
    Size([64, 10, thousandths, 0, 0, 0, 0, 0])
}

pub fn gpu_node(name: &str, model: &str) -> Join {
    Join {
        capacity: Size([8192, 4000, 2000, 0, 0, 0, 0, 0]),
        gpu_model: Some(model.into()),
        ..node(name)
    }
}

pub fn labelled(name: &str, label: &str) -> Join {
    Join { label: Some(label.into()), ..node(name) }
}

impl World {
    fn nodes_of(&mut self, app: u32) -> Vec<u32> {
        self.master(app).held.iter().map(|grant| grant.node.get()).collect()
    }

    fn label(&mut self, app: u32, name: &str) -> Result<Label, Error> {
        let call = Resolve { session: app, labels: vec![name.into()], ..Resolve::default() };
        Ok(Label(self.call(app, call)?.labels[0]))
    }
}

#[test]
fn a_refusal_names_the_label_whose_nodes_would_do() {
    on_clusters(with_gpus(config()), |world| {
        world.join(Join { label: Some("accel".into()), ..gpu_node("g", "A100") });
        let app = world.submit(ANN, to("default"));
        let refusal = world.refusal(app, Request::new(gpus(1000)));
        assert_says(&refusal, &["no label has 0 gpu; one with label accel is large enough"]);
        assert!(world.refusal(app, Request::new(gpus(3000))).ends_with("has 0 gpu"));
    });
}

#[test]
fn a_label_keeps_its_nodes_unless_it_is_shared() {
    for (shared, unlabelled) in [(vec![], 16), (vec!["ssd".to_string()], 18)] {
        on_clusters(Config { shared_labels: shared, ..config() }, |world| {
            world.join(labelled("fast", "ssd"));
            let submit = Submit { label: Some("ssd".into()), ..to("default") };
            let app = world.submit(ANN, with_master(Size::new(32, 0), submit));
            world.ask(app, tasks(2));
            assert_eq!(world.nodes_of(app), [4, 4]);
            assert_eq!(world.report(app).attempts[0].node.as_deref(), Some("fast"));
            let other = world.run(BOB, "default", tasks(30));
            assert_eq!(world.held(other), unlabelled);
        });
    }
}

#[test]
fn a_queue_has_a_default_label_and_only_its_own_labels() {
    let (labels, default_label) = (Some(vec!["ssd".into()]), Some("ssd".into()));
    on_clusters(with_queues([QueueConfig { labels, default_label, ..queue("io") }]), |world| {
        world.join(labelled("fast", "ssd"));
        world.join(labelled("large", "big"));
        let app = world.run(ANN, "io", tasks(1));
        world.ask(app, tasks(1).label(Label::NONE));
        let ssd = world.label(app, "ssd").unwrap();
        world.ask(app, tasks(1).label(ssd));
        assert!(matches!(world.nodes_of(app)[..], [4, 0..4, 4]));

        let parts = ["root.io may not use the label \"big\""];
        assert_refused(world.label(app, "big"), Code::Denied, &parts);
        assert_says(&world.refusal(app, tasks(1).label(Label(2))), &parts);
        assert_says(&world.refusal(app, tasks(1).label(Label(9))), &["no label has the number 9"]);
        let submit = Submit { label: Some("big".into()), ..to("io") };
        assert_refused(world.try_submit(ANN, submit), Code::Denied, &parts);
    });
}

#[test]
fn a_name_that_nobody_has_is_refused_and_one_whose_nodes_are_away_waits() {
    let config = with_queues([QueueConfig {
        labels: Some(vec!["*".into(), "planned".into()]),
        ..queue("q")
    }]);
    on_clusters(with_gpus(config), |world| {
        world.join(labelled("fast", "ssd"));
        world.join(gpu_node("gpu", "A100"));
        let with_label =
            |label: &str| with_master(TASK, Submit { label: Some(label.into()), ..to("q") });
        let with_model = |model: &str| Submit { gpu_models: vec![model.into()], ..to("q") };
        assert_refused(
            world.try_submit(ANN, with_label("sdd")),
            Code::NotFound,
            &["\"sdd\"", "ssd"],
        );
        assert_refused(
            world.try_submit(ANN, with_model("A10")),
            Code::NotFound,
            &["\"A10\"", "A100"],
        );

        [4, 5]
            .into_iter()
            .for_each(|node| world.central.remove_node(NodeId(node), NodeState::Shutdown));
        for label in ["ssd", "ssd", "planned"] {
            let app = world.submit(ANN, with_label(label));
            world.assert_waits(
                app,
                Reason::Label,
                &["4 running nodes", &format!("--label {label}")],
            );
        }
        let app = world.submit(ANN, with_model("A100"));
        world.ask(app, Request::new(gpus(1000)).gpu_models(GpuModels(1 << 1)));
        world.assert_waits(app, Reason::GpuModel, &["1 gpu", "no node has GPU model A100"]);
        world.join(gpu_node("another", "a100"));
        assert_eq!(world.nodes_of(app), [6]);
    });
}

#[test]
fn callers_cannot_use_up_the_numbers_before_nodes_join() {
    on_empty_clusters(with_gpus(config()), |world| {
        let submit = |number| Submit { gpu_models: vec![format!("m{number}")], ..to("default") };
        let taken = (0..40).filter(|&number| world.try_submit(ANN, submit(number)).is_ok());
        assert_eq!(taken.count(), crate::limits::MAX_UNSEEN_NAMES);
        world.join(gpu_node("gpu", "A100"));
    });
}

#[test]
fn tokens_name_the_devices_on_a_node_of_the_model() {
    on_clusters(with_gpus(config()), |world| {
        world.join(gpu_node("old", "T4"));
        world.join(gpu_node("new", "A100"));
        let app = world.submit(ANN, to("default"));
        let call = Resolve { session: app, gpu_models: vec!["A100".into()], ..Resolve::default() };
        let a100 = GpuModels(1 << world.call(app, call).unwrap().gpu_models[0]);
        world.ask(app, Request::new(gpus(600)).count(3).gpu_models(a100));
        world.ask(app, Request::new(gpus(2000)));
        let held = world.master(app).held.clone();
        let placed = held.iter().map(|grant| (grant.node.get(), grant.devices.get()));
        assert_eq!(Vec::from_iter(placed), [(5, 0b01), (5, 0b10), (4, 0b11)]);
        assert!(world.is_startable(app, &held[0]));
        let report = world.central.node_report(NodeId(5), &Default::default());
        assert_eq!((report.label, report.gpu_model.as_deref()), (None, Some("A100")));
    });
}

#[test]
fn gpus_are_whole_on_a_node_and_whole_or_a_fraction_in_a_container() {
    on_empty_clusters(with_gpus(config()), |world| {
        for (amount, shown) in [(1500, "1.5 GPUs"), (33_000, "33 GPUs")] {
            let join = Join { capacity: gpus(amount), ..node("odd") };
            assert_refused(
                world.central.join(join, "/rack", |_| true, world.now),
                Code::Invalid,
                &[shown],
            );
        }
        world.join(gpu_node("gpu", "T4"));
        let announced = Submit { will_ask: vec![gpus(1500)], ..to("default") };
        assert_refused(world.try_submit(ANN, announced), Code::Invalid, &["1.5 GPUs"]);
        let app = world.submit(ANN, to("default"));
        assert_says(&world.refusal(app, Request::new(gpus(1500))), &["a fraction of one"]);
        assert_says(&world.refusal(app, Request::new(gpus(3000))), &["3 gpu", "has 2 gpu"]);
    });
}
