//! Taking room back for a queue that is below its guarantee.

use super::*;

fn guaranteed(fraction: f64) -> Config {
    let owner =
        QueueConfig { guarantee: Guarantee::Fixed(Quota::Fraction(fraction)), ..queue("owner") };
    with_queues([owner, queue("guest")])
}

impl World {
    /// The containers that a master has been warned of, and those that were then spared.
    fn warnings(&mut self, app: u32) -> [Vec<ContainerNumber>; 2] {
        let [mut warned, mut spared] = [Vec::new(), Vec::new()];
        for notice in &self.master(app).notices {
            match notice {
                SessionEvent::Preempting(containers, time) if *time == 15 * SECOND => {
                    warned.extend(containers)
                }
                SessionEvent::Spared(containers) => spared.extend(containers),
                other => panic!("{other:?}"),
            }
        }
        warned.sort_unstable();
        spared.sort_unstable();
        [warned, spared]
    }
}

#[test]
fn the_warned_containers_are_stopped_when_their_notice_is_over_and_no_others() {
    on_clusters(guaranteed(0.25), |world| {
        let guest = world.run(BOB, "guest", tasks(16));
        for grant in world.master(guest).held.clone().iter().step_by(2) {
            world.start(guest, grant);
        }
        let owner = world.run(ANN, "owner", tasks(4));
        world.pass(10 * SECOND);
        let [warned, _] = world.warnings(guest);
        assert_eq!((warned.len(), world.held(guest), world.held(owner)), (4, 16, 0));
        world.assert_waits(
            owner,
            Reason::Preempting,
            &["below its guarantee", "preemption_notice", "15s"],
        );

        world.pass(60 * SECOND);
        assert_eq!((world.held(guest), world.held(owner)), (12, 4));
        let guest = world.master(guest);
        assert_eq!(guest.ended, [Cause::Preempted; 4]);
        assert!(guest.held.iter().all(|grant| !warned.contains(&grant.container_number())));
    });
}

#[test]
fn containers_are_spared_once_their_room_is_not_wanted() {
    on_clusters(guaranteed(0.25), |world| {
        let guest = world.run(BOB, "guest", tasks(16));
        let owner = world.run(ANN, "owner", tasks(2));
        world.pass(5 * SECOND);
        world.kill(owner);
        world.pass(60 * SECOND);
        let [warned, spared] = world.warnings(guest);
        assert_eq!((warned.len(), &spared, world.held(guest)), (2, &warned, 16));
    });
}

#[test]
fn with_preemption_off_a_guarantee_waits_for_room() {
    on_clusters(Config { preemption: false, ..guaranteed(0.25) }, |world| {
        let guest = world.run(BOB, "guest", tasks(16));
        world.run(ANN, "owner", tasks(2));
        world.pass(60 * SECOND);
        assert_eq!((world.held(guest), world.warnings(guest)), (16, Default::default()));
    });
}

#[test]
fn a_master_goes_last_and_loses_no_attempt() {
    on_empty_clusters(guaranteed(1.0), |world| {
        world.join(node("only"));
        let mut submit = with_master(TASK, to("guest"));
        submit.master.as_mut().unwrap().max_attempts = Some(1);
        let guest = world.submit(BOB, submit);
        world.ask(guest, tasks(3));
        let owner = world.run(ANN, "owner", tasks(3));
        world.pass(60 * SECOND);
        assert_eq!((world.held(owner), world.report(guest).attempts.len()), (3, 1));

        world.ask(owner, tasks(1));
        world.pass(60 * SECOND);
        assert_eq!(world.held(owner), 4);
        world.kill(owner);
        let report = world.report(guest);
        assert_eq!((report.state, report.attempts.len()), (AppState::Running, 2));
        assert_eq!(report.attempts[0].diagnostics, "the master was preempted");
    });
}

#[test]
fn a_guest_that_needs_the_whole_node_does_not_keep_the_owners_master_at_the_gate() {
    on_empty_clusters(guaranteed(0.5), |world| {
        world.join(node("only"));
        let [guest, owner] =
            [(BOB, "guest", 8160), (ANN, "owner", 1024)].map(|(uid, queue, memory_mib)| {
                let size = Size::new(memory_mib, 1000);
                let app = world.submit(
                    uid,
                    with_master(Size::new(32, 0), Submit { will_ask: vec![size], ..to(queue) }),
                );
                world.pass(60 * SECOND);
                world.ask(app, Request::new(size));
                app
            });
        assert_eq!(
            (world.held(owner), &world.master(guest).ended[..]),
            (1, &[Cause::Preempted][..])
        );
    });
}
