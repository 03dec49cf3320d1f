//! The step from a keeper to a container's first process.
//!
//! It is `posix_spawn` with three things more: the container's cgroup, its user, and a signal on the
//! parent's death, so that the program does not outlive a keeper and launcher that are killed
//! together. As there, the child borrows the parent's memory until it execs, and no page table is copied.

use super::rights::Rights;
use crate::limits::Fence;
use nix::sys::signal::SigSet;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::BorrowedFd;
use std::{io, ptr};

/// The child makes a few system calls and nothing else.
const STACK_BYTES: usize = 64 << 10;

/// What a container's first process is put in.
pub struct Context<'a> {
    /// Its stdin, if not the keeper's empty one.
    pub input: Option<BorrowedFd<'a>>,
    /// Its stdout and stderr.
    pub outputs: [BorrowedFd<'a>; 2],
    pub rights: Option<&'a Rights>,
}

/// Why no program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Fork(Errno),
    Prepare(Errno),
    Exec(Errno),
}

struct Plan<'a> {
    program: &'a CStr,
    args: Vec<*const c_char>,
    env: Vec<*const c_char>,
    umask: Option<u32>,
    context: &'a Context<'a>,
    fence: &'a Fence,
    parent: Pid,
    /// Set by the child.
    failure: Option<Failure>,
}

/// Starts `program` in a process group of its own, with the caller's folder. The caller
/// must have one thread, and have called [`shed_inheritance`].
pub fn spawn(
    program: &CStr,
    args: &[&CStr],
    env: &[&CStr],
    umask: Option<u32>,
    context: &Context<'_>,
    fence: &Fence,
) -> Result<Pid, Failure> {
    let pointers = |list: &[&CStr]| list.iter().map(|s| s.as_ptr()).chain([ptr::null()]).collect();
    let parent = rustix::process::getpid();
    let mut plan = Plan {
        program,
        args: pointers(args),
        env: pointers(env),
        umask,
        context,
        fence,
        parent,
        failure: None,
    };
    // On this thread's stack, every page of it would be touched and stay.
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / 16);
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: CLONE_VFORK suspends this thread, the only one, until the child execs or exits, so
    // the child alone uses `plan` and `stack`, and both outlive that use. No signal has a handler
    // that could run in the child. The stack's top is aligned to 16 bytes.
    let pid = unsafe {
        libc::clone(child, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut plan).cast())
    };
    let pid = Pid::from_raw(pid.max(0)).ok_or_else(|| Failure::Fork(last_errno()))?;
    let Some(failure) = plan.failure else { return Ok(pid) };
    rustix::process::waitpid(Some(pid), WaitOptions::empty()).map_err(Failure::Fork)?;
    Err(failure)
}

/// It makes plain system calls, which take no lock and allocate nothing.
extern "C" fn child(plan: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its `Plan`, which nothing else touches meanwhile.
    let plan = unsafe { &mut *plan.cast::<Plan>() };
    if let Some(umask) = plan.umask {
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(umask));
    }
    if let Err(errno) = prepare(plan.context, plan.fence) {
        plan.failure = Some(Failure::Prepare(errno));
    } else if rustix::process::getppid() == Some(plan.parent) {
        // With this argument it cannot fail.
        let _ = SigSet::empty().thread_set_mask();
        // SAFETY: the lists end with a null, and point to strings that `spawn` borrows.
        unsafe { libc::execve(plan.program.as_ptr(), plan.args.as_ptr(), plan.env.as_ptr()) };
        plan.failure = Some(Failure::Exec(last_errno()));
    }
    127
}

fn prepare(context: &Context<'_>, fence: &Fence) -> Result<(), Errno> {
    fence.enter()?;
    rustix::process::setpgid(None, None)?;
    context.input.map_or(Ok(()), rustix::stdio::dup2_stdin)?;
    rustix::stdio::dup2_stdout(context.outputs[0])?;
    rustix::stdio::dup2_stderr(context.outputs[1])?;
    // This makes the borrowed memory undumpable, so the user cannot trace its way into the keeper.
    context.rights.map_or(Ok(()), Rights::assume)?;
    // Last, since a change of user clears it.
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
}

/// Blocks every signal and gives each its default action, and closes every descriptor but the
/// standard three. Done once, this leaves a container nothing of the agent's to inherit.
///
/// The process must have one thread, and must not yet have opened anything of its own.
pub fn shed_inheritance() -> io::Result<()> {
    SigSet::all().thread_set_mask()?;
    (1..=libc::SIGRTMAX()).for_each(crate::process::restore_default);
    let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<c_int> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: it is inherited, so nothing in this process owns it. The listing's own is closed
        // already, and no other thread can have been given that number.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

fn last_errno() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)
}
