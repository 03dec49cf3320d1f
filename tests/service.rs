//! An agent of one's own with an auxiliary service, and real containers that use it.

use creel_agent::{Agent, Service, keeper};
use creel_client::{Client, Event, Master, Request};
use creel_manager::Manager;
use creel_wire::client::Submit;
use creel_wire::node::Start;
use creel_wire::service::AppFiles;
use creel_wire::{AppId, ContainerId, Launch, Size, User};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug)]
struct Witness(Sender<String>);

impl Service for Witness {
    fn name(&self) -> &str {
        "witness"
    }

    fn start_app(&mut self, _: AppId, _: &User, data: &[u8], _: Arc<dyn AppFiles>) {
        self.0.send(format!("start app with {}", data.escape_ascii())).unwrap();
    }

    fn start_container(&mut self, _: ContainerId) {
        self.0.send("start container".into()).unwrap();
    }

    fn stop_container(&mut self, _: ContainerId) {
        self.0.send("stop container".into()).unwrap();
    }

    fn stop_app(&mut self, _: AppId) {
        self.0.send("stop app".into()).unwrap();
    }
}

fn run_one(master: &mut Master, launch: &Launch) {
    master.ask(Request::new(Size::new(64, 100)));
    loop {
        match master.poll(Some(PATIENCE)).unwrap().expect("the master hears nothing") {
            Event::Granted(grant) => {
                master.start(launch, [Start { grant, task: None, env: vec![] }])
            }
            Event::Started(_, result) => result.unwrap(),
            Event::Completed(_, exit) => return assert_eq!(exit.code, 0, "{exit:?}"),
            _ => {}
        }
    }
}

fn main() {
    if std::env::args().nth(1).as_deref() == Some(keeper::ARGUMENT) {
        return keeper::run().unwrap();
    }
    let dir = tempfile::tempdir().unwrap();
    let manager = Manager::start(creel_manager::Config::new(dir.path().into())).unwrap();
    let ((sender, heard), (ready, joined)) = (mpsc::channel(), mpsc::channel());
    let config = creel_agent::Config::detect(dir.path().into()).unwrap();
    let agent = std::thread::spawn(move || {
        let agent = Agent::new(config, vec![Box::new(Witness(sender))]).unwrap();
        let stopper = agent.stopper();
        agent.run(|| ready.send(stopper).unwrap()).unwrap();
    });
    let stopper = joined.recv_timeout(PATIENCE).unwrap();

    let mut client = Client::connect(dir.path()).unwrap();
    let submitted = client.call(Submit::default()).unwrap();
    let mut master = Master::connect(submitted.credentials.unwrap()).unwrap();
    let services = vec![("witness".into(), b"secret".to_vec().into())];
    let launch = Launch { command: vec!["true".into()], services, ..Launch::default() };
    run_one(&mut master, &launch);
    run_one(&mut master, &launch);
    let container = ["start container", "stop container"];
    let expected = [&["start app with secret"][..], &container, &container].concat();
    assert_eq!(Vec::from_iter(heard.try_iter()), expected);
    client.call(creel_wire::client::Kill::new("1")).unwrap();
    assert_eq!(heard.recv_timeout(PATIENCE).unwrap(), "stop app");

    stopper.stop();
    agent.join().unwrap();
    manager.stopper().stop();
    manager.join().unwrap();
    println!("test a_service_follows_its_applications ... ok");
}
