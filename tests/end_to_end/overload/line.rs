//! A connection that does only what a test tells it to.

use crate::site::PATIENCE;
use creel_wire::Error;
use creel_wire::call::{Call, decode_reply, encode_call};
use creel_wire::frame::{HEADER_BYTES, Kind, read_cbor};
use creel_wire::hello::Hello;
use creel_wire::socket::MANAGER_SOCKET;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub enum Port {
    /// The manager's, in this folder. Unlike TCP, it lets little that is unread pile up in the kernel.
    Socket(PathBuf),
    Tcp(SocketAddr),
}

pub struct Line(File);

pub fn encoded(call: impl Call) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_call(&mut bytes, 1, call).unwrap();
    bytes
}

impl Port {
    pub fn connect(&self) -> Line {
        use rustix::net::sockopt::{Timeout, set_socket_timeout};
        let socket: OwnedFd = match self {
            Self::Tcp(address) => TcpStream::connect(address).unwrap().into(),
            Self::Socket(dir) => {
                // The folder's path may be too long for a socket's.
                let folder = File::open(dir).unwrap();
                let path = format!("/proc/self/fd/{}/{MANAGER_SOCKET}", folder.as_raw_fd());
                UnixStream::connect(path).unwrap().into()
            }
        };
        for direction in [Timeout::Recv, Timeout::Send] {
            set_socket_timeout(&socket, direction, Some(PATIENCE)).unwrap();
        }
        Line(socket.into())
    }

    pub fn greet(&self, hello: &Hello) -> Result<Line, Error> {
        let mut line = self.connect();
        line.call(hello.clone()).map(|_| line)
    }

    /// Says hello on up to `most` connections. Gives those that were welcome, and the first refusal.
    pub fn crowd(&self, hello: &Hello, most: usize) -> (Vec<Line>, Error) {
        let mut lines = Vec::new();
        for _ in 0..most {
            match self.greet(hello) {
                Ok(line) => lines.push(line),
                Err(refusal) => return (lines, refusal),
            }
        }
        panic!("all {most} were welcome")
    }
}

impl Line {
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    /// The next frame's body, or the error in a fatal one. It fails if the connection just ends.
    pub fn try_receive(&mut self) -> io::Result<Result<Vec<u8>, Error>> {
        let mut header = [0; HEADER_BYTES];
        self.0.read_exact(&mut header)?;
        let mut body = vec![0; u32::from_le_bytes(*header.first_chunk().unwrap()) as usize];
        self.0.read_exact(&mut body)?;
        Ok(if header[5] == Kind::Fatal as u8 { Err(read_cbor(&body).unwrap()) } else { Ok(body) })
    }

    pub fn reply<C: Call>(&mut self) -> Result<C::Reply, Error> {
        decode_reply::<C>(&self.try_receive().unwrap()?[8..])
    }

    pub fn call<C: Call>(&mut self, call: C) -> Result<C::Reply, Error> {
        self.send(&encoded(call)).unwrap();
        self.reply::<C>()
    }

    /// Reads up to the fatal frame.
    pub fn farewell(&mut self) -> Error {
        std::iter::repeat_with(|| self.try_receive().unwrap()).find_map(Result::err).unwrap()
    }

    /// Waits until the server has begun to answer or has hung up, and takes nothing.
    pub fn await_answer(&self) {
        rustix::net::recv(&self.0, &mut [0], rustix::net::RecvFlags::PEEK)
            .map(drop)
            .or_else(
                |cause| {
                    if cause == rustix::io::Errno::CONNRESET { Ok(()) } else { Err(cause) }
                },
            )
            .unwrap();
    }
}
