//! The master protocol, on a real manager.

use crate::rig::Rig;
use crate::separate::Separate;
use crate::site::eventually;
use creel_hadoop::Exception;
use creel_hadoop::exception::{CONNECTION, INVALID_TOKEN, NO_ATTEMPT, NOT_REGISTERED};
use creel_hadoop::gateway::Protocol;
use creel_hadoop::ipc::{Auth, Client};
use creel_hadoop::master::messages::*;
use creel_hadoop::records::{FinalStatus, Resource, ResourceRequest};
use creel_hadoop::token::{self, Token};
use creel_wire::admin::RollKeys;
use creel_wire::client::{AppReport, AppState, GetApp, Submit};
use rustix::process::Signal;

/// An unmanaged master that makes each call on a new connection.
struct Master {
    token: Token,
    response_id: i32,
}

impl Master {
    fn submit(rig: &Rig) -> Self {
        let submitted = rig.client().call(Submit { polls: true, ..Submit::default() }).unwrap();
        Self { token: token::master(&submitted.credentials.unwrap().token), response_id: 0 }
    }

    fn connect(&self, rig: &Rig) -> Result<Client, Exception> {
        rig.connect(Protocol::Master, Auth::Token(&self.token))
    }

    fn register(&mut self, rig: &Rig) -> Result<RegisterResponse, Exception> {
        let request = RegisterRequest { port: -1, ..RegisterRequest::default() };
        let response = self.connect(rig)?.call("registerApplicationMaster", &request)?;
        self.response_id = 0;
        Ok(response)
    }

    fn ask(&mut self, rig: &Rig, memory: i64, count: i32) -> Result<AllocateResponse, Exception> {
        let capability = Resource { memory, virtual_cores: 1, named: Vec::new() };
        let asks =
            vec![ResourceRequest { place: "*".into(), capability, count, ..Default::default() }];
        let request = AllocateRequest { asks, response_id: self.response_id, ..Default::default() };
        let response: AllocateResponse = self.connect(rig)?.call("allocate", &request)?;
        self.response_id = response.response_id;
        Ok(response)
    }

    fn finish(&self, rig: &Rig, status: FinalStatus) -> Result<FinishResponse, Exception> {
        let request = FinishRequest { status: status.into(), ..FinishRequest::default() };
        self.connect(rig)?.call("finishApplicationMaster", &request)
    }
}

fn report(rig: &Rig) -> AppReport {
    rig.client().call(GetApp { app: "last".into() }).unwrap()
}

#[test]
fn a_session_outlasts_connections_and_a_finish_can_be_repeated() {
    let rig = Rig::new("");
    let mut master = Master::submit(&rig);
    assert_eq!(master.ask(&rig, 1024, 1).unwrap_err().class, NOT_REGISTERED);
    let registered = master.register(&rig).unwrap();
    assert_eq!((&*registered.queue, registered.maximum.memory), ("root.default", 8192));
    assert!(master.register(&rig).unwrap_err().message.contains("already registered"));

    let refusal = master.ask(&rig, 9000, 1).unwrap_err();
    assert!(refusal.class.ends_with("InvalidResourceRequestException"), "{refusal:?}");
    assert!(refusal.message.contains("the largest node has 8 GiB"), "{refusal:?}");
    let response = master.ask(&rig, 1024, 10).unwrap();
    assert_eq!((response.granted.len(), response.node_tokens.len()), (8, 2));
    assert_eq!((response.headroom.memory, response.cluster_nodes), (8192, 2));

    for _ in 0..2 {
        assert!(master.finish(&rig, FinalStatus::Failed).unwrap().is_unregistered);
    }
    assert_eq!(master.ask(&rig, 1024, 1).unwrap().granted, []);
    rig.assert_idle();
    assert_eq!(report(&rig).exit_code, Some(1));
}

