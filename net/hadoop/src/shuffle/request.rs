//! A reducer's request.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use creel_wire::AppId;
use hmac::{Hmac, KeyInit, Mac};
use subtle::ConstantTimeEq;

/// MapReduce asks for 20 at a time, and Tez for 75.
const MAX_MAPS: usize = 256;
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_HEADERS: usize = 32;
const MAX_NAME_BYTES: usize = 255;

pub const BAD_REQUEST: &str = "400 Bad Request";
pub const UNAUTHORIZED: &str = "401 Unauthorized";

/// An HTTP status, and the cause.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal(pub &'static str, pub String);

fn bad(why: impl ToString) -> Refusal {
    Refusal(BAD_REQUEST, why.to_string())
}

/// A reducer's call for its part of some maps' output.
#[derive(Debug)]
pub struct Request {
    /// The job.
    pub app: AppId,
    /// The number of the part.
    pub reducer: u32,
    /// The attempts, each of which is a plain name for a folder.
    pub maps: Vec<String>,
    /// Whether the connection stays open after the reply.
    pub keep_alive: bool,
    /// The path and query, as they were sent.
    target: String,
    hash: Vec<u8>,
}

impl Request {
    /// The first request and its length, once all of it has come.
    pub fn read(bytes: &[u8]) -> Result<Option<(Self, usize)>, Refusal> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        match head.parse(&bytes[..bytes.len().min(MAX_HEAD_BYTES)]).map_err(bad)? {
            httparse::Status::Complete(length) => Ok(Some((Self::of(&head)?, length))),
            httparse::Status::Partial if bytes.len() < MAX_HEAD_BYTES => Ok(None),
            httparse::Status::Partial => Err(bad(format!("it is over {MAX_HEAD_BYTES} bytes"))),
        }
    }

    fn of(head: &httparse::Request<'_, '_>) -> Result<Self, Refusal> {
        let header = |name: &str| {
            let found = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map_or(&[][..], |header| header.value)
        };
        if head.method != Some("GET") {
            return Err(Refusal("405 Method Not Allowed", "the shuffle takes only GET".into()));
        }
        if header("name") != b"mapreduce" || header("version") != b"1.0.0" {
            return Err(bad("the headers `name: mapreduce` and `version: 1.0.0` are needed"));
        }
        let target = head.path.unwrap_or_default();
        let query = target.split_once('?').unwrap_or_default().1;
        let values = |wanted| {
            let pairs = url::form_urlencoded::parse(query.as_bytes());
            pairs.filter(move |(name, _)| name == wanted).map(|(_, value)| value)
        };
        let one = |name| match Vec::from_iter(values(name)).as_slice() {
            [value] => Ok(value.to_string()),
            _ => Err(bad(format!("the query needs one `{name}`"))),
        };
        let mut maps = Vec::new();
        values("map").for_each(|list| maps.extend(list.split(',').map(String::from)));
        if !(1..=MAX_MAPS).contains(&maps.len()) || !maps.iter().all(|map| is_plain(map)) {
            return Err(bad(format!("`map` must list the ids of 1 to {MAX_MAPS} attempts")));
        }
        Ok(Self {
            app: app_of(&one("job")?).ok_or_else(|| bad("`job` is not a job's id"))?,
            reducer: one("reduce")?.parse().map_err(|_| bad("`reduce` is not a number"))?,
            maps,
            keep_alive: head.version == Some(1)
                && !header("connection").eq_ignore_ascii_case(b"close"),
            target: target.into(),
            hash: header("UrlHash").into(),
        })
    }

    /// Checks that it was signed with `key` for this port, and gives the hash that signs the reply.
    pub fn verify(&self, key: &[u8], port: u16) -> Result<String, Refusal> {
        let expected = sign(key, format!("{port}{}", self.target).as_bytes());
        let is_right = bool::from(expected.as_bytes().ct_eq(&self.hash));
        is_right.then(|| sign(key, &self.hash)).ok_or_else(unauthorized)
    }
}

/// It does not tell a stranger which jobs are here.
pub fn unauthorized() -> Refusal {
    Refusal(UNAUTHORIZED, "the job is not on this node, or its UrlHash is wrong".into())
}

/// The hash of a request's port and target, or of that hash for its reply, under the job's key.
pub fn sign(key: &[u8], message: &[u8]) -> String {
    let mac = Hmac::<sha1::Sha1>::new_from_slice(key).expect("HMAC takes any key");
    BASE64_STANDARD.encode(mac.chain_update(message).finalize().into_bytes())
}

fn app_of(job: &str) -> Option<AppId> {
    let (cluster, number) = job.strip_prefix("job_")?.split_once('_')?;
    Some(AppId { cluster: cluster.parse().ok()?, number: number.parse().ok()? })
}

/// Frameworks spell their attempts differently.
fn is_plain(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_allowed)
}
