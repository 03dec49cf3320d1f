//! Acting for a container's user, in a keeper that is root.
//!
//! These are the kernel's own calls, which change one thread. The C library's would signal every
//! thread that it knows of, which a child that borrows its parent's memory must not do.

use crate::account::Account;
use rustix::io::Result;
use rustix::process::{Gid, Uid, getegid, getgroups};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

/// A user's ids, and the keeper's own to return to.
#[derive(Clone, Debug, PartialEq)]
pub struct Rights {
    pub uid: Uid,
    pub gid: Gid,
    groups: Vec<Gid>,
    own: (Gid, Vec<Gid>),
}

impl Rights {
    pub fn of(account: &Account) -> Result<Self> {
        Ok(Self {
            uid: Uid::from_raw(account.uid.as_raw()),
            gid: Gid::from_raw(account.gid.as_raw()),
            groups: account.groups.iter().map(|group| Gid::from_raw(group.as_raw())).collect(),
            own: (getegid(), getgroups()?),
        })
    }

    /// Becomes the user for good. It allocates nothing.
    pub fn assume(&self) -> Result<()> {
        set_thread_groups(&self.groups)?;
        set_thread_res_gid(self.gid, self.gid, self.gid)?;
        set_thread_res_uid(self.uid, self.uid, self.uid)
    }

    /// The real and saved ids stay root's, so the user can neither signal nor trace the keeper.
    fn switch(uid: Uid, gid: Gid, groups: &[Gid]) -> Result<()> {
        set_thread_groups(groups)?;
        set_thread_res_gid(None, gid, None)?;
        set_thread_res_uid(None, uid, None)
    }
}

/// Does `work` with the user's rights to files, or with the keeper's if they are the same.
pub fn acting<T>(rights: Option<&Rights>, work: impl FnOnce() -> T) -> Result<T> {
    let Some(Rights { uid, gid, groups, own }) = rights else { return Ok(work()) };
    let done = Rights::switch(*uid, *gid, groups).map(|()| work());
    set_thread_res_uid(None, Uid::ROOT, None)?;
    // Root that cannot change its groups has failed above, with nothing to undo.
    let undone = Rights::switch(Uid::ROOT, own.0, &own.1);
    done.and_then(|done| undone.map(|()| done))
}

/// Takes a new, empty session keyring, so that a container possesses neither the agent's keys nor
/// those of the last user.
pub fn drop_keys() {
    // SAFETY: with a null name the kernel reads no memory. It fails where keyrings are forbidden or
    // absent, and so are for containers too.
    unsafe { libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, 0usize) };
}
