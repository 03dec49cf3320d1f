//! Container management, for a master that has its grants from the native protocol.

use crate::rig::Rig;
use crate::site::eventually;
use creel_client::{Event, Master, Request};
use creel_hadoop::exception::{INVALID_TOKEN, NOT_SUPPORTED, YARN};
use creel_hadoop::gateway::Protocol;
use creel_hadoop::ipc::{Auth, Client};
use creel_hadoop::node::messages::*;
use creel_hadoop::records::{
    BytesEntry, ContainerId, ContainerLaunchContext, ContainerStatus, Empty,
};
use creel_hadoop::token::{self, Token};
use creel_wire::Size;
use creel_wire::client::Submit;
use creel_wire::guest::Protection;

/// An application with one granted container, and a connection to its node.
struct Granted {
    master: Master,
    node: Client,
    id: ContainerId,
    token: Token,
}

impl Granted {
    fn new(rig: &Rig) -> Self {
        let submitted = rig.client().call(Submit::default()).unwrap();
        let mut master = Master::connect(submitted.credentials.unwrap()).unwrap();
        master.ask(Request::new(Size::new(64, 1000)));
        let Event::Granted(grant) = master.next_event().unwrap() else { panic!("no grant") };
        let registered = master.registered();
        let mut nodes = rig.client().nodes().unwrap().into_iter().map(|node| node.contact);
        let node = nodes.find(|node| node.id.0 == grant.node.get()).unwrap();
        let auth = Auth::Token(&token::node(&registered.node_token, ""));
        let node =
            Client::connect(node.address, Protocol::Node.name(), auth, Protection::Authentication);
        let id = ContainerId::new(submitted.app, grant.container_number());
        Self { node: node.unwrap(), id, token: token::container(submitted.app, &grant, ""), master }
    }

    fn start(&mut self, script: &str) -> Started {
        let context = ContainerLaunchContext { command: vec![script.into()], ..Default::default() };
        let starts = vec![Start { context, token: self.token.clone() }];
        self.node.call("startContainers", &Starts { starts }).unwrap()
    }

    fn status(&mut self) -> ContainerStatus {
        let ids = Containers { ids: vec![self.id] };
        self.node.call::<_, Statuses>("getContainerStatuses", &ids).unwrap().statuses.remove(0)
    }

    fn ending(&mut self) -> i32 {
        eventually("its end", || Some(self.status().exit_status).filter(|&status| status != -1000))
    }

    fn update(&mut self) -> Outcomes {
        self.node.call("updateContainer", &Updates { tokens: vec![self.token.clone()] }).unwrap()
    }
}

#[test]
fn a_container_is_started_once_resized_and_stopped() {
    let rig = Rig::new("");
    let (mut own, runs) = (Granted::new(&rig), rig.path("runs"));
    for _ in 0..2 {
        let started = own.start(&format!("echo run >>{}; sleep 600", runs.display()));
        assert_eq!((started.succeeded, started.failed), (vec![own.id], vec![]));
        let [BytesEntry { key, value }] = &started.services[..] else { panic!("no shuffle") };
        assert!(key == "mapreduce_shuffle" && matches!(value[..], [0, 0, 1..=255, _]));
    }
    rig.await_lines("runs", 1);
    own.master.resize(own.id.native().unwrap().number, Size::new(128, 1000)).unwrap();
    eventually("the new size", || {
        own.master.poll(Some(Default::default())).unwrap();
        (own.status().capability?.native(&[]).unwrap() == Size::new(128, 1000)).then_some(())
    });
    assert_eq!(own.update().succeeded, [own.id]);

    let unknown = ContainerId { id: 99, ..own.id };
    let ids = Containers { ids: vec![unknown, own.id] };
    let Outcomes { succeeded, failed } = own.node.call("stopContainers", &ids).unwrap();
    assert_eq!((succeeded, failed[0].id, &*failed[0].thrown.class), (vec![own.id], unknown, YARN));
    assert_eq!(own.ending(), -105);
    assert_eq!(own.update().failed[0].id, own.id);
    assert_eq!(rig.read("runs"), "run\n");
}

#[test]
fn signals_reach_the_command() {
    let rig = Rig::new("");
    let (mut own, heard) = (Granted::new(&rig), rig.path("heard"));
    own.start(&format!(
        "exec >{} 2>/dev/null; trap 'echo QUIT' QUIT; trap 'echo TERM' TERM; echo ready
        while :; do sleep 0.01; done",
        heard.display()
    ));
    for command in 1..=3 {
        rig.await_lines("heard", command as usize);
        let Empty {} = own.node.call("signalToContainer", &Signal { id: own.id, command }).unwrap();
    }
    assert_eq!((own.ending(), &*rig.read("heard")), (137, "ready\nQUIT\nTERM\n"));
    let refused = own.node.call::<_, Empty>("restartContainer", &Empty {}).unwrap_err();
    assert_eq!(refused.class, NOT_SUPPORTED);
}

#[test]
fn each_bad_start_has_its_own_refusal() {
    let rig = Rig::new("");
    let (mut own, other) = (Granted::new(&rig), Granted::new(&rig));
    let good = ContainerLaunchContext { command: vec!["true".into()], ..Default::default() };
    let service_data = vec![BytesEntry { key: "spark_shuffle".into(), value: Vec::new() }];
    let cases = [
        (good.clone(), Token { password: vec![0; 16], ..own.token.clone() }, INVALID_TOKEN),
        (good.clone(), other.token, "another application's"),
        (ContainerLaunchContext { service_data, ..good.clone() }, own.token.clone(), "InvalidAux"),
        (ContainerLaunchContext { tokens: Some(vec![1]), ..good }, own.token.clone(), "HDTS"),
    ];
    let starts =
        cases.iter().cloned().map(|(context, token, _)| Start { context, token }).collect();
    let started: Started = own.node.call("startContainers", &Starts { starts }).unwrap();
    assert_eq!(started.failed.len(), cases.len());
    for (Failure { thrown, .. }, (.., words)) in started.failed.iter().zip(cases) {
        assert!(thrown.class.contains(words) || thrown.message.contains(words), "{thrown:?}");
    }
    assert_eq!(own.start("true").succeeded, [own.id]);
    assert_eq!(own.ending(), 0);
}
