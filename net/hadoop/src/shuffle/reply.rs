//! The reply to one request. It holds one file open at a time, and none of the output in memory.

use super::Job;
use super::index::{Indexes, Part};
use super::request::{Refusal, Request};
use crate::writable::{write_bytes, write_number};
use creel_wire::AppId;
use rustix::net::SendFlags;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::Arc;

/// The most that one connection sends before the others have their turn.
const TURN_BYTES: u64 = 4 << 20;
/// What a map costs of that, for its opening.
const OPEN_BYTES: u64 = 64 << 10;

pub struct Reply {
    /// Goes first.
    text: Vec<u8>,
    /// Goes next.
    body: Option<(File, Range<u64>)>,
    /// The maps that have not been begun.
    maps: VecDeque<Output>,
    pub keep_alive: bool,
    /// Whose output it is, unless it is a refusal.
    pub app: Option<AppId>,
}

struct Output {
    job: Arc<Job>,
    map: String,
    header: Vec<u8>,
    range: Range<u64>,
}

impl Reply {
    /// Every map is found first, so that a missing one is an error and not a short reply.
    pub fn new(
        request: Request,
        hash: &str,
        job: &Arc<Job>,
        indexes: &Indexes,
    ) -> Result<Self, Refusal> {
        let (mut maps, mut length) = (VecDeque::new(), 0u128);
        for map in request.maps {
            let part = find(job, &map, request.reducer, indexes)
                .map_err(|cause| Refusal("500 Internal Server Error", format!("{map}: {cause}")))?;
            let mut header = Vec::new();
            write_bytes(&mut header, map.as_bytes());
            for number in [part.length, part.raw_length, request.reducer.into()] {
                write_number(&mut header, number as i64);
            }
            length += header.len() as u128 + u128::from(part.length);
            let range = part.start..part.start + part.length;
            maps.push_back(Output { job: job.clone(), map, header, range });
        }
        let text = head("200 OK", &format!("ReplyHash: {hash}"), length, request.keep_alive);
        Ok(Self { text, body: None, maps, keep_alive: request.keep_alive, app: Some(request.app) })
    }

    pub fn refuse(Refusal(status, why): Refusal) -> Self {
        // Fetchers read that wait in milliseconds.
        let more = "Content-Type: text/plain; charset=UTF-8\r\nRetry-After: 1000";
        let text = [head(status, more, why.len() as u128, false), why.into()].concat();
        Self { text, body: None, maps: VecDeque::new(), keep_alive: false, app: None }
    }

    /// Sends the rest, or fails with [`ErrorKind::WouldBlock`] if it needs another turn.
    pub fn send(&mut self, socket: &TcpStream) -> io::Result<()> {
        let mut spent = 0;
        while spent < TURN_BYTES {
            if !self.text.is_empty() {
                let mut flags = SendFlags::NOSIGNAL;
                flags.set(SendFlags::MORE, self.body.is_some() || !self.maps.is_empty());
                self.text.drain(..rustix::net::send(socket, &self.text, flags)?);
            } else if let Some((file, range)) = &mut self.body {
                let most = (range.end - range.start).min(TURN_BYTES) as usize;
                match rustix::fs::sendfile(socket, &*file, Some(&mut range.start), most)? {
                    0 => return Err(io::Error::other("a map's output has shrunk")),
                    sent => spent += sent as u64,
                }
                self.body.take_if(|(_, range)| range.is_empty());
            } else if let Some(Output { job, map, header, range }) = self.maps.pop_front() {
                let file = open(&job, &map, "file.out")?;
                (self.text, self.body) = (header, (!range.is_empty()).then_some((file, range)));
                spent += OPEN_BYTES;
            } else {
                return Ok(());
            }
        }
        Err(ErrorKind::WouldBlock.into())
    }
}

fn head(status: &str, more: &str, length: u128, keep_alive: bool) -> Vec<u8> {
    let connection = if keep_alive { "keep-alive" } else { "close" };
    let text = format!(
        "HTTP/1.1 {status}\r\nname: mapreduce\r\nversion: 1.0.0\r\n{more}\r\n\
         Content-Length: {length}\r\nConnection: {connection}\r\n\r\n"
    );
    text.into()
}

fn find(job: &Job, map: &str, reducer: u32, indexes: &Indexes) -> io::Result<Part> {
    let part = indexes.part(&open(job, map, "file.out.index")?, reducer)?;
    if open(job, map, "file.out")?.metadata()?.len() < part.start + part.length {
        return Err(io::Error::other("its output is shorter than its index says"));
    }
    Ok(part)
}

fn open(job: &Job, map: &str, name: &str) -> io::Result<File> {
    let missing = || io::Error::other(format!("this node has no {name} of the job's user for it"));
    job.files.open(format!("output/{map}/{name}").as_ref())?.ok_or_else(missing)
}
