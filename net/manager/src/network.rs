//! Where a manager listens, where others reach it, and what it shows them.

use crate::manager::failed;
use crate::{Config, StartError};
use creel_trust::Certificates;
use creel_trust::kerberos::Acceptor;
use creel_wire::hub::Hub;
use creel_wire::machine::bind_again;
use creel_wire::tls::Trust;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

/// How other machines reach a manager.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkConfig {
    /// Its host name or address, if not where it listens.
    pub advertise: Option<String>,
    /// Whether to use TLS even on loopback.
    pub tls: bool,
    /// The PEM files of the operator's own certificate, its key, and the authority of every server's.
    pub own: Option<[PathBuf; 3]>,
    /// The name in that certificate, if not the advertised one.
    pub certificate_name: Option<String>,
}

impl Config {
    /// Whether the cluster's TCP is TLS.
    pub fn is_encrypted(&self) -> bool {
        self.network.tls
            || self.kerberos.is_some()
            || self.standby.is_some()
            || self.network.own.is_some()
            || !self.listen.ip().is_loopback()
    }
}

/// A manager's place on the network.
#[derive(Clone, Debug)]
pub(crate) struct Presence {
    pub address: SocketAddr,
    /// As `HOST:PORT`, for logins.
    pub name: String,
    /// What is in use, if the cluster is encrypted.
    pub certificates: Option<Certificates>,
    /// The cluster's own, once it has needed any. Logins rest on them, so they are kept for good.
    pub made: Option<Certificates>,
    /// What checks Kerberos tickets.
    pub acceptor: Option<Acceptor>,
    /// If it has standbys, every manager's name, and how long it may be silent.
    pub managers: Vec<String>,
    pub takeover: Duration,
}

impl Presence {
    /// That of a cluster on one machine.
    pub fn plain(address: SocketAddr) -> Self {
        let (certificates, made, acceptor, managers, takeover) = Default::default();
        Self {
            address,
            name: address.to_string(),
            certificates,
            made,
            acceptor,
            managers,
            takeover,
        }
    }

    /// All that the settings give, which is all but a free port and the cluster's own certificates.
    pub fn plan(config: &Config) -> Result<Self, StartError> {
        let NetworkConfig { advertise, own, certificate_name, .. } = &config.network;
        let ip = reachable(config).map_err(failed("find this machine's address"))?;
        let host = advertise.clone().unwrap_or_else(|| ip.to_string());
        let subject = certificate_name.as_ref().unwrap_or(&host);
        let certificates = own.as_ref().map(|files| read(files, subject, ip)).transpose();
        let certificates = certificates.map_err(failed("use the operator's certificate"))?;
        let acceptor =
            config.acceptor().map_err(io::Error::other).map_err(failed("set up Kerberos"))?;
        let planned = Self { certificates, acceptor, ..Self::plain((ip, 0).into()) };
        Ok(planned.on_port(config.listen.port(), config))
    }

    fn on_port(mut self, port: u16, config: &Config) -> Self {
        self.address.set_port(port);
        let host = config.network.advertise.as_ref().filter(|it| it.parse::<IpAddr>().is_err());
        self.name = host.map_or_else(|| self.address.to_string(), |host| format!("{host}:{port}"));
        self
    }

    /// Listens for TCP, on the last manager's port if any will do and that is free.
    pub fn establish(
        hub: &mut Hub,
        config: &Config,
        last_port: Option<u16>,
        made: Option<Certificates>,
    ) -> Result<Self, StartError> {
        let mut presence = Self { made, ..Self::plan(config)? };
        let Self { certificates, made, .. } = &mut presence;
        if certificates.is_none() && config.is_encrypted() {
            let own = made.take().map_or_else(Certificates::generate, Ok);
            *certificates = Some(made.insert(own.map_err(failed("make certificates"))?).clone());
        }
        let listen =
            |address| hub.listen_tcp(address, certificates.as_ref().map(|all| &all.manager));
        let bound = bind_again(config.listen, last_port.unwrap_or(0), listen);
        let port = bound.map_err(failed(format!("listen on {}", config.listen)))?.port();
        Ok(presence.on_port(port, config))
    }

    pub fn trust(&self) -> Trust {
        self.certificates.as_ref().map(|all| all.trust.clone()).unwrap_or_default()
    }
}

fn read(
    [chain, key, authority]: &[PathBuf; 3],
    host: &str,
    ip: IpAddr,
) -> io::Result<Certificates> {
    let trust = Trust::new(creel_trust::read_authorities(authority)?, host.into(), None);
    let manager = creel_trust::read_certificate(chain, key)?;
    manager.check(&trust.manager((ip, 0).into())?)?;
    Ok(Certificates { trust, manager, node: None })
}

/// The address that is advertised, or listened on, or else the first that is not loopback's. A host
/// name often means loopback on its own machine.
fn reachable(config: &Config) -> io::Result<IpAddr> {
    let listen = config.listen.ip();
    let suits = |ip: &IpAddr| {
        ip.is_loopback() == listen.is_loopback() && (ip.is_ipv4() || listen.is_ipv6())
    };
    if let Some(host) = &config.network.advertise {
        let unknown = |cause| io::Error::other(format!("advertise = {host:?}: {cause}"));
        let found =
            (&**host, 0).to_socket_addrs().map_err(unknown)?.map(|found| found.ip()).find(suits);
        if let Some(ip) = found {
            return Ok(ip);
        }
    }
    if !listen.is_unspecified() {
        return Ok(listen);
    }
    let interfaces = nix::ifaddrs::getifaddrs()?.filter_map(|interface| {
        let address = interface.address?;
        let v6 = || Some(address.as_sockaddr_in6()?.ip()).filter(|ip| !ip.is_unicast_link_local());
        address.as_sockaddr_in().map(|v4| v4.ip().into()).or_else(|| v6().map(IpAddr::from))
    });
    // With no network, this machine's own callers are all that there are.
    Ok(interfaces.into_iter().find(suits).unwrap_or(std::net::Ipv4Addr::LOCALHOST.into()))
}
