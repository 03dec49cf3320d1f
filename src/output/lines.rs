//! Keeps different containers' lines apart, however their bytes are cut and interleaved.
//!
//! No byte is changed or dropped. The only byte added is a newline, after an unfinished last line
//! that would otherwise run into another container's.

use super::{Sink, Source};
use creel_wire::ContainerNumber;
use creel_wire::logs::Stream;
use std::collections::HashMap;
use std::io::{self, Read, Seek, Write};
use tempfile::SpooledTempFile;

/// The start of a line that is longer than this waits on disk for its end.
const HELD_IN_MEMORY: usize = 1 << 20;

/// How many tasks write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tasks {
    /// Its bytes pass at once, so a prompt or a meter shows before its line ends.
    One,
    Many,
    /// If it proves to be one, its bytes pass unchanged.
    Unknown,
}

pub struct Lines<S> {
    tasks: Tasks,
    sink: S,
    held: HashMap<Source, SpooledTempFile>,
    writer: Option<ContainerNumber>,
    /// The writer's streams that have been left in the middle of a line.
    unfinished: Vec<Source>,
}

impl<S: Sink> Lines<S> {
    pub fn new(tasks: Tasks, sink: S) -> Self {
        Self { tasks, sink, held: HashMap::new(), writer: None, unfinished: Vec::new() }
    }

    pub fn sink(&mut self) -> &mut S {
        &mut self.sink
    }

    pub(super) fn push(&mut self, source: &Source, bytes: &[u8], last: bool) -> io::Result<()> {
        let at_once = last || self.tasks == Tasks::One;
        let line_end = || bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let (ready, rest) = bytes.split_at(if at_once { bytes.len() } else { line_end() });
        if last || !ready.is_empty() {
            self.release(source)?;
            self.write(source, ready)?;
        }
        if !rest.is_empty() {
            let spool = || SpooledTempFile::new(HELD_IN_MEMORY);
            self.held.entry(source.clone()).or_insert_with(spool).write_all(rest)?;
        }
        if self.tasks == Tasks::Many {
            self.end_lines(|_| true)?;
        }
        Ok(())
    }

    pub fn say(&mut self, message: &str) -> io::Result<()> {
        self.end_lines(|stream| *stream == Stream::Stderr)?;
        self.sink.flush()?;
        self.sink.say(message);
        Ok(())
    }

    /// Writes the lines whose ends never came.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        let mut sources: Vec<_> = self.held.keys().cloned().collect();
        sources.sort_by_key(|source| (source.container, source.stream.clone()));
        sources.iter().try_for_each(|source| self.push(source, &[], true))?;
        self.sink.flush()
    }

    fn release(&mut self, source: &Source) -> io::Result<()> {
        let Some(mut held) = self.held.remove(source) else { return Ok(()) };
        held.rewind()?;
        let mut buffer = [0; 8 << 10];
        loop {
            match held.read(&mut buffer)? {
                0 => return Ok(()),
                length => self.write(source, &buffer[..length])?,
            }
        }
    }

    fn write(&mut self, source: &Source, bytes: &[u8]) -> io::Result<()> {
        let Some(&last) = bytes.last() else { return Ok(()) };
        if self.writer.replace(source.container).is_some_and(|writer| writer != source.container) {
            self.end_lines(|_| true)?;
            if self.tasks == Tasks::Unknown {
                self.tasks = Tasks::Many;
            }
        }
        self.unfinished.retain(|open| open != source);
        self.unfinished.extend((last != b'\n').then(|| source.clone()));
        self.sink.write(source, bytes)
    }

    fn end_lines(&mut self, on: impl Fn(&Stream) -> bool) -> io::Result<()> {
        let mut ended = self.unfinished.extract_if(.., |source| on(&source.stream));
        ended.try_for_each(|source| self.sink.write(&source, b"\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Both streams in one place, as on a terminal.
    impl Sink for Vec<u8> {
        fn write(&mut self, _: &Source, bytes: &[u8]) -> io::Result<()> {
            self.write_all(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn source(container: u64) -> Source {
        let stream = if container < 3 { Stream::Stdout } else { Stream::Stderr };
        Source { container: ContainerNumber(container), task: None, stream }
    }

    fn shown(tasks: Tasks, chunks: &[(u64, &str, bool)]) -> String {
        let mut lines = Lines::new(tasks, Vec::new());
        for &(container, text, last) in chunks {
            lines.push(&source(container), text.as_bytes(), last).unwrap();
        }
        lines.finish().unwrap();
        String::from_utf8(lines.sink).unwrap()
    }

    #[test]
    fn lines_cut_anywhere_come_out_whole() {
        let chunks = [(1, "a", false), (2, "x\ny", false), (3, "e", true), (1, "b\nc", false)];
        for tasks in [Tasks::Many, Tasks::Unknown] {
            assert_eq!(shown(tasks, &chunks), "x\ne\nab\nc\ny\n");
        }
    }

    #[test]
    fn a_lone_container_passes_unchanged() {
        for tasks in [Tasks::One, Tasks::Unknown] {
            assert_eq!(shown(tasks, &[(1, "a\r", false), (1, "\n\0b", true)]), "a\r\n\0b");
        }
    }

    #[test]
    fn a_retry_starts_on_a_new_line() {
        assert_eq!(shown(Tasks::One, &[(1, "half", true), (2, "whole", true)]), "half\nwhole");
    }

    #[test]
    fn a_line_too_long_for_memory_is_still_whole() {
        let long = "a".repeat(HELD_IN_MEMORY);
        let chunks = [(1, &*long, false), (2, "x\n", false), (1, &long, false), (1, "\n", true)];
        assert!(shown(Tasks::Many, &chunks) == format!("x\n{long}{long}\n"));
    }
}
