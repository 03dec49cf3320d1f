//! What a standby settles at its start, so that a takeover does not fail for it: its name, its
//! port, its certificate and the depot.

use crate::manager::failed;
use crate::network::Presence;
use crate::{Config, DepotPlace, StartError};
use creel_wire::route::resolve;
use creel_wire::tls::Certificate;
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// In a shared depot. Each manager leaves a file there, by which the others know that they share it.
const MARKS: &str = "managers";

const NO_PORT: &str = "each of several managers needs a port that stays: set listen under \
    [manager] or give --listen, such as 0.0.0.0:7400";
const NO_DEPOT: &str = "uploads and logs would be lost at a failover. Under [manager], set depot to \
    a folder that all managers share, or to \"local\" to accept that";
const NO_COMMON_NAME: &str = "callers must know every manager by one name: set certificate_name \
    under [manager] to a name that all their certificates bear";

pub(super) struct Site {
    /// As `HOST:PORT`.
    pub name: String,
    pub address: SocketAddr,
    /// The operator's own. One that the cluster has made is in the store, which only a term opens.
    pub certificate: Option<Certificate>,
    marks: Option<PathBuf>,
    _port: OwnedFd,
}

impl Site {
    /// Unless `config` has a name to advertise, gives it the one in `listed` that is this manager's.
    pub fn prepare(config: &mut Config, listed: &[String]) -> Result<Self, StartError> {
        let (listen, network) = (config.listen, &mut config.network);
        let faults = [
            (listen.port() == 0, NO_PORT),
            (config.depot_place.is_none(), NO_DEPOT),
            (network.own.is_some() && network.certificate_name.is_none(), NO_COMMON_NAME),
        ];
        if let Some((_, why)) = faults.into_iter().find(|fault| fault.0) {
            return Err(StartError::Unfit(why.into()));
        }
        network.advertise = network.advertise.take().or_else(|| own_host(listed, listen));
        let _port = reserve(listen).map_err(failed(format!("listen on {listen}")))?;
        let Presence { name, address, certificates, .. } = Presence::plan(config)?;
        let certificate = certificates.map(|own| own.manager);
        let marks = match &config.depot_place {
            Some(DepotPlace::Shared(folder)) => {
                let step = format!("use the depot {}", folder.display());
                Some(leave_mark(folder, &name).map_err(failed(step))?)
            }
            _ => None,
        };
        Ok(Self { name, address, certificate, marks, _port })
    }

    /// Checks that the manager called `other` has the same depot.
    pub fn check_depot(&self, other: &str) -> Result<(), StartError> {
        match &self.marks {
            Some(marks) if !marks.join(other).exists() => Err(StartError::Unfit(format!(
                "the depot is not shared with manager {other}, which has left no file in {}",
                marks.display()
            ))),
            _ => Ok(()),
        }
    }
}

/// The folder itself is not made, since that would hide a missing mount.
fn leave_mark(depot: &Path, name: &str) -> io::Result<PathBuf> {
    fs::read_dir(depot)?;
    let marks = depot.join(MARKS);
    fs::create_dir_all(&marks)?;
    fs::write(marks.join(name), "").map(|()| marks)
}

fn own_host(listed: &[String], listen: SocketAddr) -> Option<String> {
    let is_here = |at: SocketAddr| match listen.ip().is_unspecified() {
        true => UdpSocket::bind((at.ip(), 0)).is_ok(),
        false => at.ip() == listen.ip(),
    };
    let is_own =
        |name: &&String| resolve(name, 0).is_ok_and(|at| at.port() == listen.port() && is_here(at));
    let (host, _) = listed.iter().find(is_own)?.rsplit_once(':')?;
    Some(host.trim_matches(['[', ']']).into())
}

/// Binds without listening. Callers are refused, no outgoing connection is given the port, and a
/// listener can still be bound to it.
fn reserve(address: SocketAddr) -> io::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    sockopt::set_socket_reuseaddr(&socket, true)?;
    rustix::net::bind(&socket, &address)?;
    Ok(socket)
}
