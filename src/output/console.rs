//! This process's stdout and stderr, and the progress bar beneath them.

use super::{Sink, Source};
use creel_wire::node::Stream;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::{self, Write};
use std::time::Duration;

const BUFFER_BYTES: usize = 64 << 10;
const REDRAW: Duration = Duration::from_millis(250);

pub struct Console {
    /// One buffer serves both streams, so that their order holds when they share a destination.
    buffer: Vec<u8>,
    stream: Stream,
    all_to_stderr: bool,
    bar: Option<ProgressBar>,
}

impl Console {
    pub fn plain() -> Self {
        Self { buffer: Vec::new(), stream: Stream::Stdout, all_to_stderr: false, bar: None }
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
        Self { all_to_stderr, bar, ..Self::plain() }
    }

    pub fn set_progress(&self, progress: f32) {
        if let Some(bar) = &self.bar {
            let tasks = bar.length().unwrap_or_default() as f64;
            bar.set_position((f64::from(progress) * tasks).round() as u64);
        }
    }

    fn aside<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

impl Sink for Console {
    fn write(&mut self, source: Source, bytes: &[u8]) -> io::Result<()> {
        // A lone task's output may stop in mid-line, where the bar would be drawn over it.
        if let Some(bar) = self.bar.take_if(|bar| bar.length() == Some(1)) {
            bar.finish_and_clear();
        }
        let stream = if self.all_to_stderr { Stream::Stderr } else { source.stream };
        // The bar must not be drawn into the middle of a long line.
        let may_pause = self.bar.is_none() || self.buffer.ends_with(b"\n");
        if stream != self.stream || self.buffer.len() >= BUFFER_BYTES && may_pause {
            self.flush()?;
        }
        self.stream = stream;
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let written = self.aside(|| match self.stream {
            Stream::Stdout => {
                io::stdout().write_all(&self.buffer).and_then(|()| io::stdout().flush())
            }
            Stream::Stderr => io::stderr().write_all(&self.buffer),
        });
        self.buffer.clear();
        written
    }

    fn say(&mut self, message: &str) {
        self.aside(|| crate::terminal::say(message));
    }
}
