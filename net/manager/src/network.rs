//! Where a manager listens, where others reach it, and what it shows them.

use crate::manager::failed;
use crate::{Config, StartError};
use creel_trust::Certificates;
use creel_trust::kerberos::Acceptor;
use creel_wire::hub::Hub;
use creel_wire::socket::{Address, MANAGER_SOCKET};
use creel_wire::tls::Trust;
use std::fs::{self, Permissions};
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// How other machines reach a manager.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkConfig {
    /// Its host name or address, if not where it listens.
    pub advertise: Option<String>,
    /// Whether to use TLS even on loopback.
    pub tls: bool,
    /// The PEM files of the operator's own certificate, its key, and the authority of every server's.
    pub own: Option<[PathBuf; 3]>,
}

impl Config {
    /// Whether the cluster's TCP is TLS.
    pub fn is_encrypted(&self) -> bool {
        self.network.tls
            || self.kerberos.is_some()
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
}

impl Presence {
    /// That of a cluster on one machine.
    pub fn plain(address: SocketAddr) -> Self {
        Self { address, name: address.to_string(), certificates: None, made: None, acceptor: None }
    }

    /// Listens for TCP, on the last manager's port if any will do and that is free, and in the folder.
    pub fn establish(
        hub: &mut Hub,
        config: &Config,
        last_port: Option<u16>,
        mut made: Option<Certificates>,
    ) -> Result<Self, StartError> {
        let ip = reachable(config).map_err(failed("find this machine's address"))?;
        let host = config.network.advertise.clone().unwrap_or_else(|| ip.to_string());
        let certificates = match &config.network.own {
            Some(files) => {
                Some(read(files, &host, ip).map_err(failed("use the operator's certificate"))?)
            }
            None if config.is_encrypted() => {
                let own = made.take().map_or_else(Certificates::generate, Ok);
                Some(made.insert(own.map_err(failed("make certificates"))?).clone())
            }
            None => None,
        };
        let advertise = config.network.advertise.as_deref();
        let acceptor = config.kerberos.as_ref().map(|kerberos| kerberos.open(advertise));
        let acceptor =
            acceptor.transpose().map_err(io::Error::other).map_err(failed("set up Kerberos"))?;
        let mut listen =
            |address| hub.listen_tcp(address, certificates.as_ref().map(|all| &all.manager));
        let last = last_port.filter(|_| config.listen.port() == 0);
        let again = last.and_then(|port| listen((config.listen.ip(), port).into()).ok());
        let bound = again.map_or_else(|| listen(config.listen), Ok);
        let port = bound.map_err(failed(format!("listen on {}", config.listen)))?.port();
        // The folder's mode decides who may call. The kernel then says who did.
        let socket = config.dir.join(MANAGER_SOCKET);
        hub.listen(&Address::Manager(config.dir.clone()))
            .and_then(|_| fs::set_permissions(&socket, Permissions::from_mode(0o666)))
            .map_err(failed(format!("listen on {}", socket.display())))?;
        let mut presence = Self { certificates, made, acceptor, ..Self::plain((ip, port).into()) };
        if host.parse::<IpAddr>().is_err() {
            presence.name = format!("{host}:{port}");
        }
        Ok(presence)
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
