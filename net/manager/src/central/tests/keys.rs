//! Keys that roll, and the tokens of nodes that come and go.

use super::*;
use crate::central::keys::MAX_GENERATIONS;
use creel_wire::access::{Enroll, IssueToken, TokenKind};
use creel_wire::admin::Rolled;
use creel_wire::client::NodeState;
use creel_wire::token::{Grantee, MasterToken, NodeToken};

/// Just over the time for which an old key lasts.
const GRACE: u32 = 33;

/// Four nodes with the usual times, and an application that runs on two cores and holds two more.
fn with_work(lifetime: Duration, test: impl Fn(&mut World, u32)) {
    on_clusters(config(), |world| {
        let shards = world.central.config.shards;
        world.try_crash(Config { shards, key_lifetime: lifetime, ..config() }).unwrap();
        world.recover();
        let app = world.run(ANN, "default", tasks(2));
        world.start_all(app);
        world.ask(app, tasks(2));
        test(world, app);
    });
}

fn with_daily_keys(test: impl Fn(&mut World, u32)) {
    with_work(config().key_lifetime, test);
}

impl World {
    /// Lets time pass, in which all who are not away show life.
    fn live(&mut self, seconds: u32) {
        for _ in 0..seconds {
            for (&node, _) in self.outside.agents.iter().filter(|(_, agent)| !agent.is_away) {
                self.central.hear(node, self.now);
            }
            self.masters.values_mut().for_each(|master| master.session.handle_heartbeat());
            self.pass(SECOND);
        }
    }

    fn roll(&mut self) -> Rolled {
        let roll = self.central.roll_keys(self.now).unwrap();
        self.settle();
        roll
    }

    fn set_away(&mut self, node: u32) {
        self.outside.agents.get_mut(&NodeId(node)).unwrap().is_away = true;
    }

    fn token(&mut self, app: u32) -> MasterToken {
        self.master(app).session.token().clone()
    }

    fn node_token(&mut self, app: u32) -> NodeToken {
        let token = self.master(app).notices.iter().rev().find_map(|notice| match notice {
            SessionEvent::NodeToken(token) => Some(token.clone()),
            _ => None,
        });
        token.expect("the master has been sent one")
    }

    /// How many agents a token opens.
    fn opens(&self, token: &NodeToken) -> usize {
        let (agents, now) = (self.outside.agents.values(), self.now.unix.as_secs() as u32);
        agents.filter(|agent| agent.keys.node.check_node(token, now).is_ok()).count()
    }
}

#[test]
fn old_tokens_last_for_the_grace_and_no_longer() {
    with_daily_keys(|world, app| {
        world.roll();
        let (master, node) = (world.token(app), world.node_token(app));
        let grant = world.master(app).held[3];
        let roll = world.roll();
        assert!(world.central.has_rolled(&roll) && roll.generation == 3);
        assert!(world.token(app) != master && world.node_token(app) != node);
        world.live(28);
        assert!(world.central.greet_master(&master).is_ok() && world.is_startable(app, &grant));
        assert_eq!(world.opens(&node), 4);

        world.live(GRACE - 28);
        assert_refused(world.central.greet_master(&master), Code::Unauthenticated, &["no longer"]);
        let new = world.node_token(app);
        assert_eq!((world.opens(&node), world.opens(&new)), (0, 4));
        assert!(world.outside.agents.values().all(|agent| agent.keys.purges > 0));
        world.master(app).session.handle_disconnect();
        world.ask(app, tasks(1));
        let grant = *world.master(app).held.last().unwrap();
        assert!(world.held(app) == 3 && world.is_startable(app, &grant));
    });
}

