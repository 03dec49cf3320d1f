//! A web server on loopback that says what a test tells it to.

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

pub struct Server {
    pub address: SocketAddr,
    /// The head of each, in lower case.
    pub requests: Receiver<String>,
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

impl Server {
    pub fn plain(answer: impl Fn(&str) -> String + Send + 'static) -> Self {
        Self::start(None, answer)
    }

    /// Gives its certificate too.
    pub fn tls(answer: impl Fn(&str) -> String + Send + 'static) -> (Self, String) {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = made.signing_key.serialize_der().try_into().unwrap();
        #[expect(deprecated, reason = "ring is the one provider that Creel builds")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
        (Self::start(Some(config.into()), answer), made.cert.pem())
    }

    fn start(
        tls: Option<Arc<ServerConfig>>,
        answer: impl Fn(&str) -> String + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (sender, requests)) = (listener.local_addr().unwrap(), channel());
        std::thread::spawn(move || {
            for socket in listener.incoming().map(Result::unwrap) {
                let mut stream: Box<dyn Stream> = match tls.clone() {
                    Some(tls) => {
                        Box::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket))
                    }
                    None => Box::new(socket),
                };
                let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()))
                    .join("\n")
                    .to_lowercase();
                let response = answer(&head);
                // A client may hang up early, and a test need not look at the requests.
                let _ = (sender.send(head), stream.write_all(response.as_bytes()), stream.flush());
            }
        });
        Self { address, requests }
    }
}

/// `status` may have headers after it.
pub fn response(status: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}
