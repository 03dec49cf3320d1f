//! The driver's part in calling the manager, and in listening as its cluster does.

use super::Agent;
use crate::Error;
use creel_wire::client::Managers;
use creel_wire::hello::{Hello, Welcome};
use creel_wire::hub::ConnId;
use creel_wire::machine::bind_again;
use creel_wire::route::Route;
use creel_wire::tls::Certificate;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

#[derive(Debug)]
pub struct Network {
    pub route: Route,
    name: String,
    listen: Option<SocketAddr>,
    own_certificate: Option<[creel_wire::OsText; 2]>,
    listening: Option<(SocketAddr, Option<Certificate>)>,
    /// Where this machine last reached a manager over TCP. Its processes are sure to, as well.
    pub manager: Option<SocketAddr>,
}

impl Network {
    pub fn new(route: Route, config: &crate::Config) -> Self {
        let (name, own_certificate) = (config.name.clone(), config.certificate.clone());
        Self { route, name, listen: config.listen, own_certificate, listening: None, manager: None }
    }

    /// Makes a master's list of managers good for this machine.
    pub fn adapt(&self, managers: &mut Managers) {
        if let Some(reached) = self.manager {
            managers.addresses.retain(|&address| address != reached);
            managers.addresses.insert(0, reached);
            managers.file = None;
        }
    }
}

impl Agent {
    pub(super) fn dial(&mut self) -> io::Result<(ConnId, Hello)> {
        let route = &mut self.network.route;
        Ok((route.dial(&mut self.hub)?, route.hello()))
    }

    /// Listens, unless it does already, and gives the address for others to call.
    pub(super) fn listen(&mut self, conn: ConnId, welcome: &Welcome) -> Result<SocketAddr, Error> {
        let ends = self.hub.ends(conn);
        self.network.manager = ends.map(|[_, manager]| manager);
        // An agent on the manager's own machine can be reached where that can.
        let near = ends.map(|[own, _]| own).or(welcome.address);
        let near = near.map_or(Ipv4Addr::LOCALHOST.into(), |near| near.ip());
        let wanted = self.network.listen.unwrap_or((near, 0).into());
        let certificate = self.certificate(welcome, wanted)?;
        let is_right =
            |(bound, shown): &(SocketAddr, _)| bound.ip() == wanted.ip() && *shown == certificate;
        let bound = match self.network.listening.take().filter(is_right) {
            Some((bound, _)) => bound,
            None => self
                .bind(wanted, certificate.as_ref())
                .map_err(Error::during(format!("listen on {wanted}")))?,
        };
        self.network.listening = Some((bound, certificate));
        self.journal.set_port(bound.port());
        self.bind_services(bound.ip())?;
        Ok(if bound.ip().is_unspecified() { (near, bound.port()).into() } else { bound })
    }

    fn bind_services(&mut self, ip: IpAddr) -> Result<(), Error> {
        let mut ports = self.journal.service_ports().clone();
        self.services.bind(ip, &mut ports).map_err(Error::during("take a service's port"))?;
        self.journal.set_service_ports(ports);
        self.node.handle_services(self.services.describe());
        Ok(())
    }

    fn bind(
        &mut self,
        wanted: SocketAddr,
        certificate: Option<&Certificate>,
    ) -> io::Result<SocketAddr> {
        self.hub.stop_listening();
        bind_again(wanted, self.journal.port(), |address| self.hub.listen_tcp(address, certificate))
    }

    fn certificate(
        &self,
        welcome: &Welcome,
        address: SocketAddr,
    ) -> Result<Option<Certificate>, Error> {
        if welcome.certificate.is_some() || !welcome.trust.is_encrypted() {
            return Ok(welcome.certificate.clone());
        }
        let missing = "the cluster uses its operator's certificates: set `certificate` and `private_key` under [agent]";
        let files = self.network.own_certificate.as_ref();
        let [chain, key] = files.ok_or_else(|| Error::Config(missing.into()))?;
        let checked =
            creel_trust::read_certificate(chain.0.as_ref(), key.0.as_ref()).and_then(|own| {
                own.check(&welcome.trust.node(address, &self.network.name)?).map(|()| Some(own))
            });
        checked.map_err(|cause| Error::Config(cause.to_string()))
    }
}
