//! This machine: the CPU and memory that this process may use, and which start it is on.

use creel_wire::units::MAX_AMOUNT;
use std::path::Path;
use std::{fs, io};

/// The system keeps a tenth of the memory, up to this.
const MAX_HELD_BACK_MIB: u64 = 4 << 10;

/// Changes when the machine restarts, which loses whatever was not synced.
pub fn boot_id() -> io::Result<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id")
}

/// Every core that the affinity mask and the cgroup's quota allow. None is held back: the system
/// can share a busy core, whereas it cannot share memory.
pub fn millicores() -> io::Result<u32> {
    Ok(std::thread::available_parallelism()?.get() as u32 * 1000)
}

pub fn memory_mib() -> io::Result<u32> {
    let meminfo = fs::read_to_string("/proc/meminfo")?;
    let total = total_bytes(&meminfo).ok_or(io::Error::other("/proc/meminfo has no MemTotal"))?;
    // A kernel without cgroups has no such file.
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = cgroup_limit_bytes(Path::new("/sys/fs/cgroup"), &groups);
    Ok(offer_mib(limit.map_or(total, |limit| limit.min(total))))
}

fn offer_mib(bytes: u64) -> u32 {
    let mib = bytes >> 20;
    (mib - (mib / 10).min(MAX_HELD_BACK_MIB)).min(MAX_AMOUNT.into()) as u32
}

fn total_bytes(meminfo: &str) -> Option<u64> {
    let line = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

/// The tightest limit on this process's group or any above it. Inside a container the mount shows
/// only the end of the path, as its root, which the walk also reaches.
fn cgroup_limit_bytes(mount: &Path, groups: &str) -> Option<u64> {
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join(controllers), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let read = |group: &Path| fs::read_to_string(root.join(group).join(file)).ok();
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| read(group)?.trim().parse().ok()).min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_system_keeps_some_memory() {
        assert_eq!(total_bytes("MemTotal:  1024000 kB\nMemFree: 1 kB\n"), Some(1000 << 20));
        assert_eq!(offer_mib(1000 << 20), 900);
        assert_eq!(offer_mib(512 << 30), 508 << 10);
    }

    #[test]
    fn the_tightest_cgroup_limit_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/b/memory.max", "max\n"),
            ("a/memory.max", "700\n"),
            ("memory/memory.limit_in_bytes", "500\n"),
            ("memory/c/memory.limit_in_bytes", "300\n"),
        ] {
            let path = mount.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }
        for (groups, limit) in [
            ("0::/a/b\n", Some(700)),
            ("0::/\n", None),
            ("4:memory:/c\n1:cpu:/a\n0::/\n", Some(300)),
            ("4:memory:/docker/hidden\n", Some(500)),
        ] {
            assert_eq!(cgroup_limit_bytes(mount.path(), groups), limit, "{groups}");
        }
    }
}
