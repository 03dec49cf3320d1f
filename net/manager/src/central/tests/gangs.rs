//! Gangs start whole, or are refused with both numbers if they never could.

use super::labels::{gpu_node, gpus, labelled, with_gpus};
use super::*;

#[test]
fn a_gang_that_a_lost_node_leaves_too_large_says_so() {
    on_clusters(config(), |world| {
        let gang = world.submit(ANN, to("default"));
        world.central.remove_node(NodeId(0), creel_wire::client::NodeState::Lost);
        world.ask(gang, tasks(16).gang());
        world.assert_waits(gang, Reason::TooLarge, &["room for 12 of the 16", "more nodes"]);
    });
}

#[test]
fn two_gangs_that_do_not_fit_together_run_in_turn() {
    on_clusters(config(), |world| {
        let apps = [ANN, BOB].map(|uid| world.submit(uid, to("default")));
        for app in apps {
            world.master(app).session.ask(tasks(10).gang());
        }
        world.pass(2 * SECOND);
        let [first, second] = if world.held(1) > 0 { [1, 2] } else { [2, 1] };
        assert_eq!([world.held(first), world.held(second)], [10, 0]);
        world.assert_waits(second, Reason::Gang, &["10 containers", "10 GiB, 10 cores at once"]);
        world.release(first, 3);
        world.pass(2 * SECOND);
        assert_eq!(world.held(second), 0);
        world.release(first, 1);
        world.pass(2 * SECOND);
        assert_eq!(world.held(second), 10);
    });
}

#[test]
fn a_gang_that_can_never_fit_is_refused_at_submit_and_at_the_ask() {
    let half = QueueConfig { maximum: fraction(0.25), ..queue("part") };
    let each = QueueConfig { user_maximum: fraction(0.125), ..queue("each") };
    on_clusters(with_gpus(with_queues([queue("all"), half, each])), |world| {
        world.join(labelled("fast", "ssd"));
        world.join(gpu_node("gpu", "T4"));
        for (queue, label, size, most, numbers) in [
            (
                "all",
                None,
                Size::new(1, 3000),
                5,
                "6 containers of 1 MiB, 3 cores at once, but the nodes with no label have room for 5",
            ),
            ("all", Some("ssd"), TASK, 4, "nodes with label ssd have room for 4"),
            ("all", None, gpus(400), 4, "have room for 4"),
            (
                "part",
                None,
                TASK,
                6,
                "needs 7 GiB, 7 cores, but the maximum of queue root.part is 6 cores",
            ),
            ("each", None, TASK, 3, "a user's maximum in queue root.each is 3 cores"),
        ] {
            let label = label.map(String::from);
            let submit =
                |gang| Submit { gang, will_ask: vec![size], label: label.clone(), ..to(queue) };
            assert_refused(world.try_submit(ANN, submit(most + 1)), Code::Invalid, &[numbers]);
            let app = world.submit(ANN, submit(most));
            let gang = |count| Request::new(size).count(count).gang();
            assert_says(&world.refusal(app, gang(most + 1)), &[numbers]);
            world.ask(app, gang(most));
            world.pass(2 * SECOND);
            assert_eq!(world.held(app), most as usize, "{numbers}");
            world.kill(app);
        }
    });
}

#[test]
fn the_masters_own_room_counts() {
    on_clusters(config(), |world| {
        let submit =
            |gang| with_master(TASK, Submit { gang, will_ask: vec![TASK], ..to("default") });
        let parts = ["16 containers", "room for 15 beside its master"];
        assert_refused(world.try_submit(ANN, submit(16)), Code::Invalid, &parts);
        assert_refused(world.try_submit(ANN, submit(u32::MAX)), Code::Invalid, &["room for 15"]);
        let app = world.submit(ANN, submit(15));
        assert_says(&world.refusal(app, tasks(16).gang()), &parts);
    });
}

#[test]
fn a_gang_that_ends_while_it_gathers_keeps_nothing() {
    on_clusters(config(), |world| {
        let small = world.run(ANN, "default", tasks(10));
        let gang = world.run(BOB, "default", tasks(10).gang());
        world.pass(2 * SECOND);
        world.kill(gang);
        world.ask(small, tasks(6));
        assert_eq!(world.held(small), 16);
    });
}
