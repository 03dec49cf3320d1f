//! Who is at the other end of a TCP connection within this machine, as the kernel tells it.

use procfs::net::{TcpNetEntry, TcpState};
use std::io;
use std::net::{SocketAddr, TcpStream};

/// A reader of the kernel's table can miss a row while others come and go.
const TRIES: usize = 3;

/// Whether a connection with these two addresses, ours and the peer's, never leaves this machine.
pub fn is_here(ends: [SocketAddr; 2]) -> bool {
    let [own, peer] = ends.map(|end| end.ip().to_canonical());
    peer.is_loopback() || peer == own
}

/// The user who made the peer's socket. A relay, such as an SSH tunnel, shows as the relay's user.
///
/// It reads a row for each socket on the machine, so no event loop may call it.
pub fn uid(stream: &TcpStream) -> io::Result<u32> {
    let canonical = |address: SocketAddr| (address.ip().to_canonical(), address.port());
    let ends = [stream.peer_addr()?, stream.local_addr()?].map(canonical);
    // Once its owner has closed it, a socket has no inode and its row says root.
    let is_peer = |row: &TcpNetEntry| {
        [row.local_address, row.remote_address].map(canonical) == ends
            && row.state == TcpState::Established
            && row.inode != 0
    };
    // Java's sockets are in the second table even when they speak IPv4.
    let tables = [procfs::net::tcp, procfs::net::tcp6].into_iter().cycle().take(2 * TRIES);
    let row = tables.filter_map(|read| read().ok()).flatten().find(is_peer);
    // If the peer has reset the connection, another user's socket may have taken its addresses.
    stream.peer_addr()?;
    let unnamed = || io::Error::other("the kernel cannot name the caller; is it on this machine?");
    row.map(|row| row.uid).ok_or_else(unnamed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{Read, Write};

    #[test]
    fn a_peer_is_named_only_while_it_holds_its_socket() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut peer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut own, _) = listener.accept().unwrap();
        assert_eq!(uid(&own).unwrap(), rustix::process::geteuid().as_raw());
        peer.write_all(b"a call").unwrap();
        drop(peer);
        assert_eq!(own.read_to_end(&mut Vec::new()).unwrap(), 6);
        assert!(uid(&own).is_err());
    }
}
