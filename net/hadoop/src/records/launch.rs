//! What to run in a container, and who may see it.

use super::{BytesEntry, TextEntry};
use creel_wire::access::Acl;
use creel_wire::client::Acls;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct ContainerLaunchContext {
    #[prost(message, repeated, tag = "1")]
    pub local_resources: Vec<LocalResourceEntry>,
    /// A credentials file, which may end in padding.
    #[prost(bytes, optional, tag = "2")]
    pub tokens: Option<Vec<u8>>,
    #[prost(message, repeated, tag = "3")]
    pub service_data: Vec<BytesEntry>,
    #[prost(message, repeated, tag = "4")]
    pub environment: Vec<TextEntry>,
    #[prost(string, repeated, tag = "5")]
    pub command: Vec<String>,
    #[prost(message, repeated, tag = "6")]
    pub acls: Vec<AclEntry>,
    #[prost(message, optional, tag = "7")]
    pub retry: Option<RetryContext>,
}

impl std::fmt::Debug for ContainerLaunchContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("<launch context>")
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct LocalResourceEntry {
    /// The name of its link in the work folder.
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(message, required, tag = "2")]
    pub value: LocalResource,
}

#[derive(Clone, PartialEq, Message)]
pub struct LocalResource {
    #[prost(message, required, tag = "1")]
    pub url: Url,
    #[prost(int64, required, tag = "2")]
    pub size: i64,
    /// When it was last changed, in milliseconds since 1970.
    #[prost(int64, required, tag = "3")]
    pub timestamp: i64,
    #[prost(enumeration = "LocalResourceType", optional, tag = "4")]
    pub kind: Option<i32>,
    #[prost(enumeration = "Visibility", optional, tag = "5")]
    pub visibility: Option<i32>,
    #[prost(string, optional, tag = "6")]
    pub pattern: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Url {
    #[prost(string, optional, tag = "1")]
    pub scheme: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub host: Option<String>,
    /// Absent or negative if it has none.
    #[prost(int32, optional, tag = "3")]
    pub port: Option<i32>,
    /// Its path, not escaped.
    #[prost(string, required, tag = "4")]
    pub file: String,
    #[prost(string, optional, tag = "5")]
    pub user_info: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum LocalResourceType {
    Archive = 1,
    File = 2,
    Pattern = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Visibility {
    Public = 1,
    Private = 2,
    Application = 3,
}

/// Whether the node is to start a failed container again.
#[derive(Clone, PartialEq, Message)]
pub struct RetryContext {
    /// 0 for never, 1 after any failure, and 2 after one of `exit_codes`.
    #[prost(int32, required, tag = "1")]
    pub policy: i32,
    #[prost(int32, repeated, packed = "false", tag = "2")]
    pub exit_codes: Vec<i32>,
    /// −1 for no limit.
    #[prost(int32, required, tag = "3")]
    pub max_retries: i32,
    #[prost(int32, required, tag = "4")]
    pub interval_ms: i32,
    /// How long a failure counts: for ever unless it is above 0.
    #[prost(int64, required, tag = "5", default = "-1")]
    pub window_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Access {
    View = 1,
    Modify = 2,
}

#[derive(Clone, PartialEq, Message)]
pub struct AclEntry {
    #[prost(enumeration = "Access", required, tag = "1")]
    pub access: i32,
    /// Users with commas between, a space, and groups likewise.
    #[prost(string, required, tag = "2")]
    pub acl: String,
}

impl AclEntry {
    pub fn all(acls: &Acls) -> Vec<Self> {
        let entry = |access: Access, Acl { users, groups }: &Acl| {
            let is_open = users.iter().chain(groups).any(|name| name == "*");
            let lists = || format!("{} {}", users.join(","), groups.join(","));
            Self { access: access.into(), acl: if is_open { "*".into() } else { lists() } }
        };
        vec![entry(Access::View, &acls.view), entry(Access::Modify, &acls.modify)]
    }

    /// A right that has no entry is given to nobody. `*` means everyone only if it is a whole list.
    pub fn native(entries: &[Self]) -> Acls {
        let names = |list: &str| {
            let is_name = |name: &&str| !name.is_empty() && (*name != "*" || list.trim() == "*");
            let names = list.split(',').map(str::trim).filter(is_name);
            names.map(String::from).collect()
        };
        let acl = |access: Access| {
            let entry = entries.iter().rfind(|entry| entry.access == i32::from(access));
            let text = entry.map_or("", |entry| &entry.acl);
            let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
            Acl { users: names(users), groups: names(groups) }
        };
        Acls { view: acl(Access::View), modify: acl(Access::Modify) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_among_names_opens_nothing() {
        for (given, meant) in
            [("*", "*"), ("ann *", "*"), ("ann,* ops,*", "ann ops"), (" ops", " ops"), ("", " ")]
        {
            let entry = AclEntry { access: Access::View.into(), acl: given.into() };
            assert_eq!(AclEntry::all(&AclEntry::native(&[entry]))[0].acl, meant);
        }
    }
}
