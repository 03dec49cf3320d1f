//! The TLS of one connection, between its socket and its buffers.

use crate::socket::Socket;
use bytes::BytesMut;
use std::io::{self, BufRead, ErrorKind, Write};

/// How many bytes of output are encrypted ahead of the socket.
const AHEAD_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct Encryption(Box<rustls::Connection>);

impl Encryption {
    pub fn new(mut session: rustls::Connection) -> Self {
        session.set_buffer_limit(Some(AHEAD_BYTES));
        Self(session.into())
    }

    /// Takes in bytes from the socket, and appends what they say to `input`.
    pub fn decrypt(&mut self, mut bytes: &[u8], input: &mut BytesMut) -> io::Result<()> {
        // Nothing is taken after the peer's goodbye, and the socket's end follows that.
        while !bytes.is_empty() && self.0.read_tls(&mut bytes)? > 0 {
            let failed =
                |cause| io::Error::new(ErrorKind::InvalidData, format!("TLS failed: {cause}"));
            self.0.process_new_packets().map_err(failed)?;
            let mut plain = self.0.reader();
            while let Ok(part @ [_, ..]) = plain.fill_buf() {
                input.extend_from_slice(part);
                let length = part.len();
                plain.consume(length);
            }
        }
        Ok(())
    }

    /// RFC 9266's name for this session, once the handshake is over.
    pub fn binding(&self) -> Option<[u8; 32]> {
        self.0.export_keying_material([0; 32], b"EXPORTER-Channel-Binding", None).ok()
    }

    /// Whether encrypted bytes wait for the socket.
    pub fn is_behind(&self) -> bool {
        self.0.wants_write()
    }

    /// Sends what waits, or else takes some of `bytes` for the next call, and says how many.
    pub fn write(&mut self, bytes: &[u8], socket: &mut Socket) -> io::Result<usize> {
        if self.0.wants_write() {
            self.0.write_tls(socket).map(|_| 0)
        } else if self.0.is_handshaking() {
            Err(ErrorKind::WouldBlock.into())
        } else {
            self.0.writer().write(bytes)
        }
    }
}
