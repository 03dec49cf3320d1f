//! One caller's connection: TLS, then HTTP/1.1.

use super::seat::Strangers;
use super::socket::Socket;
use axum::Router;
use axum::http::{Extensions, Request};
use creel_wire::guest::{Arrival, Protocol, peer};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

/// For a handshake, for a request's headers, and between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// Active Directory's tickets reach 64 KiB before base64.
const MAX_HEADER_BYTES: usize = 128 << 10;

/// The connection that a request came by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peer {
    /// Our address, and the caller's.
    pub ends: [SocketAddr; 2],
    /// Whether the cluster is encrypted.
    pub needs_tls: bool,
    pub has_tls: bool,
}

impl Peer {
    pub fn of(request: &Extensions) -> Self {
        *request.get().expect("every request is given one")
    }

    /// That of every address in the cluster.
    pub fn scheme(self) -> &'static str {
        if self.needs_tls { "https" } else { "http" }
    }
}

/// The socket of a caller on this machine, whose owner the kernel can name.
#[derive(Clone, Debug)]
pub(crate) struct Local(pub Arc<std::net::TcpStream>);

pub(super) async fn serve(
    arrival: Arrival,
    strangers: Strangers,
    router: Router,
) -> io::Result<()> {
    let seat = Arc::new(strangers.enter(arrival.stream.peer_addr()?.ip()));
    let mut facts = Extensions::new();
    facts.insert(seat.clone());
    tokio::select! {
        served = greet(arrival, facts, router) => served,
        () = seat.ousted() => Ok(()),
    }
}

/// `facts` is what each of its requests is told of it.
async fn greet(arrival: Arrival, mut facts: Extensions, router: Router) -> io::Result<()> {
    let Arrival { protocol, stream, tls, guard } = arrival;
    let ends = [stream.local_addr()?, stream.peer_addr()?];
    stream.set_nodelay(true)?;
    if peer::is_here(ends) {
        facts.insert(Local(stream.try_clone()?.into()));
    }
    let socket = Socket::new(TcpStream::from_std(stream)?, guard);
    let peer = Peer { ends, needs_tls: tls.is_some(), has_tls: protocol == Protocol::Https };
    facts.insert(peer);
    match tls.filter(|_| peer.has_tls) {
        Some(config) => {
            let handshake = TlsAcceptor::from(config).accept(socket);
            speak(tokio::time::timeout(HEADER_TIMEOUT, handshake).await??, facts, router).await
        }
        None => speak(socket, facts, router).await,
    }
}

async fn speak(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    facts: Extensions,
    router: Router,
) -> io::Result<()> {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<_>| {
        request.extensions_mut().extend(facts.clone());
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES);
    http.serve_connection(TokioIo::new(socket), service).await.map_err(io::Error::other)
}
