//! The step from a keeper to a container's first process.
//!
//! It is `posix_spawn` with one thing more, a signal on the parent's death, so that the program
//! does not outlive an agent and keeper that are killed together. As there, the child borrows the
//! parent's memory until it execs, and no page table is copied.

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::{io, ptr};

/// The child makes a few system calls and nothing else.
const STACK_BYTES: usize = 64 << 10;
/// The size of the kernel's signal set.
const SIGSET_BYTES: usize = 8;

struct Plan<'a> {
    program: &'a CStr,
    args: Vec<*const c_char>,
    env: Vec<*const c_char>,
    outputs: [BorrowedFd<'a>; 2],
    parent: Pid,
    /// Set by the child if it cannot exec.
    errno: c_int,
}

/// Starts `program` in a process group of its own, with the caller's stdin and folder, and with
/// `outputs` as stdout and stderr. The caller must have one thread, and have called
/// [`shed_inheritance`].
pub fn spawn(
    program: &CStr,
    args: &[&CStr],
    env: &[&CStr],
    outputs: [BorrowedFd<'_>; 2],
) -> Result<Pid, Errno> {
    let pointers = |list: &[&CStr]| list.iter().map(|s| s.as_ptr()).chain([ptr::null()]).collect();
    let parent = rustix::process::getpid();
    let mut plan =
        Plan { program, args: pointers(args), env: pointers(env), outputs, parent, errno: 0 };
    let mut stack = [MaybeUninit::<u128>::uninit(); STACK_BYTES / 16];
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: CLONE_VFORK suspends this thread, the only one, until the child execs or exits, so
    // the child alone uses `plan` and `stack`, and both outlive that use. No signal has a handler
    // that could run in the child. The stack's top is aligned to 16 bytes.
    let pid = unsafe {
        libc::clone(child, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut plan).cast())
    };
    if pid < 0 {
        return Err(Errno::from_raw_os_error(last_errno()));
    }
    let pid = Pid::from_raw(pid).expect("only the child sees 0");
    if plan.errno == 0 {
        return Ok(pid);
    }
    rustix::process::waitpid(Some(pid), WaitOptions::empty())?;
    Err(Errno::from_raw_os_error(plan.errno))
}

extern "C" fn child(plan: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its `Plan`, which nothing else touches meanwhile.
    let plan = unsafe { &mut *plan.cast::<Plan>() };
    let ready = rustix::process::setpgid(None, None)
        .and_then(|()| rustix::process::set_parent_process_death_signal(Some(Signal::KILL)));
    if let Err(errno) = ready {
        plan.errno = errno.raw_os_error();
    } else if rustix::process::getppid() == Some(plan.parent) {
        // SAFETY: plain system calls, which take no lock and allocate nothing. The lists end with
        // a null, and point to strings that `spawn` borrows.
        unsafe {
            if libc::dup2(plan.outputs[0].as_raw_fd(), libc::STDOUT_FILENO) >= 0
                && libc::dup2(plan.outputs[1].as_raw_fd(), libc::STDERR_FILENO) >= 0
            {
                set_signal_mask(0);
                libc::execve(plan.program.as_ptr(), plan.args.as_ptr(), plan.env.as_ptr());
            }
        }
        plan.errno = last_errno();
    }
    127
}

/// Blocks every signal and gives each its default action, and closes every descriptor but the
/// standard three. Done once, this leaves a container nothing of the agent's to inherit.
///
/// The process must not yet have opened anything of its own.
pub fn shed_inheritance() -> io::Result<()> {
    set_signal_mask(u64::MAX);
    let default_action = [0u64; 4];
    for signal in 1..=libc::SIGRTMAX() {
        // SAFETY: the kernel reads one `sigaction`, in which zeros mean SIG_DFL. The C library's
        // wrapper would refuse its own two signals, which its `posix_spawn` leaves ignored.
        unsafe {
            libc::syscall(libc::SYS_rt_sigaction, signal, &default_action, 0usize, SIGSET_BYTES)
        };
    }
    let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<c_int> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process owns it. The listing's own is closed already.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

fn set_signal_mask(mask: u64) {
    // SAFETY: the kernel reads one signal set. With these arguments the call cannot fail.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &mask, 0usize, SIGSET_BYTES)
    };
}

fn last_errno() -> c_int {
    io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO)
}
