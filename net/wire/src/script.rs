//! Runs a script that an operator has given the manager or an agent.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

/// A script's writes fail past this.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// Gives its status and what it printed. Whatever it has started in its process group is killed
/// when it ends, or at the timeout.
pub fn run(command: &mut Command, timeout: Duration) -> io::Result<(ExitStatus, String)> {
    // Unlike a pipe, a file neither fills up nor is held open by a process that is left behind.
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut output = File::from(memfd_create("script", flags)?);
    output.set_len(MAX_OUTPUT_BYTES)?;
    fcntl_add_seals(&output, SealFlags::GROW)?;
    let mut child =
        command.stdin(Stdio::null()).stdout(output.try_clone()?).process_group(0).spawn()?;
    let (pid, limit) = (Pid::from_child(&child), Timespec::try_from(timeout).ok());
    let ended = pidfd_open(pid, PidfdFlags::empty()).and_then(|exit| {
        retry_on_intr(|| poll(&mut [PollFd::new(&exit, PollFlags::IN)], limit.as_ref()))
    });
    // The group lasts until its leader is reaped, so the number is still its own.
    let _ = kill_process_group(pid, Signal::KILL);
    let status = child.kill().and_then(|()| child.wait())?;
    if ended? == 0 {
        return Err(io::Error::other(format!("it did not end within {timeout:?}")));
    }
    let mut bytes = vec![0; output.stream_position()?.min(MAX_OUTPUT_BYTES) as usize];
    let length = output.read_at(&mut bytes, 0)?;
    Ok((status, String::from_utf8_lossy(&bytes[..length]).into_owned()))
}
