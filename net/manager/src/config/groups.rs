//! Which groups a user is in.

use nix::unistd::{Group, User, getgrouplist};
use std::collections::HashMap;
use std::ffi::CString;
use std::io;
use std::sync::Arc;

/// Where users' groups come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Groups {
    /// The manager's machine.
    System,
    /// Each user's groups, the primary one first.
    Table(Arc<HashMap<String, Vec<String>>>),
}

impl Groups {
    /// A user's groups, the primary one first. An unknown user has none.
    ///
    /// The system may ask a directory server and block, so keep this off an event loop.
    pub fn of(&self, user: &str) -> io::Result<Vec<String>> {
        match self {
            Self::System => system_groups(user),
            Self::Table(table) => Ok(table.get(user).cloned().unwrap_or_default()),
        }
    }
}

fn system_groups(user: &str) -> io::Result<Vec<String>> {
    let Some(account) = User::from_name(user)? else { return Ok(Vec::new()) };
    let mut numbers = getgrouplist(&CString::new(user)?, account.gid)?;
    numbers.retain(|&number| number != account.gid);
    numbers.insert(0, account.gid);
    let name =
        |number| Ok(Group::from_gid(number)?.map_or_else(|| format!("{number}"), |g| g.name));
    numbers.into_iter().map(name).collect()
}
