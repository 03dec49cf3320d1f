//! Who may call, and which tokens start a container.

use super::*;
use crate::state::calls::MAX_BATCH;
use creel_wire::agent::StartMaster;
use creel_wire::client::Credentials;
use creel_wire::node::{ForgetTasks, GetContainers, StopContainers, WatchTasks};

#[test]
fn a_caller_needs_a_good_node_token() {
    let mut rig = Rig::new();
    let forged = Key(Secret([8; 16])).node_token(APP, 1, user(UID), u32::MAX);
    let expired = KEY.node_token(APP, 1, user(UID), rig.now.unix);
    for hello in [Hello::Client, Hello::Node(forged), Hello::Node(expired)] {
        let conn = rig.new_conn();
        assert_eq!(code(rig.call(conn, hello)), Code::Unauthenticated);
    }
    let conn = rig.new_conn();
    assert_eq!(code(rig.call(conn, WatchTasks {})), Code::Unauthenticated);
    assert!(rig.node.apps.is_empty());
    assert_eq!(code(Rig::unjoined(|_| {}).hello(1, UID)), Code::Unavailable);
}

#[test]
fn each_start_in_a_batch_has_its_own_result() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    let altered = Grant { size: Size::new(1, 1).into(), ..rig.grant(2, CORE) };
    let mut elsewhere = Grant { node: 4.into(), ..rig.grant(3, CORE) };
    let mut expired = Grant { expires: rig.now.unix.into(), ..rig.grant(4, CORE) };
    let mut foreign = rig.grant(5, CORE);
    KEY.sign_grant(grantee(APP.number, UID), &mut elsewhere);
    KEY.sign_grant(grantee(APP.number, UID), &mut expired);
    KEY.sign_grant(grantee(APP.number + 1, UID), &mut foreign);
    let grants = [altered, elsewhere, expired, foreign, rig.grant(6, CORE)];
    let containers = grants.map(|grant| Start { grant, task: None, env: Vec::new() }).into();
    let results = rig.call(master, StartContainers { launch: Launch::default(), containers });
    let results = results.unwrap();
    for (result, why) in results.iter().zip(["forged", "another node", "expired", "forged"]) {
        assert!(result.as_ref().unwrap_err().message.contains(why), "{result:?}");
    }
    assert_eq!((&results[4], &rig.launched[..]), (&Ok(()), &[6][..]));
    assert_eq!(rig.heard(), [Heard::Started(6)]);
}

#[test]
fn a_token_starts_one_container_however_often_it_is_sent() {
    let mut rig = Rig::new();
    let (master, grant) = (rig.master(1), rig.grant(2, CORE));
    for _ in 0..2 {
        assert_eq!(rig.start_grant(master, grant, Some(0)), Ok(()));
    }
    assert_eq!(code(rig.start_grant(master, grant, Some(1))), Code::Unauthenticated);
    rig.exit(2, Cause::Exited, 0);
    rig.call(master, ForgetTasks { tasks: vec![key(0)] }).unwrap();
    rig.live(40);
    assert_eq!(rig.start_grant(master, grant, Some(0)), Ok(()));
    rig.live(40);
    assert!(rig.node.apps[&APP].containers.is_empty());
    assert!(rig.start_grant(master, grant, Some(0)).unwrap_err().message.contains("expired"));
    assert_eq!(rig.launched, [2]);
}

#[test]
fn a_later_attempt_fences_earlier_ones_even_after_it_hangs_up() {
    let mut rig = Rig::new();
    let (first, second) = (rig.master(1), rig.master(2));
    rig.cut(second);
    rig.live(100);
    assert_eq!(code(rig.start(first, 2, None)), Code::Shutdown);
    assert_eq!(code(rig.hello(1, UID)), Code::Shutdown);
    let second = rig.master(2);
    assert_eq!(rig.start(second, 2, None), Ok(()));
}

#[test]
fn a_reader_changes_nothing() {
    let mut rig = Rig::new();
    let (_master, reader) = (rig.master(2), rig.master(0));
    assert_eq!(code(rig.start(reader, 2, None)), Code::Denied);
    assert_eq!(code(rig.call(reader, StopContainers { containers: vec![] })), Code::Denied);
    assert_eq!(code(rig.call(reader, ForgetTasks { tasks: vec![] })), Code::Denied);
    assert_eq!(rig.call(reader, WatchTasks {}), Ok(vec![]));
}

#[test]
fn only_the_agents_own_user_runs_anything() {
    let mut rig = Rig::new();
    let master = rig.hello(1, UID + 1).unwrap();
    let mut grant = rig.grant(2, CORE);
    assert_eq!(code(rig.start_grant(master, grant, None)), Code::Unauthenticated);
    KEY.sign_grant(grantee(APP.number, UID + 1), &mut grant);
    assert_eq!(code(rig.start_grant(master, grant, None)), Code::Denied);
    for (counter, uid) in [(1, UID + 1), (3, UID)] {
        let manager = std::net::SocketAddr::from(([127, 0, 0, 1], 2));
        let token = KEY.master_token(APP, 1);
        rig.order(vec![Order::StartMaster(Box::new(StartMaster {
            app: APP,
            user: user(uid),
            grant: rig.grant(counter, CORE),
            launch: Launch::default(),
            credentials: Credentials {
                managers: std::net::SocketAddr::into(manager),
                token,
                shard: 0,
            },
        }))]);
    }
    let refused = Heard::Ended(1, Cause::LaunchFailed, 126);
    assert_eq!(rig.heard(), [Heard::Started(1), refused, Heard::Started(3)]);
    assert_eq!(rig.launched, [3]);
}

#[test]
fn a_bad_call_costs_only_its_caller() {
    let mut rig = Rig::new();
    let (good, bad) = (rig.master(1), rig.master(1));
    let containers = vec![id(2).number; MAX_BATCH + 1];
    assert_eq!(code(rig.call(bad, GetContainers { containers })), Code::Limit);
    rig.deliver(bad, |out| {
        frame::encode(out, Kind::NodeCall, |out| out.extend([0xff; 20])).unwrap()
    });
    assert_eq!(rig.rejected[&bad].code, Code::Malformed);
    assert_eq!(rig.start(good, 2, None), Ok(()));
}
