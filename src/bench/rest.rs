//! A caller of a manager's web server.

use anyhow::{Context, Result, ensure};
use creel_client::Client;
use creel_wire::access::IssueToken;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

/// Each request has a connection of its own, as one of `curl`'s does.
pub struct Rest {
    address: SocketAddr,
    token: String,
}

impl Rest {
    pub fn new(client: &mut Client) -> Result<Self> {
        let token = client.call(IssueToken::default())?.login.token;
        let token = token.context("the manager gave no token")?.to_text();
        Ok(Self { address: manager_address(client)?, token })
    }

    pub fn get(&self, path: &str) -> Result<String> {
        self.send("GET", path, "")
    }

    /// Gives the body of the reply.
    pub fn send(&self, method: &str, path: &str, body: &str) -> Result<String> {
        let (Self { address, token }, length) = (self, body.len());
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
             Content-Length: {length}\r\n\r\n{body}"
        );
        let mut stream = BufReader::new(TcpStream::connect(address)?);
        stream.get_mut().write_all(request.as_bytes())?;
        let (mut head, mut body) = (String::new(), String::new());
        while stream.read_line(&mut head)? > "\r\n".len() {}
        stream.read_to_string(&mut body)?;
        ensure!(head.starts_with("HTTP/1.0 20"), "{path}: {head}{body}");
        Ok(body)
    }
}

pub fn manager_address(client: &Client) -> Result<SocketAddr> {
    client.welcome().address.context("the manager gave no address")
}
