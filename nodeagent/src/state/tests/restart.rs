//! A new agent takes up from the last one's records.

use super::membership::running_one;
use super::*;
use creel_wire::Usage;
use creel_wire::node::{ForgetTasks, GetServices, WatchTasks};

/// Runs a test twice: from the records of each turn, and from a snapshot.
pub fn both_ways(test: impl Fn(&dyn Fn(&mut Rig, &[u64]) -> Join)) {
    for from_snapshot in [false, true] {
        test(&|rig, adopted| {
            let records =
                if from_snapshot { rig.node.snapshot() } else { std::mem::take(&mut rig.journal) };
            let mut bytes = Vec::new();
            frame::write_cbor(&mut bytes, &records);
            rig.node = Node::new(rig.node.config.clone(), rig.node.identity.clone(), rig.now);
            let adopted = Vec::from_iter(adopted.iter().map(|&counter| id(counter)));
            rig.node.recover(frame::read_cbor(&bytes).unwrap(), &adopted, rig.now);
            (rig.launched, rig.stopped, rig.enrolled) = Default::default();
            rig.join(APP.cluster, true)
        });
    }
}

#[test]
fn an_adopted_container_keeps_its_room_its_key_and_its_token() {
    both_ways(|restart| {
        let (mut rig, _) = running_one();
        assert_eq!(restart(&mut rig, &[2]).containers[0].container, id(2));
        let master = rig.master(1);
        assert_eq!(code(rig.start(master, 3, Some(0))), Code::Invalid);
        assert_eq!(code(rig.start(master, 2, Some(1))), Code::Unauthenticated);
        [3, 4].into_iter().for_each(|counter| rig.start(master, counter, None).unwrap());
        assert_eq!(rig.launched, [3]);
        rig.exit(2, Cause::Exited, 7);
        assert_eq!(rig.launched, [3, 4]);
        assert!(rig.heard().contains(&Heard::Ended(2, Cause::Exited, 7)));
    });
}

#[test]
fn what_has_no_keeper_is_lost_and_what_has_no_record_is_stopped() {
    both_ways(|restart| {
        let (mut rig, master) = running_one();
        [3, 4].into_iter().for_each(|counter| rig.start(master, counter, None).unwrap());
        restart(&mut rig, &[2, 9]);
        let lost = |counter| Heard::Ended(counter, Cause::NodeLost, Exit::NO_CODE);
        assert_eq!(rig.heard(), [Heard::Started(2), lost(3), lost(4)]);
        assert_eq!((rig.launched, rig.stopped), (vec![], vec![9]));
    });
}

#[test]
fn outcomes_stops_and_the_fence_hold() {
    both_ways(|restart| {
        let (mut rig, master) = running_one();
        for (counter, code) in [(3, 5), (4, 6)] {
            rig.start(master, counter, Some(counter)).unwrap();
            rig.exit(counter, Cause::Exited, code);
        }
        let second = rig.master(2);
        rig.call(second, ForgetTasks { tasks: vec![key(3)] }).unwrap();
        rig.order(vec![Order::Kill(id(2), Cause::Preempted)]);

        restart(&mut rig, &[2]);
        assert_eq!((code(rig.hello(1, UID)), &rig.stopped[..]), (Code::Shutdown, &[2][..]));
        rig.exit(2, Cause::Stopped, 143);
        assert!(rig.heard().contains(&Heard::Ended(4, Cause::Exited, 6)));
        let second = rig.master(2);
        let tasks = rig.call(second, WatchTasks {}).unwrap();
        let exits = tasks.into_iter().map(|task| task.exit.map(|exit| (exit.cause, exit.code)));
        assert_eq!(
            Vec::from_iter(exits),
            [Some((Cause::Preempted, 143)), Some((Cause::Exited, 6))]
        );
    });
}

#[test]
fn usage_is_counted_once() {
    both_ways(|restart| {
        let (mut rig, master) = running_one();
        rig.start(master, 3, None).unwrap();
        rig.node.handle_usage(id(2), Usage { peak_bytes: 9, cpu_micros: 100 });
        rig.node.handle_usage(id(3), Usage { peak_bytes: 5, cpu_micros: 10 });
        rig.exit(3, Cause::Exited, 0);
        restart(&mut rig, &[2]);
        rig.node.handle_usage(id(2), Usage { peak_bytes: 7, cpu_micros: 300 });
        rig.turn();
        rig.heard();
        assert_eq!(rig.usage, Some((9, 310)));
    });
}

#[test]
fn a_service_hears_of_an_application_once_and_again_after_a_restart() {
    both_ways(|restart| {
        let mut rig = Rig::new();
        let master = rig.master(1);
        assert_eq!(
            rig.call(master, GetServices {}).unwrap(),
            [("shuffle".into(), vec![80].into())]
        );
        let mut start = |counter, service: &str| {
            let launch =
                Launch { services: vec![(service.into(), vec![1].into())], ..Launch::default() };
            let containers =
                vec![Start { grant: rig.grant(counter, CORE), task: None, env: vec![] }];
            rig.call(master, StartContainers { launch, containers }).unwrap().remove(0)
        };
        assert_eq!((start(2, "shuffle"), start(3, "shuffle")), (Ok(()), Ok(())));
        assert_eq!(code(start(4, "other")), Code::NotFound);
        assert_eq!(rig.enrolled, [[1]]);
        restart(&mut rig, &[]);
        assert_eq!(rig.enrolled, [[1]]);
    });
}

#[test]
fn restarts_do_not_prolong_forgotten_applications_which_leave_no_room_behind() {
    both_ways(|restart| {
        let (mut rig, _) = running_one();
        rig.exit(2, Cause::Exited, 0);
        let forget = |number| Order::ForgetApp(AppId { number, ..APP });
        rig.order(Vec::from_iter((APP.number..1000).map(forget)));
        rig.live(40);
        // The rig reads no acknowledgement, and would give its orders again.
        rig.channel = Channel::new(NODE.0);
        restart(&mut rig, &[]);
        assert!(rig.node.apps[&APP].standing.finished);
        rig.live(21);
        assert!(rig.node.apps.is_empty());
        assert!(rig.node.apps.capacity() < 16 && rig.node.lapses.capacity() < 16);
    });
}

#[test]
fn a_fence_lasts_an_hour_from_its_last_caller_whatever_the_restarts() {
    both_ways(|restart| {
        let mut rig = Rig::new();
        let master = rig.master(2);
        rig.hang_up(master);
        rig.live(3000);
        // This caller leaves only with the restart.
        rig.master(2);
        rig.live(1000);
        let end = rig.now.unix + 3600;
        restart(&mut rig, &[]);
        rig.live(3000);
        restart(&mut rig, &[]);
        rig.live(end - 1 - rig.now.unix);
        assert_eq!(rig.node.apps[&APP].standing.attempt, 2);
        rig.live(1);
        assert!(rig.node.apps.is_empty());
    });
}

#[test]
fn a_late_reader_does_not_revive_a_forgotten_applications_containers() {
    both_ways(|restart| {
        let (mut rig, _) = running_one();
        rig.order(vec![Order::ForgetApp(APP)]);
        rig.exit(2, Cause::Stopped, 143);
        rig.live(61);
        let reader = rig.master(0);
        rig.hang_up(reader);
        rig.channel = Channel::new(NODE.0);
        let owed = rig.node.reports.ends().count();
        restart(&mut rig, &[]);
        assert!(rig.node.apps[&APP].containers.is_empty());
        assert!(rig.node.reports.ends().count() <= owed);
    });
}