#[test]
fn nothing_is_signed_with_a_key_until_the_store_and_every_node_have_it() {
    with_daily_keys(|world, app| {
        let (old, keys) = (world.token(app), world.outside.agents[&NodeId(1)].keys.clone());
        world.outside.is_disk_stuck = true;
        let roll = world.roll();
        world.live(2 * GRACE);
        assert_eq!(world.outside.agents[&NodeId(1)].keys, keys);

        world.set_away(0);
        world.outside.is_disk_stuck = false;
        world.ask(app, tasks(14));
        assert!(!world.central.has_rolled(&roll) && world.token(app) == old);
        assert_ne!(world.outside.agents[&NodeId(1)].keys, keys);
        let held = world.master(app).held.clone();
        assert!(held.len() == 16 && held[2..].iter().all(|grant| world.is_startable(app, grant)));

        world.return_node(NodeId(0));
        world.settle();
        assert!(world.central.has_rolled(&roll) && world.token(app) != old);
    });
}

#[test]
fn a_store_that_stalls_as_the_keys_change_over_leaves_masters_their_tokens() {
    with_daily_keys(|world, app| {
        world.set_away(0);
        let roll = world.roll();
        world.outside.is_disk_stuck = true;
        world.return_node(NodeId(0));
        world.live(2 * GRACE);
        let token = world.token(app);
        assert!(world.central.has_rolled(&roll) && world.central.greet_master(&token).is_ok());
        world.outside.is_disk_stuck = false;
    });
}

#[test]
fn a_node_that_is_shut_out_gets_no_new_key_and_its_old_ones_end() {
    with_daily_keys(|world, app| {
        // It has the keys of a roll that another node holds up.
        world.set_away(1);
        world.roll();
        let stolen = world.outside.agents.remove(&NodeId(3)).unwrap().keys.node.newest;
        world.central.remove_node(NodeId(3), NodeState::Lost);
        world.roll();
        world.return_node(NodeId(1));
        let forged = stolen.node_token(world.central.app_id(app), 1, user(ROOT), u32::MAX);
        assert_eq!(world.opens(&forged), 3);
        world.live(GRACE);
        assert_eq!(world.opens(&forged), 0);
        assert!(world.central.identity.ring.node_keys().check_node(&forged, 0).is_err());
    });
}

#[test]
fn cancelling_a_join_rolls_the_keys_even_if_the_manager_then_crashes() {
    for turns in 0..4 {
        with_daily_keys(|world, app| {
            world.central.identity.presence.certificates =
                creel_trust::Certificates::generate().ok();
            let (root, secret) = (Caller::local(user(ROOT)), Key::generate().unwrap().0);
            let call = IssueToken { kind: TokenKind::Join, ..IssueToken::default() };
            let join = world.central.issue_token(&root, call, secret, world.now).unwrap().token.id;
            world.central.enroll(join, Enroll { node: "n3".into() }, secret, world.now).unwrap();
            world.settle();
            let stolen = world.outside.agents.remove(&NodeId(3)).unwrap().keys.node.newest;
            let forged = stolen.node_token(world.central.app_id(app), 1, user(ANN), u32::MAX);
            world.central.cancel_token(join);
            // Until then the admin has no answer.
            let round = world.central.public_round();
            while !world.central.is_durable(round) {
                world.turn();
            }
            (0..turns).for_each(|_| _ = world.turn());
            world.restart();
            assert_eq!(world.opens(&forged), 3);
            world.live(20 + GRACE);
            assert_eq!(world.opens(&forged), 0);
        });
    }
}

#[test]
fn a_node_that_takes_no_keys_holds_up_a_roll_only_for_its_expiry() {
    with_daily_keys(|world, app| {
        world.set_away(3);
        let roll = world.roll();
        for _ in 0..20 {
            assert!(!world.central.has_rolled(&roll));
            world.central.hear(NodeId(3), world.now);
            world.live(1);
        }
        let token = world.node_token(app);
        assert!(world.central.has_rolled(&roll) && world.opens(&token) == 3);
        world.return_node(NodeId(3));
        assert_eq!(world.opens(&token), 4);
    });
}

