//! Admission, endings and task keys.

use super::*;
use crate::state::calls::MAX_TASKS;
use creel_wire::node::{ForgetTasks, GetContainers, NodeNotice, StopContainers, WatchTasks};

#[test]
fn a_start_waits_for_room_that_a_dying_container_holds() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    (2..4).for_each(|counter| rig.start(master, counter, None).unwrap());
    rig.order(vec![Order::Kill(id(2), Cause::Released)]);
    rig.start(master, 4, None).unwrap();
    rig.start_grant(master, rig.grant(5, Size::new(32, 0)), None).unwrap();
    assert_eq!((&rig.stopped[..], &rig.launched[..]), (&[2][..], &[2, 3, 5][..]));
    rig.heard();
    rig.exit(2, Cause::Stopped, 143);
    assert_eq!(rig.heard(), [Heard::Ended(2, Cause::Released, 143)]);
    assert_eq!(rig.launched, [2, 3, 5, 4]);
}

#[test]
fn a_start_waits_for_its_own_gpu_though_another_is_free() {
    let mut rig = Rig::unjoined(|config| config.set_gpus(2000));
    rig.join(APP.cluster, false);
    let master = rig.master(1);
    for (counter, thousandths) in [(2, 600), (3, 400), (4, 500)] {
        let size = Size([10, 0, 0, thousandths, 0, 0, 0, 0]);
        let mut grant = Grant { devices: 0b10.into(), ..rig.grant(counter, size) };
        KEY.sign_grant(grantee(APP.number, UID), &mut grant);
        rig.start_grant(master, grant, None).unwrap();
    }
    rig.exit(3, Cause::Exited, 0);
    assert_eq!(rig.launched, [2, 3]);
    rig.exit(2, Cause::Exited, 0);
    assert_eq!(rig.launched, [2, 3, 4]);
}

#[test]
fn a_resized_container_holds_its_new_size() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    rig.start(master, 2, None).unwrap();
    rig.order(vec![Order::ResizeContainer(id(2), Size::new(100, 2000))]);
    (3..5).for_each(|counter| rig.start(master, counter, None).unwrap());
    assert_eq!(rig.launched, [2]);
    rig.order(vec![Order::ResizeContainer(id(2), Size::new(100, 500))]);
    assert_eq!(rig.launched, [2, 3]);
    rig.exit(2, Cause::Exited, 0);
    assert_eq!(rig.launched, [2, 3, 4]);
}

#[test]
fn a_waiting_container_that_is_stopped_never_runs() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    (2..5).for_each(|counter| rig.start(master, counter, None).unwrap());
    rig.heard();
    let containers = vec![id(4).number, id(9).number];
    let mut results = rig.call(master, StopContainers { containers }).unwrap();
    assert_eq!((code(results.remove(1)), results.remove(0)), (Code::NotFound, Ok(())));
    assert_eq!(rig.heard(), [Heard::Ended(4, Cause::Stopped, Exit::NO_CODE)]);
    rig.exit(2, Cause::Exited, 0);
    assert_eq!(rig.launched, [2, 3]);
}

#[test]
fn a_program_that_ends_before_its_kill_arrives_has_exited() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    rig.start(master, 2, None).unwrap();
    rig.order(vec![Order::Kill(id(2), Cause::Released)]);
    rig.exit(2, Cause::Exited, 0);
    assert_eq!(rig.heard(), [Heard::Started(2), Heard::Ended(2, Cause::Exited, 0)]);
    let status = rig.call(master, GetContainers { containers: vec![id(2).number] }).unwrap();
    assert_eq!(status[0].as_ref().unwrap().exit.as_ref().unwrap().cause, Cause::Exited);
}

#[test]
fn a_shrunken_node_keeps_what_runs_and_drops_what_can_never_fit() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    rig.start(master, 2, None).unwrap();
    rig.start_grant(master, rig.grant(3, Size::new(100, 2000)), None).unwrap();
    rig.heard();
    rig.order(vec![Order::Resize(Size::new(1000, 500))]);
    assert_eq!(rig.heard(), [Heard::Ended(3, Cause::NodeLost, Exit::NO_CODE)]);
    let refusal = rig.start(master, 4, None).unwrap_err().message;
    assert_eq!(refusal, "it needs 100 MiB, 1 core, and node n now has 1000 MiB, 0.5 cores");
    rig.start_grant(master, rig.grant(5, Size::new(32, 0)), None).unwrap();
    assert_eq!((rig.launched, rig.stopped), (vec![2, 5], vec![]));
}

