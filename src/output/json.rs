//! Output as a JSON array with an object for each line, written as it comes.

use super::{Sink, Source};
use creel_wire::{AppId, ContainerId};
use serde_json::json;
use std::io::{self, BufRead, BufWriter, Stdout, Write};

pub struct Array {
    app: AppId,
    out: BufWriter<Stdout>,
    is_empty: bool,
    line: Vec<u8>,
}

impl Array {
    pub fn new(app: AppId) -> Self {
        Self {
            app,
            out: BufWriter::with_capacity(64 << 10, io::stdout()),
            is_empty: true,
            line: Vec::new(),
        }
    }

    pub fn close(&mut self) -> io::Result<()> {
        writeln!(self.out, "{}", if self.is_empty { "[]" } else { "\n]" })?;
        self.out.flush()
    }
}

impl Sink for Array {
    fn write(&mut self, source: &Source, bytes: &[u8]) -> io::Result<()> {
        let [task, container, stream] = [
            json!(source.task),
            json!(ContainerId { app: self.app, number: source.container }.to_string()),
            json!(source.stream.to_string()),
        ];
        // All but the text is the same for each line.
        let start =
            format!("\n{{\"task\":{task},\"container\":{container},\"stream\":{stream},\"text\":");
        let mut rest = bytes;
        while rest.read_until(b'\n', &mut self.line)? > 0 {
            let Some(text) = self.line.strip_suffix(b"\n") else { continue };
            self.out.write_all(if self.is_empty { b"[" } else { b"," })?;
            self.out.write_all(start.as_bytes())?;
            match str::from_utf8(text) {
                Ok(text) => serde_json::to_writer(&mut self.out, text),
                Err(_) => serde_json::to_writer(&mut self.out, &String::from_utf8_lossy(text)),
            }?;
            self.out.write_all(b"}")?;
            self.is_empty = false;
            self.line.clear();
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