#[test]
fn a_crash_at_any_step_of_a_roll_disturbs_nobody() {
    for turns in 0..8 {
        with_daily_keys(|world, app| {
            world.central.roll_keys(world.now).unwrap();
            (0..turns).for_each(|_| _ = world.turn());
            world.crash();
            // However long it is down.
            world.now.unix += 600 * SECOND;
            world.recover();
            world.live(2 * GRACE);
            world.master(app).session.handle_disconnect();
            world.ask(app, tasks(1));
            let token = world.node_token(app);
            assert_eq!((world.held(app), world.opens(&token)), (3, 4));
            assert!(world.outside.killed.is_empty());
            assert!(world.outside.agents.values().all(|agent| agent.keys.node.older.is_empty()));
        });
    }
}

#[test]
fn keys_roll_by_themselves_while_a_master_comes_and_goes() {
    with_work(2 * SECOND, |world, app| {
        for round in 0..6 {
            world.master(app).session.handle_disconnect();
            world.master(app).is_away = true;
            world.live(20);
            if round == 3 {
                world.crash();
                world.return_nodes();
            }
            world.return_masters();
            world.live(5);
        }
        let (token, agent) = (world.node_token(app), &world.outside.agents[&NodeId(0)]);
        assert!(agent.keys.purges == 0 && (15..35).contains(&agent.keys.node.older.len()));
        assert_eq!((world.held(app), world.opens(&token)), (2, 4));
        assert!(world.roll().generation > 70);
    });
}

#[test]
fn a_restart_does_not_put_off_a_roll() {
    with_work(100 * SECOND, |world, app| {
        let token = world.token(app);
        world.live(60);
        world.restart();
        assert_eq!(world.token(app), token);
        world.live(40);
        assert_ne!(world.token(app), token);
    });
}

#[test]
fn the_live_generations_are_bounded() {
    with_daily_keys(|world, _| {
        (1..MAX_GENERATIONS).for_each(|_| _ = world.central.roll_keys(world.now).unwrap());
        assert_refused(world.central.roll_keys(world.now), Code::Limit, &["wait 32s"]);
        world.live(GRACE);
        world.roll();
    });
}

#[test]
fn a_container_token_is_for_one_user_on_one_stay_of_one_node() {
    with_daily_keys(|world, app| {
        let grant = world.master(app).held[3];
        let takers = |world: &World, uid| {
            let (agents, grantee) = (world.outside.agents.iter(), Grantee::new(app, &user(uid)));
            let takers =
                agents.filter(|(_, a)| a.keys.grant.check_grant(grantee, &grant, 0).is_ok());
            Vec::from_iter(takers.map(|(&node, _)| node))
        };
        assert_eq!((takers(world, ANN), takers(world, ROOT)), (vec![grant.node_id()], vec![]));
        world.return_node(grant.node_id());
        assert_eq!(takers(world, ANN), [grant.node_id()]);

        // It is lost and joins again, and then it reboots, which loses its journal.
        for instance in [1, 2] {
            world.ask(app, tasks(16));
            let node = grant.node_id();
            let here = |grant: &&creel_wire::allocate::Grant| grant.node_id() == node;
            let grant = *world.master(app).held.iter().rfind(here).unwrap();
            assert!(world.is_startable(app, &grant));
            world.central.remove_node(node, NodeState::Lost);
            world.join(Join { instance, ..world.outside.agents[&node].join.clone() });
            assert!(!world.is_startable(app, &grant));
        }
    });
}

#[test]
fn a_released_grant_that_is_started_all_the_same_is_stopped() {
    with_daily_keys(|world, app| {
        let grant = world.master(app).held[3];
        world.master(app).session.release(grant.container_number());
        world.settle();
        world.start(app, &grant);
        assert_eq!(
            world.outside.killed,
            [world.central.container_id(app, grant.container_number())]
        );
    });
}
