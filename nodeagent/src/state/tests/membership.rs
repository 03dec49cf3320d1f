//! Joining, losing the manager, and leaving.

use super::*;
use creel_wire::agent::Leave;

pub fn running_one() -> (Rig, ConnId) {
    let mut rig = Rig::new();
    let master = rig.master(1);
    rig.start(master, 2, Some(0)).unwrap();
    assert_eq!(rig.heard(), [Heard::Started(2)]);
    (rig, master)
}

#[test]
fn named_resources_take_the_managers_order() {
    let mut rig = Rig::unjoined(|config| config.resources = vec![("gpu".into(), 2)]);
    assert_eq!(rig.join(APP.cluster, false).capacity, Size([1000, 2000, 0, 2, 0, 0, 0, 0]));

    let mut rig = Rig::unjoined(|config| config.resources = vec![("fpga".into(), 2)]);
    assert!(rig.welcome(APP.cluster).is_none());
    assert!(rig.node.take_outcome().unwrap().unwrap_err().to_string().contains("fpga"));
}

#[test]
fn a_refusal_ends_the_agent_unless_it_is_for_now() {
    for (code, ends) in [(Code::Invalid, true), (Code::Unavailable, false)] {
        let mut rig = Rig::unjoined(|_| {});
        rig.welcome(APP.cluster).unwrap();
        let refusal = creel_wire::Error::new(code, "the name is taken");
        rig.deliver(rig.manager, |out| call::encode_refusal(out, 0, &refusal));
        rig.pass(1);
        assert_eq!(rig.node.take_outcome().is_some_and(|outcome| outcome.is_err()), ends);
        assert_eq!(rig.dials, usize::from(!ends));
    }
}

#[test]
fn it_beats_once_a_heartbeat_and_sleeps_between() {
    let mut rig = Rig::new();
    assert_eq!(rig.node.deadline(), Some(rig.now.instant + Duration::from_secs(1)));
    rig.live(3);
    assert_eq!(std::iter::from_fn(|| rig.frame(rig.manager)).count(), 3);
}

#[test]
fn a_new_connection_loses_no_report() {
    let (mut rig, master) = running_one();
    rig.exit(2, Cause::Exited, 0);
    rig.cut(rig.manager);
    rig.start(master, 3, None).unwrap();
    assert_eq!(rig.join(APP.cluster, true).apps, [APP]);
    assert_eq!(rig.heard(), [Heard::Started(3), Heard::Ended(2, Cause::Exited, 0)]);
    assert_eq!((rig.launched, rig.stopped), (vec![2, 3], vec![]));
}

#[test]
fn nothing_new_starts_until_a_join_is_answered() {
    let (mut rig, master) = running_one();
    rig.cut(rig.manager);
    rig.welcome(APP.cluster).unwrap();
    let containers = vec![Start { grant: rig.grant(3, CORE), task: None, env: Vec::new() }];
    let start = StartContainers { launch: Launch::default(), containers };
    rig.deliver(master, |out| call::encode_call(out, 1, start).unwrap());
    assert_eq!(rig.launched, [2]);
    rig.cut(rig.manager);
    let reply = rig.frame(master).unwrap();
    let results = call::decode_reply::<StartContainers>(call::split(&reply.body).unwrap().1);
    assert_eq!(code(results.unwrap().remove(0)), Code::Unavailable);
    assert_eq!((rig.start(master, 2, Some(0)), &rig.launched[..]), (Ok(()), &[2][..]));

    rig.join(APP.cluster, true);
    rig.start(master, 4, None).unwrap();
    assert_eq!(rig.launched, [2, 4]);
}

