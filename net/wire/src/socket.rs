//! The two kinds of socket, behind one type.

#[doc(hidden)]
pub mod simulated;

use mio::event::Source;
use mio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use rustix::fs::{Mode, OFlags};
use simulated::{Handle, SYSTEM};
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

/// The name of the manager's Unix socket in a cluster's folder.
pub const MANAGER_SOCKET: &str = "manager.sock";
/// The name of the file there that has the manager's TCP address. It lasts while the manager runs or
/// is expected back, and a cluster whose nodes end with its manager has none.
pub const MANAGER_ADDRESS: &str = "manager.address";

/// An idle connection to another machine is probed this often, and ends when this many go unanswered.
const KEEPALIVE: std::time::Duration = std::time::Duration::from_secs(3);
const KEEPALIVE_PROBES: u32 = 4;

/// Where a server listens.
#[derive(Clone, Debug)]
pub enum Address {
    /// Plain TCP, which only loopback may carry.
    Tcp(SocketAddr),
    /// TCP with TLS, as a [`Trust`](crate::tls::Trust) gives it.
    Tls(SocketAddr, crate::tls::Server),
    /// The manager's Unix socket in this folder.
    Manager(PathBuf),
    /// A guest's host, for this caller.
    Door(crate::guest::Door, crate::guest::Visitor),
}

impl Address {
    /// Refuses an address at which plain bytes would leave the machine.
    pub(crate) fn check_plain(&self) -> io::Result<()> {
        match self {
            Self::Tcp(address) if !address.ip().is_loopback() => Err(io::Error::other(format!(
                "{address} is not a loopback address, and the connection would not be encrypted"
            ))),
            _ => Ok(()),
        }
    }
}

/// A connected, non-blocking socket.
#[derive(Debug)]
pub enum Socket {
    /// Over TCP.
    Tcp(TcpStream),
    /// On this machine.
    Unix(UnixStream),
    #[doc(hidden)]
    Simulated(Handle),
}

impl Socket {
    /// Starts to connect. A TCP peer's refusal shows at the first read or write.
    pub fn connect(address: &Address) -> io::Result<Self> {
        if let Some(system) = SYSTEM.get() {
            return Ok(Self::Simulated(Handle(system.connect(address)?)));
        }
        match address {
            Address::Tcp(address) | Address::Tls(address, _) => {
                Self::tcp(TcpStream::connect(*address)?)
            }
            Address::Manager(dir) => {
                // A non-blocking connect would fail, not wait, while the listener's backlog is full.
                let stream = in_folder(dir, |path| std::os::unix::net::UnixStream::connect(path))?;
                stream.set_nonblocking(true)?;
                Ok(Self::Unix(UnixStream::from_std(stream)))
            }
            Address::Door(door, visitor) => {
                Ok(Self::Unix(UnixStream::from_std(door.open(visitor.clone())?)))
            }
        }
    }

    fn tcp(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        // A machine that loses power or its link closes nothing, and some peers wait in silence.
        if stream.local_addr().is_ok_and(|own| !own.ip().is_loopback()) {
            use rustix::net::sockopt;
            sockopt::set_tcp_keepidle(&stream, KEEPALIVE)?;
            sockopt::set_tcp_keepintvl(&stream, KEEPALIVE)?;
            sockopt::set_tcp_keepcnt(&stream, KEEPALIVE_PROBES)?;
            sockopt::set_socket_keepalive(&stream, true)?;
        }
        Ok(Self::Tcp(stream))
    }

    /// The user at the other end, where the kernel can name one.
    pub fn peer_uid(&self) -> Option<u32> {
        let stream = match self {
            Self::Tcp(_) => return None,
            Self::Unix(stream) => stream,
            Self::Simulated(socket) => return Handle::system().peer_uid(socket.0),
        };
        Some(rustix::net::sockopt::socket_peercred(stream).ok()?.uid.as_raw())
    }

    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(stream) => stream.read(buffer),
            Self::Unix(stream) => stream.read(buffer),
            Self::Simulated(socket) => Handle::system().read(socket.0, buffer),
        }
    }

    pub(crate) fn source(&mut self) -> &mut dyn Source {
        match self {
            Self::Tcp(stream) => stream,
            Self::Unix(stream) => stream,
            Self::Simulated(socket) => socket,
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(stream) => stream.write(bytes),
            Self::Unix(stream) => stream.write(bytes),
            Self::Simulated(socket) => {
                Handle::system().write(socket.0, bytes);
                Ok(bytes.len())
            }
        }
    }

    fn write_vectored(&mut self, parts: &[io::IoSlice<'_>]) -> io::Result<usize> {
        match self {
            Self::Tcp(stream) => stream.write_vectored(parts),
            Self::Unix(stream) => stream.write_vectored(parts),
            Self::Simulated(_) => parts.iter().map(|part| self.write(part)).sum(),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A listening, non-blocking socket.
#[derive(Debug)]
pub(crate) enum Listener {
    /// Over TCP.
    Tcp(TcpListener),
    /// On this machine.
    Unix(UnixListener),
    Simulated(Handle),
}

impl Listener {
    /// Listens, and gives the address with its port filled in. A Unix socket's file must not exist.
    pub(crate) fn bind(address: &Address) -> io::Result<(Self, Address)> {
        if let Some(system) = SYSTEM.get() {
            return Ok((Self::Simulated(Handle(system.listen(address)?)), address.clone()));
        }
        match address {
            Address::Tcp(address) | Address::Tls(address, _) => {
                let listener = listen_tcp(*address)?;
                let bound = Address::Tcp(listener.local_addr()?);
                Ok((Self::Tcp(listener), bound))
            }
            Address::Manager(dir) => {
                let listener = in_folder(dir, |path| UnixListener::bind(path))?;
                Ok((Self::Unix(listener), address.clone()))
            }
            Address::Door(..) => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    pub(crate) fn accept(&self) -> io::Result<Socket> {
        match self {
            Self::Tcp(listener) => Socket::tcp(listener.accept()?.0),
            Self::Unix(listener) => Ok(Socket::Unix(listener.accept()?.0)),
            Self::Simulated(listener) => {
                Ok(Socket::Simulated(Handle(Handle::system().accept(listener.0)?)))
            }
        }
    }

    pub(crate) fn source(&mut self) -> &mut dyn Source {
        match self {
            Self::Tcp(listener) => listener,
            Self::Unix(listener) => listener,
            Self::Simulated(listener) => listener,
        }
    }
}

/// Listens with the longest queue that the kernel allows. mio's 128 drops a crowd's handshakes.
pub fn listen_tcp(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    rustix::net::listen(&listener, i32::MAX)?;
    Ok(listener)
}

/// Reaches the socket through its folder's descriptor, since a socket's path has only 107 bytes.
fn in_folder<T>(dir: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = rustix::fs::open(dir, flags, Mode::empty())?;
    open(Path::new(&format!("/proc/self/fd/{}/{MANAGER_SOCKET}", folder.as_raw_fd())))
}
