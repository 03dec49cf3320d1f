//! Output as a JSON array with an object for each line, written as it comes.

use super::{Sink, Source};
use creel_wire::{AppId, ContainerId};
use std::io::{self, BufWriter, Stdout, Write};

pub struct Array {
    app: AppId,
    out: BufWriter<Stdout>,
    is_empty: bool,
    line: Vec<u8>,
}

impl Array {
    pub fn new(app: AppId) -> Self {
        Self { app, out: BufWriter::new(io::stdout()), is_empty: true, line: Vec::new() }
    }

    pub fn close(&mut self) -> io::Result<()> {
        writeln!(self.out, "{}", if self.is_empty { "[]" } else { "\n]" })?;
        self.out.flush()
    }
}

impl Sink for Array {
    fn write(&mut self, source: &Source, bytes: &[u8]) -> io::Result<()> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            let Some(text) = self.line.strip_suffix(b"\n") else { continue };
            let line = serde_json::json!({
                "task": source.task,
                "container": ContainerId { app: self.app, number: source.container }.to_string(),
                "stream": source.stream.to_string(),
                "text": String::from_utf8_lossy(text),
            });
            write!(self.out, "{}\n{line}", if self.is_empty { '[' } else { ',' })?;
            self.is_empty = false;
            self.line.clear();
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
