//! A web server on loopback that counts its downloads.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// The page whose body never comes.
pub const SLOW: &str = "slow";

#[derive(Default)]
struct Pages {
    /// By name: the headers and the body.
    served: HashMap<String, (String, Vec<u8>)>,
    downloads: Vec<String>,
    hang_ups: usize,
}

#[derive(Clone)]
pub struct Web(SocketAddr, Arc<Mutex<Pages>>);

impl Web {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self(listener.local_addr().unwrap(), Arc::default());
        web.put(SLOW, "never");
        let server = web.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.answer(&stream));
            }
        });
        web
    }

    /// Serves a page with a tag that changes with it, and gives its URL. With `?signed` after that,
    /// only GET is allowed.
    pub fn put(&self, name: &str, body: impl AsRef<[u8]>) -> String {
        let tag = format!("ETag: \"{}\"\r\n", fastrand::u64(..));
        self.put_with(name, &tag, body)
    }

    pub fn put_with(&self, name: &str, headers: &str, body: impl AsRef<[u8]>) -> String {
        self.1.lock().unwrap().served.insert(name.into(), (headers.into(), body.as_ref().into()));
        self.url(name)
    }

    pub fn remove(&self, name: &str) {
        self.1.lock().unwrap().served.remove(name);
    }

    pub fn url(&self, name: &str) -> String {
        format!("http://{}/{name}", self.0)
    }

    pub fn downloads(&self, name: &str) -> usize {
        self.1.lock().unwrap().downloads.iter().filter(|page| *page == name).count()
    }

    /// How many clients have given up on [`SLOW`].
    pub fn hang_ups(&self) -> usize {
        self.1.lock().unwrap().hang_ups
    }

    fn answer(&self, mut stream: &TcpStream) -> Option<()> {
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        let request = lines.next()?;
        lines.find(String::is_empty)?;
        let (method, rest) = request.split_once(" /")?;
        let name = rest.split([' ', '?']).next()?;
        let page = self.1.lock().unwrap().served.get(name).cloned();
        let status = if page.is_some() { "200 OK" } else { "404 Not Found" };
        let status = if method == "HEAD" && rest.contains("?signed") { "403 No" } else { status };
        let (headers, body) = page.unwrap_or_default();
        if method == "GET" {
            self.1.lock().unwrap().downloads.push(name.into());
        }
        let headers = format!("{headers}Content-Length: {}\r\nConnection: close", body.len());
        write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n").ok()?;
        match (method, name) {
            ("GET", SLOW) => {
                lines.next();
                self.1.lock().unwrap().hang_ups += 1;
                None
            }
            ("GET", _) => stream.write_all(&body).ok(),
            _ => None,
        }
    }
}
