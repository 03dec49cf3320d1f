//! What this machine is called, and how others reach it.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};

/// The kernel's name for this machine.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The address from which this machine would call `peer`.
pub fn address_towards(peer: IpAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind(if peer.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    // This only picks a route, and sends nothing.
    socket.connect((peer, 1))?;
    Ok(socket.local_addr()?.ip())
}

/// Has `bind` take `wanted`. If any port will do, it first tries the `last`, which callers know.
pub fn bind_again<T>(
    wanted: SocketAddr,
    last: u16,
    mut bind: impl FnMut(SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    match (wanted.port(), last) {
        (0, 1..) => bind((wanted.ip(), last).into()).or_else(|_| bind(wanted)),
        _ => bind(wanted),
    }
}
