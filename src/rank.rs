//! The parent of one rank of an MPI job. It carries the rank's PMI messages to the master, and turns
//! the endings that MPI counts as failures into failures of its container.

use crate::shell::mpi::exchange::{GONE, STOP, field};
use crate::shell::mpi::{MAX_LINE_BYTES, PASS};
use crate::terminal::say;
use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};
use std::sync::{Arc, mpsc};

/// What the rank's messages have come to.
#[derive(Debug, PartialEq)]
enum Stage {
    Unstarted,
    Started,
    Finalized,
    /// It is to be killed, with this code, for this reason.
    Stopped(u8, String),
}

/// Gives `None` once the writer has gone. A line that is too long comes without its end.
fn read_line(reader: &mut impl BufRead) -> Option<String> {
    let mut line = Vec::new();
    reader.take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).ok()?;
    let is_line = line.ends_with(b"\n") || line.len() == MAX_LINE_BYTES;
    is_line.then(|| String::from_utf8_lossy(&line).into_owned())
}

/// Passes on each request and its reply, until the rank has no more.
fn relay(mut program: &UnixStream, mut master: &TcpStream) -> Stage {
    let (mut requests, mut replies) = (BufReader::new(program), BufReader::new(master));
    let mut stage = Stage::Unstarted;
    while let Some(request) = read_line(&mut requests) {
        match field(&request, "cmd") {
            _ if !request.ends_with('\n') => {
                return Stage::Stopped(
                    1,
                    format!("its PMI message is over {MAX_LINE_BYTES} bytes"),
                );
            }
            Some("init") => stage = Stage::Started,
            Some("finalize") => stage = Stage::Finalized,
            Some("abort") => {
                let code = field(&request, "exitcode").and_then(|code| code.parse::<i32>().ok());
                let code = code.map(|code| code as u8).filter(|&code| code != 0);
                return Stage::Stopped(code.unwrap_or(1), "it has aborted".into());
            }
            _ => {}
        }
        let reply =
            master.write_all(request.as_bytes()).ok().and_then(|()| read_line(&mut replies));
        let reply = reply.unwrap_or_else(|| format!("{STOP}it has lost the job's master"));
        if let Some(why) = reply.strip_prefix(STOP) {
            return Stage::Stopped(1, why.trim_end().into());
        }
        // If it has gone, the next read says so.
        let _ = program.write_all(reply.as_bytes());
    }
    stage
}

/// Runs the program in this process's arguments, and ends as it does.
pub fn run() -> Result<ExitCode> {
    let pass = std::env::var(PASS).context("only an MPI job's master starts this")?;
    let (address, hello) = pass.split_once(' ').context("the pass has no address")?;
    let rank = field(hello, "rank").context("the pass has no rank")?;
    let context = || format!("rank {rank} cannot reach its master at {address}");
    let mut master = TcpStream::connect(address).with_context(context)?;
    master.set_nodelay(true)?;
    master.write_all(format!("{hello}\n").as_bytes()).with_context(context)?;

    let (ours, theirs) = UnixStream::pair()?;
    rustix::io::fcntl_setfd(&theirs, rustix::io::FdFlags::empty())?;
    // Every process of a container gets the signal, and the program's grace ends with this one.
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::default())?;
    let mut arguments = std::env::args_os().skip(2);
    let name = arguments.next().context("there is no command")?;
    let spawned = (Command::new(&name).args(arguments).env_remove(PASS))
        .env("PMI_FD", theirs.as_raw_fd().to_string())
        .env("PMI_RANK", rank)
        .env("PMI_SIZE", std::env::var_os("CREEL_TASK_COUNT").unwrap_or_default())
        .spawn();
    drop(theirs);
    let mut child = match spawned {
        Ok(child) => child,
        Err(cause) => {
            say(format_args!("cannot run {name:?}: {cause}"));
            return Ok(if cause.kind() == ErrorKind::NotFound { 127 } else { 126 }.into());
        }
    };

    let (pid, (sender, verdict)) = (Pid::from_child(&child), mpsc::channel());
    let ends = (ours.try_clone()?, master.try_clone()?);
    let relay = std::thread::spawn(move || {
        let stage = relay(&ends.0, &ends.1);
        let must_stop = matches!(stage, Stage::Stopped(..));
        if sender.send(stage).is_ok() && must_stop {
            // It is not reaped until this thread has ended, so its id is still its own.
            let _ = rustix::process::kill_process(pid, Signal::KILL);
        }
    });
    let options = rustix::process::WaitIdOptions::EXITED | rustix::process::WaitIdOptions::NOWAIT;
    rustix::io::retry_on_intr(|| {
        rustix::process::waitid(rustix::process::WaitId::Pid(pid), options)
    })?;
    // Its own children may hold its end, and it may have died at a barrier.
    let early = verdict.try_recv();
    let _ = (ours.shutdown(Shutdown::Read), master.shutdown(Shutdown::Read));
    let (was_stopped, stage) = (early.is_ok(), early.or_else(|_| verdict.recv())?);
    relay.join().expect("it does not panic");
    let status = child.wait()?;
    match (stage, status.signal(), status.code()) {
        (Stage::Stopped(code, why), _, exit) if was_stopped || exit == Some(0) => {
            say(format_args!("rank {rank} ends: {why}"));
            Ok(code.into())
        }
        (_, Some(signal), _) => crate::cli::die_by(signal),
        (Stage::Started, _, Some(0)) => bail!("rank {rank} exited without calling MPI_Finalize"),
        (_, _, Some(0)) => {
            // A master that has gone has no rank left to tell.
            let _ = master.write_all(format!("{GONE}\n").as_bytes());
            Ok(ExitCode::SUCCESS)
        }
        (_, _, code) => Ok((code.unwrap_or(1) as u8).into()),
    }
}
