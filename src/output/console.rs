//! This process's stdout and stderr, and the progress bar beneath them.

use super::{Sink, Source};
use creel_wire::logs::Stream;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

const BUFFER_BYTES: usize = 64 << 10;
const LARGE_PIPE_BYTES: usize = 1 << 20;
const REDRAW: Duration = Duration::from_millis(250);

pub struct Console {
    /// One buffer serves both streams, so that their order holds when they share a destination.
    buffer: Vec<u8>,
    stream: Stream,
    /// Where everything goes, if not each stream to its like.
    only: Option<Stream>,
    /// Whether stdout has been asked to take more at once.
    widened: bool,
    bar: Option<ProgressBar>,
}

impl Console {
    pub fn plain(only: Option<Stream>) -> Self {
        Self { buffer: Vec::new(), stream: Stream::Stdout, only, widened: false, bar: None }
    }

    /// With a bar that counts `tasks`, if stderr is a terminal.
    pub fn new(all_to_stderr: bool, tasks: u32) -> Self {
        let bar = ProgressBar::new(tasks.into()).with_finish(ProgressFinish::AndClear);
        let bar = (!bar.is_hidden()).then(|| {
            let style = ProgressStyle::with_template("{bar:30} {pos}/{len} tasks, {elapsed}");
            bar.set_style(style.expect("the template is valid"));
            bar.enable_steady_tick(REDRAW);
            bar
        });
        Self { bar, ..Self::plain(all_to_stderr.then_some(Stream::Stderr)) }
    }

    pub fn set_progress(&self, progress: f32) {
        if let Some(bar) = &self.bar {
            let tasks = bar.length().unwrap_or_default() as f64;
            bar.set_position((f64::from(progress) * tasks).round() as u64);
        }
    }

    /// Rust's own stdout would search the bytes for their last line, and write that apart.
    fn deliver(&self, mut bytes: &[u8]) -> io::Result<()> {
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let out = if self.stream == Stream::Stderr { stderr.as_fd() } else { stdout.as_fd() };
        while !bytes.is_empty() {
            match retry_on_intr(|| rustix::io::write(out, bytes)) {
                Ok(written) => bytes = &bytes[written..],
                // Whoever shares the descriptor, as Node and ssh do, may have made it non-blocking.
                Err(Errno::AGAIN) => {
                    retry_on_intr(|| poll(&mut [PollFd::new(&out, PollFlags::OUT)], None))?;
                }
                Err(cause) => {
                    let name = if self.stream == Stream::Stderr { "stderr" } else { "stdout" };
                    return Err(io::Error::new(
                        cause.kind(),
                        format!("cannot write to {name}: {cause}"),
                    ));
                }
            }
        }
        Ok(())
    }

    fn aside<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

impl Sink for Console {
    fn write(&mut self, source: &Source, bytes: &[u8]) -> io::Result<()> {
        // A lone task's output may stop in mid-line, where the bar would be drawn over it.
        if let Some(bar) = self.bar.take_if(|bar| bar.length() == Some(1)) {
            bar.finish_and_clear();
        }
        let stream = self.only.clone().or_else(|| source.stream.stands_for());
        let stream = stream.unwrap_or(Stream::Stdout);
        // The bar must not be drawn into the middle of a long line.
        let may_pause = self.bar.is_none() || self.buffer.ends_with(b"\n");
        let is_large = bytes.len() >= BUFFER_BYTES && self.bar.is_none();
        if stream != self.stream || is_large || self.buffer.len() >= BUFFER_BYTES && may_pause {
            self.flush()?;
        }
        self.stream = stream;
        if is_large {
            if !std::mem::replace(&mut self.widened, true) {
                // It may be no pipe, and a refusal costs only speed.
                let _ = rustix::pipe::fcntl_setpipe_size(io::stdout(), LARGE_PIPE_BYTES);
            }
            return self.deliver(bytes);
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let written = self.aside(|| self.deliver(&self.buffer));
        self.buffer.clear();
        written
    }

    fn say(&mut self, message: &str) {
        self.aside(|| crate::terminal::say(message));
    }
}