#[test]
fn a_task_runs_once_across_attempts_until_it_is_forgotten() {
    let mut rig = Rig::new();
    let first = rig.master(1);
    (0..2).for_each(|task| rig.start(first, 2 + task, Some(task)).unwrap());
    rig.exit(2, Cause::Exited, 7);
    rig.live(100);

    let second = rig.master(2);
    let tasks = rig.call(second, WatchTasks {}).unwrap();
    let tasks: Vec<_> = tasks.into_iter().map(|t| (t.task, t.exit.map(|exit| exit.code))).collect();
    assert_eq!(tasks, [(Some(key(0)), Some(7)), (Some(key(1)), None)]);
    assert_eq!(code(rig.start(second, 4, Some(0))), Code::Invalid);
    rig.call(second, ForgetTasks { tasks: vec![key(0), key(1)] }).unwrap();
    assert_eq!(code(rig.start(second, 4, Some(1))), Code::Invalid);
    assert_eq!(rig.start(second, 4, Some(0)), Ok(()));

    rig.exit(3, Cause::Exited, 0);
    let notice = frame::read_cbor(&rig.frame(second).unwrap().body).unwrap();
    assert!(matches!(notice, NodeNotice::Ended(tasks) if tasks[0].task == Some(key(1))));
    assert!(rig.frame(first).is_none() && rig.frame(second).is_none());
}

#[test]
fn remembered_tasks_are_bounded() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    let tasks = &mut rig.node.apps.get_mut(&APP).unwrap().tasks;
    tasks.extend((1..MAX_TASKS as u64).map(|index| (key(index), id(99).number)));
    assert_eq!(rig.start(master, 2, Some(0)), Ok(()));
    assert_eq!(code(rig.start(master, 3, Some(u64::MAX))), Code::Limit);
}

#[test]
fn a_revoked_grant_is_reported_as_ended_once_it_can_have_no_process() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    rig.start(master, 2, None).unwrap();
    rig.order(Vec::from([2, 3].map(|counter| Order::Revoke(id(counter), Cause::Cancelled))));
    assert_eq!(code(rig.start(master, 3, None)), Code::Shutdown);
    assert_eq!(rig.heard(), [Heard::Started(2), Heard::Ended(3, Cause::Cancelled, Exit::NO_CODE)]);
    rig.exit(2, Cause::Stopped, 143);
    assert_eq!(rig.heard(), [Heard::Ended(2, Cause::Cancelled, 143)]);
}

#[test]
fn an_application_that_is_forgotten_leaves_nothing() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    rig.start(master, 2, Some(0)).unwrap();
    rig.order(vec![Order::FinishApp(APP)]);
    assert_eq!(code(rig.start(master, 3, None)), Code::Shutdown);
    rig.order(vec![Order::ForgetApp(APP)]);
    assert_eq!((&rig.stopped[..], &rig.deleted[..]), (&[2][..], &[][..]));
    rig.exit(2, Cause::Stopped, 143);
    assert_eq!(rig.heard(), [Heard::Started(2), Heard::Ended(2, Cause::AppEnded, 143)]);
    assert_eq!(rig.deleted, [APP]);
    rig.live(61);
    assert!(rig.node.apps.is_empty() && rig.node.peers.is_empty() && rig.node.lapses.is_empty());
    assert_eq!(rig.node.used, Size::default());
}

#[test]
fn a_caller_that_comes_and_goes_is_remembered_once() {
    let mut rig = Rig::new();
    for _ in 0..100 {
        rig.live(1);
        let master = rig.master(1);
        rig.hang_up(master);
    }
    assert_eq!(rig.node.lapses.len(), 1);
    rig.live(3599);
    assert_eq!((rig.node.apps.len(), rig.node.lapses.len()), (1, 1));
    rig.live(1);
    assert!(rig.node.apps.is_empty() && rig.node.lapses.is_empty());
}
