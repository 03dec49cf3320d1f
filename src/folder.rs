//! Which folder stands for the cluster, when a command names none.

use anyhow::{Context, Result};
use creel_manager::STATE_FILE;
use creel_wire::login::Role;
use creel_wire::socket::{Address, MANAGER_ADDRESS, Socket};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The folder of the machine's own cluster, which the packaged services use and all users share.
pub const SYSTEM: &str = "/var/lib/creel";
/// The configuration of the daemons there.
pub const SYSTEM_CONFIG: &str = "/etc/creel/creel.toml";

/// The folder that is given, or else the user's own, as an absolute path.
pub fn own(given: Option<OsString>) -> Result<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|p| p.is_absolute());
    let own =
        || Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("creel"));
    let dir = given.map(PathBuf::from).or_else(own);
    let dir = dir.context("there is no home folder; set CREEL_DIR or give --dir")?;
    std::path::absolute(&dir).with_context(|| format!("cannot find {}", dir.display()))
}

/// The folder of the cluster that a command is about.
pub fn find(given: Option<OsString>) -> Result<PathBuf> {
    match given {
        Some(_) => own(given),
        None => choose(own(None), SYSTEM.as_ref()),
    }
}

/// The folder of an agent. Users cannot reach work folders in root's home, so root's agent has
/// the system's, unless it serves a manager in root's own.
pub fn of_agent(given: Option<OsString>, is_joining: bool) -> Result<PathBuf> {
    if given.is_some() || !rustix::process::geteuid().is_root() {
        own(given)
    } else if is_joining || Role::Agent.file(SYSTEM.as_ref()).exists() {
        Ok(SYSTEM.into())
    } else {
        find(None)
    }
}

/// The machine's cluster counts even while its manager is down, or a job that came during a restart
/// would run on a private cluster, outside every queue.
fn choose(own: Result<PathBuf>, system: &Path) -> Result<PathBuf> {
    if system.join(STATE_FILE).exists() && !own.as_deref().is_ok_and(leads_to_cluster) {
        return Ok(system.into());
    }
    own
}

fn leads_to_cluster(dir: &Path) -> bool {
    Role::User.file(dir).exists()
        || dir.join(MANAGER_ADDRESS).exists()
        // A cluster that was killed leaves its socket.
        || Socket::connect(&Address::Manager(dir.into())).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use creel_wire::socket::MANAGER_SOCKET;
    use std::fs;
    use std::os::unix::net::UnixListener;

    #[test]
    fn the_machines_cluster_serves_those_who_have_no_other() {
        let [own, system] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (own, system) = (own.path(), system.path());
        let chosen = || choose(Ok(own.into()), system).unwrap();
        assert_eq!(chosen(), own);

        fs::write(system.join(STATE_FILE), "").unwrap();
        assert_eq!(chosen(), system);
        assert_eq!(choose(Err(anyhow::anyhow!("no home")), system).unwrap(), system);

        for file in [Role::User.file(own), own.join(MANAGER_ADDRESS)] {
            fs::write(&file, "").unwrap();
            assert_eq!(chosen(), own);
            fs::remove_file(file).unwrap();
        }

        let socket = own.join(MANAGER_SOCKET);
        fs::write(&socket, "").unwrap();
        assert_eq!(chosen(), system, "nothing listens there");
        fs::remove_file(&socket).unwrap();
        let _manager = UnixListener::bind(socket).unwrap();
        assert_eq!(chosen(), own);
    }
}
