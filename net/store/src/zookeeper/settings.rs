//! Where ZooKeeper is, and who may read what is stored there.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Tls;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The session timeouts that can work. Below them, a pause of the scheduler or of ZooKeeper's disk
/// would depose a healthy manager. ZooKeeper takes 31 bits of milliseconds, and grants far less.
pub const TIMEOUTS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(500)..=Duration::from_secs(3600);

/// Who may read and change the state. It holds the cluster's keys, so there is no default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only those with this file, of mode 0600, whose one line is `USER:PASSWORD`.
    Credential(PathBuf),
    /// Whoever can reach ZooKeeper, and who can therefore run anything as anyone.
    Anyone,
}

/// How to reach the state. All of a cluster's managers have the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The servers and a path, as in `zk1:2181,zk2:2181/creel`. The path defaults to `/creel`.
    pub address: String,
    /// Who may read and change the state.
    pub access: Access,
    /// Without it, traffic to ZooKeeper is not encrypted.
    pub tls: Option<Tls>,
    /// How long the active manager may be silent before another takes over.
    pub session_timeout: Duration,
    /// The bytes of live data past which new work is refused. ZooKeeper keeps up to twice as much
    /// in its heap.
    pub limit: u64,
}

impl Settings {
    /// Settings with a timeout of 10 s and a limit of 256 MiB.
    pub fn new(address: impl Into<String>, access: Access) -> Self {
        Self {
            address: address.into(),
            access,
            tls: None,
            session_timeout: Duration::from_secs(10),
            limit: 256 << 20,
        }
    }

    /// The servers, and the path of the state.
    fn split(&self) -> (String, &str) {
        let (servers, root) =
            self.address.split_at(self.address.find('/').unwrap_or(self.address.len()));
        let root = root.trim().trim_end_matches('/');
        (servers.replace(char::is_whitespace, ""), if root.is_empty() { "/creel" } else { root })
    }

    /// The address as ZooKeeper's client takes it.
    pub(super) fn connect_string(&self) -> String {
        let (servers, root) = self.split();
        let scheme = if self.tls.is_some() { "tcp+tls" } else { "tcp" };
        let servers = servers.split(',').map(|server| format!("{scheme}://{server}"));
        Vec::from_iter(servers).join(",") + root
    }

    /// How messages name it.
    pub fn place(&self) -> String {
        let (servers, root) = self.split();
        format!("ZooKeeper at {servers}{root}")
    }
}

/// The text of a file that has none of the mode's bits in `closed`.
pub(super) fn read_file(path: &Path, closed: u32) -> io::Result<String> {
    let file = File::open(path)?;
    if file.metadata()?.permissions().mode() & closed != 0 {
        return Err(io::Error::other("other users have access to it; give it mode 0600"));
    }
    Ok(io::read_to_string(file.take(MAX_FILE_BYTES))?.trim_start_matches('\u{feff}').into())
}

/// The `USER:PASSWORD` in `path`. No error shows any of it.
pub(super) fn read_credential(path: &Path) -> io::Result<String> {
    let text = read_file(path, 0o077)?;
    let line = text.trim();
    match line.split_once(':') {
        Some((user, password))
            if !user.is_empty() && !password.is_empty() && !line.contains(char::is_control) =>
        {
            Ok(line.into())
        }
        _ => Err(io::Error::other("it must have one line, USER:PASSWORD")),
    }
}
