//! A placement rule, and the patterns that name its queue.

use super::lists;
use creel_wire::access::lists_a_group;

/// Sends the applications that meet all of its conditions to a queue, or refuses them. An empty
/// list is no condition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    /// The submitter is one of these.
    pub users: Vec<String>,
    /// The submitter is in one of these.
    pub groups: Vec<String>,
    /// The application has one of these names.
    pub names: Vec<String>,
    /// A leaf's path, which may hold `{requested}`, `{user}`, `{group}` and `{secondary_group}`.
    pub queue: Option<String>,
    /// Whether to make that queue if there is none, rather than go on to the next rule.
    pub create: bool,
    /// Whether to refuse the application, in place of naming a queue.
    pub reject: bool,
}

/// What a pattern can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variable {
    Requested,
    User,
    Group,
    SecondaryGroup,
}

impl Variable {
    pub const ALL: [Self; 4] = [Self::Requested, Self::User, Self::Group, Self::SecondaryGroup];

    pub fn spelling(self) -> &'static str {
        match self {
            Self::Requested => "{requested}",
            Self::User => "{user}",
            Self::Group => "{group}",
            Self::SecondaryGroup => "{secondary_group}",
        }
    }
}

impl Rule {
    pub(crate) fn applies(&self, user: &str, groups: &[String], name: &str) -> bool {
        (self.users.is_empty() || lists(&self.users, user))
            && (self.groups.is_empty() || lists_a_group(&self.groups, groups))
            && (self.names.is_empty() || lists(&self.names, name))
    }

    pub(crate) fn has(&self, variable: Variable) -> bool {
        self.queue.as_ref().is_some_and(|pattern| pattern.contains(variable.spelling()))
    }

    pub(super) fn uses_groups(&self) -> bool {
        !self.groups.is_empty() || self.has(Variable::Group) || self.has(Variable::SecondaryGroup)
    }
}

/// A path with `root.` at its start, whether or not it was written.
pub(crate) fn full_path(path: &str) -> String {
    if path == "root" || path.starts_with("root.") { path.into() } else { format!("root.{path}") }
}