#[test]
fn every_shards_room_is_granted() {
    let rig = Rig(Separate::new(2));
    let mut master = Master::submit(&rig);
    master.register(&rig).unwrap();
    let mut wanted = 8;
    eventually("the grants", || {
        wanted -= master.ask(&rig, 1024, wanted).unwrap().granted.len() as i32;
        (wanted == 0).then_some(())
    });
    assert_eq!(report(&rig).containers, 8);
}

#[test]
fn a_master_that_stops_calling_expires_and_is_told_to_stop() {
    let rig = Rig::new("[manager]\npolling_expiry = \"3s\"");
    let mut master = Master::submit(&rig);
    master.register(&rig).unwrap();
    eventually("its end", || (report(&rig).state == AppState::Failed).then_some(()));
    assert!(report(&rig).diagnostics.contains("silent for 3s"));
    assert_eq!(master.ask(&rig, 1024, 1).unwrap_err().class, NO_ATTEMPT);
    assert_eq!(master.finish(&rig, FinalStatus::Succeeded).unwrap_err().class, NO_ATTEMPT);
}

#[test]
fn rolled_keys_bring_new_tokens() {
    let rig = Rig::new("");
    let mut master = Master::submit(&rig);
    master.register(&rig).unwrap();
    let old = master.ask(&rig, 1024, 1).unwrap().node_tokens.remove(0);
    rig.client().call(RollKeys {}).unwrap();
    let (mut own, mut nodes) = (None, None);
    eventually("the tokens", || {
        let mut response = master.ask(&rig, 1024, 0).unwrap();
        (own, nodes) =
            (own.take().or(response.master_token), nodes.take().or(response.node_tokens.pop()));
        own.as_ref().and(nodes.as_ref()).map(drop)
    });
    let (own, new) = (own.unwrap(), nodes.unwrap());
    assert!(own != master.token && new.node == old.node && new.token != old.token);
    master.token = own;
    assert_eq!(master.ask(&rig, 1024, 1).unwrap().granted.len(), 1);
}

#[test]
fn only_the_connection_that_got_the_new_token_outlasts_the_old_keys() {
    let expiries = "node_expiry = '1s'\nmaster_expiry = '1s'\ncontainer_expiry = '1s'";
    let rig = Rig::new(&format!("[manager]\nheartbeat = '200ms'\n{expiries}"));
    let mut master = Master::submit(&rig);
    master.register(&rig).unwrap();
    let [mut own, mut other] = [(); 2].map(|()| master.connect(&rig).unwrap());
    let mut response_id = 0;
    let mut beat = |connection: &mut Client| {
        let request = AllocateRequest { response_id, ..AllocateRequest::default() };
        let response: AllocateResponse = connection.call("allocate", &request)?;
        response_id = response.response_id;
        Ok::<_, Exception>(response.master_token)
    };
    beat(&mut other).unwrap();
    rig.client().call(RollKeys {}).unwrap();
    eventually("the new token", || beat(&mut own).unwrap());
    assert_eq!(eventually("the old keys' end", || master.connect(&rig).err()).class, INVALID_TOKEN);
    assert_eq!(beat(&mut other).unwrap_err().class, CONNECTION);
    beat(&mut own).unwrap();
    for _ in 0..2 {
        own.call::<_, FinishResponse>("finishApplicationMaster", &FinishRequest::default())
            .unwrap();
    }
}

#[test]
fn a_restarted_manager_has_it_register_again() {
    let mut rig = Rig::new("");
    let mut master = Master::submit(&rig);
    let key = master.register(&rig).unwrap().client_key;
    master.ask(&rig, 1024, 1).unwrap();
    rig.0.end_manager(Signal::KILL);
    rig.0.start_manager();
    assert_eq!(master.ask(&rig, 1024, 1).unwrap_err().class, NOT_REGISTERED);
    assert_eq!(master.finish(&rig, FinalStatus::Failed).unwrap_err().class, NOT_REGISTERED);
    assert_eq!(master.register(&rig).unwrap().client_key, key);
    let granted = eventually("a grant", || master.ask(&rig, 1024, 1).unwrap().granted.pop());
    assert_eq!(granted.id.native().unwrap().number.epoch(), 1);
}
