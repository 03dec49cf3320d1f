//! A user's account on this machine, and taking on its rights.

use creel_wire::User;
use nix::unistd::{self, Gid, Uid};
use std::ffi::CString;
use std::io;
use std::path::PathBuf;

/// Which accounts a root agent runs work as. A system account often owns programs that root runs.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Accounts {
    /// The lowest number of a person's account.
    pub min_uid: u32,
    /// Those below it that may run work all the same.
    pub system_users: Vec<String>,
}

impl Default for Accounts {
    fn default() -> Self {
        Self { min_uid: 1000, system_users: Vec::new() }
    }
}

impl Accounts {
    /// The lowest number that this user's account may have.
    pub fn floor(&self, user: &User) -> u32 {
        if self.system_users.contains(&user.name) { 0 } else { self.min_uid }
    }
}

/// Whom a root agent's processes become.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub uid: Uid,
    pub gid: Gid,
    pub groups: Vec<Gid>,
}

impl Account {
    /// The account to become for a user's work: none if this process is not root, or the user is.
    /// It may wait for a directory server, so it is never called on the agent's own thread.
    pub fn for_work_of(user: &User, min_uid: u32) -> io::Result<Option<Self>> {
        if !unistd::getuid().is_root() || user.is_root() {
            return Ok(None);
        }
        let missing = || io::Error::other(format!("this node has no account {:?}", user.name));
        // A directory that ignores case would let a name stand for another user's account.
        let found = unistd::User::from_name(&user.name)?.filter(|found| found.name == user.name);
        let found = found.ok_or_else(missing)?;
        if found.uid.is_root() {
            return Err(io::Error::other(format!("on this node {:?} names root", user.name)));
        }
        if found.uid.as_raw() < min_uid {
            return Err(io::Error::other(format!(
                "on this node {:?} is a system account (uid {}); see `system_users` under [agent]",
                user.name, found.uid
            )));
        }
        let groups = unistd::getgrouplist(&CString::new(found.name)?, found.gid)?;
        Ok(Some(Self { uid: found.uid, gid: found.gid, groups }))
    }

    /// Gives up root's rights for good.
    pub fn assume(&self) -> io::Result<()> {
        unistd::setgroups(&self.groups)?;
        unistd::setgid(self.gid)?;
        Ok(unistd::setuid(self.uid)?)
    }
}

/// An account's home folder. It too may wait for a directory server.
pub fn home(uid: u32) -> Option<PathBuf> {
    Some(unistd::User::from_uid(uid.into()).ok()??.dir)
}
