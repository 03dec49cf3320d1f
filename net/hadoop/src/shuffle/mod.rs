//! MapReduce's shuffle, which Tez uses too: a web server that sends reducers their parts of maps' output.
//!
//! | Module | Job |
//! |---|---|
//! | `request` | reads a request, and checks its hash |
//! | `index` | finds a reducer's part in a map's output |
//! | `reply` | sends the parts, from the page cache to the socket |
//! | `server` | the connections and threads |

mod index;
mod reply;
mod request;
mod server;
#[cfg(test)]
mod tests;

pub use request::sign;

use crate::token::Token;
use crate::writable::Reader;
use creel_wire::service::{AppFiles, Service};
use creel_wire::{AppId, User};
use hashbrown::HashMap;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use server::Server;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Once, RwLock};

/// What launches call it.
pub const NAME: &str = "mapreduce_shuffle";

/// The jobs that are served, by their applications.
type Jobs = Arc<RwLock<HashMap<AppId, Arc<Job>>>>;

struct Job {
    /// What its requests are signed with.
    key: Vec<u8>,
    files: Arc<dyn AppFiles>,
    /// Lets it put one line in the agent's log, however many of its requests fail.
    warning: Once,
}

/// The service. It holds its port from the start, but has no listener or thread until a job comes.
#[derive(Default)]
pub struct Shuffle {
    jobs: Jobs,
    socket: Option<(Arc<TcpListener>, u16)>,
    server: Option<Server>,
}

impl std::fmt::Debug for Shuffle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(NAME)
    }
}

impl Shuffle {
    fn serve_if_needed(&mut self) {
        let is_needed = !self.jobs.read().expect("no holder panics").is_empty();
        if let (Some((socket, port)), None, true) = (&self.socket, &self.server, is_needed) {
            let started = Server::start(socket.clone(), *port, self.jobs.clone());
            self.server = started
                .inspect_err(|cause| tracing::warn!("the shuffle cannot start: {cause}"))
                .ok();
        }
    }
}

impl Service for Shuffle {
    fn name(&self) -> &str {
        NAME
    }

    fn bind(&mut self, address: SocketAddr) -> io::Result<Option<u16>> {
        (self.server, self.socket) = (None, None);
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(family, SocketType::STREAM, flags, None)?;
        // The last agent's connections may linger on the port.
        net::sockopt::set_socket_reuseaddr(&socket, true)?;
        net::bind(&socket, &address)?;
        // Until it listens, that option would let another program take the port.
        net::sockopt::set_socket_reuseaddr(&socket, false)?;
        let socket = TcpListener::from(socket);
        let port = socket.local_addr()?.port();
        self.socket = Some((Arc::new(socket), port));
        self.serve_if_needed();
        Ok(Some(port))
    }

    fn metadata(&self) -> Vec<u8> {
        self.socket.iter().flat_map(|&(_, port)| i32::from(port).to_be_bytes()).collect()
    }

    fn start_app(&mut self, app: AppId, _: &User, data: &[u8], files: Arc<dyn AppFiles>) {
        match Token::read_writable(&mut Reader(data)) {
            Ok(Token { password: key, .. }) if !key.is_empty() => {
                let job = Arc::new(Job { key, files, warning: Once::new() });
                self.jobs.write().expect("no holder panics").insert(app, job);
                self.serve_if_needed();
            }
            _ => tracing::warn!("{app} gave the shuffle no token, so its output is not served"),
        }
    }

    fn stop_app(&mut self, app: AppId) {
        self.jobs.write().expect("no holder panics").remove(&app);
    }
}

/// The parsers that the fuzz targets reach.
#[doc(hidden)]
pub mod fuzzing {
    pub use super::index::{Part, check as check_index};
    pub use super::request::Request;
}
