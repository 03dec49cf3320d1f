//! A manager's hold on its cluster's folder, and what it keeps there for others to find it by.

use crate::manager::{StartError, failed};
use creel_wire::hub::Hub;
use creel_wire::socket::{Address, MANAGER_ADDRESS, MANAGER_SOCKET};
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

const LOCK_FILE: &str = "manager.lock";

/// The sole right to a cluster's folder, which ends with its process however that ends.
pub(crate) struct Claim {
    dir: PathBuf,
    _lock: File,
}

impl Claim {
    pub fn take(dir: &Path) -> Result<Self, StartError> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        made.map_err(failed(format!("make the folder {}", dir.display())))?;
        let path = dir.join(LOCK_FILE);
        let step = || format!("lock {}", path.display());
        let lock = File::options().create(true).append(true).open(&path).map_err(failed(step()))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StartError::AlreadyRunning,
            TryLockError::Error(cause) => failed(step())(cause),
        })?;
        let claim = Self { dir: dir.into(), _lock: lock };
        claim.remove(MANAGER_SOCKET);
        Ok(claim)
    }

    /// Listens in the folder, in place of any earlier listener of this manager's.
    pub fn listen(&self, hub: &mut Hub) -> Result<(), StartError> {
        self.remove(MANAGER_SOCKET);
        // The folder's mode decides who may call. The kernel then says who did.
        let socket = self.dir.join(MANAGER_SOCKET);
        hub.listen(&Address::Manager(self.dir.clone()))
            .and_then(|_| fs::set_permissions(&socket, Permissions::from_mode(0o666)))
            .map_err(failed(format!("listen on {}", socket.display())))
    }

    /// Says where masters reach the manager, and so also that it is expected back after a crash.
    pub fn publish(&self, address: SocketAddr) -> io::Result<()> {
        let (path, text) = (self.dir.join(MANAGER_ADDRESS), format!("{address}\n"));
        // On a full disk, the manager can still restart on the port that it had.
        if fs::read_to_string(&path).is_ok_and(|old| old == text) {
            return Ok(());
        }
        creel_wire::atomic_file::replace(&path, text.as_bytes(), 0o644).map(drop)
    }

    /// Says that nobody should wait for a manager here.
    pub fn retract(&self) {
        self.remove(MANAGER_ADDRESS);
    }

    /// There is often none, and a socket that cannot be removed fails the next listen with the cause.
    fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.dir.join(name));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.remove(MANAGER_SOCKET);
    }
}
