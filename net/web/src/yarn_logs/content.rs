//! Sends the bytes of listed files, exactly as many as were listed, whatever has become of them.

use super::listing::{File, Part, Selection};
use crate::{Failure, Viewer};
use axum::body::Body;
use bytes::{Buf, Bytes};
use creel_client::{Chunk, Client, LogEvent, Logs};
use creel_hadoop::tfile::Piece;
use creel_wire::ContainerNumber;
use creel_wire::logs::Stream;
use hashbrown::HashMap;
use std::collections::VecDeque;
use std::io;
use std::ops::Range;

/// What stands, again and again, for bytes that went after they were listed.
const GONE: &[u8] = b"[creel: these bytes are lost]\n";
const MOST_GONE_BYTES: u64 = 64 << 10;

/// A range of the pieces, whose content is the files.
pub async fn body(
    viewer: &Viewer,
    selection: Selection,
    files: Vec<File>,
    pieces: Vec<Piece>,
    range: Range<u64>,
) -> Result<Body, Failure> {
    let mut content = Content::new(viewer.with_own(Ok).await?, selection, files);
    let (sender, mut receiver) = tokio::sync::mpsc::channel(2);
    let viewer = viewer.clone();
    tokio::task::spawn_blocking(move || {
        let _counted = viewer;
        let mut send = |bytes| sender.blocking_send(Ok(bytes)).map_err(io::Error::other);
        if let Err(cause) = content.copy(pieces, range, &mut send) {
            let _ = sender.blocking_send(Err(cause));
        }
    });
    Ok(Body::from_stream(futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx))))
}

type Sink<'a> = &'a mut dyn FnMut(Bytes) -> io::Result<()>;

/// Files one after another. Nothing is fetched until some of a log is to be sent.
struct Content {
    /// Each with its file's number, and how much of it has been passed.
    parts: VecDeque<(usize, Part)>,
    passed: u64,
    numbers: HashMap<(ContainerNumber, Stream), usize>,
    unopened: Option<(Client, Selection)>,
    logs: Option<Logs>,
    /// The bytes that came last, with their file's number and their offset in its log.
    at: (usize, u64),
    bytes: Bytes,
}

impl Content {
    fn new(client: Client, selection: Selection, files: Vec<File>) -> Self {
        let (mut parts, mut numbers) = (VecDeque::new(), HashMap::new());
        for (number, file) in files.into_iter().enumerate() {
            numbers.insert((file.log.container, file.log.stream), number);
            parts.extend(file.parts.into_iter().map(|part| (number, part)));
        }
        let (passed, logs, at, bytes) = Default::default();
        Self { parts, passed, numbers, unopened: Some((client, selection)), logs, at, bytes }
    }

    fn copy(&mut self, pieces: Vec<Piece>, range: Range<u64>, send: Sink) -> io::Result<()> {
        let mut start = 0;
        for piece in pieces {
            let length = piece.length();
            let [from, to] =
                [range.start, range.end].map(|at| at.saturating_sub(start).min(length));
            start += length;
            match piece {
                Piece::Bytes(_) if from == to => {}
                Piece::Bytes(bytes) => send(Bytes::from(bytes).slice(from as usize..to as usize))?,
                Piece::Content(_) => {
                    self.pass(from, None)?;
                    self.pass(to - from, Some(&mut *send))?;
                    self.pass(length - to, None)?;
                }
            }
        }
        Ok(())
    }

    fn pass(&mut self, mut length: u64, mut send: Option<Sink>) -> io::Result<()> {
        while length > 0 {
            let (number, part) = self.parts.pop_front().ok_or(io::ErrorKind::UnexpectedEof)?;
            let (from, to) = (self.passed, part.length().min(self.passed + length));
            match (&part, &mut send) {
                (_, None) => {}
                (Part::Text(text), Some(send)) => {
                    send(Bytes::copy_from_slice(&text.as_bytes()[from as usize..to as usize]))?;
                }
                (Part::Held(held), Some(send)) => {
                    self.send_held(number, held.start + from..held.start + to, *send)?;
                }
            }
            (length, self.passed) = (length - (to - from), 0);
            if to < part.length() {
                self.passed = to;
                self.parts.push_front((number, part));
            }
        }
        Ok(())
    }

    fn send_held(&mut self, number: usize, mut range: Range<u64>, send: Sink) -> io::Result<()> {
        while !range.is_empty() {
            let ((file, offset), left) = (self.at, range.end - range.start);
            let end = offset + self.bytes.len() as u64;
            if (file, end) <= (number, range.start) {
                self.fetch().map_err(io::Error::other)?;
                continue;
            }
            let bytes = if self.at <= (number, range.start) {
                self.bytes.advance((range.start - offset) as usize);
                self.at.1 = range.start;
                self.bytes.slice(..left.min(end - range.start) as usize)
            } else {
                let gap = if file == number { left.min(offset - range.start) } else { left };
                GONE.iter().copied().cycle().take(gap.min(MOST_GONE_BYTES) as usize).collect()
            };
            range.start += bytes.len() as u64;
            send(bytes)?;
        }
        Ok(())
    }

    fn fetch(&mut self) -> creel_client::Result<()> {
        if let Some((client, selection)) = self.unopened.take() {
            self.logs = Some(selection.open(client)?);
        }
        match self.logs.as_mut().expect("it has been opened").poll(None)? {
            Some(LogEvent::Output(Chunk { container, stream, cut, bytes, .. })) => {
                if let Some(&number) = self.numbers.get(&(container, stream)) {
                    let end = self.at.1 + self.bytes.len() as u64;
                    self.at = (number, cut + if number == self.at.0 { end } else { 0 });
                    self.bytes = bytes;
                }
            }
            Some(LogEvent::End) => self.at = (usize::MAX, 0),
            _ => {}
        }
        Ok(())
    }
}
