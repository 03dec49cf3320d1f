//! A container's stdout and stderr, on their way from its pipes to the agent.

use super::CHUNK_BYTES;
use super::line::Line;
use super::message::{Notice, Run, Setup};
use creel_wire::Exit;
use creel_wire::node::Stream;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};

const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

/// How much of a container's output is kept.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Terms {}

/// How far a stream has come. It replaces the one before, so any but the last may be dropped.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Progress {}

/// How far an attached reader has come.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Taken {}

/// One container's output. The keeper holds the writing ends too, so no end of file wakes it.
#[derive(Debug)]
pub struct Output {
    pipes: [(PipeReader, PipeWriter); 2],
    chunk: Vec<u8>,
}

impl Output {
    pub fn new(_setup: &Setup, _run: &Run) -> io::Result<Self> {
        Ok(Self { pipes: [io::pipe()?, io::pipe()?], chunk: Vec::new() })
    }

    /// The container's stdout and stderr.
    pub fn writers(&self) -> [BorrowedFd<'_>; 2] {
        self.pipes.each_ref().map(|(_, writer)| writer.as_fd())
    }

    /// What to poll.
    pub fn sources(&self) -> [BorrowedFd<'_>; 2] {
        self.pipes.each_ref().map(|(reader, _)| reader.as_fd())
    }

    /// Whether to poll the source of this index now.
    pub fn wants(&self, _index: usize) -> bool {
        true
    }

    pub fn obey(&mut self, _taken: Taken) {}

    /// Tells a new agent how far the streams have come.
    pub fn repeat(&self, _line: &mut Line) {}

    /// Passes on some of what the source of this index holds. Returns false if the container must
    /// be stopped.
    pub fn forward(&mut self, index: usize, line: &mut Line) -> io::Result<bool> {
        self.read(index, line).map(|_| true)
    }

    /// No process is left: passes on the rest, and may amend the ending.
    pub fn finish(mut self, _exit: &mut Exit, line: &mut Line) -> io::Result<()> {
        for index in 0..STREAMS.len() {
            // Counted first, since a process outside the container may hold the pipe and write on.
            let mut left = rustix::io::ioctl_fionread(&self.pipes[index].0)? as usize;
            while left > 0 {
                left = left.saturating_sub(self.read(index, line)?);
            }
        }
        Ok(())
    }

    fn read(&mut self, index: usize, line: &mut Line) -> io::Result<usize> {
        self.chunk.resize(CHUNK_BYTES, 0);
        let length = self.pipes[index].0.read(&mut self.chunk)?;
        line.send(&Notice::output(STREAMS[index], &self.chunk[..length]));
        Ok(length)
    }
}
