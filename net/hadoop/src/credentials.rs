//! The file of tokens and secret keys that Hadoop's programs load when they log in.

use crate::bounded;
use crate::token::Token;
use crate::writable::{Reader, write_bytes, write_number};
use creel_wire::{Code, Error};
use prost::Message;

const MAGIC: &[u8] = b"HDTS";
/// The most that is read, padding aside. A job with a thousand tokens has a tenth of this.
pub const MAX_BYTES: usize = 2 << 20;
/// The most tokens, and the most secrets.
const MAX_ENTRIES: usize = 1 << 13;

/// Tokens and secret keys, each under an alias.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    /// By convention a token's alias is its service.
    pub tokens: Vec<(String, Token)>,
    /// Keys that only the application reads.
    pub secrets: Vec<(String, Vec<u8>)>,
}

#[derive(Message)]
struct Entries {
    #[prost(message, repeated, tag = "1")]
    tokens: Vec<Entry>,
    #[prost(message, repeated, tag = "2")]
    secrets: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, required, tag = "1")]
    alias: String,
    #[prost(message, optional, boxed, tag = "2")]
    token: Option<Box<Token>>,
    #[prost(bytes = "vec", optional, tag = "3")]
    secret: Option<Vec<u8>>,
}

impl Credentials {
    /// Reads either version. No bytes are no credentials, and whatever follows them is padding.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let read = match bytes[..bytes.len().min(MAX_BYTES)].strip_prefix(MAGIC) {
            None if bytes.is_empty() => Ok(Self::default()),
            None => Err(Error::malformed("they do not start with HDTS")),
            Some([0, rest @ ..]) => Self::read_writable(Reader(rest)),
            Some([1, rest @ ..]) => Self::read_protobuf(rest),
            Some(_) => Err(Error::malformed("their version is neither 0 nor 1")),
        };
        read.map_err(|cause| {
            let message = match bytes.len() {
                ..=MAX_BYTES => format!("unreadable credentials: {cause}"),
                _ => format!("the credentials are unreadable, or over {MAX_BYTES} bytes"),
            };
            Error::new(Code::Invalid, message)
        })
    }

    fn read_writable(mut reader: Reader<'_>) -> Result<Self, Error> {
        let mut read = Self::default();
        for _ in 0..check_count(reader.count()?)? {
            read.tokens.push((reader.text()?.into(), Token::read_writable(&mut reader)?));
        }
        for _ in 0..check_count(reader.count()?)? {
            read.secrets.push((reader.text()?.into(), reader.bytes()?.into()));
        }
        Ok(read)
    }

    fn read_protobuf(bytes: &[u8]) -> Result<Self, Error> {
        let Entries { tokens, secrets } =
            bounded::take(bytes, bounded::USUAL).map_err(Error::malformed)?;
        check_count(tokens.len().max(secrets.len()))?;
        let token = |entry: Entry| Some((entry.alias, *entry.token?));
        let secret = |entry: Entry| Some((entry.alias, entry.secret?));
        Ok(Self {
            tokens: tokens.into_iter().filter_map(token).collect(),
            secrets: secrets.into_iter().filter_map(secret).collect(),
        })
    }

    /// The file, in version 0, which every Hadoop reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = [MAGIC, &[0]].concat();
        write_number(&mut out, self.tokens.len() as i64);
        for (alias, token) in &self.tokens {
            write_bytes(&mut out, alias.as_bytes());
            token.write_writable(&mut out);
        }
        write_number(&mut out, self.secrets.len() as i64);
        for (alias, secret) in &self.secrets {
            write_bytes(&mut out, alias.as_bytes());
            write_bytes(&mut out, secret);
        }
        out
    }

    /// Adds a token under its service, in place of any that has that alias.
    pub fn add(&mut self, token: Token) {
        self.tokens.retain(|(alias, _)| *alias != token.service);
        self.tokens.push((token.service.clone(), token));
    }

    /// Takes out every token of a kind.
    pub fn remove(&mut self, kind: &str) {
        self.tokens.retain(|(_, token)| token.kind != kind);
    }
}

fn check_count(count: usize) -> Result<usize, Error> {
    let over = || Error::malformed(format!("{count} entries are over the limit of {MAX_ENTRIES}"));
    (count <= MAX_ENTRIES).then_some(count).ok_or_else(over)
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} and {} secrets", self.tokens, self.secrets.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WRITABLE: &[u8] = b"HDTS\0\x01\x01a\x02id\x02pw\x01K\x01s\x01\x01b\x03key";
    const PROTOBUF: &[u8] = b"HDTS\x01\x1f\x0a\x13\x0a\x01a\x12\x0e\x0a\x02id\x12\x02pw\x1a\x01K\
        \x22\x01s\x12\x08\x0a\x01b\x1a\x03key";

    #[test]
    fn a_host_of_empty_entries_is_refused() {
        let tokens = vec![Default::default(); MAX_ENTRIES + 1];
        let writable = Credentials { tokens, secrets: Vec::new() }.to_bytes();
        let protobuf = [&b"HDTS\x01\x80\x80\x40"[..], &b"\x0a\0".repeat(1 << 19)].concat();
        for file in [writable, protobuf] {
            assert!(Credentials::read(&file).unwrap_err().message.contains("over the limit"));
        }
    }

    #[test]
    fn both_versions_read_alike_with_or_without_padding() {
        for file in [WRITABLE, PROTOBUF] {
            for padding in [0, 7, MAX_BYTES] {
                let padded = [file, &vec![0; padding]].concat();
                assert_eq!(Credentials::read(&padded).unwrap().to_bytes(), WRITABLE);
            }
            for cut in 1..file.len() {
                assert_eq!(Credentials::read(&file[..cut]).unwrap_err().code, Code::Invalid);
            }
        }
        assert_eq!(Credentials::read(&[]), Ok(Credentials::default()));
    }
}
