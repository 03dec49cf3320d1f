//! Keys that roll, and tokens that must not work twice.

use super::membership::running_one;
use super::restart::both_ways;
use super::*;
use creel_wire::node::WatchTasks;
use creel_wire::token::Keyring;

const NEW: Key = Key(Secret([9; 16]));

fn keys(serial: u64, older: &[Key], purges: u64) -> NodeKeys {
    let ring = Keyring { newest: NEW, older: older.into() };
    NodeKeys { serial, node: ring.clone(), grant: ring, purges }
}

impl Rig {
    /// Returns the serial that the agent says it holds.
    fn give(&mut self, keys: NodeKeys) -> u64 {
        self.order(vec![Order::Keys(keys.into())]);
        self.heard();
        match call::decode_call(&self.frame(self.manager).unwrap().body).unwrap().1 {
            AgentCall::HoldKeys(held) => held.serial,
            other => panic!("{other:?}"),
        }
    }

    fn greet_with(&mut self, key: Key) -> Answer<ConnId> {
        let conn = self.new_conn();
        self.call(conn, Hello::Node(key.node_token(APP, 1, user(UID), u32::MAX))).map(|_| conn)
    }
}

#[test]
fn both_keys_work_in_a_roll_and_the_old_one_ends_with_its_connections() {
    let (mut rig, old) = running_one();
    let reader = rig.master(0);
    assert_eq!(code(rig.greet_with(NEW)), Code::Unauthenticated);
    assert_eq!(rig.give(keys(1, &[KEY], 0)), 1);
    let new = rig.greet_with(NEW).unwrap();
    assert_eq!(rig.start(old, 3, None), Ok(()));

    rig.rejected.clear();
    assert_eq!(rig.give(keys(2, &[], 0)), 2);
    assert_eq!(Vec::from_iter(rig.rejected.keys()), [&old]);
    assert_eq!(code(rig.greet_with(KEY)), Code::Unauthenticated);
    let mut grant = rig.grant(4, CORE);
    assert_eq!(code(rig.start_grant(new, grant, None)), Code::Unauthenticated);
    NEW.sign_grant(grantee(APP.number, UID), &mut grant);
    assert_eq!(rig.start_grant(new, grant, None), Ok(()));

    rig.rejected.clear();
    rig.give(keys(3, &[], 1));
    assert_eq!((rig.rejected[&reader].code, rig.rejected.len()), (Code::Unavailable, 1));
    assert!(rig.stopped.is_empty());
}

#[test]
fn a_join_brings_the_rolls_that_were_missed_and_a_repeated_order_undoes_none() {
    let (mut rig, old) = running_one();
    rig.cut(rig.manager);
    rig.keys = keys(5, &[], 0);
    rig.join(APP.cluster, true);
    assert!(rig.rejected.contains_key(&old) && rig.greet_with(NEW).is_ok());
    assert_eq!(rig.give(keys(4, &[KEY], 0)), 5);
    assert_eq!(code(rig.greet_with(KEY)), Code::Unauthenticated);
}

#[test]
fn a_connection_starts_nothing_once_its_application_is_over() {
    let (mut rig, master) = running_one();
    rig.order(vec![Order::FinishApp(APP)]);
    assert_eq!(code(rig.start(master, 3, None)), Code::Shutdown);
    assert_eq!(rig.call(master, WatchTasks {}).unwrap().len(), 1);
}

#[test]
fn a_used_token_stays_used_after_a_resize_a_restart_and_a_clock_that_is_set_back() {
    both_ways(|restart| {
        let mut rig = Rig::new();
        let (master, grant) = (rig.master(1), rig.grant(2, CORE));
        rig.start_grant(master, grant, None).unwrap();
        rig.order(vec![Order::ResizeContainer(id(2), Size::new(50, 500))]);
        rig.start_grant(master, grant, None).unwrap();
        rig.exit(2, Cause::Exited, 0);
        assert_eq!(rig.launched, [2]);
        rig.live(100);
        rig.now.unix -= 100;
        assert!(rig.start_grant(master, grant, None).unwrap_err().message.contains("expired"));

        restart(&mut rig, &[]);
        let master = rig.master(1);
        // Whether it is taken for a repeat or refused depends on what the journal still has.
        let _ = rig.start_grant(master, grant, None);
        assert!(rig.launched.is_empty());
    });
}

#[test]
fn a_forgotten_application_is_remembered_for_as_long_as_its_tokens_last() {
    let mut rig = Rig::new();
    let mut grant = Grant { expires: (rig.now.unix + 500).into(), ..rig.grant(2, CORE) };
    KEY.sign_grant(grantee(APP.number, UID), &mut grant);
    let master = rig.master(1);
    rig.start_grant(master, grant, None).unwrap();
    rig.exit(2, Cause::Exited, 0);
    rig.order(vec![Order::ForgetApp(APP)]);
    rig.live(400);
    let master = rig.master(1);
    assert!(rig.start_grant(master, grant, None).is_err() && rig.launched == [2]);
    rig.cut(master);
    rig.live(101);
    assert!(rig.node.apps.is_empty());
}

#[test]
fn new_tokens_work_once_clocks_that_were_ahead_are_set_right() {
    let mut rig = Rig::new();
    let master = rig.master(1);
    rig.now.unix += 7200;
    assert_eq!(rig.start(master, 2, None), Ok(()));
    rig.exit(2, Cause::Exited, 0);
    rig.live(80);
    assert!(rig.node.apps[&APP].containers.is_empty());
    rig.now.unix -= 7200;
    assert_eq!(rig.start(master, 3, None), Ok(()));
}
