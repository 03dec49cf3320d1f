//! Using a cluster's depot as its clients and agents do.

use crate::cluster::Cluster;
use crate::site::eventually;
use creel_storage::Store;
use creel_storage::depot::line::Line;
use creel_storage::depot::{self, Pass, Scope};
use creel_wire::agent::{Join, Joined, Leave};
use creel_wire::client::{GetLogAccess, Submit};
use creel_wire::hello::Hello;
use creel_wire::socket::Address;
use creel_wire::{AppId, Size};

/// What an agent learns by joining.
pub struct Agent(pub Joined);

impl Agent {
    pub fn of(cluster: &Cluster) -> Self {
        let mut line = Line::connect(&Address::Manager(cluster.dir())).unwrap();
        line.call(Hello::Agent).unwrap();
        let join = Join::new("visitor".into(), 1, ([127, 0, 0, 1], 0).into(), Size::new(1, 1));
        let joined = line.call(join).unwrap();
        line.call(Leave { node: joined.node }).unwrap();
        Self(joined)
    }

    pub fn pass(&self, scope: Scope) -> Pass {
        Pass::Token(self.0.keys.node.newest.depot_token(scope, u32::MAX))
    }

    pub fn open(&self, pass: Pass) -> Box<dyn Store> {
        depot::open(Address::Tcp(self.0.depot), pass)
    }

    pub fn logs(&self, app: AppId) -> Box<dyn Store> {
        self.open(self.pass(Scope::WriteLogs(app)))
    }
}

/// An application with no master, which lasts until it is killed.
pub fn submit(cluster: &Cluster) -> AppId {
    cluster.client().call(Submit::default()).unwrap().app
}

pub fn kill(cluster: &Cluster, app: AppId) {
    cluster.client().kill(&app.to_string()).unwrap();
}

pub fn reader(cluster: &Cluster, app: AppId) -> Box<dyn Store> {
    let token = cluster.client().call(GetLogAccess { app }).unwrap();
    depot::open(Address::Manager(cluster.dir()), Pass::ReadLogs(token))
}

/// Waits until retention has taken an application's logs, and gives what a reader is told.
pub fn await_expiry(cluster: &Cluster, app: AppId) -> String {
    let reader = reader(cluster, app);
    eventually("retention", || reader.list("".as_ref()).err().filter(depot::is_expired)).to_string()
}
