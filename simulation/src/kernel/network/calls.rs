//! The system calls of hubs.

use super::{Packet, Port, Socket};
use crate::kernel::{HOSTS, MANAGER_HOST, ThreadId, program, trace, with};
use creel_wire::socket::Address;
use creel_wire::socket::simulated::System;
use mio::Token;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Read};
use std::net::SocketAddr;
use std::time::Duration;

fn port(address: &Address) -> Port {
    match address {
        Address::Tcp(address) | Address::Tls(address, _) => Some(*address),
        Address::Manager(_) | Address::Door(..) => None,
    }
}

/// The kernel, as hubs call it.
pub struct Sockets;

impl System for Sockets {
    fn listen(&self, address: &Address) -> io::Result<usize> {
        with(|kernel| {
            let id = kernel.open(kernel.host(), kernel.network.sockets.len(), false);
            kernel.network.listeners.insert(port(address), id);
            Ok(id)
        })
    }

    fn accept(&self, listener: usize) -> io::Result<usize> {
        let caller = with(|kernel| kernel.network.sockets[listener].callers.pop_front());
        caller.ok_or(ErrorKind::WouldBlock.into())
    }

    fn connect(&self, address: &Address) -> io::Result<usize> {
        with(|kernel| {
            let (port, near) = (port(address), kernel.network.sockets.len());
            if port.is_none() && !kernel.network.listeners.contains_key(&port) {
                return Err(ErrorKind::ConnectionRefused.into());
            }
            let is_at = |to: SocketAddr| (0..HOSTS).find(|&at| super::address(at, to.port()) == to);
            let host = port.map_or(Some(MANAGER_HOST), is_at).ok_or(ErrorKind::HostUnreachable)?;
            kernel.open(kernel.host(), near + 1, port.is_none());
            let far = kernel.open(host, near, port.is_none());
            kernel.note(format_args!(
                "calls {} as #{near}",
                port.map_or("the manager".into(), |to| to.to_string())
            ));
            kernel.post(far, Packet::Call(port));
            Ok(near)
        })
    }

    fn peer_uid(&self, socket: usize) -> Option<u32> {
        with(|kernel| kernel.network.sockets[socket].is_local.then_some(0))
    }

    fn read(&self, socket: usize, buffer: &mut [u8]) -> io::Result<usize> {
        with(|kernel| {
            let Socket { arrived, has_ended, .. } = &mut kernel.network.sockets[socket];
            if arrived.is_empty() && !*has_ended {
                return Err(ErrorKind::WouldBlock.into());
            }
            arrived.make_contiguous();
            arrived.read(buffer)
        })
    }

    fn write(&self, socket: usize, bytes: &[u8]) {
        with(|kernel| {
            let mut hasher = DefaultHasher::new();
            (kernel.now, socket, bytes).hash(&mut hasher);
            kernel.digest = kernel.digest.wrapping_add(hasher.finish());
            let peer = kernel.network.sockets[socket].peer;
            if kernel.is_tracing {
                for frame in trace::frames(bytes) {
                    kernel.note(format_args!("#{} {frame}", socket.min(peer)));
                }
            }
            match kernel.network.sockets[peer].is_gone {
                true => kernel.post(socket, Packet::End),
                false => kernel.post(peer, Packet::Bytes(bytes.into())),
            }
        })
    }

    fn close(&self, socket: usize) {
        with(|kernel| kernel.close(socket));
    }

    fn register(&self, socket: usize, token: Option<Token>) {
        with(|kernel| {
            kernel.unregister(socket);
            kernel.network.sockets[socket].owner = token.map(|to| (ThreadId(kernel.current), to));
            kernel.signal(socket);
        })
    }

    fn wait(&self, timeout: Option<Duration>) -> Vec<(Token, bool)> {
        let is_ready = with(|kernel| !kernel.threads[kernel.current].ready.is_empty());
        program::block(if is_ready { Some(Duration::ZERO) } else { timeout });
        with(|kernel| std::mem::take(&mut kernel.threads[kernel.current].ready))
    }
}