#[test]
fn containers_outlast_the_managers_silence_for_a_while() {
    let (mut rig, master) = running_one();
    rig.pass(EXPIRY_SECONDS);
    rig.start(master, 3, None).unwrap();
    rig.pass(uplink::MANAGER_PATIENCE.as_secs() as u32 - EXPIRY_SECONDS - 1);
    assert_eq!((&rig.stopped[..], &rig.launched[..]), (&[][..], &[2][..]));
    rig.pass(1);
    assert_eq!(rig.stopped, [2]);
    rig.exit(2, Cause::Stopped, 143);
    rig.join(APP.cluster, true);
    let lost = |counter, code| Heard::Ended(counter, Cause::NodeLost, code);
    assert_eq!(rig.heard(), [lost(3, Exit::NO_CODE), lost(2, 143)]);
}

#[test]
fn an_end_is_listed_in_joins_until_the_manager_has_had_it_a_while() {
    let (mut rig, _) = running_one();
    rig.exit(2, Cause::Exited, 0);
    for (is_acknowledged, seconds, listed) in [(false, 9, 1), (true, 1, 1), (true, 4, 0)] {
        if is_acknowledged {
            rig.heard();
        }
        rig.live(seconds);
        rig.cut(rig.manager);
        assert_eq!(rig.join(APP.cluster, true).containers.len(), listed);
    }
}

#[test]
fn sickness_is_told_at_once_and_in_every_join() {
    let mut rig = Rig::new();
    rig.node.handle_health(Some("hot".into()));
    rig.turn();
    let (_, told) = call::decode_call(&rig.frame(rig.manager).unwrap().body).unwrap();
    assert!(
        matches!(told, AgentCall::SetHealth(health) if health.problem.as_deref() == Some("hot"))
    );
    rig.deliver(rig.manager, |out| call::encode_reply::<Leave>(out, 0, &Ok(())));
    assert!(rig.node.is_joined());
    rig.cut(rig.manager);
    assert_eq!(rig.join(APP.cluster, true).problem.unwrap(), "hot");
}

#[test]
fn a_node_that_was_lost_starts_afresh_and_keeps_its_logs() {
    let (mut rig, _) = running_one();
    rig.order(vec![Order::Resync]);
    rig.join(APP.cluster, false);
    rig.exit(2, Cause::Stopped, 143);
    assert_eq!((rig.heard(), rig.stopped, rig.deleted), (vec![], vec![2], vec![]));
}

#[test]
fn a_new_manager_voids_all_that_the_last_one_knew() {
    let (mut rig, master) = running_one();
    rig.cut(rig.manager);
    assert_eq!(rig.join(APP.cluster + 1, false).apps, []);
    rig.exit(2, Cause::Stopped, 143);
    assert!(rig.rejected.contains_key(&master));
    assert_eq!((rig.heard(), rig.stopped, rig.deleted), (vec![], vec![2], vec![APP]));
}

#[test]
fn an_attached_agent_joins_no_second_manager() {
    let mut rig = Rig::unjoined(|config| config.attached = true);
    rig.join(APP.cluster, false);
    rig.cut(rig.manager);
    assert!(rig.welcome(APP.cluster + 1).is_none());
    assert!(rig.node.take_outcome().unwrap().is_ok());
}

#[test]
fn it_leaves_once_its_containers_have_ended() {
    let (mut rig, master) = running_one();
    rig.start(master, 3, None).unwrap();
    rig.node.handle_stop(rig.now);
    rig.exit(2, Cause::Stopped, 143);
    rig.start(master, 4, None).unwrap();
    assert_eq!(rig.heard(), [Heard::Started(3), Heard::Started(4)]);
    assert!(rig.frame(rig.manager).is_none());

    rig.exit(3, Cause::Exited, 0);
    assert_eq!(rig.heard(), [Heard::Ended(3, Cause::Exited, 0)]);
    let (_, goodbye) = call::decode_call(&rig.frame(rig.manager).unwrap().body).unwrap();
    assert!(matches!(goodbye, AgentCall::Leave(_)) && rig.node.take_outcome().is_none());
    rig.deliver(rig.manager, |out| call::encode_reply::<Leave>(out, uplink::GOODBYE, &Ok(())));
    assert!(rig.node.take_outcome().unwrap().is_ok());
    assert_eq!(rig.launched, [2, 3]);
}
