//! A container's stdout and stderr, on their way from its pipes to the disk.
//!
//! The kernel moves the bytes, so the keeper has no buffer, and the agent hears only how far they
//! have come. With no agent the keeper stores and cuts just the same.

use super::line::Line;
use super::message::{Notice, Run};
use super::rights::Rights;
use crate::folder::Layout;
use crate::logs::disk::{SEGMENT_BYTES, Shelf};
use creel_wire::logs::{LogName, Stream};
use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, splice};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;

/// A user may have only so many pages of pipes, so only a stream that has had this much gets a
/// large one.
const LOUD_BYTES: u64 = 4 << 20;
const LARGE_PIPE_BYTES: usize = 1 << 20;

/// How much of each of a container's streams is kept.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    /// The first bytes, in whole segments.
    pub head: u64,
    /// The last bytes, at least.
    pub tail: u64,
    /// How far it may write ahead of an attached reader, if there is one.
    pub window: Option<u64>,
}

/// How far a stream has come. It replaces the one before, so any but the last may be dropped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// The stream's place in [`Stream::STANDARD`].
    pub stream: usize,
    pub length: u64,
    pub cut: Range<u64>,
    pub loss: Option<String>,
}

/// How much of stdout and of stderr an attached reader has. Neither ever goes back.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Taken(pub [u64; 2]);

impl Taken {
    /// Nobody is attached any more.
    pub const ALL: Self = Self([u64::MAX; 2]);
}

/// A process's stdout and stderr.
#[derive(Debug)]
pub struct Pipes([(PipeReader, PipeWriter); 2]);

impl Pipes {
    pub fn new(owner: Option<&Rights>) -> io::Result<Self> {
        let pipe = || {
            let (reader, writer) = io::pipe()?;
            // The container can open the pipe for reading, and take what has just been counted.
            rustix::io::ioctl_fionbio(&reader, true)?;
            if let Some(owner) = owner {
                // Or it could not open /dev/stdout.
                rustix::fs::fchown(&writer, Some(owner.uid), Some(owner.gid))?;
            }
            io::Result::Ok((reader, writer))
        };
        Ok(Self([pipe()?, pipe()?]))
    }

    pub fn writers(&self) -> [BorrowedFd<'_>; 2] {
        self.0.each_ref().map(|(_, writer)| writer.as_fd())
    }
}

/// One container's output.
#[derive(Debug)]
pub struct Output([Capture; 2]);

impl Output {
    pub fn new(layout: &Layout, run: &Run, Pipes([stdout, stderr]): Pipes) -> Self {
        let shelf = Shelf::new(layout, run.container.app);
        let (role, terms) = (run.role(), run.output);
        let capture = |stream: usize, (reader, writer)| {
            let container = run.container.number;
            Capture {
                reader,
                writer,
                shelf: shelf.clone(),
                name: LogName { role, container, stream: Stream::STANDARD[stream].clone() },
                terms,
                segment: None,
                progress: Progress { stream, length: 0, cut: terms.head..terms.head, loss: None },
                taken: if terms.window.is_some() { 0 } else { u64::MAX },
                unmarked: 0,
            }
        };
        Self([capture(0, stdout), capture(1, stderr)])
    }

    /// The container's stdout and stderr.
    pub fn writers(&self) -> [BorrowedFd<'_>; 2] {
        self.0.each_ref().map(|capture| capture.writer.as_fd())
    }

    /// What to poll.
    pub fn sources(&self) -> [BorrowedFd<'_>; 2] {
        self.0.each_ref().map(|capture| capture.reader.as_fd())
    }

    /// Whether to poll the source of this index now. If not, the container waits as on a full pipe.
    pub fn wants(&self, index: usize) -> bool {
        let Capture { progress, taken, terms, .. } = &self.0[index];
        terms.window.is_none_or(|window| progress.length < taken.saturating_add(window))
    }

    pub fn obey(&mut self, Taken(taken): Taken) {
        for (capture, taken) in self.0.iter_mut().zip(taken) {
            capture.taken = capture.taken.max(taken);
        }
    }

    /// Tells a new agent how far the streams have come.
    pub fn repeat(&self, line: &mut Line) {
        self.0.iter().for_each(|capture| capture.report(line));
    }

    /// Stores some of what the source of this index holds.
    pub fn forward(&mut self, index: usize, line: &mut Line) -> io::Result<()> {
        self.0[index].drain()?;
        self.0[index].report(line);
        Ok(())
    }

    /// No process is left: stores the rest.
    pub fn finish(mut self, line: &mut Line) -> io::Result<()> {
        for capture in &mut self.0 {
            if capture.drain()? > 0 {
                capture.report(line);
            }
        }
        Ok(())
    }
}

