//! The centre alone, where a test can be any user. The tests speak for the desks.

mod access;
mod finished;
mod gate;

use super::*;
use crate::QueueConfig;
use creel_engine::{Shard, Standard};
use creel_wire::agent::Join;
use creel_wire::client::{MasterSpec, Submit};
use creel_wire::{Launch, Size};

const ROOT: u32 = 0;
const OPERATOR: u32 = 500;
const ANN: u32 = 1001;
const BOB: u32 = 1002;

fn user(uid: u32) -> User {
    User { name: format!("u{uid}"), uid }
}

fn config() -> Config {
    Config::new(Default::default())
}

struct Rig {
    central: Central,
    _shards: Vec<Shard>,
}

impl Rig {
    /// A centre with one node.
    fn new(config: Config) -> Self {
        let identity = Identity {
            cluster: 7,
            address: config.listen,
            uid: OPERATOR,
            master_key: Key::generate().unwrap(),
            node_key: Key::generate().unwrap(),
        };
        let (engine, _shards) = Cluster::new(config.engine(), Standard).unwrap();
        let mut rig = Self { central: Central::new(config, identity, engine), _shards };
        rig.join("first");
        rig
    }

    /// Adds a node of 8 GiB and 4 cores.
    fn join(&mut self, name: &str) {
        let (address, capacity) = (self.central.config.listen, Size::new(8192, 4000));
        let join = Join {
            name: name.into(),
            instance: 1,
            rack: None,
            address,
            capacity,
            label: None,
            gpu_model: None,
            apps: vec![],
        };
        self.central.join(join, "/rack", |_| true, Now::default()).unwrap();
        self.central.announce_nodes();
    }

    fn submit(&mut self, uid: u32, submit: Submit) -> u32 {
        self.central.submit(&user(uid), submit, Now::default()).unwrap().app.number
    }

    /// Kills an application, whose desk then finds no container left.
    fn end(&mut self, app: u32) {
        self.central.kill(&user(ROOT), &app.to_string()).unwrap();
        self.central.on_signal(app, Signal::Drained, Now::default());
    }
}
