//! The stores that other servers keep. Their libraries are asynchronous, and share one runtime.

pub mod hdfs;
pub mod s3;
mod s3_settings;
pub mod web;

use crate::TIMEOUT;
use bytes::{Buf, Bytes};
use futures_util::stream::{BoxStream, Stream, StreamExt};
use std::io::{Error, ErrorKind, Read, Result};
use std::path::Path;
use std::sync::OnceLock;
use tokio::runtime::{Builder, Runtime};

fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).thread_name("creel-remote").enable_all().build()?;
    Ok(RUNTIME.get_or_init(|| runtime))
}

/// Runs one step of a call.
fn wait<T>(step: impl Future<Output = T>) -> Result<T> {
    let in_time = runtime()?.block_on(async { tokio::time::timeout(TIMEOUT, step).await });
    in_time.map_err(|_| Error::new(ErrorKind::TimedOut, format!("no answer came in {TIMEOUT:?}")))
}

/// The innermost cause. The layers above it repeat the URL, query and all.
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// `path` beneath `root`, with no slash at either end.
fn beneath(root: &str, path: &Path) -> Result<String> {
    let path = path.to_str().ok_or(ErrorKind::InvalidFilename)?;
    Ok(format!("{root}/{path}").trim_matches('/').into())
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message.into())
}

/// Reads a stream of chunks.
struct Chunks {
    stream: BoxStream<'static, Result<Bytes>>,
    unread: Bytes,
    /// How many more bytes were promised.
    due: u64,
}

impl Chunks {
    fn new(stream: impl Stream<Item = Result<Bytes>> + Send + 'static, due: u64) -> Self {
        Self { stream: stream.fuse().boxed(), unread: Bytes::new(), due }
    }
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        while self.unread.is_empty() {
            self.unread = match wait(self.stream.next())? {
                Some(chunk) => chunk?,
                None if self.due == 0 => break,
                None => return Err(Error::other(format!("it ended {} bytes early", self.due))),
            };
            self.due = self.due.saturating_sub(self.unread.len() as u64);
        }
        (&mut self.unread).reader().read(buffer)
    }
}
