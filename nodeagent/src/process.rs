//! Processes: this program's own file, and finding and reaping the tree beneath a subreaper.

use rustix::process::Pid;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// A path that runs this very program, even if its file has since been replaced or deleted.
pub fn own_program() -> PathBuf {
    let link = Path::new("/proc/self/exe");
    let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    // The real path is better while it holds, since `ps` names a process after it.
    let real = fs::read_link(link).ok().filter(|real| identity(real) == identity(link));
    real.unwrap_or_else(|| link.into())
}

/// Gives a signal its default action, whatever this process was started with.
pub fn restore_default(signal: libc::c_int) {
    const SIGSET_BYTES: usize = 8;
    // SAFETY: the kernel reads one `sigaction`, in which zeros mean SIG_DFL. The C library's
    // wrapper would refuse its own two signals, which its `posix_spawn` leaves ignored.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, &[0u64; 4], 0usize, SIGSET_BYTES) };
}

/// Reaps every child that has exited. Returns whether any child is left.
pub fn reap(mut exited: impl FnMut(Pid, ExitStatus, &libc::rusage)) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: a `rusage` is plain numbers, and the kernel writes only to the two that it is lent.
        let (pid, used) = unsafe {
            let mut used = std::mem::zeroed();
            (libc::wait4(-1, &mut status, libc::WNOHANG, &mut used), used)
        };
        // A call that does not wait is never interrupted, so it fails only for want of children.
        let Some(pid) = Pid::from_raw(pid.max(0)) else { return pid == 0 };
        exited(pid, ExitStatus::from_raw(status), &used);
    }
}

/// `roots` and everything beneath them, parents first.
///
/// The walk can miss a process that forks or is orphaned meanwhile. That one becomes the
/// subreaper's child when its ancestors die, so a walk at each SIGCHLD finds all in the end.
pub fn with_descendants(mut roots: Vec<Pid>) -> Vec<Pid> {
    let mut next = 0;
    while let Some(&parent) = roots.get(next) {
        roots.extend(children(parent));
        next += 1;
    }
    roots
}

pub fn children(parent: Pid) -> Vec<Pid> {
    // The kernel keeps these lists only if built with CONFIG_PROC_CHILDREN.
    if !Path::new("/proc/thread-self/children").exists() {
        return scan_for_children(parent);
    }
    let threads = fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid())).into_iter().flatten();
    let lists = threads.filter_map(|t| fs::read_to_string(t.ok()?.path().join("children")).ok());
    lists.collect::<Vec<_>>().join(" ").split_whitespace().filter_map(parse_pid).collect()
}

fn scan_for_children(parent: Pid) -> Vec<Pid> {
    let child = |entry: fs::DirEntry| {
        let pid = parse_pid(entry.file_name().to_str()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The state and the parent follow the name, which may hold any byte.
        let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        (parse_pid(fields.split_whitespace().nth(1)?)? == parent).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    #[test]
    fn both_ways_find_a_child() {
        let mut shell = Command::new("sh")
            .args(["-c", "exec 3<&0; cat <&3 & echo $!; wait"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(shell.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let (parent, cat) = (Pid::from_child(&shell), parse_pid(&line).unwrap());
        assert_eq!(scan_for_children(parent), [cat]);
        assert_eq!(with_descendants(vec![parent]), [parent, cat]);
        shell.wait().unwrap();
    }
}
