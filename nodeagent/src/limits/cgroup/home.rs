//! Finding the agent's own group in each hierarchy, and making it fit to have children.

use super::{Parents, Version, failed, members, open_to_write, read, write};
use procfs::process::MountInfo;
use rustix::process::Pid;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Where Creel's own processes go on version 2, on which a group cannot hold both processes and
/// limited groups.
const DAEMONS: &str = "creel-daemons";
/// How often to move them, if more are being started meanwhile.
const MOVES: usize = 20;

/// The groups beneath which this process may make its own.
pub fn find() -> io::Result<Parents> {
    let proc = Path::new("/proc/self");
    let mounts = fs::read(proc.join("mountinfo"))?;
    let (mounts, groups) = (String::from_utf8_lossy(&mounts), read(proc, "cgroup")?);
    let own = |controller| locate(&mounts, &groups, controller);
    if let Some(memory) = own("memory") {
        return Ok(Parents { version: Version::V1, memory, cpu: own("cpu"), pids: own("pids") });
    }
    let mut home = own("").ok_or(io::Error::other("no cgroup file system is mounted"))?;
    if home.ends_with(DAEMONS) {
        home.pop();
    }
    let offered = read(&home, "cgroup.controllers")?;
    if !offered.split_whitespace().any(|name| name == "memory") {
        return Err(io::Error::other(format!("{home:?} has no memory controller")));
    }
    take_over(&home)?;
    let with = |controller| enable(&home, controller).ok().map(|()| home.clone());
    Ok(Parents { version: Version::V2, cpu: with("cpu"), pids: with("pids"), memory: home })
}

/// Lets the children of a group of version 2 use a controller.
pub fn enable(group: &Path, controller: &str) -> io::Result<()> {
    const FILE: &str = "cgroup.subtree_control";
    if read(group, FILE)?.split_whitespace().any(|name| name == controller) {
        return Ok(());
    }
    write(group, FILE, format_args!("+{controller}"))
}

/// This process's group in the hierarchy of a controller, or for "" in the unified one.
fn locate(mounts: &str, groups: &str, controller: &str) -> Option<PathBuf> {
    let group = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then_some(Path::new(group))
    })?;
    // A later mount may hide an earlier one.
    let mounts = mounts.lines().rev().filter_map(|line| MountInfo::from_line(line).ok());
    let mut mounts = mounts.filter(|mount| match controller {
        "" => mount.fs_type == "cgroup2",
        _ => mount.fs_type == "cgroup" && mount.super_options.contains_key(controller),
    });
    mounts.find_map(|mount| {
        let below = group.strip_prefix(&mount.root).ok().filter(|path| !path.starts_with(".."))?;
        Some(mount.mount_point.iter().chain(below).collect())
    })
}

/// Enables the memory controller beneath `home`, first moving Creel's processes out of the way.
fn take_over(home: &Path) -> io::Result<()> {
    // Without this right, no process can pass from one of its children to another.
    open_to_write(home, "cgroup.procs")?;
    for _ in 0..MOVES {
        match enable(home, "memory") {
            Err(cause) if cause.kind() == ErrorKind::ResourceBusy => vacate(home)?,
            outcome => return outcome,
        }
    }
    enable(home, "memory")
}

fn vacate(home: &Path) -> io::Result<()> {
    let members = members(home)?;
    let own = program(rustix::process::getpid())?;
    let is_ours = |pid| match program(pid) {
        Ok(program) => program == own,
        Err(cause) => cause.kind() == ErrorKind::NotFound,
    };
    if !members.iter().all(|pid| pid.is_some_and(is_ours)) {
        return Err(io::Error::other(format!(
            "{home:?} also holds other programs; give the agent a cgroup of its own, \
             as systemd's Delegate=yes does"
        )));
    }
    let daemons = home.join(DAEMONS);
    fs::create_dir_all(&daemons).map_err(failed("made", &daemons))?;
    for pid in members.into_iter().flatten() {
        // It may have exited. If it stays, enabling the controller fails and says so.
        let _ = write(&daemons, "cgroup.procs", pid);
    }
    Ok(())
}

/// The path of a process's program, even if an upgrade has replaced the file.
fn program(pid: Pid) -> io::Result<String> {
    let path = fs::read_link(format!("/proc/{pid}/exe"))?;
    Ok(path.to_string_lossy().trim_end_matches(" (deleted)").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_found_through_the_mount_that_shows_it() {
        let mounts = "\
            37 36 0:33 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n\
            38 36 0:34 /docker/1 /cg/memory rw - cgroup cgroup rw,memory\n\
            39 36 0:35 /other /cg/pids rw - cgroup cgroup rw,pids\n\
            40 36 0:36 / /cg/unified rw shared:4 - cgroup2 cgroup2 rw\n";
        let groups = "4:pids:/a\n3:memory:/docker/1/a\n2:cpuset:/x\n1:cpu,cpuacct:/\n0::/a:b\n";
        let found = |controller| locate(mounts, groups, controller);
        assert_eq!(found("cpu"), Some("/cg/cpu,cpuacct".into()));
        assert_eq!(found("memory"), Some("/cg/memory/a".into()));
        assert_eq!(found("pids"), None);
        assert_eq!(found(""), Some("/cg/unified/a:b".into()));
        assert_eq!(locate(mounts, "0::/../outside\n", ""), None);
    }
}