#[derive(Debug)]
struct Capture {
    reader: PipeReader,
    /// Held, so that no end of file wakes the keeper.
    writer: PipeWriter,
    shelf: Shelf,
    name: LogName,
    terms: Terms,
    /// The one that has room.
    segment: Option<File>,
    progress: Progress,
    taken: u64,
    /// Bytes that were lost since the last that were stored.
    unmarked: u64,
}

impl Capture {
    fn report(&self, line: &mut Line) {
        if self.progress.length > 0 || self.progress.loss.is_some() {
            line.send(&Notice::Output(self.progress.clone()));
        }
    }

    /// Empties the pipe of what it holds now, and says how much that was. It is counted first, since
    /// a process outside the container may hold the pipe and write on.
    fn drain(&mut self) -> io::Result<u64> {
        let waiting = rustix::io::ioctl_fionread(&self.reader)?;
        self.store(waiting).map(|()| waiting)
    }

    /// Moves this much, or what the pipe has if that is less.
    fn store(&mut self, mut left: u64) -> io::Result<()> {
        let before = self.progress.length;
        while left > 0 {
            left -= match self.mark().and_then(|()| self.splice(left)) {
                Ok(moved) => moved,
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => break,
                Err(cause) => self.discard(left, &cause)?,
            };
        }
        self.cut();
        if (before + 1..=self.progress.length).contains(&LOUD_BYTES) {
            // A refusal costs only speed.
            let _ = fcntl_setpipe_size(&self.reader, LARGE_PIPE_BYTES);
        }
        Ok(())
    }

    fn splice(&mut self, most: u64) -> io::Result<u64> {
        self.append(most, |pipe, file, mut offset, length| {
            Ok(splice(pipe, None, file, Some(&mut offset), length, SpliceFlags::NONBLOCK)?)
        })
    }

    /// Has `write` put up to `most` bytes in the last segment, given the offset and the room there.
    fn append(
        &mut self,
        most: u64,
        write: impl FnOnce(&PipeReader, &File, u64, usize) -> io::Result<usize>,
    ) -> io::Result<u64> {
        let length = self.progress.length;
        let file = match &self.segment {
            Some(file) => file,
            None => self.segment.insert(self.shelf.create(&self.name, length)?),
        };
        let room = SEGMENT_BYTES - length % SEGMENT_BYTES;
        let written =
            write(&self.reader, file, length % SEGMENT_BYTES, most.min(room) as usize)? as u64;
        if written == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        self.progress.length += written;
        self.segment.take_if(|_| written == room);
        Ok(written)
    }

    /// A full disk costs output, and is reported with the log. It does not stop the container.
    fn discard(&mut self, length: u64, cause: &io::Error) -> io::Result<u64> {
        if self.progress.loss.is_none() {
            self.shelf.record_loss(&self.name, self.progress.loss.insert(cause.to_string()));
        }
        self.unmarked += length;
        match io::copy(&mut (&self.reader).take(length), &mut io::sink()) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(length),
            copied => copied,
        }
    }

    /// Shows where output was lost, once there is room again.
    fn mark(&mut self) -> io::Result<()> {
        if self.unmarked > 0 {
            let line = format!("\n[creel: {} bytes could not be stored here]\n", self.unmarked);
            let mut rest = line.as_bytes();
            while !rest.is_empty() {
                let write =
                    |_: &_, file: &File, offset, length| file.write_at(&rest[..length], offset);
                rest = &rest[self.append(rest.len() as u64, write)? as usize..];
            }
            self.unmarked = 0;
        }
        Ok(())
    }

    fn cut(&mut self) {
        let Progress { length, cut, .. } = &mut self.progress;
        while cut.end + SEGMENT_BYTES <= self.taken.min(length.saturating_sub(self.terms.tail)) {
            // The agent may have cut it already, to make room on the node.
            let _ = std::fs::remove_file(self.shelf.segment(&self.name, cut.end));
            cut.end += SEGMENT_BYTES;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use creel_wire::{AppId, ContainerId, ContainerNumber, Size, User};
    use std::io::Write;

    #[test]
    fn bytes_that_a_container_has_read_back_are_not_waited_for() {
        for has_room in [true, false] {
            let dir = tempfile::tempdir().unwrap();
            let (layout, app) = (Layout(dir.path().into()), AppId { cluster: 1, number: 1 });
            if has_room {
                crate::folder::create(&layout.app_logs(app)).unwrap();
            }
            let container = ContainerId { app, number: ContainerNumber(1) };
            let run = Run::new(container, User::current().unwrap(), Size::default());
            let Output([mut stdout, _]) = Output::new(&layout, &run, Pipes::new(None).unwrap());
            stdout.writer.write_all(b"left").unwrap();
            stdout.store(100).unwrap();
            let Progress { length, loss, .. } = stdout.progress;
            assert_eq!((length, loss.is_none()), (if has_room { 4 } else { 0 }, has_room));
        }
    }
}
